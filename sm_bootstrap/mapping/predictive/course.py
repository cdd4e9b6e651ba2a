"""The motion of a chain in neutral units, and its fold under a hypothesis.

Everything here is on SE(3). A robot in the plane, or on any other subgroup, is a matrix with some
rows held at zero, so one compiled loop serves every group.
"""

from dataclasses import dataclass

import numpy as np

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.groups import SE3, se3
from sm_bootstrap.groups.ops import pose_at, store, twist_at

#: The columns of a folded course, after the position. ``MOMENT`` and ``INERTIA`` are running sums
#: of it and its square, weighted by travel. They give the drift between any two rows at once.
ATTITUDE, TRAVEL, MOMENT, INERTIA, COLUMNS = 3, 7, 8, 11, 12

#: For a fold that is only scored, with no entry of the matrix free to change.
NO_AXES = np.empty(0, np.int64)

_IDENTITY = SE3.identity
_UNITS = np.eye(6)


@dataclass(frozen=True, eq=False)
class Course:
    """Steps in units where the step between keyframes is about 1 long, in any direction.

    The rows form a tree: a blocked step has a spur, to the pose that it would have reached.
    """

    steps: Array
    #: The row that each row continues from; -1 at the start of a segment.
    parents: Array
    #: A twist that is added to each step.
    slips: Array | float = 0.0

    def fold(self, matrix: Array, axes: Array, signals: Array | None = None) -> tuple[Array, Array]:
        """The table of poses, and how each moves with the entries of the matrix' rows ``axes``.

        The second array is ``(rows, 6, entries)``: a twist in the world frame per unit of entry.
        Other ``signals`` than the steps give the same for a matrix that would multiply those.
        """
        signals = self.steps if signals is None else signals
        table = np.empty((len(self.steps), COLUMNS))
        leverage = np.empty((len(self.steps), 6, len(axes) * signals.shape[1]))
        halves = (self.steps @ matrix.T + self.slips) / 2
        _fold(self.steps, signals, self.parents, halves, axes, table, leverage)
        return table, leverage


@compiled
def _fold(
    steps: Array,
    signals: Array,
    parents: Array,
    halves: Array,
    axes: Array,
    table: Array,
    leverage: Array,
) -> None:
    inputs = signals.shape[1]
    for i in range(len(steps)):
        parent = parents[i]
        if parent < 0:
            table[i] = 0.0
            leverage[i] = 0.0
            store(table, i, _IDENTITY)
            continue
        half = se3.exp(twist_at(halves, i, _IDENTITY))
        middle = se3.compose(pose_at(table, parent, _IDENTITY), half)
        store(table, i, se3.compose(middle, half))

        travel = 0.0
        for j in range(steps.shape[1]):
            travel += steps[i, j] ** 2
        travel = np.sqrt(travel)
        table[i, TRAVEL] = table[parent, TRAVEL] + travel
        table[i, INERTIA] = table[parent, INERTIA]
        for k in range(3):
            table[i, MOMENT + k] = table[parent, MOMENT + k] + travel * middle[k]
            table[i, INERTIA] += travel * middle[k] ** 2

        # A change of a step's twist is taken to act at the middle of that step.
        for a in range(len(axes)):
            moved = se3.transport(middle, twist_at(_UNITS, axes[a], _IDENTITY))
            for k in range(6):
                for j in range(inputs):
                    entry = a * inputs + j
                    leverage[i, k, entry] = leverage[parent, k, entry] + moved[k] * signals[i, j]

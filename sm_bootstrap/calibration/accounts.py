"""What odometry and commands say of the motion, beside the inputs that were calibrated."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.bootstrap.model import Account
from sm_bootstrap.calibration.problem import Problem
from sm_bootstrap.calibration.sensors.rough import short_pairs
from sm_bootstrap.calibration.thresholds import UNEXPLAINED
from sm_bootstrap.chain import Motors
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2

#: In steps: long enough for a command's lag not to matter.
_SPAN = 4.0


@dataclass(frozen=True, eq=False)
class Claim:
    """A Twist or an Odometry as a planar matrix, per step of the problem's inputs."""

    name: str
    commanded: bool
    matrix: Array
    #: Whether it is the input itself.
    is_input: bool = False

    def account(self, found: Array, metric: bool) -> Account:
        """Against the ``found`` matrix, in the same frame."""

        def ratio(rows: slice) -> float | None:
            size = np.sum(found[rows] ** 2)
            return float(np.sum(self.matrix[rows] * found[rows]) / size) if size else None

        return Account(
            self.name, self.commanded, ratio(slice(2, 3)), ratio(slice(2)) if metric else None
        )


def claims_of(problem: Problem) -> list[Claim]:
    timeline, chain = problem.timeline, problem.timeline.chain
    claims = []
    if timeline.steering is None and chain.input_axes.keys() >= set(chain.input_names):
        matrix = _as_twists(chain.input_names, chain.input_axes) @ timeline.driven
        claims.append(Claim("the input", chain.commanded, matrix, is_input=True))
    found = (_fitted(problem, motors) for motors in chain.other_motors if motors.input_axes)
    return [*claims, *filter(None, found)]


def _as_twists(names: tuple[str, ...], axes: Mapping[str, str]) -> Array:
    return np.array([[float(axes.get(name) == axis) for name in names] for axis in SE2.axes])


def _fitted(problem: Problem, motors: Motors) -> Claim | None:
    timeline = problem.timeline
    pairs = short_pairs(timeline, timeline.clock, min(_SPAN, timeline.travel[-1] / 12), 1000)
    twists = motors.inputs @ _as_twists(motors.input_names, motors.input_axes).T
    unknown, told, inputs = (
        np.diff(values.cumsum(axis=0)[pairs], axis=1)[:, 0]
        for values in (np.isnan(twists).any(axis=1), np.nan_to_num(twists), problem.inputs)
    )
    told, inputs = told[unknown == 0], inputs[unknown == 0]
    if len(told) < 2 * timeline.rank + 2:
        return None
    matrix = np.linalg.lstsq(inputs, told, rcond=None)[0].T
    fits = np.linalg.norm(told - inputs @ matrix.T) < 2 * UNEXPLAINED * np.linalg.norm(told)
    return Claim(motors.name, motors.commanded, matrix) if fits else None

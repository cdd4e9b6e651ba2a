"""What nearby values say about their poses: the normal equations of a set of patches.

A pose that is off by the twist ``d`` changes a feature by ``slope @ d``. Nearby values must fit one
smooth function, so each patch of them constrains the differences between its poses, with the
function itself integrated out.
"""

import numpy as np

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.groups import Group
from sm_bootstrap.navigation.linearisation import linearise
from sm_bootstrap.navigation.patches import embed, widths
from sm_bootstrap.navigation.readings import Readings


class Revisits:
    """Over the twists of the poses that are ``free``. Each cell is a feature and some rows."""

    def __init__(
        self,
        readings: Readings,
        poses: Array,
        cells: list[tuple[int, Array]],
        free: Array,
        weight: float,
    ) -> None:
        group, axes = readings.group, readings.group.dimension
        cells = [(feature, rows) for feature, rows in cells if len(rows) > axes]
        features = np.array([feature for feature, _ in cells], int)
        ends = np.cumsum([0, *(len(rows) for _, rows in cells)])
        members = np.concatenate([np.zeros(0, int), *(rows for _, rows in cells)])
        entries = members, features.repeat(np.diff(ends))
        used = np.zeros(len(poses), bool)
        used[members] = True
        involved, own = poses[used], used.cumsum()[members] - 1

        terms, width = readings.kernels[:, :-1].reshape(-1, 2, 3), np.diff(ends).max(initial=0)
        excess, pulls = readings.excess[entries], np.empty(len(members))
        self._ends, self._slopes = ends, np.empty((len(members), axes))
        self._precisions = np.zeros((len(cells), width, width), np.float32)
        linearise(
            (ends, features, own),
            (embed(group, involved), *_frames(group, involved)),
            (np.ascontiguousarray(widths(group.space, terms) ** -2), readings.kernels),
            readings.values[entries],
            (excess, self._slopes, pulls, self._precisions),
        )
        #: The readings' ``excess``, as it is after this look at them.
        self.excess = readings.excess.copy()
        self.excess[entries] = excess

        self._places, self._size = places_of(free, members), len(free) * axes
        self._slopes[self._places < 0] = 0
        self._slopes *= np.sqrt(weight)
        self._places = self._places.clip(0)
        #: The right-hand side.
        self.force = self._gathered(self._slopes * pulls[:, None]).ravel() * np.sqrt(weight)

    def diagonal(self) -> Array:
        """``(free poses, axes, axes)``: the blocks on the normal matrix' diagonal."""
        slopes, sizes = self._slopes, np.diff(self._ends)
        alone = np.einsum("kii->ki", self._precisions)
        alone = alone[np.arange(alone.shape[1]) < sizes[:, None]]
        blocks = np.einsum("i,ia,ib->iab", alone, slopes, slopes)
        return self._gathered(blocks.reshape(-1, slopes.shape[1] ** 2)).reshape(
            -1, *blocks.shape[1:]
        )

    def times(self, twists: Array) -> Array:
        """The normal matrix times each row of twists."""
        out = np.zeros(twists.shape)
        _times(self._ends, self._places, self._slopes, self._precisions, twists, out)
        return out

    def _gathered(self, rows: Array) -> Array:
        count = self._size // self._slopes.shape[1]
        return np.column_stack([np.bincount(self._places, column, count) for column in rows.T])


def places_of(free: Array, nodes: Array) -> Array:
    """Where each node stands among the free ones, or -1 if it is held."""
    places = np.full(max(free.max(), nodes.max(initial=0)) + 1, -1)
    places[free] = np.arange(len(free))
    return places[nodes]


def _frames(group: Group, poses: Array) -> tuple[Array, Array]:
    """For each body axis: the embedding's change along it, and its part in each rigid motion."""
    nudged = group.compose(poses[:, None], group.exp(1e-6 * np.eye(group.dimension)))
    tangents = (embed(group, nudged) - embed(group, poses)[:, None]) / 1e-6
    return tangents, np.ascontiguousarray(group.adjoint(group.inverse(poses)))


@compiled
def _times(
    ends: Array, places: Array, slopes: Array, precisions: Array, twists: Array, out: Array
) -> None:
    axes, width = slopes.shape[1], precisions.shape[1]
    pulls = np.empty(width, np.float32)
    for cell in range(len(precisions)):
        first, count = ends[cell], ends[cell + 1] - ends[cell]
        for row in range(len(twists)):
            for j in range(width):
                pulls[j] = 0
            moved = False
            for i in range(count):
                change = np.float32(0)
                for a in range(axes):
                    change += np.float32(
                        slopes[first + i, a] * twists[row, axes * places[first + i] + a]
                    )
                if change != 0:
                    moved = True
                    for j in range(width):
                        pulls[j] += precisions[cell, i, j] * change
            for i in range(count * moved):
                for a in range(axes):
                    out[row, axes * places[first + i] + a] += slopes[first + i, a] * pulls[i]

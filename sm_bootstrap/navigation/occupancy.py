"""The chance of an obstruction, from where the robot has passed and where it was stopped."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import Group

#: Evidence reaches about this far, and an obstruction lies this far past a contact; in strides.
_WIDTH, _BEYOND = 0.25, 0.35
#: Contacts are rare beside passes, so each counts for this many.
_CONTACT = 3.0
#: Unseen ground counts as this much evidence, half for and half against.
_PRIOR = 0.1
_MOST_CELLS = 4_000_000
FREE, OCCUPIED, UNKNOWN = 0, 100, -1


@dataclass(frozen=True, eq=False)
class Grid:
    """The content of a ROS ``OccupancyGrid``."""

    #: ``cells[y, x]`` is the chance in percent, or -1 where nothing is known.
    cells: Array
    resolution: float
    #: The outer corner of ``cells[0, 0]``.
    origin: tuple[float, float]

    def index(self, points: Array) -> tuple[Array, Array]:
        """The row and column of each complex point, or of the nearest cell on the edge."""
        spots, (rows, columns) = (
            (points - complex(*self.origin)) / self.resolution,
            self.cells.shape,
        )
        return spots.imag.clip(0, rows - 1).astype(int), spots.real.clip(0, columns - 1).astype(int)

    def coarsened(self, factor: int) -> "Grid":
        """Each cell is the worst of a square of the present ones, and unknown only if all are."""
        cells = np.pad(self.cells, [(0, -size % factor) for size in self.cells.shape], "edge")
        squares = cells.reshape(len(cells) // factor, factor, -1, factor)
        return Grid(squares.max(axis=(1, 3)), self.resolution * factor, self.origin)

    def centres(self, rows: Array, columns: Array) -> Array:
        return complex(*self.origin) + self.resolution * (columns + 0.5 + 1j * (rows + 0.5))


@dataclass(frozen=True, eq=False)
class Occupancy:
    """Where the robot's origin can be. The robot's size is thus already allowed for."""

    #: Positions that the robot has passed through, and positions that it could not reach.
    free: Array
    obstructed: Array
    #: How far a full step takes the robot.
    stride: float

    @classmethod
    def along(
        cls, group: Group, poses: Array, twists: Array, stopped: Array, stride: float
    ) -> "Occupancy":
        """From each row's pose, the twist that led to it, and the twist if any that was stopped."""
        shares = np.array([0.0, 1 / 3, 2 / 3])[:, None, None]
        swept = group.position(group.compose(poses, group.exp(-shares * twists)))
        free = swept.reshape(-1, group.space)
        return cls(free[thinned(free, stride / 4)], beyond(group, poses, stopped, stride), stride)

    def evidence(self, positions: Array) -> tuple[Array, Array]:
        """About how many contacts and how many passes speak for each position."""
        contacts, passes = (
            np.exp(
                -0.5
                * np.square(tree.query(positions, 6, distance_upper_bound=3 * width)[0] / width)
            ).sum(axis=-1)
            for tree, width in zip(self._trees, [_WIDTH * self.stride] * 2, strict=True)
        )
        return _CONTACT * contacts, passes

    def chance(self, positions: Array) -> tuple[Array, Array]:
        """The chance of an obstruction and its standard deviation, by a beta distribution."""
        contacts, passes = self.evidence(positions)
        total = contacts + passes + _PRIOR
        chance = (contacts + _PRIOR / 2) / total
        return chance, np.sqrt(chance * (1 - chance) / (total + 1))

    def grid(self, resolution: float | None = None) -> Grid:
        """The chance over the plane, by default in cells of a sixth of a stride."""
        if self.free.shape[1] != 2:
            raise InputError("only a map on SE2 has an occupancy grid")
        low, high = self.free.min(axis=0) - self.stride, self.free.max(axis=0) + self.stride
        if resolution is None:
            resolution = max(self.stride / 6, float((high - low).max()) / 1000)
        if not 0 < resolution < math.inf or ((high - low) / resolution).prod() > _MOST_CELLS:
            raise InputError(f"the resolution must be positive and give under {_MOST_CELLS} cells")
        x, y = (
            np.arange(a + resolution / 2, b, resolution) for a, b in zip(low, high, strict=True)
        )
        contacts, passes = self.evidence(np.stack(np.meshgrid(x, y), axis=-1))
        total = contacts + passes
        cells = np.where(total > _PRIOR, np.round(100 * contacts / total.clip(_PRIOR)), -1)
        return Grid(cells.astype(np.int8), float(resolution), (float(low[0]), float(low[1])))

    @cached_property
    def _trees(self) -> tuple[KDTree, KDTree]:
        return KDTree(self.obstructed), KDTree(self.free)


def beyond(group: Group, poses: Array, twists: Array, stride: float) -> Array:
    """Positions just past the poses where these twists were stopped. Pure turns give none."""
    ahead = twists[:, : group.space]
    size = np.linalg.norm(ahead, axis=1, keepdims=True)
    real = size[:, 0] > 0.1 * size.max(initial=0)
    push = np.zeros(twists[real].shape)
    push[:, : group.space] = _BEYOND * stride * ahead[real] / size[real]
    return group.position(group.compose(poses[real], group.exp(push)))


def thinned(positions: Array, pitch: float) -> Array:
    """The index of the first position in each cell of a grid."""
    return np.sort(np.unique(np.floor(positions / pitch), axis=0, return_index=True)[1])

"""What a scanner has seen of a floor: an occupancy grid, and the surfaces of its walls."""

import math
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.errors import InputError
from sm_bootstrap.navigation.occupancy import FREE, OCCUPIED, UNKNOWN, Grid
from sm_bootstrap.navigation.planar import as_xy, carried, heading, place
from sm_bootstrap.sensing.scanner import Scanner

#: Metres, as is usual for Nav2.
RESOLUTION = 0.05
MOST_CELLS = 64_000_000
#: A cell is occupied if this share of the scans that reached it ended there. Many beams slip past
#: the leg of a chair, and few end on someone who walks by.
_SOLID = 0.2
#: In cells: how far behind a surface its returns are counted, so that noise grows no wall inwards.
SINK = 0.4


@dataclass(frozen=True, eq=False)
class Lidar:
    """A scanner on a robot. Its ``columns`` are those of the map's channels."""

    scanner: Scanner
    #: Its pose in the body frame.
    mount: Array
    #: Seconds from the time of a scan's row to the middle of its sweep.
    delay: float


@dataclass(frozen=True, eq=False)
class Floor:
    lidar: Lidar
    grid: Grid
    #: Rows of ``x y nx ny``: a point on a surface, and its normal towards the free side.
    walls: Array


class Tally:
    """For each cell, how many scans ended in it and how many reached it. It grows as needed."""

    def __init__(self, resolution: float) -> None:
        if not 0 < resolution < math.inf:
            raise InputError("the resolution must be a positive number of metres")
        self.resolution = resolution
        self._counts = np.zeros((0, 0, 2), np.int32)
        self._low = np.zeros(2, int)

    def add(self, poses: Array, points: Array) -> "Tally":
        """Scans from these poses of the scanner: complex points, NaN where there is no return."""
        ends = as_xy(carried(poses, points)) / self.resolution
        origins = poses[:, :2] / self.resolution
        spots = np.vstack([origins, np.fmin.reduce(ends, axis=1), np.fmax.reduce(ends, axis=1)])
        self._cover(np.floor(np.nanmin(spots, axis=0)) - 2, np.ceil(np.nanmax(spots, axis=0)) + 2)
        _trace(origins - self._low, ends - self._low, self._counts)
        return self

    def grid(self) -> Grid:
        hits, visits = np.moveaxis(self._counts, 2, 0)
        cells = np.full(hits.shape, UNKNOWN, np.int8)
        cells[visits > 0] = FREE
        cells[hits > _SOLID * visits] = OCCUPIED
        x, y = (self._low * self.resolution).tolist()
        return Grid(cells, self.resolution, (x, y))

    def _cover(self, low: Array, high: Array) -> None:
        if not self._counts.size:
            self._low = low.astype(int)
        size = np.array(self._counts.shape[1::-1])
        before, after = (self._low - low).clip(0), (high - self._low - size).clip(0)
        if (before + size + after).prod() > MOST_CELLS:
            raise InputError(f"the grid would have over {MOST_CELLS} cells; choose coarser ones")
        if before.any() or after.any():
            margins = np.column_stack([before, after]).astype(int)
            self._counts = np.pad(self._counts, [*margins[::-1].tolist(), [0, 0]])
            self._low = self._low - margins[:, 0]


@compiled
def _trace(origins: Array, ends: Array, counts: Array) -> None:
    """A scan counts once in a cell, and its hits come first: grazing beams then erode no wall."""
    latest = np.full(counts.shape[:2], -1, np.int32)
    for scan in range(len(origins)):
        x, y = origins[scan, 0], origins[scan, 1]
        for beam in range(ends.shape[1]):
            if math.isfinite(ends[scan, beam, 0]):
                row, column = int(ends[scan, beam, 1]), int(ends[scan, beam, 0])
                if latest[row, column] != scan:
                    latest[row, column] = scan
                    counts[row, column, 0] += 1
                    counts[row, column, 1] += 1
        for beam in range(ends.shape[1]):
            dx, dy = ends[scan, beam, 0] - x, ends[scan, beam, 1] - y
            if not math.isfinite(dx):
                continue
            steps = int(max(abs(dx), abs(dy))) + 1
            for step in range(steps):
                row, column = int(y + dy * step / steps), int(x + dx * step / steps)
                if latest[row, column] != scan:
                    latest[row, column] = scan
                    counts[row, column, 1] += 1


def sunk(points: Array, elements: Array, resolution: float) -> Array:
    """A scan's points for a ``Tally``. The last column of its surface elements is the beam."""
    points = points.copy()
    points[elements[:, -1].astype(int)] -= SINK * resolution * heading(elements)
    return points


def placed_walls(pose: Array, elements: Array) -> Array:
    """Rows that begin with ``x y nx ny`` as seen from a pose, in the world."""
    points, normals = carried(pose, place(elements)), heading(pose) * heading(elements)
    return np.hstack([as_xy(points), as_xy(normals)])


def merged_walls(walls: Array, pitch: float, weights: Array | None = None) -> tuple[Array, Array]:
    """The mean of the walls that share a cell and face much the same way, and their weight."""
    weights = np.ones(len(walls)) if weights is None else weights
    x, y = np.floor(walls[:, :2] / pitch).astype(np.int64).T
    facing = np.round(np.angle(heading(walls)) / (np.pi / 3)).astype(np.int64) % 6
    _, cell = np.unique((x << 32) + (y << 3) + facing, return_inverse=True)
    totals = np.bincount(cell, weights)
    means = np.column_stack([np.bincount(cell, weights * column) / totals for column in walls.T])
    means[:, 2:] /= np.abs(heading(means))[:, None]
    return means, totals

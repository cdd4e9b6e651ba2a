"""The pose of one cloud in another, and the directions in which their shapes fix it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from sm_bootstrap.common import Array
from sm_bootstrap.groups import se3
from sm_bootstrap.groups.se2 import Values
from sm_bootstrap.logs.views import surfels

#: A cloud is cut into about this many cells, of at least so many points.
_CELLS, _POINTS_TO_A_CELL = 1500, 5
#: As shares of the depth: the distances over which points are drawn to a plane, at first and last.
WIDE, NARROW = (0.06, 0.02, 0.006), (0.02, 0.003, 0.0003)
_MOST_STEPS, _FEWEST = 6, 30
#: A direction is fixed if the normals hold it this many times as firmly as their noise would. That
#: noise is at least so many radians.
_HELD, _ROUGHNESS = 4.0, 0.02


@dataclass(frozen=True, eq=False)
class Match:
    pose: Values
    #: The last equations, as ``surfels.pull`` gives them, and the target's normal for each.
    rows: Array
    normals: Array

    def fit(self, up: Array, of_all: bool) -> float:
        """The share of the source, or of its part in the target's view, that lies on the planes.

        A floor fits any pose, and is not counted.
        """
        slopes = np.abs(self.normals @ up)
        counted = ~(slopes > 0.9) if of_all else slopes < 0.9
        return float(self.rows[:, 13] @ counted / (counted.sum() + _FEWEST))


@dataclass(frozen=True, eq=False)
class Surfaces:
    """A cloud as surfels."""

    grid: Values
    table: Array
    #: One for each cell, after an empty first; NaN where the cell is on no plane.
    cells: Array
    #: The resolution that would have suited it, for the sensor's next cloud.
    suited: float

    @classmethod
    def of(cls, points: Array, resolution: float) -> "Surfaces":
        grid = float(np.median(np.linalg.norm(points[::7], axis=1))), resolution
        points = _thickened(points, grid[0] / resolution)
        table, keys = np.zeros((surfels.SLOTS, 2), np.int32), np.zeros(len(points) + 1, np.int64)
        sums = np.zeros((len(keys), 10))
        cells = np.full((surfels.sum_cells(points, grid, table, keys, sums) + 1, 7), np.nan)
        surfels.fit_surfels(table, keys, sums, np.empty(10), cells)
        share = min(_CELLS, len(points) / _POINTS_TO_A_CELL) / len(cells)
        return cls(grid, table, cells, float(np.clip(resolution * share**0.5, 8, 200)))

    @property
    def depth(self) -> float:
        return self.grid[0]

    @property
    def planes(self) -> Array:
        return self.cells.compress(self.cells[:, 0] == self.cells[:, 0], axis=0)

    def match(
        self, source: Array, pose: Values, blurs: tuple[float, ...], tether: float = 0.0
    ) -> Match | None:
        """Gauss-Newton from ``pose``, at each blur in turn. ``source`` holds surfels.

        The start pulls as firmly as planes would that lean by ``tether`` radians.
        """
        partners, rows = np.empty(len(source), np.int64), np.empty((len(source), 14))
        units, cell = np.repeat([1, self.depth], 3), 2 * self.depth / self.grid[1]
        squares, gone, moved = np.diag(units**2), np.zeros(6), np.inf
        for blur in np.multiply(blurs, self.depth).tolist():
            for _ in range(_MOST_STEPS):
                if moved > min(cell / 4, 10 * blur):
                    surfels.pair(source, pose, self.cells, self.grid, self.table, partners)
                    moved = 0.0
                surfels.pull(source, pose, self.cells, partners, blur, rows)
                if (normal := rows.T @ rows)[13, 13] < _FEWEST:
                    return None
                prior = squares * (tether**2 * normal[:3, :3].trace())
                # Where only the noise of the normals pulls, a step would wander.
                damped = normal[:6, :6] + prior + self._noise(normal)
                step = np.linalg.solve(damped, normal[:6, 6] - prior @ gone)
                size = float(np.abs(step * units).max())
                step *= min(2 * cell / (size + 1e-300), 1)
                turned = se3.compose(se3.exp((0.0, 0.0, 0.0, *step[3:].tolist())), _turn_of(pose))
                pose = (*(step[:3] + pose[:3]).tolist(), *turned[3:])
                gone, moved = gone + step, moved + size
                if size < blur / 10:
                    break
        return Match(pose, rows, self.cells[partners, 3:6])

    def information(self, match: Match) -> tuple[Array, Array]:
        """That of a match, without the directions left open; and the projection onto the others.

        Noisy normals seem to hold a pose along a bare wall. Their differences show by how much.
        """
        normal = match.rows.T @ match.rows
        noise = self._noise(normal)
        holds, directions = eigh(normal[:6, :6], noise)
        duals, is_held = noise @ directions, holds > _HELD
        return duals * ((holds - 1) * is_held) @ duals.T, directions * is_held @ duals.T

    def _noise(self, normal: Array) -> Array:
        least, square = _ROUGHNESS**2 * normal[:3, :3].trace(), self.depth**2
        return normal[7:13, 7:13] + np.diag([least] * 3 + [least * square] * 3)


def _turn_of(pose: Values) -> Values:
    return 0.0, 0.0, 0.0, *pose[3:]


def _thickened(points: Array, height: float) -> Array:
    """The cloud of a planar scanner is taken to show upright walls."""
    if np.ptp(points[:, 2]) > 1e-3 * height:
        return points
    return np.vstack([np.add(points[: surfels.SLOTS // 8], [0, 0, z * height]) for z in (-2, 0, 2)])

"""Where some walls fit on a grid: every pose in a window is tried, so that rivals show.

This is correlative scan matching. A pose counts as found only if the grid contradicts all others.
"""

import math

import numpy as np
from scipy.ndimage import maximum_filter

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.navigation.occupancy import FREE, OCCUPIED, Grid
from sm_bootstrap.navigation.planar import from_xyyaw, heading, place
from sm_bootstrap.sensing.rows import thinned

#: Metres: the cells of a grid that is made for a search.
COARSE = 0.12
_MOST_POINTS, _MOST_RIVALS, _FEWEST_POINTS, _RAYS = 200, 400, 20, 60
#: A pose must score this share of the most possible. This share of the points that it puts on
#: known ground must lie on walls.
_LEAST_SCORE, _LEAST_AGREEMENT = 0.35, 0.85
#: Another pose is a rival if it scores the first share of the best. With the second share it is
#: one unless it agrees less by the margin, since it may only overlap less with what is known.
_CLOSE, _DISTANT, _MARGIN = 0.95, 0.5, 0.08
#: Metres and radians within which two poses are the same answer.
_SAME = 0.5, 0.2


class Likelihood:
    """What a point scores in each cell: one on a wall, less beside it, minus one on open floor."""

    def __init__(self, grid: Grid) -> None:
        self.grid, solid = grid, grid.cells == OCCUPIED
        self._scores = -(grid.cells == FREE).astype(np.float32)
        for size, score in (5, 0.2), (3, 0.7), (1, 1.0):
            self._scores[maximum_filter(solid, size)] = score

    def find(
        self, walls: Array, scan: Array, guess: Array, reach: float = 1e9, turn: float = np.pi
    ) -> Array | None:
        """The one pose, within ``reach`` metres and ``turn`` radians of a guess, at which they fit.

        ``walls`` are rows of ``x y nx ny`` as seen from that pose, and ``scan`` is the complex
        points of one scan that was taken there.
        """
        if len(walls) < _FEWEST_POINTS:
            return None
        walls, grid = thinned(walls, _MOST_POINTS), self.grid
        points, weights = place(walls), _balanced(walls)
        steps = math.ceil(min(turn, np.pi) * np.quantile(np.abs(points), 0.8) / grid.resolution)
        yaws = np.angle(heading(guess)) + min(turn, np.pi) * np.linspace(-1, 1, 2 * steps + 1)
        low, high = (np.array(grid.index(place(guess) + k * reach * (1 + 1j))) for k in (-1, 1))
        turned = np.exp(1j * yaws)[:, None] * points / grid.resolution
        offsets = np.round([turned.imag, turned.real]).astype(np.int64) + low[:, None, None]
        by_cell, by_yaw = np.full((*(high - low + 1), 2), -2.0), np.full((len(yaws), 3), -2.0)
        _correlate(self._scores, offsets[0], offsets[1], weights, by_cell, by_yaw)

        rows, columns = np.indices(by_cell.shape[:2]).reshape(2, -1)
        scores = np.r_[by_cell[..., 0].ravel(), by_yaw[:, 0]]
        spots = grid.centres(
            low[0] + np.r_[rows, by_yaw[:, 1]], low[1] + np.r_[columns, by_yaw[:, 2]]
        )
        turns = np.r_[yaws[by_cell[..., 1].ravel().astype(int)], yaws]
        best = scores.argmax()
        apart = np.abs(np.angle(np.exp(1j * (turns - turns[best])))) > _SAME[1]
        apart |= np.abs(spots - spots[best]) > _SAME[0]
        others = np.flatnonzero(apart & (scores > _DISTANT * scores[best]))
        if scores[best] < _LEAST_SCORE or (scores[others] > _CLOSE * scores[best]).any():
            return None
        tried = np.r_[best, others[np.argsort(-scores[others])[:_MOST_RIVALS]]]
        placed = spots[tried, None] + np.exp(1j * turns[tried, None]) * points
        agreements = self.agreement(placed, weights)
        tried = tried[agreements > agreements[0] - _MARGIN]
        crossed = self._crossed(spots[tried], turns[tried], thinned(scan[np.isfinite(scan)], _RAYS))
        if agreements[0] < _LEAST_AGREEMENT or (crossed[1:] < crossed[0] + _MARGIN).any():
            return None
        return from_xyyaw([spots[best].real, spots[best].imag, turns[best]])

    def agreement(self, points: Array, weights: Array | float = 1.0) -> Array:
        """Of each row of points in the world that fall on known ground, the share on walls."""
        scores = self._scores[self.grid.index(points)]
        hits, misses = (((sign * scores > 0) * weights).sum(axis=-1) for sign in (1, -1))
        return hits / np.maximum(hits + misses, 1e-9)

    def _crossed(self, spots: Array, turns: Array, scan: Array) -> Array:
        """For each pose, the share of the scan's beams that would have passed through a wall."""
        lengths = np.arange(0, np.abs(scan).max(initial=0), self.grid.resolution)
        beams, steps = np.nonzero(lengths < np.abs(scan)[:, None] - _SAME[0])
        along = np.exp(1j * np.angle(scan))[beams] * lengths[steps]
        solid = (
            self._scores[self.grid.index(spot + np.exp(1j * turn) * along)] == 1
            for spot, turn in zip(spots, turns, strict=True)
        )
        return np.array([len(np.unique(beams[hits])) for hits in solid]) / max(len(scan), 1)


def _balanced(walls: Array) -> Array:
    """Weights by which the few surfaces across a corridor count as much as the many along it."""
    normals = heading(walls)
    weights = 1 / (((normals[:, None] * normals.conj()).real ** 8).sum(axis=1) + 0.05 * len(walls))
    return (weights / weights.sum()).astype(np.float32)


@compiled
def _correlate(
    scores: Array, rows: Array, columns: Array, weights: Array, by_cell: Array, by_yaw: Array
) -> None:
    """The best score and its yaw for each cell, and the best score and its cell for each yaw."""
    height, width = by_cell.shape[:2]
    total = np.empty((height, width), np.float32)
    for yaw in range(len(rows)):
        total[:] = 0
        for k in range(len(weights)):
            top, left, weight = rows[yaw, k], columns[yaw, k], weights[k]
            first, stop = max(-left, 0), min(width, scores.shape[1] - left)
            for i in range(max(-top, 0), min(height, len(scores) - top) if first < stop else 0):
                out, line = total[i, first:stop], scores[top + i, left + first : left + stop]
                for j in range(len(out)):
                    out[j] += weight * line[j]
        for i in range(height):
            for j in range(width):
                if total[i, j] > by_cell[i, j, 0]:
                    by_cell[i, j, 0], by_cell[i, j, 1] = total[i, j], yaw
                if total[i, j] > by_yaw[yaw, 0]:
                    by_yaw[yaw, 0], by_yaw[yaw, 1], by_yaw[yaw, 2] = total[i, j], i, j

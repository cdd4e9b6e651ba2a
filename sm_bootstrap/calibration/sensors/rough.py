"""A sensor's first estimate: a robust linear fit of what it saw to the inputs, and its delay."""

from dataclasses import dataclass

import numpy as np

from sm_bootstrap.calibration.thresholds import LARGEST_OFFSET
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.rows import thinned

_GRID = 0.1
_MOST_PAIRS = 200


@dataclass(frozen=True, eq=False)
class Rough:
    #: ``(values, regressors)``.
    matrix: Array
    offset: float
    #: The usual miss, as a share of the usual change.
    unexplained: float

    def steps(self, timeline: Timeline) -> Array:
        """What the sensor sees in each row."""
        return timeline.regressors @ self.matrix.T


def short_pairs(timeline: Timeline, stamps: Array, width: float, most: int = _MOST_PAIRS) -> Array:
    """Pairs of samples about ``width`` steps apart, drawn so that rare motions are well seen."""
    travel, segments = timeline.travel_at(stamps), timeline.segment_at(stamps)
    keys = np.flatnonzero(np.diff(travel // width, prepend=-1))
    pairs = np.column_stack([keys[:-1], keys[1:]])
    pairs = pairs[(segments[pairs[:, 0]] == segments[pairs[:, 1]]) & (segments[pairs[:, 0]] >= 0)]
    return thinned(pairs, most)


def rough_fit(
    timeline: Timeline,
    stamps: Array,
    seen: Array,
    held: Array | None = None,
    near: float | None = None,
) -> Rough:
    """``seen`` is ``(pairs, values)``, between the two ``stamps`` of each pair. Many may be wrong.

    ``held`` weighs the directions of each pair. ``near`` is an offset that is known roughly.
    """
    held = np.eye(seen.shape[1]) * np.ones((len(seen), 1, 1)) if held is None else held
    seen, totals = (held @ seen[..., None])[..., 0], timeline.totals(timeline.regressors)
    sizes = np.linalg.norm(seen, axis=1)
    size = float(np.quantile(sizes, 0.7)) + 1e-3 * sizes.max() + 1e-300
    seen, grams = seen / size, held.swapaxes(1, 2) @ held
    pulled = (seen[:, None] @ held)[:, 0]

    def fit(offsets: Array, weights: Array, scales: Array) -> tuple[Array, Array, Array]:
        """Cauchy's loss at shrinking scales, for a batch of offsets and first weights."""
        moves = np.diff(totals.at(stamps - offsets[:, None, None]), axis=2)[:, :, 0]
        count = seen.shape[1] * moves.shape[2]
        products = (moves[..., None] * moves[:, :, None]).reshape(*moves.shape[:2], -1)
        for scale in scales:
            normal = (grams.reshape(len(seen), -1).T * weights[:, None]) @ products
            normal = normal.reshape(-1, *grams.shape[1:], *2 * moves.shape[2:]).swapaxes(2, 3)
            normal = normal.reshape(-1, count, count)
            ridge = 1e-7 * normal.trace(axis1=1, axis2=2)[:, None, None] + 1e-300
            right = ((pulled.T * weights[:, None]) @ moves).reshape(-1, count, 1)
            matrices = np.linalg.solve(normal + ridge * np.eye(count), right)
            matrices = matrices.reshape(len(moves), seen.shape[1], -1)
            misses = seen - np.einsum("pij,lpj->lpi", held, moves @ matrices.swapaxes(1, 2))
            squares = np.square(misses).sum(axis=2)
            weights = 1 / (scale**2 + squares)
        return np.log(squares + 0.05**2).sum(axis=1) + np.abs(offsets), matrices, squares

    offset, scales = near or 0.0, np.geomspace(1, 0.07, 5)
    first = 1 / (1 + np.square(seen).sum(axis=1))[None]
    for reach, step in ((LARGEST_OFFSET * (near is None), _GRID), (_GRID, _GRID / 8)):
        offsets = offset + np.arange(-reach, reach + 1e-9, step) if timeline.timed else np.zeros(1)
        offset = float(offsets[fit(offsets, first, scales)[0].argmin()])
    # The robot may have been carried for much of the log, so each part of it gets to lead.
    parts = np.arange(len(seen)) * 4 // len(seen)
    leads = np.vstack([first, first * (1e-3 + (parts == np.arange(4)[:, None]))])
    costs, matrices, squares = fit(np.full(5, offset), leads, np.geomspace(0.3, 0.05, 6))
    best = costs.argmin()
    # Pairs in which it saw next to nothing fit any matrix.
    telling = sizes > 0.3 * size
    unexplained = np.sqrt(np.quantile(squares[best, telling], 0.6)) if telling.any() else np.inf
    return Rough(size * matrices[best], offset, float(unexplained))

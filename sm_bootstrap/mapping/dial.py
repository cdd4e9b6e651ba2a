"""Two channels that go round an ellipse, as those of a compass or a pose tracker do."""

from itertools import combinations

import numpy as np

from sm_bootstrap.common import Array

#: How far off the ellipse the samples of a full turn may lie, as a share of its radius.
_TOLERANCE = 0.05
_SHORTEST_ARC = 1.0


def find_dial(channels: Array) -> tuple[Array, tuple[int, int]] | None:
    """The unwrapped angle on the best such ellipse, and the two of ``channels`` that trace it."""
    best, least = None, 1.0
    for pair in combinations(range(len(channels)), 2):
        circle = _as_circle(channels[list(pair)].T)
        if circle is None:
            continue
        angle = np.unwrap(np.angle(circle))
        arc = np.ptp(angle)
        # A short piece of any smooth curve is nearly an ellipse, so it has to fit far better.
        misfit = np.std(np.abs(circle)) / (_TOLERANCE * min(arc / (2 * np.pi), 1) ** 4 + 1e-300)
        if arc > _SHORTEST_ARC and misfit < least:
            best, least = (angle, pair), misfit
    return best


def _as_circle(points: Array) -> Array | None:
    """The points as complex numbers, mapped so that their conic is the unit circle."""
    points, spread, _ = np.linalg.svd(
        (points - points.mean(0)) / points.std(0), full_matrices=False
    )
    if spread[1] < 0.02 * spread[0]:
        return None
    x, y = points.T * np.sqrt(len(points))
    terms = np.column_stack([x * x, 2 * x * y, y * y, x, y])
    a, b, c, d, e = np.linalg.lstsq(terms, np.ones(len(x)), rcond=None)[0]
    if a <= 0 or a * c - b * b <= 1e-6:
        return None
    shape = np.array([[a, b], [b, c]])
    centre = -np.linalg.solve(shape, [d, e]) / 2
    mapped = (np.column_stack([x, y]) - centre) @ np.linalg.cholesky(shape)
    return mapped @ [1, 1j] / np.sqrt(1 + centre @ shape @ centre)

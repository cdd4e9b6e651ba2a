"""A heading from two channels that go round an ellipse, as a magnetometer's do."""

from dataclasses import dataclass

import numpy as np

from sm_bootstrap.calibration.terms.relative import Track
from sm_bootstrap.calibration.thresholds import DEVIATION
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array


@dataclass(frozen=True, eq=False)
class Ellipse:
    #: The points as complex numbers, mapped so that it is the unit circle.
    circle: Array
    #: How far they stray from it, as a share of its radius, and the arc that they cover.
    scatter: float
    arc: float
    #: Its centre, and the symmetric matrix that makes it a circle of the same area.
    centre: Array
    rounding: Array

    @classmethod
    def through(cls, points: Array) -> "Ellipse | None":
        """Its centre is a magnetometer's hard iron, and its shape the soft iron."""
        spread = np.linalg.eigvalsh(np.corrcoef(points.T)) if points.std(axis=0).all() else [0, 1]
        if spread[0] < 4e-4 * spread[1]:
            return None
        x, y = ((points - points.mean(axis=0)) / points.std(axis=0)).T
        # With a + c = 1, in place of a constant term of 1, the origin may lie on the curve.
        terms = np.column_stack([x * x - y * y, 2 * x * y, x, y, 1 + 0 * x])
        half, b, d, e, f = np.linalg.lstsq(terms, -(x * x + y * y), rcond=None)[0]
        if half**2 + b**2 > 0.999:
            return None
        shape = np.array([[1 + half, b], [b, 1 - half]])
        centre = -np.linalg.solve(shape, [d, e]) / 2
        mapped = (np.column_stack([x, y]) - centre) @ np.linalg.cholesky(shape)
        circle = mapped @ [1, 1j] / np.sqrt(max(centre @ shape @ centre - f, 1e-300))
        sectors = len(np.unique(np.floor(np.angle(circle) * 18 / np.pi)))
        sizes, axes = np.linalg.eigh(shape / np.outer(points.std(axis=0), points.std(axis=0)))
        return cls(
            *(circle, float(np.std(np.abs(circle))), sectors * np.pi / 18),
            points.mean(axis=0) + centre * points.std(axis=0),
            axes * np.sqrt(sizes / np.sqrt(sizes.prod())) @ axes.T,
        )


def compass_track(timeline: Timeline, stamps: Array, headings: Array) -> Track:
    """With a deviation curve of two harmonics, and one more for each motor's current."""
    speeds = np.abs(timeline.totals(timeline.steps).rates(stamps, timeline.period))
    speeds = speeds[:, :4] / (speeds[:, :4].max(axis=0) + 1e-300)
    once, twice = (np.column_stack([np.cos(k * headings), np.sin(k * headings)]) for k in (1, 2))
    currents = (speeds[:, :, None] * once[:, None]).reshape(len(stamps), -1)
    deviations = {"deviation": (np.hstack([once, twice, currents]), DEVIATION)}
    return Track(stamps, headings, deviations=deviations)

"""Whether a heading and two other channels are one pose, in whatever units and axes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.calibration.sensors.rough import short_pairs
from sm_bootstrap.calibration.terms.relative import Track
from sm_bootstrap.calibration.thresholds import SHARED_FRAME, UNEXPLAINED
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array


@dataclass(frozen=True, eq=False)
class Heading:
    channels: tuple[str, ...]
    stamps: Array
    #: Without wraps.
    angles: Array
    #: How many times the robot may turn while the angle goes round once, the likeliest first.
    gears: tuple[float, ...]


def pose_with(
    heading: Heading, others: Mapping[str, Array], timeline: Timeline, offset: float
) -> tuple[tuple[str, ...], Track, float] | None:
    """The channels of the pose, its track, and the relative error of its heading's scale.

    A coordinate changes by ``Re(c . sum(exp(i heading) inputs))``, with the sensor's own heading.
    ``others`` are in the order of how likely they are to be of the same device.
    """
    times = heading.stamps - offset
    pairs = short_pairs(timeline, times, min(1.0, timeline.travel[-1] / 30), 600)
    if len(others) < 2 or not len(pairs):
        return None
    names, values = list(others), np.column_stack(list(others.values()))
    changes = np.diff(values[pairs], axis=1)[:, 0]
    steps = np.diff(timeline.totals(timeline.regressors).at(times), axis=0)

    def moves(gear: float) -> Array:
        turns, middles = gear * np.diff(heading.angles), gear * heading.angles[1:]
        facing = np.exp(1j * (middles - turns / 2)) * np.sinc(turns / (2 * np.pi))
        path = np.vstack([0 * steps[:1], (facing[:, None] * steps).cumsum(axis=0)])
        return np.diff(path[pairs], axis=1)[:, 0]

    def fitted(gear: float) -> tuple[Array, Array]:
        design = moves(gear)
        fits = [_robust(np.hstack([design.real, design.imag]), change) for change in changes.T]
        rows, shares = (np.array([fit[k] for fit in fits]) for k in (0, 1))
        return shares, rows[:, : steps.shape[1]] - 1j * rows[:, steps.shape[1] :]

    fits = {gear: fitted(gear) for gear in heading.gears}
    gear = min(fits, key=lambda gear: np.sort(fits[gear][0])[1])
    (shares, rows), design = fits[gear], moves(gear)
    # What the heading alone explains is more of the same orientation.
    facing = np.diff(np.exp(1j * gear * heading.angles)[pairs], axis=1)
    alone = [_robust(np.hstack([facing.real, facing.imag]), change)[1] for change in changes.T]
    shares = np.where(np.array(alone) > UNEXPLAINED, shares, np.inf)
    # Of those that fit about as well as the best, the channels next to the heading belong to it.
    worse = shares > 3 * np.sort(shares)[1] + 0.03
    first, *rest = np.lexsort([np.arange(len(shares)), worse, shares >= UNEXPLAINED])
    # With the first coordinate Re(w), another is Re(ratio w). It is new if that ratio is not real.
    paths = design @ rows.T
    ratios = paths[:, first].conj() @ paths / (np.linalg.norm(paths[:, first]) ** 2 + 1e-300)
    new = [
        k for k in rest if shares[k] < UNEXPLAINED and abs(ratios[k].imag) > 0.3 * abs(ratios[k])
    ]
    if not new:
        return None
    ratio = ratios[new[0]]
    places = (
        values[:, first] + 1j * (ratio.real * values[:, first] - values[:, new[0]]) / ratio.imag
    )
    headings = gear * heading.angles
    floor = _shared_frame(places[pairs], design, headings[pairs].mean(axis=1), times[pairs[:, 0]])
    channels = (*(names[k] for k in sorted([first, new[0]])), *heading.channels)
    return None if floor is None else (channels, Track(heading.stamps, headings, places), floor)


def _shared_frame(places: Array, design: Array, headings: Array, times: Array) -> float | None:
    """How well the places bear out the heading's scale; None if it is a gyro's sum."""
    seen = np.diff(places, axis=1)[:, 0]
    weights = np.ones(len(seen))
    for _ in range(3):
        told = design @ np.linalg.lstsq(design * weights[:, None], seen * weights, rcond=None)[0]
        misses = np.abs(seen - told)
        weights = 1 / np.hypot(1, misses / (3 * np.median(misses) + 1e-300))
    # The angle from the told step to the seen one, against the heading and the time.
    lengths = np.abs(told) * weights
    lengths = lengths / np.linalg.norm(lengths)
    causes = np.column_stack([headings, times])
    causes = (causes - lengths**2 @ causes) * lengths[:, None]
    angles = np.angle(seen * told.conj()) * lengths
    slopes = np.linalg.lstsq(causes, angles, rcond=None)[0]
    if np.linalg.norm(causes @ slopes) > SHARED_FRAME:
        return None
    error = np.std(angles) * np.sqrt(np.linalg.pinv(causes.T @ causes)[0, 0])
    return float(np.hypot(slopes[0], error)) + 1e-6


def _robust(design: Array, changes: Array) -> tuple[Array, float]:
    """The coefficients, and the usual miss as a share of the usual change."""
    size = np.quantile(np.abs(changes), 0.7) + 1e-300
    misses = changes
    for scale in (1.0, 0.3, 0.1):
        weights = 1 / np.hypot(misses / size, scale)
        row = np.linalg.lstsq(design * weights[:, None], changes * weights, rcond=None)[0]
        misses = changes - design @ row
    return row, float(np.quantile(np.abs(misses), 0.7) / size) if size > 1e-200 else np.inf

"""How well a reading of the motor data explains what the sensors saw: a quick test, not a fit.

Each sensor gives one number for each of some short windows of time. A turn, or a shift in the
sensor's own frame, is linear in the right inputs. A distance, or the size of a change in
uninterpreted channels, is the root of a quadratic form in them.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from sm_bootstrap.chain import Chain, Scan, Sensor
from sm_bootstrap.common import Array

#: Seconds. Long enough to rise above noise, and short enough for steps to add up.
_WINDOW = 0.5
_MOST_WINDOWS, _FEWEST_WINDOWS = 300, 20
#: Seconds by which a sensor may seem to follow the motors, from their lag and from its clock.
_LAGS = (0.0, 0.3, 1.0, -1.0, 1.75, -1.75)
_MOST_CHANNELS, _MOST_BEAMS = 64, 180
#: Travel across the main direction counts from this share of it on; less may be the room's shape.
_SIDEWAYS = 0.4
#: Chance alone can explain up to this share.
WEAK = 0.2


class Observed(NamedTuple):
    first: Array
    last: Array
    values: Array
    signed: bool


class Evidence:
    def __init__(self, chain: Chain) -> None:
        self._starts = list(chain.starts)
        #: Seconds that each row lasts; one where the log has no times.
        self.durations = np.ones(len(chain))
        if chain.times is not None:
            self.durations = np.diff(chain.times, prepend=chain.times[0]).clip(0)
        self.durations[self._starts] = _WINDOW
        self._clock = self.durations.cumsum()
        self._lags = (0.0,) if chain.times is None else _LAGS
        with np.errstate(all="ignore"):
            self._observed = _usable(self._observations(chain))

    def explained(self, steps: Array) -> float:
        """The share of the sensors' variation that these increments explain; NaN is unknown."""
        shares = self._shares(steps, self._observed)
        return float(np.mean(shares)) if shares else 0.0

    def agreement(self, steps: Array, others: Array) -> float:
        """The largest share that these increments explain of any column of another account."""
        first, last = _windows(self._clock)
        totals = np.nan_to_num(others).cumsum(axis=0)
        unknown = np.isnan(others.sum(axis=1)).cumsum()
        sums = np.where(
            (unknown[last] > unknown[first])[:, None], np.nan, totals[last] - totals[first]
        )
        found = (Observed(self._clock[first], self._clock[last], x, True) for x in sums.T)
        return max(self._shares(steps, _usable(found)), default=0.0)

    def _shares(self, steps: Array, observations: list[Observed]) -> list[float]:
        unknown: Array = ~np.isfinite(steps.sum(axis=1))
        totals = np.where(unknown[:, None], 0.0, steps / _size(steps)).cumsum(axis=0)
        unknown[self._starts] = True
        columns = [*totals.T, unknown.cumsum()]

        def share(observed: Observed, lag: float) -> float:
            first, last = observed.first - lag, observed.last - lag
            sums = [
                np.interp(last, self._clock, c) - np.interp(first, self._clock, c) for c in columns
            ]
            return _share(np.column_stack(sums[:-1]), sums[-1] == 0, observed)

        return [max(share(observed, lag) for lag in self._lags) for observed in observations]

    def _observations(self, chain: Chain) -> Iterator[Observed]:
        groups, unclaimed = [], dict.fromkeys(chain.channel_names)
        for sensor in chain.sensors:
            if sensor.kind in ("scan", "channels"):
                groups.append(list(sensor.channels))
            elif chain.times is not None:
                rows, times, _ = sensor.readings
                yield from _measured(sensor, self._clock[rows] + times - chain.times[rows])
            for name in sensor.channels:
                unclaimed.pop(name, None)
        for scan in chain.scans:
            yield from _scan_motion(scan, chain, self._clock)
        for names in filter(None, [*groups, list(unclaimed)]):
            few = names[:: math.ceil(len(names) / _MOST_CHANNELS)]
            yield _changes(chain.samples[:, chain.columns(few)], self._clock)


def is_clearly_more(share: float, other: float) -> bool:
    """Whether one share is larger by more than chance or a little more freedom would make it."""
    return share - other > 0.03 + 0.17 * (1 - other)


def steered(steps: Array, level: Array) -> Array:
    """Features that serve for any steering geometry, whatever the level's unit and zero."""
    angle = (level - np.nanmean(level)) / (np.nanstd(level) or 1.0)
    return np.column_stack([steps, steps[:, 0] * angle, steps[:, 0] * angle**2])


def robust_fit(features: Array, values: Array) -> Array:
    """The fitted values, by a few rounds towards the least absolute deviations."""
    weights, floor = np.ones(len(values)), 0.1 * np.abs(values).mean() or 1.0
    for _ in range(3):
        weighted = features.T * weights
        normal = weighted @ features
        ridge = 1e-9 * np.diag(normal.diagonal()) + 1e-30 * np.eye(len(normal))
        fitted = features @ np.linalg.solve(normal + ridge, weighted @ values)
        weights = 1 / (np.abs(fitted - values) + floor)
    return np.asarray(fitted)


def _size(steps: Array) -> Array:
    sizes = np.abs(np.nan_to_num(steps, posinf=0, neginf=0)).max(axis=0)
    return np.where(sizes > 0, sizes, 1.0)


def _share(sums: Array, known: Array, observed: Observed) -> float:
    columns, values = list(sums[known].T), observed.values[known]
    if not observed.signed:
        columns = [a * b for a, b in combinations_with_replacement(columns, 2)]
    features = np.column_stack([*columns, np.ones(len(values))])
    count, freedom = features.shape
    if count < 2 * freedom:
        return 0.0
    if observed.signed:
        fitted = robust_fit(features, values)
    else:
        # Weighted so that an error in the square counts as the error in the root that it is.
        scale = 1 / (values + values.mean() + 1e-30)
        fitted = np.sqrt((robust_fit(features * scale[:, None], values**2 * scale) / scale).clip(0))
    spread = np.abs(observed.values - np.median(observed.values))
    missed = np.abs(fitted - values).sum() * (count + freedom) / (count - freedom)
    return max(0.0, float((spread[known].sum() - missed) / spread.sum()))


def _usable(observations: Iterable[Observed]) -> list[Observed]:
    usable = []
    for first, last, values, signed in observations:
        kept = np.isfinite(values + first + last)
        if kept.sum() >= _FEWEST_WINDOWS and np.ptp(values[kept]):
            scaled = values[kept] / np.abs(values[kept]).max()
            usable.append(Observed(first[kept], last[kept], scaled, signed))
    return usable


def _windows(times: Array, seconds: float = _WINDOW) -> tuple[Array, Array]:
    """The first and last reading of windows that are spread over the whole log."""
    first = np.arange(0, len(times), math.ceil(len(times) / _MOST_WINDOWS) or 1)
    last = np.searchsorted(times, times[first] + 0.9 * seconds)
    return first[last < len(times)], last[last < len(times)]


def _measured(sensor: Sensor, times: Array) -> Iterator[Observed]:
    values, (first, last) = sensor.readings.values, _windows(times)
    turns = None
    if sensor.kind == "gyro":
        angles = (values * np.diff(times, prepend=times[:1])[:, None]).cumsum(axis=0)
        turns = angles[last] - angles[first]
    elif sensor.kind in ("pose", "orientation"):
        (p, a), (q, b) = ((values[k, -4:-1], values[k, -1:]) for k in (first, last))
        cosines = (p * q).sum(axis=1, keepdims=True) + a * b
        turns = np.sign(cosines) * (a * q - b * p - np.cross(q, p))
    if turns is not None:
        yield Observed(
            times[first], times[last], turns[:, np.abs(turns).sum(axis=0).argmax()], True
        )
    if sensor.kind in ("pose", "position"):
        distances = np.linalg.norm(values[last, :3] - values[first, :3], axis=1)
        yield Observed(times[first], times[last], distances, False)
    if sensor.kind == "position" and len(first):
        yield _course_changes(values[:, 0] + 1j * values[:, 1], times)


def _course_changes(places: Array, times: Array) -> Observed:
    first, middle = _windows(times, 2 * _WINDOW)
    last = (2 * middle - first).clip(max=len(times) - 1)
    before, after = places[middle] - places[first], places[last] - places[middle]
    chords = np.minimum(np.abs(before), np.abs(after))
    # Doubled and halved, so that reversing is no turn.
    turns = np.where(
        chords > chords.sum() / (2 * len(chords) + 1), np.angle((after / before) ** 2) / 2, np.nan
    )
    return Observed(
        (times[first] + times[middle]) / 2, (times[middle] + times[last]) / 2, turns, True
    )


def _scan_motion(scan: Scan, chain: Chain, clock: Array) -> Iterator[Observed]:
    """By how many beams each scan must be turned to look most like a later one, and its travel."""
    stride = math.ceil(len(scan.channels) / _MOST_BEAMS)
    ranges = chain.samples[:, chain.columns(scan.channels[::stride])]
    rows = np.flatnonzero(~np.isnan(ranges).all(axis=1))
    first, last = (rows[k] for k in _windows(clock[rows]))
    before, after = np.log(ranges[first].clip(1e-3, 1e3)), np.log(ranges[last].clip(1e-3, 1e3))
    beams = ranges.shape[1]
    reach = int(min(beams / 2, 1 / abs(stride * scan.angle_increment or 1)))
    costs = [
        np.fmin(
            np.abs(
                before[:, max(k, 0) : beams + min(k, 0)] - after[:, max(-k, 0) : beams - max(k, 0)]
            ),
            0.3,
        ).mean(axis=1)
        for k in range(-reach, reach + 1)
    ]
    turns = np.argmin(costs, axis=0) - reach
    travels = _scan_travels(ranges[first], ranges[last], turns, stride * scan.angle_increment)
    for values in (turns.astype(float), *travels):
        yield Observed(clock[first], clock[last], values, True)


def _scan_travels(before: Array, after: Array, turns: Array, increment: float) -> Array:
    """Roughly how far the scanner moved along each axis that it uses: ranges shrink ahead of it."""
    beams = np.arange(before.shape[1])
    later = beams - turns[:, None]
    shrinks = before - np.take_along_axis(after, later.clip(0, beams[-1]), axis=1)
    seen = np.isfinite(shrinks) & (later >= 0) & (later <= beams[-1])
    if not seen.any():
        return np.empty((0, len(turns)))
    # At the edge of an object a range leaps by more than any travel.
    most = 3 * np.median(np.abs(shrinks[seen]))
    rays = np.exp(1j * increment * (beams + later) / 2)
    shifts = (np.where(seen, shrinks, 0).clip(-most, most) * rays).sum(axis=1)
    shifts /= seen.sum(axis=1).clip(1)
    axes, sizes, _ = np.linalg.svd(np.column_stack([shifts.real, shifts.imag]), full_matrices=False)
    return np.asarray(axes.T[sizes > _SIDEWAYS * sizes[0]])


def _changes(samples: Array, clock: Array) -> Observed:
    """The size of the change in channels of any kind, each in units of its usual change."""
    rows = np.flatnonzero(np.isfinite(samples).any(axis=1))
    first, last = (rows[k] for k in _windows(clock[rows]))
    changes = np.abs(samples[last].astype(float) - samples[first])
    seen = np.isfinite(changes)
    changes[~seen] = 0
    sizes = np.nan_to_num(changes / (changes.sum(axis=0) / seen.sum(axis=0))).clip(max=5)
    return Observed(clock[first], clock[last], np.sqrt((sizes**2).sum(1) / seen.sum(1)), False)

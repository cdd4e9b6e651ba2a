"""Encoder readings that wrap around or restart, turned into the steps that they stand for."""

import math

import numpy as np

from sm_bootstrap.common import Array

_ANGLE_PERIODS = (math.tau, 2 * math.tau, 360.0)
_TICK_PERIODS = sorted([360.0, *(2.0**k for k in range(8, 54)), *(10.0**k for k in range(3, 10))])
#: A step this many times larger than any before it is not motion.
_LEAP = 20
#: After this many steps it is known what an ordinary one looks like.
_SETTLED = 20


def wrap_period(jump: float, low: float, high: float, pace: float) -> float | None:
    """The period at which a counter wrapped, if that explains a jump between two readings.

    ``low`` and ``high`` bound the readings so far, and ``pace`` is their largest ordinary step.
    """
    whole = float(jump).is_integer() and float(low).is_integer()
    for period in _TICK_PERIODS if whole else _ANGLE_PERIODS:
        slack = 1e-3 * period
        unsigned = -slack <= low and high <= period + slack
        signed = max(-low, high) <= period / 2 + slack
        rest = abs(period - abs(jump))
        if (unsigned or signed) and rest < abs(jump) and rest <= max(2 * pace, period / 32):
            return period
    # A counter of ticks may have wrapped before it was turned into radians.
    period = math.tau * 2.0 ** round(math.log2(abs(jump) / math.tau)) if 0 < abs(jump) < 1e12 else 0
    is_signed = max(-low, high) <= 0.501 * period
    return period if is_signed and abs(period - abs(jump)) <= 2 * pace < period / 20 else None


def wrap_note(name: str, period: float) -> str:
    return f"{name} wraps at {period:.10g} and was unwrapped."


def is_running_total(readings: Array) -> bool:
    """Whether a column climbs or falls from end to end, as no motor's steps do."""
    values = readings[np.isfinite(readings)]
    if len(values) < 2 * _SETTLED or values.min() == values.max():
        return False
    return bool(abs(np.corrcoef(values / np.abs(values).max(), np.arange(len(values)))[0, 1]) > 0.9)


class Counter:
    """One cumulative reading, followed as it arrives."""

    def __init__(self, reading: float) -> None:
        self.period: float | None = None
        self._reading = self._low = self._high = reading
        #: The largest ordinary step, and the time that it took.
        self._pace, self._pace_interval = 0.0, math.inf
        self._moves = 0
        self._previous = 0.0

    def step(self, reading: float, interval: float) -> float:
        """The motion since the last reading, or NaN if the counter restarted or leapt."""
        jump, self._reading = reading - self._reading, reading
        self._low, self._high = min(self._low, reading), max(self._high, reading)
        # A wrap crosses most of the range; testing that first keeps ordinary steps cheap.
        if 2 * abs(jump) > self._high - self._low:
            period = wrap_period(jump, self._low, self._high, self._pace)
            if period:
                self.period = period
                jump -= math.copysign(period, jump)
        previous, self._previous = self._previous, jump
        if abs(jump) > self._pace:
            likely = self._pace * max(1.0, interval / self._pace_interval)
            is_leap = abs(jump) > _LEAP * likely and not _continues(jump, previous)
            if is_leap and self._moves >= _SETTLED:
                return math.nan
            self._pace, self._pace_interval = abs(jump), interval or math.inf
        self._moves += jump != 0
        return jump


def counter_steps(readings: Array) -> tuple[Array, float | None]:
    """What ``Counter`` does, with the whole column in view: the steps, and the period if any."""
    steps, crossings, pace = _jumps(readings)
    low, high, found = readings.min(), readings.max(), None
    for row in np.flatnonzero(crossings):
        if period := wrap_period(steps[row], low, high, pace):
            found = period
            steps[row] -= math.copysign(period, steps[row])
    return without_leaps(steps), found


def without_leaps(steps: Array) -> Array:
    """With NaN for each step that is far larger than the usual ones and than its neighbours."""
    steps, moves = steps.copy(), np.abs(steps[steps != 0])
    if len(moves) >= _SETTLED:
        padded = np.append(steps, 0)
        for row in np.flatnonzero(np.abs(steps) > _LEAP * np.percentile(moves, 95, method="lower")):
            if not any(_continues(padded[row], padded[row + side]) for side in (-1, 1)):
                steps[row] = np.nan
    return steps


def _jumps(readings: Array) -> tuple[Array, Array, float]:
    """The steps, which of them cross most of the range, and the largest of the others."""
    steps = np.diff(readings, prepend=readings[:1])
    crossings = 2 * np.abs(steps) > np.ptp(readings)
    return steps, crossings, np.abs(steps[~crossings]).max()


def _continues(step: float, neighbour: float) -> bool:
    """Real speed gives a like step next to this one; a restart or a glitch does not."""
    return neighbour / step > 1 / _LEAP


def continuous_level(readings: Array) -> tuple[Array, float | None]:
    """An absolute encoder without its wraps, in the turn nearest zero; and its period, if any."""
    steps, crossings, pace = _jumps(readings)
    if not crossings.any():
        return readings, None
    period = wrap_period(np.abs(steps).max(), readings.min(), readings.max(), pace)
    # A level that is set anew at each step leaps too, but by any amount.
    if not period or (np.abs(np.abs(steps) - period / 2) < period / 3).any():
        return readings, None
    turns = np.round(steps / period).cumsum()
    turns += np.round(np.median(readings - period * turns) / period)
    return readings - period * turns, period

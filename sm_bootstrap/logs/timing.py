"""Where the time column of a log shows that its rows do not follow on from each other."""

import numpy as np

from sm_bootstrap.common import Array

#: A silence of this many usual intervals is a gap in the recording.
GAP_INTERVALS = 10


def discontinuities(times: Array) -> tuple[Array, Array]:
    """Which rows come after a gap, and which after the clock stepped back."""
    intervals = np.diff(times, prepend=times[:1])
    forward = intervals[intervals > 0]
    # The upper decile, since keyframes and bursts make the median too short.
    usual = np.percentile(forward, 90, method="lower") if len(forward) else 0.0
    return intervals > GAP_INTERVALS * usual, intervals < -usual


def unrounded(times: Array) -> Array:
    """The times of a clock that ticks more slowly than the rows come, spread between its ticks."""
    ticks = np.flatnonzero(np.diff(times, prepend=np.nan))
    if len(ticks) < 3 or len(ticks) > 0.9 * len(times):
        return times
    gaps, _ = discontinuities(times[ticks])
    counts, lengths = np.diff(ticks, append=len(times)), np.diff(times[ticks], append=np.nan)
    # The last tick before a gap, a step back or the end lasts as long as most do.
    lengths = np.where(np.roll(gaps, -1) | ~(lengths > 0), np.nanmedian(lengths), lengths)
    tick = np.repeat(np.arange(len(ticks)), counts)
    return times + (np.arange(len(times)) - ticks[tick]) * (lengths / counts)[tick]


def rising(times: Array, starts: Array) -> Array:
    """The times, with stamps that repeat or jitter back moved just past the one before."""
    tick = max(1e-6, 4 * np.spacing(np.abs(times).max()))
    result = times.copy()
    for part in np.split(result, starts[1:]):
        if (np.diff(part) <= 0).any():
            ramp = tick * np.arange(len(part))
            floor = np.maximum.accumulate(part - ramp)
            np.copyto(part, floor + ramp, where=floor > part - ramp)
    return result

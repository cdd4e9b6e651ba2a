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

"""Whether a source is computed from the motors, and so only confirms what its maker assumed.

Wheels slip, so a sensor of the world drifts away from any sum of the inputs like a random walk.
"""

import numpy as np

from sm_bootstrap.calibration.thresholds import GROWTH, LEAST_SLIP, TURN_SLIP
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array

DERIVED = (
    "it follows the motors more exactly than wheels can, so it is computed from them. If it is a "
    "simulator's true pose, give --trust {name}"
)
_STRETCHES = 24


def is_derived(
    timeline: Timeline, stamps: Array, totals: Array, offset: float, usual: float = TURN_SLIP
) -> bool:
    """``totals`` is a heading, or a distance, as the sensor adds it up, with its ``usual`` slip."""
    times = stamps - offset
    travel, sums = timeline.travel_at(times), timeline.totals(timeline.regressors)
    keys = np.flatnonzero(np.diff(travel // 1.0, prepend=-1))
    tied = np.diff(timeline.segment_at(times[keys])) == 0
    # The rates stand for what is left of the time offset.
    design = np.hstack([sums.at(times[keys]), sums.rates(times[keys], timeline.period)])
    design, seen = np.diff(design, axis=0)[tied], np.diff(totals[keys])[tied]
    # A flag that hardly ever changes is no sum of the motors.
    if len(seen) < _STRETCHES // 2 or not (step := float(np.sqrt(np.quantile(seen**2, 0.75)))):
        return False
    misses = np.abs(seen)
    for _ in range(4):
        weights = 1 / np.hypot(misses, 3 * np.median(misses) + 1e-12 * step)
        misses = (
            seen
            - design @ np.linalg.lstsq(design * weights[:, None], seen * weights, rcond=None)[0]
        )
    # A localiser repeats the odometry between its corrections, and would confirm it there.
    if np.median(np.abs(misses[np.abs(seen) >= step / 2])) < LEAST_SLIP * step:
        return True
    # A reset or a wrap is no slip.
    sound = np.abs(misses) < 0.3 * step + 10 * np.median(np.abs(misses))
    design, seen = design[sound].cumsum(axis=0), seen[sound].cumsum()

    def miss(span: int) -> float:
        inputs, change = design[span:] - design[:-span], seen[span:] - seen[:-span]
        left = change - inputs @ np.linalg.lstsq(inputs, change, rcond=None)[0]
        return float(np.sqrt(np.mean(left**2)))

    long = max(len(seen) // 6, 1)
    return follows_exactly(
        miss(1), max(miss(long), miss(-(-long // 3))), step * np.sqrt(long), usual
    )


def follows_exactly(short: float, long: float, walk: float, usual: float = TURN_SLIP) -> bool:
    """From the misses over one step and over many. ``walk`` is a step times the root of many."""
    return long < LEAST_SLIP * walk or (long < GROWTH * short and long < usual * walk)

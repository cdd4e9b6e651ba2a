"""How the robot was driven: which input combinations, how much, and for how long at a time."""

import numpy as np

from sm_bootstrap.common import Array

#: An input combination this much weaker than the strongest is slip, not driving.
_UNEXCITED = 0.03
#: The net input grows with this power of the summed input, or more, while the motors persist.
_STRAIGHT = 0.8


def driven_combinations(steps: Array) -> Array:
    """Columns of inputs that were driven independently and equally much, whatever their units."""
    # Sums over several rows, because at a high rate single rows are mostly encoder rounding.
    sums = np.add.reduceat(steps, np.arange(0, len(steps), max(1, len(steps) // 500)))
    size = np.abs(sums).max(axis=0, initial=0)
    scaled = sums / np.where(size > 0, size, 1)
    series, strength, directions = np.linalg.svd(scaled, full_matrices=False)
    share = strength / strength.max(initial=1e-300)
    # A weak combination that does not persist as the strongest does is rounding or jitter. One that
    # does persist is slip, unless it is the second: two wheels that mostly agree still steer.
    persistence = (series[1:] * series[:-1]).sum(axis=0)
    persists = persistence > persistence[:1] / 2 - 0.15
    least = np.where(np.arange(len(share)) < 2, 1e-7, _UNEXCITED)
    kept = share > np.where(persists, least, 3 * _UNEXCITED)
    return (directions[kept] * strength[kept, None] * size).T


def persistence(steps: Array, travel: Array, lags: Array) -> float:
    """The longest of ``lags`` over which the motors keep doing the same thing.

    For babbling that is under one step: beyond it the net input grows only as a random walk does.
    """
    ends = np.linspace(0, travel[-1], 1000) + np.r_[0, lags][:, None]
    totals = np.array([np.interp(ends, travel, total) for total in steps.cumsum(axis=0).T])
    net = np.linalg.norm(totals[:, 1:] - totals[:, :1], axis=0).mean(axis=1)
    power = np.gradient(np.log(net + 1e-300), np.log(lags))
    return float(lags[np.flatnonzero(power > _STRAIGHT).max(initial=0)])


def spaced(travel: Array, spacing: float) -> Array:
    """The index of the first value in each stretch of ``spacing``."""
    return np.flatnonzero(np.diff(travel // spacing, prepend=-1))

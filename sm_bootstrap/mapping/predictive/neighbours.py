"""Which earlier samples predict each sample.

``LANES`` samples look back together, one row at a time. A candidate is a single integer, with its
cost in the high bits and its lag in the low ones, so ``min`` and ``max`` alone keep the best.
With no branch left to mispredict, trying every row is quicker than skipping some.
"""

from typing import Any

import numpy as np

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.mapping.predictive.course import ATTITUDE, TRAVEL
from sm_bootstrap.mapping.predictive.kernel import HALF, LANES, ONE, TWO, Real, lanes

#: The samples just before, the nearest in position, and the nearest in position and heading.
RECENT, BY_PLACE, BY_VIEW = 2, 3, 3
NEIGHBOURS = RECENT + BY_PLACE + BY_VIEW
#: The most that the low bits of a candidate hold.
_LONGEST_LAG = 2**11 - 1

#: How much a unit of drift variance counts against a unit of squared distance.
_DOUBT = 4.0
#: The stretch just driven adds little to the most recent samples, so it counts this much farther.
_TRAIL = Real(4)
#: So many are kept by view that ``BY_VIEW`` are left without those chosen by place.
_VIEWS = BY_PLACE + BY_VIEW
_NONE = np.iinfo(np.int32).max

#: Each sample's pose and the way back from it so far, with the squared distance summed along it.
_LOOK = lanes(Real, "x", "y", "z", "qx", "qy", "qz", "qw", "reach", "travel", "square", "lever")
_BEST = np.dtype([("places", np.int32, (BY_PLACE, LANES)), ("views", np.int32, (_VIEWS, LANES))])


@compiled
def find_neighbours(
    table: Array, first: Array, horizon: int, drift: float, heading_weight: float
) -> Array:
    """For each row of a folded ``table``, the earlier rows to predict it from; -1 for none.

    Row ``i`` looks back ``horizon`` rows, at most ``_LONGEST_LAG``, but not before ``first[i]``,
    where its segment starts.
    """
    count = len(table)
    near, columns = np.full((count, NEIGHBOURS), -1), _columns(table)
    look, best = np.empty(1, _LOOK), np.empty(1, _BEST)
    doubt, weight = Real(_DOUBT * drift), Real(heading_weight)
    for start in range(0, count, LANES):
        used, farthest = min(LANES, count - start), 0
        for n in range(LANES):
            reach = min(horizon, _LONGEST_LAG, start + n - first[start + n]) if n < used else 0
            look[0].reach[n], farthest = reach, max(farthest, reach)
        _begin(columns[:, LANES + start :], look[0], best[0])
        for lag in range(1, farthest + 1):
            _offer(columns, LANES + start - lag, lag, doubt, weight, look[0], best[0])
        for i in range(start, start + used):
            _choose(best[0], i - start, i, min(RECENT, i - first[i]), near[i])
    return near


@compiled
def _columns(table: Array) -> Array:
    """The poses and the travel to the next row, one column to a row, with a margin on each side."""
    columns = np.zeros((TRAVEL + 1, len(table) + 2 * LANES), Real)
    for i in range(len(table)):
        for k in range(TRAVEL):
            columns[k, LANES + i] = table[i, k]
        columns[TRAVEL, LANES + i] = table[min(i + 1, len(table) - 1), TRAVEL] - table[i, TRAVEL]
    return columns


@compiled
def _begin(own: Array, look: Any, best: Any) -> None:
    for n in range(LANES):
        look.x[n], look.y[n], look.z[n] = own[0, n], own[1, n], own[2, n]
        look.qx[n], look.qy[n] = own[ATTITUDE, n], own[ATTITUDE + 1, n]
        look.qz[n], look.qw[n] = own[ATTITUDE + 2, n], own[ATTITUDE + 3, n]
        look.travel[n] = look.square[n] = look.lever[n] = 0.0
        for k in range(_VIEWS):
            best.views[k, n] = best.places[k % BY_PLACE, n] = _NONE


@compiled
def _offer(
    columns: Array, at: int, lag: int, doubt: Real, weight: Real, look: Any, best: Any
) -> None:
    """Let each sample consider the row ``lag`` before it."""
    x, y, z = columns[0, at:], columns[1, at:], columns[2, at:]
    qx, qy, qz, qw = columns[3, at:], columns[4, at:], columns[5, at:], columns[6, at:]
    step = columns[TRAVEL, at:]
    for n in range(LANES):
        square = (x[n] - look.x[n]) ** 2 + (y[n] - look.y[n]) ** 2 + (z[n] - look.z[n]) ** 2
        travel = look.travel[n] + step[n]
        lever = look.lever[n] + step[n] * HALF * (square + look.square[n])
        look.travel[n], look.square[n], look.lever[n] = travel, square, lever
        cost = square * (_TRAIL if TWO * square > travel * travel else ONE)
        cost += doubt * (travel + HALF * lever)
        dot = qx[n] * look.qx[n] + qy[n] * look.qy[n] + qz[n] * look.qz[n] + qw[n] * look.qw[n]
        turned = weight * (TWO * TWO * abs(ONE - dot * dot) + doubt * travel)
        allowed = (lag > RECENT) & (Real(lag) <= look.reach[n])
        place, view = _candidate(cost, lag, allowed), _candidate(cost + turned, lag, allowed)
        for k in range(BY_PLACE):
            best.places[k, n], place = min(best.places[k, n], place), max(best.places[k, n], place)
        for k in range(_VIEWS):
            best.views[k, n], view = min(best.views[k, n], view), max(best.views[k, n], view)


@compiled
def _candidate(cost: Real, lag: int, allowed: bool) -> np.int32:
    """The bits of positive floats sort as the floats do."""
    return np.int32(Real(cost).view(np.int32) & ~_LONGEST_LAG | lag if allowed else _NONE)


@compiled
def _choose(best: Any, n: int, row: int, recent: int, near: Array) -> None:
    """Fill in the neighbours of the sample in lane ``n``."""
    for k in range(recent):
        near[k] = row - 1 - k
    for k in range(BY_PLACE):
        if best.places[k, n] != _NONE:
            near[RECENT + k] = row - (best.places[k, n] & _LONGEST_LAG)
    filled = RECENT + BY_PLACE
    for k in range(_VIEWS):
        other = row - (best.views[k, n] & _LONGEST_LAG)
        new = (filled < NEIGHBOURS) & (best.views[k, n] != _NONE)
        for place in range(RECENT, RECENT + BY_PLACE):
            new &= other != near[place]
        if new:
            near[filled] = other
            filled += 1

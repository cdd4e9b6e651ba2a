"""Which earlier samples predict each sample."""

import numpy as np

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.mapping.predictive.course import ATTITUDE, INERTIA, MOMENT, TRAVEL

#: The samples just before, the nearest in position, and the nearest in position and heading.
RECENT, BY_PLACE, BY_VIEW = 2, 3, 3
NEIGHBOURS = RECENT + BY_PLACE + BY_VIEW

#: How much a unit of drift variance counts against a unit of squared distance.
_DOUBT = 4.0
#: The stretch just driven adds little to the most recent samples, so it counts this much farther.
_TRAIL = 4.0
#: So many rows are passed over at once if the box around them is too far away.
_BLOCK = 16


@compiled
def find_neighbours(
    table: Array, first: Array, horizon: int, drift: float, heading_weight: float
) -> Array:
    """For each row of a folded ``table``, the earlier rows to predict it from; -1 for none.

    Row ``i`` looks back ``horizon`` rows, but not before ``first[i]``, where its segment starts.
    """
    near = np.full((len(table), NEIGHBOURS), -1)
    wide = BY_PLACE + BY_VIEW  # enough by view to be left with BY_VIEW that are new
    places, place_costs = np.empty(BY_PLACE, np.int64), np.empty(BY_PLACE)
    views, view_costs = np.empty(wide, np.int64), np.empty(wide)
    boxes = _boxes(table)
    for i in range(len(table)):
        places[:], place_costs[:], views[:], view_costs[:] = -1, np.inf, -1, np.inf
        x, y, z = table[i, 0], table[i, 1], table[i, 2]
        j, oldest, worst = i - RECENT, max(first[i], i - horizon), np.inf
        while j > oldest:
            if j % _BLOCK == 0 and _gap(boxes, j // _BLOCK - 1, (x, y, z)) >= worst:
                j -= _BLOCK
                continue
            j -= 1
            cost = (table[j, 0] - x) ** 2 + (table[j, 1] - y) ** 2 + (table[j, 2] - z) ** 2
            if cost >= worst:
                continue
            travel = table[i, TRAVEL] - table[j, TRAVEL]
            if 2 * cost > travel * travel:
                cost *= _TRAIL
            cost += _DOUBT * drift * (travel + lever(table, j, i) / 2)
            if cost >= worst:
                continue
            if cost < place_costs[-1]:
                _insert(places, place_costs, j, cost)
            dot = 0.0
            for k in range(ATTITUDE, ATTITUDE + 4):
                dot += table[i, k] * table[j, k]
            cost += heading_weight * (4 * (1 - dot * dot) + _DOUBT * drift * travel)
            if cost < view_costs[-1]:
                _insert(views, view_costs, j, cost)
            worst = view_costs[-1]

        for k in range(min(RECENT, i - first[i])):
            near[i, k] = i - 1 - k
        for k in range(BY_PLACE):
            near[i, RECENT + k] = places[k]
        filled = RECENT + BY_PLACE
        for view in views:
            new = filled < NEIGHBOURS
            for place in places:
                new &= view != place
            if new:
                near[i, filled] = view
                filled += 1
    return near


@compiled
def lever(table: Array, j: int, i: int) -> float:
    """The squared distance from row ``i``, summed over the way from row ``j`` to it.

    A heading error anywhere on that way moves the two rows apart by that distance.
    """
    total: float = table[i, INERTIA] - table[j, INERTIA]
    travel = table[i, TRAVEL] - table[j, TRAVEL]
    for k in range(3):
        moment = table[i, MOMENT + k] - table[j, MOMENT + k]
        total += table[i, k] * (table[i, k] * travel - 2 * moment)
    return total


@compiled
def _boxes(table: Array) -> Array:
    """The lowest and the highest position in each block of rows, side by side."""
    boxes = np.empty((len(table) // _BLOCK + 1, 6))
    for i in range(len(table)):
        block, begins = i // _BLOCK, i % _BLOCK == 0
        for k in range(3):
            boxes[block, k] = table[i, k] if begins else min(boxes[block, k], table[i, k])
            boxes[block, 3 + k] = table[i, k] if begins else max(boxes[block, 3 + k], table[i, k])
    return boxes


@compiled
def _gap(boxes: Array, block: int, position: tuple[float, float, float]) -> float:
    """The squared distance from a position to a block's box."""
    total = 0.0
    for k in range(3):
        total += max(boxes[block, k] - position[k], position[k] - boxes[block, 3 + k], 0.0) ** 2
    return total


@compiled
def _insert(rows: Array, costs: Array, row: int, cost: float) -> None:
    k = len(rows) - 1
    while k > 0 and costs[k - 1] > cost:
        rows[k], costs[k] = rows[k - 1], costs[k - 1]
        k -= 1
    rows[k], costs[k] = row, cost

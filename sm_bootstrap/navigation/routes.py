"""The cheapest ways over an occupancy grid, for a round robot that keeps its distance."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.navigation.occupancy import FREE, OCCUPIED, UNKNOWN, Grid

#: Metres: the least gap that a route leaves, and the gap beyond which more is worth nothing.
MARGIN, _COMFORT = 0.05, 0.25
#: What a metre costs beyond its length where the gap is least.
_SQUEEZE = 3.0
#: Knights' moves keep a route within 3% of the straight line.
_MOVES = [
    (a, b) for a, b in product(range(-2, 3), repeat=2) if np.gcd(a, b) == 1 and (a, b) > (0, 0)
]


class Ground:
    """The free floor of a grid, less some complex ``obstacles``. What is unknown is not free."""

    def __init__(self, grid: Grid, radius: float, obstacles: Array | None = None) -> None:
        self.grid, self.radius = grid, radius
        # Far from the scanner, single cells slip between its beams.
        between = ndimage.binary_closing(grid.cells == FREE, np.ones((3, 3)))
        self.free = between & (grid.cells != OCCUPIED)
        self.unknown = ~between & (grid.cells == UNKNOWN)
        if obstacles is not None:
            self.free[grid.index(obstacles)] = False
        #: Between the robot's rim and the nearest obstacle, if it stands in the middle of a cell.
        self.gaps = (ndimage.distance_transform_edt(self.free) - 0.5) * grid.resolution - radius

    def gap(self, points: Array) -> Array:
        return self.gaps[self.grid.index(np.asarray(points))]

    def ways(self, start: complex, goal: complex | None = None) -> "Ways":
        """From a start to everywhere. Near it and the goal, a way may be as tight as they are."""
        grid, usable = self.grid, self.gaps >= MARGIN
        for end in map(np.asarray, (start,) if goal is None else (start, goal)):
            cells = np.nonzero((self.gaps >= min(self.gap(end), MARGIN)) & ~usable & self.free)
            near = np.abs(grid.centres(*cells) - end) < self.radius + 4 * MARGIN
            usable[cells[0][near], cells[1][near]] = usable[grid.index(end)] = True
        rows, columns = np.nonzero(usable)
        numbers = np.full(np.add(usable.shape, 2), -1)
        numbers[rows, columns] = own = np.arange(len(rows))
        rates = 1 + _SQUEEZE * (1 - self.gaps[rows, columns] / _COMFORT).clip(0) ** 2
        links = []
        for up, right in _MOVES:
            others = numbers[rows + up, columns + right]
            first, second = own[others >= 0], others[others >= 0]
            length = np.hypot(up, right) * grid.resolution
            links.append((length * (rates[first] + rates[second]) / 2, first, second))
        prices, *ends = map(np.concatenate, zip(*links, strict=True))
        graph = sparse.csr_matrix((prices, ends), (len(own), len(own)))
        source = numbers[grid.index(np.asarray(start))]
        costs, before = dijkstra(graph, directed=False, indices=source, return_predecessors=True)
        return Ways(grid.centres(rows, columns), costs, before)

    def route(self, start: complex, goal: complex) -> Array:
        """Complex points from a start to a goal, a cell or two apart."""
        if not self.free[self.grid.index(np.asarray(goal))]:
            raise InputError("the goal is not on known free floor")
        if self.gap(np.asarray(goal)) < 0:
            raise InputError("the robot does not fit at the goal")
        ways = self.ways(start, goal)
        if np.isinf(ways.costs[last := int(np.abs(ways.places - goal).argmin())]):
            raise InputError("no way to the goal is wide enough for the robot")
        return np.r_[start, ways.to(last)[1:-1], goal]


@dataclass(frozen=True, eq=False)
class Ways:
    #: Where the robot can stand, what it costs to get there, and from which place it arrives.
    places: Array
    costs: Array
    before: Array

    def to(self, last: int) -> Array:
        way = [last]
        while self.before[way[-1]] >= 0:
            way.append(self.before[way[-1]])
        return self.places[way[::-1]]

"""Short, safe routes over the anchor graph."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from sm_bootstrap.common import Array
from sm_bootstrap.navigation.maps import Map
from sm_bootstrap.navigation.occupancy import thinned

#: What a unit of distance costs beyond its length: on unseen ground, and where it is obstructed.
_UNSEEN, _OBSTRUCTED = 0.3, 12.0
_NEIGHBOURS = 10
#: Costs are sampled this many times along a stride, and at most this many times along a line.
_SAMPLES, _MOST_SAMPLES = 3, 200
#: The farthest that a shortcut reaches, in waypoints.
_REACH = 40


class Planner:
    """The graph joins anchors, and visited ground between them, to their nearest neighbours.

    That gives shortcuts between places that were never visited in a row. Routes are then pulled
    straight wherever that costs less.
    """

    def __init__(self, chart: Map) -> None:
        self.occupancy, self._stride = chart.occupancy, chart.occupancy.stride
        places = np.vstack([chart.group.position(chart.anchors), chart.occupancy.free])
        self.places = places[thinned(places, 0.7 * self._stride)]
        self._tree, count = KDTree(self.places), len(self.places)
        near = self._nearest(self.places)
        pairs = np.column_stack([np.arange(count).repeat(near.shape[1]), near.ravel()])
        # The order of first visits links up whatever the neighbours alone leave apart.
        pairs = np.vstack([pairs, np.column_stack([np.arange(count - 1), np.arange(1, count)])])
        self._edges = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)
        self._bumps = np.empty((0, chart.group.space))
        self._known = self._costs(*self.places[self._edges.T])
        self._prices = self._known

    def avoid(self, positions: Array) -> None:
        """Take these as obstructed, whatever the map says, until ``forget``."""
        self._bumps = np.vstack([self._bumps, positions])
        starts, ends = self.places[self._edges.T]
        self._prices = self._prices.copy()
        for position in positions:
            near = (
                np.linalg.norm(starts - position, axis=1)
                < np.linalg.norm(ends - starts, axis=1) + self._stride
            )
            self._prices[near] = self._costs(starts[near], ends[near])

    def forget(self) -> None:
        self._bumps, self._prices = self._bumps[:0], self._known

    def route(self, start: Array, goal: Array) -> Array:
        """The corners of the cheapest way between two positions, both included."""
        count, ends = len(self.places), np.array([start, goal])
        places, near = np.vstack([self.places, ends]), self._nearest(ends)
        links = np.column_stack([np.repeat([count, count + 1], near.shape[1]), near.ravel()])
        prices = np.r_[self._prices, self._costs(*places[links.T])] + 1e-9 * self._stride
        graph = sparse.csr_matrix((prices, np.vstack([self._edges, links]).T), (count + 2,) * 2)
        towards = dijkstra(graph, directed=False, indices=count + 1, return_predecessors=True)[1]
        way = [count]
        while way[-1] != count + 1:
            way.append(towards[way[-1]])
        return self._straightened(places[way])

    def _straightened(self, way: Array) -> Array:
        left = np.r_[self._costs(way[:-1], way[1:])[::-1].cumsum()[::-1], 0]
        corners = [0]
        while (here := corners[-1]) < len(way) - 1:
            ahead = np.arange(here + 1, min(here + 1 + _REACH, len(way)))
            totals = self._costs(way[[here] * len(ahead)], way[ahead]) + left[ahead]
            # Of much the same cost, the farthest gives the fewest corners.
            corners.append(ahead[totals <= totals.min() + 0.1 * self._stride][-1])
        return way[corners]

    def _nearest(self, positions: Array) -> Array:
        return self._tree.query(positions, range(1, min(_NEIGHBOURS + 1, len(self.places)) + 1))[1]

    def _costs(self, starts: Array, ends: Array) -> Array:
        """The cost of each straight line."""
        lengths = np.linalg.norm(ends - starts, axis=1)
        counts = np.ceil(_SAMPLES * lengths / self._stride).clip(1, _MOST_SAMPLES).astype(int)
        line = np.repeat(np.arange(len(counts)), counts)
        shares = (np.arange(len(line)) - (counts.cumsum() - counts)[line] + 0.5) / counts[line]
        points = starts[line] + shares[:, None] * (ends - starts)[line]
        contacts, passes = self.occupancy.evidence(points)
        chance = contacts / (contacts + passes + 0.3)
        for bump in self._bumps:
            chance += np.exp(-np.square(points - bump).sum(axis=1) / (0.4 * self._stride) ** 2)
        rates = 1 + _UNSEEN * np.exp(-3 * passes) + _OBSTRUCTED * np.square(chance)
        return np.bincount(line, rates, len(counts)) * lengths / counts

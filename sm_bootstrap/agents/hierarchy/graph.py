"""The causal and topological levels of Kuipers' spatial semantic hierarchy."""

from collections import deque
from dataclasses import dataclass, field
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from sm_bootstrap.agents.hierarchy.variables import wrapped
from sm_bootstrap.common import Array

#: Two sets of exits are alike if no direction differs by more than this.
_ALIKE = 0.7
#: Dead reckoning may be off by this share of the way since a place was last seen.
_DRIFT = 0.1
#: A path goes on through a place where it bends by less than this.
_STRAIGHT = 0.5


class Gate(NamedTuple):
    """One exit of one place."""

    place: int
    exit: int


class View(NamedTuple):
    """A distinctive state: at a place, facing out of an exit or just in through it."""

    gate: Gate
    leaving: bool


class Link(NamedTuple):
    """The action that led from one view to another, and the chain rows of the two."""

    before: View
    action: Literal["turn", "travel"]
    amount: float
    after: View
    rows: tuple[int, int]


@dataclass(eq=False)
class Place:
    """A point equally far from three or more obstacles, or the end of a way."""

    #: By dead reckoning, in the sensor's units, with an arbitrary origin and mirror.
    position: Array
    #: The direction of each way out.
    exits: Array
    #: The distance to the obstacles.
    clearance: float
    #: The distance that the robot had covered when it was last here.
    last_seen: float
    #: The chain row of each arrival.
    rows: list[int]

    def exit_towards(self, direction: float) -> int:
        return int(np.abs(wrapped(self.exits - direction)).argmin())

    def misalignments(self, other: "Place") -> Array:
        """The angle from each exit of the other place to the nearest of this one."""
        return wrapped(self.exits[[self.exit_towards(way) for way in other.exits]] - other.exits)

    def resembles(self, other: "Place") -> bool:
        alike = np.abs(self.misalignments(other)).max() < _ALIKE
        return len(self.exits) == len(other.exits) and bool(alike)


@dataclass(eq=False)
class PlaceGraph:
    """All that the robot knows of its surroundings. It grows while the robot explores."""

    places: list[Place] = field(default_factory=list)
    #: Where each explored exit leads. Every way stands here in both directions.
    ways: dict[Gate, Gate] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)

    @property
    def edges(self) -> list[tuple[int, int]]:
        """The two places of each way."""
        pairs = dict.fromkeys((min(gates), max(gates)) for gates in self.ways.items())
        return [(start.place, end.place) for start, end in pairs]

    @property
    def paths(self) -> list[list[int]]:
        """The places along each run of ways that go straight on from one another."""
        paths = [list(edge) for edge in self.edges]
        while True:
            for first, second in combinations(paths, 2):
                if joined := self._joined(first, second):
                    paths = [p for p in paths if p is not first and p is not second] + [joined]
                    break
            else:
                return paths

    def anchors(self, homes: Array) -> list[int]:
        """The anchor of each place, given the anchor of each chain row (``AnchorMap.homes``)."""
        return [int(homes[place.rows[0]]) for place in self.places]

    def arrive(self, seen: Place, heading: float, came_from: Gate | None) -> Gate:
        """Record an arrival, at a known place if one fits. Returns the way in."""
        known = self._recognise(seen, heading, came_from)
        if known is None:
            known = len(self.places)
            self.places.append(seen)
        else:
            self.places[known].rows += seen.rows
            self.places[known].last_seen = seen.last_seen
        gate = self._way_in(known, seen, heading)
        if came_from is not None:
            self.ways[came_from], self.ways[gate] = gate, came_from
        return gate

    def next_exit(self, place: int) -> int | None:
        """The exit that leads soonest to one not yet explored; None when there is none."""
        queue = deque((gate, gate.exit) for gate in self._gates(place))
        reached = {place}
        while queue:
            gate, first = queue.popleft()
            if gate not in self.ways:
                return first
            if (beyond := self.ways[gate].place) not in reached:
                reached.add(beyond)
                queue.extend((further, first) for further in self._gates(beyond))
        return None

    def _recognise(self, seen: Place, heading: float, came_from: Gate | None) -> int | None:
        """Many places look alike, so a match must also fit the known ways and dead reckoning."""
        expected = self.ways.get(came_from) if came_from else None
        if expected and self.places[expected.place].resembles(seen):
            return expected.place
        distances = {}
        for number, place in enumerate(self.places):
            distance = np.linalg.norm(place.position - seen.position)
            near = distance < place.clearance + _DRIFT * (seen.last_seen - place.last_seen)
            free = self._way_in(number, seen, heading) not in self.ways
            if near and place.resembles(seen) and (free or distance < place.clearance):
                distances[number] = float(distance)
        return min(distances, key=distances.__getitem__, default=None)

    def _way_in(self, place: int, seen: Place, heading: float) -> Gate:
        behind = seen.exits[seen.exit_towards(heading + np.pi)]
        return Gate(place, self.places[place].exit_towards(behind))

    def _gates(self, place: int) -> list[Gate]:
        return [Gate(place, exit_) for exit_ in range(len(self.places[place].exits))]

    def _joined(self, first: list[int], second: list[int]) -> list[int] | None:
        for head in first, first[::-1]:
            for tail in second, second[::-1]:
                if head[-1] == tail[0]:
                    points = [self.places[k].position for k in (*head[-2:], tail[1])]
                    x, y = np.diff(points, axis=0).T
                    if abs(wrapped(np.diff(np.arctan2(y, x)))[0]) < _STRAIGHT:
                        return head + tail[1:]
        return None

"""Exploration that ends with a graph of places: Kuipers' spatial semantic hierarchy."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sm_bootstrap.agents.hierarchy.control_laws import ClosedLoopFollowing, Level
from sm_bootstrap.agents.hierarchy.explorer import Explorer
from sm_bootstrap.agents.hierarchy.graph import Gate, Link, Place, PlaceGraph, View
from sm_bootstrap.agents.hierarchy.variables import wrapped
from sm_bootstrap.agents.learner import Doing
from sm_bootstrap.agents.strategy import Body
from sm_bootstrap.common import Array

#: How far an obstacle that shapes a place may be, as a share of the place's clearance.
_SHAPING = 1.35
#: A gap is an exit if the ring sees this many times further into it than into a closed corner,
#: which is taken to be at most so many clearances deep.
_OPEN, _CORNER = 1.3, 1.5
#: How often a midline may be lost, or an obstacle met, before the way counts as ended.
_SETBACKS = 8
#: In steps.
_LONGEST_WAY = 5000


class Places(Explorer):
    """Babble, then follow the midlines between obstacles until every exit has been explored."""

    def __init__(self, body: Body, rng: np.random.Generator, *, babbling: int = 1000) -> None:
        super().__init__(body, rng, babbling=babbling)
        self.graph = PlaceGraph()

    def plan(self) -> Iterator[Array]:
        yield from self.learn()
        gate = yield from self._travel(None)
        while (chosen := self.graph.next_exit(gate.place)) is not None:
            arrived, leaving = View(gate, False), View(Gate(gate.place, chosen), True)
            first = self.row
            angle = float(wrapped(self.graph.places[gate.place].exits[chosen] - self.state.heading))
            yield from self.turn(angle)
            self.graph.links.append(Link(arrived, "turn", angle, leaving, (first, self.row)))

            first, start = self.row, self.travelled
            gate = yield from self._travel(leaving.gate)
            length, rows = self.travelled - start, (first, self.row)
            self.graph.links.append(Link(leaving, "travel", length, View(gate, False), rows))

    def _reach_midline(self) -> Doing[None]:
        """Get equally far from the two nearest obstacles, and face the open."""
        for _ in range(3):  # another obstacle may turn out to be nearer on the way
            yield from self.home(Level(tuple(self.state.variables)[:2]))
        middles, depths = self._openings(2)
        yield from self.turn(middles[depths.argmax()])

    def _travel(self, came_from: Gate | None) -> Doing[Gate]:
        """Follow the midline ahead to the next distinctive state, and enter that in the graph."""
        for _ in range(_SETBACKS):
            if came_from is None:  # there is no direction to keep to yet
                yield from self._reach_midline()
            following = ClosedLoopFollowing(Level(self._either_side()))
            if not following.applicability(self.state):
                yield from self._rejoin(following.level)
            yield from self.perform(following, _LONGEST_WAY)
            if (newcomer := following.newcomer(self.state)) is None:
                continue
            level, heading = Level((*following.level.numbers, newcomer)), self.state.heading
            if len(level.numbers) > 2:
                yield from self.home(level)
                return self._arrive(heading, came_from)
            yield from self._rejoin(level)
        return self._arrive(self.state.heading, came_from, ended=True)

    def _either_side(self) -> tuple[int, ...]:
        """The obstacles to pass between: on each side, the foremost of those that are near."""
        chosen = []
        for sign in 1, -1:
            side = {k: v for k, v in self.state.variables.items() if 0 < sign * v.bearing < 2.6}
            reach = _SHAPING * min((v.value for v in side.values()), default=0)
            near = sorted((abs(v.bearing), k) for k, v in side.items() if v.value <= reach)
            chosen += [number for _, number in near[:1]]
        return tuple(chosen or self.state.variables)[:2]

    def _rejoin(self, level: Level) -> Doing[None]:
        """Get back on a midline, and face along it the way that the robot was going."""
        heading = self.state.heading
        yield from self.home(level)
        if level.visible(self.state):
            ways = _gaps(level.bearings(self.state))[0]
            yield from self.turn(ways[np.cos(self.state.heading + ways - heading).argmax()])

    def _arrive(self, heading: float, came_from: Gate | None, ended: bool = False) -> Gate:
        """Tell the graph of this place, and take over its frame if it is a known one."""
        middles, depths = self._openings(3)
        exits = self.state.heading + middles[depths > _OPEN]
        if ended or not len(exits):
            exits = np.array([heading + np.pi])
        nearest = next(iter(self.state.variables.values()))
        seen = Place(self.position, wrapped(exits), nearest.value, self.travelled, [self.row])
        gate = self.graph.arrive(seen, heading, came_from)
        place = self.graph.places[gate.place]
        self.position = place.position
        correction = place.misalignments(seen).mean()
        self.state = replace(self.state, heading=self.state.heading + correction)
        return gate

    def _openings(self, obstacles: int) -> tuple[Array, Array]:
        """The bearing and relative depth of each gap between about that many nearest obstacles."""
        ring, variables = self.state.models.ring, list(self.state.variables.values())
        clearance = np.mean([variable.value for variable in variables[:obstacles]])
        values, bearings = np.transpose([v for v in variables if v.value < _SHAPING * clearance])
        # What the ring would see if the obstacles were straight walls that meet.
        facing = np.cos(ring.angles - bearings[:, None]).clip(1e-9)
        closed = np.minimum((values[:, None] / facing).min(axis=0), _CORNER * clearance)
        middles, widths = _gaps(bearings)
        inside = np.abs(wrapped(ring.angles - middles[:, None])) < widths[:, None] / 2
        return middles, np.where(inside, ring.image(self.seen.sample) / closed, 0).max(axis=1)


def _gaps(bearings: Array) -> tuple[Array, Array]:
    """The middle and the width of each gap between neighbours on the ring."""
    ordered = np.sort(bearings)
    widths = np.diff(ordered, append=ordered[0] + 2 * np.pi)
    return wrapped(ordered + widths / 2), widths

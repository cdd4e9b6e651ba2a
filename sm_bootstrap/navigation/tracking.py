"""Continuing a chain by finding the robot on the part of the map that is settled."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from sm_bootstrap.common import Array
from sm_bootstrap.navigation.adjustment import Estimate
from sm_bootstrap.navigation.field import Field
from sm_bootstrap.navigation.loops import Match
from sm_bootstrap.navigation.particles import Particles, foresight, scattered

#: Segments that cannot be placed on the map wait this far from it and from each other.
APART = 1e4
#: Nodes per decision and particles: while in hold of the robot, to regain it, and from nothing.
_HOLDING, _REGAINING, _PLACING = (12, 40), (24, 600), (50, 4000)
#: The same to find a loop, and the most stretches that are searched for in one stage.
_SEARCHING, _MOST_SEARCHES = (30, 1500), 8
#: After this many nodes without a hold, the robot is sought all over the map within its reach.
_LONG = 60
#: Ground within this distance of a settled node is mapped.
_MAPPED = 0.8


class Tracker:
    """Follows the nodes that come after ``settled``, on its map blurred by ``blur``."""

    def __init__(self, settled: Estimate, blur: float, rng: np.random.Generator) -> None:
        self.settled, self.blur, self.rng = settled, blur, rng
        self.group = settled.odometry.group
        #: The first node past the last that was recognised, and the node at which to try again.
        self._lost = self._retry = len(settled.poses)
        self._particles: Particles | None = None

    def follow(self, estimate: Estimate) -> Estimate | None:
        """A few nodes more, or None where the robot is not recognised on mapped ground."""
        done, group = len(estimate.poses), self.group
        if done < self._retry:
            return None
        particles, self._particles = self._particles, None
        longer = estimate.reckoned_on((_HOLDING if particles else _REGAINING)[0])
        self._retry, needed = len(longer.poses), 0.2 if particles else 0.5
        # The search is only as wide as the drift since the last hold, which rules out look-alikes.
        spread = np.linalg.norm(estimate.odometry.spreads[self._lost : done + 1], axis=0)
        gap = group.position(estimate.poses[self._lost - 1 :]) - group.position(estimate.poses[-1])
        spread[: group.space] += spread[group.space :].max() * np.sqrt(np.square(gap).sum(1).mean())
        if self._off_map(longer.poses[done:], 0 if particles else 2 * spread[0]):
            return None
        if not particles:
            particles = Particles(self._field, estimate.poses[[-1] * _REGAINING[1]], self.rng)
            particles.move(np.array(group.identity), 0.7 * spread + 0.05)
            if done - self._lost > _LONG:
                # By now the heading may be anything, and the map says where the robot can be.
                others = scattered(self._field, self.settled.poses, _SEARCHING[1], self.rng).poses
                gaps = np.linalg.norm(group.position(others - estimate.poses[-1]), axis=1)
                particles.poses = np.vstack([particles.poses, others[gaps < 4 * spread[0]]])
        evidence = self._run(particles, estimate, range(done, len(longer.poses)), _HOLDING[1])
        longer = _bent(longer, self._lost, particles.centre())
        if evidence <= needed * self._usual * (len(longer.poses) - done) or self._off_map(
            longer.poses[done:], 0
        ):
            return None
        self._particles, self._lost = particles, len(longer.poses)
        return longer

    def place(self, estimate: Estimate) -> Estimate:
        """The first node of a new segment: on the map if it is recognised there, else apart."""
        odometry, first = estimate.odometry, len(estimate.poses)
        pose = np.array(self.group.identity)
        pose[0] = APART * (np.round(estimate.poses[:, 0].max() / APART) + 1)
        nodes = range(first + 1, min(first + _PLACING[0], odometry.segment_end(first)))
        if min(first, len(nodes)) >= _HOLDING[0]:
            # The settled map will do unless much has been added, which keeps many segments cheap.
            outgrown = first > 1.2 * len(self.settled.poses)
            readings = estimate.readings.blurred(self.blur)
            field = Field(readings, estimate.poses) if outgrown else self._field
            particles = scattered(field, estimate.poses, _PLACING[1], self.rng)
            evidence = self._run(particles, estimate, nodes, 300)
            centre, share = particles.mode(0.75)
            if share > 0.9 and evidence > 0.5 * len(nodes) + 10:
                pose = odometry.carry(centre, nodes[-1], slice(first, first + 1))[0]
        self._particles, self._lost = None, first + 1
        return replace(estimate, poses=np.vstack([estimate.poses, pose]))

    def matches(self, estimate: Estimate) -> list[Match]:
        """Better places on the settled map for new stretches that do not fit where they are."""
        group, poses, (size, count) = self.group, estimate.poses, _SEARCHING
        first, usual = len(self.settled.poses), self._usual * size
        values = estimate.readings.values[first : len(poses)]
        fit = np.nansum(foresight(values, *self._field.predict(poses[first:])), axis=1)
        fits = fit[: len(fit) // size * size].reshape(-1, size).sum(axis=1)
        found = []
        for k in np.argsort(fits)[: min(_MOST_SEARCHES, np.count_nonzero(fits < 0.3 * usual))]:
            nodes = range(first + k * size, first + (k + 1) * size)
            particles = scattered(self._field, self.settled.poses, count, self.rng)
            evidence = self._run(particles, estimate, nodes, 100)
            centre, share = particles.mode(0.75)
            gap, old = self._ground.query(group.position(centre))
            if (
                usual > 0
                and evidence > max(0.3 * usual, fits[k] + 0.1 * usual)
                and share > 0.8
                and gap < _MAPPED
            ):
                found.append(Match(old, nodes[-1], centre, evidence / usual))
        return found

    def _run(self, particles: Particles, estimate: Estimate, nodes: range, fewest: int) -> float:
        """Take the particles through some nodes, thinning them out. Returns their evidence."""
        odometry, evidence = estimate.odometry, 0.0
        for node in nodes:
            particles.move(
                odometry.steps[node], 1.3 * np.hypot(odometry.spreads[node], self.blur / 8)
            )
            count = max(fewest, len(particles.poses) * 4 // 5)
            evidence += particles.update(estimate.readings.values[node], count)
        return evidence

    def _off_map(self, poses: Array, margin: float) -> bool:
        return np.mean(self._ground.query(self.group.position(poses))[0] > _MAPPED + margin) > 0.3

    @cached_property
    def _field(self) -> Field:
        return Field(self.settled.readings.blurred(self.blur), self.settled.poses, reach=64)

    @cached_property
    def _usual(self) -> float:
        """The evidence that a node gives when the robot is where the particles are."""
        nodes = self.rng.integers(len(self.settled.poses), size=150)
        mean, variance = self._field.predict(self.settled.poses[nodes])
        return float(
            np.nansum(foresight(self.settled.readings.values[nodes], mean, variance)) / 150
        )

    @cached_property
    def _ground(self) -> KDTree:
        return KDTree(self.group.position(self.settled.poses))


def _bent(estimate: Estimate, first: int, end: Array) -> Estimate:
    """With the nodes from ``first`` on bent evenly, so that the last is at ``end``."""
    group, loose = estimate.odometry.group, estimate.poses[first:]
    twist = group.log(group.compose(end, group.inverse(loose[-1])))
    shares = np.arange(1, len(loose) + 1)[:, None] / len(loose)
    bent = group.compose(group.exp(shares * twist), loose)
    return replace(estimate, poses=np.vstack([estimate.poses[:first], bent]))

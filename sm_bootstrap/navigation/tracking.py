"""Recognising more of a chain on the part that is mapped.

A stretch scores the evidence of its samples, less a bar for each node. From every known stretch, a
particle filter goes on for as long as the score rises. Further into the gaps it is seeded wherever
the robot can have drifted to, and a seed that takes hold is followed in both directions.
"""

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.navigation.estimate import Estimate
from sm_bootstrap.navigation.field import COARSE, Field
from sm_bootstrap.navigation.particles import Particles, Trail, scattered
from sm_bootstrap.navigation.patches import embed

#: The field is coarse, so that particles which are a little off still count.
_BLUR, _GRAIN = 10, 0.5
#: Without drift the kernels get sharper than the field's grains, and little would be recognised.
_LEAST_BLUR = 0.5
#: The particles that follow the robot, and the most in a seed. Each node leaves a share of them.
_FOLLOWING, _SEEDING, _THINNING = 50, 1200, 0.75
#: In units of the usual evidence of a node: the bar, the fall that ends a stretch, and the score
#: that a seed needs. It also needs some nats, and to cover this many unit cells of ground.
_BAR, _PATIENCE, _PROOF = 0.45, 6, 8
_LEAST_NATS, _GROUND = 10, 18
#: The nodes from one seed to the next, and the bar.
_ORDINARY, _LAST_CHANCE = (40, _BAR), (12, 0.3)
#: The nodes that a seed's particles take to settle, and the spread within which they agree.
_SETTLING, _AGREED = 24, 0.7
#: Seeds are not needed in a round where following alone makes the map this many times larger.
_PLENTY = 1.6


class Tracker:
    def __init__(self, estimate: Estimate, rng: np.random.Generator) -> None:
        self.estimate, self._rng, self._group = estimate, rng, estimate.odometry.group
        blur, known = estimate.blur(_BLUR), np.flatnonzero(estimate.known)
        self._field = Field(estimate.mapped.blurred(max(blur, _LEAST_BLUR)), estimate.poses, COARSE)
        self._memo = self._field.memo(_GRAIN)
        self._spreads = np.hypot(estimate.odometry.spreads, blur / 8)
        self._places = scattered(self._group, estimate.poses[known], 3 * _SEEDING, rng)
        self._points = embed(self._group, self._places).T.copy()

        nodes = rng.choice(known, 200)
        gains = self._field.gains(estimate.poses[nodes], estimate.readings.values[nodes])
        #: The evidence of each feature's values, and of a node, where the particles are right.
        self._usuals = np.nansum(gains, axis=0) / (gains == gains).sum(axis=0).clip(1)
        self._usual = max(float(np.nansum(gains)) / len(nodes), 0.05)
        self._least_ground = min(_GROUND, 0.3 * self._ground(estimate.poses[known]))

    def recognise(self, sought: range) -> Estimate:
        """The estimate with every stretch of these nodes that is recognised."""
        before = self.estimate.known.sum()
        for gap in self.estimate.gaps():
            for anchor, nodes in self.estimate.ways_into(gap):
                self._follow(anchor, nodes, sought)
        if self.estimate.known.sum() < _PLENTY * before:
            for gap in self.estimate.gaps():
                self._search(gap, sought)
        return self.estimate

    def _search(self, gap: range, sought: range) -> None:
        node, stop = max(gap.start, sought.start), min(gap.stop, sought.stop)
        while node < stop - _SETTLING:
            # A gap that borders on nothing is a whole segment, and no frontier will ever reach it.
            spacing, bar = _ORDINARY if any(self.estimate.ways_into(gap)) else _LAST_CHANCE
            if found := self._seed(gap, node, stop, bar):
                self._follow(found.start, np.arange(gap.start, found.start)[::-1], sought)
                gap, node = range(found.stop, gap.stop), found.stop
                if not gap:
                    return
            node += spacing

    def _follow(self, anchor: int, nodes: Array, sought: range) -> None:
        is_open = ~self.estimate.known[nodes] & (sought.start <= nodes) & (nodes < sought.stop)
        if len(nodes := nodes[np.logical_and.accumulate(is_open)]):
            trail, scores = self._run(
                self.estimate.poses[[anchor] * _FOLLOWING], anchor, nodes, _BAR
            )
            count = scores.argmax()
            self.estimate = self.estimate.placed(nodes[:count], trail.poses[:count])

    def _seed(self, gap: range, node: int, stop: int, bar: float) -> range:
        """Look for the robot from this node on, and place the nodes where it is found."""
        poses = self._places[self._within_reach(gap, node)]
        if not len(poses):
            return range(0)
        count, nodes = min(_SEEDING, 10 * len(poses) + _FOLLOWING), np.arange(node + 1, stop)
        trail, scores = self._run(np.resize(poses, (count, self._group.width)), node, nodes, bar)
        last = scores.argmax()
        agreed = _SETTLING + np.flatnonzero(trail.spreads[_SETTLING:last] < _AGREED)
        if not len(agreed) or scores[last] < _PROOF * self._usual + _LEAST_NATS:
            return range(0)
        nodes, poses = nodes[agreed[0] : last], trail.poses[agreed[0] : last]
        if self._may_be_a_look_alike(nodes, poses, bar):
            return range(0)
        self.estimate = self.estimate.placed(nodes, poses)
        return range(nodes[0], nodes[-1] + 1)

    def _may_be_a_look_alike(self, nodes: Array, poses: Array, bar: float) -> bool:
        """Any two corners fit each other, and larger places may differ in only one feature."""
        beyond = self._field.gains(poses, self.estimate.readings.values[nodes]) - bar * self._usuals
        dissent = np.nansum(beyond, axis=0) < -np.sqrt(np.nansum(np.square(beyond), axis=0))
        return self._ground(poses) < self._least_ground or bool(dissent.any())

    def _ground(self, poses: Array) -> int:
        return len(np.unique(np.floor(self._group.position(poses)), axis=0))

    def _within_reach(self, gap: range, node: int) -> Array:
        """The places that drift from a gap's ends can account for. This rules out look-alikes."""
        estimate, space = self.estimate, self._group.space
        near = np.ones(len(self._places), bool)
        for anchor, nodes in estimate.ways_into(gap):
            nodes = nodes[: abs(node - anchor)]
            way = estimate.odometry.carry(estimate.poses[anchor], anchor, nodes)
            spread = np.linalg.norm(self._spreads[nodes], axis=0)
            turn = spread[space:].max() + 0.1
            lever = np.sqrt(np.square(self._group.position(way - way[-1])).sum(axis=1).mean())
            shift = spread[:space].max() + turn * lever + 0.3
            scales = np.where(np.arange(len(self._points)) < space, shift, turn)
            near &= scales**-2 @ np.square(self._points - embed(self._group, way[-1:]).T) < 3**2
        return near

    def _run(self, poses: Array, anchor: int, nodes: Array, bar: float) -> tuple[Trail, Array]:
        """Particles' trail from an anchor through nodes, and the score of 0, 1, 2, ... of them."""
        forwards = nodes[0] > anchor
        ends = nodes if forwards else nodes + 1
        steps = self.estimate.odometry.steps[ends]
        counts = (len(poses) * _THINNING ** np.arange(1, len(nodes) + 1)).clip(_FOLLOWING)
        trail = Particles(self._group, poses, self._rng).run(
            self._memo,
            steps if forwards else self._group.inverse(steps),
            self._spreads[ends],
            self.estimate.readings.values[nodes],
            counts.astype(int),
            bar * self._usual,
            _PATIENCE * self._usual,
        )
        return trail, np.r_[0, np.cumsum(trail.evidence - bar * self._usual)]

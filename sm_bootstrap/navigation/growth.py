"""Growing the map along the chain, and settling all of it each time that it has grown by a share.

Settling starts from blurred kernels, under which places that have drifted apart still attract, and
sharpens them step by step. Lengths are in units of ``odometry.natural_length``.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from sm_bootstrap.common import Array, Progress
from sm_bootstrap.navigation.adjustment import Estimate, adjust_all, adjust_end
from sm_bootstrap.navigation.field import Field
from sm_bootstrap.navigation.particles import scattered

#: Blurs, in multiples of the drift over one unit of motion.
_WORKING_BLUR = 8
_CLOSING_BLURS = (42, 42, 25, 25, 16, 16, 8, 8)
_FINE_BLURS = (16, 10, 5, 5, 0)
_FIRST_STAGE, _GROWTH = 120, 1.4
#: A map of this many nodes is explored once less than this share of a stage breaks new ground.
_MATURE, _NOVEL = 1000, 0.05
#: Dead reckoning runs ahead of the samples by this angle of drift, within these counts of nodes.
_STRIDE, _FEWEST, _MOST = 0.2, 8, 24
_WINDOW = 24
#: Segments that cannot be placed on the map wait this far from it and from each other.
APART = 1e4


def grow(estimate: Estimate, rng: np.random.Generator, progress: Progress) -> Estimate:
    """Extend an estimate to the last node."""
    odometry = estimate.odometry
    total, explored = len(odometry.nodes), False
    while (done := len(estimate.poses)) < total:
        stop = max(_FIRST_STAGE, int(done * (2.5 if explored else _GROWTH)))
        while (node := len(estimate.poses)) < (total if stop > 0.85 * total else stop):
            progress("correcting drift", 0.9 * node / total)
            estimate = (
                _stride(estimate, explored) if odometry.joined[node] else _place(estimate, rng)
            )
        # Ground that was mapped already closes no new loop, and one pass settles it.
        explored = done > _MATURE and _novelty(estimate, done) < _NOVEL
        estimate = settle(estimate, (_WORKING_BLUR,) if explored else _CLOSING_BLURS, rng)
        for _ in range(1 if explored else 2):
            estimate = replace(estimate, readings=estimate.readings.tuned(estimate.poses, rng))
    return estimate if explored else settle(estimate, _FINE_BLURS, rng)


def settle(estimate: Estimate, blurs: Sequence[float], rng: np.random.Generator) -> Estimate:
    """Adjust the whole chain, once at each blur."""
    for blur in blurs:
        estimate = adjust_all(estimate, _blur(estimate, blur), rng)
    return estimate


def _novelty(estimate: Estimate, first: int) -> float:
    """The share of the nodes from ``first`` on that are far from all before ``first``."""
    positions = estimate.odometry.group.position(estimate.poses)
    return float(np.mean(KDTree(positions[:first]).query(positions[first:])[0] > 1))


def _blur(estimate: Estimate, multiple: float) -> float:
    return multiple * min(float(np.sqrt(estimate.odometry.drift.max())), 0.07)


def _stride(estimate: Estimate, explored: bool) -> Estimate:
    """A few nodes more by dead reckoning, then adjusted with the nodes just before them."""
    odometry, done = estimate.odometry, len(estimate.poses)
    ahead = slice(done, min(done + _MOST, odometry.segment_end(done)))
    drift = np.square(odometry.spreads[ahead]).max(axis=1).cumsum()
    count = min(max(_FEWEST, np.count_nonzero(drift < (1 + explored) * _STRIDE**2)), len(drift))
    more = odometry.carry(estimate.poses[-1], done - 1, slice(done, done + count))
    longer = replace(estimate, poses=np.vstack([estimate.poses, more]))
    return adjust_end(longer, max(done - _WINDOW, 1), _blur(estimate, _WORKING_BLUR))


def _place(estimate: Estimate, rng: np.random.Generator) -> Estimate:
    """The first node of a new segment: on the map if its start is recognised there, else apart."""
    odometry, first, group = estimate.odometry, len(estimate.poses), estimate.odometry.group
    pose = np.array(group.identity)
    pose[0] = APART * (np.round(estimate.poses[:, 0].max() / APART) + 1)
    last = min(first + 50, odometry.segment_end(first)) - 1
    if first > _FEWEST < last - first:
        field = Field(estimate.readings.blurred(_blur(estimate, 4)), estimate.poses)
        particles, evidence = scattered(field, estimate.poses, 4000, rng), 0.0
        for node in range(first, last + 1):
            if node > first:
                particles.move(odometry.steps[node], np.hypot(odometry.spreads[node], 0.04))
            count = max(300, len(particles.poses) * 3 // 4)
            evidence += particles.update(estimate.readings.values[node], count)
        centre, share = particles.mode(0.75)
        if share > 0.9 and evidence > 0.5 * (last - first) + 10:
            pose = odometry.carry(centre, last, slice(first, first + 1))[0]
    return replace(estimate, poses=np.vstack([estimate.poses, pose]))

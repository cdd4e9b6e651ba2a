"""Extending the known stretches of a chain into ground that is not mapped yet."""

import numpy as np

from sm_bootstrap.navigation.adjustment import adjust_some
from sm_bootstrap.navigation.estimate import APART, Estimate
from sm_bootstrap.navigation.odometry import blended

#: Dead reckoning runs ahead of the samples by this angle of drift, within these counts of nodes.
_STRIDE, _FEWEST, _MOST = 0.2, 8, 24
#: How many nodes next to a stride are adjusted with it, at which blur, and with what weight.
_WINDOW, _BLUR, _WEIGHT = 24, 14, 0.3
#: A gap of no more nodes than this is closed.
_BRIDGE = 30


def pushed(estimate: Estimate, wanted: int) -> Estimate:
    """With strides into every gap from both its ends, until ``wanted`` nodes are known."""
    total = len(estimate.known)
    # A segment is begun apart only once it has been sought on a map of all the others.
    sought = (
        not any(any(estimate.ways_into(gap)) for gap in estimate.gaps())
        or estimate.known.sum() == 1
    )
    while True:
        strides = []
        for gap in estimate.gaps():
            ways = list(estimate.ways_into(gap))
            if len(ways) == 2 and len(gap) <= _BRIDGE:
                estimate = _bridged(estimate, gap)
                continue
            for anchor, nodes in ways:
                drift = np.square(estimate.odometry.spreads[nodes[:_MOST]]).max(axis=1).cumsum()
                count = max(_FEWEST, int(np.sum(drift < _STRIDE**2)))
                strides.append(nodes := nodes[: min(count, -(-len(gap) // len(ways)))])
                poses = estimate.odometry.carry(estimate.poses[anchor], anchor, nodes)
                estimate = estimate.placed(nodes, poses)
        if estimate.known.sum() >= min(wanted, total) or not (strides or sought):
            return estimate
        if not strides:
            estimate = _begun_apart(estimate)
        for nodes in strides:
            near = np.arange(max(nodes.min() - _WINDOW, 0), min(nodes.max() + _WINDOW + 1, total))
            free = near[estimate.known[near]]
            estimate = adjust_some(estimate, free, estimate.blur(_BLUR), _WEIGHT)


def _bridged(estimate: Estimate, gap: range) -> Estimate:
    """With a gap dead reckoned, and bent evenly so that it meets the node after it."""
    odometry, nodes = estimate.odometry, np.array(gap)
    ahead, behind = (odometry.carry(estimate.poses[k], k, nodes) for k in (gap.start - 1, gap.stop))
    shares = np.arange(1, len(gap) + 1) / (len(gap) + 1)
    return estimate.placed(nodes, blended(odometry.group, ahead, behind, shares))


def _begun_apart(estimate: Estimate) -> Estimate:
    """With the first node of a segment that was not recognised, far from all that are known."""
    pose = np.array(estimate.odometry.group.identity)
    pose[0] = APART * (np.round(estimate.poses[estimate.known, 0].max(initial=-APART) / APART) + 1)
    return estimate.placed(np.flatnonzero(~estimate.known)[:1], pose)

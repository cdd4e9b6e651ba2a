"""Growing the map along the chain, and settling all of it each time that it has grown by a share.

Settling starts from blurred kernels, under which places that have drifted apart still attract, and
sharpens them step by step. Lengths are in units of ``odometry.natural_length``.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sm_bootstrap.common import Progress
from sm_bootstrap.navigation.adjustment import Estimate, adjust_all, adjust_end
from sm_bootstrap.navigation.loops import Match, closed, surest
from sm_bootstrap.navigation.tracking import Tracker
from sm_bootstrap.navigation.validation import held_out_gain

#: Blurs, in multiples of the drift over one unit of motion.
_WORKING_BLUR = 14
_CLOSING_BLURS = (42, 42, 25, 25, 16, 16, 8, 8)
_FINE_BLURS = (16, 10, 5, 5, 0)
_FIRST_STAGE, _GROWTH = 120, 1.4
#: From this many nodes on, the map is good enough to find the robot in. That closes the loops, so
#: stages grow faster and settle in fewer passes.
_MATURE, _MATURE_GROWTH = 1400, 2.2
#: Dead reckoning runs ahead of the samples by this angle of drift, within these counts of nodes.
_STRIDE, _FEWEST, _MOST = 0.2, 8, 24
#: How many earlier nodes a stride adjusts again.
_WINDOW = 24


def grow(estimate: Estimate, rng: np.random.Generator, progress: Progress) -> Estimate:
    """Extend an estimate to the last node."""
    total = len(estimate.odometry.nodes)
    while (done := len(estimate.poses)) < total:
        mature = done > _MATURE
        stop = max(_FIRST_STAGE, int(done * (_MATURE_GROWTH if mature else _GROWTH)))
        stop = total if stop > 0.85 * total else stop
        tracker, unmapped = Tracker(estimate, _blur(estimate, 3), rng), 0
        while (node := len(estimate.poses)) < stop and not (mature and unmapped > 0.3 * done):
            progress("correcting drift", 0.9 * node / total)
            if not estimate.odometry.joined[node]:
                estimate = tracker.place(estimate)
            elif mature and (tracked := tracker.follow(estimate)):
                estimate = tracked
            else:
                estimate = _stride(estimate)
                unmapped += len(estimate.poses) - node
        blurs = _CLOSING_BLURS[:: 1 + mature] if unmapped > 0.08 * node else _CLOSING_BLURS[-1:]
        loop = (
            surest(estimate, tracker.matches(estimate))
            if done > _FIRST_STAGE and not mature
            else None
        )
        estimate = _settle_loop(estimate, loop, rng) if loop else settle(estimate, blurs, rng)
        for _ in range(1 if mature else 2):
            estimate = replace(estimate, readings=estimate.readings.tuned(estimate.poses, rng))
    return settle(estimate, _FINE_BLURS if total < 4000 else (), rng)


def settle(estimate: Estimate, blurs: Sequence[float], rng: np.random.Generator) -> Estimate:
    """Adjust the whole chain, once at each blur."""
    for blur in blurs:
        estimate = adjust_all(estimate, _blur(estimate, blur), rng)
    return estimate


def _settle_loop(estimate: Estimate, loop: Match, rng: np.random.Generator) -> Estimate:
    """Settle with the loop closed, unless revisits fit clearly better with it open.

    The open map has had longer to fit itself to the samples, so a near tie speaks for closing.
    """
    shut, left = (
        settle(each, _CLOSING_BLURS[::2], rng) for each in (closed(estimate, loop), estimate)
    )
    tested = np.arange(len(estimate.readings.values)) < len(estimate.poses)
    tested &= rng.random(len(tested)) < 0.15
    loss, error = held_out_gain(estimate.readings, tested, left.poses, shut.poses, rng)
    return settle(left if loss > 2 * error else shut, _CLOSING_BLURS[3::2], rng)


def _blur(estimate: Estimate, multiple: float) -> float:
    return multiple * min(float(np.sqrt(estimate.odometry.drift.max())), 0.07)


def _stride(estimate: Estimate) -> Estimate:
    """A few nodes more by dead reckoning, then adjusted with the nodes just before them."""
    done = len(estimate.poses)
    drift = np.square(estimate.odometry.spreads[done : done + _MOST]).max(axis=1).cumsum()
    longer = estimate.reckoned_on(max(_FEWEST, int(np.sum(drift < _STRIDE**2))))
    return adjust_end(longer, max(done - _WINDOW, 1), _blur(estimate, _WORKING_BLUR))

"""Growing the map outwards from a core, in the order of space rather than of time.

A long walk leaves the mapped ground and comes back many times. Every stretch on that ground is
recognised first, and the frontier then moves out a little from both ends of every gap, so that new
ground is mapped by all its visits together. Lengths are in units of ``odometry.natural_length``.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sm_bootstrap.common import Array, Progress
from sm_bootstrap.navigation.adjustment import adjust_all
from sm_bootstrap.navigation.estimate import Estimate
from sm_bootstrap.navigation.frontier import pushed
from sm_bootstrap.navigation.particles import normalised
from sm_bootstrap.navigation.tracking import Tracker
from sm_bootstrap.navigation.validation import borne_out, mismatch

#: A pass of adjustment: its ``Estimate.blur``, and the weight of the samples against odometry.
Pass = tuple[float, float]
#: Blurred kernels let places that have drifted apart still attract. The low weight keeps the chain
#: from being bent to fit what the map merely extrapolates.
_ROUND = ((20, 0.3), (20, 0.3), (14, 0.3), (14, 1))
_FINISH = ((7, 1),)
#: The passes whose poses are averaged in the end. A little blur keeps them from fitting the noise.
_POLISH = ((2, 1),) * 4
#: The nodes of the first round, each round's least growth, and the size that halves the passes.
_FIRST, _GROWTH, _LARGE = 120, 1.2, 2500
#: Stretches are sought this many times as far along the chain as there are nodes known.
_HORIZON = 5
#: A stretch is at ease below this strain, and is kept only if it has this many nodes.
_AT_EASE, _SHORTEST = 0.85, 100
#: If another try gives a map within this distance, any strain is real: the wheels slipped there.
_SAME = 0.15


def grow(estimate: Estimate, first: int, rng: np.random.Generator, progress: Progress) -> Estimate:
    """Map the whole chain, starting at the node ``first``, and then what is doubtful once more.

    While the map is strained, each further try keeps less: one long stretch, and then nothing.
    """
    nodes, group = np.arange(len(estimate.poses)), estimate.odometry.group
    best = _grown(estimate, nodes == first, rng, progress)
    for attempt in range(3):
        if attempt == 0:
            start, core = best, _run_lengths(borne_out(best) & (best.strains < 1)) >= _SHORTEST
        elif best.strains.max() < 1:
            break
        elif attempt == 1:
            lengths = _run_lengths(best.linked & (best.strains < _AT_EASE))
            start, core = best, lengths >= max(lengths.max(), _SHORTEST)
        else:
            start, core = estimate, nodes == rng.choice(nodes)
        if core.any() and not core.all():
            again = _grown(start, core, rng, lambda stage, _: progress(stage, 0.9))
            same = mismatch(group, again.poses, best.poses, [slice(None)]) < _SAME
            # The same strain again is no fault of the map, and easing it would undo a correction.
            if again.strains.max() < (1 if same else max(1, best.strains.max())):
                best = again
            if same:
                break
    return best


def polished(estimate: Estimate, rng: np.random.Generator) -> Estimate:
    passes = settling(estimate, _POLISH, rng)
    mean = np.mean([each.poses for each in passes], axis=0)
    return replace(passes[-1], poses=normalised(estimate.odometry.group, mean))


def settling(
    estimate: Estimate, passes: Sequence[Pass], rng: np.random.Generator
) -> list[Estimate]:
    """The estimate after each pass over all that is known.

    Each pass draws its own patches, so the mean of some is steadier than the last.
    """
    after = [estimate]
    for blur, weight in passes:
        after.append(adjust_all(after[-1], after[-1].blur(blur), weight, rng))
    return after[1:]


def _grown(
    estimate: Estimate, core: Array, rng: np.random.Generator, progress: Progress
) -> Estimate:
    estimate, middle = replace(estimate, known=core), int(np.flatnonzero(core).mean())
    while (done := int(estimate.known.sum())) < len(core):
        progress("correcting drift", 0.9 * done / len(core))
        if done > 1:
            far = _HORIZON * done + 2 * _FIRST
            estimate = Tracker(estimate, rng).recognise(range(middle - far, middle + far))
        estimate = pushed(estimate, max(_FIRST, int(_GROWTH * done)))
        estimate = settling(estimate, _ROUND[1::2] if done > _LARGE else _ROUND, rng)[-1]
        kernels = estimate.mapped.tuned(estimate.poses, rng).kernels
        estimate = replace(estimate, readings=replace(estimate.readings, kernels=kernels))
    return settling(estimate, _FINISH, rng)[-1]


def _run_lengths(flags: Array) -> Array:
    """For each flag that is set, how many are in a row with it."""
    runs = np.cumsum(~flags)
    return flags * np.bincount(runs, flags)[runs]

"""Asking some of a log's sensors alone, where all together may have misled the search.

Odometry and gyros confirm whatever gains they assume, and a fast sensor that says little can drown
a slow one that says enough.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.chain import Chain
from sm_bootstrap.sensing.reckoned import reckoned_channels
from sm_bootstrap.sensing.sources import by_source, source_names

#: Gives the model from these channels alone.
Solver = Callable[[Sequence[str]], Model]

#: Two models that are this many standard errors apart cannot both be right.
_APART = 2.5
#: Two sources of whole poses have to differ by this much as well to spoil the verdict.
_DISCORD = 0.02
_MOST_SOURCES = 6


def cross_checked(model: Model, chain: Chain, solve: Solver) -> Model:
    """The ``model`` from all channels, unless some of them alone know better."""
    if model.verdict == "determined" and not _is_sure(model):
        return model
    suspects = reckoned_channels(_as_driven(chain, model))
    if _is_sure(model) and not suspects:
        return model
    for channels in _witnesses(chain, suspects):
        if _is_sure(witness := solve(channels)):
            return _better(model, witness, chain, channels)
    return _unconfirmed(model, chain, suspects, solve) if suspects else model


def _witnesses(chain: Chain, suspects: Sequence[str]) -> Iterator[list[str]]:
    """All but the suspects, and then each source with enough channels to tell places apart."""
    others = [name for name in chain.channel_names if name not in suspects]
    if suspects and others:
        yield others
    sources = by_source(chain, others)
    rich = sorted((source for source in sources if len(source) > 1), key=len, reverse=True)
    # Many sources are the landmarks of one sensor, of which none would do alone.
    if len(sources) > 1 and len(rich) <= _MOST_SOURCES:
        yield from rich


def _better(model: Model, witness: Model, chain: Chain, channels: Sequence[str]) -> Model:
    """The model, which rests on more, unless it is in doubt or the witness contradicts it."""
    left_out = source_names(name for name in chain.channel_names if name not in channels)
    if not _is_sure(model):
        return witness.noted(f"Left out, as the answer is clearer without them: {left_out}.")
    if gap := _gap(model, witness, chain):
        return witness.noted(
            f"Left out, as the rest shows turn gains that differ by {gap:.1%}: {left_out}. "
            "Odometry or a gyro may be among them."
        )
    return model


def _unconfirmed(model: Model, chain: Chain, suspects: Sequence[str], solve: Solver) -> Model:
    """With only suspects to go by, a whole pose counts for more than a heading."""
    sources = by_source(chain, suspects)[:_MOST_SOURCES]
    alone = [(solve(channels), channels) for channels in sources if len(sources) > 1]
    poses = [(witness, channels) for witness, channels in alone if _is_sure(witness)]
    for (one, ours), (other, theirs) in combinations(poses, 2):
        if (gap := _gap(one, other, chain)) > _DISCORD:
            reason = (
                f"The turn gains from {source_names(ours)} and from {source_names(theirs)} differ "
                f"by {gap:.1%}. One may be odometry: give --sensors with the other."
            )
            return replace(model, verdict="undetermined", reasons=(reason,))
    if poses:
        model = _better(model, poses[0][0], chain, suspects := poses[0][1])
    caveat = (
        f"Nothing else confirms {source_names(suspects)}. If that comes from odometry or from a "
        "gyro, the result only repeats the gains that were assumed there."
    )
    return model if model.verdict == "undetermined" else model.noted(caveat)


def _gap(model: Model, other: Model, chain: Chain) -> float:
    """By what share the two differ in how far the robot turned; zero if their errors explain it."""
    turns, variance = [], 0.0
    for each in model, other:
        rows, drive = slice(each.parent.space, None), replace(each, lag=0.0).drive(chain)
        turns.append(np.linalg.norm(drive @ each.matrix[rows].T, axis=1))
        covariance = each.covariance.reshape(2 * each.matrix.shape)[rows, :, rows]
        variance += np.einsum("iaib,ab->", covariance, drive.T @ drive)
    gap = np.linalg.norm(turns[0] - turns[1])
    return float(gap / np.linalg.norm(turns[1])) if gap**2 > _APART**2 * variance else 0.0


def _as_driven(chain: Chain, model: Model) -> Chain:
    """With inputs in which the motion is linear, and as late as it."""
    return replace(chain, inputs=model.drive(chain), input_names=model.inputs, scheduled=None)


def _is_sure(model: Model) -> bool:
    """Whether it is determined, and has turn gains to be sure of."""
    return model.verdict == "determined" and bool(model.matrix[model.parent.space :].any())

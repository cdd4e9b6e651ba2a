"""How often the eyes go back, against what the lengths and turns of their saccades predict."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.gaze.estimate import Estimate, mean_of
from sm_bootstrap.gaze.fixations import Scanpath, by_subject, is_return, turns

#: Baseline scanpaths for each real one, and the width in degrees of a bin of saccade lengths.
_COPIES, _BIN = 10, 1.0


class ReturnRates(NamedTuple):
    """Shares of the saccades, as means over the subjects."""

    #: To the fixation before the last, or to the one before that.
    back: int
    observed: Estimate
    #: With each scanpath's saccades in random order.
    shuffled: Estimate
    #: From a generator that knows how each saccade depends on the last, and no more.
    generated: Estimate
    #: Of saccades that repeat the way before them as exactly as a return undoes it.
    forward: Estimate


def return_rates(scanpaths: Sequence[Scanpath], rng: np.random.Generator) -> list[ReturnRates]:
    rates = []
    for own in by_subject(scanpaths):
        real = [path.places for path in own]
        shuffled = [_shuffled(places, rng) for places in real * _COPIES]
        generated = generate(real, _COPIES, rng)
        rates.append(
            [
                [
                    *(_rate(each, back) for each in (real, shuffled, generated)),
                    _rate(real, back, True),
                ]
                for back in (1, 2)
            ]
        )
    by_back = np.transpose(rates, (1, 2, 0))
    return [ReturnRates(back, *map(mean_of, kinds)) for back, kinds in enumerate(by_back, 1)]


def generate(real: Sequence[Array], copies: int, rng: np.random.Generator) -> list[Array]:
    """Scanpaths as long as the real ones, from one subject's ``P(L', turn | L)``.

    Drawing a real pair of saccades whose first has about this length samples that histogram. The
    pair's change of length is what is kept, so that the width of a bin blurs no return.
    """
    ways = [np.diff(places) for places in real if len(places) > 2]
    if not ways:
        return []
    before, after = (
        np.concatenate([own[part] for own in ways]) for part in (np.s_[:-1], np.s_[1:])
    )
    order = np.argsort(np.abs(before))
    lengths, changes = np.abs(before)[order], (np.abs(after) - np.abs(before))[order]
    angles = np.angle(after * before.conj())[order]
    saccades = [rng.choice([own[0] for own in ways], copies * len(ways))]
    for _ in range(max(map(len, ways)) - 1):
        length = np.abs(saccades[-1])
        low, high = np.searchsorted(lengths, [length - _BIN / 2, length + _BIN / 2])
        low = low.clip(max=len(lengths) - 1)
        pair = rng.integers(low, np.maximum(high, low + 1))
        direction = np.angle(saccades[-1]) + angles[pair]
        saccades.append(np.abs(length + changes[pair]) * np.exp(1j * direction))
    paths = np.cumsum([0 * saccades[0], *saccades], axis=0).T
    return [path[: len(own) + 1] for path, own in zip(paths, ways * copies, strict=True)]


def _shuffled(places: Array, rng: np.random.Generator) -> Array:
    return np.r_[0, rng.permutation(np.diff(places)).cumsum()]


def _rate(paths: Sequence[Array], back: int, forward: bool = False) -> float:
    # A gap after each scanpath leaves out the turns between two of them.
    gap = np.full(back + 1, np.nan)
    turn, change = turns(np.concatenate([gap, *(part for p in paths for part in (p, gap))]), back)
    hits = is_return(180 - turn if forward else turn, change)[np.isfinite(turn)]
    return float(hits.mean()) if len(hits) else np.nan

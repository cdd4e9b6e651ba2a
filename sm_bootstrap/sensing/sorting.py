"""Momentary sorting information transfer: flow between the rank patterns of short windows.

After Nakajima, Schmidt and Pfeifer, "Measuring information transfer in a soft robotic arm" (2015).
``neighbours`` are the series on either side of the receiver, whose influence is discounted.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.sensing.entropy import Transfer, joined, joint_entropies, shuffle_test, surprise


def sorting_transfer(
    sender: Array,
    receiver: Array,
    neighbours: Sequence[Array] = (),
    delays: range = range(1, 11),
    shuffles: int = 59,
) -> Transfer:
    """The bits that the sender's newest sample adds about the receiver's newest."""
    terms = _terms(sender, receiver, neighbours)

    def measure(lags: Array) -> Array:
        return np.sum(
            [sign * joint_entropies(ours, theirs, lags) for sign, ours, theirs in terms], 0
        )

    return shuffle_test(measure, len(sender), delays, shuffles)


def local_sorting_transfer(
    sender: Array, receiver: Array, delay: int, neighbours: Sequence[Array] = ()
) -> Array:
    """The transfer in each row. It may be negative, and averages to the uncorrected transfer."""
    terms = _terms(sender, receiver, neighbours)
    parts = [sign * surprise(joined(ours, np.roll(theirs, delay))) for sign, ours, theirs in terms]
    return np.sum(parts, axis=0)


def _terms(
    sender: Array, receiver: Array, neighbours: Sequence[Array]
) -> list[tuple[int, Array, Array]]:
    """The four joint entropies, each as its sign, the receiver's symbols and the sender's."""
    around = [_patterns(series, 1, 2) for series in neighbours]
    a, a_past = (joined(_patterns(receiver, newest, 2), *around) for newest in (0, 1))
    b, b_past = (_patterns(sender, newest, 2) for newest in (0, 1))
    return [(1, a_past, b), (1, a, b_past), (-1, a, b), (-1, a_past, b_past)]


def _patterns(series: Array, newest: int, oldest: int) -> Array:
    """A symbol for the order of the samples from ``oldest`` rows back to ``newest``."""
    window = [np.roll(series, back) for back in range(newest, oldest + 1)]
    return joined(*(a > b for a, b in combinations(window, 2)))

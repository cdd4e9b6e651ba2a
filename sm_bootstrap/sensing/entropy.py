"""Entropies of symbol sequences, in bits, and the shuffle test that both transfer measures use."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.errors import InputError

#: The share of unrelated pairs that the test passes.
LEVEL = 0.05


@dataclass(frozen=True)
class Transfer:
    """How much a sender tells about a receiver, at the delay in rows where it tells most."""

    #: What is left after the mean of the shuffles is taken away.
    amount: float
    delay: int
    #: The chance that an unrelated sender does as well, at whichever delay suits it.
    p_value: float

    @property
    def significant(self) -> bool:
        return self.p_value <= LEVEL


def joined(*symbols: Array) -> Array:
    """One symbol, from 0 up, for each combination that occurs."""
    code = np.zeros(len(symbols[0]), np.int64)
    for part in symbols:
        code = np.unique(code * (part.max() + 1) + part, return_inverse=True)[1]
    return code


def entropy(symbols: Array) -> float:
    return float(surprise(symbols).mean())


def surprise(symbols: Array) -> Array:
    """Minus the logarithm of each symbol's frequency."""
    return -np.log2(np.bincount(symbols)[symbols] / len(symbols))


def joint_entropies(fixed: Array, moved: Array, delays: Array) -> Array:
    """The entropy of ``(fixed[t], moved[t - delay])`` for each delay, wrapping round."""
    width, rows = int(moved.max()) + 1, np.arange(len(fixed) + 1)
    counts = np.zeros((int(fixed.max()) + 1) * width, np.int64)
    sums = np.zeros(len(delays))
    terms = rows * np.log2(rows.clip(1))
    _count(fixed * width, np.tile(moved, 2), len(fixed) - delays % len(fixed), terms, counts, sums)
    return np.log2(len(fixed)) - sums / len(fixed)


@compiled
def _count(
    fixed: Array, moved: Array, starts: Array, terms: Array, counts: Array, out: Array
) -> None:
    for k in range(len(starts)):
        window = moved[starts[k] :]
        for t in range(len(fixed)):
            counts[fixed[t] + window[t]] += 1
        for cell in range(len(counts)):
            out[k] += terms[counts[cell]]
            counts[cell] = 0


def shuffle_test(
    measure: Callable[[Array], Array], rows: int, delays: range, shuffles: int
) -> Transfer:
    """The peak of ``measure`` over the delays, against its peaks with the sender out of step.

    Rotating the sender keeps its own memory. A plain shuffle would not, and would then find flow
    between any two slow signals.
    """
    if len(delays) == 0 or rows < 8 * (delays[-1] + 1):
        raise InputError("a transfer needs at least eight times as many rows as its longest delay")
    guard = 2 * (delays[-1] + 1)
    offsets = np.r_[0, np.linspace(guard, rows - guard, shuffles).astype(int)]
    values = measure((offsets[:, None] + np.array(delays)).ravel()).reshape(len(offsets), -1)
    peaks = values.max(axis=1)
    amount = float(peaks[0] - values[1:].mean())
    return Transfer(amount, delays[values[0].argmax()], float(np.mean(peaks >= peaks[0] - 1e-12)))

"""Transfer entropy, and its split into open-loop and closed-loop control.

After Schmidt, Hoffmann, Nakajima and Pfeifer, "Bootstrapping perception using information theory"
(2013). Bins hold equal shares, so that warps do not matter. The receiver's own past is always its
latest sample: delayed along with the sender, it would move the peak off the true delay.
"""

from dataclasses import replace

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.sensing.canonical import percentiles
from sm_bootstrap.sensing.entropy import (
    Transfer,
    entropy,
    joined,
    joint_entropies,
    shuffle_test,
    surprise,
)


def binned(series: Array) -> Array:
    """Symbols for a series, as fine as its length can fill a table of three of them."""
    bins = int(np.clip((len(series) / 12) ** (1 / 3), 2, 8))
    return joined(np.nan_to_num(percentiles(series[:, None])[:, 0] * bins, nan=bins).astype(int))


def transfer_entropy(
    sender: Array, receiver: Array, delays: range = range(1, 11), shuffles: int = 99
) -> Transfer:
    """The share of what the receiver's last symbol leaves open that the sender settles."""
    past = np.roll(receiver, 1)
    both = joined(receiver, past)
    left_open = entropy(both) - entropy(past)

    def measure(lags: Array) -> Array:
        return left_open + joint_entropies(past, sender, lags) - joint_entropies(both, sender, lags)

    found = shuffle_test(measure, len(sender), delays, shuffles)
    return replace(found, amount=found.amount / left_open if left_open > 1e-9 else 0.0)


def controllability(sender: Array, receiver: Array, delay: int) -> tuple[float, float]:
    """The transfer entropy in bits, split in two.

    The first part holds whatever the receiver's state, and so allows open-loop control. The second
    depends on that state, and so needs feedback.
    """
    cause, past = np.roll(sender, delay), np.roll(receiver, 1)

    def told_by(source: Array) -> Array:
        """The specific information about each symbol of the receiver, times its frequency."""
        local = surprise(receiver) + surprise(source) - surprise(joined(receiver, source))
        return np.bincount(receiver, local) / len(receiver)

    by_cause, by_past, by_both = map(told_by, (cause, past, joined(cause, past)))
    open_loop = by_cause.sum() - np.minimum(by_cause, by_past).sum()
    closed_loop = by_both.sum() - np.maximum(by_cause, by_past).sum()
    return float(open_loop), float(closed_loop)

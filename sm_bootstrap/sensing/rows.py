"""Choosing the rows of a chain in which a sensor spoke."""

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array


def thinned(items: Array, most: int) -> Array:
    """At most ``most`` of the items, in order and spread over the whole.

    One comes from each of equal stretches, at a varying place: a fixed stride could skip every row
    of a sensor that reports at a regular interval.
    """
    if len(items) <= most:
        return items
    edges = np.linspace(0, len(items), most + 1).astype(int)
    return items[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def in_runs(items: Array, most: int, length: int) -> Array:
    """Like ``thinned``, but in runs of ``length`` successive items."""
    if len(items) <= most:
        return items
    kept = thinned(np.arange(0, len(items), length), most // length)[:, None] + np.arange(length)
    return items[kept[kept < len(items)]]


def sampled_rows(chain: Chain, columns: Array) -> Array:
    """The rows in which any of these channels has a sample."""
    taken = np.zeros(len(chain), bool)
    # In slices, since a copy of a long lidar log would double the memory in use.
    for first in range(0, len(chain), 4096):
        block = chain.samples[first : first + 4096, columns]
        taken[first : first + 4096] = (block == block).any(axis=1)
    return np.flatnonzero(taken)


def transitions(chain: Chain, rows: Array) -> Array:
    """Each of the rows with the next one, as ``(pairs, 2)``, where both lie in one segment."""
    together = np.diff(chain.segment_of(rows)) == 0
    return np.column_stack([rows[:-1], rows[1:]])[together]


def inputs_between(chain: Chain, pairs: Array) -> Array:
    """The sum of the inputs from the first row of each pair to the second."""
    totals = chain.steps.cumsum(axis=0)
    return totals[pairs[:, 1]] - totals[pairs[:, 0]]

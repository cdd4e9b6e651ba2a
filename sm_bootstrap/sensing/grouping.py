"""Which channels belong to one sensor, and which are broken.

After Pierce and Kuipers, "Map learning with uninterpreted sensors and effectors" (1997). Their
distances assume that all channels share one scale; here they are taken between percentiles.
"""

from collections.abc import Collection
from typing import Literal

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from sm_bootstrap.common import Array
from sm_bootstrap.sensing.similarity import nearest

Fault = Literal["dead", "noisy", "drifting"]

_CANDIDATES = 8
#: The correlation below which channels are never linked.
_WEAK = 0.3
#: Fewer channels than ``_ARRAY`` form a group only by correlations above ``_STRONG``.
_ARRAY, _STRONG = 5, 0.8
#: Distributions this close are alike, even if the channel has a still closer match.
_ALIKE = 0.07


def find_faults(levels: Array, correlation: Array) -> dict[int, Fault]:
    """The channels that never change, that follow nothing, or that follow only the clock."""
    kinship = np.abs(correlation - np.diag(np.diag(correlation))).max(axis=1, initial=0)
    faults: dict[int, Fault] = {}
    for channel, column in enumerate(levels.T):
        values = column[column == column]
        if len(values) == 0 or values.min() == values.max():
            faults[channel] = "dead"
            continue
        values = (values - values.mean()) / values.std()
        clock = np.linspace(-1, 1, len(values))
        chance = _chance(len(values))
        if abs(values @ clock) > 0.98 * len(values) * clock.std():
            faults[channel] = "drifting"
        elif max(abs(values[1:] @ values[:-1]) / len(values), kinship[channel]) < chance < 0.5:
            faults[channel] = "noisy"
    return faults


def find_groups(levels: Array, correlation: Array, alone: Collection[int]) -> list[Array]:
    """The channels by sensor, largest group first. Those in ``alone`` join no other."""
    count = levels.shape[1]
    strength = np.abs(correlation)
    strength[list(alone)] = strength[:, list(alone)] = 0
    others = nearest(-strength, _CANDIDATES)
    own = np.broadcast_to(np.arange(count)[:, None], others.shape)

    def near(distance: Array, floor: float) -> Array:
        reach = np.maximum(2 * distance.min(axis=1, initial=np.inf), floor)
        return distance <= np.minimum(reach[own], reach[others])

    first, second = _distances(levels, others, correlation[own, others] < 0)
    related = (strength[own, others] > max(_WEAK, _chance(len(levels)))) & near(second, _ALIKE)
    labels = _closure(own, others, related & near(first, 0.0))
    # The published rule is only relative. It pairs any two lone channels, and it cuts an array
    # wherever one gap is twice the next, though both sides still have each other as neighbours.
    sizes = np.bincount(labels)[labels]
    mutual = (others[others] == own[..., None]).any(axis=2)
    linked = related & (near(first, 0.0) | mutual & (sizes[own] > 1) & (sizes[others] > 1))
    labels = _closure(own, others, linked)
    linked &= np.bincount(labels)[labels][own] >= _ARRAY
    labels = _closure(own, others, linked | related & (strength[own, others] > _STRONG))
    return sorted((np.flatnonzero(labels == k) for k in set(labels)), key=len, reverse=True)


def _chance(rows: int) -> float:
    """A correlation that independent noise all but never reaches."""
    return 4.5 / np.sqrt(max(rows, 1))


def _closure(own: Array, others: Array, linked: Array) -> Array:
    """A label per channel, the same for all that are linked directly or through others."""
    links = coo_matrix((np.ones(linked.sum()), (own[linked], others[linked])), (len(own),) * 2)
    return connected_components(links, directed=False)[1]


def _distances(levels: Array, others: Array, opposed: Array) -> tuple[Array, Array]:
    """From each channel to each of its ``others``: between values, and between distributions.

    Percentiles differ in distribution only by their ties, which tells a switch from a dial.
    """
    columns = np.ascontiguousarray(levels.T)
    taken = (columns == columns).sum(axis=1, keepdims=True)
    places = (taken * np.linspace(0.01, 0.99, 50)).astype(int)
    quantiles = np.nan_to_num(np.take_along_axis(np.sort(columns, axis=1), places, 1))
    first, second = np.empty(others.shape), np.empty(others.shape)
    for k, (other, flip) in enumerate(zip(others.T, opposed.T[:, :, None], strict=True)):
        gaps = np.abs(columns - np.where(flip, 1 - columns[other], columns[other]))
        shared = (gaps == gaps).sum(axis=1)
        first[:, k] = np.where(shared, np.nansum(gaps, axis=1) / shared.clip(1), 1)
        theirs = np.where(flip, 1 - quantiles[other, ::-1], quantiles[other])
        second[:, k] = np.abs(quantiles - theirs).mean(axis=1)
    return first, second

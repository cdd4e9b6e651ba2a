"""How alike two channels are, whatever their units and warps."""

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from sm_bootstrap.common import Array
from sm_bootstrap.sensing.canonical import filled

#: Two channels with fewer rows in common than this count as unrelated.
_FEWEST_ROWS = 12


def correlations(levels: Array) -> Array:
    """The correlation of every two columns, over the rows that have both. Zero for a constant."""
    centred, present = filled(levels), (levels == levels).astype(float)
    if present.all():
        energy = np.square(centred).sum(axis=0)[:, None]
        shared: Array = np.array(len(levels))
    else:
        energy, shared = np.square(centred).T @ present, present.T @ present
    norms = np.sqrt(energy * energy.T)
    usable = (norms > 1e-12) & (shared >= _FEWEST_ROWS)
    return np.divide(centred.T @ centred, norms, out=np.zeros(norms.shape), where=usable)


def correlation_distance(correlation: Array) -> Array:
    """Modayil's distance: exact where correlation falls off as a Gaussian. Never zero."""
    return np.sqrt(-np.log(correlation.clip(1e-3, 1 - 1e-9)))


def nearest(distances: Array, count: int) -> Array:
    """For each channel, the ``count`` nearest others, nearest first."""
    others = distances.copy()
    np.fill_diagonal(others, np.inf)
    return np.argsort(others, axis=1, kind="stable")[:, : min(count, len(others) - 1)]


def backbone(distances: Array) -> Array:
    """The ``(channels - 1, 2)`` shortest links that join all channels, parents first."""
    tree = minimum_spanning_tree(np.triu(distances, 1))
    order, parents = breadth_first_order(tree, 0, directed=False)
    return np.column_stack([parents[order[1:]], order[1:]])


def orientation(correlation: Array) -> Array:
    """A sign per channel that makes neighbours rise together, which undoes falling warps."""
    signs = np.ones(len(correlation))
    strength = np.abs(correlation)
    # Beams that face opposite walls run against each other too. So where nearly all channels rise
    # with their nearest, a negative link needs more strength to be believed.
    if np.mean(np.take_along_axis(correlation, nearest(-strength, 1), 1).sum(axis=1) < 0) < 0.25:
        strength = np.where(correlation < 0, strength**3, strength)
    for parent, child in backbone(correlation_distance(strength)):
        signs[child] = signs[parent] * (1 if correlation[parent, child] >= 0 else -1)
    return signs

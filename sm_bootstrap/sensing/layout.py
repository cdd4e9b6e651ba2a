"""Where the channels of one sensor lie relative to each other.

After Modayil, "Discovering sensor space" (2010): correlation gives distances between neighbours,
and unfolding their graph gives a sheet. Lines and rings are tried first, as the shortest path
through the channels, which the chance correlations of a short log cannot crumple.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.sensing import embedding
from sm_bootstrap.sensing.canonical import ring_spacing
from sm_bootstrap.sensing.ordering import shortest_order
from sm_bootstrap.sensing.similarity import backbone, correlation_distance, nearest, orientation

#: A ``cluster`` has too few channels to tell, or fits none of the other shapes.
Shape = Literal["point", "line", "ring", "sheet", "cluster"]

_FEWEST = 6


@dataclass(frozen=True, eq=False)
class Layout:
    """The channels of one sensor. Those of a line or a ring stand in their order along it."""

    shape: Shape
    #: Indices into the columns that were laid out.
    order: Array
    #: A row for each of ``order``: 0 to 1 along a line, on the unit circle for a ring, and
    #: otherwise in the plane, in an arbitrary unit. Rotation and reflection are arbitrary too.
    positions: Array
    #: For each of ``order``, 1 or -1: the direction in which the channel follows its neighbours.
    signs: Array


def lay_out(levels: Array, correlation: Array) -> Layout:
    """The layout of one group, from its percentiles ``(rows, channels)`` and their correlations."""
    signs = orientation(correlation)
    layout, length = _arranged(levels, correlation, signs)
    if layout.shape != "ring" and (signs < 0).any():
        # In a bare room, opposite beams mirror each other so well that one may pass for flipped.
        as_logged, its_length = _arranged(levels, correlation, np.ones(len(signs)))
        if as_logged.shape == "ring" and its_length < 1.25 * length:
            return as_logged
    return layout


def _arranged(levels: Array, correlation: Array, signs: Array) -> tuple[Layout, float]:
    """The layout under these signs, and the length of the shortest path through the channels."""
    count = len(correlation)
    distances = correlation_distance(correlation * np.outer(signs, signs)) * (1 - np.eye(count))
    if count < _FEWEST:
        positions = embedding.classical_scaling(distances, 2)
        return Layout("point" if count == 1 else "cluster", np.arange(count), positions, signs), 0.0

    order = shortest_order(distances)
    along = np.r_[0, distances[order[:-1], order[1:]].cumsum()]
    shape = _shape_along(distances[np.ix_(order, order)])
    if shape == "line":
        positions = along[:, None] / along[-1]
    elif shape == "ring":
        angles = ring_spacing(levels[:, order] * signs[order])
        positions = np.column_stack([np.cos(angles), np.sin(angles)])
    else:
        links = _links(distances, min(8, count // 3))
        lengths = distances[tuple(links.T)]
        points = embedding.unfold(links, lengths, count)
        _, wide, deep = points.std(axis=0)
        shape = "sheet" if deep < 0.5 * wide else "cluster"
        flat = embedding.metric_scaling(points[:, :2], links, lengths)
        order, positions = np.arange(count), embedding.principal_axes(flat)
    return Layout(shape, order, positions, signs[order]), along[-1]


def _shape_along(distances: Array) -> Shape | None:
    """Whether channels in the order of their shortest path form a line, a ring or neither.

    A path that snakes over a sheet leaves about half of each channel's neighbours far behind.
    """
    count = len(distances)
    neighbours = int(np.clip(count // 16, min(4, count // 3), 12))
    others = nearest(distances, neighbours)
    apart = np.abs(others - np.arange(count)[:, None])
    close = np.minimum(apart, count - apart) <= 0.75 * neighbours
    if close.mean() < 0.75:
        return None
    ends = others[[0, -1]] == [[count - 1], [0]]
    # The path breaks a ring at its weakest link, where chance likenesses may crowd one end.
    like_the_rest = distances[0, -1] < 1.25 * np.diagonal(distances, 1).max()
    return "ring" if ends.any(axis=1).all() or (ends.any() and like_the_rest) else "line"


def _links(distances: Array, neighbours: int) -> Array:
    """Each channel with its nearest, and whatever else it takes to join them all."""
    others = nearest(distances, neighbours)
    own = np.repeat(np.arange(len(others)), others.shape[1])
    links = np.vstack([np.column_stack([own, others.ravel()]), backbone(distances)])
    return np.unique(np.sort(links, axis=1), axis=0)

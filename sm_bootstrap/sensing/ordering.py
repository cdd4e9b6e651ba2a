"""The order of channels along a line: the shortest path that visits them all."""

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.sensing.similarity import nearest

_CANDIDATES = 10


def shortest_order(distances: Array) -> Array:
    """A short open path through all channels, joined greedily and then mended."""
    count = len(distances)
    # One more stop, at no distance from any other, closes the path into a tour.
    tour = np.r_[count, _join_greedily(distances)]
    candidates = np.pad(nearest(distances, _CANDIDATES), (0, 1), constant_values=count)[:count]
    padded = np.pad(distances, (0, 1))
    for _ in range(4 * count):
        better = _mend(tour, padded, candidates)
        if better is None:
            break
        tour = better
    return np.roll(tour, -tour.argmax())[1:]


def _join_greedily(distances: Array) -> list[int]:
    """Link the nearest ends of two stretches until one is left.

    A chance likeness between far channels does no harm once either has both its true neighbours.
    """
    stretch_at = {end: [end] for end in range(len(distances))}
    while len(next(iter(stretch_at.values()))) < len(distances):
        ends = np.array(list(stretch_at))
        owners = np.array([stretch[0] for stretch in stretch_at.values()])
        table = np.where(owners == owners[:, None], np.inf, distances[np.ix_(ends, ends)])
        others = nearest(table, 2)
        own = np.repeat(np.arange(len(ends)), others.shape[1])
        shortest = np.argsort(table[own, others.ravel()], kind="stable")[: len(ends) // 2 + 1]
        for a, b in zip(ends[own[shortest]], ends[others.ravel()[shortest]], strict=True):
            if a in stretch_at and b in stretch_at and stretch_at[a] is not stretch_at[b]:
                head, tail = stretch_at.pop(a), stretch_at.pop(b)
                joined = head[:: 1 if head[-1] == a else -1] + tail[:: 1 if tail[0] == b else -1]
                stretch_at[joined[0]] = stretch_at[joined[-1]] = joined
    return next(iter(stretch_at.values()))


def _mend(tour: Array, distances: Array, candidates: Array) -> Array | None:
    """The tour after the best move that puts a channel ``a`` beside a candidate ``b``, if any."""
    a, b = np.arange(len(candidates))[:, None], candidates
    best, mended = 1e-12, None
    for way in (tour, tour[::-1]):
        place = np.argsort(way)
        after, before = np.roll(way, -1)[place], np.roll(way, 1)[place]
        freed = distances[a, after[a]] + distances[b, after[b]] - distances[a, b]
        by_reversing = freed - distances[after[a], after[b]]
        by_moving = freed + distances[before[a], a] - distances[before[a], after[a]]
        by_moving = np.where(after[b] == a, 0, by_moving - distances[a, after[b]])
        for gains in (by_reversing, by_moving):
            if gains.max() > best:
                best = gains.max()
                channel, choice = np.unravel_index(gains.argmax(), gains.shape)
                path = np.roll(way, -place[channel])
                cut = (place[b[channel, choice]] - place[channel]) % len(way) + 1
                if gains is by_reversing:
                    mended = np.r_[channel, path[1:cut][::-1], path[cut:]]
                else:
                    mended = np.r_[path[1:cut], channel, path[cut:]]
    return mended

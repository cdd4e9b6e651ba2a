"""A dense search over the turn row alone, for logs of ordinary driving.

There the conflict's basin is a few percent wide, too narrow for random starts. But heading is
linear in the summed inputs, and given the heading so is position. Cheap merits use that to try
thousands of turn rows; their best become starts for the descent.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from sm_bootstrap.common import Array, in_parallel
from sm_bootstrap.groups import SE3
from sm_bootstrap.mapping.predictive.keyframes import Keyframes

#: Takes turn rows, ``(candidates, inputs)``, and gives each a number; higher is better.
Merit = Callable[[Array], Array]

#: The range of turns that is searched, in radians per keyframe.
_TURNS = (0.02, 3.0)
_BATCH, _ELITE = 256, 48
#: Revisits are looked for separately within these ranges of keyframes apart.
_BANDS = ((5, 20), (20, 60), (60, 180), (180, 540))
_PAIRS_PER_BAND = 120


def scan(
    merit: Merit,
    entries: int,
    count: int,
    keep: int,
    rng: np.random.Generator,
    wide: bool = False,
    children: int = 12,
) -> Array:
    """The ``keep`` best turn rows that differ, from ``count`` random ones and their offspring.

    A ``wide`` merit, as that of babbling is, has large turns and broad peaks.
    """
    turns = rng.normal(size=(count, entries))
    least, most = (1.0, 4.0) if wide else _TURNS
    size = least * (most / least) ** rng.random((count, 1))
    turns *= size / np.linalg.norm(turns, axis=1, keepdims=True)
    for spread in (0.15, 0.1, 0.07, 0.04, 0.0) if wide else (0.08, 0.03, 0.01, 0.0):
        batches = np.array_split(turns.astype(np.float32), -(-len(turns) // _BATCH))
        ranked = turns[np.argsort(-np.concatenate(in_parallel(merit, batches)))]
        elite = _distinct(ranked[: 12 * _ELITE])[:_ELITE]
        noise = rng.normal(size=(children, *elite.shape)) * np.linalg.norm(elite, axis=1)[:, None]
        turns = np.vstack([elite, *(elite + spread * noise)])
    return elite[:keep]


def _distinct(turns: Array) -> Array:
    apart = np.minimum(cdist(turns, turns), cdist(turns, -turns))
    alike, kept = apart < 0.1 * np.linalg.norm(turns, axis=1), np.ones(len(turns), bool)
    for k in range(len(turns)):
        if kept[k]:
            kept[k + 1 :] &= ~alike[k, k + 1 :]
    return turns[kept]


def closing(keyframes: Keyframes) -> Merit | None:
    """How nearly the path closes between samples that look alike; None if none do."""
    rows = np.unique(np.floor(keyframes.travel), return_index=True)[1]
    first, middle, last = _look_alikes(keyframes, rows)
    if len(first) < 5:
        return None
    totals = keyframes.totals[rows].astype(np.float32)
    steps = np.diff(totals, axis=0, prepend=totals[:1])

    def merit(turns: Array) -> Array:
        # Inputs along the turn row only move the body's origin, so they are left out.
        others = np.linalg.svd(turns[:, None, :])[2][:, 1:].transpose(1, 2, 0)
        paths = ((steps @ others) * phasors((totals - steps / 2) @ turns.T)).cumsum(axis=1)
        out, back = paths[:, middle] - paths[:, first], paths[:, last] - paths[:, middle]
        if len(paths) > 1:
            out, back = _tightest(out, back)
        gap = _power(out + back).sum(axis=0) / (_power(out) + _power(back) + 1e-6).sum(axis=0)
        facing = np.cos((totals[last] - totals[first]) @ turns.T).mean(axis=0)
        turned = 1 - np.cos((totals[middle] - totals[first]) @ turns.T).mean(axis=0)
        return (1 / (1 + 20 * gap)).mean(axis=0) + 0.2 * facing * np.minimum(turned, 1)

    return merit


def looking(keyframes: Keyframes) -> Merit:
    """For a robot that only turns: how well the swing of its x axis foretells a change of samples.

    It takes all three rotation rows at once, flattened.
    """
    stream = keyframes.streams[0]
    steps = np.diff(keyframes.totals[stream.rows], axis=0)
    lags = range(1, 4)
    changes = [np.abs(stream.values[:, k:] - stream.values[:, :-k]).sum(axis=0) for k in lags]

    def merit(turns: Array) -> Array:
        twists = np.zeros((len(turns), len(steps), 6))
        twists[..., 3:] = steps @ turns.reshape(len(turns), 3, -1).swapaxes(1, 2)
        poses = SE3.fold(np.pad(twists, ((0, 0), (1, 0), (0, 0)))).reshape(
            len(turns), -1, SE3.width
        )
        x, y, z, w = np.moveaxis(poses[..., 3:], 2, 0).astype(np.float32)
        sight = np.array([0.5 - y * y - z * z, x * y + w * z, x * z - w * y])
        total = np.zeros(len(turns))
        for lag, change in zip(lags, changes, strict=True):
            swing = np.sqrt(np.square(sight[..., lag:] - sight[..., :-lag]).sum(axis=0)).clip(
                max=0.6
            )
            total += swing @ (change - change.mean()) / (swing.std(axis=1) + 1e-3)
        return total

    return merit


def phasors(angles: Array) -> Array:
    phasors = np.empty(angles.shape, np.complex64)
    phasors.real, phasors.imag = np.cos(angles), np.sin(angles)
    return phasors


def _power(values: Array) -> Array:
    return values.real**2 + values.imag**2


def _tightest(out: Array, back: Array) -> tuple[Array, Array]:
    """Both legs of each loop, under the mix of inputs that closes the loops best for their size."""
    size = np.sqrt((_power(out) + _power(back)).sum(axis=0) + 1e-6)
    a, b = (leg * (1 / size) for leg in (out, back))

    def gram(legs: Array) -> Array:
        return np.einsum("ipc,jpc->cij", legs.conj(), legs) + 1e-4 * np.eye(len(out))

    whiten = np.linalg.inv(np.linalg.cholesky(gram(a) + gram(b))).conj().swapaxes(1, 2)
    gaps = whiten.conj().swapaxes(1, 2) @ gram(a + b) @ whiten
    mix = (whiten @ np.linalg.eigh(gaps)[1][..., :1]).transpose(1, 2, 0).astype(np.complex64)
    return (out * mix).sum(axis=0, keepdims=True), (back * mix).sum(axis=0, keepdims=True)


def _look_alikes(keyframes: Keyframes, rows: Array) -> Array:
    """Triples of indices into ``rows``: two samples that are alike, and the least alike between."""
    travel, views = keyframes.travel, []
    for stream in keyframes.streams:
        at = travel[stream.rows]
        nearest = np.interp(travel[rows], at, np.arange(len(at))).round().astype(int)
        views.append(stream.values[:, nearest] * (abs(at[nearest] - travel[rows]) < 2))
    view = np.vstack(views).T
    unlike = cdist(view, view, "sqeuclidean")
    segment = (keyframes.course.parents < 0).cumsum()[rows]
    triples = [np.empty((3, 0), int)]
    for near, far in _BANDS:
        last = np.arange(near, len(rows))
        earlier = (last[:, None] - np.arange(far)).clip(0)
        table = unlike[last[:, None], earlier]
        farthest = np.maximum.accumulate(table, axis=1)
        contrast = np.where(segment[earlier] == segment[last, None], table + 1e-9, np.inf)
        contrast = (contrast / (farthest + 1e-9))[:, near:]
        apart = near + contrast.argmin(axis=1)
        between = (table * (np.arange(far) < apart[:, None])).argmax(axis=1)
        order = np.argsort(contrast.min(axis=1))[: min(_PAIRS_PER_BAND, len(last) // 3)]
        order = order[contrast.min(axis=1)[order] < 0.3]
        triples.append(np.array([last - apart, last - between, last]).clip(0)[:, order])
    return np.hstack(triples)

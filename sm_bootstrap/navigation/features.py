"""Samples as a few features of unit variance, and back again."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from sm_bootstrap.common import Array

#: More channels than this that are sampled together are one wide sensor, reduced to this many.
_WIDE = 12
_MOST_FEATURES = 48
_FEWEST_VALUES = 12
#: No more values than this are worked on at once, which bounds the memory for a long lidar log.
_MOST_VALUES = 4_000_000
_LEVELS = np.linspace(0.002, 0.998, 65)


@dataclass(frozen=True, eq=False)
class Features:
    """A rising warp of each channel, followed by an orthogonal mix of the channels."""

    #: The warp of channel ``c`` takes ``knots[c]`` to ``scores[c]``, and is constant beyond them.
    knots: Array
    scores: Array
    #: ``(channels, features)``.
    mix: Array

    @classmethod
    def fit(cls, samples: Array) -> "Features":
        samples = samples[:: 1 + samples.size // _MOST_VALUES].astype(float)
        knots = np.array([_quantiles(column) for column in samples.T]).reshape(-1, len(_LEVELS))
        # Noise is usually even in a narrow sensor's own units, so those are only rescaled.
        scores = knots - knots[:, :1]  # Exactly zero for a constant, which its mean may not leave.
        scores -= scores.mean(axis=1, keepdims=True)
        scores /= scores.std(axis=1, keepdims=True).clip(1e-300)
        columns = []
        for channels in _sampled_together(~np.isnan(samples) & (knots[:, 0] < knots[:, -1])):
            block = np.eye(len(channels))
            if len(channels) > _WIDE:
                scores[channels] = [_normal_scores(row) for row in knots[channels]]
                block = _components(_warp(samples[:, channels], knots[channels], scores[channels]))
            columns.append(np.zeros((len(knots), block.shape[1])))
            columns[-1][channels] = block
        mix = np.hstack([np.zeros((len(knots), 0)), *columns])
        return cls(knots, scores, mix[:, :_MOST_FEATURES])

    def encode(self, samples: Array) -> Array:
        """``(rows, features)``, with NaN where half of a feature's channels are missing."""
        if samples.size > _MOST_VALUES and len(samples) > 1:
            return np.vstack([self.encode(half) for half in np.array_split(samples, 2)])
        scores = _warp(samples, self.knots, self.scores)
        power = np.square(self.mix)
        seen = ~np.isnan(scores) @ power / power.sum(axis=0)
        return np.nan_to_num(scores) @ self.mix / np.where(seen > 0.5, seen, np.nan)

    def decode(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """The median and the standard deviation of each channel, in its own units."""
        back = (self.mix / np.square(self.mix).sum(axis=0)).T
        unexplained = (self.scores.var(axis=1) - np.square(back).sum(axis=0)).clip(0)
        centre, spread = mean @ back, np.sqrt(variance @ np.square(back) + unexplained)
        low, middle, high = (
            _warp(centre + k * spread, self.scores, self.knots) for k in (-1, 0, 1)
        )
        return middle, (high - low) / 2


def _warp(values: Array, knots: Array, images: Array) -> Array:
    out = np.empty(values.shape)
    for k in range(len(knots)):
        out[:, k] = np.interp(values[:, k], knots[k], images[k])
    return out


def _quantiles(column: Array) -> Array:
    """Infinite values count as the finite extreme on their side. NaN if there is none."""
    finite = column[np.isfinite(column)].clip(-1e100, 1e100)
    if not len(finite):
        return np.full(len(_LEVELS), np.nan)
    return np.quantile(column[~np.isnan(column)].clip(finite.min(), finite.max()), _LEVELS)


def _normal_scores(knots: Array) -> Array:
    _, tie = np.unique(knots, return_inverse=True)
    return ndtri(np.bincount(tie, _LEVELS) / np.bincount(tie))[tie]


def _sampled_together(seen: Array) -> list[Array]:
    """Groups of channels that have values in much the same rows, the fullest first."""
    counts = seen.sum(axis=0)
    left = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= _FEWEST_VALUES)]
    groups: list[Array] = []
    while len(left) and len(groups) < _MOST_FEATURES:
        shared = seen[seen[:, left[0]]][:, left].sum(axis=0)
        alike = shared > 0.6 * counts[left[0]]
        groups.append(np.sort(left[alike]))
        left = left[~alike]
    return groups


def _components(scores: Array) -> Array:
    """The leading principal components, scaled to give unit variance."""
    rows = np.nan_to_num(scores[~np.isnan(scores).all(axis=1)])
    # Subspace iteration, which is linear in the number of channels.
    basis = np.random.default_rng(0).normal(size=(rows.shape[1], 2 * _WIDE))
    for _ in range(4):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    _, sizes, axes = np.linalg.svd(rows @ basis, full_matrices=False)
    count = min(_WIDE, np.count_nonzero(sizes > 1e-3 * sizes[0]))
    return basis @ axes[:count].T * np.sqrt(len(rows)) / sizes[:count]

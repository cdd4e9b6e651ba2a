"""Linear discriminant analysis of a window's features, and of its likeness to some known ones.

The linear part carries over to ways of driving that were not learned. The likenesses let the
verdict depend on the action where it was. A fit is one linear solve.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve, solve_triangular
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from sm_bootstrap.common import Array
from sm_bootstrap.terrain.features import Kinds

#: The most known windows that a window is likened to, and the weight of a likeness as a feature.
_EXEMPLARS, _LIKENESS = 700, 3.0
#: The variance added to every feature, per feature over the number of independent windows.
_SHRINKAGE = 0.05
#: Standard deviations at which a feature is cut off, so that one jolt cannot decide.
_CLIP = 6.0
_FOLDS = 4
#: The share of held-out windows of the known grounds that is given up as unknown.
_STRANGEST = 0.005
#: Standard deviations by which the two most extreme features may lie outside the known range.
_MARGIN = 0.4


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Grounds go by their numbers."""

    kinds: Kinds
    #: Of each feature, over all grounds.
    means: Array
    spreads: Array
    lowest: Array
    highest: Array
    #: ``(exemplars, features)``, standardised.
    exemplars: Array
    #: ``(features + 2 exemplars, grounds)``, and a number for each ground: log odds.
    weights: Array
    biases: Array
    #: Makes what is felt on any one ground white; and each ground's mean after that. What the
    #: motors did is left out, since a new way of driving makes no ground unknown.
    whitening: Array
    centres: Array
    #: For each ground, the mean square distance from there beyond which a window is unknown.
    reach: Array

    def judge(self, features: Array) -> tuple[Array, Array]:
        """Log probabilities of the grounds, and the distance from the likeliest over its reach."""
        standard = (features - self.means) / self.spreads
        scores = _expanded(standard.clip(-_CLIP, _CLIP), self.exemplars, self.kinds) @ self.weights
        distances = _mean_squares(standard[:, self.kinds.felt] @ self.whitening, self.centres)
        odds = log_softmax(scores + self.biases, axis=1)
        return odds, (distances / self.reach)[np.arange(len(odds)), odds.argmax(axis=1)]

    def unheard_of(self, features: Array) -> Array:
        """Whether a channel's level or size is well outside all that was learned.

        That may be a change in few features, which a distance over hundreds would miss.
        """
        excess = np.maximum(features - self.highest, self.lowest - features) / self.spreads
        excess = excess[:, self.kinds.felt & self.kinds.coarse]
        return np.sort(excess, axis=1)[:, -2:].mean(axis=1) > _MARGIN


def learn(
    features: Array, kinds: Kinds, grounds: Array, logs: Array, overlap: float
) -> tuple[Discriminant, Array]:
    """A discriminant, and its confusion matrix on held-out windows, as shares of each true ground.

    Windows come in order of time, and each sample is in ``overlap`` of them. Each quarter is held
    out in turn. That sets the probabilities and the reach. It also decides whether likeness in the
    coarse features counts, which helps only where logs repeat each other's speeds and slopes.
    """
    count, folds = grounds.max() + 1, _folds(grounds, logs)
    odds, distances = np.empty((2, len(grounds), count)), np.empty((2, len(grounds)))
    for fold in range(_FOLDS):
        held = folds == fold
        rest = ~held
        # A window that shares samples with a held-out one would give it away.
        for apart in range(1, int(overlap)):
            together = logs[apart:] == logs[:-apart]
            rest[apart:] &= ~(held[:-apart] & together)
            rest[:-apart] &= ~(held[apart:] & together)
        for k, trial in enumerate(_fits(features[rest], kinds, grounds[rest], logs[rest], overlap)):
            odds[k, held], distances[k, held] = trial.judge(features[held])

    def surprise(log_sharpness: float, own: Array) -> float:
        tempered = log_softmax(np.exp(log_sharpness) * own, axis=1)
        return -_weights(grounds, logs) @ tempered[np.arange(len(grounds)), grounds]

    tuned = [minimize_scalar(surprise, args=(own,), bounds=(-8, 0)) for own in odds]
    best = int(np.argmin([each.fun for each in tuned]))
    found, sharpness = _fits(features, kinds, grounds, logs, overlap)[best], np.exp(tuned[best].x)
    taken, confusion = odds[best].argmax(axis=1), np.zeros((count, count))
    np.add.at(confusion, (grounds, taken), 1 / np.bincount(grounds)[grounds])
    near = (distances[best, (grounds == ground) | (taken == ground)] for ground in range(count))
    tempered = replace(
        found,
        weights=np.float32(sharpness) * found.weights,
        biases=np.float32(sharpness) * found.biases,
        reach=np.array([_reach(own, overlap) for own in near], np.float32),
    )
    return tempered, confusion


def _reach(distances: Array, overlap: float) -> float:
    """Few windows do not show the tail, so there is a margin that shrinks with their number."""
    margin = 1 + 10 * overlap / len(distances)
    return max(float(np.quantile(distances, 1 - _STRANGEST)) * margin, 1.0)


def _folds(grounds: Array, logs: Array) -> Array:
    """Whole logs in turn, where that leaves most of a ground to learn from; else its quarters."""
    folds = np.zeros(len(grounds), int)
    for ground in range(grounds.max() + 1):
        own = np.flatnonzero(grounds == ground)
        folds[own] = np.unique(logs[own], return_inverse=True)[1] % _FOLDS
        shares = np.bincount(folds[own], minlength=_FOLDS) / len(own)
        if shares.min() == 0 or shares.max() > 0.7:
            folds[own] = _FOLDS * np.arange(len(own)) // len(own)
    return folds


def _fits(
    features: Array, kinds: Kinds, grounds: Array, logs: Array, overlap: float
) -> list[Discriminant]:
    """Without the likenesses in the coarse features, and with them."""
    means, spreads = features.mean(axis=0), features.std(axis=0) + np.float32(1e-3)
    standard = ((features - means) / spreads).clip(-_CLIP, _CLIP)
    weights, count = _weights(grounds, logs), min(_EXEMPLARS, len(standard) // 2)
    exemplars = standard[np.random.default_rng(0).choice(len(standard), count, False, weights)]
    scatter = _expanded(standard, exemplars, kinds)
    members = np.eye(grounds.max() + 1)[grounds] * weights[:, None]
    centres = (members / members.sum(axis=0)).astype(np.float32).T @ scatter
    scatter -= centres[grounds]
    scatter *= np.sqrt(weights, dtype=np.float32)[:, None]
    shrinkage = _SHRINKAGE * features.shape[1] * overlap / len(features)
    within = scatter.T @ scatter + shrinkage * np.eye(scatter.shape[1])
    felt = np.flatnonzero(kinds.felt)
    root = np.linalg.cholesky(within[np.ix_(felt, felt)])
    whitening = solve_triangular(root, np.eye(len(root)), lower=True).T.astype(np.float32)
    extremes = features.min(axis=0), features.max(axis=0)

    def using(first: int) -> Discriminant:
        directions = np.zeros(centres.T.shape, np.float32)
        directions[:first] = solve(within[:first, :first], centres.T[:first], assume_a="pos")
        biases = -np.sum(centres.T * directions, axis=0) / 2
        novelty = whitening, centres[:, felt] @ whitening, np.ones(len(centres))
        return Discriminant(
            kinds, means, spreads, *extremes, exemplars, directions, biases, *novelty
        )

    return [using(len(within) - count), using(len(within))]


def _weights(grounds: Array, logs: Array) -> Array:
    """Grounds count alike. A log counts as the root of its length, since it repeats itself."""
    weights = 1 / np.sqrt(np.bincount(logs)[logs])
    weights /= np.bincount(grounds, weights)[grounds]
    return weights / weights.sum()


def _expanded(standard: Array, exemplars: Array, kinds: Kinds) -> Array:
    overall = _mean_squares(standard, exemplars)
    coarse = _mean_squares(standard[:, kinds.coarse], exemplars[:, kinds.coarse])
    return np.hstack([standard, _LIKENESS * np.exp(-overall), _LIKENESS * np.exp(-2 * coarse)])


def _mean_squares(points: Array, others: Array) -> Array:
    lengths = np.square(points).sum(axis=1)[:, None] + np.square(others).sum(axis=1)
    return (lengths - 2 * points @ others.T) / points.shape[1]

"""The predictive conflict of one hypothesis, and the step that improves its kernels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from sm_bootstrap.common import Array, compiled, dot
from sm_bootstrap.mapping.predictive.kernel import (
    ANGLE,
    DRIFT,
    LENGTH,
    NOISE,
    PARAMETERS,
    PLACE,
    VIEW,
    Real,
)
from sm_bootstrap.mapping.predictive.keyframes import Keyframes
from sm_bootstrap.mapping.predictive.neighbours import find_neighbours
from sm_bootstrap.mapping.predictive.process import FREEDOM, entry_slopes, predict

#: A weak log-normal prior on each kernel, which matters only on very short chains.
_TYPICAL = np.log([0.4, 0.4, 0.03, 0.03, 2.0, 0.8, 5.0])
_AMPLITUDES = np.arange(PARAMETERS) <= NOISE
#: It holds the amplitudes in proportion, but leaves their common scale free.
_FIRMNESS = np.diag(np.where(_AMPLITUDES, 1 / 3.0**2, 1 / 1.0**2))
_FIRMNESS[: NOISE + 1, : NOISE + 1] -= _FIRMNESS[0, 0] / (NOISE + 1)
_LEAST_SHARE, _LEAST_VARIANCE = 3e-5, 1e-4
#: Equal samples predict each other perfectly; this much of the spread that ties hide stays noise.
_TIES = 0.03
#: Dead reckoning drifts about this many times as fast as the kernels that suit it widen.
TRUE_DRIFT = 4.0
_DRIFT_RANGE = (1e-7, 1.0)


@dataclass(frozen=True, eq=False)
class Tuning:
    """All that is fitted besides the matrix: a kernel for each channel, and the drift."""

    #: How fast the kernels widen with travel, in square radians per keyframe.
    drift: float = 3e-3
    #: ``(channels, 7)`` by the stream's key. A stream that is not here has typical kernels.
    kernels: Mapping[int, Array] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Score:
    #: The negative log density of the samples at each row of the course.
    losses: Array
    #: The derivatives of ``losses`` by the free entries of the matrix.
    slopes: Array
    #: The tuning after one step of its own descent.
    retuned: Tuning

    @property
    def curvature(self) -> Array:
        """At a minimum it is the slopes' covariance (Berndt, Hall, Hall and Hausman)."""
        return self.slopes.T @ self.slopes


@dataclass(frozen=True, eq=False)
class Predictive:
    """The conflict that assumes only that samples taken at nearby poses are alike."""

    keyframes: Keyframes
    #: The longest look back, in samples. It keeps the time linear in the length of the chain.
    horizon: int = 2000

    def score(self, matrix: Array, axes: Array, tuning: Tuning) -> Score:
        """Fold under ``matrix`` (six rows, in the units of the course) and predict every sample."""
        table, leverage = self.keyframes.course.fold(matrix, axes)
        carry = partial(entry_slopes, leverage=leverage)
        return self.score_fold(table, tuning, carry, leverage.shape[2])

    def score_fold(
        self, table: Array, tuning: Tuning, carry: Callable[[Array, Array, Array], Array], size: int
    ) -> Score:
        """Predict every sample from a table of poses.

        ``carry(pulls, near, rows)`` takes the pulls on the neighbours to ``size`` slopes a sample.
        """
        losses, slopes = np.zeros(len(table)), np.zeros((len(table), size))
        by_drift, retuned = np.zeros(len(table)), dict(tuning.kernels)
        for stream in self.keyframes.streams:
            own, values = table[stream.rows], stream.values
            kernels = tuning.kernels.get(stream.key, np.exp(_TYPICAL) * np.ones((len(values), 1)))
            weight = _heading_weight(kernels)
            near = find_neighbours(own, stream.first, self.horizon, tuning.drift, weight)
            errors, variances, by_kernel, pulls = predict(
                own, near, values, kernels.astype(Real), tuning.drift, stream.binary
            )
            scale, loss = _density(errors, variances, stream.binary)
            losses[stream.rows] += loss.sum(axis=0)
            slopes[stream.rows] += carry(pulls, near, stream.rows)
            by_drift[stream.rows] += by_kernel[:, DRIFT].sum(axis=0)
            retuned[stream.key] = _retune(kernels, by_kernel, scale, stream.tied)
        step = np.clip(-by_drift.sum() / (by_drift @ by_drift + 0.1), -1, 1)
        drift = float(np.clip(tuning.drift * np.exp(step), *_DRIFT_RANGE))
        return Score(losses, slopes, Tuning(drift, retuned))


def _heading_weight(kernels: Array) -> float:
    """The squared distance that matters as much as a radian, to the channels that see heading."""
    share = kernels[:, VIEW] / (kernels[:, VIEW] + kernels[:, PLACE])
    return float(np.exp(2 * share @ np.log(kernels[:, LENGTH] / kernels[:, ANGLE]) / share.sum()))


def _density(errors: Array, variances: Array, binary: bool) -> tuple[Array, Array]:
    """The factor that best scales each channel's variances, and the losses once it is applied."""
    if binary:  # The Brier score: a density would reward certainty about a two-valued channel.
        return np.ones((len(errors), 1)), errors**2 / 2
    squares = errors**2 / variances
    scale = _scales(squares, variances)
    tails = (FREEDOM + 1) * np.log1p(squares / (FREEDOM * scale))
    return scale, (np.log(variances * scale) + tails) / 2


@compiled
def _scales(squares: Array, variances: Array) -> Array:
    scales = np.ones((len(squares), 1))
    for c in range(len(squares)):
        for _ in range(3):
            spread, weighted, weights, variance = FREEDOM * scales[c, 0], 0.0, 0.0, 0.0
            for i in range(squares.shape[1]):
                weight = 1 / (spread + squares[c, i])
                weighted += weight * squares[c, i]
                weights += weight
                variance += variances[c, i]
            scales[c, 0] = max(weighted / weights, _LEAST_VARIANCE * squares.shape[1] / variance)
    return scales


@compiled
def _moments(slopes: Array) -> tuple[Array, Array, Array]:
    """For each channel, the sum and the outer product of its kernel's slopes.

    The common scale has been fitted already, so its part of every slope is taken out first. Those
    parts are the third result.
    """
    channels, _, count = slopes.shape
    sums, shares = np.zeros((channels, PARAMETERS)), np.zeros((channels, PARAMETERS))
    products, rest = np.empty((channels, PARAMETERS, PARAMETERS)), np.empty((PARAMETERS, count))
    for c in range(channels):
        common = np.zeros(count)
        for k in range(NOISE + 1):
            for i in range(count):
                common[i] += slopes[c, k, i]
        for k in range(PARAMETERS):
            share, total = dot(slopes[c, k], common) / (dot(common, common) + 1), 0.0
            for i in range(count):
                rest[k, i] = slopes[c, k, i] - share * common[i]
                total += rest[k, i]
            sums[c, k], shares[c, k] = total, share
            for j in range(k + 1):
                products[c, k, j] = products[c, j, k] = dot(rest[k], rest[j])
    return sums, products, shares


def _retune(kernels: Array, slopes: Array, scale: Array, tied: Array) -> Array:
    """One scoring step on the logarithms, with the slopes' own covariance as the curvature."""
    logs, (sums, products, shares) = np.log(kernels), _moments(slopes)
    curvature = products + _FIRMNESS + 0.5 * np.eye(PARAMETERS)
    gradient = sums + (logs - _TYPICAL) @ _FIRMNESS
    step = -np.linalg.solve(curvature, gradient[..., None])[..., 0]
    step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
    rescale = np.log(scale) - (step * shares).sum(axis=1, keepdims=True)
    kernels = np.exp(logs + step + _AMPLITUDES * rescale)
    least = _LEAST_SHARE * kernels[:, _AMPLITUDES].sum(axis=1, keepdims=True)
    kernels[:, _AMPLITUDES] = np.maximum(kernels[:, _AMPLITUDES], least)
    kernels[:, NOISE] = np.maximum(kernels[:, NOISE], _LEAST_VARIANCE + _TIES * tied)
    return kernels

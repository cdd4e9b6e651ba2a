"""The predictive conflict of one hypothesis, and the step that improves its kernels."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from sm_bootstrap.common import Array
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
    #: An estimate of the second derivatives of their sum.
    curvature: Array
    #: The tuning after one step of its own descent.
    retuned: Tuning


@dataclass(frozen=True, eq=False)
class Predictive:
    """The conflict that assumes only that samples taken at nearby poses are alike."""

    keyframes: Keyframes
    #: The longest look back, in samples. It keeps the time linear in the length of the chain.
    horizon: int = 2000

    def score(self, matrix: Array, axes: Array, tuning: Tuning) -> Score:
        """Fold under ``matrix`` (six rows, in the units of the course) and predict every sample."""
        table, leverage = self.keyframes.course.fold(matrix, axes)
        losses, slopes = np.zeros(len(table)), np.zeros((len(table), leverage.shape[2]))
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
            slopes[stream.rows] += entry_slopes(pulls, near, stream.rows, leverage)
            by_drift[stream.rows] += by_kernel[:, DRIFT].sum(axis=0)
            retuned[stream.key] = _retune(kernels, by_kernel[:, :PARAMETERS], scale, stream.tied)
        step = np.clip(-by_drift.sum() / (by_drift @ by_drift + 0.1), -1, 1)
        drift = float(np.clip(tuning.drift * np.exp(step), *_DRIFT_RANGE))
        # At a minimum the slopes' covariance is the curvature (Berndt, Hall, Hall and Hausman).
        return Score(losses, slopes, slopes.T @ slopes, Tuning(drift, retuned))


def _heading_weight(kernels: Array) -> float:
    """The squared distance that matters as much as a radian, to the channels that see heading."""
    share = kernels[:, VIEW] / (kernels[:, VIEW] + kernels[:, PLACE])
    return float(np.exp(2 * share @ np.log(kernels[:, LENGTH] / kernels[:, ANGLE]) / share.sum()))


def _density(errors: Array, variances: Array, binary: bool) -> tuple[Array, Array]:
    """The factor that best scales each channel's variances, and the losses once it is applied."""
    scale = np.ones((len(errors), 1))
    if binary:  # The Brier score: a density would reward certainty about a two-valued channel.
        return scale, errors**2 / 2
    squares = errors**2 / variances
    for _ in range(3):
        weights = 1 / (FREEDOM * scale + squares)
        scale = (weights * squares).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
        scale = np.maximum(scale, _LEAST_VARIANCE / variances.mean(axis=1, keepdims=True))
    tails = (FREEDOM + 1) * np.log1p(squares / (FREEDOM * scale))
    return scale, (np.log(variances * scale) + tails) / 2


def _retune(kernels: Array, slopes: Array, scale: Array, tied: Array) -> Array:
    """One scoring step on the logarithms, with the slopes' own covariance as the curvature."""
    logs = np.log(kernels)
    # The common scale has been fitted already, so its part of every slope is taken out.
    common = slopes[:, _AMPLITUDES].sum(axis=1)[:, :, None]
    share = slopes @ common / (np.square(common).sum(axis=1, keepdims=True) + 1)
    slopes = slopes - share * common.swapaxes(1, 2)
    curvature = slopes @ slopes.swapaxes(1, 2) + _FIRMNESS + 0.5 * np.eye(PARAMETERS)
    gradient = slopes.sum(axis=2) + (logs - _TYPICAL) @ _FIRMNESS
    step = -np.linalg.solve(curvature, gradient[..., None])[..., 0]
    step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
    rescale = np.log(scale) - (step[:, None] @ share)[:, 0]
    kernels = np.exp(logs + step + _AMPLITUDES * rescale)
    least = _LEAST_SHARE * kernels[:, _AMPLITUDES].sum(axis=1, keepdims=True)
    kernels[:, _AMPLITUDES] = np.maximum(kernels[:, _AMPLITUDES], least)
    kernels[:, NOISE] = np.maximum(kernels[:, NOISE], _LEAST_VARIANCE + _TIES * tied)
    return kernels

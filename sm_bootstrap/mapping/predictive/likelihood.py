"""The predictive conflict of one hypothesis, and the step that improves its kernels."""

from dataclasses import dataclass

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
from sm_bootstrap.mapping.predictive.keyframes import Keyframes, Stream
from sm_bootstrap.mapping.predictive.neighbours import find_neighbours
from sm_bootstrap.mapping.predictive.process import FREEDOM, entry_slopes, predict

#: The longest look back, in samples. It keeps the time linear in the length of the chain.
HORIZON = 2000

#: A weak log-normal prior on each kernel, which matters only on very short chains.
_TYPICAL = np.log([0.4, 0.4, 0.03, 0.03, 2.0, 0.8, 5.0])
_AMPLITUDES = np.arange(PARAMETERS) <= NOISE
#: It holds the amplitudes in proportion, but leaves their common scale free.
_FIRMNESS = np.diag(np.where(_AMPLITUDES, 1 / 3.0**2, 1 / 1.0**2))
_FIRMNESS[: NOISE + 1, : NOISE + 1] -= _FIRMNESS[0, 0] / (NOISE + 1)
_LEAST_SHARE, _LEAST_VARIANCE = 3e-5, 1e-4
_DRIFT_RANGE = (1e-7, 1.0)


@dataclass(frozen=True, eq=False)
class Tuning:
    """All that is fitted besides the matrix: a kernel for each channel, and the drift."""

    #: For each stream, ``(channels, 7)``.
    kernels: tuple[Array, ...]
    #: The variance that heading gains per keyframe, in square radians.
    drift: float

    @classmethod
    def initial(cls, keyframes: Keyframes, drift: float = 3e-3) -> "Tuning":
        typical = np.exp(_TYPICAL)
        return cls(tuple(np.tile(typical, (len(s.values), 1)) for s in keyframes.streams), drift)


@dataclass(frozen=True, eq=False)
class Score:
    #: The negative log density of the samples at each row of the course.
    losses: Array
    #: The derivatives of ``losses`` by the free entries of the matrix.
    slopes: Array
    #: The tuning after one step of its own descent.
    retuned: Tuning


def score(
    keyframes: Keyframes, matrix: Array, axes: Array, tuning: Tuning, horizon: int = HORIZON
) -> Score:
    """Fold under ``matrix`` (six rows, in the units of the course) and predict every sample."""
    table, leverage = keyframes.course.fold(matrix, axes)
    losses, slopes = np.zeros(len(table)), np.zeros((len(table), leverage.shape[2]))
    drift_slopes, retuned = np.zeros(len(table)), []
    for stream, kernels in zip(keyframes.streams, tuning.kernels, strict=True):
        if len(stream.rows) < 2:
            retuned.append(kernels)
            continue
        near, errors, variances, by_kernel, pulls = predict_stream(
            stream, table, kernels, tuning.drift, horizon
        )
        scale, loss = _density(errors, variances, stream.binary)
        losses[stream.rows] += loss.sum(axis=0)
        slopes[stream.rows] += entry_slopes(pulls, near, stream.rows, leverage)
        drift_slopes[stream.rows] += by_kernel[:, DRIFT].sum(axis=0)
        retuned.append(_retune(kernels, by_kernel[:, :PARAMETERS], scale))
    step = np.clip(-drift_slopes.sum() / (drift_slopes @ drift_slopes + 0.1), -1, 1)
    drift = float(np.clip(tuning.drift * np.exp(step), *_DRIFT_RANGE))
    return Score(losses, slopes, Tuning(tuple(retuned), drift))


def predict_stream(
    stream: Stream, table: Array, kernels: Array, drift: float, horizon: int
) -> tuple[Array, ...]:
    """The neighbours of a stream's samples, followed by all that ``process.predict`` returns."""
    share = kernels[:, VIEW] / (kernels[:, VIEW] + kernels[:, PLACE])
    ratio = np.exp(share @ np.log(kernels[:, LENGTH] / kernels[:, ANGLE]) / share.sum())
    own = table[stream.rows]
    near = find_neighbours(own, stream.first, horizon, drift, ratio**2)
    return near, *predict(own, near, stream.values, kernels.astype(Real), drift, stream.binary)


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


def _retune(kernels: Array, slopes: Array, scale: Array) -> Array:
    """One scoring step on the logarithms, with the slopes' own covariance as the curvature."""
    logs = np.log(kernels)
    # The common scale has been fitted already, so its part of every slope is taken out.
    common = slopes[:, _AMPLITUDES].sum(axis=1)[:, :, None]
    share = slopes @ common / (np.square(common).sum(axis=1, keepdims=True) + 1e-9)
    slopes = slopes - share * common.swapaxes(1, 2)
    curvature = slopes @ slopes.swapaxes(1, 2) + _FIRMNESS + 0.5 * np.eye(PARAMETERS)
    gradient = slopes.sum(axis=2) + (logs - _TYPICAL) @ _FIRMNESS
    step = -np.linalg.solve(curvature, gradient[..., None])[..., 0]
    step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
    rescale = np.log(scale) - (step[:, None] @ share)[:, 0]
    kernels = np.exp(logs + step + _AMPLITUDES * rescale)
    least = _LEAST_SHARE * kernels[:, _AMPLITUDES].sum(axis=1, keepdims=True)
    kernels[:, _AMPLITUDES] = np.maximum(kernels[:, _AMPLITUDES], least)
    return kernels

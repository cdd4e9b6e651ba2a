"""What a window of motor rates and body senses is reduced to.

No feature depends on where in a stride or a wheel's turn the window begins. The motors are series
like any other, so the features say what was done as well as what was felt. Saved recognisers
depend on every number here: a change needs a new version of their format.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sm_bootstrap.common import Array

#: The most delayed copies of a series, and the most copies of all series together.
_DELAYS, _COPIES = 8, 48
#: Added to the power of a series of spread one, so that a silent window has a logarithm.
_FLOOR = 1e-5


class Kinds(NamedTuple):
    """Which features come from the channels, and which give only means, sizes and the action."""

    felt: Array
    coarse: Array


def kinds(motors: int, fast: Array, samples: int) -> Kinds:
    """Of the features that ``describe`` gives."""
    silence, channel = np.zeros((1, len(fast), samples)), np.arange(len(fast)) >= motors
    action = np.ones(_action(np.zeros((1, motors))).size, bool)
    vibration = np.ones(_vibration(silence[:, fast]).size, bool)
    sizes = np.r_[channel, np.zeros(3 * len(fast), bool)]
    return Kinds(
        felt=np.r_[channel, ~action, np.tile(channel, 8), vibration],
        coarse=np.r_[channel | True, action, sizes, sizes, ~vibration],
    )


def describe(windows: Array, motors: int, fast: Array) -> Array:
    """``(n, features)`` from ``(n, series, samples)``, of which the first series are motors.

    The series have a spread of about one. Those marked ``fast`` are new in every sample.
    """
    means = windows.mean(axis=2)
    centred = windows - means[..., None]
    parts = means, _action(means[:, :motors]), _shapes(centred), _vibration(centred[:, fast])
    return np.hstack(parts).astype(np.float32)


def _action(rates: Array) -> Array:
    """How hard each motor drives, alone and with or against the next, in either direction."""
    sizes = np.abs(np.hstack([rates, rates[:, 1:] + rates[:, :-1], rates[:, 1:] - rates[:, :-1]]))
    return np.hstack([sizes, np.log(sizes + 0.05)])


def _shapes(centred: Array) -> Array:
    """The size, flatness, skew and kurtosis of each series, and of its changes."""
    parts = []
    for values in centred, np.diff(centred):
        squares = values * values
        power = squares.mean(axis=2) + _FLOOR
        parts += [
            np.log(power),
            np.abs(values).mean(axis=2) / np.sqrt(power),
            np.arcsinh((squares * values).mean(axis=2) / power**1.5),
            np.log1p((squares * squares).mean(axis=2) / power**2),
        ]
    return np.hstack(parts)


def _vibration(centred: Array) -> Array:
    """The matrix logarithm of the covariance of the series and their delayed copies.

    That covariance holds every spectrum and cross-spectrum. In its logarithm, a ground that damps
    or couples the body's modes adds about the same whatever excites them, so what is learned at
    one speed carries over to others.
    """
    windows, series, samples = centred.shape
    delays = max(min(_DELAYS, _COPIES // series, samples // 4), 2)
    copies = sliding_window_view(centred, delays, axis=2).transpose(0, 3, 1, 2)
    copies = copies.reshape(windows, delays * series, -1)
    powers, modes = np.linalg.eigh(copies @ copies.swapaxes(1, 2) / copies.shape[2])
    logarithm = (modes * np.log(powers.clip(0) + _FLOOR)[:, None]) @ modes.swapaxes(1, 2)
    blocks = logarithm.reshape(windows, delays, series, delays, series)
    # Blocks that are the same time apart measure the same thing.
    same, *later = (blocks.diagonal(lag, 1, 3).mean(axis=3) for lag in range(delays))
    first, second = np.triu_indices(series)
    return np.hstack([same[:, first, second], *(block.reshape(windows, -1) for block in later)])

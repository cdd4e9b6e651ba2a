"""The lens of a camera that has no ``CameraInfo``, from how its corners move as it turns.

A lens is the logarithm of the focal length and one coefficient of radial distortion, about the
middle of the image. Under any other lens the corners of two views fit no rigid motion.
"""

from dataclasses import replace

import numpy as np

from sm_bootstrap.calibration.sensors.epipolar import ViewPairs
from sm_bootstrap.common import Array

_ROUNDS, _NUDGE = 12, 1e-5
#: The spreads of a lens' two numbers, which also bound a step.
_SPREADS = np.array([0.5, 0.3])


def rays_of(places: Array, lens: Array) -> Array:
    """Unit directions, with zeros for NaN. A lens of zeros takes ``x / z`` and ``y / z``."""
    places = places * np.exp(-lens[0])
    depths = 1 + lens[1] * np.square(places).sum(axis=-1, keepdims=True)
    rays = np.concatenate([places, depths], axis=-1)
    return np.nan_to_num(rays / np.linalg.norm(rays, axis=-1, keepdims=True))


def fitted_lens(
    places: Array, lens: Array, level: Array, pairs: ViewPairs
) -> tuple[Array, float, ViewPairs]:
    """Also the relative error of its focal length, by how well the pairs agree, and their fit."""

    def under(lens: Array) -> ViewPairs:
        return replace(pairs, rays=rays_of(places, lens) @ level.T)

    def in_pixels(lens: Array) -> Array:
        """The misses. As angles they would vanish under an endless lens."""
        fit = under(lens)
        ends = rays_of(places[:, :1, :1] * 0 + reach, lens)[0, 0, 0]
        return fit.misses / np.arccos(ends[2])

    reach = np.sqrt(np.nanmean(places**2))
    for _ in range(_ROUNDS):
        misses = in_pixels(lens)
        unit = np.sum(misses * pairs.misses) / np.sum(misses**2)
        slopes = np.dstack([in_pixels(lens + _NUDGE * way) - misses for way in np.eye(2)])
        slopes *= unit / _NUDGE
        # What each pair's own motion cannot make up for.
        weighted = (pairs.slopes * pairs.weights[..., None]).swapaxes(1, 2)
        shifts = np.linalg.solve(pairs.curvature, weighted @ slopes)
        slopes -= pairs.slopes @ shifts
        pulls = np.einsum("pc,pck->pk", pairs.weights * pairs.misses, slopes)
        curvature = np.einsum("pc,pcj,pck->jk", pairs.weights, slopes, slopes)
        moves = np.linalg.solve(curvature + np.diag(_SPREADS**-2), pulls.T)
        step = -moves.sum(axis=1)
        step /= max(2 * np.abs(step / _SPREADS).max(), 1)
        lens = lens + step
        pairs = replace(under(lens), motions=pairs.motions - shifts @ step).refined(2)
        if np.abs(step).max() < 5e-4:
            break
    least = np.linalg.inv(curvature + np.diag(_SPREADS**-2))[0, 0]
    return lens, float(2 * np.sqrt(max(np.square(moves[0]).sum(), least))), pairs

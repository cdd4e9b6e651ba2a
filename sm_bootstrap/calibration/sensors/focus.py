"""The lens of a camera that has no ``CameraInfo``, from how its corners move as it turns.

A lens is the logarithm of the focal length and one coefficient of radial distortion, about the
middle of the image. Under another lens the corners of two views fit no rigid motion, and the links
of a full turn do not add up to one.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from sm_bootstrap.calibration.sensors.epipolar import ViewPairs, pure_turns
from sm_bootstrap.calibration.thresholds import SELF_FOCUS, TURN_FOCUS
from sm_bootstrap.chain import LONGEST_LINK
from sm_bootstrap.common import Array

_ROUNDS, _NUDGE, _ROUGH_PAIRS = 20, 1e-5, 60
#: The spreads of a lens' two numbers, which also bound a step.
_SPREADS = np.array([0.5, 0.3])


def rays_of(places: Array, lens: Array) -> Array:
    """Unit directions, with zeros for NaN. A lens of zeros takes ``x / z`` and ``y / z``."""
    places = places * np.exp(-lens[0])
    depths = 1 + lens[1] * np.square(places).sum(axis=-1, keepdims=True)
    rays = np.concatenate([places, depths], axis=-1)
    return np.nan_to_num(rays / np.linalg.norm(rays, axis=-1, keepdims=True))


def is_full_turn(stamps: Array) -> Array:
    return stamps[:, 1] - stamps[:, 0] > LONGEST_LINK


def rough_lens(places: Array) -> Array:
    """The lens under which the pairs that move most are nearest to pure turns."""
    moves = np.nanmedian(np.linalg.norm(places[1] - places[0], axis=2), axis=1)
    places = places[:, np.argsort(moves)[-min(len(moves) // 3, _ROUGH_PAIRS) :]]

    def misfit(lens: Array) -> float:
        rays = rays_of(places, lens)
        misses = np.linalg.norm(rays[0] - rays[1] @ pure_turns(rays).swapaxes(1, 2), axis=2)
        return float(
            np.mean(misses.sum(axis=1) / np.linalg.norm(rays[0] - rays[1], axis=2).sum(axis=1))
        )

    start = np.array([np.log(1.6 * np.nanmax(np.abs(places))), 0])
    simplex = np.vstack([start, start - np.diag(_SPREADS / 2)])
    options = {"initial_simplex": simplex, "xatol": 0.005, "maxfev": 100}
    return minimize(misfit, start, method="Nelder-Mead", options=options).x


def fitted_lens(places: Array, lens: Array, level: Array, pairs: ViewPairs) -> tuple[Array, float]:
    """Also the relative error of its focal length."""
    reach = np.full(2, np.sqrt(np.nanmean(places**2)))

    def under(lens: Array) -> ViewPairs:
        return replace(pairs, rays=rays_of(places, lens) @ level.T)

    def misses(other: Array) -> Array:
        """At the present size of a pixel. As angles they would vanish under an endless lens."""
        pixels = [np.arccos(rays_of(reach, each)[2]) for each in (lens, other)]
        return under(other).misses * pixels[0] / pixels[1]

    for _ in range(_ROUNDS):
        slopes = np.dstack([misses(lens + _NUDGE * way) - pairs.misses for way in np.eye(2)])
        slopes /= _NUDGE
        # What each pair's own motion cannot make up for.
        weighted = (pairs.slopes * pairs.weights[..., None]).swapaxes(1, 2)
        shifts = np.linalg.solve(pairs.curvature, weighted @ slopes)
        slopes -= pairs.slopes @ shifts
        pulls = np.einsum("pc,pck->pk", pairs.weights * pairs.misses, slopes)
        curvature = np.einsum("pc,pcj,pck->jk", pairs.weights, slopes, slopes)
        covariance = np.linalg.inv(curvature + np.diag(_SPREADS**-2))
        step = -covariance @ pulls.sum(axis=0)
        step /= max(2 * np.abs(step / _SPREADS).max(), 1)
        lens = lens + step
        pairs = replace(under(lens), motions=pairs.motions - shifts @ step).refined(2)
        if np.abs(step).max() < 5e-4:
            break
    scatter = max(np.square(pulls @ covariance[0]).sum(), covariance[0, 0])
    return lens, float(np.hypot(2 * np.sqrt(scatter), SELF_FOCUS))


def closing(stamps: Array, pairs: ViewPairs, error: float) -> tuple[float, float] | None:
    """The turns of the links over the true ones, and the error of that, if any went right round.

    ``error`` is how far from 1 that may be. A view that only looks alike gives more.
    """
    is_link, turns, ratios = ~is_full_turn(stamps), pairs.motions[:, 2], []
    for k in np.flatnonzero(~is_link & pairs.is_sound):
        start, end = stamps[k]
        inside = is_link & (stamps[:, 0] > start - 1e-4) & (stamps[:, 1] < end + 1e-4)
        total = turns[inside].sum()
        rounds = np.round((total - turns[k]) / (2 * np.pi))
        ratio = total / (2 * np.pi * rounds + turns[k])
        if rounds and abs(ratio - 1) < 4 * error:
            ratios.append(ratio)
    if not ratios:
        return None
    middle = float(np.median(ratios))
    return middle, float(np.hypot(1.5 * np.median(np.abs(np.subtract(ratios, middle))), TURN_FOCUS))

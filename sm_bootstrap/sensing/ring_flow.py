"""Turn gains from a closed ring of unlabelled channels: once round the ring is 2 pi.

A turn shifts the whole image alike. Travel shifts its two sides in opposite ways, by more for near
things, and changes the values as well. Nothing says how a value relates to depth, so those effects
get polynomials in the value. Only ranks are used, which makes the result blind to warps.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.sensing.clouds import Matches
from sm_bootstrap.sensing.pairs import FEWEST_PAIRS, short_pairs, wide_pairs
from sm_bootstrap.sensing.regression import Flow, block_covariance, input_basis
from sm_bootstrap.sensing.rows import sampled_rows, thinned
from sm_bootstrap.sensing.scan_fit import rough_fit
from sm_bootstrap.sensing.sensors import Sensor
from sm_bootstrap.sensing.timeline import Timeline

FEWEST_CHANNELS = 12
#: A denser ring is blurred down to this many directions.
_MOST_DIRECTIONS = 120
#: The share of the change between two images that the flow has to explain.
_EXPLAINED = 0.4
#: What parallax leaves in the turn gains, and interpolation in each shift, in directions. Both
#: were measured in simulation.
_BIAS, _STICKING = 0.004, 0.05


def ring_flow(chain: Chain, ring: Sensor) -> Flow | None:
    """The motion of a ring, in an unknown unit of length, or None if it does not act like one."""
    timeline, rows = Timeline(chain), sampled_rows(chain, chain.columns(ring.channels))
    pairs = short_pairs(chain, timeline, rows)
    if len(pairs) < FEWEST_PAIRS:
        return None
    background = thinned(rows, 1000)
    slots = _slots(np.nan_to_num(ring.images(chain, background)))
    if slots is None:
        return None

    def images(pairs: Array) -> tuple[Array, Array]:
        ranked = np.union1d(background, pairs)
        before, after = _evened(ring.images(chain, ranked), slots)[np.searchsorted(ranked, pairs.T)]
        return before, after

    flow = rough_fit(_best_shifts(pairs, *images(pairs)), timeline, 1.0)
    if abs(flow.lag) < 0.075:  # Whole shifts cannot time the motion more finely.
        flow = replace(flow, lag=0.0)
    # The first fit finds how much travel changes the view, which the choice of pairs needs.
    flow, _ = _fit(*images(pairs), replace(flow, moves=timeline.sums(pairs, flow.lag)))
    pairs = wide_pairs(chain, timeline, rows, flow, max(0.45, 4 * np.pi / slots.sum()), 300)
    if len(pairs) < FEWEST_PAIRS:
        return None
    flow, sound = _fit(*images(pairs), replace(flow, moves=timeline.sums(pairs, flow.lag)))
    return flow.less_sure(turn=_hidden_error(flow, slots)) if sound else None


def _hidden_error(flow: Flow, slots: Array) -> float:
    """The relative error that all pairs share. A missed or misjudged gap scales every turn."""
    gaps = np.linalg.norm([0.35, *(0.4 * (slots - 1))]) / slots.sum()
    turn = np.sqrt(np.mean(np.square(flow.moves @ flow.matrix[2])))
    shift = turn * min(slots.sum(), _MOST_DIRECTIONS) / (2 * np.pi)
    return float(np.linalg.norm([gaps, _BIAS, _STICKING / (shift + 1e-9)]))


def _slots(images: Array) -> Array | None:
    """How many spacings lie between each channel and the next; None if a gap is too wide to say."""
    count = images.shape[1]
    steps = np.arange(1, max(count // 8, 4) + 1)[:12]
    apart = np.array([np.abs(images - np.roll(images, -k, 1)).mean(axis=0) for k in steps])
    # What k spacings look like just before and just after each gap.
    nearby = [np.maximum(np.roll(d, k), np.roll(d, -1)) for k, d in zip(steps, apart, strict=True)]
    scales = np.maximum.accumulate(nearby).T
    slots = [np.interp(gap, scale, steps) for gap, scale in zip(apart[0], scales, strict=True)]
    return np.round(slots) if max(slots) < steps[-1] else None


def _evened(images: Array, slots: Array) -> Array:
    """The images at evenly spaced directions, with gaps filled in."""
    places, total = slots.cumsum() - slots, int(slots.sum())
    between = np.interp(np.arange(total), [*places, total], np.arange(len(slots) + 1))
    even = _at(np.nan_to_num(images), between[None] / len(slots))
    count = min(total, _MOST_DIRECTIONS)
    blurred = gaussian_filter1d(even, 0.7 * total / count, mode="wrap")
    return _at(blurred, np.arange(count)[None] / count)


def _at(images: Array, turns: Array) -> Array:
    """Each image at places given in full turns."""
    count = images.shape[1]
    below, share = np.divmod(turns * count, 1)
    first, rows = below.astype(int), np.arange(len(images))[:, None]
    return images[rows, first % count] * (1 - share) + images[rows, (first + 1) % count] * share


def _best_shifts(pairs: Array, before: Array, after: Array) -> Matches:
    """The turn that best lines up each pair of images."""
    fine = 8 * before.shape[1]
    fit = np.fft.irfft(np.fft.rfft(before) * np.fft.rfft(after).conj(), fine)
    twists = np.outer(2 * np.pi * fit.argmax(axis=1) / fine, [0, 0, 1])
    return Matches(pairs, SE2.exp(twists), np.tile(np.diag([0.0, 0, 1]), (len(pairs), 1, 1)))


def _fit(before: Array, after: Array, start: Flow) -> tuple[Flow, bool]:
    """The flow, and whether it accounts for the images.

    Robust Gauss-Newton on all pairs at once, with each image warped half way towards the other.
    """
    basis, count = input_basis(start.moves), before.shape[1]
    moves, turns = start.moves @ basis.T, np.arange(count) / count
    waves = [f(2 * np.pi * k * turns) for k in (1, 2, 3) for f in (np.sin, np.cos)]
    # Each channel has its own percentiles, which leaves a broad pattern that does not move.
    levels = before, after
    before, after = (z - gaussian_filter1d(z, 3, mode="wrap") for z in levels)
    slopes = [(np.roll(z, -1, 1) - np.roll(z, 1, 1)) * count / (8 * np.pi) for z in (before, after)]
    shift = start.moves @ start.matrix[2:].T
    weights = np.ones(before.shape)
    for _ in range(10):
        places = turns + shift / (4 * np.pi), turns - shift / (4 * np.pi)
        early, late = map(_at, (before, after), places)
        slope, value = (np.add(*map(_at, both, places)) for both in (slopes, levels))
        by_depth = [wave * value**power for power in (1, 2) for wave in waves[:2]]
        shifts = np.stack(np.broadcast_arrays(1.0, *waves[:4], *by_depth), -1)
        changes = np.stack(np.broadcast_arrays(1.0, *waves, *by_depth), -1)
        patterns = np.concatenate([slope[..., None] * shifts, changes], -1)
        target = late - early + slope * shift

        # The design is the outer product of inputs and patterns, so sums over channels come first.
        weighted = (patterns * weights[..., None]).swapaxes(1, 2)
        hessian = np.einsum("pa,pb,pij->aibj", moves, moves, weighted @ patterns, optimize=True)
        size = len(basis) * patterns.shape[2]
        inverse = np.linalg.pinv(hessian.reshape(size, size), 1e-10, hermitian=True)
        solution = inverse @ (moves.T @ (weighted @ target[..., None])[..., 0]).ravel()
        gains = moves @ solution.reshape(len(basis), -1)
        errors = target - (patterns @ gains[..., None])[..., 0]
        shift = (shifts @ gains[:, : shifts.shape[2], None])[..., 0]
        weights = 1 / (1 + (errors / (4 * np.median(np.abs(errors)) + 1e-9)) ** 2)

    explained = np.mean(errors**2) < (1 - _EXPLAINED) * np.mean((after - before) ** 2)
    sound = bool(explained) and _seamless(errors, early**2 + late**2)
    gradients = moves[..., None] * (weighted @ errors[..., None]).swapaxes(1, 2)
    covariance = 4 * block_covariance(inverse, gradients.reshape(len(moves), -1))
    return _as_flow(start, solution, covariance, np.array(waves[:4])), sound


def _seamless(errors: Array, energy: Array) -> bool:
    """Whether the image flows past every place. It does not where an arc's ends only look alike."""
    left, total = gaussian_filter1d([np.mean(errors**2, 0), energy.mean(0)], 1, mode="wrap")
    misfit = left / (total + 1e-300)
    return bool(misfit.max() < min(0.85, 0.3 + 2.5 * np.median(misfit)))


def _as_flow(start: Flow, solution: Array, covariance: Array, waves: Array) -> Flow:
    """Twists from the fit's gains, of which the first are for an even shift and for ``waves``."""
    basis = input_basis(start.moves)
    gains = solution.reshape(len(basis), -1)
    # Travel along x shifts the image by sin(angle) over the depth, and along y by -cos(angle).
    as_twist = np.eye(gains.shape[1])[[1, 2, 0]] * [[1], [-1], [1]]
    to_matrix = np.einsum("ki,an->knai", as_twist, basis).reshape(-1, gains.size)
    matrix = (to_matrix @ solution).reshape(3, -1)

    # Where channels crowd, a turn passes more of them. A full turn takes the sum of the times.
    even, *uneven = (basis @ matrix[2] @ gains)[: 1 + len(waves)]
    evenness = 1 / np.mean(1 / (1 + uneven @ waves / (even or 1)).clip(0.2))
    flow = replace(start, matrix=evenness * matrix, covariance=to_matrix @ covariance @ to_matrix.T)
    return flow.less_sure(travel=0.1, turn=(1 - evenness) / 3)

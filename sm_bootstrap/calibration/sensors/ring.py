"""Turn gains from a closed ring of unlabelled channels: once round the ring is 2 pi.

A turn shifts the whole image alike. Travel shifts its two sides in opposite ways, by more for near
things, and changes the values as well. Nothing says how a value relates to depth, so those effects
get polynomials in the value. Only ranks are used, which makes the result blind to warps.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sm_bootstrap.calibration.problem import Device, Term
from sm_bootstrap.calibration.sensors.rough import rough_fit, short_pairs
from sm_bootstrap.calibration.sensors.tracks import Unused, checked
from sm_bootstrap.calibration.terms.relative import RelativeMotion, Track
from sm_bootstrap.calibration.terms.residuals import FEWEST_SPANS
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.regression import input_basis
from sm_bootstrap.sensing.rows import in_runs, sampled_rows, thinned
from sm_bootstrap.sensing.sensors import Sensor, find_sensors

#: Looking for a ring compares every two channels, which bounds their number.
_FEWEST_CHANNELS, _MOST_CHANNELS = 12, 2048
#: In radians of view: how far apart compared images are.
_WIDTH, _MOST_PAIRS = 0.45, 300
#: A denser ring is blurred down to this many directions.
_MOST_DIRECTIONS = 120
#: The share of the change between two images that the flow has to explain.
_EXPLAINED = 0.4
#: What parallax leaves in the turn gains, and interpolation in each shift, in directions. Both
#: were measured in simulation.
_BIAS, _STICKING = 0.004, 0.05


@dataclass(frozen=True, eq=False)
class _Flow:
    #: The turn within each pair of images, and the rows ``vx vy wz`` that predict it from inputs.
    turns: Array
    matrix: Array
    #: The share of a turn that uneven spacing hides.
    unevenness: float
    #: Whether the flow accounts for the images.
    sound: bool


def rings(timeline: Timeline, names: Sequence[str]) -> Iterator[Term | Unused]:
    if _FEWEST_CHANNELS <= len(names) <= _MOST_CHANNELS:
        for sensor in find_sensors(timeline.chain.with_channels(names), 1500):
            closed = sensor.shape == "ring" and len(sensor.channels) >= _FEWEST_CHANNELS
            if closed and (term := _ring_term(timeline, sensor)):
                yield term


def _ring_term(timeline: Timeline, ring: Sensor) -> Term | Unused | None:
    chain = timeline.chain
    rows = sampled_rows(chain, chain.columns(ring.channels))
    stamps, totals = timeline.clock[rows], timeline.totals(timeline.regressors)
    pairs, background = short_pairs(timeline, stamps, 0.4, 80), thinned(rows, 1000)
    slots = _slots(np.nan_to_num(ring.images(chain, background)))
    if len(pairs) < FEWEST_SPANS or slots is None:
        return None

    def images(pairs: Array) -> Array:
        ranked = np.union1d(background, rows[pairs])
        return _evened(ring.images(chain, ranked), slots)[np.searchsorted(ranked, rows[pairs.T])]

    def flow(pairs: Array, turn: Array) -> _Flow:
        moves = np.diff(totals.at(stamps[pairs] - rough.offset), axis=1)[:, 0]
        before, after = images(pairs)
        return _fit(before, after, moves, moves @ turn)

    rough = rough_fit(timeline, stamps[pairs], _best_shifts(*images(pairs))[:, None])
    # The first fit finds how much travel changes the view, which the choice of pairs needs.
    matrix = flow(pairs, rough.matrix[0]).matrix
    view = np.linalg.norm(timeline.regressors @ matrix.T, axis=1).cumsum()
    width = min(max(_WIDTH, 4 * np.pi / slots.sum()), view[-1] / 30)
    view = np.interp(stamps - rough.offset, timeline.clock, view)
    keys = np.flatnonzero(np.diff(view // (width + 1e-9), prepend=-1))
    pairs = np.column_stack([keys[:-1], keys[1:]])[np.diff(chain.segment_of(rows[keys])) == 0]
    pairs = in_runs(pairs, _MOST_PAIRS, 25)
    if len(pairs) < FEWEST_SPANS or not (found := flow(pairs, matrix[2])).sound:
        return None
    used = np.unique(pairs)
    ends, turns, breaks = np.searchsorted(used, pairs[:, 1]), np.zeros(len(used)), used >= 0
    turns[ends], breaks[ends] = found.turns, False
    name, floor = f"ring of {len(ring.channels)} with {min(ring.channels)}", _floor(found, slots)
    device = Device(name, "ring", ring.channels, "heading", floor)
    guess = timeline.regressors @ found.matrix.T * [0, 0, 1]
    track = Track(stamps[used], turns.cumsum(), breaks=breaks)
    return checked(RelativeMotion.of(device, track, timeline, guess, rough.offset))


def _floor(flow: _Flow, slots: Array) -> float:
    """The relative error that all pairs share. A missed or misjudged gap scales every turn."""
    gaps = np.linalg.norm([0.35, *(0.4 * (slots - 1))]) / slots.sum()
    shift = np.sqrt(np.mean(flow.turns**2)) * min(slots.sum(), _MOST_DIRECTIONS) / (2 * np.pi)
    return float(np.linalg.norm([gaps, _BIAS, _STICKING / (shift + 1e-9), flow.unevenness / 3]))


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


def _best_shifts(before: Array, after: Array) -> Array:
    """The turn that best lines up each pair of images."""
    fine = 8 * before.shape[1]
    fit = np.fft.irfft(np.fft.rfft(before) * np.fft.rfft(after).conj(), fine)
    return np.angle(np.exp(2j * np.pi * fit.argmax(axis=1) / fine))


def _fit(before: Array, after: Array, inputs: Array, turned: Array) -> _Flow:
    """Robust Gauss-Newton on all pairs, with each image warped half way towards the other.

        late - early = -slope * shift + change,      shift, change = patterns @ gains @ inputs

    The patterns are waves round the ring, some weighted by the value. Then each pair gets an even
    shift of its own, which is the turn that it saw.
    """
    basis, count = input_basis(inputs), before.shape[1]
    moves, turns = inputs @ basis.T, np.arange(count) / count
    waves = [f(2 * np.pi * k * turns) for k in (1, 2, 3) for f in (np.sin, np.cos)]
    # Each channel has its own percentiles, which leaves a broad pattern that does not move.
    levels = before, after
    before, after = (z - gaussian_filter1d(z, 3, mode="wrap") for z in levels)
    slopes = [(np.roll(z, -1, 1) - np.roll(z, 1, 1)) * count / (8 * np.pi) for z in (before, after)]
    shift, own, weights = turned[:, None], np.zeros((len(moves), 1)), np.ones(before.shape)
    for step in range(10):
        places = turns + (shift + own) / (4 * np.pi), turns - (shift + own) / (4 * np.pi)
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
        if step >= 4:
            pull, hold = (np.sum(weights * slope * z, axis=1)[:, None] for z in (errors, slope))
            own = own + pull / (hold + 1e-12)
        weights = 1 / (1 + (errors / (4 * np.median(np.abs(errors)) + 1e-9)) ** 2)

    explained = np.mean(errors**2) < (1 - _EXPLAINED) * np.mean((after - before) ** 2)
    sound = bool(explained) and _seamless(errors, early**2 + late**2)
    # Travel along x shifts the image by sin(angle) over the depth, and along y by -cos(angle).
    solution = solution.reshape(len(basis), -1)
    matrix = (solution[:, [1, 2, 0]] * [1, -1, 1]).T @ basis
    # Where channels crowd, a turn passes more of them. A full turn takes the sum of the times.
    even, *uneven = (solution[:, 0] @ solution)[:5]
    evenness = 1 / np.mean(1 / (1 + np.array(uneven) @ waves[:4] / (even or 1)).clip(0.2))
    return _Flow(evenness * (gains[:, 0] + own[:, 0]), evenness * matrix, 1 - evenness, sound)


def _seamless(errors: Array, energy: Array) -> bool:
    """Whether the image flows past every place. It does not where an arc's ends only look alike."""
    left, total = gaussian_filter1d([np.mean(errors**2, 0), energy.mean(0)], 1, mode="wrap")
    misfit = left / (total + 1e-300)
    return bool(misfit.max() < min(0.85, 0.3 + 2.5 * np.median(misfit)))

"""The term of a sensor that gives places without a heading, and the search that starts it."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from sm_bootstrap.calibration.problem import Device, Term
from sm_bootstrap.calibration.search import turns
from sm_bootstrap.calibration.sensors.independence import follows_exactly
from sm_bootstrap.calibration.sensors.tracks import TOO_FEW, UNRELATED, Unused, derived
from sm_bootstrap.calibration.solver import solve
from sm_bootstrap.calibration.starts import problem_of
from sm_bootstrap.calibration.terms.position import Position
from sm_bootstrap.calibration.terms.residuals import FEWEST_SPANS
from sm_bootstrap.calibration.thresholds import LARGEST_OFFSET, UNEXPLAINED
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.rows import thinned

#: A window has this many samples, half a step apart, and changes are taken over a few of them.
_WINDOW, _SPAN, _MOST_WINDOWS = 56, 4, 5
_EARTH = 6_371_000.0


def east_north(latitudes: Array, longitudes: Array) -> Array:
    """Degrees as complex metres from the first fix, on a sphere."""
    east = np.unwrap(np.radians(longitudes - longitudes[0])) * np.cos(np.radians(latitudes))
    return _EARTH * (east + 1j * np.radians(latitudes - latitudes[0]))


class Windows:
    """Stretches so short that the heading drifts little, each with a start pose of its own.

    Given the turn row, the change of a channel that follows the position is linear in
    ``sum(exp(i heading) * inputs)``. So only the turn row needs a search.
    """

    def __init__(self, timeline: Timeline, stamps: Array, values: Array, offset: float = 0) -> None:
        times = stamps - offset
        keys = np.flatnonzero(np.diff(timeline.travel_at(times) // 0.5, prepend=-1))
        segments, length = timeline.segment_at(times[keys]), min(_WINDOW, len(keys) // 2)
        firsts = np.arange(0, len(keys) - length + 1, max(length // 2, 1))
        firsts = firsts[segments[firsts] == segments[firsts + length - 1]] if length else firsts[:0]
        samples = keys[thinned(firsts, _MOST_WINDOWS)[:, None] + np.arange(length)]
        self.usable = bool(len(samples)) and length >= 4 * _SPAN
        totals = timeline.totals(timeline.inputs).at(times[samples])
        self._steps = np.diff(totals, axis=1).astype(np.float32)
        self._middles = (totals[:, 1:] - totals[:, :1] - self._steps / 2).astype(np.float32)
        changes = values[samples[:, _SPAN:]] - values[samples[:, :-_SPAN]]
        if self.usable:  # Clipping tames jumps.
            limit = 1.5 * np.quantile(np.abs(changes), 0.85, axis=(0, 1))
            changes = changes.clip(-limit, limit)
        #: ``(windows, changes, channels)``.
        self.changes = changes

    def best_turn(self) -> Array:
        def merit(rows: Array) -> Array:
            return np.sort(self.explained(rows))[:, -2:].mean(axis=1)

        rank = self._steps.shape[2]
        return turns.scan(merit, rank, 300 * rank, 1, np.random.default_rng(0), children=3)[0]

    def explained(self, rows: Array) -> Array:
        """For each turn row, the share of each channel's changes that is linear in the path."""
        moves = self._moves(rows)
        moves = np.concatenate([moves.real, moves.imag], axis=3)
        sizes = np.linalg.norm(self.changes, axis=(0, 1)) + 1e-300
        gram = (moves.swapaxes(2, 3) @ moves).astype(float) + 1e-2 * np.eye(moves.shape[3])
        overlap = moves.swapaxes(2, 3) @ (self.changes / sizes).astype(np.float32)
        return (overlap * np.linalg.solve(gram, overlap)).sum(axis=(1, 2))

    def travel(self, turn: Array, mix: Array) -> tuple[float, Array]:
        """The complex row that the places ``channels @ mix`` follow, and how well they do."""
        moves, seen = self._moves(turn[None])[0].astype(complex), self.changes @ mix
        overlaps = np.einsum("wsr,ws->wr", moves.conj(), seen) / np.linalg.norm(seen)
        gram = np.einsum("wsr,wsq->rq", moves.conj(), moves) / len(moves) + 1e-6 * np.eye(len(turn))
        fits, rows = eigh(overlaps.T @ overlaps.conj(), gram)
        size = np.linalg.norm(seen) / np.linalg.norm(moves @ rows[:, -1])
        return float(fits[-1]), size * rows[:, -1]

    def _moves(self, rows: Array) -> Array:
        """``(turn rows, windows, changes, inputs)``."""
        headings = np.moveaxis(self._middles @ rows.T.astype(np.float32), 2, 0)
        paths = (turns.phasors(headings)[..., None] * self._steps).cumsum(axis=2)
        moves = paths[:, :, _SPAN - 1 :].copy()
        moves[:, :, 1:] -= paths[:, :, :-_SPAN]
        return moves


def position_term(
    device: Device,
    stamps: Array,
    values: Array,
    timeline: Timeline,
    trusted: bool,
    turn: Array | None = None,
) -> Term | Unused:
    """``values`` has two columns, in units of their own unless the device has metres."""
    windows = Windows(timeline, stamps, values)
    if not windows.usable:
        return Unused(device, TOO_FEW)
    turn = windows.best_turn() if turn is None else turn
    mixes = [np.array([1, 1j])]
    if not device.length_floor:
        changes = windows.changes.reshape(-1, 2)
        mixes.append(np.linalg.pinv(np.linalg.qr(changes, "r")) @ mixes[0])
    options = [(sign * turn, mix) for sign in (1, -1) for mix in mixes]
    turn, mix = max(options, key=lambda option: windows.travel(*option)[0])
    offsets = np.linspace(-LARGEST_OFFSET, LARGEST_OFFSET, 11) if timeline.timed else [0.0]
    shifted = [(Windows(timeline, stamps, values, offset), offset) for offset in offsets]
    fits = [(*each.travel(turn, mix), offset) for each, offset in shifted if each.usable]
    _, travel, offset = max(fits, key=lambda fit: fit[0] - 0.01 * abs(fit[2]))
    guess = timeline.inputs @ np.array([travel.real, travel.imag, turn]).T
    term = Position.of(device, stamps, (values - values[0]) @ mix, timeline, guess, offset)
    if len(term.measured) < FEWEST_SPANS:
        return Unused(device, TOO_FEW)
    return _tried_alone(term, timeline, trusted)


def _tried_alone(term: Position, timeline: Timeline, trusted: bool) -> Term | Unused:
    problem = solve(problem_of(timeline, [term]), 12).problem
    errors, family, measured = np.abs(term.errors(problem)), term.spans.family, abs(term.measured)
    misses, sizes = (
        np.array([np.quantile(values[family == k], share, axis=0) for k in range(family[-1] + 1)])
        for values, share in ((errors, 0.68), (measured, 0.85))
    )
    if (misses / np.maximum(sizes, [1e-300, 0.1])).max(axis=1).min() > UNEXPLAINED * (
        3 if term.device.length_floor else 1
    ):
        return Unused(term.device, UNRELATED, spare=True)
    long = np.sqrt(np.median(term.spans.lengths[family == family[-1]]))
    exact_bends = follows_exactly(misses[0, 1], misses[-1, 1], sizes[0, 1] * long)
    if not trusted and (exact_bends or follows_exactly(0, misses[0, 0], sizes[0, 0])):
        return derived(term.device)
    guess, offset = problem.seen_by(term)
    return replace(term, guess=guess, offset=offset, blur=misses[family, 0])

"""The samples of a few range beams, and a first guess at the motion from straight walls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.calibration.search import turns
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array, compiled
from sm_bootstrap.mapping.predictive.readings import fresh

FEWEST_SAMPLES = 150
#: In steps: the least spacing of samples, from the middle of a sweep to its ends, and the most of
#: a log that is used.
_SPACING, _SWEEP, _LONGEST = 0.12, 0.6, 900
#: The lengths of a step, in usual ranges, that the first search tries.
_STEPS = np.array([0.05, 0.1, 0.17, 0.28])
_SWEEPS_A_BEAM = 160


@dataclass(frozen=True, eq=False)
class Echoes:
    """The samples of all beams, one beam after another."""

    channels: tuple[str, ...]
    #: For each sample its beam, its range in units of the usual one, and its row of the chain.
    beams: Array
    ranges: Array
    rows: Array

    @classmethod
    def among(cls, timeline: Timeline, names: Sequence[str]) -> "Echoes | None":
        """The channels that could be ranges, without the readings at either end of their scale."""
        chain, travel, found = timeline.chain, timeline.travel, {}
        for name, column in zip(names, chain.columns(names), strict=True):
            values = chain.samples[:, column].astype(float)
            rows = fresh(values[:, None], np.flatnonzero(np.isfinite(values) & (travel < _LONGEST)))
            rows = rows[np.diff(travel[rows] // _SPACING, prepend=-1) > 0]
            if len(rows) < FEWEST_SAMPLES or np.median(np.diff(travel[rows])) > _SWEEP:
                continue
            seen = values[rows]
            rows = rows[(seen > seen.min()) & (seen < seen.max())]
            if seen.min() >= 0 and len(rows) >= FEWEST_SAMPLES and seen.std() > 0.1 * seen.mean():
                found[name] = rows, values[rows]
        if len(found) < 2:
            return None
        rows, ranges = map(np.concatenate, zip(*found.values(), strict=True))
        beams = np.repeat(np.arange(len(found)), [len(own) for own, _ in found.values()])
        return cls(tuple(found), beams, ranges / np.median(ranges), rows)

    def sweeps(self, timeline: Timeline) -> Array:
        """Triples of one beam's samples, the middle one last, over which its range has no jump."""
        run = self.beams * len(timeline.segments) + timeline.chain.segment_of(self.rows)
        along = timeline.travel[self.rows] + 2 * timeline.travel[-1] * self.beams
        middle = np.arange(len(along))
        first, last = (
            np.searchsorted(along, along + side * _SWEEP - _SPACING / 2).clip(max=len(along) - 1)
            for side in (-1, 1)
        )
        jumps = np.r_[0, np.abs(np.diff(np.log(self.ranges))) > 0.25].cumsum()
        sound = (run[first] == run[last]) & (jumps[first] == jumps[last])
        sound &= (first < middle) & (middle < last) & (along[last] - along[first] < 3 * _SWEEP)
        return np.array([first, last, middle])[:, sound]


def first_guess(echoes: Echoes, sweeps: Array, totals: Array) -> tuple[Array, Array] | None:
    """The planar matrix of two inputs, and the bearings, under which most sweeps are straight.

    ``totals`` holds the summed inputs at each row.
    """
    count = len(echoes.channels)
    picks = [np.flatnonzero(echoes.beams[sweeps[2]] == beam) for beam in range(count)]
    if min(map(len, picks)) < FEWEST_SAMPLES / 5:
        return None
    picks = [own[np.linspace(0, len(own) - 1, _SWEEPS_A_BEAM).astype(int)] for own in picks]
    sums, ranges = totals[echoes.rows[sweeps[:, picks]]], echoes.ranges[sweeps[:, picks]]
    moves, ranges = sums[:2] - sums[2], ranges.astype(np.float32)

    def fits(rows: Array, beams: slice, bearings: Array) -> Array:
        """``(turn rows, step lengths, beams, bearings)``."""
        angles, ahead = (np.moveaxis(moves[:, beams] @ r.T, 3, 0) for r in (rows, _straight(rows)))
        shifts, ends = ahead * turns.phasors(angles / 2), ranges[:2, beams] * turns.phasors(angles)
        parts = np.array([shifts.real, shifts.imag, ends.real, ends.imag], np.float32)
        ways = (_STEPS[:, None] * np.exp(-1j * bearings)).astype(np.complex64)
        return _straightness(parts.transpose(1, 3, 2, 0, 4).copy(), ranges[2, beams].copy(), ways)

    def merit(rows: Array) -> Array:
        table = fits(rows, slice(None, None, -(-count // 6)), np.linspace(0, 2 * np.pi, 12, False))
        return table.max(axis=3).sum(axis=2).max(axis=1)

    turn = turns.scan(merit, 2, 700, 1, np.random.default_rng(0), children=2)
    bearings = np.linspace(-np.pi, np.pi, 48, False)
    table = fits(turn, slice(None), bearings)[0]
    step = table.max(axis=2).sum(axis=1).argmax()
    matrix = np.array([_STEPS[step] * _straight(turn)[0], [0, 0], turn[0]])
    return matrix, bearings[table[step].argmax(axis=1)]


def _straight(rows: Array) -> Array:
    return rows[:, ::-1] * [1, -1] / np.linalg.norm(rows, axis=1, keepdims=True)


@compiled
def _straightness(parts: Array, ranges: Array, ways: Array) -> Array:
    """How many middle samples end on the line through their neighbours' ends.

    ``parts`` is ``(turn rows, beams, 2 neighbours, 4, sweeps)``: the neighbour's shift and its
    beam, as seen along the middle beam. ``ways`` scales and turns the shifts.
    """
    fits = np.zeros((len(parts), len(ways), parts.shape[1], ways.shape[1]), np.float32)
    width, tiny = np.float32(0.015**2), np.float32(1e-12)
    for k, step, beam, way in np.ndindex(fits.shape):
        a, b = parts[k, beam, 0], parts[k, beam, 1]
        cos, sin, total = ways[step, way].real, ways[step, way].imag, np.float32(0)
        for n in range(ranges.shape[1]):
            ax, ay = (
                a[0, n] * cos - a[1, n] * sin + a[2, n],
                a[0, n] * sin + a[1, n] * cos + a[3, n],
            )
            bx, by = (
                b[0, n] * cos - b[1, n] * sin + b[2, n],
                b[0, n] * sin + b[1, n] * cos + b[3, n],
            )
            across = width * (by - ay) * (by - ay) + tiny
            miss = ax * by - bx * ay - ranges[beam, n] * (by - ay)
            total += across / (across + miss * miss)
        fits[k, step, beam, way] = total
    return fits

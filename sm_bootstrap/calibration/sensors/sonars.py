"""The track of a few channels that turn out to be range beams, in any unit and at any bearings.

Beam ``c`` ends at ``place + (range + rim) exp(i (heading + bearing_c))``. A beam's sweep marks a
piece of wall, which another beam meets a little later. The path is bent until they agree, as a
scan matcher would bend it. They keep agreeing only if the channels are ranges.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial import KDTree

from sm_bootstrap.calibration.motion import chords
from sm_bootstrap.calibration.problem import Device, Term
from sm_bootstrap.calibration.sensors.activity import activity_offset, carried
from sm_bootstrap.calibration.sensors.echoes import FEWEST_SAMPLES, Echoes, first_guess
from sm_bootstrap.calibration.sensors.tracks import Unused, track_term
from sm_bootstrap.calibration.terms.relative import Track
from sm_bootstrap.calibration.thresholds import BEAM_MODEL, WALLS_MET
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.rows import thinned

_MOST_BEAMS, _MOST_ENDS = 24, 5000
#: The steps between a wall and an end that meets it.
_YOUNG, _OLD = (1.0, 4.0), (4.0, 16.0)
#: In usual ranges: the length of a piece of wall, and how near an end must come in the end.
_PIECES, _GATE = (0.08, 0.8), 0.15
#: The ages that are matched, the multiple of the gate, and whether the path may bend.
_ROUNDS = [
    *(((_YOUNG,), gate, False) for gate in (2.5, 2.5, 2, 2, 1.5)),
    ((_YOUNG, _OLD), 2, False),
    *(((_YOUNG, _OLD), gate, True) for gate in (2, 2, 1.5, 1.5, 1, 1)),
]
_PASSES = 4
#: The path bends at one knot a step, by about this share of its usual turn and travel.
_BEND = 0.05
#: Seconds before and after. Inputs at three delays stand for any slow response of the motors.
_DELAY = 0.3


def sonar_term(timeline: Timeline, names: Sequence[str]) -> Term | Unused | None:
    """The first guess knows only robots with two inputs."""
    echoes = Echoes.among(timeline, names) if len(names) <= _MOST_BEAMS else None
    if timeline.rank != 2 or echoes is None:
        return None
    stamps, offset = (
        timeline.clock[: echoes.rows.max() + 1],
        activity_offset(timeline, echoes.channels),
    )
    times, lost = stamps - offset, carried(timeline, echoes.channels, offset)
    delays = np.array([0, -_DELAY, _DELAY][: 3 if timeline.timed else 1])
    totals = timeline.totals(timeline.inputs).at(times[:, None] - delays)
    totals[:, 1:] -= totals[:, :1]
    sweeps = echoes.sweeps(timeline)
    if (guess := first_guess(echoes, sweeps, totals[:, 0])) is None:
        return None
    sums = totals.reshape(len(times), -1)
    if timeline.steering:
        sums = np.hstack([sums, timeline.totals(timeline.regressors).at(times)])
    signals = np.diff(sums, axis=0, prepend=sums[:1])
    matrix = np.pad(guess[0], ((0, 0), (0, signals.shape[1] - 2)))
    travel = np.linalg.norm(signals[:, :2], axis=1).cumsum()
    scene = _Scene(echoes, signals, travel, matrix, guess[1], np.zeros((int(travel[-1]) + 1, 2)))
    cuts = timeline.segment_at(stamps) + np.searchsorted(lost.ravel(), stamps)
    apart = travel + 100 * _OLD[1] * cuts
    if (settled := _settled(scene, sweeps, apart)) is None:
        return None
    scene, families = settled
    # Each beam has to bear the others out: one at a wrong bearing would bias the whole path.
    matches = np.hstack(families)
    wall, end = echoes.beams[matches[2:]]
    shared = [(wall == beam) ^ (end == beam) for beam in range(len(scene.bearings))]
    for some in (*families, *(matches[:, kept] for kept in shared if kept.any())):
        if np.mean(np.abs(scene.misses(some)) < _GATE / 5) < WALLS_MET:
            return None
    floor = float(np.hypot(BEAM_MODEL, scene.doubt(matches)))
    device = Device(
        ",".join(echoes.channels), "beams", echoes.channels, "pose", floor, smoothed=True
    )
    places, headings = scene.poses
    return track_term(device, Track(stamps, headings, places, lost=lost), timeline, True)


def _settled(scene: "_Scene", sweeps: Array, travel: Array) -> tuple["_Scene", list[Array]] | None:
    """The scene that another pass leaves as it is, with its matches by age.

    Matches hold a path back, so one that is still far off creeps, and looks as if it fitted.
    """
    for count in range(_PASSES):
        before = np.diff(scene.poses[1])
        scene = replace(scene, bends=0 * scene.bends)
        for ages, gate, bends in _ROUNDS:
            families = [scene.met(sweeps, travel, age, gate * _GATE) for age in ages]
            if min(family.shape[1] for family in families) < FEWEST_SAMPLES:
                return None
            for _ in range(2):
                scene = scene.improved(np.hstack(families), bends)
        growth = np.diff(scene.poses[1]) @ before / (before @ before)
        if count and abs(growth - 1) < BEAM_MODEL:
            return scene, families
    return None


@dataclass(frozen=True, eq=False)
class _Scene:
    echoes: Echoes
    #: For each row: what the matrix multiplies, and the steps up to it.
    signals: Array
    travel: Array
    matrix: Array
    bearings: Array
    #: For each knot, the travel along x and the turn that are added in each step.
    bends: Array
    #: How far from their common centre the beams start.
    rim: float = 0.0

    @cached_property
    def poses(self) -> tuple[Array, Array]:
        twists = self.signals @ self.matrix.T
        twists[:, [0, 2]] += self.bends[self.travel.astype(int)] * self._lengths[:, None]
        headings = twists[:, 2].cumsum()
        return chords(twists, headings - twists[:, 2]).cumsum(), headings

    @cached_property
    def _lengths(self) -> Array:
        return np.diff(self.travel, prepend=0)

    @cached_property
    def _rays(self) -> tuple[Array, Array]:
        """The end and the direction of each sample."""
        (places, headings), echoes = self.poses, self.echoes
        directions = np.exp(1j * (headings[echoes.rows] + self.bearings[echoes.beams]))
        return places[echoes.rows] + (echoes.ranges + self.rim) * directions, directions

    def misses(self, matches: Array) -> Array:
        """How far each end lies beyond its wall. The rows are a sweep's three samples, and it."""
        ends = self._rays[0]
        return ((ends[matches[3]] - ends[matches[0]]) * self._across(matches)).real

    def _across(self, matches: Array) -> Array:
        """Takes a shift of an end to the change of its miss, which is measured along its beam."""
        ends, directions = self._rays
        normal = 1j * (ends[matches[1]] - ends[matches[0]]).conj()
        slant = (directions[matches[3]] * normal).real
        return normal / np.copysign(np.hypot(slant, 0.05 * abs(normal) + 1e-9), slant)

    def met(self, sweeps: Array, travel: Array, ages: tuple[float, float], gate: float) -> Array:
        """Matches of ends with the nearest straight piece of wall that is so many steps older."""
        (ends, directions), when = self._rays, travel[self.echoes.rows]
        lengths, bent = (
            np.abs(np.diff(ends[sweeps[:2]], axis=0)[0]),
            self.misses(sweeps[[0, 1, 2, 2]]),
        )
        straight = np.abs(bent) < 3 * np.median(np.abs(bent))
        walls = sweeps[:, (lengths > _PIECES[0]) & (lengths < _PIECES[1]) & straight]
        if not walls.size:
            return walls

        def spots(samples: Array, age: float) -> Array:
            """With time as a third axis, on which the span of ages is as long as the gate."""
            times = (when[samples] - age) * gate / np.ptp(ages)
            return np.column_stack([ends[samples].real, ends[samples].imag, times])

        targets, tree = thinned(np.arange(len(ends)), _MOST_ENDS), KDTree(spots(walls[2], 0))
        apart, nearest = tree.query(spots(targets, sum(ages) / 2), 4, distance_upper_bound=2 * gate)
        rows, ranks = np.nonzero(np.isfinite(apart))
        matches = np.vstack([walls[:, nearest[rows, ranks]], targets[rows]])
        first, second, _, end = ends[matches]
        along, age = ((end - first) / (second - first)).real, np.diff(when[matches[2:]], axis=0)[0]
        fits = (np.abs(along - 0.5) < 0.6) & (age > ages[0]) & (age < ages[1])
        fits &= np.abs(np.sin(np.angle(directions[matches[3]] / (second - first)))) > 0.5
        fits &= np.abs(self.misses(matches)) < gate
        return matches[:, fits][:, np.unique(rows[fits], return_index=True)[1]]

    def improved(self, matches: Array, bends: bool) -> "_Scene":
        """After one robust Gauss-Newton step."""
        step = self._step(*self._rows(matches, bends), bends)[0]
        ends = np.cumsum([self.matrix.size, len(self.bearings), 1])
        matrix, bearings, rim, more = np.split(step, ends)
        return replace(
            self,
            matrix=self.matrix + matrix.reshape(3, -1),
            bearings=self.bearings + bearings,
            rim=max(self.rim + float(rim[0]), 0.0),
            bends=self.bends + more.reshape(-1, 2) if bends else self.bends,
        )

    def doubt(self, matches: Array) -> float:
        """The relative error that all turns share: by the noise, and by leaving out each beam."""
        slopes, misses = self._rows(matches, True)
        turns = self.signals[:, :2] @ self.matrix[2, :2]
        by_knot = np.bincount(self.travel.astype(int), turns * self._lengths)
        scale = np.zeros(slopes.shape[1])
        scale[2 * self.matrix.shape[1] : self.matrix.size] = turns @ self.signals
        scale[-self.bends.size + 1 :: 2] = by_knot
        scale /= turns @ turns
        step, factor = self._step(slopes, misses, True)
        beams, shifts = self.echoes.beams[matches[2:]], []
        for beam in range(0, len(self.bearings), -(-len(self.bearings) // 6)):
            kept = np.flatnonzero((beams != beam).all(axis=0))
            shifts.append(scale @ (self._step(slopes[kept], misses[kept], True)[0] - step))
        return float(np.sqrt(scale @ cho_solve(factor, scale) + np.mean(np.square(shifts))))

    def _rows(self, matches: Array, bends: bool) -> tuple[sparse.csr_array, Array]:
        """The slopes and the misses, weighted for Student-t errors."""
        misses = self.misses(matches)
        size = max(1.5 * np.median(np.abs(misses)), 1e-3)
        # Neighbouring ends share their wall and its noise, so each counts for a third.
        roots = np.sqrt(4 / (3 * size**2 + misses**2) / 3)
        parts = [
            sparse.csr_array(self._by_whole(matches)),
            *([self._by_knots(matches)] if bends else []),
        ]
        return sparse.csr_array(sparse.diags(roots) @ sparse.hstack(parts)), roots * misses

    def _step(self, slopes: sparse.csr_array, misses: Array, bends: bool) -> tuple[Array, Any]:
        """The step under the priors, and the Cholesky factor of its normal equations."""
        usual, width = np.linalg.norm(self.matrix[[0, 2], :2], axis=1), self.matrix.shape[1]
        # The delays and the rim are details, which would only mislead a path that is still wrong.
        delayed, detail = np.arange(width) >= 2, 1 if bends else 1e-3
        bend = np.maximum(_BEND * usual, 1.5 * self.bends.std(axis=0)) + 0 * self.bends
        priors: list[tuple[Array | float, Array | float]] = [
            (np.outer(usual[[0, 0, 1]], np.where(delayed, 0.2 * detail, 1)), self.matrix * delayed),
            (0.5 + 0 * self.bearings, 0 * self.bearings),
            (0.02 * detail, self.rim),
            *[(bend, self.bends)] * bends,
        ]
        spreads, values = (np.concatenate([np.ravel(pair[k]) for pair in priors]) for k in (0, 1))
        # Turning all bearings one way and the travel the other changes nothing, so x stays ahead.
        sideways = np.zeros(len(spreads))
        sideways[width : width + 2] = 1e3 * self.matrix[2, 1::-1] * [1, -1] / usual.prod()
        normal = (slopes.T @ slopes).toarray() + np.diag(spreads**-2) + np.outer(sideways, sideways)
        factor = cho_factor(normal, check_finite=False)
        return cho_solve(factor, -slopes.T @ misses - values / spreads**2), factor

    def _points(self, matches: Array) -> Iterator[tuple[Array, Array]]:
        """The three samples that a miss rests on, each with the slope by a shift of its end."""
        first, second, _, end = self._rays[0][matches]
        along, across = ((end - first) / (second - first)).real, self._across(matches)
        yield from zip(matches[[0, 1, 3]], across * [along - 1, -along, 1 + 0 * along], strict=True)

    def _by_twists(self, matches: Array, signal: Array, edges: Array) -> Array:
        """The misses' slopes by a twist along each of three axes, between each two ``edges``."""
        (places, headings), slopes = self.poses, np.zeros((3, len(edges), edges.shape[1] - 1))
        sums = np.array([signal * np.exp(1j * headings), signal, signal * places]).cumsum(axis=1)
        for samples, across in list(self._points(matches))[1:]:  # All of it is after the first.
            shift, turn, moment = np.diff(
                sums[:, np.minimum(edges, self.echoes.rows[samples, None])]
            )
            swing = 1j * (self._rays[0][samples, None] * turn - moment)
            slopes += (np.array([shift, 1j * shift, swing]) * across[:, None]).real
        return slopes

    def _by_whole(self, matches: Array) -> Array:
        """The misses' slopes by the matrix, the bearings and the rim."""
        echoes, count = self.echoes, matches.shape[1]
        edges = np.column_stack([echoes.rows[matches[0]], np.full(count, len(self.travel) - 1)])
        by_matrix = [self._by_twists(matches, signal, edges)[..., 0] for signal in self.signals.T]
        by_beams = np.zeros((count, len(self.bearings) + 1))
        for samples, across in self._points(matches):
            outward, lengths = self._rays[1][samples] * across, echoes.ranges[samples] + self.rim
            by_beams[np.arange(count), echoes.beams[samples]] -= lengths * outward.imag
            by_beams[:, -1] += outward.real
        return np.hstack([np.transpose(by_matrix, (2, 1, 0)).reshape(count, -1), by_beams])

    def _by_knots(self, matches: Array) -> sparse.csr_array:
        first, count = self.echoes.rows[matches[0], None], len(self.bends)
        knots = (self.travel[first].astype(int) + np.arange(int(_OLD[1]) + 4)).clip(max=count)
        edges = np.maximum((np.searchsorted(self.travel, np.arange(count + 1)) - 1)[knots], first)
        slopes = self._by_twists(matches, self._lengths, edges)[[0, 2]]
        axis, row, place = np.nonzero(slopes)
        entries = slopes[axis, row, place], (row, 2 * knots[row, place] + axis)
        return sparse.csr_array(entries, shape=(matches.shape[1], self.bends.size))

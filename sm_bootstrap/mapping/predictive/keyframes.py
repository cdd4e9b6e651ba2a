"""What gets scored: keyframes, spaced by how fast the samples change, in neutral units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.mapping.predictive.course import NO_AXES, Course
from sm_bootstrap.mapping.predictive.driving import driven_combinations, persistence, spaced
from sm_bootstrap.mapping.predictive.readings import readings_of, steadiness
from sm_bootstrap.sensing.scores import normal_scores

#: Bounds on the number of keyframes. Busy samples call for plenty; only busy motors for more.
_FEWEST, _PLENTY, _MOST = 300, 1200, 200_000
#: Rows between keyframes are merged into this many steps.
_SUBSTEPS = 3


@dataclass(frozen=True, eq=False)
class Stream:
    """Channels that are sampled together."""

    #: Tells the streams of one chain apart.
    key: int
    #: The row of the course and of the chain for each sample.
    rows: Array
    chain_rows: Array
    #: For each sample, the index of the first one in its segment.
    first: Array
    #: ``(channels, samples)``: normal scores, and the values as logged (None once reduced).
    values: Array
    raw: Array | None = None
    #: True for the stream that says whether each step was blocked.
    binary: bool = False

    @cached_property
    def tied(self) -> Array:
        """The share of each channel's variance that ties hide."""
        return (1 - self.values.var(axis=1)).clip(0)

    @cached_property
    def worth(self) -> float:
        """Its samples, by how much each foretells the next. A fast sensor may be all noise."""
        alike = np.mean(self.values[:, 1:] * self.values[:, :-1], axis=1).clip(0).max()
        return len(self.rows) * float(min(alike, 0.3) ** 2 + 1e-6)

    def before(self, row: int) -> "Stream":
        kept = slice(int(np.searchsorted(self.rows, row)))
        return replace(
            self,
            rows=self.rows[kept],
            chain_rows=self.chain_rows[kept],
            first=self.first[kept],
            values=np.ascontiguousarray(self.values[:, kept]),
            raw=None if self.raw is None else self.raw[:, kept],
        )


@dataclass(frozen=True, eq=False)
class Keyframes:
    course: Course
    streams: tuple[Stream, ...]
    #: Takes an input to a step of the course. It has one row per input combination driven.
    effort: Array
    #: The way back: its columns are the inputs that the robot was driven with for unit steps.
    driven: Array
    #: The chain row at which each row of the course ends.
    chain_rows: Array

    @property
    def rank(self) -> int:
        return len(self.effort)

    @cached_property
    def totals(self) -> Array:
        """The steps summed up to each row of the course, without the spurs."""
        return (self.course.steps * ~self._spurs[:, None]).cumsum(axis=0)

    @property
    def _spurs(self) -> Array:
        return np.diff(self.chain_rows, prepend=-1) == 0

    @cached_property
    def travel(self) -> Array:
        """The number of keyframe steps up to each row of the course."""
        return np.linalg.norm(self.course.steps, axis=1).cumsum()

    def head(self, keyframes: float) -> "Keyframes":
        """The first part of the course, about so many keyframes long."""
        # A sensor may start late, so it also has to reach some way into the fullest stream.
        fullest = max(
            (stream.rows for stream in self.streams if not stream.binary), key=len, default=[0]
        )
        sampled = fullest[min(int(keyframes / 4), len(fullest) - 1)]
        stop = (
            max(int(np.searchsorted(self.travel, self.travel[fullest[0]] + keyframes)), sampled) + 1
        )
        course = Course(self.course.steps[:stop], self.course.parents[:stop])
        streams = tuple(s.before(stop) for s in self.streams if s.rows[1] < stop)
        return replace(self, course=course, streams=streams, chain_rows=self.chain_rows[:stop])

    def lighter(self, samples: int) -> "Keyframes":
        """Only the most telling streams of sensors, until they hold so many samples."""
        sensors = sorted((s for s in self.streams if not s.binary), key=lambda s: -s.worth)
        sensors = sensors or list(self.streams)
        held = np.cumsum([len(stream.rows) for stream in sensors])
        return replace(self, streams=tuple(sensors[: np.searchsorted(held, samples) + 1]))

    def with_steps(self, steps: Array) -> "Keyframes":
        """The same keyframes, reached by other inputs: one row for each row of the chain."""
        moves = self.steps_to(steps.cumsum(axis=0)[self.chain_rows])
        return replace(self, course=Course(moves, self.course.parents))

    def steps_to(self, totals: Array) -> Array:
        """The steps of the course, from the sum of other inputs at each of its rows."""
        moves = np.diff(totals, axis=0, prepend=totals[:1]) @ self.effort.T
        moves[self._spurs] = self.course.steps[self._spurs]
        moves[self.course.parents < 0] = 0
        return moves


def select_keyframes(chain: Chain) -> Keyframes:
    steps = chain.steps
    driven = driven_combinations(steps)
    effort = np.linalg.pinv(driven)
    if not driven.size:
        return Keyframes(
            Course(np.zeros((1, 0)), np.array([-1])), (), effort, driven, np.array([0])
        )
    travel = np.linalg.norm(steps @ effort.T, axis=1).cumsum()

    lags = travel[-1] / np.geomspace(np.clip(3 * len(chain), 2 * _FEWEST, _MOST), _FEWEST, 25)
    longest = persistence(steps @ effort.T, travel, lags)
    sets = readings_of(chain.samples, travel, min(longest, travel[-1] / _PLENTY) / _SUBSTEPS)
    spacing = min(max(steadiness(sets, travel, lags), travel[-1] / _PLENTY), longest)
    marks = spaced(travel, spacing)
    unit = travel[-1] / len(marks)
    effort, driven = effort / unit, driven * unit

    picks = [spaced(travel[readings.rows], spacing) for readings in sets]
    sampled = [readings.rows[pick] for readings, pick in zip(sets, picks, strict=True)]
    course, chain_rows = _course(
        chain, effort, [marks, spaced(travel, spacing / _SUBSTEPS), *sampled]
    )
    generic, _ = course.fold(np.random.default_rng(0).normal(size=(6, len(effort))), NO_AXES)

    def stream(key: int, at: Array, values: Array, raw: Array | None, binary: bool) -> Stream:
        segment = chain.segment_of(at)
        rows = np.searchsorted(chain_rows, at, "right" if binary else "left") - binary
        # Retracing brings back the same pose under every matrix. If it brings back the very same
        # sample too, that says nothing, yet it would be the best predicted of all.
        visits = np.c_[segment, generic[rows, :7].round(6), values.round(2)] + 0.0
        new = np.sort(np.unique(visits, axis=0, return_index=True)[1])
        first = np.searchsorted(segment[new], segment[new])
        scores, raw = np.ascontiguousarray(values[new].T), None if raw is None else raw[new].T
        return Stream(key, rows[new], at[new], first, scores, raw, binary)

    streams = []
    for key, (readings, pick, at) in enumerate(zip(sets, picks, sampled, strict=True)):
        values = readings.values[pick]
        scores = np.nan_to_num(normal_scores(values))
        streams.append(stream(key, at, scores, values if readings.as_logged else None, False))
    blocked = chain_rows[1:][np.diff(chain_rows) == 0]
    if 0 < len(blocked) < len(at := np.union1d(marks, blocked)):
        hits = np.isin(at, blocked)[:, None]
        streams.append(stream(len(sets), at, (hits - hits.mean()) / hits.std(), None, True))
    useful = tuple(each for each in streams if len(each.rows) > 1)
    return Keyframes(course, useful, effort, driven, chain_rows)


def _course(chain: Chain, effort: Array, needed: list[Array]) -> tuple[Course, Array]:
    """The course that stops at the ``needed`` rows of the chain, and the chain row of each stop."""
    blocked, rest = np.empty(0, int), np.empty((0, len(effort)))
    if chain.blocked is not None and chain.scheduled is not None:
        blocked = np.setdiff1d(np.flatnonzero(chain.blocked), chain.starts)
        rest = (chain.scheduled[blocked] - chain.inputs[blocked]) @ effort.T
    ends = np.array([*chain.starts[1:], len(chain)]) - 1
    rows = np.unique(np.concatenate([*needed, blocked, chain.starts, ends]))
    # Each blocked step is followed by its spur, so the row after that continues from two back.
    spurs = np.searchsorted(rows, blocked) + 1
    moves = np.insert(_merged(chain.steps, rows) @ effort.T, spurs, rest, axis=0)
    chain_rows = np.insert(rows, spurs, blocked)
    parents = np.array(np.searchsorted(chain_rows, np.r_[-1, chain_rows[:-1]]))
    parents[np.searchsorted(chain_rows, chain.starts)] = -1
    return Course(moves, parents), chain_rows


def _merged(steps: Array, rows: Array) -> Array:
    return np.diff(steps.cumsum(axis=0)[rows], axis=0, prepend=steps[:1])

"""What gets scored: keyframes, spaced by how fast the samples change, in neutral units."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
from scipy.sparse.linalg import svds

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.mapping.predictive.course import NO_AXES, Course
from sm_bootstrap.sensing.scores import normal_scores

#: A sensor with more channels than ``_WIDE`` is reduced to its first ``_COMPONENTS`` components.
_WIDE, _COMPONENTS = 12, 8
#: With more patterns of blanks than this, blanks are scattered through one wide sensor.
_MOST_STREAMS = 24
_FEWEST_SAMPLES = 8
#: Bounds on the number of keyframes. Only busy motors, not busy samples, call for more than plenty.
_FEWEST, _PLENTY, _MOST = 300, 1200, 200_000
#: The most cells of a wide sensor that are ranked.
_MOST_CELLS = 3_000_000
#: The share of its variance by which the samples change from one keyframe to the next.
_CHANGE = 0.1
_STRAIGHT = 0.8
#: Rows between keyframes are merged into this many steps.
_SUBSTEPS = 3
#: An input combination this much weaker than the strongest is rounding and slip, not driving.
_UNEXCITED = 0.03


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
        stop = int(np.searchsorted(self.travel, keyframes)) + 1
        course = Course(self.course.steps[:stop], self.course.parents[:stop])
        streams = tuple(s.before(stop) for s in self.streams if s.rows[1] < stop)
        return replace(self, course=course, streams=streams, chain_rows=self.chain_rows[:stop])

    def lighter(self, samples: int) -> "Keyframes":
        """Only the fullest streams of sensors, until they hold so many samples."""
        sensors = sorted((s for s in self.streams if not s.binary), key=lambda s: -len(s.rows))
        held = np.cumsum([len(stream.rows) for stream in sensors])
        return replace(self, streams=tuple(sensors[: np.searchsorted(held, samples) + 1]))

    def with_steps(self, steps: Array) -> "Keyframes":
        """The same keyframes, reached by other inputs: one row for each row of the chain."""
        moves = _merged(steps, self.chain_rows) @ self.effort.T
        moves[self._spurs] = self.course.steps[self._spurs]
        return replace(self, course=Course(moves, self.course.parents))


def select_keyframes(chain: Chain) -> Keyframes:
    steps = chain.steps
    effort, driven = _whitening(steps)
    if not len(effort):
        return Keyframes(Course(np.zeros((1, 0)), np.array([-1])), (), effort, driven, np.array([0]))
    travel = np.linalg.norm(steps @ effort.T, axis=1).cumsum()
    sensors = [_reduce(chain.samples, columns, travel) for columns in _sampled_together(chain)]
    sensors = [sensor for sensor in sensors if len(sensor[0]) >= _FEWEST_SAMPLES]
    lags = max(travel[-1], 1e-300) / np.geomspace(np.clip(3 * len(chain), 2 * _FEWEST, _MOST), _FEWEST, 25)
    spacing = min(_steady(sensors, travel, lags), _straight(steps @ effort.T, travel, lags))
    travel = travel / spacing

    marks = _spaced(np.arange(len(chain)), travel, 1.0)
    unit = max(travel[-1] * spacing, 1e-300) / len(marks)
    effort, driven = effort / unit, driven * unit
    picks = [_spaced(rows, travel, 1.0) for rows, _, _ in sensors]
    blocked = np.zeros(len(chain), bool) if chain.blocked is None else chain.blocked.astype(bool)
    ends = [rows[pick] for (rows, _, _), pick in zip(sensors, picks, strict=True)]
    ends += [_spaced(np.arange(len(chain)), travel, 1 / _SUBSTEPS), np.flatnonzero(blocked)]
    ends += [np.array(chain.starts), np.array([*chain.starts[1:], len(chain)]) - 1]
    rows = np.unique(np.concatenate(ends))
    moves = _merged(steps, rows) @ effort.T

    # Each blocked step is followed by its spur, so the row after that continues from two back.
    spurs = np.flatnonzero(blocked[rows]) if chain.scheduled is not None else np.empty(0, int)
    if len(spurs) and chain.scheduled is not None:
        rest = (chain.scheduled - chain.inputs)[rows[spurs]] @ effort.T
        moves = np.insert(moves, spurs + 1, rest, axis=0)
    chain_rows = np.insert(rows, spurs + 1, rows[spurs])
    parents = np.searchsorted(chain_rows, np.r_[-1, chain_rows[:-1]])
    parents[np.searchsorted(chain_rows, chain.starts)] = -1

    course = Course(moves, parents)
    generic = course.fold(np.random.default_rng(0).normal(size=(6, len(effort))), NO_AXES)[0]
    keys = count()

    def stream(at: Array, values: Array, raw: Array | None = None, binary: bool = False) -> Stream:
        segment = np.searchsorted(chain.starts, at, "right")
        on_course = np.searchsorted(chain_rows, at, "right" if binary else "left") - binary
        # Retracing brings back the same pose under every matrix. If it brings back the very same
        # sample too, that says nothing, yet it would be the best predicted of all.
        marks = np.c_[segment, generic[on_course, :7].round(6) + 0.0, values.round(2) + 0.0]
        new = np.sort(np.unique(marks, axis=0, return_index=True)[1])
        first = np.searchsorted(segment[new], segment[new])
        on_course, at, values, raw = (
            on_course[new],
            at[new],
            values[new],
            None if raw is None else raw[:, new],
        )
        return Stream(next(keys), on_course, at, first, np.ascontiguousarray(values.T), raw, binary)

    streams = [
        stream(at[pick], normal_scores(values[pick]), None if reduced else values[pick].T)
        for (at, values, reduced), pick in zip(sensors, picks, strict=True)
    ]
    at = np.union1d(np.intersect1d(marks, rows), rows[spurs])
    if 0 < len(spurs) < len(at):
        hits = blocked[at, None]
        streams.append(stream(at, (hits - hits.mean()) / hits.std(), binary=True))
    return Keyframes(
        course, tuple(s for s in streams if len(s.rows) > 1), effort, driven, chain_rows
    )


def _merged(steps: Array, rows: Array) -> Array:
    return np.diff(steps.cumsum(axis=0)[rows], axis=0, prepend=steps[:1])


def _whitening(steps: Array) -> tuple[Array, Array]:
    """Rows that turn the inputs into uncorrelated ones of equal size, and the way back."""
    # Sums over several rows, because at a high rate single rows are mostly encoder rounding.
    sums = np.add.reduceat(steps, np.arange(0, len(steps), max(1, len(steps) // 500)))
    size = np.abs(sums).max(axis=0, initial=0)
    series, strength, directions = np.linalg.svd(
        sums / np.where(size > 0, size, 1), full_matrices=False
    )
    share = strength / strength.max(initial=1e-300)
    # A weak combination that does not persist as the strongest does is rounding or jitter. One that
    # does persist is slip, unless it is the second: two wheels that mostly agree still steer.
    persistence = (series[1:] * series[:-1]).sum(axis=0)
    persists = persistence > persistence[:1] / 2 - 0.15
    least = np.where(np.arange(len(share)) < 2, 1e-7, _UNEXCITED)
    kept = share > np.where(persists, least, 3 * _UNEXCITED)
    driven = (directions[kept] * strength[kept, None] * size).T
    return np.linalg.pinv(driven), driven


def _sampled_together(chain: Chain) -> list[Array]:
    """The columns of each set of channels that have their blanks in the same rows."""
    patterns: dict[bytes, list[int]] = {}
    taken = np.packbits(chain.samples == chain.samples, axis=0)
    varies = np.fmax.reduce(chain.samples, axis=0) > np.fmin.reduce(chain.samples, axis=0)
    for column in np.flatnonzero(varies):
        patterns.setdefault(taken[:, column].tobytes(), []).append(column)
    sets = [np.array(patterns[pattern]) for pattern in sorted(patterns)]
    return sets if len(sets) <= _MOST_STREAMS else [np.flatnonzero(varies)]


def _reduce(samples: Array, columns: Array, travel: Array) -> tuple[Array, Array, bool]:
    """The rows at which a sensor was sampled while moving, its values, and whether reduced."""
    rows = np.flatnonzero((samples == samples)[:, columns].any(axis=1))
    most = min(_MOST, max(_MOST_CELLS // len(columns), 10 * _FEWEST))
    rows = rows[_spaced(rows, travel, travel[-1] / most)]
    values = samples[np.ix_(rows, columns)].astype(float)
    if len(columns) <= _WIDE or len(rows) <= _WIDE:
        return rows, values, False
    scores = np.nan_to_num(normal_scores(values))
    start = np.random.default_rng(0).normal(size=len(rows))
    start = start if len(rows) < len(columns) else start @ scores
    left, _, right = svds(scores - scores.mean(axis=0), _COMPONENTS, v0=start)
    # The spread of values across the sensor changes little as the robot turns, so it knows a place
    # from any side. Channels that fall where the others rise are turned over for it.
    aligned = scores * np.sign(right[-1])
    return rows, np.c_[left, np.quantile(aligned, [0.1, 0.3, 0.5, 0.7, 0.9], axis=1).T], True


def _spaced(rows: Array, travel: Array, spacing: float) -> Array:
    """The indices of those ``rows`` that are the first in their stretch of ``spacing``."""
    return np.unique(travel[rows] // max(spacing, 1e-300), return_index=True)[1]


def _steady(sensors: list[tuple[Array, Array, bool]], travel: Array, lags: Array) -> float:
    """The travel over which the samples change by ``_CHANGE`` of their variance."""
    changes = []
    for rows, values, _ in sensors:
        scores, at = np.nan_to_num(normal_scores(values)), travel[rows]
        for lag in lags:
            later = np.searchsorted(at, at + lag)
            pairs = np.flatnonzero(later < len(at))
            changes.append(np.square(scores[later[pairs]] - scores[pairs]).sum() / (2 * len(at)))
    channels = sum(values.shape[1] for _, values, _ in sensors)
    change = np.reshape(changes, (-1, len(lags))).sum(axis=0) / max(channels, 1)
    return float(max(lags[change < _CHANGE].max(initial=0), travel[-1] / _PLENTY))


def _straight(steps: Array, travel: Array, lags: Array) -> float:
    """The travel over which the motors keep doing the same thing: under one step of babbling."""
    ends = np.linspace(0, travel[-1], 1000) + np.r_[0, lags][:, None]
    totals = np.array([np.interp(ends, travel, total) for total in steps.cumsum(axis=0).T])
    net = np.linalg.norm(totals[:, 1:] - totals[:, :1], axis=0).mean(axis=1)
    # The net input grows with the lag while the motors persist, and with its root once they do not.
    power = np.gradient(np.log(net + 1e-300), np.log(lags))
    return float(lags[np.flatnonzero(power > _STRAIGHT).max(initial=0)])

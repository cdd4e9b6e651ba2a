"""Cutting inputs and readings, already on one time line, into rows."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from sm_bootstrap.common import Array
from sm_bootstrap.logs.topics.measurements import Measurements
from sm_bootstrap.logs.topics.tracks import Reading, Readings, Track

#: Between samples further apart than this, rows without a sample keep the order of the motions.
_LONGEST_STEP = 0.25
_FILLER_STEP = 0.1
#: Seconds that a row waits for something it cannot do without, such as feedback.
_LONG_WAIT = 30.0


@dataclass(slots=True)
class Row:
    """One row of a chain. ``Assembler.chain`` turns a run of them into arrays."""

    time: float
    inputs: dict[str, float]
    #: The message that each sensor contributed, in the form that its reader gave.
    samples: dict[str, Any] = field(default_factory=dict)
    starts_segment: bool = False
    steering: float = 0.0
    #: Only the mapper knows this, from the gate.
    scheduled: dict[str, float] | None = None
    blocked: bool = False
    #: The stamp of each sample.
    stamps: dict[str, float] = field(default_factory=dict)
    #: For each sensor with readings of its own, those since the row before: time, then values.
    readings: dict[str, Array] = field(default_factory=dict)
    #: The steps that are known of the other accounts of the motion, by account and input.
    others: dict[tuple[str, str], float] = field(default_factory=dict)
    #: Each steering knuckle's reading from the middle of the step.
    knuckles: dict[str, Reading] = field(default_factory=dict)


class Pairing:
    """Rows stand at the times of the leading sensor's samples.

    A row is made once every other topic has reached its time, so the order of arrival between
    topics does not matter. A topic that stays silent for ``patience`` seconds is not waited for.
    """

    def __init__(self, leader: str, shortest_step: float, patience: float) -> None:
        self.leader = leader
        self.inputs: dict[str, Track] = {}
        self.sensors: dict[str, Readings] = {}
        self.steering: Readings | None = None
        self.knuckles: dict[str, Readings] = {}
        self.measurements: dict[str, Measurements] = {}
        #: The tracks of each other account of the motion. No row depends on them.
        self.others: dict[str, dict[str, Track]] = {}
        self._other_totals: dict[tuple[str, str], tuple[float, int] | None] = {}
        self._shortest_step, self._patience = shortest_step, patience
        self._samples: deque[Reading] = deque()
        self._latest = Reading(-math.inf, math.inf, None)
        #: The times of the last row, and of the one that began its segment.
        self._time = self._began = -math.inf
        self._totals: dict[str, tuple[float, int]] | None = None
        #: Samples left out because the motion at their time is unknown.
        self.unplaced = 0

    def add_sample(self, sample: Reading) -> None:
        if sample.time - self._latest.time >= self._shortest_step and sample.time > self._time:
            self._samples.append(sample)
            self._latest = sample

    def rows(self, now: float) -> list[Row]:
        """The rows that are complete at receive time ``now``; with infinity, all that are left."""
        rows = []
        while (sample := self._next(now)) and self._is_complete(sample, now):
            if self._samples and sample is self._samples[0]:
                self._samples.popleft()
            if row := self._row(sample):
                rows.append(row)
        return rows

    def _next(self, now: float) -> Reading | None:
        """The next sample, or an empty one at a motor message if that sample is long in coming."""
        if self._samples:
            sample = self._samples[0]
            if sample.time - self._time <= _LONGEST_STEP or self._time == -math.inf:
                return sample
            limit = sample.time - _FILLER_STEP / 2
        elif now - self._latest.received > _LONG_WAIT + self._patience and now < math.inf:
            sample, limit = None, math.inf
        else:
            return None
        after = self._time + max(_FILLER_STEP, self._shortest_step) - 1e-6
        time = min((track.knot_from(after) for track in self.inputs.values()), default=math.inf)
        if time >= limit:
            return sample
        source = sample or self._latest
        return Reading(time, source.received, None, sample is None or sample.after_gap)

    def _is_complete(self, sample: Reading, now: float) -> bool:
        waited, time = now - sample.received, sample.time
        if now == math.inf or waited > _LONG_WAIT + self._patience:
            return True
        commands_due = waited > self._patience
        # A clock that advances in large steps must not end the wait before the sensor moves on.
        overdue = commands_due and self._latest.time > time
        heard = overdue and any(track.covers(time) for track in self.inputs.values())
        for track in self.inputs.values():
            idle = heard and bool(track.knots) and not track.moved
            if not (track.covers(time) or (commands_due if track.held else idle)):
                return False
        others = [*self.sensors.values(), *filter(None, [self.steering])]
        tracks = (track for account in self.others.values() for track in account.values())
        return bool(self.inputs) and (
            overdue
            or (
                all(other.latest >= time for other in others)
                and all(t.covers(time) for t in tracks)
            )
        )

    def _row(self, sample: Reading) -> Row | None:
        time, interval = sample.time, sample.time - self._time
        self._time = time
        # A joint that was announced once and never moved does not hold up those that report.
        heard = any(track.covers(time) for track in self.inputs.values())
        totals = {name: track.at(time, heard) for name, track in self.inputs.items()}
        known = {name: total for name, total in totals.items() if total}
        span = min(max(interval, 0.02), _LONGEST_STEP)
        readings = {name: other.take(time, span) for name, other in self.sensors.items()}
        if sample.value is not None:
            readings[self.leader] = sample
        taken = {name: reading for name, reading in readings.items() if reading}
        others = self._other_steps(time)
        steering = self.steering and self.steering.nearest(time - span / 2)
        before, self._totals = self._totals, known
        if not known or len(known) < len(totals) or (self.steering and not steering):
            self.unplaced += sample.value is not None
            self._totals = None
            return None

        # When motors and sensor fall silent together, the recording itself was interrupted.
        interrupted = sample.after_gap and interval > 2 * _LONGEST_STEP
        eras = {name: era for name, (_, era) in known.items()}
        if interrupted or before is None or eras != {name: e for name, (_, e) in before.items()}:
            before = known
        inputs = {name: total - before[name][0] for name, (total, _) in known.items()}
        samples = {name: reading.value for name, reading in taken.items()}
        row = Row(time, inputs, samples, before is known, steering.value if steering else 0.0)
        row.stamps = {name: reading.time for name, reading in taken.items()}
        row.others = others
        middles = {name: levels.nearest(time - span / 2) for name, levels in self.knuckles.items()}
        row.knuckles = {name: reading for name, reading in middles.items() if reading}
        self._began = time if row.starts_segment else self._began
        for name, measurements in self.measurements.items():
            if (measured := measurements.take(self._began, time)) is not None:
                row.readings[name] = measured
        return row

    def _other_steps(self, time: float) -> dict[tuple[str, str], float]:
        before = self._other_totals
        self._other_totals = {
            (account, name): track.at(time)
            for account, tracks in self.others.items()
            for name, track in tracks.items()
        }
        return {
            key: now[0] - then[0]
            for key, now in self._other_totals.items()
            if now and (then := before.get(key)) and then[1] == now[1]
        }

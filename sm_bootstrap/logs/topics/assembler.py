"""The one path from messages to a chain, for live topics and for bags."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sm_bootstrap.chain import Chain
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.counters import wrap_note
from sm_bootstrap.logs.topics.clocks import Clock, TimeLine
from sm_bootstrap.logs.topics.inputs import Inputs
from sm_bootstrap.logs.topics.messages import frame_of, header_stamp, type_name
from sm_bootstrap.logs.topics.pairing import Pairing, Row
from sm_bootstrap.logs.topics.ranges import Mounts
from sm_bootstrap.logs.topics.sensors import SensorReader, sensor_reader
from sm_bootstrap.logs.topics.tabulate import finished, tabulate
from sm_bootstrap.logs.topics.tracks import Reading, Readings

#: The most messages kept while the motors or the leading sensor have not been heard.
_BACKLOG = 20_000


class Assembler:
    """Takes messages from rclpy or rosbags, in any order between topics, and gives chain rows.

    ``inputs`` are topics, each optionally with the joints or axes wanted: ``"/odom:vx,wz"``. The
    first of ``sensors`` sets the rows' times, at least ``shortest_step`` seconds apart; without
    sensors each input message gives a row. ``steering`` is a joint or field of an input topic, or
    ``steering_topic`` is a topic of its own. Time and memory per message are constant.
    """

    def __init__(
        self,
        inputs: Sequence[str],
        sensors: Sequence[str],
        *,
        steering: str | None = None,
        steering_topic: str | None = None,
        input_kind: str | None = None,
        shortest_step: float = 0.0,
        patience: float = 0.5,
        use_stamps: bool = True,
    ) -> None:
        self._notes: dict[str, None] = {}
        self.inputs = Inputs(inputs, input_kind, steering, steering_topic)
        self._sensor_topics = list(sensors)
        #: The topics without which there is no row.
        self._essential = list(dict.fromkeys([*self.inputs.topics, *sensors[:1]]))
        self._topics = {*self._essential, *sensors, *filter(None, [steering_topic])}
        self._timing, self._use_stamps = (shortest_step, patience), use_stamps
        self._readers: dict[str, dict[str, SensorReader]] = {topic: {} for topic in sensors}
        self._frames: dict[str, str] = {}
        self._clocks: dict[tuple[str, object], Clock] = {}
        self._heard: set[str] = set()
        self._mounts = Mounts()
        self._backlog: deque[tuple[str, Any, float | None, float, Clock]] = deque(maxlen=_BACKLOG)
        self._unplaced = 0
        self._start()

    def add(self, topic: str, message: Any, received: float) -> list[Row]:
        """The rows that this message completes. ``received`` is in seconds."""
        try:
            if type_name(message) in ("TFMessage", "tfMessage"):
                self._mounts.add(message)
            return self._add(topic, message, received) if topic in self._topics else []
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"cannot use the {type_name(message)} on {topic}: {error}") from error

    def flush(self) -> list[Row]:
        """The rows that are still waiting, made with what there is."""
        return self._pairing.rows(math.inf)

    def waiting_for(self) -> list[str]:
        return sorted(self._topics - self._heard)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what was assumed or left out so far."""
        return (*self._notes, *(wrap_note(*wrap) for wrap in self.inputs.wraps().items()))

    @property
    def unplaced(self) -> int:
        """How many samples were left out because the motion at their time is unknown."""
        return self._unplaced + self._pairing.unplaced

    def chain(self, rows: Sequence[Row], whole: bool = True) -> Chain:
        """Any run of rows as a chain. Pieces, made with ``whole=False``, keep every column."""
        readers = {k: r for named in self._readers.values() for k, r in sorted(named.items())}
        chain = tabulate(rows, self.inputs, readers, self._mounts)
        chain = replace(chain, notes=self.notes)
        return finished(chain, self.inputs.named) if whole else chain

    def _note(self, sentence: str) -> None:
        self._notes[sentence] = None

    def _start(self) -> None:
        """Forget all times. They are compared afresh once the essential topics have spoken."""
        self._line: TimeLine | None = None
        self._firsts: dict[str, tuple[float | None, float]] = {}
        self._pairing = Pairing("".join(self._sensor_topics[:1]), *self._timing)
        self._pairing.sensors = {topic: Readings() for topic in self._sensor_topics[1:]}
        self.inputs.feed(self._pairing)
        self._backlog.clear()
        for clock in self._clocks.values():
            clock.restart()

    def _add(self, topic: str, message: Any, received: float) -> list[Row]:
        self._heard.add(topic)
        stamp = header_stamp(message) if self._use_stamps else None
        key = topic, _publisher(message)
        clock = self._clocks.get(key) or self._clocks.setdefault(key, Clock())
        rows = []
        if clock.was_set(stamp, received):
            self._note(
                f"The clock of {topic} jumped or stalled; motion is not followed across that."
            )
            clock.restart()
            if topic in self._essential:
                rows = self.flush()
                self._unplaced = self.unplaced
                self._start()
            elif topic in self._pairing.sensors:
                self._pairing.sensors[topic] = Readings()

        self._backlog.append((topic, message, stamp, received, clock))
        if self._line is None:
            self._firsts.setdefault(topic, (stamp, received))
            if not all(name in self._firsts for name in self._essential):
                return rows
            self._line = TimeLine([self._firsts[name] for name in self._essential])
            if self._line.offset:
                self._note("Header stamps are far from receive time, but agree, so they are used.")
        while self._backlog:
            self._place(self._line, *self._backlog.popleft())
        return rows + self._pairing.rows(received)

    def _place(
        self,
        line: TimeLine,
        topic: str,
        message: Any,
        stamp: float | None,
        received: float,
        clock: Clock,
    ) -> None:
        """Put a message on the time line and hand it to the pairing."""
        time = line.time(clock, stamp, received)
        if stamp and clock.trusted and topic == self._essential[0]:
            line.follow(stamp, received)
        elif stamp is not None and clock.count and (clock.erratic or not clock.trusted):
            fault = "zero" if not stamp else "erratic" if clock.erratic else "on another clock"
            self._note(f"The header stamps of {topic} are {fault}, so receive time is used.")
        is_late = time <= clock.time
        if is_late and not self.inputs.needs_every(topic):
            return
        interval, after_gap = clock.advance(time)
        self.inputs.add(topic, message, clock, interval, after_gap)
        if topic in self._readers:
            self._add_reading(topic, message, Reading(time, received, None, after_gap))
        elif not self._readers and topic == self._essential[0]:
            self._pairing.add_sample(Reading(time, received, None, after_gap))

    def _add_reading(self, topic: str, message: Any, reading: Reading) -> None:
        name = topic
        if type_name(message) == "Range":
            frame = frame_of(message)
            name = topic if self._frames.setdefault(topic, frame) == frame else f"{topic}.{frame}"
        readers = self._readers[topic]
        if name not in readers:
            readers[name] = sensor_reader(name.strip("/"), message)
        reading = reading._replace(value=readers[name].read(message))
        if name == self._pairing.leader:
            self._pairing.add_sample(reading)
        else:
            self._pairing.sensors.setdefault(name, Readings()).add(reading)


def _publisher(message: Any) -> object:
    """What tells apart the publishers that share a topic, each with stamps of its own."""
    kind = type_name(message)
    if kind == "JointState":
        return frozenset(message.name)
    return frame_of(message) if kind == "Range" else None

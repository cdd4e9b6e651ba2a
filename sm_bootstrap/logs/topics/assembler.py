"""The one path from messages to a chain, for live topics and for bags."""

import math
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from sm_bootstrap.chain import Chain
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.counters import wrap_note
from sm_bootstrap.logs.topics.clocks import Clock, Tick, TimeLine
from sm_bootstrap.logs.topics.devices import Device
from sm_bootstrap.logs.topics.frames import Frames
from sm_bootstrap.logs.topics.inputs import Inputs
from sm_bootstrap.logs.topics.lessons import Lessons, Observer
from sm_bootstrap.logs.topics.messages import (
    child_frame,
    frame_of,
    header_stamp,
    seconds,
    type_name,
)
from sm_bootstrap.logs.topics.pairing import Pairing, Row
from sm_bootstrap.logs.topics.tabulate import finished, tabulate
from sm_bootstrap.logs.topics.tracks import Reading, Readings
from sm_bootstrap.logs.topics.views import VIEW_TYPES, CameraInfos

#: The most messages kept while the motors or the leading sensor have not been heard.
_BACKLOG = 20_000
#: The most devices that are told apart on one topic.
_DEVICES = 32


class Assembler:
    """Takes messages from rclpy or rosbags, in any order between topics, and gives chain rows.

    ``inputs`` are topics, each optionally with the joints or axes wanted: ``"/odom:vx,wz"``. The
    first of ``sensors`` sets the rows' times, at least ``shortest_step`` seconds apart; without
    sensors each input message gives a row. ``steering`` is a joint or field of an input topic;
    ``Inputs`` can say more. ``time`` is ``"header"`` or ``"receive"`` to use only that clock.
    ``others`` are further accounts of the motion. No sensor keeps more than one reading in
    ``shortest_reading`` seconds. Time and memory per message are constant.
    """

    def __init__(
        self,
        inputs: Sequence[str] | Inputs,
        sensors: Sequence[str],
        *,
        steering: str | None = None,
        input_kind: str | None = None,
        others: Sequence[Inputs] = (),
        vouched: Collection[str] = (),
        frames: Frames | None = None,
        lessons: Lessons | None = None,
        shortest_step: float = 0.0,
        shortest_reading: float = 0.0,
        patience: float = 0.5,
        time: str | None = None,
    ) -> None:
        self._notes: dict[str, None] = {}
        self.inputs = inputs if isinstance(inputs, Inputs) else Inputs(inputs, input_kind, steering)
        self._sensor_topics = list(sensors)
        #: The topics without which there is no row.
        self._essential = list(dict.fromkeys([*self.inputs.topics, *sensors[:1]]))
        self._topics = {*self._essential, *sensors, *filter(None, [self.inputs.steering_topic])}
        self._timing, self._time = (shortest_step, patience), time
        # In lock-step a message that is left out would be waited for for ever.
        self._observer = Observer(lessons or Lessons(), self._note, patience < math.inf)
        self._tick: Tick | None = None
        self._others, self._vouched, self._shortest_reading = others, vouched, shortest_reading
        self._other_topics = {topic for other in others for topic in other.topics}
        #: For each sensor topic, its devices by their frames.
        self._devices: dict[str, dict[object, Device]] = {topic: {} for topic in sensors}
        self._clocks: dict[tuple[str, object], Clock] = {}
        self._heard: set[str] = set()
        self._frames, self._infos = frames or Frames(), CameraInfos()
        self._backlog: deque[tuple[str, Any, float | None, float, Clock]] = deque(maxlen=_BACKLOG)
        self._unplaced = 0
        self._start()

    def add(self, topic: str, message: Any, received: float) -> list[Row]:
        """The rows that this message completes. ``received`` is in seconds."""
        try:
            if type_name(message) in ("TFMessage", "tfMessage"):
                self._frames.add_transforms(message, topic.endswith("_static"))
            elif topic.endswith("robot_description"):
                self._frames.add_description(message.data)
            elif type_name(message) == "CameraInfo":
                self._infos.latest[topic] = message
            elif type_name(message) == "Clock" and self._time != "receive":
                self._tick = seconds(message.clock), received
                if self._line:
                    self._line.tick(*self._tick)
            is_read = topic in self._topics or topic in self._other_topics
            return self._add(topic, message, received) if is_read else []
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
        wraps = (wrap_note(*wrap) for wrap in self.inputs.wraps().items())
        remarks = (measurements.remark for measurements in self._pairing.measurements.values())
        return (*self._notes, *wraps, *filter(None, remarks))

    @property
    def unplaced(self) -> int:
        """How many samples were left out because the motion at their time is unknown."""
        return self._unplaced + self._pairing.unplaced

    def chain(self, rows: Sequence[Row], whole: bool = True) -> Chain:
        """Any run of rows as a chain. Pieces, made with ``whole=False``, keep every column."""
        devices = [
            device
            for shared in self._devices.values()
            for device in sorted(shared.values(), key=lambda device: device.name)
        ]
        chain = tabulate(rows, self.inputs, self._others, devices, self._frames)
        chain = replace(chain, notes=self.notes)
        return finished(chain, self.inputs.named) if whole else chain

    def lessons(self) -> Lessons:
        """What a second reading of the same messages should know from the start."""
        if self._time or not self._line:
            return self._observer.lessons([], "", False)
        trusted = {topic for (topic, _), clock in self._clocks.items() if clock.trusted}
        is_guessed = not self._line.is_apart and self._line.follows_stamps
        return self._observer.lessons(trusted, self._reference, is_guessed)

    def _note(self, sentence: str) -> None:
        self._notes[sentence] = None

    def _start(self) -> None:
        """Forget all times. They are compared afresh once the essential topics have spoken."""
        self._line: TimeLine | None = None
        #: The first essential topic that has stamps.
        self._reference = ""
        self._firsts: dict[str, tuple[float | None, float]] = {}
        self._pairing = Pairing("".join(self._sensor_topics[:1]), *self._timing)
        self._pairing.sensors = {topic: Readings() for topic in self._sensor_topics[1:]}
        for account in (self.inputs, *self._others):
            account.restart()
        self._pairing.inputs, self._pairing.steering = self.inputs.tracks, self.inputs.levels
        self._pairing.knuckles = self.inputs.knuckles
        self._pairing.others = {other.source: other.tracks for other in self._others}
        for shared in self._devices.values():
            for device in shared.values():
                self._restart(device)
        self._backlog.clear()
        for clock in self._clocks.values():
            clock.restart()

    def _restart(self, device: Device) -> None:
        self._pairing.measurements |= device.measurements
        for measurements in device.measurements.values():
            measurements.restart()

    def _add(self, topic: str, message: Any, received: float) -> list[Row]:
        self._heard.add(topic)
        if topic not in self._devices and self._observer.is_placeholder(topic, message):
            return []
        stamp = None if self._time == "receive" else header_stamp(message)
        stamp = stamp and self._observer.corrected(topic, stamp, received)
        key = topic, _publisher(message)
        shared = self._devices.get(topic, {})
        if len(shared) >= _DEVICES and key[1] not in shared:
            self._note(f"Of the frames on {topic}, only the first {_DEVICES} are read.")
            return []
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
            elif device := shared.get(key[1]):
                self._pairing.sensors[device.name] = Readings()
                self._restart(device)
            for other in self._others:
                if topic in other.topics:
                    other.restart()
                    self._pairing.others[other.source] = other.tracks

        # Clouds and images are too large to pile up.
        if self._line is None and topic in self._firsts and type_name(message) in VIEW_TYPES:
            self._backlog = deque((held for held in self._backlog if held[0] != topic), _BACKLOG)
        self._backlog.append((topic, message, stamp, received, clock))
        if self._line is None:
            self._firsts.setdefault(topic, (stamp, received))
            if not all(name in self._firsts for name in self._essential):
                return rows
            firsts = [self._firsts[name] for name in self._essential]
            self._reference = next((n for n in self._essential if self._firsts[n][0]), "")
            if self._time == "header":
                firsts = [first for first in firsts if first[0]][:1]
            self._line = TimeLine(
                firsts, self._tick, self._observer.given.simulated, self._timing[1]
            )
            if self._line.is_apart and not self._time:
                self._note("Header stamps keep a time of their own, but agree, so they are used.")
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
        if self._time == "header":
            clock.trusted = True
        time = line.time(clock, stamp, received)
        if stamp and clock.trusted and topic == self._reference:
            line.follow(stamp, received)
        elif stamp is not None and clock.count and (clock.erratic or not clock.trusted):
            fault = "zero" if not stamp else "erratic" if clock.erratic else "on another clock"
            self._note(f"The header stamps of {topic} are {fault}, so receive time is used.")
        accounts = [self.inputs, *(other for other in self._others if topic in other.topics)]
        if time <= clock.time and not any(account.needs_every(topic) for account in accounts):
            return
        interval, after_gap = clock.advance(time)
        for account in accounts:
            account.add(topic, message, clock, interval, after_gap)
        if topic in self._devices:
            self._add_reading(topic, message, Reading(time, received, None, after_gap))
        elif not self._devices and topic == self._essential[0]:
            self._pairing.add_sample(Reading(time, received, None, after_gap))

    def _add_reading(self, topic: str, message: Any, reading: Reading) -> None:
        shared, key = self._devices[topic], _publisher(message)
        if key not in shared:
            label = child_frame(message) or frame_of(message)
            name = f"{topic}.{label}" if shared else topic
            if any(device.name == name for device in shared.values()):
                name += f".{len(shared)}"
            shared[key] = Device(
                name, message, topic in self._vouched, self._shortest_reading, self._infos
            )
            self._restart(shared[key])
        device = shared[key]
        for measurements in device.measurements.values():
            measurements.add(reading.time, message)
        reading = reading._replace(value=device.reader.read(message))
        if device.name == self._pairing.leader:
            self._pairing.add_sample(reading)
        else:
            self._pairing.sensors.setdefault(device.name, Readings()).add(reading)


def _publisher(message: Any) -> object:
    """What tells apart the publishers that share a topic, each with stamps of its own."""
    if type_name(message) == "JointState":
        return frozenset(message.name)
    return frame_of(message), child_frame(message)

"""Which numbers of the motor topics are inputs, what they are called, and which one steers."""

import math
import re
from collections.abc import Sequence
from typing import Any

from sm_bootstrap.bootstrap.swerve import Module
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.limits import check_size
from sm_bootstrap.logs.options import fits, listed, natural_order
from sm_bootstrap.logs.topics.clocks import Clock
from sm_bootstrap.logs.topics.messages import numbers
from sm_bootstrap.logs.topics.motors import MotorReader
from sm_bootstrap.logs.topics.tracks import Reading, Readings, Track

_WILDCARD = re.compile(r"[*?\[]")


class Inputs:
    """One account of the motion: turns its topics' messages into a track for each input.

    The wheel of each of ``modules`` gives two inputs, and keeps a track of its own beside them.
    The joints ``knuckles`` are only followed.
    """

    def __init__(
        self,
        specs: Sequence[str],
        kind: str | None = None,
        steering: str | None = None,
        steering_topic: str | None = None,
        label: str = "",
        modules: Sequence[Module] = (),
        knuckles: Sequence[str] = (),
    ) -> None:
        self._wanted: dict[str, list[str]] = {}
        for spec in specs:
            topic, _, fields = spec.partition(":")
            self._wanted.setdefault(topic, []).extend(filter(None, fields.split(",")))
        self.topics = list(self._wanted)
        if not self.topics:
            raise InputError("no input topic was given")
        self.source = label or ",".join(self.topics)
        self._kind = kind
        self._steering, self.steering_topic = steering, steering_topic
        self.steering_name = steering or (steering_topic and steering_topic.strip("/"))
        self._modules, self._knuckles = {module.wheel: module for module in modules}, knuckles
        #: The latest angle of each module's steering joint.
        self._angles = {module.joint: math.nan for module in modules}
        wanted = [name for names in self._wanted.values() for name in names]
        #: The inputs that were asked for by name: they keep their order, and stay even if zero.
        self._named = [
            n for n in dict.fromkeys(wanted) if not _WILDCARD.search(n) and n != steering
        ]
        self.named = self._columns(self._named)
        self.axes: dict[str, str] = {}
        self._readers: dict[str, MotorReader] = {}
        #: For each topic, the input that each of its fields became, or None.
        self._fields: dict[str, dict[str, str | None]] = {topic: {} for topic in self.topics}
        self.restart()

    @property
    def names(self) -> list[str]:
        """Sorted within a topic, so that the order of joints in a message does not matter."""
        found = [
            name
            for fields in self._fields.values()
            for name in sorted(filter(None, fields.values()), key=natural_order)
        ]
        return list(dict.fromkeys([*self.named, *self._columns(found)]))

    @property
    def fields(self) -> list[str]:
        """Every joint, axis or number seen on the motor topics."""
        return [field for fields in self._fields.values() for field in fields]

    @property
    def commanded(self) -> bool:
        return any(reader.commanded for reader in self._readers.values())

    def has(self, name: str) -> bool:
        if module := next((one for one in self._modules.values() if name in one.columns), None):
            return self.has(module.wheel) and self.has(module.joint)
        return any(is_field(field, name) for field in self.fields)

    def restart(self) -> None:
        """Send what follows to new tracks."""
        self.tracks = {name: Track() for name in self.named}
        self.levels = Readings() if self.steering_name else None
        self.knuckles = {name: Readings() for name in self._knuckles}

    def needs_every(self, topic: str) -> bool:
        """Whether a message counts even when its stamp repeats the last."""
        reader = self._readers.get(topic)
        return reader is not None and (reader.held or self._kind == "increment")

    def add(self, topic: str, message: Any, clock: Clock, interval: float, after_gap: bool) -> None:
        if topic == self.steering_topic:
            held = list(numbers(message).values())
            if len(held) != 1:
                raise InputError(f"a steering topic must hold one number, not {len(held)}")
            self._steer(clock.time, held[0])
        if topic not in self._fields:
            return
        if topic not in self._readers:
            self._readers[topic] = MotorReader(topic, message, self._kind)
        if not self._readers[topic].follows(message):
            return
        reader, fields, tracks = self._readers[topic], self._fields[topic], self.tracks
        is_steered = self._steering or self._modules or self._knuckles
        levels = reader.levels(message) if is_steered else {}
        levels = {field: float(level) for field, level in levels.items() if math.isfinite(level)}
        # Drivers time out when a stream of commands stops, but hold one that is sent now and then.
        streaming = clock.count > 10 and clock.usual < 0.25
        values = {
            name: value
            for field, value in reader.read(message, interval).items()
            if (name := fields[field] if field in fields else self._admit(topic, field))
        }
        self._expand(values, levels, reader.held)
        for name, value in values.items():
            track = tracks.get(name) or tracks.setdefault(name, Track())
            if reader.held:
                track.add_rate(clock.time, value, clock.gap if streaming else math.inf)
            else:
                track.add_step(clock.time, value, after_gap)
        for field, level in levels.items():
            if field in self.knuckles:
                self.knuckles[field].add(Reading(clock.time, clock.time, level))
            if self._steering and is_field(field, self._steering):
                self._steer(clock.time, level)

    def wraps(self) -> dict[str, float]:
        """The period of each input whose counter has wrapped."""
        counters = [item for reader in self._readers.values() for item in reader.counters.items()]
        return {name: c.period for name, c in counters if c.period and name in self.names}

    def _columns(self, wheels: Sequence[str]) -> list[str]:
        modules = self._modules
        return [name for w in wheels for name in (modules[w].columns if w in modules else [w])]

    def _expand(self, values: dict[str, float], levels: dict[str, float], held: bool) -> None:
        """Message by message, since a module may swing far within one row."""
        for module in self._modules.values():
            before = self._angles[module.joint]
            angle = self._angles[module.joint] = levels.get(module.joint, before)
            if not held and math.isfinite(before):
                # A leap of half a turn comes with the wheel reversed, and is no swing.
                angle += math.remainder(before - angle, math.pi) / 2
            if module.wheel in values:
                step = values[module.wheel]
                parts = step * math.cos(angle), step * math.sin(angle)
                values.update(zip(module.columns, parts, strict=True))

    def _steer(self, time: float, level: float) -> None:
        if self.levels and math.isfinite(level):
            self.levels.add(Reading(time, time, float(level)))

    def _admit(self, topic: str, field: str) -> str | None:
        """Decide, on first sight, whether a field is an input and under what name."""
        wanted = self._wanted[topic]
        name: str | None = field
        if wanted:
            name = next(
                (w if w in self._named else field for w in wanted if is_field(field, w)), None
            )
        if field in self._angles or (self._steering and is_field(field, self._steering)):
            name = None
        if name and self._readers[topic].has_axes:
            if name in self.axes:
                raise InputError(f"only one of {listed(self.topics)} can give the body's velocity")
            self.axes[name] = field
        self._fields[topic][field] = name
        check_size(inputs=len(self.names))
        return name


def is_field(field: str, pattern: str) -> bool:
    """A field goes by its whole name, or by the end of its path."""
    return field == pattern or fits(field, pattern) or field.endswith("." + pattern)

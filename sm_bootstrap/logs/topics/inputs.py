"""Which numbers of the motor topics are inputs, what they are called, and which one steers."""

import math
import re
from collections.abc import Sequence
from typing import Any

from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.limits import check_size
from sm_bootstrap.logs.options import fits, listed, natural_order
from sm_bootstrap.logs.topics.clocks import Clock
from sm_bootstrap.logs.topics.messages import numbers
from sm_bootstrap.logs.topics.motors import MotorReader
from sm_bootstrap.logs.topics.tracks import Reading, Readings, Track

_WILDCARD = re.compile(r"[*?\[]")


class Inputs:
    """One account of the motion: turns its topics' messages into a track for each input."""

    def __init__(
        self,
        specs: Sequence[str],
        kind: str | None = None,
        steering: str | None = None,
        steering_topic: str | None = None,
        label: str = "",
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
        wanted = [name for names in self._wanted.values() for name in names]
        #: The inputs that were asked for by name: they keep their order, and stay even if zero.
        self.named = [n for n in dict.fromkeys(wanted) if not _WILDCARD.search(n) and n != steering]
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
        return list(dict.fromkeys([*self.named, *found]))

    @property
    def fields(self) -> list[str]:
        """Every joint, axis or number seen on the motor topics."""
        return [field for fields in self._fields.values() for field in fields]

    @property
    def commanded(self) -> bool:
        return any(reader.commanded for reader in self._readers.values())

    def has(self, name: str) -> bool:
        return any(is_field(field, name) for field in self.fields)

    def restart(self) -> None:
        """Send what follows to new tracks."""
        self.tracks = {name: Track() for name in self.named}
        self.levels = Readings() if self.steering_name else None

    def needs_every(self, topic: str) -> bool:
        """Whether a message counts even when its stamp repeats the last."""
        reader = self._readers.get(topic)
        return reader is not None and (reader.held or self._kind == "increment")

    def add(self, topic: str, message: Any, clock: Clock, interval: float, after_gap: bool) -> None:
        if topic == self.steering_topic:
            levels = list(numbers(message).values())
            if len(levels) != 1:
                raise InputError(f"a steering topic must hold one number, not {len(levels)}")
            self._steer(clock.time, levels[0])
        if topic not in self._fields:
            return
        if topic not in self._readers:
            self._readers[topic] = MotorReader(topic, message, self._kind)
        if not self._readers[topic].follows(message):
            return
        reader, fields, tracks = self._readers[topic], self._fields[topic], self.tracks
        # Drivers time out when a stream of commands stops, but hold one that is sent now and then.
        streaming = clock.count > 10 and clock.usual < 0.25
        for field, value in reader.read(message, interval).items():
            name = fields[field] if field in fields else self._admit(topic, field)
            if name is None:
                continue
            track = tracks.get(name) or tracks.setdefault(name, Track())
            if reader.held:
                track.add_rate(clock.time, value, clock.gap if streaming else math.inf)
            else:
                track.add_step(clock.time, value, after_gap)
        if self._steering:
            for field, level in reader.levels(message).items():
                if is_field(field, self._steering):
                    self._steer(clock.time, level)

    def wraps(self) -> dict[str, float]:
        """The period of each input whose counter has wrapped."""
        counters = [item for reader in self._readers.values() for item in reader.counters.items()]
        return {name: c.period for name, c in counters if c.period and name in self.names}

    def _steer(self, time: float, level: float) -> None:
        if self.levels and math.isfinite(level):
            self.levels.add(Reading(time, time, float(level)))

    def _admit(self, topic: str, field: str) -> str | None:
        """Decide, on first sight, whether a field is an input and under what name."""
        wanted = self._wanted[topic]
        name: str | None = field
        if wanted:
            name = next(
                (w if w in self.named else field for w in wanted if is_field(field, w)), None
            )
        if self._steering and is_field(field, self._steering):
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

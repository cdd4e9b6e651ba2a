"""Whether each topic's data are on time, by its own rate."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median_low

#: Seconds of missing data after which the robot does not go on by itself.
DROPOUT = 1.0
#: The bounds of a derived timeout, in seconds. Below the first lies the jitter of a busy computer.
_SHORTEST, _LONGEST = 0.25, 2.0


@dataclass
class _Stream:
    heard: float
    stamp: float
    period: float = 0.0
    intervals: deque[float] = field(default_factory=lambda: deque(maxlen=15))


class Freshness:
    """A topic may carry several parts, such as sonars or joints, and each must be on time."""

    def __init__(self, topics: Sequence[str], timeout: float) -> None:
        """With a ``timeout`` of zero, data are late once a message has been missed."""
        self._topics: dict[str, dict[str, _Stream]] = {topic: {} for topic in topics}
        self._timeout = timeout

    def hear(self, topic: str, now: float, stamp: float = 0.0, part: str = "") -> None:
        stream = self._topics[topic].get(part)
        if stream is None:
            self._topics[topic][part] = _Stream(now, stamp)
        # A driver that has lost its device may go on sending the last reading, stamp and all.
        elif not stamp or stamp != stream.stamp:
            stream.intervals.append(now - stream.heard)
            stream.heard, stream.stamp = now, stamp
            if len(stream.intervals) >= 3:
                stream.period = median_low(stream.intervals)

    def forget(self) -> None:
        for parts in self._topics.values():
            parts.clear()

    def late(self, now: float) -> str:
        """What the robot must wait for, if anything."""
        return next((f"{name} is late" for name, _ in self._overdue(now)), "")

    def stale(self, now: float) -> str:
        """What has been missing for too long to wait for, if anything."""
        return next((f"{name} is stale" for name, gap in self._overdue(now) if gap > DROPOUT), "")

    def unheard(self) -> str:
        return next((f"no message on {t}" for t, parts in self._topics.items() if not parts), "")

    def _overdue(self, now: float) -> Iterator[tuple[str, float]]:
        """Each late stream, and the seconds since its next message was due."""
        for topic, parts in self._topics.items():
            for part, stream in parts.items():
                # Beside named parts, the rest is such as a gripper's joints, and of no concern.
                if part or len(parts) == 1:
                    derived = min(max(1.5 * stream.period + 0.05, _SHORTEST), _LONGEST)
                    if (age := now - stream.heard) > (self._timeout or derived):
                        name = f"{topic} ({part})" if len(parts) > 1 else topic
                        too_slow = not self._timeout and age > _LONGEST
                        yield name, math.inf if too_slow else age - stream.period

"""How fast a publisher's clock runs against the recorder's."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

#: Seconds in which at least one message is likely to come without waiting in a queue.
_STRETCH = 2.0
_FEWEST_STRETCHES = 6


class Drift(NamedTuple):
    """Stamps gain ``rate`` seconds in each second, from the stamp ``since`` on."""

    since: float
    rate: float

    def removed(self, stamp: float) -> float:
        return self.since + (stamp - self.since) / (1 + self.rate)


class Latencies:
    """The message with the least latency in each stretch of time."""

    def __init__(self) -> None:
        self._best: deque[tuple[float, float]] = deque(maxlen=10_000)
        self._until = -math.inf
        self._first = 0.0

    def add(self, stamp: float, received: float) -> None:
        self._first = self._first or stamp
        if received >= self._until:
            self._until = received + _STRETCH
            self._best.append((stamp, received))
        elif stamp - received > self._best[-1][0] - self._best[-1][1]:
            self._best[-1] = stamp, received

    @property
    def span(self) -> float:
        return self._best[-1][1] - self._best[0][1] if self._best else 0.0

    def drift(self, steady: bool = True) -> Drift | None:
        """Against receive time. A queue that fills also delays messages, but not steadily."""
        if len(self._best) < (_FEWEST_STRETCHES if steady else 2):
            return None
        stamps, received = (np.array(self._best) - self._best[0]).T
        line = np.polyfit(received, stamps - received, 1)
        scatter = np.percentile(np.abs(np.polyval(line, received) - stamps + received), 90)
        is_steady = scatter < max(0.05 * abs(line[0]) * self.span, 0.005)
        return Drift(self._first, float(line[0])) if is_steady or not steady else None

"""Faults of publishers that show only over many messages."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from sm_bootstrap.logs.topics.drift import Drift, Latencies
from sm_bootstrap.logs.topics.messages import type_name

#: No device's clock is this far from real time, but a simulator's may be.
_SIMULATED_RATE = 0.03
#: Seconds. A clock that gains less than this over the whole log is left as it is.
_DRIFT_THAT_MATTERS = 0.02
#: Joints that are back where they were after so many zeros in turn were never at zero.
_INTERRUPTIONS = 3


@dataclass(frozen=True)
class Lessons:
    #: The topics on which a second publisher sends zeros for the same joints.
    placeholders: frozenset[str] = frozenset()
    #: Each topic's drift against the clock of the motor feedback.
    drifts: Mapping[str, Drift] = field(default_factory=dict)
    #: The stamps do not keep real time, although they start near receive time.
    simulated: bool = False


class Observer:
    """Applies the lessons that it is given, and gathers those of the messages that it sees."""

    def __init__(self, given: Lessons, note: Callable[[str], None], may_drop: bool) -> None:
        self.given, self._note, self._may_drop = given, note, may_drop
        self._placeholders = set(given.placeholders)
        self._latencies: dict[str, Latencies] = {}
        #: For each topic: its last positions, whether zeros came since, and how often in turn.
        self._joints: dict[str, tuple[dict[str, float], bool, int]] = {}
        for topic, drift in given.drifts.items():
            note(
                f"The clock of {topic} gains {1e3 * drift.rate:+.3g} ms a second, which was undone."
            )

    def corrected(self, topic: str, stamp: float, received: float) -> float:
        if topic not in self._latencies:
            self._latencies[topic] = Latencies()
        self._latencies[topic].add(stamp, received)
        return drift.removed(stamp) if (drift := self.given.drifts.get(topic)) else stamp

    def is_placeholder(self, topic: str, message: Any) -> bool:
        """Whether these are the zeros of a joint_state_publisher that runs beside the driver."""
        if not self._may_drop or type_name(message) != "JointState" or not len(message.position):
            return False
        before, interrupted, count = self._joints.get(topic, ({}, False, 0))
        if not (any(message.position) or any(message.velocity)):
            if before.keys() <= set(message.name):
                self._joints[topic] = before, True, count
                if topic in self._placeholders:
                    self._note(f"A second publisher's zeros on {topic} were left out.")
                    return True
            return False
        now = dict(zip(message.name, message.position, strict=False))
        if interrupted and before and before.keys() == now.keys():
            change = math.dist([now[name] for name in before], list(before.values()))
            # An encoder at rest may flicker between zero and one tick, so only motion counts.
            count = count + (change > 0) if change < 0.3 * math.hypot(*before.values()) else 0
            if count >= _INTERRUPTIONS:
                self._placeholders.add(topic)
        if not before or before.keys() == now.keys():
            self._joints[topic] = now, False, count
        return False

    def lessons(self, trusted: Collection[str], reference: str, may_be_simulated: bool) -> Lessons:
        """``trusted`` are the topics whose stamps were used, and ``reference`` sets the pace."""
        drifts, simulated = {}, False
        if reference in trusted:
            pace = self._latencies[reference].drift(steady=False)
            is_real = pace is None or abs(pace.rate) < _SIMULATED_RATE
            simulated = may_be_simulated and not is_real
            pace = self._latencies[reference].drift()
            for topic in trusted if pace and is_real else ():
                if pace and topic in self._latencies and (own := self._latencies[topic].drift()):
                    rate = (1 + own.rate) / (1 + pace.rate) - 1
                    if abs(rate) * self._latencies[topic].span > _DRIFT_THAT_MATTERS:
                        drifts[topic] = Drift(own.since, rate)
        return Lessons(frozenset(self._placeholders), drifts, simulated)

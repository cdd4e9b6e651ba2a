"""Inputs and readings that wait in order of time for the rows that they belong to."""

import math
from collections import deque
from typing import Any, NamedTuple


class Knot(NamedTuple):
    time: float
    total: float
    #: How many stretches of unknown motion came before. Totals compare only within one era.
    era: int
    #: For a command, the rate from this time on, and when it can no longer be assumed to hold.
    rate: float = 0.0
    until: float = math.inf


class Track:
    """One input's running total as a function of time. It is read at times that never go back."""

    def __init__(self) -> None:
        self.knots: deque[Knot] = deque()
        self.held = False
        self.moved = False
        self._pace = 0.0

    def add_step(self, time: float, step: float, after_gap: bool) -> None:
        if not self.knots:
            self.knots.append(Knot(time, 0.0, 0))
            return
        _, total, era, _, _ = self.knots[-1]
        # Some encoders report only when they move, so a silence with one small step hides nothing.
        if not math.isfinite(total + step) or (after_gap and abs(step) > 3 * self._pace):
            self.knots.append(Knot(time, total, era + 1))
            return
        self.knots.append(Knot(time, total + step, era))
        if abs(step) > self._pace:
            self._pace, self.moved = abs(step), True

    def add_rate(self, time: float, rate: float, lasts: float = math.inf) -> None:
        self.held = True
        total, era = 0.0, 0
        if self.knots:
            last = self.knots[-1]
            time = max(time, last.time)
            total, era = last.total + last.rate * (time - last.time), last.era + (time > last.until)
        if not abs(rate) < 1e100:
            rate, lasts = 0.0, 0.0
        elif rate == 0:
            lasts = math.inf
        self.knots.append(Knot(time, total, era, rate, time + lasts))

    def covers(self, time: float) -> bool:
        return bool(self.knots) and self.knots[-1].time >= time

    def knot_from(self, time: float) -> float:
        """The time of the first message at or after ``time``."""
        return next((knot.time for knot in self.knots if knot.time >= time), math.inf)

    def at(self, time: float, may_idle: bool = False) -> tuple[float, int] | None:
        """The total and its era, or None where the motion is unknown."""
        knots = self.knots
        while len(knots) > 1 and knots[1].time <= time:
            knots.popleft()
        if not knots or time < knots[0].time:
            return None
        start, total, era, rate, until = knots[0]
        if self.held:
            return (total + rate * (time - start), era) if time <= until else None
        if time == start or (may_idle and len(knots) == 1 and not self.moved):
            return total, era
        if len(knots) == 1 or knots[1].era != era:
            return None
        return total + (knots[1].total - total) * (time - start) / (knots[1].time - start), era


class Reading(NamedTuple):
    time: float
    received: float
    value: Any
    after_gap: bool = False


class Readings:
    """The readings of a topic that does not set the rows' times."""

    def __init__(self) -> None:
        self.waiting: deque[Reading] = deque()
        self.latest = -math.inf

    def add(self, reading: Reading) -> None:
        self.waiting.append(reading)
        self.latest = reading.time

    def nearest(self, time: float) -> Reading | None:
        """The reading nearest to ``time``. Those before it are forgotten."""
        waiting = self.waiting
        while len(waiting) > 1 and waiting[1].time - time <= abs(time - waiting[0].time):
            waiting.popleft()
        return waiting[0] if waiting else None

    def take(self, time: float, interval: float) -> Reading | None:
        """The nearest reading, if it belongs to a row at ``time``. None is given out twice."""
        reading = self.nearest(time)
        # Reaching further back than ahead, so that none falls between two unevenly spaced rows.
        if reading is None or not -0.75 * interval <= reading.time - time <= 0.5 * interval:
            return None
        return self.waiting.popleft()

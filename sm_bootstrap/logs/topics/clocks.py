"""One time line for all topics: header stamps where they can be believed, else receive time."""

import math
from dataclasses import dataclass

from sm_bootstrap.logs.timing import GAP_INTERVALS

#: Clocks that differ by less than this many seconds are one clock seen through some latency.
SAME_CLOCK = 1.0
#: Stamps within 2 s, and some latency, of the time line are kept: calibration finds their offset.
BELIEVED = 2.3
#: A stamp less than this far behind the last is a message out of order, not a clock that was set.
_JITTER = 0.25

#: A time on some clock, and when it was received.
Tick = tuple[float, float]


@dataclass
class Clock:
    """The times of one publisher's messages."""

    #: None until the stamps have been compared with the time line.
    trusted: bool | None = None
    #: The latest time given to a message, and the usual interval between two.
    time: float = -float("inf")
    usual: float = 0.0
    count: int = 0
    #: Rises while stamps repeat or step back, and fades while they do not.
    _faults: float = 0.0
    _last: tuple[float, float] | None = None

    @property
    def gap(self) -> float:
        """How long a silence must be to count as a gap."""
        return max(0.5, GAP_INTERVALS * self.usual) if self.usual else float("inf")

    @property
    def erratic(self) -> bool:
        return self._faults > 15

    def was_set(self, stamp: float | None, received: float) -> bool:
        """Whether the clock behind the stamps has been set back or forward since the last one."""
        stamp = stamp if stamp and not self.erratic else received
        (last_stamp, last_received), self._last = self._last or (None, 0.0), (stamp, received)
        if last_stamp is None:
            return False
        advance = stamp - last_stamp
        leapt = advance > self.gap and advance - (received - last_received) > SAME_CLOCK
        was_set = leapt or advance < -_JITTER
        if not self.erratic:
            self._faults = (
                self._faults + 1 + 4 * was_set if was_set or advance <= 0 else (0.8 * self._faults)
            )
            return was_set or self.erratic
        return was_set

    def restart(self) -> None:
        self.trusted, self.time, self.count = None, -float("inf"), 0

    def advance(self, time: float) -> tuple[float, bool]:
        """Move on to a message's time. Gives the interval, and whether that is a gap."""
        interval = time - self.time if self.count else 0.0
        is_gap = interval > self.gap
        if interval > 0:
            # Bounded, so that one gap does not hide the next; quick to rise after a first burst.
            self.usual += (min(interval, self.gap) - self.usual) / min(self.count, 20)
        self.time, self.count = max(time, self.time), self.count + 1
        return interval, is_gap


class TimeLine:
    """Follows the header stamps if motors and sensor share a clock, and else receive time.

    Shared stamps are the better choice even when they are far from receive time, as under a
    simulator or in a replay, because they carry no transport delay.
    """

    def __init__(
        self,
        firsts: list[tuple[float | None, float]],
        tick: Tick | None,
        simulated: bool,
        patience: float,
    ) -> None:
        """``firsts`` has the stamp and receive time of the first motor and sensor messages.

        ``tick`` is the latest of ``/clock``. ``simulated`` says that stamps do not keep real time.
        """
        # A topic that is further behind than rows wait for it would be lost.
        self._believed = BELIEVED if patience > BELIEVED else SAME_CLOCK
        stamped = [(stamp, received) for stamp, received in firsts if stamp]
        stamps, offsets = [s for s, _ in stamped], [s - received for s, received in stamped]
        agree = bool(stamped) and (
            max(stamps) - min(stamps) < 1e-6 or max(offsets) - min(offsets) < self._believed
        )
        # A message without a header has no clock of its own to disagree with.
        self.follows_stamps = agree and all(stamp != 0 for stamp, _ in firsts)
        self._firsts = set(stamps) if self.follows_stamps else set()
        #: Whether the line has left receive time, and whether it is ``/clock`` that leads it.
        self.is_apart, self._is_ticked = simulated and self.follows_stamps, False
        self._origin = self._anchor = stamped[0] if self.follows_stamps else (0.0, 0.0)
        self._rate, self._reach = 1.0, math.inf
        if self.follows_stamps:
            self.follow(*stamped[0])
        if tick and any(abs(stamp - tick[0]) < self._believed for stamp in stamps):
            self._origin = self._anchor = tick
            self.is_apart = self._is_ticked = True

    def follow(self, stamp: float, received: float) -> None:
        """Keep up with a clock that runs at its own rate."""
        if self.follows_stamps and not self._is_ticked:
            self.is_apart |= abs(stamp - received) > self._believed
            self._move(stamp, received)

    def tick(self, time: float, received: float) -> None:
        """A simulator's clock, which leads from the moment that it is seen to be ours."""
        if not self._is_ticked and abs(time - self.expected(received)) < self._believed:
            self._origin = self._anchor = time, received
            self.is_apart = self._is_ticked = True
        if self._is_ticked:
            self._move(time, received)

    def expected(self, received: float) -> float:
        """The time on the line at which a message was received."""
        if not self.is_apart:
            return received
        return self._anchor[0] + min(self._rate * (received - self._anchor[1]), self._reach)

    def time(self, clock: Clock, stamp: float | None, received: float) -> float:
        expected = self.expected(received)
        if not stamp or clock.erratic:
            return expected
        if clock.trusted is None:
            clock.trusted = stamp in self._firsts or abs(stamp - expected) < self._believed
        return stamp if clock.trusted else expected

    def _move(self, time: float, received: float) -> None:
        step, self._anchor = time - self._anchor[0], (time, received)
        if received - self._origin[1] > 1:
            self._rate = (time - self._origin[0]) / (received - self._origin[1])
        if self._is_ticked and step > 0:
            # A simulator that is paused must not be overtaken.
            self._reach = step

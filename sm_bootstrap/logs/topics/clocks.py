"""One time line for all topics: header stamps where they can be believed, else receive time."""

from dataclasses import dataclass

from sm_bootstrap.logs.timing import GAP_INTERVALS

#: Clocks that differ by less than this many seconds are one clock seen through some latency.
SAME_CLOCK = 1.0
#: A stamp less than this far behind the last is a message out of order, not a clock that was set.
_JITTER = 0.25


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

    def __init__(self, firsts: list[tuple[float | None, float]]) -> None:
        """``firsts`` has the stamp and receive time of the first motor and sensor messages."""
        stamped = [(stamp, stamp - received) for stamp, received in firsts if stamp]
        self.follows_stamps = len(stamped) == len(firsts) and any(
            max(column) - min(column) < limit
            for column, limit in zip(zip(*stamped, strict=True), (1e-6, SAME_CLOCK), strict=True)
        )
        self._firsts = {stamp for stamp, _ in stamped} if self.follows_stamps else set()
        #: Header time less receive time, where the two are different clocks.
        self.offset = 0.0
        if self.follows_stamps:
            self.follow(stamped[0][0], stamped[0][0] - stamped[0][1])

    def follow(self, stamp: float, received: float) -> None:
        """Keep up with a clock that runs at its own rate."""
        if self.follows_stamps and (self.offset or abs(stamp - received) > SAME_CLOCK):
            self.offset = stamp - received

    def time(self, clock: Clock, stamp: float | None, received: float) -> float:
        expected = received + self.offset
        if not stamp or clock.erratic:
            return expected
        if clock.trusted is None:
            clock.trusted = stamp in self._firsts or abs(stamp - expected) < SAME_CLOCK
        return stamp if clock.trusted else expected

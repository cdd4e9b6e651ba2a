"""The stamp of a command, from which a driver counts its timeout, by the driver's own clock."""

from collections import deque

#: Seconds within which the driver's clock and ours count as one.
_AGREEMENT = 0.1


class DriverClock:
    """Compares the feedback's stamps with our clock.

    ros2_control's controllers drop a command whose stamp is too old, and obey one from the future
    until that time has come. All of them take a stamp of zero for their own present, though some
    warn of it each time. So zero is sent unless the clocks are seen to agree.
    """

    def __init__(self) -> None:
        self._leads: deque[float] = deque(maxlen=5)

    def hear(self, stamp: float, now: float) -> None:
        self._leads.append(stamp - now)

    def stamp(self, now: float) -> float:
        """Never ahead of the driver's clock. The least delayed message shows that best."""
        lead = max(self._leads, default=_AGREEMENT)
        return now + min(lead, 0.0) if abs(lead) < _AGREEMENT else 0.0

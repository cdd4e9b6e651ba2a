"""When to calibrate next while the robot babbles, and how far it has come."""

import math
from dataclasses import dataclass

#: The shortest wait, as a share of the longest.
_SHORTEST = 1 / 15


@dataclass
class Schedule:
    """An error falls with the root of the time driven, which says when it will be small enough."""

    #: Seconds of babbling so far, and up to the latest calibration.
    driven: float = 0.0
    calibrated: float = 0.0
    #: The relative standard error of that one.
    error: float = math.inf
    #: The first wait, as a share of the longest.
    first: float = 1 / 5

    def done(self, precision: float) -> float:
        """The share of the driving that is done; 0 while that is not known."""
        return min((precision / self.error) ** 2, 1.0) if self.error else 1.0

    def is_due(self, precision: float, period: float) -> bool:
        """The wait is at most ``period``, and at most a quarter of the babbling so far."""
        needed = self.calibrated * (1 / max(self.done(precision), 1e-9) - 1)
        wait = min(needed, self.calibrated / 4) if self.calibrated else self.first * period
        return self.driven - self.calibrated >= min(max(wait, _SHORTEST * period), period)

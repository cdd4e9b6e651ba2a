"""Ending a motion at an obstacle, and letting the robot back away from it."""

import math
from typing import Literal

import numpy as np

from sm_bootstrap.common import Array

#: Metres. Changes of range below this are noise.
TOLERANCE = 0.05
#: Seconds for which a base may still move after its last command.
COASTING = 0.5
_SECTORS = 360
#: A sector that shows open space in this many scans in a row does not look at the robot.
_OPEN_SCANS = 10


class Rangefinder:
    """The clearance that one sensor sees, leaving out the robot's own body.

    Whatever lies within the guard distance before the robot first moves is taken for the body. It
    may be a wall instead, so such a sector still counts when its range gets shorter, and counts
    in full once it has shown open space.
    """

    def __init__(self, distance: float) -> None:
        self.distance = distance
        self.clearance = math.inf
        self._body = np.full(_SECTORS, np.inf)
        self._open = np.zeros(_SECTORS, int)

    def see(self, angles: Array, ranges: Array, least: float, most: float, moved: bool) -> None:
        # Drivers spell "no return" as 0, NaN, infinity or the greatest range. Minus infinity is
        # an object too near to measure (REP 117).
        valid = (ranges > 0) & (ranges >= least) & (ranges < most) | (ranges == -np.inf)
        sectors = np.round(angles[valid] * _SECTORS / math.tau).astype(int) % _SECTORS
        seen = np.full(_SECTORS, np.inf)
        # A sensor that cannot measure as near as the guard distance has to stop the robot earlier.
        blind = max(least + 2 * TOLERANCE - self.distance, 0) if self.distance else 0
        np.minimum.at(seen, sectors, np.maximum(ranges[valid], least) - blind)
        # The edge of a post flickers between neighbouring beams.
        widened = np.min([np.roll(seen, shift) for shift in range(-2, 3)], axis=0)
        near = widened < self.distance + TOLERANCE
        self._open = np.where(near, 0, self._open + np.isfinite(widened))
        self._body[self._open >= _OPEN_SCANS] = np.inf
        if not moved:
            self._body = np.minimum(self._body, np.where(near, widened, np.inf))
        self.clearance = float(seen[seen < self._body - TOLERANCE].min(initial=np.inf))


class Guard:
    """Knows nothing of where a command leads, only that its negative leads back."""

    def __init__(self, distance: float) -> None:
        self.distance = distance
        self._finders: dict[str, Rangefinder] = {}
        self._pressed: set[str] = set()
        self._bumped = False
        #: The last direction driven, and the one that met the obstacle.
        self._heading: Array | None = None
        self._barred: Array | None = None
        self._moved_at = -math.inf
        self._blocked_at: float | None = None
        self._threshold = distance

    @property
    def clearance(self) -> float:
        return min((finder.clearance for finder in self._finders.values()), default=math.inf)

    def see(self, topic: str, angles: Array, ranges: Array, least: float, most: float) -> None:
        if topic not in self._finders:
            self._finders[topic] = Rangefinder(self.distance)
        self._finders[topic].see(angles, ranges, least, most, moved=self._heading is not None)

    def bump(self, topic: str, pressed: bool) -> None:
        self._bumped |= pressed and topic not in self._pressed
        self._pressed = self._pressed | {topic} if pressed else self._pressed - {topic}

    def moving(self, now: float, velocity: Array) -> None:
        """Note the command that goes out."""
        if velocity.any():
            self._heading, self._moved_at = velocity / np.linalg.norm(velocity), now

    def judge(self, now: float, wanted: Array) -> Literal["go", "wait", "blocked"]:
        clearance, bumped, self._bumped = self.clearance, self._bumped, False
        clear = clearance >= self.distance and not self._pressed
        if self._blocked_at is None:
            under_way = wanted.any() or 0 <= now - self._moved_at < COASTING
            if under_way and (bumped or clearance < self._threshold):
                self._blocked_at, self._barred = now, self._heading
                return "blocked"
        else:
            if wanted.any() and not clear and self._along(wanted) > -0.5:
                return "blocked"
            if 0 <= now - self._blocked_at < COASTING or not (clear or wanted.any()):
                return "wait"
            self._blocked_at, self._threshold = None, -math.inf
        # On the way out the threshold follows the clearance up, so that only getting nearer counts.
        self._threshold = max(self._threshold, min(self.distance, clearance - TOLERANCE))
        if clear:
            self._barred = None
        elif wanted.any() and self._along(wanted) > (-0.5 if self._pressed else 0.5):
            return "blocked"
        return "go"

    def _along(self, wanted: Array) -> float:
        """The cosine between a command and the one that met the obstacle; zero if none did."""
        if self._barred is None:
            return 0.0
        return float(wanted @ self._barred / np.linalg.norm(wanted))

"""What one range sensor sees round the robot, leaving out the robot itself."""

import math

import numpy as np

from sm_bootstrap.common import Array

#: Metres. Changes of range below this are noise.
TOLERANCE = 0.05
_SECTORS = 360
#: The direction of each sector in the sensor's frame, as ``x + iy``.
BEAMS = np.exp(1j * math.tau * np.arange(_SECTORS) / _SECTORS)
#: A sector that shows open space in this many scans in a row does not look at the robot.
_OPEN_SCANS = 10


class Rangefinder:
    """Whatever lies within the guard distance before the robot first moves is taken for its body.

    It may be a wall instead, so such a sector still counts when its range gets shorter, and counts
    in full once it has shown open space.
    """

    def __init__(self, distance: float) -> None:
        self.distance = distance
        #: The nearest return in each sector, and the same without those taken for the body.
        self.seen = self.obstacles = np.full(_SECTORS, np.inf)
        self.clearance = math.inf
        self._at_first = self._body = np.full(_SECTORS, np.inf)
        self._open = np.zeros(_SECTORS, int)

    @property
    def unchanged(self) -> Array:
        """The sectors that show nothing nearer than they did before the robot first moved."""
        return self.seen >= self._at_first - TOLERANCE

    def see(self, angles: Array, ranges: Array, least: float, most: float, moved: bool) -> None:
        # A driver that states no span does not thereby switch the guard off.
        least = least if 0 < least < math.inf else 0.0
        most = most if most > least else math.inf
        # Drivers spell "no return" as 0, NaN, infinity or the greatest range. Minus infinity is
        # an object too near to measure (REP 117).
        valid = (ranges > 0) & (ranges >= least) & (ranges < most) | (ranges == -np.inf)
        sectors = np.round(angles[valid] % math.tau * _SECTORS / math.tau).astype(int) % _SECTORS
        seen = np.full(_SECTORS, np.inf)
        # A sensor that cannot measure as near as the guard distance has to stop the robot earlier.
        blind = max(least + 2 * TOLERANCE - self.distance, 0) if self.distance else 0
        np.minimum.at(seen, sectors, np.maximum(ranges[valid], least) - blind)
        # The edge of a post flickers between neighbouring beams.
        widened = np.min([np.roll(seen, shift) for shift in range(-2, 3)], axis=0)
        near = widened < self.distance + TOLERANCE
        self._open = np.where(near, 0, self._open + np.isfinite(widened))
        self._body = np.where(self._open >= _OPEN_SCANS, np.inf, self._body)
        if not moved:
            self._at_first = np.minimum(self._at_first, widened)
            self._body = np.minimum(self._body, np.where(near, widened, np.inf))
        self.seen, self.obstacles = seen, np.where(seen < self._body - TOLERANCE, seen, np.inf)
        self.clearance = float(self.obstacles.min())

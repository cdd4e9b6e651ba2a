"""Range scans, with one spelling of no return and one set of beam directions."""

import math
from typing import Any, NamedTuple

import numpy as np

from sm_bootstrap.chain import Mount, Scan
from sm_bootstrap.common import Array
from sm_bootstrap.logs.limits import check_size


class Beams(NamedTuple):
    size: int
    first: float
    step: float
    delay: float


def canonical_ranges(ranges: Any, nearest: float, farthest: float) -> Array:
    """Ranges as REP 117 has them, however the driver says that nothing came back."""
    ranges = np.array(ranges, np.float32, ndmin=1)
    # Some drivers send the maximum itself, or a hair less. One that states none is believed.
    limit = 0.9999 * farthest if farthest > max(nearest, 0) else np.inf
    ranges[~((ranges > 0) & (ranges < limit)) & (ranges != -np.inf)] = np.inf
    if nearest < limit:
        ranges[ranges < nearest] = -np.inf
    return ranges


class ScanReader:
    """The beams of one LaserScan topic. Scans that differ from the first are resampled by angle."""

    is_single = True

    def __init__(self, label: str) -> None:
        self._label = label
        self._beams = Beams(0, 0.0, 0.0, 0.0)
        self.names: list[str] = []

    def read(self, message: Any) -> tuple[Beams, Array]:
        ranges = canonical_ranges(message.ranges, message.range_min, message.range_max)
        span = message.angle_max - message.angle_min
        step = message.angle_increment or span / max(len(ranges) - 1, 1)
        beams = Beams(len(ranges), message.angle_min, step, message.time_increment)
        if not math.isfinite(sum(beams)):
            beams = Beams(len(ranges), 0.0, 0.0, 0.0)
        # A scanner that is still spinning up sends a short first scan, which must not set the grid.
        if beams.size > 1.5 * self._beams.size:
            check_size(channels=beams.size)
            self._beams = beams
            self.names = [f"{self._label}.{k}" for k in range(beams.size)]
        return beams, ranges

    def place(self, beams: Beams, ranges: Array, row: Array) -> None:
        if beams[:3] == self._beams[:3]:
            row[:] = ranges
        elif beams.step and beams.size > 1:
            row[:] = _resampled(ranges, beams, self._beams)

    def scan(self, mount: Mount | None) -> Scan | None:
        """The geometry, unless the message states none."""
        size, first, step, delay = self._beams
        if size < 2 or not step:
            return None
        # The message holds float32, and rclpy hands on whatever a Python publisher put there.
        first, step, delay = np.array([first, step, delay], np.float32).tolist()
        flipped = None if mount is None else math.cos(mount.roll) * math.cos(mount.pitch) < 0
        return Scan(self._label, tuple(self.names), first, step, delay, flipped)


def _resampled(ranges: Array, beams: Beams, grid: Beams) -> Array:
    angles = grid.first + grid.step * np.arange(grid.size)
    at = ((angles - beams.first) / beams.step + 0.5) % (math.tau / abs(beams.step)) - 0.5
    below = np.clip(np.floor(at), 0, beams.size - 2).astype(int)
    share = np.clip(at - below, 0, 1)
    left, right = ranges[below], ranges[below + 1]
    with np.errstate(invalid="ignore"):
        # Across the edge of an object a blend would be a point in mid-air.
        one_surface = np.abs(right - left) < 0.1 * np.minimum(left, right)
        blend = left + share * (right - left)
    values = np.where(one_surface, blend, np.where(share < 0.5, left, right))
    return np.where(at <= beams.size - 0.5, values, np.nan)

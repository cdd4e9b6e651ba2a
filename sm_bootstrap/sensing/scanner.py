"""A planar scanner's beams: where they point, when they are measured, and which see the world."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from sm_bootstrap.chain import Chain, Mount, Scan
from sm_bootstrap.common import Array

#: More beams than this add time, but little that the wheels' own errors would not swamp.
_MOST_BEAMS = 540
#: The motion during a sweep is interpolated between this many instants.
_KNOTS = 5
#: A beam's range that stays within this share, or 3 cm, for a third of all turning is the robot's.
_STEADY, _STEADY_METRES, _STEADY_SHARE = 0.02, 0.03, 0.35


class Motion(Protocol):
    def between(self, first: Array, second: Array) -> Array:
        """The scanner's ``x y yaw`` at each second time, as seen from its pose at the first."""


@dataclass(frozen=True, eq=False)
class Scanner:
    #: The chain's columns of the beams in use, and their places from -0.5 to 0.5 across the scan.
    columns: Array
    places: Array
    #: Radians: the direction of the middle of the scan, and the angle from first beam to last.
    middle: float
    span: float
    #: Seconds from the first beam to the last.
    sweep: float = 0.0
    #: Takes a beam's direction to the floor's plane, for a scanner that is tilted or upside down.
    level: Array = field(default_factory=lambda: np.eye(2))
    #: Metres per unit of range, and the range below which a reading is a code.
    unit: float = 1.0
    nearest: float = 0.0
    #: For each beam, the range at which it ends on the robot or on the floor; NaN if it does not.
    fixed: Array | float = np.nan

    @classmethod
    def of(cls, chain: Chain, scan: Scan, mount: Mount | None) -> "Scanner":
        count = len(scan.channels)
        beams, span = (
            np.arange(0, count, -(-count // _MOST_BEAMS)),
            scan.angle_increment * (count - 1),
        )
        level = np.eye(2)
        if mount:
            level = Rotation.from_euler("xy", [mount.roll, mount.pitch]).as_matrix()[:2, :2]
        if (np.linalg.det(level) < 0) != bool(scan.upside_down):
            level = np.diag([1, -1 if scan.upside_down else 1])
        columns, places = chain.columns(scan.channels)[beams], beams / (count - 1) - 0.5
        sweep = scan.time_increment * (count - 1)
        return cls(columns, places, scan.angle_min + span / 2, span, sweep, level)

    @property
    def spacing(self) -> float:
        return abs(self.span) * float(self.places[1] - self.places[0])

    @property
    def closes(self) -> bool:
        """Whether its beams go all the way round."""
        return abs(abs(self.span) + self.spacing - 2 * np.pi) < 2.5 * self.spacing

    def ranges(self, chain: Chain, rows: Array) -> Array:
        return self.cleaned(chain.samples[np.ix_(rows, self.columns)])

    def cleaned(self, readings: Array) -> Array:
        """In metres, with NaN for every spelling of "no return" and for the robot's own body."""
        ranges = self.unit * readings.astype(float)
        ranges[~np.isfinite(ranges) | (ranges <= self.nearest)] = np.nan
        # Many drivers send their greatest range, which would look like a round wall.
        if (greatest := ranges == np.nanmax(ranges, initial=0)).sum() > 2:
            ranges[greatest] = np.nan
        ranges[np.abs(ranges - self.fixed) < 1.5 * _band(self.fixed)] = np.nan
        return ranges

    def steady_ranges(self, ranges: Array) -> Array:
        """For ``fixed``, from scans that face many ways: nothing in the world turns with those."""
        ordered, count = np.sort(ranges, axis=0), max(round(_STEADY_SHARE * len(ranges)), 2)
        low, high = ordered[: len(ordered) - count + 1], ordered[count - 1 :]
        widths = np.nan_to_num((high - low) / _band(low), nan=np.inf)
        best = widths.argmin(axis=0), np.arange(ranges.shape[1])
        steady = np.where(widths[best] < 2, (low[best] + high[best]) / 2, np.nan)
        # In the middle of a round room every beam is steady, and those are walls after all.
        return steady if np.isnan(steady).mean() > 0.2 else steady * np.nan

    def points(self, ranges: Array, path: Motion | None, times: Array) -> Array:
        """Complex, in the scanner's frame at ``times``, which are the middles of the sweeps."""
        angles = self.middle + self.span * self.places
        points = ranges * ([1, 1j] @ self.level @ [np.cos(angles), np.sin(angles)])
        if path is None or not self.sweep:
            return points
        knots = np.linspace(-0.5, 0.5, _KNOTS)
        poses = path.between(times[:, None], times[:, None] + self.sweep * knots)
        blend = np.array([np.interp(self.places, knots, row) for row in np.eye(_KNOTS)])
        x, y, yaw = np.moveaxis(poses, 2, 0) @ blend
        return points * np.exp(1j * yaw) + x + 1j * y

    def shifts(self, points: Array, rates: Array) -> Array:
        """How the points move with the logarithm of the span, with the sweep, and with a warp.

        ``rates`` is the scanner's twist per second in each scan.
        """
        turn = self.span * np.sign(np.linalg.det(self.level))
        speeds = (rates[:, :2] @ [1, 1j])[:, None] + 1j * rates[:, 2:] * points
        logs = np.log(np.abs(points))
        warp = points * (logs - np.nanmean(logs))
        return np.array([1j * turn * self.places * points, self.places * speeds, warp])


def _band(ranges: Array | float) -> Array:
    return np.maximum(_STEADY * ranges, _STEADY_METRES)

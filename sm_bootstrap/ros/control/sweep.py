"""Whether the robot's outline, carried along its course, would meet what a sensor sees.

Points of the plane are complex numbers ``x + iy``, in the frame of the robot's body.
"""

import math
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.ros.control.rangefinder import BEAMS, TOLERANCE, Rangefinder

#: Metres that the outline is carried ahead at the least, and seconds of driving if that is more.
STOPPING, _LOOK_AHEAD = 0.1, 0.7
_POSES = np.linspace(0.2, 1, 5)[:, None]
_SIDES = (
    "ahead",
    "ahead on the left",
    "on the left",
    "behind on the left",
    "behind",
    "behind on the right",
    "on the right",
    "ahead on the right",
)
#: Metres by which the robot may come nearer to something that turned up inside its margin.
_SLACK = 0.03


@dataclass(frozen=True)
class Placement:
    """Where a sensor is, and where its own x and y axes point, seen from above."""

    origin: complex
    x: complex
    y: complex


@dataclass(frozen=True)
class Outline:
    """A polygon, grown by a radius. A circle has one corner, which is its centre."""

    corners: tuple[complex, ...]
    radius: float = 0.0

    @property
    def extent(self) -> float:
        return max(map(abs, self.corners)) + self.radius

    def gap(self, points: Array) -> Array:
        """The distance of each point, negative inside."""
        if len(self.corners) == 1:
            return np.abs(points - self.corners[0]) - self.radius
        starts = np.array(self.corners) - points[..., None]
        ends = np.roll(starts, -1, axis=-1)
        edges = ends - starts
        along = np.clip(-(starts * edges.conj()).real / (np.abs(edges) ** 2 + 1e-18), 0, 1)
        inside = np.abs(np.angle(ends * starts.conj()).sum(axis=-1)) > math.pi
        return np.abs(starts + along * edges).min(axis=-1) * np.where(inside, -1, 1) - self.radius


class Sweep:
    """Keeps a margin round the outline free. What is inside it already may not come nearer.

    Without an outline, the robot is all that lies within the guard distance of the sensor, less
    the way that it needs to stop.
    """

    def __init__(self, finder: Rangefinder, place: Placement, outline: Outline | None) -> None:
        self._finder, self._known = finder, outline is not None
        self._origin, self._beams = place.origin, BEAMS.real * place.x + BEAMS.imag * place.y
        self._outline = outline or Outline((place.origin,))
        self._centre = np.mean(self._outline.corners)
        self._margin = TOLERANCE if outline else max(finder.distance - STOPPING, TOLERANCE)
        self._extent = self._outline.extent + self._margin
        self._reach = max(STOPPING, finder.distance - self._extent)
        self._seen: Array | None = None
        #: On each side of the robot, the least gap that was seen, and the least that is allowed.
        self._nearest = np.full(len(_SIDES), np.inf)
        self._floor = np.full(len(_SIDES), self._margin)

    def obstacle(self, twist: Array, planned: bool = False) -> str:
        """What is in the way of the body velocity ``vx vy wz``, if anything.

        A ``planned`` motion needs room only for its speed, so that it can end close to a wall.
        """
        if self._seen is not self._finder.seen:
            self._look()
        travel, turn = complex(*twist[:2]), float(twist[2])
        if not (speed := abs(travel) + abs(turn) * self._extent):
            return ""
        # A turn on the spot stops in less time than the edge of a fast robot needs.
        least = _SLACK if planned else self._reach
        reach = max(least, _LOOK_AHEAD * (abs(travel) + abs(turn) * self._outline.extent))
        near = self._gaps < self._margin + reach
        points, gaps = self._points[near], self._gaps[near]
        times = _POSES * reach / speed
        half = np.exp(0.5j * turn * times)
        moved = (points - travel * times * np.sinc(turn * times / math.tau) * half) / half**2
        later = self._outline.gap(moved)
        met = ((later < self._floor[self._side(moved)]) & (later < gaps - 0.002)).any(axis=0)
        if not met.any():
            return ""
        point = points[met][gaps[met].argmin()]
        return f"an obstacle {abs(point - self._origin):.2f} m away, {_SIDES[self._side(point)]}"

    def _side(self, points: Array) -> Array:
        turns = np.angle(points - self._centre) / math.tau
        return np.round(turns * len(_SIDES)).astype(int) % len(_SIDES)

    def _look(self) -> None:
        finder = self._finder
        self._seen, ranges = finder.seen, finder.seen if self._known else finder.obstacles
        hit = np.isfinite(ranges)
        points = self._origin + ranges[hit] * self._beams[hit]
        gaps = self._outline.gap(points)
        foreign = ~(finder.unchanged[hit] & (gaps < _SLACK) & self._known)
        self._points, self._gaps = points[foreign], gaps[foreign]

        before, nearest = self._nearest, np.full(len(_SIDES), np.inf)
        np.minimum.at(nearest, self._side(self._points), self._gaps)
        # The robot stops short of the floor, so what is well below it has come by itself. Otherwise
        # the floor only rises, so that the robot cannot creep up on a wall a little at a time.
        turned_up = (nearest < before - 2 * TOLERANCE) | (nearest < self._floor - TOLERANCE)
        lowered, raised = nearest - np.clip(nearest / 2, 0, _SLACK), nearest - TOLERANCE
        floor = np.where(turned_up, lowered, np.maximum(self._floor, raised))
        # Only the end of a wall beside the robot reaches into a corner, and says little of its gap.
        floor[1::2] = np.min([floor[1::2], floor[::2], np.roll(floor[::2], -1)], axis=0)
        self._nearest, self._floor = nearest, np.minimum(floor, self._margin)

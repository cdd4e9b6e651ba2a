"""Following a route without stopping: pure pursuit, slowed by bends, obstacles and the goal."""

import math
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.navigation.planar import heading, place
from sm_bootstrap.navigation.routes import MARGIN, Ground

#: Metres and radians: near enough to the goal.
_ARRIVED, _ALIGNED = 0.015, 0.06
#: Radians off the way: from the first the robot slows down, and from the second it only turns.
_VEERING, _ASTRAY = 0.35, 0.9
#: The least that it looks ahead in metres, and how far in seconds at its top speed.
_NEAR, _FAR = 0.12, 1.6
#: The share of its acceleration that it counts on for braking.
_BRAKING = 0.8
#: It allows for this many times its delay, and ends a move at no less than this share of top speed.
_CAUTION, _CREEP = 1.2, 0.12


@dataclass(frozen=True)
class Limits:
    """What a base can do, in metres, radians and seconds."""

    radius: float
    speed: float
    turn_rate: float
    acceleration: float
    turn_acceleration: float
    #: From a command to its effect.
    delay: float = 0.3


class Follower:
    """Drives forwards along complex points, and then turns to the complex ``facing``, if given."""

    def __init__(
        self, ground: Ground, limits: Limits, route: Array, facing: complex | None
    ) -> None:
        self._ground, self._limits, self._facing = ground, limits, facing
        lengths = np.r_[0, np.abs(np.diff(route)).cumsum()]
        along = np.linspace(0, lengths[-1], int(lengths[-1] / 0.025) + 2)
        #: What is left of the route, and how far each of its points is from the end.
        self.route, self._left = np.interp(along, lengths, route), lengths[-1] - along
        self._there = False

    @property
    def remaining(self) -> float:
        return float(self._left[0])

    def twist(self, pose: Array, obstacles: Array) -> tuple[float, float] | None:
        """The speed and the turn rate, or None at the goal. ``obstacles`` are on the map."""
        limits, here, ahead = self._limits, complex(place(pose)), complex(heading(pose))
        passed = int(np.abs(self.route[:40] - here).argmin())
        self.route, self._left = self.route[passed:], self._left[passed:]
        goal = (self.route[-1] - here) / ahead
        # Abreast of the goal, turning towards it would gain less than the pose is known to.
        self._there |= abs(goal) < _ARRIVED or (
            abs(goal) < 2 * _ARRIVED and goal.real < _ARRIVED / 3
        )
        if self._there:
            angle = 0.0 if self._facing is None else float(np.angle(self._facing / ahead))
            rate = max(abs(self._turning(angle)), _CREEP * limits.turn_rate)
            return None if abs(angle) < _ALIGNED else (0.0, math.copysign(rate, angle))

        aim = (self._aim(here) - here) / ahead
        angle = float(np.angle(aim))
        room = self._room((obstacles - here) / ahead)
        speed = max(
            self._stoppable(max(self.remaining, abs(goal)), limits.acceleration),
            _CREEP * limits.speed,
        )
        speed = min(speed, limits.speed, self._stoppable(room, limits.acceleration))
        speed *= float(np.interp(abs(angle), [_VEERING, _ASTRAY], [1, 0]))
        curvature = 2 * math.sin(angle) / abs(aim)
        speed = min(speed, limits.turn_rate / max(abs(curvature), 1e-9))
        pivoting = self._turning(angle) * (1 - speed / limits.speed)
        return speed, max(speed * curvature, pivoting, key=abs)

    def _aim(self, here: complex) -> complex:
        """The farthest point within reach to which a straight line cuts no corner."""
        reach = max(_FAR * self._limits.speed, 2 * _NEAR)
        points = self.route[self._left >= self._left[0] - reach]
        lines = here + (points[:, None] - here) * np.linspace(0, 1, 12)
        tightest = np.minimum.accumulate(self._ground.gap(points))
        clear = self._ground.gap(lines).min(axis=1) >= np.minimum(tightest, 2 * MARGIN)
        return complex(points[clear | (self._left[0] - self._left[: len(points)] <= _NEAR)][-1])

    def _room(self, obstacles: Array) -> float:
        """How far the robot can go straight on before its rim is about to touch something."""
        rim = self._limits.radius + MARGIN / 4
        ahead = obstacles[(np.abs(obstacles.imag) < rim) & (obstacles.real > 0)]
        return max(float((ahead.real - np.sqrt(rim**2 - ahead.imag**2)).min(initial=np.inf)), 0.0)

    def _turning(self, angle: float) -> float:
        rate = self._stoppable(abs(angle), self._limits.turn_acceleration)
        return math.copysign(min(self._limits.turn_rate, rate), angle)

    def _stoppable(self, distance: float, acceleration: float) -> float:
        """The ``v`` of ``v t + v² / 2a = distance``. Here ``t`` is the time to react."""
        braking = _BRAKING * acceleration
        lost = braking * _CAUTION * self._limits.delay
        return math.sqrt(lost**2 + 2 * braking * distance) - lost

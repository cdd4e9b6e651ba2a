"""Ending a motion at an obstacle, and letting the robot get away from it."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.logs.topics.frames import Frames
from sm_bootstrap.ros.control import mounts
from sm_bootstrap.ros.control.rangefinder import TOLERANCE, Rangefinder
from sm_bootstrap.ros.control.sweep import STOPPING, Outline, Placement, Sweep

#: Seconds for which a base may still move after its last command.
COASTING = 0.5
#: Seconds for which an echo counts, since sonars that share a topic may share a frame too.
_ECHO = 1.0
_CONE = np.linspace(-0.5, 0.5, 5)

Verdict = Literal["go", "wait", "blocked"]


@dataclass(frozen=True)
class Course:
    """Where a command leads, which only a calibration can say."""

    #: The body velocities ``vx vy wz`` that are wanted, and that the robot has now.
    wanted: Array
    current: Array
    #: As in a request.
    lidar: list[float] | None = None
    planned: bool = False


@dataclass
class _Sensor:
    topic: str
    frame: str
    finder: Rangefinder
    is_scan: bool
    by_tf: Placement | None = None
    echoes: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=1000))
    sweeps: dict[Placement, Sweep] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.topic} ({self.frame})" if self.frame else self.topic

    @property
    def looks_around(self) -> bool:
        """Not so a sensor of cliffs or of height, to which the floor is always near."""
        return self.is_scan or self.by_tf is None or abs(self.by_tf.x) > 0.5


class Guard:
    """With a course and a sensor's place, it bars only what leads into an obstacle.

    Otherwise it knows nothing of where a command leads, only that its negative leads back.
    """

    def __init__(self, distance: float, outline: Outline | None = None, base: str = "") -> None:
        self.distance, self._outline, self._base = distance, outline, base
        #: Why the last command that was judged may not go, if so.
        self.reason = ""
        self._frames = Frames()
        self._sensors: dict[tuple[str, str], _Sensor] = {}
        self._pressed: set[str] = set()
        self._bumped = False
        #: The last direction driven, and the one that met the obstacle.
        self._heading: Array | None = None
        self._barred: Array | None = None
        self._moved_at = -math.inf
        self._blocked_at: float | None = None
        self._threshold = distance

    @property
    def radius(self) -> float:
        """Of the robot, as far as the guard knows or assumes it."""
        return self._outline.extent if self._outline else max(self.distance - STOPPING, 0.0)

    @property
    def clearance(self) -> float:
        return min((sensor.finder.clearance for sensor in self._watching()), default=math.inf)

    def see(
        self, topic: str, angles: Array, ranges: Array, least: float, most: float, frame: str = ""
    ) -> None:
        finder = self._sensor(topic, frame, is_scan=True).finder
        finder.see(angles, ranges, least, most, moved=self._heading is not None)

    def echo(
        self, topic: str, frame: str, now: float, reading: float, cone: float, *span: float
    ) -> None:
        """One range. Nobody aims such a sensor at the robot, so none is taken for its body."""
        sensor = self._sensor(topic, frame, is_scan=False)
        sensor.echoes.append((now, reading))
        while not 0 <= now - sensor.echoes[0][0] <= _ECHO:
            sensor.echoes.popleft()
        ranges = np.repeat([echo for _, echo in sensor.echoes], len(_CONE))
        angles = np.resize(_CONE * (cone if math.isfinite(cone) else 0), len(ranges))
        sensor.finder.see(angles, ranges, span[0], span[1], moved=True)

    def place(self, static_transforms: Any) -> None:
        self._frames.add_transforms(static_transforms, static=True)
        for sensor in self._sensors.values():
            sensor.by_tf = mounts.stated(self._frames, sensor.frame, self._base)

    def bump(self, topic: str, pressed: bool) -> None:
        self._bumped |= pressed and topic not in self._pressed
        self._pressed = self._pressed | {topic} if pressed else self._pressed - {topic}

    def moving(self, now: float, velocity: Array) -> None:
        """Note the command that goes out."""
        if velocity.any():
            self._heading, self._moved_at = velocity / np.linalg.norm(velocity), now

    def judge(self, now: float, wanted: Array, course: Course | None = None) -> Verdict:
        sweeps = [(s, self._sweeps(s, course) if course else []) for s in self._watching()]
        unplaced = (sensor for sensor, placed in sweeps if not placed)
        nearest = min(unplaced, key=lambda sensor: sensor.finder.clearance, default=None)
        verdict = self._by_distance(now, wanted, nearest.finder.clearance if nearest else math.inf)
        self.reason = ""
        if verdict != "go":
            self.reason = self._why(nearest, course) if wanted.any() else ""
        elif course and (reason := _in_the_way(sweeps, course.wanted, course.planned)):
            hint = "" if self._outline else "; robot_radius or footprint may let it pass"
            self.reason, verdict = reason + hint, "blocked"
        elif course and _in_the_way(sweeps, course.current, course.planned):
            verdict = "wait"
        return verdict

    def _sensor(self, topic: str, frame: str, is_scan: bool) -> _Sensor:
        if (topic, frame) not in self._sensors:
            by_tf = mounts.stated(self._frames, frame, self._base) if frame else None
            finder = Rangefinder(self.distance)
            self._sensors[topic, frame] = _Sensor(topic, frame, finder, is_scan, by_tf)
        return self._sensors[topic, frame]

    def _watching(self) -> list[_Sensor]:
        return [sensor for sensor in self._sensors.values() if sensor.looks_around]

    def _sweeps(self, sensor: _Sensor, course: Course) -> list[Sweep]:
        """A calibration does not say which lidar it placed, so it counts only for a sole one."""
        sole = sensor.is_scan and sum(other.is_scan for other in self._sensors.values()) == 1
        sensor.sweeps = {
            place: sensor.sweeps.get(place) or Sweep(sensor.finder, place, self._outline)
            for place in mounts.placements(sensor.by_tf, course.lidar if sole else None)
        }
        return list(sensor.sweeps.values())

    def _why(self, nearest: _Sensor | None, course: Course | None) -> str:
        if self._pressed:
            cause = f"the bumper {min(self._pressed)} is pressed"
        elif nearest and nearest.finder.clearance < self.distance:
            cause = f"{nearest.name} sees an obstacle {nearest.finder.clearance:.2f} m away"
            cause += f", and TF does not place it on {self._base}" if course else ""
        else:
            return "the robot is coming to rest after an obstacle"
        return f"{cause}; {'no way' if self._barred is None else 'only the way back'} is open"

    def _by_distance(self, now: float, wanted: Array, clearance: float) -> Verdict:
        bumped, self._bumped = self._bumped, False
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


def _in_the_way(sweeps: Sequence[tuple[_Sensor, list[Sweep]]], twist: Array, planned: bool) -> str:
    for sensor, placed in sweeps:
        for sweep in placed:
            if obstacle := sweep.obstacle(twist, planned):
                return f"{sensor.name} sees {obstacle}"
    return ""

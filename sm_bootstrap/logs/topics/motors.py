"""Motor messages as named inputs: steps that were made, or rates that hold from now on."""

import math
from typing import Any

from sm_bootstrap.logs import names
from sm_bootstrap.logs.counters import Counter
from sm_bootstrap.logs.topics.messages import (
    POSE_TYPES,
    Place,
    child_frame,
    cross,
    frame_of,
    numbers,
    place_of,
    rotated,
    type_name,
)

AXES = ("vx", "vy", "vz", "wx", "wy", "wz")


class Feedback:
    """Chooses between a position and a rate, as drivers often leave one of them at zero.

    The position is exact, so it is used unless it has never changed while the rate shows motion.
    """

    _PATIENCE = 5

    def __init__(self) -> None:
        self._position_moves = False
        self._unanswered = 0

    def uses_rate(self, moved: bool, has_rate: bool) -> bool | None:
        """None at the moment of giving up on the position, before which motion was missed."""
        self._position_moves |= moved
        if self._position_moves:
            return False
        if self._unanswered <= self._PATIENCE:
            self._unanswered = self._unanswered + 1 if has_rate else 0
            return None if self._unanswered > self._PATIENCE else False
        return True


class MotorReader:
    """One input topic. ``read`` gives rates if ``held``, else steps (NaN where unknown)."""

    def __init__(self, topic: str, message: Any, kind: str | None) -> None:
        self.type = type_name(message)
        self._is_pose = self.type in POSE_TYPES
        self._frames = frame_of(message), child_frame(message)
        self.has_axes = self._is_pose or self.type.startswith("Twist")
        self._label = topic.strip("/")
        is_command = bool(names.COMMAND.search(topic))
        if kind is None and self.type == "JointState":
            kind = "rate" if is_command and len(message.velocity) else None
        elif kind is None and not self._is_pose:
            counts = names.COUNTER.search(topic) and not self.has_axes
            kind = "cumulative" if counts else "rate"
        elif self._is_pose and self.type != "Odometry":
            kind = None
        self._kind = kind
        self.held = kind == "rate" and (is_command or self.type not in ("JointState", "Odometry"))
        self.commanded = self.held or is_command
        self.counters: dict[str, Counter] = {}
        self._feedback: dict[str, Feedback] = {}
        self._odometer = Odometer()

    def follows(self, message: Any) -> bool:
        """Poses in other frames are another publisher's, and no step leads to them."""
        return not self._is_pose or (frame_of(message), child_frame(message)) == self._frames

    def levels(self, message: Any) -> dict[str, float]:
        """The message's numbers by input name, as they stand in it."""
        if self.type == "JointState":
            return dict(zip(message.name, message.position, strict=False))
        if self.has_axes:
            return dict(zip(AXES, _twist(message), strict=True))
        # Where each wheel sends the same message on one topic, the frame says which it is.
        frame = frame_of(message)
        label = self._label if frame == self._frames[0] else f"{self._label}.{frame}"
        return {label + path: value for path, value in numbers(message).items()}

    def read(self, message: Any, interval: float) -> dict[str, float]:
        if self._is_pose and self._kind != "rate":
            return dict(zip(AXES, self._odometer.step(message, interval), strict=True))
        values = self.levels(message)
        if self.type == "JointState":
            rates = dict(zip(message.name, message.velocity, strict=False))
            if self._kind is None:
                steps = {name: self._joint(name, values, rates, interval) for name in message.name}
                return {name: step for name, step in steps.items() if step is not None}
            values = rates if self._kind == "rate" else values
        if self._kind == "cumulative":
            return {
                name: self._count(name, x, interval)
                for name, x in values.items()
                if math.isfinite(x)
            }
        scale = interval if self._kind == "rate" and not self.held else 1.0
        return {name: scale * float(value) for name, value in values.items()}

    def _count(self, name: str, reading: float, interval: float) -> float:
        if name not in self.counters:
            self.counters[name] = Counter(float(reading))
            self._feedback[name] = Feedback()
        return self.counters[name].step(float(reading), interval)

    def _joint(
        self, name: str, positions: dict[str, float], rates: dict[str, float], interval: float
    ) -> float | None:
        position, rate = positions.get(name, math.nan), float(rates.get(name, math.nan))
        if not math.isfinite(position):
            # The next good position makes up for a lost one.
            return rate * interval if math.isfinite(rate) and name not in self.counters else None
        step = self._count(name, position, interval)
        uses_rate = self._feedback[name].uses_rate(step != 0, abs(rate) > 0)
        return math.nan if uses_rate is None else rate * interval if uses_rate else step


class Odometer:
    """Body-frame steps from the poses of a topic, or from its twist where they are empty."""

    def __init__(self) -> None:
        self._pose: Place | None = None
        self._travel, self._turn = Feedback(), Feedback()
        self._active = [False] * 6
        self._has_twist = False
        self._speed = 0.0

    def step(self, message: Any, interval: float) -> list[float]:
        twist, now = _twist(message), place_of(message)
        if not math.isfinite(sum(now[0]) + sum(now[1])):
            self._pose = None
            return [rate * interval if hasattr(message, "twist") else math.nan for rate in twist]
        before, self._pose = self._pose or now, now
        step = [0.0] * 6 if before == now else pose_step(before, now)
        has_rate = any(twist)
        # Some drivers give a heading but no position, and some the reverse.
        parts = (self._travel, slice(3)), (self._turn, slice(3, 6))
        for (feedback, part), was, it in zip(parts, before, now, strict=True):
            uses_rate = feedback.uses_rate(was != it, any(twist[part]))
            if uses_rate is None:
                return [math.nan] * 6
            if uses_rate:
                step[part] = [rate * interval for rate in twist[part]]

        size = max(map(abs, step))
        self._speed = max(self._speed, *map(abs, twist))
        leapt = size > 0.3 + 5 * self._speed * interval
        self._speed = max(self._speed, min(size / (interval or math.inf), 2 * self._speed + 1))
        if leapt:
            return [math.nan] * 6
        # A driver that integrates in straight pieces leaves a trace of sideways motion in its
        # poses. The twist says which components are real; without one, only size can.
        self._has_twist |= has_rate
        trace = 1e-4 + abs(step[0] * step[5])
        signs = [abs(x) > trace for x in step]
        if self._has_twist:
            # Some leave the turn rate out of the twist, though the heading turns.
            signs = [*map(bool, twist[:5]), bool(twist[5]) or signs[5]]
        self._active = [was or bool(sign) for was, sign in zip(self._active, signs, strict=True)]
        return [x if active else 0.0 for x, active in zip(step, self._active, strict=True)]


def pose_step(before: Place, after: Place) -> list[float]:
    """The SE(3) logarithm of the motion between two poses, in plain floats for speed."""
    (p, (x, y, z, w)), (q, (a, b, c, d)) = before, after
    shift = rotated((-x, -y, -z, w), (q[0] - p[0], q[1] - p[1], q[2] - p[2]))
    axis = (
        w * a - x * d - y * c + z * b,
        w * b - y * d - z * a + x * c,
        w * c - z * d - x * b + y * a,
    )
    cosine, sine = w * d + x * a + y * b + z * c, math.hypot(*axis)
    half = math.atan2(sine, abs(cosine))
    gain = math.copysign(2 * half / sine, cosine) if sine else 0.0
    turn = gain * axis[0], gain * axis[1], gain * axis[2]
    once = cross(turn, shift)
    twice = cross(turn, once)
    curve = (1 - half / math.tan(half)) / (2 * half) ** 2 if half > 1e-3 else 1 / 12
    return [*(shift[k] - once[k] / 2 + curve * twice[k] for k in range(3)), *turn]


def _twist(message: Any) -> list[float]:
    while hasattr(message, "twist"):
        message = message.twist
    if not hasattr(message, "linear"):
        return [0.0] * 6
    v, w = message.linear, message.angular
    return [v.x, v.y, v.z, w.x, w.y, w.z]

"""The gate's decisions: who may drive, how fast, and when everything stops."""

import time
from collections.abc import Sequence
from uuid import uuid4

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.ros.control.freshness import Freshness
from sm_bootstrap.ros.control.guard import Course, Guard
from sm_bootstrap.ros.control.protocol import INSTANT, GateState, Request
from sm_bootstrap.ros.control.steering import SteeringJoints
from sm_bootstrap.ros.control.sweep import Outline
from sm_bootstrap.ros.settings import GateSettings


def within(velocity: Array, limits: Array) -> Array:
    """Slow all motors alike until each is within its limit, which keeps the path's curvature."""
    return velocity / max(1.0, np.abs(velocity / limits).max())


class Interlock:
    def __init__(self, settings: GateSettings) -> None:
        self.settings = settings
        shaped = settings.corners or settings.robot_radius
        outline = Outline(settings.corners or (0j,), settings.robot_radius) if shaped else None
        self.guard = Guard(settings.guard_distance, outline, settings.base_frame)
        #: Reasons from outside for which nobody may drive, by their kind. Empty ones do not count.
        self.holds = dict.fromkeys(
            ("estop", "topics", "clock", "driver", "bumpers", "watchdog"), ""
        )
        self.data = Freshness((*settings.feedback, *settings.sensors), settings.data_timeout)
        self._now = self._asked_at = self._ramped_at = 0.0
        self._blocked = False
        self.steering = SteeringJoints(settings)
        #: Whether the steering's levels go out with the last command.
        self.steers = False
        self.set_motors(settings.motors)

    def set_motors(self, motors: Sequence[str]) -> None:
        self.motors = list(motors)
        self.limits = np.resize(self.settings.max_command, len(motors))
        self._sent = np.zeros(len(motors))
        #: The last command that went out, which a stop does not change until the next one does.
        self.held = np.zeros(len(motors))
        self.stop("the gate started anew")

    def stop(self, reason: str) -> None:
        """Halt at once, without a ramp, and void the permit."""
        self.velocity = self._wanted = np.zeros(len(self.motors))
        self.source, self.stopped, self.permit = "", reason, uuid4().hex[:8]
        #: Why the source is held still, though it keeps its permit.
        self.holding = ""
        self._request: Request | None = None
        self.steering.ask(None)

    def estop(self, pressed: bool) -> None:
        """A press voids the permit even at a standstill, where a goal may be being planned."""
        newly = pressed and not self.holds["estop"]
        self.holds["estop"] = "the e-stop is pressed" if pressed else ""
        if newly:
            self.stop(self.problem())

    def problem(self) -> str:
        """Why nobody may drive now, or nothing."""
        stale, unheard = self.data.stale(self._now), self.data.unheard()
        first = self.holds["estop"], self.holds["topics"], stale
        return next(filter(None, [*first, *self.holds.values(), unheard]), "")

    def watch(self, now: float) -> None:
        """Let time pass, and stop if a watchdog says so."""
        if now < self._now - INSTANT:
            self.data.forget()
            self.stop("the clock jumped back")
        elif now > self._now:
            self._sent = self._sent + self.held * (now - self._now)
        self._now = now
        # A source answers each state, so at a low rate it cannot be heard any sooner.
        patience = max(self.settings.source_timeout, 2 / self.settings.rate)
        if self.source and (problem := self.problem()):
            self.stop(problem)
        elif self.source and now - self._asked_at > patience:
            self.stop(f"{self.source} fell silent")

    def request(self, request: Request) -> bool:
        """Take a source's request, and say whether that source is driving."""
        ours = request.simulation == self.settings.simulation and request.permit == self.permit
        if not ours or self.source not in ("", request.source):
            return False
        if request.velocity is None:
            # A source that stops of its own accord may start again before it hears the next state.
            self.stop(request.reason)
            self.permit = request.permit
        elif problem := self.problem():
            self.stop(problem)
        elif not self._is_possible(request):
            self.stop(f"{request.source} asked for an impossible velocity")
        else:
            self.source, self._asked_at, self._request = request.source, self._now, request
            self._wanted = within(np.array(request.velocity, float), self.limits)
            self.steering.ask(request.steering)
        return bool(self.source)

    def may_go(self) -> bool:
        """Halt at an obstacle or for late data, or else say yes. The source keeps its permit."""
        way = self.steering.way(self._wanted / self.limits, wanted=True)
        verdict = self.guard.judge(self._now, way, self._course())
        late = self.data.late(self._now) if self.source else ""
        self.holding = late or self.guard.reason or self.steering.waiting()
        self._blocked |= verdict == "blocked"
        if late or verdict != "go":
            self.velocity = np.zeros(len(self.motors))
        return not late and verdict == "go"

    def command(self, idle: bool = False) -> Array:
        """The velocity to send now; with ``idle``, as if the source had asked for none."""
        if idle:
            self._wanted = np.zeros(len(self.motors))
        period = 1 / self.settings.rate
        elapsed = (
            period if self.settings.simulation else min(abs(self._now - self._ramped_at), period)
        )
        self._ramped_at = self._now
        self.steers = False
        if self.may_go():
            self.steers = self.steering.release()
            wanted = 0 * self._wanted if self.steering.waiting() else self._wanted
            change = wanted - self.velocity
            needed = np.abs(change / self.limits).max(initial=0) * self.settings.ramp_time
            arrives = needed <= elapsed + INSTANT
            self.velocity = wanted if arrives else self.velocity + change * elapsed / needed
        self.guard.moving(self._now, self.steering.way(self.velocity / self.limits, wanted=False))
        self.held = self.velocity
        return self.held

    def report(self) -> GateState:
        # In lock-step a command lasts one tick, so none reaches beyond this state.
        ahead = self.held * (not self.settings.simulation)
        state = GateState(
            simulation=self.settings.simulation,
            time=self._now,
            issued=time.monotonic(),
            period=1 / self.settings.rate,
            motors=self.motors,
            joints=self.steering.names,
            levels=self.steering.sent.tolist(),
            max_steering=self.steering.limit,
            limits=self.limits.tolist(),
            ramp_time=self.settings.ramp_time,
            permit=self.permit,
            source=self.source,
            problem=self.problem(),
            stopped=self.stopped,
            sent=self._sent.tolist(),
            velocity=ahead.tolist(),
            blocked=self._blocked,
            holding=self.holding,
            radius=self.guard.radius,
        )
        self._sent, self._blocked = np.zeros(len(self.motors)), False
        return state

    def _is_possible(self, request: Request) -> bool:
        motors, matrix = len(self.motors), request.matrix
        lists = [request.velocity or [], *(matrix or []), request.lidar or [0.0] * 4]
        sizes = [motors] * (4 if matrix else 1) + [4]
        if request.steering is not None or any(request.velocity or []):
            lists, sizes = [*lists, request.steering or []], [*sizes, len(self.steering.names)]
        return [*map(len, lists)] == sizes and all(abs(x) < 1e100 for row in lists for x in row)

    def _course(self) -> Course | None:
        if not (self._request and self._request.matrix):
            return None
        matrix = np.array(self._request.matrix)
        return Course(
            matrix @ self._wanted,
            matrix @ self.velocity,
            self._request.lidar,
            self._request.planned,
        )

"""The gate's decisions: who may drive, how fast, and when everything stops."""

import math
import time
from collections.abc import Sequence
from uuid import uuid4

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.ros.control.guard import Guard
from sm_bootstrap.ros.control.protocol import INSTANT, GateState, Request
from sm_bootstrap.ros.settings import GateSettings


def within(velocity: Array, limits: Array) -> Array:
    """Slow all motors alike until each is within its limit, which keeps the path's curvature."""
    return velocity / max(1.0, np.abs(velocity / limits).max())


class Interlock:
    def __init__(self, settings: GateSettings) -> None:
        self.settings = settings
        self.guard = Guard(settings.guard_distance)
        #: Reasons from outside for which nobody may drive, by their kind. Empty ones do not count.
        self.holds = dict.fromkeys(("estop", "topics", "clock", "driver"), "")
        #: When each topic that must be fresh last had news.
        self.heard = dict.fromkeys((*settings.feedback, *settings.sensors), -math.inf)
        self._now = self._asked_at = self._ramped_at = 0.0
        self._blocked = False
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

    def estop(self, pressed: bool) -> None:
        """A press voids the permit even at a standstill, where a goal may be being planned."""
        newly = pressed and not self.holds["estop"]
        self.holds["estop"] = "the e-stop is pressed" if pressed else ""
        if newly:
            self.stop(self.problem())

    def problem(self) -> str:
        """Why nobody may drive now, or nothing."""
        for topic, heard in self.heard.items():
            if heard > -math.inf and self._now - heard > self.settings.data_timeout:
                return self.holds["estop"] or self.holds["topics"] or f"{topic} is stale"
        unheard = [f"no message on {t}" for t, heard in self.heard.items() if heard == -math.inf]
        return next(filter(None, [*self.holds.values(), *unheard]), "")

    def watch(self, now: float) -> None:
        """Let time pass, and stop if a watchdog says so."""
        if now < self._now - INSTANT:
            self.heard = dict.fromkeys(self.heard, -math.inf)
            self.stop("the clock jumped back")
        elif now > self._now:
            self._sent = self._sent + self.held * (now - self._now)
        self._now = now
        if self.source and (problem := self.problem()):
            self.stop(problem)
        elif self.source and now - self._asked_at > self.settings.source_timeout:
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
        elif len(request.velocity) != len(self.motors) or not np.isfinite(request.velocity).all():
            self.stop(f"{request.source} asked for an impossible velocity")
        else:
            self.source, self._asked_at = request.source, self._now
            self._wanted = within(np.array(request.velocity, float), self.limits)
        return bool(self.source)

    def check_guard(self) -> bool:
        """Halt at an obstacle, and say whether the way is free. The source keeps its permit."""
        verdict = self.guard.judge(self._now, self._wanted / self.limits)
        self._blocked |= verdict == "blocked"
        if verdict != "go":
            self.velocity = np.zeros(len(self.motors))
        return verdict == "go"

    def command(self, idle: bool = False) -> Array:
        """The velocity to send now; with ``idle``, as if the source had asked for none."""
        if idle:
            self._wanted = np.zeros(len(self.motors))
        period = 1 / self.settings.rate
        elapsed = (
            period if self.settings.simulation else min(abs(self._now - self._ramped_at), period)
        )
        self._ramped_at = self._now
        if self.check_guard():
            change = self._wanted - self.velocity
            needed = np.abs(change / self.limits).max(initial=0) * self.settings.ramp_time
            arrives = needed <= elapsed + INSTANT
            self.velocity = self._wanted if arrives else self.velocity + change * elapsed / needed
        self.guard.moving(self._now, self.velocity / self.limits)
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
            limits=self.limits.tolist(),
            ramp_time=self.settings.ramp_time,
            permit=self.permit,
            source=self.source,
            problem=self.problem(),
            stopped=self.stopped,
            sent=self._sent.tolist(),
            velocity=ahead.tolist(),
            blocked=self._blocked,
        )
        self._sent, self._blocked = np.zeros(len(self.motors)), False
        return state

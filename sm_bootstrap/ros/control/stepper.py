"""Executing a control, which is an increment of each motor, on a base that takes velocities."""

import math
from typing import Literal

import numpy as np

from sm_bootstrap.agents.strategy import Observation
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.ros.control.guard import COASTING
from sm_bootstrap.ros.control.protocol import INSTANT, GateState, Sensed

#: Seconds without a row after which the mapper counts as gone.
_LONGEST_SILENCE = 2.0
#: The number of steps in a row that the feedback may contradict.
_MOST_STRAY = 2


class Stepper:
    """One step at a time: drive, come to rest, back out of an obstacle, and report.

    A step runs along one line in motor space from rest to rest, so its motion is ``exp(T u)``
    whatever the driver's lag and acceleration.
    """

    #: What the gate has sent and the feedback has reported since the last outcome.
    _sent: Array
    _executed: Array
    _phase: Literal["step", "blocked", "undo"]
    #: Whether a row was blocked, and whether one followed a gap in the log.
    _cut_short: bool
    _unknown: bool

    def __init__(self, state: GateState, settle: float) -> None:
        self.state, self.settle = state, settle
        self._limits = np.array(state.limits)
        self._row: Sensed | None = None
        self._row_heard = state.time
        self._strays = 0
        self._reset()
        self._rest_until: float | None = state.time
        self._observed = False

    def begin(self, control: Array) -> None:
        control = np.asarray(control, float)
        if control.shape != self._limits.shape or not np.isfinite(control).all():
            raise InputError(f"a control must be {len(self._limits)} finite numbers")
        self._observed = False
        self._aim(control)
        if not control.any():
            self._rest_until = self.state.time + max(self.settle, self.state.period)

    def on_state(self, state: GateState) -> None:
        self.state = state
        self._sent = self._sent + state.sent
        if not state.simulation and state.time - self._row_heard > _LONGEST_SILENCE:
            raise InputError("the mapper sends no rows")
        if self._observed:
            return
        if state.blocked and self._phase == "undo" and self._rest_until is None:
            raise InputError("the way back from an obstacle is blocked too")
        if state.blocked and self._phase == "step":
            self._phase, self._rest_until = "blocked", state.time + max(self.settle, COASTING)
        elif self._phase == "blocked" and state.time >= (self._rest_until or 0) - INSTANT:
            self._phase = "undo"
            self._aim(np.zeros(len(self._limits)))
        if self._rest_until is None and self._seconds_left() < INSTANT:
            self._rest_until = state.time + self.settle

    def on_row(self, row: Sensed) -> None:
        self._row, self._row_heard = row, self.state.time
        self._executed = self._executed + row.executed
        self._cut_short |= row.blocked
        self._unknown |= row.starts_segment

    def velocity(self) -> Array | None:
        """What to ask of the gate, or None while there is only news to wait for."""
        if self._observed or self._rest_until is not None:
            resting = not self._observed and self.state.time < (self._rest_until or 0) - INSTANT
            return np.zeros(len(self._limits)) if resting else None
        left, ramp = self._seconds_left(), self.state.ramp_time
        braking = math.sqrt(left / ramp) if ramp else 1.0
        return self._top_speed * min(1.0, braking, left / self.state.period)

    def outcome(self) -> Observation | None:
        """The result of the step, once, when the mapper has seen the robot at rest."""
        if self._observed or self._row is None or self._rest_until is None:
            return None
        seen_until = min(self._row.time, self.state.time)
        if self._phase == "blocked" or seen_until < self._rest_until - INSTANT:
            return None
        blocked = self._cut_short or self._phase == "undo"
        executed = self._sent if self._unknown else self._executed
        if not blocked and self.settle:
            self._check_feedback(executed)
        self._reset()
        self._observed = True
        return Observation(self._row.sample, executed, blocked)

    def _reset(self) -> None:
        self._sent = self._executed = self._target = self._top_speed = np.zeros(len(self._limits))
        self._phase = "step"
        self._cut_short = self._unknown = False

    def _aim(self, target: Array) -> None:
        way = target - self._sent
        seconds = np.abs(way / self._limits).max()
        self._target, self._top_speed = target, way / (seconds or 1.0)
        self._rest_until = None if seconds else self.state.time + self.settle

    def _seconds_left(self) -> float:
        """How long the rest of the step takes at top speed, after the command that now holds."""
        way = self._target - self._sent - np.multiply(self.state.velocity, self.state.period)
        return max(0.0, float(way @ self._top_speed / (self._top_speed @ self._top_speed)))

    def _check_feedback(self, executed: Array) -> None:
        """Retracing trusts the feedback, so with motors misnamed it would lead away from home."""
        sent, done = self._sent / self._limits, executed / self._limits
        if np.abs(sent).max() > 0.3:
            strayed = np.linalg.norm(done - sent) > 0.5 * np.linalg.norm(sent)
            self._strays = self._strays + 1 if strayed else 0
        if self._strays >= _MOST_STRAY:
            raise InputError(
                f"the feedback does not follow the commands: sent {self._sent.round(2).tolist()}, "
                f"got {executed.round(2).tolist()}; check the order of motors and the driver"
            )

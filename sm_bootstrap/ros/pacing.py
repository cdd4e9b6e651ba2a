"""When the gate sends a command: by the clock on a robot, and in lock-step in a simulation."""

import math
import time
from abc import ABC, abstractmethod

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from sm_bootstrap.ros import messages
from sm_bootstrap.ros.control.interlock import Interlock
from sm_bootstrap.ros.control.protocol import INSTANT, Request, encode
from sm_bootstrap.ros.lifeline import Lifeline
from sm_bootstrap.ros.motors import Motors
from sm_bootstrap.ros.node import HISTORY, LATCHED, STREAM, BaseNode
from sm_bootstrap.ros.settings import WORLD_TICK, GateSettings

#: Seconds for which zeros follow a drive. After that the topic is left to others.
_AFTERMATH = 1.0
#: Real seconds for which a tick waits for its source, before the world gets a zero instead.
_PATIENCE = 0.3


class Pace(ABC):
    def __init__(self, node: BaseNode[GateSettings], motors: Motors) -> None:
        self._node, self._motors = node, motors
        self.lock = Interlock(node.settings)
        qos = HISTORY if node.settings.simulation else STREAM
        self._state = node.create_publisher(String, "~/state", qos)
        self._source, self._reported = "", time.monotonic()

    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    def react(self, request: Request | None = None) -> None:
        """Act on a request, or on a change that may call for a stop."""

    def close(self) -> None:
        self.lock.stop("the gate shut down")
        self.send()
        self.report()
        self._motors.flush()

    def send(self, idle: bool = False) -> None:
        self.lock.command(idle)
        self._repeat()
        if self.lock.steers:
            self._motors.steer(self.lock.steering.sent)

    def _repeat(self) -> None:
        """A simulated world takes the steering in the same message, after the velocities."""
        lock, simulated = self.lock, self._node.settings.simulation
        self._motors.send(
            self.now(), np.r_[lock.held, lock.steering.sent] if simulated else lock.held
        )

    def report(self) -> None:
        self._state.publish(String(data=encode(self.lock.report())))
        if self._source and not self.lock.source:
            self._node.get_logger().info(f"stopped: {self.lock.stopped}")
        self._source, self._reported = self.lock.source, time.monotonic()


class RealTime(Pace):
    """A command and a state at a fixed rate, and a zero the moment that one is due."""

    def __init__(self, node: BaseNode[GateSettings], motors: Motors) -> None:
        super().__init__(node, motors)
        self._clock_seen = -math.inf, 0.0
        #: Counted rather than timed, so that a gate that is held up still sends them.
        self._zeros = self._zeros_due = math.ceil(_AFTERMATH * node.settings.rate)
        self._lifeline = Lifeline(node, motors.topic)
        self.lock.holds["watchdog"] = self._lifeline.problem()
        self._beaten = time.monotonic()
        node.create_timer(1 / node.settings.rate, self._cycle)
        node.every(0.025, self._check_clock)

    def now(self) -> float:
        return self._node.now()

    def react(self, request: Request | None = None) -> None:
        lock = self.lock
        self._watch()
        if request:
            lock.request(request)
        if lock.held.any() and not (lock.source and lock.may_go()):
            self._cycle()

    def close(self) -> None:
        super().close()
        self._lifeline.close()

    def _watch(self) -> None:
        # The watchdog has stopped the robot meanwhile, and that must last.
        if self.lock.source and time.monotonic() - self._beaten > self._node.settings.clock_timeout:
            self.lock.stop("the gate was held up")
        self.lock.watch(self.now())

    def _beat(self) -> None:
        self._beaten = time.monotonic()
        self._lifeline.beat(moving=self._zeros_due > 0)

    def _cycle(self) -> None:
        lock = self.lock
        self._watch()
        # A driver that has just appeared gets zeros too: it may hold a command from before.
        if lock.source or lock.held.any() or lock.holds["estop"] or lock.holds["driver"]:
            self._zeros_due = self._zeros
        self._beat()
        if self._zeros_due:
            self._zeros_due -= 1
            self.send()
        self.report()

    def _check_clock(self) -> None:
        if (now := self.now()) != self._clock_seen[0]:
            self._clock_seen = now, time.monotonic()
        stalled = time.monotonic() - self._clock_seen[1] > self._node.settings.clock_timeout
        self.lock.holds["clock"] = "the clock has stalled" if stalled else ""
        self.lock.holds["watchdog"] = self._lifeline.problem()
        self.react()
        self._beat()
        # The timer of the cycle stands still with the clock, and the sources must still hear why.
        if time.monotonic() - self._reported > (0.1 if stalled else 0.5):
            self._cycle() if stalled else self.report()


class LockStep(Pace):
    """The world ticks once per command, and gets one command per tick.

    Its feedback is the clock. While a source drives, each tick waits for that source's answer, so
    no load on the machine can lose or mispair a sample. Otherwise the gate keeps time going.
    """

    def __init__(self, node: BaseNode[GateSettings], motors: Motors) -> None:
        super().__init__(node, motors)
        self._time = 0.0
        #: When the world began to wait for a command; None while it has one.
        self._due_since: float | None = None
        node.create_subscription(JointState, WORLD_TICK, self._on_tick, LATCHED)
        node.every(0.1, self._keep_time)

    def now(self) -> float:
        return self._time

    def react(self, request: Request | None = None) -> None:
        driving = request and self.lock.request(request)
        if request and driving and self._due_since and abs(request.time - self._time) < INSTANT:
            self.send()

    def send(self, idle: bool = False) -> None:
        self._due_since = None
        super().send(idle)

    def _on_tick(self, feedback: JointState) -> None:
        motors = [name for name in feedback.name if name not in self.lock.steering.names]
        if self.lock.motors != motors:
            self.lock.set_motors(motors)
        self.lock.steering.hear(feedback.name, feedback.position)
        self._time, self._due_since = messages.seconds(feedback.header.stamp), time.monotonic()
        self.lock.watch(self._time)
        self.report()

    def _keep_time(self) -> None:
        if self._due_since is None:
            # The world ignores this if it has the first copy, and needs it if it connected late.
            self._repeat()
        elif not self.lock.source or time.monotonic() - self._due_since > _PATIENCE:
            self.send(idle=True)

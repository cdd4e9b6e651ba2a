"""``gate``: the only node that talks to the motors."""

from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import LaserScan, Range
from std_msgs.msg import String

from sm_bootstrap.ros import messages
from sm_bootstrap.ros.control.protocol import Request, decode
from sm_bootstrap.ros.motors import Motors
from sm_bootstrap.ros.node import ERROR, OK, STREAM, WARN, BaseNode, Status, run
from sm_bootstrap.ros.pacing import LockStep, RealTime
from sm_bootstrap.ros.settings import GateSettings
from sm_bootstrap.ros.taps import Taps, publishers_of, watch_switch


class Gate(BaseNode[GateSettings]):
    def __init__(self) -> None:
        super().__init__("gate", GateSettings)
        settings = self.settings
        self._motors = Motors(self)
        self._pace = (LockStep if settings.simulation else RealTime)(self, self._motors)
        self._lock = self._pace.lock
        self._stamps: dict[str, float] = {}
        self._taps = Taps(self, list(self._lock.heard), self._on_data)
        self.create_subscription(String, "~/request", self._on_request, STREAM)
        watch_switch(self, settings.estop, self._on_estop)
        for topic in settings.bumpers:
            watch_switch(self, topic, partial(self._on_bumper, topic))
        self._look_around()
        self.every(0.25, self._look_around)

    def status(self) -> Status:
        lock = self._lock
        values = self._taps.rates() | {"last stop": lock.stopped, "clearance": lock.guard.clearance}
        if problem := lock.problem():
            return Status(ERROR if lock.holds["estop"] else WARN, problem, values)
        if len(publishers_of(self, self._motors.topic)) > 1:
            return Status(WARN, f"another node publishes on {self._motors.topic} too", values)
        if unheard := [topic for topic in self.settings.bumpers if not publishers_of(self, topic)]:
            return Status(WARN, f"nothing publishes the bumper {unheard[0]}", values)
        return Status(OK, f"{lock.source} is driving" if lock.source else "ready", values)

    def close(self) -> None:
        self._lock.stop("the gate shut down")
        self._pace.send()
        self._pace.report()
        self._motors.flush()

    def _look_around(self) -> None:
        self._lock.holds |= {"topics": self._taps.missing(), "driver": self._motors.connect()}

    def _on_request(self, message: String) -> None:
        self._pace.react(decode(Request, message.data))

    def _on_estop(self, pressed: bool) -> None:
        self._lock.estop(pressed)
        self._pace.react()

    def _on_bumper(self, topic: str, pressed: bool) -> None:
        self._lock.guard.bump(topic, pressed)
        self._pace.react()

    def _on_data(self, topic: str, message: Any) -> None:
        # A driver that has lost its device may go on sending the last reading, stamp and all.
        stamp = messages.seconds(message.header.stamp) if hasattr(message, "header") else 0.0
        if not stamp or stamp != self._stamps.get(topic):
            self._stamps[topic], self._lock.heard[topic] = stamp, self._pace.now()
        guard = self._lock.guard
        if guard.distance and isinstance(message, LaserScan):
            ranges = np.asarray(message.ranges, float)
            angles = message.angle_min + message.angle_increment * np.arange(len(ranges))
            guard.see(topic, angles, ranges, message.range_min, message.range_max)
        elif guard.distance and isinstance(message, Range):
            ranges = np.array([message.range])
            guard.see(topic, np.zeros(1), ranges, message.min_range, message.max_range)


def main() -> None:
    run(Gate)


if __name__ == "__main__":
    main()

"""``gate``: the only node that moves the motors."""

import math
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from sensor_msgs.msg import JointState, LaserScan, Range
from std_msgs.msg import String

from sm_bootstrap.logs.topics.messages import frame_of
from sm_bootstrap.ros import messages
from sm_bootstrap.ros.control.estop import Latch
from sm_bootstrap.ros.control.protocol import Request, decode
from sm_bootstrap.ros.motors import Motors
from sm_bootstrap.ros.node import ERROR, OK, STATIC, STREAM, WARN, BaseNode, Status, run
from sm_bootstrap.ros.pacing import LockStep, RealTime
from sm_bootstrap.ros.settings import GateSettings, default_directory
from sm_bootstrap.ros.taps import Taps, has_switch, publishers_of, watch_switch


class Gate(BaseNode[GateSettings]):
    def __init__(self) -> None:
        super().__init__("gate", GateSettings)
        settings = self.settings
        self._motors = Motors(self)
        self._pace = (LockStep if settings.simulation else RealTime)(self, self._motors)
        self._lock = self._pace.lock
        self._estop = Latch(self._estop_files())
        self._lock.estop(self._estop.pressed)
        self._taps = Taps(self, (*settings.feedback, *settings.sensors), self._on_data)
        self.listen(String, "~/request", partial(decode, Request), self._pace.react, STREAM)
        watch_switch(self, settings.estop, self._on_estop)
        for topic in settings.bumpers:
            watch_switch(self, topic, partial(self._on_bumper, topic))
        if messages.TFMessage and not settings.simulation:
            self.create_subscription(
                messages.TFMessage, "/tf_static", self._lock.guard.place, STATIC
            )
        self._look_around()
        self.every(0.1, self._look_around)

    def status(self) -> Status:
        lock = self._lock
        values = self._taps.rates() | {"last stop": lock.stopped, "clearance": lock.guard.clearance}
        if problem := lock.problem():
            return Status(ERROR if lock.holds["estop"] else WARN, problem, values)
        if lock.holding:
            return Status(WARN, f"{lock.source} is held: {lock.holding}", values)
        publishers = publishers_of(self, self._motors.topic)
        if sum(info.node_name != "watchdog" for info in publishers) > 1:
            return Status(WARN, f"another node publishes on {self._motors.topic} too", values)
        return Status(OK, f"{lock.source} is driving" if lock.source else "ready", values)

    def close(self) -> None:
        self._pace.close()

    def _estop_files(self) -> list[Path]:
        """Each run has a new folder, so a robot's e-stop is kept above them all if it can be."""
        topic = quote(self.resolve_topic_name(self.settings.estop), safe="")
        name = f"estop_{self.settings.simulation or self.context.get_domain_id()}{topic}"
        own = self.settings.path(name)
        return [own] if self.settings.simulation else [default_directory() / name, own]

    def _look_around(self) -> None:
        deaf = (topic for topic in self.settings.bumpers if not has_switch(self, topic))
        self._lock.holds |= {
            "topics": self._taps.missing(),
            "driver": self._motors.connect(),
            "bumpers": next((f"nothing publishes the bumper {t} as a Bool" for t in deaf), ""),
        }

    def _on_estop(self, pressed: bool, sent: float, may_be_old: bool) -> None:
        was_pressed = self._estop.pressed
        self._estop.hear(pressed, sent, may_be_old)
        self._lock.estop(self._estop.pressed)
        self._pace.react()
        # Only now, since a disk may be slow.
        if self._estop.pressed != was_pressed and not self._estop.store():
            self.get_logger().error("the e-stop's state could not be stored for a restart")

    def _on_bumper(self, topic: str, pressed: bool, *_: object) -> None:
        self._lock.guard.bump(topic, pressed)
        self._pace.react()

    def _on_data(self, topic: str, message: Any) -> None:
        now, guard, frame = self._pace.now(), self._lock.guard, frame_of(message)
        stamp = messages.seconds(message.header.stamp) if hasattr(message, "header") else 0.0
        parts = [frame] if isinstance(message, LaserScan | Range) else [""]
        if isinstance(message, JointState):
            ours = (*self._lock.motors, *self.settings.steering)
            parts = [name for name in message.name if name in ours] or parts
            if topic in self.settings.feedback and not self.settings.simulation:
                self._lock.steering.hear(message.name, message.position)
        if topic in self.settings.feedback[:1]:
            self._motors.clock.hear(stamp, now)
        if guard.distance and isinstance(message, LaserScan):
            if not math.isfinite(message.angle_min + message.angle_increment):
                return
            ranges = np.asarray(message.ranges, float)
            angles = message.angle_min + message.angle_increment * np.arange(len(ranges))
            guard.see(topic, angles, ranges, message.range_min, message.range_max, frame)
        elif guard.distance and isinstance(message, Range):
            span = message.min_range, message.max_range
            guard.echo(topic, frame, now, message.range, message.field_of_view, *span)
        for part in parts:
            self._lock.data.hear(topic, now, stamp, part)


def main() -> None:
    run(Gate)


if __name__ == "__main__":
    main()

"""``world``: a simulated robot behind the topics of a driver."""

import time
from typing import Any

import numpy as np
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Illuminance, JointState, LaserScan, Temperature
from std_msgs.msg import Float64MultiArray, Header

from sm_bootstrap.chain import Scan
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.experiments import floor_plans
from sm_bootstrap.ros import messages
from sm_bootstrap.ros.motors import tick_label
from sm_bootstrap.ros.node import HISTORY, LATCHED, OK, STREAM, BaseNode, Status, run
from sm_bootstrap.ros.settings import (
    WORLD_CLOCK,
    WORLD_COMMANDS,
    WORLD_FEEDBACK,
    WORLD_TICK,
    WorldSettings,
)
from sm_bootstrap.sim.simulate import make_simulator

#: Simulated time begins here, since a stamp of zero means that a driver has no clock.
_FIRST_TIME = 1.0


class World(BaseNode[WorldSettings]):
    """Each command makes one tick, so the clock runs as fast as the commands come."""

    def __init__(self) -> None:
        super().__init__("world", WorldSettings)
        settings = self.settings
        self._simulator = make_simulator(
            settings.robot,
            sensors=[topic.rpartition("/")[2] for topic in settings.sensors],
            actuator_noise=settings.noise,
            sensor_noise=settings.noise,
            seed=settings.seed,
            **_floor(settings),
        )
        self._simulator.period = 1 / settings.rate
        # A body that senses only itself has channels, but no sensors of the world.
        layout = [(sensor.names, sensor.scan) for sensor in self._simulator.sensors]
        groups = getattr(self._simulator, "groups", [self._simulator.channels])
        self._layout = layout or [(names, None) for names in groups]
        if len(self._layout) != len(settings.sensors):
            raise InputError(f"{settings.robot} takes one entry in sensors")
        # Compile before the first tick.
        self._simulator.move(self._simulator.executed)
        robot = self._simulator.robot
        #: The wheels, which are commanded by velocity, and then the steering joints.
        self._joints = (*robot.inputs, *robot.joints)
        self._rolls = np.arange(len(self._joints)) < len(robot.inputs)
        self._clock_out = self.create_publisher(Clock, WORLD_CLOCK, 10)
        self._tick_out = self.create_publisher(JointState, WORLD_TICK, LATCHED)
        self._outputs: dict[str, Any] = {}
        self._reset()
        self.create_subscription(Float64MultiArray, WORLD_COMMANDS, self._on_command, STREAM)
        self.serve("reset", self._reset)

    def status(self) -> Status:
        return Status(OK, "simulating", {"time": self._time})

    @property
    def _time(self) -> float:
        return _FIRST_TIME + self._ticks / self.settings.rate

    def _reset(self) -> str:
        """The clock jumps back too, which stops the gate and starts a new segment of the log."""
        # In a history that spanned the jump, one stamp would name two ticks.
        while self._outputs:
            self.destroy_publisher(self._outputs.popitem()[1])
        self._simulator.reset()
        self._ticks, self._next_tick = 0, 0.0
        self._position = np.zeros(len(self._joints))
        self._sample = self._simulator.sense()
        self._publish(self._position)
        return "the robot is back at its start"

    def _on_command(self, message: Float64MultiArray) -> None:
        if any(d.label not in ("", tick_label(self._time)) for d in message.layout.dim):
            return
        simulator, control, rolls = self._simulator, np.array(message.data), self._rolls
        control[: rolls.sum()] /= self.settings.rate
        executed = np.where(rolls, 0, self._position)
        # Waiting draws no noise, so that a run does not depend on how long its nodes took.
        is_idle = (
            np.array_equal(control, executed) if len(control) == len(rolls) else not control.any()
        )
        if not (is_idle and simulator.at_rest):
            try:
                simulator.move(control)
                executed, self._sample = simulator.executed, simulator.sense()
            except InputError as error:
                self.get_logger().error(str(error), throttle_duration_sec=5.0)
        if self.settings.speed:
            time.sleep(min(max(0.0, self._next_tick - time.monotonic()), 1.0))
            self._next_tick = time.monotonic() + 1 / (self.settings.rate * self.settings.speed)
        self._ticks += 1
        self._position = rolls * self._position + executed
        self._publish(rolls * executed * self.settings.rate)

    def _publish(self, velocity: Array) -> None:
        header = messages.header(self._time, "base_link")
        self._clock_out.publish(Clock(clock=header.stamp))
        first = 0
        for topic, (names, scan) in zip(self.settings.sensors, self._layout, strict=True):
            values = self._sample[first : first + len(names)]
            self._send(topic, _reading(header, names, scan, values))
            first += len(names)
        feedback = JointState(header=header, name=self._joints)
        feedback.position, feedback.velocity = map(messages.doubles, (self._position, velocity))
        self._send(WORLD_FEEDBACK, feedback)
        self._tick_out.publish(feedback)

    def _send(self, topic: str, message: Any) -> None:
        if topic not in self._outputs:
            self._outputs[topic] = self.create_publisher(type(message), topic, HISTORY)
        self._outputs[topic].publish(message)


def _floor(settings: WorldSettings) -> dict[str, Any]:
    """The simulator's world and start, where they are not the published ones."""
    if settings.plan == "published":
        return {}
    plan = getattr(floor_plans, settings.plan)(np.random.default_rng(settings.seed))
    return {"world": plan.world, "start": [*plan.places[0], 1, 0] if len(plan.places) else None}


def _reading(header: Header, names: tuple[str, ...], scan: Scan | None, values: Array) -> Any:
    numbers = messages.floats(values)
    if scan:
        first, spacing = messages.floats([scan.angle_min, scan.angle_increment])
        last = first + spacing * (len(numbers) - 1)
        angles = {"angle_min": first, "angle_max": last, "angle_increment": spacing}
        return LaserScan(header=header, ranges=numbers, range_max=1000.0, **angles)
    if names == ("light",):
        return Illuminance(header=header, illuminance=numbers[0])
    if names == ("temperature",):
        return Temperature(header=header, temperature=numbers[0])
    # The one standard message that holds any named numbers, unitless and with a stamp.
    return JointState(header=header, name=names, position=numbers)


def main() -> None:
    run(World)


if __name__ == "__main__":
    main()

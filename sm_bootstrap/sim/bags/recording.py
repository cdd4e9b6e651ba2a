"""The bag of a simulated drive, with the faults that every real robot has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from sm_bootstrap.bootstrap.actuator import Actuator
from sm_bootstrap.sim.bags.devices import Device
from sm_bootstrap.sim.bags.scene import Scene
from sm_bootstrap.sim.bags.writing import Stream, joint_states, message, stamped, vector, write_bag
from sm_bootstrap.sim.outing import Outing
from sm_bootstrap.sim.robots import Robot, differential
from sm_bootstrap.sim.world import World

_FEEDBACK_RATE = 50
#: By how many metres and radians TF misplaces each sensor, and how late its stamps may be.
_MISPLACED, _MISTURNED, _LATE = 0.02, np.radians(2), (0.02, 0.06)


@dataclass(frozen=True, eq=False)
class Recording:
    """All that a bag is made from, and so the truth about it."""

    robot: Robot
    devices: tuple[Device, ...]
    scene: Scene
    seed: int

    @classmethod
    def of(
        cls,
        devices: Sequence[Device],
        seed: int = 0,
        seconds: float = 60.0,
        robot: Robot | None = None,
        world: World | None = None,
    ) -> "Recording":
        """By default a small differential robot with unequal wheels, in a furnished room."""
        rng = np.random.default_rng([seed, 0])
        if robot is None:
            robot = differential(0.05, 0.32)
            robot = replace(robot, matrix=robot.matrix * rng.uniform(0.98, 1.02, 2))
        motors = Actuator(time_constant=0.1)
        trip = Outing(robot, actuator=motors, seconds=seconds, floor=(6.0, 4.0)).drive(rng)
        scene = Scene(replace(trip, world=world or trip.world))
        late = (replace(device, late=device.late or rng.uniform(*_LATE)) for device in devices)
        return cls(robot, tuple(late), scene, seed)

    @property
    def joints(self) -> list[str]:
        return [f"{name}_wheel" for name in self.robot.inputs]

    def write(self, path: Path, footprint: bool = False) -> None:
        """To a new folder. With ``footprint``, TF says where the floor is."""
        trip = self.scene.trip
        times = np.arange(0, trip.times[-1], 1 / _FEEDBACK_RATE)
        wheels = joint_states(self.joints, times, self.scene.at(trip.wheels.cumsum(axis=0), times))
        sensors = (
            device.stream(self.scene, np.random.default_rng([self.seed, 2, k]))
            for k, device in enumerate(self.devices)
        )
        write_bag(path, [self._frames(footprint), wheels, *sensors])

    def _frames(self, footprint: bool) -> Stream:
        rng = np.random.default_rng([self.seed, 1])
        links = [("base_footprint", "base_link", np.zeros(3), Rotation.identity())] * footprint
        for device in self.devices:
            way, axis = rng.uniform(0, 2 * np.pi), rng.standard_normal(3)
            place = device.mount[:3] + _MISPLACED * np.array([np.cos(way), np.sin(way), 0])
            off = Rotation.from_rotvec(_MISTURNED * axis / np.linalg.norm(axis))
            turn = off * Rotation.from_euler("xyz", device.mount[3:])
            links.append(("base_link", device.frame, place, turn))
        transforms = []
        for parent, child, place, turn in links:
            quaternion = message("geometry_msgs/Quaternion", *turn.as_quat())
            pose = message("geometry_msgs/Transform", vector(place), quaternion)
            transforms.append(stamped("geometry_msgs/TransformStamped", 0, parent, child, pose))
        yield 0.0, "/tf_static", message("tf2_msgs/TFMessage", transforms)

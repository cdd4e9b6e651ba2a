"""A robot in a world, moved one control at a time."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.bootstrap.compare import spatial
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.sim.arrays import ARRAY_SENSORS
from sm_bootstrap.sim.motors import Motors, Response
from sm_bootstrap.sim.robots import RobotLike, make_robot
from sm_bootstrap.sim.sensors import PUBLISHED_SENSORS, Sensor, read_all
from sm_bootstrap.sim.world import World, published_world

#: The longest twist of one control. Collision checks take time in proportion to it.
_LONGEST = 1e4


class Simulator:
    """The truth that an agent never sees.

    The variance of the actuator noise grows with the norm of a control, so a control drifts as
    much in one piece as in many small ones.
    """

    #: Whether a control means ``exp(T u)`` and a sample depends on the poses alone.
    kinematic = True
    #: Seconds per control, and the norm of a control that suits the robot.
    period, step = 1.0, 1.5

    def __init__(
        self,
        robot: RobotLike = "differential",
        *,
        world: World | None = None,
        sensors: Sequence[Sensor | str] | None = None,
        actuator_noise: float = 0.0,
        sensor_noise: float = 0.0,
        start: ArrayLike | None = None,
        seed: int = 0,
    ) -> None:
        if not (0 <= actuator_noise < math.inf and 0 <= sensor_noise < math.inf):
            raise InputError("a noise level must be a finite number, zero or more")
        if seed < 0:
            raise InputError("the seed must be zero or more")
        self.robot = make_robot(robot)
        self.world = published_world(seed) if world is None else world
        self.sensors = make_sensors(sensors)
        self.channels = tuple(name for sensor in self.sensors for name in sensor.names)
        self.actuator_noise, self.sensor_noise, self.seed = actuator_noise, sensor_noise, seed
        # Everything moves on SE(3), so that the geometry is compiled once.
        self._matrix = spatial(self.robot.matrix)
        self._start = start
        self.reset()

    def reset(self, start: ArrayLike | None = None) -> None:
        """Put the robot back at its start, or at another pose, and restart the noise."""
        group = self.robot.group
        start = self._start if start is None else start
        pose = np.array(group.as_spatial(group.identity if start is None else start))
        if not self.world.clearance(pose[:3]) > -1e-6:
            raise InputError("the robot would start inside an obstacle")
        #: The true pose as ``x y z qx qy qz qw``.
        self.spatial_pose: Array = pose
        sizes = len(self.robot.inputs), len(self.robot.joints)
        #: The last control as the robot's own feedback reports it. Imperfect motors have none, and
        #: repeat their command.
        self.executed: Array = np.zeros(sum(sizes))
        motors = self.robot.motors
        self._response = None if motors == Motors() else Response(motors, *sizes)
        self._slip, self._static = (np.random.default_rng([self.seed, k]) for k in (1, 2))

    @property
    def commanded(self) -> bool:
        """Whether ``executed`` is only what was asked of the motors."""
        return self._response is not None

    @property
    def at_rest(self) -> bool:
        """Whether a control of zero would change nothing."""
        return self.kinematic and not (self._response and self._response.is_busy)

    @property
    def pose(self) -> Array:
        """The true pose on the robot's group."""
        return self.on_group(self.spatial_pose)

    def on_group(self, poses: Array) -> Array:
        """Poses of SE(3) as poses of the robot's group."""
        if self.robot.group.space == 3:
            return poses
        x, y, _, _, _, sin, cos = poses.T
        return np.array([x, y, 1 - 2 * sin * sin, 2 * sin * cos]).T.copy()

    def move(self, control: ArrayLike) -> float:
        """Execute an increment of each input, followed by the level of each steering joint.

        Returns the share done before any obstacle.
        """
        control, count = np.asarray(control, float), len(self.robot.inputs)
        if control.shape != self.executed.shape:
            raise InputError(
                f"a control needs {len(self.executed)} numbers, not shape {control.shape}"
            )
        steps, levels = control[:count], control[count:]
        if self._response is None:
            share = self._sweep(self._twist(self._slipped(steps), levels))
        else:
            self._twist(steps, levels)  # A bad control must not get into the motors.
            pieces = self._response.follow(steps, levels, self.period)
            share = float(
                np.mean([self._sweep(self._twist(self._slipped(u), d)) for u, d in pieces])
            )
        self.executed = control.copy()
        self.executed[:count] *= share
        return share

    def _twist(self, steps: Array, levels: Array) -> Array:
        twist = self._matrix @ self.robot.expand(steps[None], levels[None])[0]
        if not twist @ twist < _LONGEST**2:
            raise InputError(f"a control must be finite and move the robot less than {_LONGEST:g}")
        return twist

    def _sweep(self, twist: Array) -> float:
        self.spatial_pose, share = self.world.sweep(self.spatial_pose, twist)
        return share

    def sense(self) -> Array:
        """One noisy value per channel, at the robot's pose."""
        return self.sense_at(self.spatial_pose[None])[0]

    def sense_at(self, poses: Array) -> Array:
        """What ``sense`` gives at each of ``(n, 7)`` poses in turn, only much faster."""
        samples = read_all(self.sensors, self.world, poses)
        if self.sensor_noise:
            samples += self.sensor_noise * self._static.standard_normal(samples.shape)
        return samples

    def _slipped(self, control: Array) -> Array:
        if not self.actuator_noise:
            return control
        spread = self.actuator_noise * (control @ control) ** 0.25
        return control + spread * self._slip.standard_normal(len(control))


def make_sensors(sensors: Sequence[Sensor | str] | None = None) -> tuple[Sensor, ...]:
    """Sensors from objects or names; by default the four published ones."""
    known = PUBLISHED_SENSORS | ARRAY_SENSORS
    wanted = list(PUBLISHED_SENSORS if sensors is None else sensors)
    for sensor in wanted:
        if isinstance(sensor, str) and sensor not in known:
            raise InputError(f"unknown sensor {sensor!r}; choose from {', '.join(known)}")
    made = tuple(known[sensor]() if isinstance(sensor, str) else sensor for sensor in wanted)
    names = [name for sensor in made for name in sensor.names]
    if len(set(names)) < len(names):
        raise InputError("two sensors have a channel of the same name")
    return made

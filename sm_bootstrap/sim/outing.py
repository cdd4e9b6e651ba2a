"""A real base as a person drives it about a room: its motors, its floor, and the true motion."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from sm_bootstrap.bootstrap.actuator import Actuator, Steering
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.sim.robots import LOCKS, Robot, differential
from sm_bootstrap.sim.world import Box, World

#: Seconds per step of the true motion, and the steps for which the driver holds a command.
TICK, _HOLD = 0.05, 10

#: From the time, the pose ``x y yaw`` and the twists of some ticks to what the floor allows.
Ground = Callable[[float, Array, Array], Array]


@dataclass(frozen=True, eq=False)
class Trip:
    """What happened, with one row for each tick."""

    world: World
    #: The increments that were asked for, and that the wheels made.
    commands: Array
    wheels: Array
    steering: Array
    #: The body's twists without the random slip, and its true ``x y yaw`` with it.
    twists: Array
    poses: Array

    @property
    def times(self) -> Array:
        return TICK * np.arange(len(self.poses))

    def frames(self, times: Array, mount: tuple[float, float, float]) -> tuple[Array, Array]:
        """The complex places and the headings, at any times, of a frame on the body."""
        x, y, yaw = (np.interp(times, self.times, axis) for axis in self.poses.T)
        return x + 1j * y + complex(*mount[:2]) * np.exp(1j * yaw), yaw + mount[2]


@dataclass(frozen=True)
class Outing:
    """In metres and seconds. A steered robot's matrix has the two columns of its ``steering``."""

    robot: Robot = field(default_factory=lambda: differential(0.05, 0.3))
    steering: Steering | None = None
    actuator: Actuator = field(default_factory=Actuator)
    #: Before the motors hear of a command.
    lag: float = 0.0
    seconds: float = 60.0
    speed: float = 0.4
    #: Each wheel's error in a second of driving, as a share of its motion.
    slip: float = 0.005
    #: The length and width of the open floor. The furniture stands around it.
    floor: tuple[float, float] = (4.5, 3.0)
    ground: Ground | None = None

    def drive(self, rng: np.random.Generator) -> Trip:
        matrix, delay = self.robot.matrix, round(self.lag / TICK)
        count = _HOLD * int(self.seconds / TICK / _HOLD) + 1
        inputs = matrix.shape[1] // (2 if self.steering else 1)
        commands, wheels = np.zeros((2, count + delay, inputs))
        levels, twists, poses = np.zeros(count + delay), np.zeros((count, 3)), np.zeros((count, 3))
        slips = rng.normal(1, self.slip / np.sqrt(TICK), (count, inputs))
        state, driver, durations = np.zeros((2, inputs)), _Driver(self, rng), np.full(_HOLD, TICK)
        for first in range(1 + _HOLD, count, _HOLD):
            ticks, heard = slice(first, first + _HOLD), slice(first + delay, first + delay + _HOLD)
            commands[heard], levels[heard] = driver.command(poses[first - 1])
            wheels[ticks] = self.actuator.respond(commands[ticks], durations, state)
            both = np.vstack([wheels[ticks], wheels[ticks] * slips[ticks]])
            if self.steering:
                both = self.steering.expand(both, np.tile(levels[ticks], 2))
            moved = both @ matrix.T
            moved = self.ground(first * TICK, poses[first - 1], moved) if self.ground else moved
            twists[ticks], steps = moved[:_HOLD], moved[_HOLD:]
            yaws = poses[first - 1, 2] + steps[:, 2].cumsum()
            shifts = (steps[:, :2] @ [1, 1j] * np.exp(1j * (yaws - steps[:, 2] / 2))).cumsum()
            poses[ticks] = np.column_stack([shifts.real, shifts.imag, 0 * yaws]) + poses[first - 1]
            poses[ticks, 2] = yaws
        world = _room(np.abs(poses[:, :2]).max(axis=0), rng)
        return Trip(world, commands[delay:], wheels[:count], levels[:count], twists, poses)


class _Driver:
    """Heads for one random spot after another, and now and then turns on the spot or waits."""

    def __init__(self, outing: Outing, rng: np.random.Generator) -> None:
        self._outing, self._rng = outing, rng
        self._inverse = np.linalg.pinv(outing.robot.matrix)
        self._goal, self._pace, self._crab, self._spin = 0j, 0.0, 0.0, 0.0
        self._patience = self._spinning = 0

    def command(self, pose: Array) -> tuple[Array, float]:
        """The increments for each of the next ticks, and the steering level."""
        outing, rng = self._outing, self._rng
        way = (self._goal - complex(*pose[:2])) * np.exp(-1j * pose[2])
        self._patience, self._spinning = self._patience - 1, self._spinning - 1
        if abs(way) < 1.2 * outing.speed or self._patience < 0:
            self._goal = complex(*rng.uniform(-0.5, 0.5, 2) * outing.floor)
            self._pace, self._crab = outing.speed * rng.uniform(0.4, 1.3), rng.uniform(-1.2, 1.2)
            self._patience = round(4 * max(outing.floor) / self._pace)
            self._spinning = int(rng.integers(2, 7)) * (rng.random() < 0.3)
            self._spin = rng.choice([-1, 0, 1]) * rng.uniform(0.4, 1.1)
        off = float(np.angle(way))
        if steering := outing.steering:
            angle = np.clip(0.8 * off, -LOCKS[steering.driven], LOCKS[steering.driven])
            roll = np.array([self._pace * TICK / outing.robot.matrix[0, 0]])
            return roll, (angle - steering.offset) / steering.gain
        if self._spinning > 0:
            twist = [0, 0, self._spin]
        elif self._inverse[:, 1].any():
            turn = np.clip(np.sin(off - self._crab), -0.8, 0.8)
            twist = [self._pace * np.cos(off), self._pace * np.sin(off), turn]
        else:
            twist = [self._pace * max(np.cos(off), 0.15), 0, np.clip(1.2 * off, -1, 1)]
        return TICK * self._inverse @ twist, 0.0


def _room(reach: Array, rng: np.random.Generator) -> World:
    """Walls a little beyond where the robot went, with furniture along them."""
    half = reach + rng.uniform(1.2, 2.0, 2)
    rim = SE2.exp(np.outer(rng.uniform(0, 2 * np.pi, 10), [0, 0, 1]))[:, 2:]
    spots = (half - 0.2) * rim / np.abs(rim).max(axis=1, keepdims=True)
    boxes = [
        Box((x, y, 0.0), (rng.uniform(0.3, 0.9), rng.uniform(0.3, 0.9), 3.0), rng.uniform(0, 3))
        for x, y in spots
    ]
    return World((2 * half[0], 2 * half[1], 3.0), boxes, permutation=rng.permutation(256))


def skidding(time: float, pose: Array, twists: Array) -> Array:
    """Tight turns lose more than wide ones, as on a skid steer."""
    tight = np.abs(twists[:, 2]) / (np.abs(twists[:, 2]) + 3 * np.abs(twists[:, 0]) + 1e-12)
    return twists * np.column_stack([np.ones((len(twists), 2)), 1 / (1.3 + 0.25 * tight)])


def half_carpet(time: float, pose: Array, twists: Array) -> Array:
    return twists * [1, 1, 0.92 if pose[1] > 0 else 1]


def sagging(time: float, pose: Array, twists: Array) -> Array:
    """A battery that loses 3% a minute."""
    return twists * (1 - 0.03 * time / 60)

"""A quadruped like Puppy: 20 cm long, with a servo in each hip and a spring in each knee."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter

from sm_bootstrap.agents.gaits import LEGS, bound
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2
from sm_bootstrap.sim.physics.engine import TICK, Physical
from sm_bootstrap.sim.robots import Robot
from sm_bootstrap.sim.world import World


class Ground(NamedTuple):
    friction: float
    #: Metres from the deepest hollow to the highest bump.
    bumps: float = 0.0


GROUNDS = {
    "foil": Ground(0.39),
    "cardboard": Ground(0.64),
    "styrofoam": Ground(0.74, bumps=0.03),
    "rubber": Ground(0.91),
}
#: The channels of each sensor, in the order of the readings.
SENSES = {
    "hips": tuple(f"hip_{leg}" for leg in LEGS),
    "knees": tuple(f"knee_{leg}" for leg in LEGS),
    "feet": tuple(f"foot_{leg}" for leg in LEGS),
    "accelerometer": ("accel_x", "accel_y", "accel_z"),
    "gyro": ("gyro_x", "gyro_y", "gyro_z"),
    "compass": ("compass_x", "compass_y", "compass_z"),
    "speed": ("speed",),
    "tumbled": ("tumbled",),
}
_READINGS = [name for names in SENSES.values() for name in names]
#: The farthest that a hip turns, in radians.
_REACH = 1.5
#: The bumps repeat after this many metres, and are sampled at so many points along that.
_TILE, _POINTS = 4.0, 80
#: With less of its vertical pointing up, it has tumbled. It then lies for so many ticks.
_UPRIGHT, _LYING = 0.3, 100
_STANDING_HEIGHT = 0.103


class Quadruped(Physical):
    """Commands are the angles of the hips. No matrix describes its motion.

    A second after it tumbles it is set on its feet, in the same place and with the heading that
    it had. A control during which it lay counts as blocked.
    """

    period = 2 * TICK
    step = 2 * period
    motors: tuple[str, ...] = LEGS
    usual_senses: tuple[str, ...] = tuple(sense for sense in SENSES if sense != "compass")

    def __init__(
        self,
        ground: str | Ground = "cardboard",
        *,
        world: World | None = None,
        sensors: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        if isinstance(ground, str) and ground not in GROUNDS:
            raise InputError(f"unknown ground {ground!r}; choose from {', '.join(GROUNDS)}")
        if world is not None:
            raise InputError("the quadruped walks on its own ground and takes no world")
        senses = self.usual_senses if sensors is None else sensors
        if not all(sense in SENSES for sense in senses) or len(set(senses)) < len(senses):
            raise InputError(f"the quadruped's sensors are some of {', '.join(SENSES)}")
        self.ground = GROUNDS[ground] if isinstance(ground, str) else ground
        robot = Robot(SE2, np.zeros((3, len(self.motors))), self.motors)
        super().__init__(robot, world=World(size=(1e6, 1e6, 1e6)), sensors=(), **options)
        #: The channels of each sensor.
        self.groups = [SENSES[sense] for sense in senses]
        self.channels = tuple(name for group in self.groups for name in group)
        self._sensed = np.array([_READINGS.index(name) for name in self.channels], int)
        self._analogue = np.not_equal(self.channels, "tumbled")

    def reset(self, start: ArrayLike | None = None) -> None:
        """Stand it up, with a heading at random unless it has a start pose."""
        super().reset(start)
        if self.ground.bumps:
            self._model.hfield_data[:] = _bumps(self.seed).ravel()
        given = start is not None or self._start is not None
        x, y, cos, sin = self.pose.tolist()
        self._heading = math.atan2(sin, cos) if given else self._slip.uniform(-np.pi, np.pi)
        #: The tile that it is on. The engine keeps it on the first, so the ground has no edge.
        self._tile = np.zeros(2)
        self._data.qpos[:2] = x, y
        self._follow_tiles()
        self._stand_up()
        self._tumbled = False
        self._read_pose()

    def sense(self) -> Array:
        speed = math.hypot(*self._data.qvel[:2].tolist())
        sample = np.concatenate([self._data.sensordata, (speed, self._tumbled)])[self._sensed]
        if self.sensor_noise:
            sample += self.sensor_noise * self._static.standard_normal(len(sample)) * self._analogue
        return sample

    def _hold(self, command: Array, ticks: int) -> float:
        angles = np.minimum(np.maximum(command, -_REACH), _REACH)
        self.executed = angles * self.period
        return self._play(angles[None], ticks)

    def _play(self, angles: Array, ticks: int) -> float:
        """Hold each row of hip angles for some ticks. Returns the share before it tumbled."""
        data, upright = self._data, 0
        for row in angles:
            if self._lain >= _LYING:
                self._stand_up()
            data.ctrl[:] = row
            self._integrate(self._model, data, ticks)
            w, x, y, z = data.qpos[3:7].tolist()
            if self._lain or 1 - 2 * (x * x + y * y) < _UPRIGHT:
                self._lain += ticks
            else:
                self._heading = math.atan2(2 * (x * y + z * w), 1 - 2 * (y * y + z * z))
                upright += 1
        self._tumbled = upright < len(angles)
        self._follow_tiles()
        self._read_pose()
        return upright / len(angles)

    def _stand_up(self) -> None:
        data, half = self._data, self._heading / 2
        data.qpos[2:7] = _STANDING_HEIGHT + self.ground.bumps, math.cos(half), 0, 0, math.sin(half)
        data.qpos[7:] = data.qvel[:] = data.ctrl[:] = 0
        self._integrate(self._model, data, 50)
        self._lain = 0

    def _follow_tiles(self) -> None:
        place = self._data.qpos[:2]
        if max(map(abs, place.tolist())) > _TILE / 2:
            shift = _TILE * np.round(place / _TILE)
            place -= shift
            self._tile += shift

    def _read_pose(self) -> None:
        x, y = (self._data.qpos[:2] + self._tile).tolist()
        half = self._heading / 2
        self.spatial_pose = np.array([x, y, 0, 0, 0, math.sin(half), math.cos(half)])

    def _description(self) -> str:
        places = ("0.09 0.06 0", "0.09 -0.06 0", "-0.09 0.06 0", "-0.09 -0.06 0")
        legs = "".join(
            f"""<body pos="{place}">
              <joint name="hip_{leg}" armature="0.002" damping="0.12"/>
              <geom type="capsule" fromto="0 0 0 -0.024 0 -0.053" size="0.006" mass="0.03"/>
              <body pos="-0.024 0 -0.053">
                <joint name="knee_{leg}" stiffness="0.33" springref="0.17"
                       damping="0.006" armature="0.00005"/>
                <geom type="capsule" fromto="0 0 0 0.033 0 -0.041" size="0.005" mass="0.015"/>
                <geom pos="0.033 0 -0.041" size="0.008" mass="0.005" contype="1"/>
                <site name="foot_{leg}" pos="0.033 0 -0.041" size="0.012"/>
              </body>
            </body>"""
            for leg, place in zip(LEGS, places, strict=True)
        )
        servos = (f'<position joint="hip_{leg}" kp="3" forcerange="-1 1"/>' for leg in LEGS)
        angles = (f'<jointpos joint="{name}"/>' for name in SENSES["hips"] + SENSES["knees"])
        feet = (f'<touch site="{name}"/>' for name in SENSES["feet"])
        asset, floor = "", 'type="plane" size="0 0 1"'
        if self.ground.bumps:
            size = f"{_TILE} {_TILE} {self.ground.bumps} 0.1"
            points = 2 * _POINTS + 1
            asset = f'<hfield name="bumps" nrow="{points}" ncol="{points}" size="{size}"/>'
            floor = 'type="hfield" hfield="bumps"'
        # Only the feet and the trunk touch the ground, and nothing else touches anything.
        return f"""<mujoco>
          <compiler angle="radian"/>
          <option timestep="{TICK}" integrator="implicitfast" cone="elliptic" magnetic="1 0 0"/>
          <default>
            <geom contype="0" conaffinity="0" friction="{self.ground.friction}"/>
            <joint axis="0 1 0"/>
          </default>
          <asset>{asset}</asset>
          <worldbody>
            <geom {floor} conaffinity="1"/>
            <body>
              <freejoint/>
              <geom type="box" size="0.1 0.04 0.015" pos="0.009 0 0" mass="0.55" contype="1"/>
              <site name="imu"/>
              {legs}
            </body>
          </worldbody>
          <actuator>{"".join(servos)}</actuator>
          <sensor>
            {"".join(angles)}{"".join(feet)}
            <accelerometer site="imu"/><gyro site="imu"/><magnetometer site="imu"/>
          </sensor>
        </mujoco>"""


class Bounding(Quadruped):
    """The quadruped as a base with two motors: the amplitudes of its left and of its right legs.

    They run from 0 to 1 radian. With both at 0 it stands still.
    """

    period = 2.0
    step = period * math.sqrt(2)
    motors = ("left", "right")
    usual_senses = ("compass", "tumbled")

    def reset(self, start: ArrayLike | None = None) -> None:
        super().reset(start)
        self._ticks = 0

    def _hold(self, command: Array, ticks: int) -> float:
        amplitudes = command.clip(0, 1)
        self.executed = amplitudes * self.period
        each = 1 if ticks % 2 else 2
        times = TICK * (self._ticks + np.arange(each, ticks + 1, each))
        self._ticks += ticks
        return self._play(bound(*amplitudes).angles(times), each) if ticks else 1.0


@cache
def _bumps(seed: int) -> Array:
    """Smooth heights from 0 to 1, over one tile and half a tile beyond each of its edges."""
    rough = np.random.default_rng([seed, 4]).standard_normal((_POINTS, _POINTS))
    smooth = gaussian_filter(rough, 1.5, mode="wrap")
    heights = (smooth - smooth.min()) / np.ptp(smooth)
    return np.pad(heights, (_POINTS // 2, _POINTS // 2 + 1), "wrap")

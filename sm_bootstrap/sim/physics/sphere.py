"""The sphere robot of Der and Martius: a shell that rolls by shifting three masses inside it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE3
from sm_bootstrap.sim.physics.engine import TICK, Physical
from sm_bootstrap.sim.robots import Robot
from sm_bootstrap.sim.world import World

#: The curvature of each ground along x and y, per metre. The ellipse has axes of 1 to 2.
GROUNDS = {
    "flat": (0.0, 0.0),
    "pipe": (0.03, 0.0),
    "basin": (0.03, 0.03),
    "ellipse": (0.03, 0.0075),
}
RADIUS = 0.5
#: Where a command of 1 puts a mass, and where the stops are.
REACH, STOP = 0.2, 0.26
ROUGHNESS = 0.8


class Sphere(Physical):
    """Commands from -1 to 1 place the masses along the body's axes.

    It senses ``axes``, the vertical component of each axis, or ``sliders``, where the masses are.
    No matrix describes its motion, so that of its ``robot`` is zero.
    """

    period = TICK
    step = TICK * math.sqrt(3)

    def __init__(
        self,
        ground: str = "flat",
        *,
        world: World | None = None,
        sensors: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        if ground not in GROUNDS:
            raise InputError(f"unknown ground {ground!r}; choose from {', '.join(GROUNDS)}")
        if world is not None:
            raise InputError("the sphere rolls on its own ground and takes no world")
        self._senses = tuple(sensors or ["axes"])
        if sorted(self._senses, key=str) not in (["axes"], ["sliders"], ["axes", "sliders"]):
            raise InputError("the sphere's sensors are axes, sliders or both")
        self._curvature = GROUNDS[ground]
        robot = Robot(SE3, np.zeros((6, 3)), ("mass_x", "mass_y", "mass_z"))
        super().__init__(robot, world=World(size=(1e6, 1e6, 1e6)), sensors=(), **options)
        self.channels = tuple(f"{kind}_{axis}" for kind in self._senses for axis in "xyz")

    def reset(self, start: ArrayLike | None = None) -> None:
        """Set the sphere down at rest, turned at random unless it has a start pose."""
        super().reset(start)
        place = self._data.qpos
        place[2] = np.dot(self._curvature, place[:2] ** 2) / 2
        if start is None and self._start is None:
            turn = self._slip.standard_normal(4)
            place[3:7] = turn / np.linalg.norm(turn)
        self._integral, self._error = np.zeros(3), np.zeros(3)
        self._read_pose()

    def sense(self) -> Array:
        sliders = self._data.qpos[7:] / (2 * REACH)
        sample = np.concatenate([self._up() if s == "axes" else sliders for s in self._senses])
        return sample + self.sensor_noise * self._static.standard_normal(len(sample))

    def _description(self) -> str:
        masses = "".join(
            f"""<body>
              <joint type="slide" axis="{axis}" range="{-STOP} {STOP}"/>
              <geom size="{RADIUS / 7}" mass="1" contype="0" conaffinity="0"/>
            </body>"""
            for axis in ("1 0 0", "0 1 0", "0 0 1")
        )
        return f"""<mujoco>
          <option timestep="{TICK}" cone="elliptic"/>
          <default><geom friction="{ROUGHNESS}"/></default>
          <worldbody>
            <body mocap="true"><geom type="plane" size="0 0 1"/></body>
            <body><freejoint/><geom size="{RADIUS}" mass="0.3"/>{masses}</body>
          </worldbody>
        </mujoco>"""

    def _hold(self, command: Array, ticks: int) -> float:
        command = _within(command, 1)
        for _ in range(ticks):
            self._servo(REACH * command)
            self._brake_spin()
            self._lay_ground()
            self._integrate(self._model, self._data)
        self.executed = command * self.period
        self._read_pose()
        return 1.0

    def _servo(self, targets: Array) -> None:
        error = targets - self._data.qpos[7:]
        self._integral = _within(self._integral + 0.5 * TICK * error, 0.5)
        damping = _within((error - self._error) * (0.1 / TICK), 0.9)
        self._error = error
        self._data.qfrc_applied[6:] = 100 * _within(error + self._integral + damping, 1)

    def _brake_spin(self) -> None:
        up = self._up()
        spin = up @ self._data.qvel[3:6]
        self._data.qfrc_applied[3:6] = up * (-0.05 * ROUGHNESS * spin if abs(spin) > 0.2 else 0)

    def _lay_ground(self) -> None:
        """Put a plane where the ground touches the shell, whose centre moves on a paraboloid.

        A height field would have facets for the sphere to rattle over, and an edge to fall off.
        """
        x, y = self._data.qpos[:2].tolist()
        slope_x, slope_y = self._curvature[0] * x, self._curvature[1] * y
        length = math.hypot(slope_x, slope_y, 1)
        nx, ny, nz = -slope_x / length, -slope_y / length, 1 / length
        height = (slope_x * x + slope_y * y) / 2
        self._data.mocap_pos[0] = x - RADIUS * nx, y - RADIUS * ny, height - RADIUS * nz
        self._data.mocap_quat[0] = 1 + nz, -ny, nx, 0  # turns z onto the normal, once normalised

    def _up(self) -> Array:
        """The world's vertical in the body's frame."""
        w, x, y, z = self._data.qpos[3:7].tolist()
        return np.array([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)])

    def _read_pose(self) -> None:
        self.spatial_pose = self._data.qpos[[0, 1, 2, 4, 5, 6, 3]]


def _within(values: Array, limit: float) -> Array:
    return np.minimum(np.maximum(values, -limit), limit)

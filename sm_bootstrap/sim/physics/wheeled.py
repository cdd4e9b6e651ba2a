"""A differential drive with inertia, friction and slip, in any world and with any sensors."""

import math
from typing import Any

import numpy as np

from sm_bootstrap.agents.settings import number
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.sim.physics.engine import TICK, Physical
from sm_bootstrap.sim.robots import differential
from sm_bootstrap.sim.world import Box

WHEEL_RADIUS, TRACK, TYRE_WIDTH = 0.3, 0.7, 0.04
#: The fastest that a wheel can be told to turn, in radians a second.
TOP_SPEED = 20.0
#: In newton metres: about two thirds of what spins a wheel at the default friction.
_TORQUE = 15
#: The guard looks this many seconds ahead, once in so many ticks.
_FORESIGHT, _GUARD_TICKS = 0.15, 5


class Wheeled(Physical):
    """Two wheels under speed control, and two skids. ``executed`` is what the encoders count.

    The wide tyres scrub in a turn and slip when the speed changes, so the true motion differs from
    ``robot.matrix``. A guard stops the motors before an obstacle, as a real base's would.
    """

    step = 2.5

    def __init__(self, *, friction: float = 0.8, **options: Any) -> None:
        self._friction = number("friction", friction, 0.01)
        super().__init__(differential(WHEEL_RADIUS, TRACK), **options)

    def _description(self) -> str:
        wheels = "".join(
            f"""<body pos="0 {offset} 0">
              <joint name="{name}" axis="0 1 0"/>
              <geom type="cylinder" size="{WHEEL_RADIUS} {TYRE_WIDTH / 2}" zaxis="0 1 0" mass="2"/>
            </body>"""
            for name, offset in (("left", TRACK / 2), ("right", -TRACK / 2))
        )
        skids = "".join(
            f"""<geom size="0.05" pos="{x} 0 {0.05 - WHEEL_RADIUS + gap}" mass="0.1"
                      friction="0.02" priority="1"/>"""
            for x, gap in ((-0.4, 0), (0.4, 0.002))
        )
        # Contact class 1 is the floor with what stands on it; class 2 is the walls with the hull.
        return f"""<mujoco>
          <compiler angle="radian"/>
          <option timestep="{TICK}" integrator="implicitfast" cone="elliptic" impratio="3"/>
          <default>
            <geom friction="{self._friction}"/>
            <default class="hard"><geom contype="2" conaffinity="2"/></default>
          </default>
          <worldbody>
            <geom type="plane" size="0 0 1" pos="0 0 {-WHEEL_RADIUS}"/>
            {self._obstacles()}
            <body>
              <freejoint/>
              <inertial pos="-0.05 0 -0.15" mass="20" diaginertia="1 1 1.6"/>
              <geom class="hard" size="{0.9 * self.world.radius}"/>
              {skids}{wheels}
            </body>
          </worldbody>
          <actuator>
            <velocity joint="left" kv="15" forcerange="{-_TORQUE} {_TORQUE}"/>
            <velocity joint="right" kv="15" forcerange="{-_TORQUE} {_TORQUE}"/>
          </actuator>
        </mujoco>"""

    def _obstacles(self) -> str:
        def solid(box: Box) -> str:
            centre, half = (" ".join(map(str, v)) for v in (box.centre, np.divide(box.size, 2)))
            place = f'pos="{centre}" euler="0 0 {box.yaw}"'
            return f'<geom class="hard" type="box" size="{half}" {place}/>'

        x, y, z = self.world.size
        around = ((x, 0.0, 0.0), (-x, 0.0, 0.0), (0.0, y, 0.0), (0.0, -y, 0.0))
        return "".join(map(solid, [*self.world.boxes, *(Box(at, (x, y, z)) for at in around)]))

    def _hold(self, command: Array, ticks: int) -> float:
        angles, driven = self._data.qpos[7:].copy(), ticks
        self._data.ctrl[:] = command.clip(-TOP_SPEED, TOP_SPEED)
        for done in range(0, ticks, _GUARD_TICKS):
            if driven == ticks and self._heads_for_obstacle():
                self._data.ctrl[:], driven = 0, done
            self._integrate(self._model, self._data, min(_GUARD_TICKS, ticks - done))
        self.executed = self._data.qpos[7:] - angles
        heading = self._heading()
        pose = *self._data.qpos[:2], math.cos(heading), math.sin(heading)
        self.spatial_pose = SE2.as_spatial(pose)
        return driven / ticks if ticks else 1.0

    def _heading(self) -> float:
        w, x, y, z = self._data.qpos[3:7].tolist()
        return math.atan2(2 * (x * y + z * w), 1 - 2 * (y * y + z * z))

    def _heads_for_obstacle(self) -> bool:
        reach, heading = _FORESIGHT * (self.robot.matrix[0] @ self._data.ctrl), self._heading()
        x, y = self._data.qpos[:2].tolist()
        ahead = x + reach * math.cos(heading), y + reach * math.sin(heading)
        now, soon = self.world.clearance([(x, y), ahead])
        return bool(soon < min(now, 0))

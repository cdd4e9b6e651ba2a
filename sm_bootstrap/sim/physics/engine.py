"""What the bodies on MuJoCo share. Only this file imports it, and only when a body is built."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.sim.simulator import Simulator

#: Seconds per step of the integrator.
TICK = 0.01


class Physical(Simulator, ABC):
    """A simulator whose robot has mass. A control is a command held for ``period`` seconds.

    The robot's first joint is free, and ``robot.matrix`` is only what its drawings promise.
    """

    kinematic = False

    def reset(self, start: ArrayLike | None = None) -> None:
        super().reset(start)
        try:
            import mujoco
        except ImportError as error:
            advice = "this robot needs MuJoCo: pip install 'sm-bootstrap[physics]'"
            raise InputError(advice) from error
        self._model = mujoco.MjModel.from_xml_string(self._description())
        self._data = mujoco.MjData(self._model)
        self._integrate = mujoco.mj_step
        self._data.qpos[:7] = self.spatial_pose[[0, 1, 2, 6, 3, 4, 5]]
        self._owed = 0.0

    def move(self, control: ArrayLike) -> float:
        control = np.asarray(control, float)
        if control.shape != self.executed.shape or not np.isfinite(control).all():
            raise InputError(f"a control needs {len(self.executed)} finite numbers")
        command = self._slipped(control) / self.period
        # Carrying the remainder keeps time right when the period is no multiple of the tick.
        ticks = round((self._owed + self.period) / TICK)
        self._owed += self.period - ticks * TICK
        return self._hold(command, ticks)

    @property
    def velocity(self) -> Array:
        """The true velocity of the body along the world's x, y and z."""
        return np.array(self._data.qvel[:3])

    @abstractmethod
    def _description(self) -> str:
        """The robot and its surroundings, in MJCF."""

    @abstractmethod
    def _hold(self, command: Array, ticks: int) -> float:
        """Run, and set ``executed`` and ``spatial_pose``. Returns the share before an obstacle."""

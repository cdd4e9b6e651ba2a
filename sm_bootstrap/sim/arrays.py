"""Sensors with many channels: a ring lidar, a camera, and Pierce and Kuipers' robot."""

from collections.abc import Callable

import numpy as np

from sm_bootstrap.chain import Scan
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2, SE3
from sm_bootstrap.sim.sensors import Sensor, ahead
from sm_bootstrap.sim.world import World


class RingLidar(Sensor):
    """Ranges counter-clockwise over ``span``, from a scanner at ``mount = (x, y, yaw)``.

    A full ring starts straight ahead and a part of one is centred there. A beam that meets nothing
    within ``reach`` reads infinity. Unless ``declared``, the log hides what the channels are.
    """

    def __init__(
        self,
        beams: int = 360,
        span: float = 2 * np.pi,
        reach: float = 30.0,
        mount: tuple[float, float, float] = (0.0, 0.0, 0.0),
        declared: bool = True,
    ) -> None:
        if beams < 2 or not 0 < span <= 2 * np.pi:
            raise InputError("a lidar needs two beams or more, over at most a full turn")
        first = 0.0 if span == 2 * np.pi else -span / 2
        self.names = tuple(f"beam{k}" for k in range(beams))
        self.angles = first + span / beams * np.arange(beams)
        self.reach, self.mount = reach, mount
        if declared:
            self.scan = Scan("lidar", self.names, first, span / beams, upside_down=False)

    def read(self, world: World, poses: Array) -> Array:
        ranges = world.cast(*self.rays(poses[:, None]))
        return np.where(ranges <= self.reach, ranges, np.inf)

    def rays(self, poses: Array) -> tuple[Array, Array]:
        """Origins and directions, for poses shaped ``(n, 1, 7)`` or ``(n, beams, 7)``."""
        x, y, yaw = self.mount
        beams = [(x, y, np.cos(yaw + angle), np.sin(yaw + angle)) for angle in self.angles]
        placed = SE3.compose(poses, SE2.as_spatial(beams))
        return placed[..., :3], ahead(placed.reshape(-1, 7)).reshape(len(poses), -1, 3)


class Camera(Sensor):
    """A roving eye: a grid of pixels, ``pitch`` apart, that looks down on a mottled floor."""

    def __init__(self, width: int = 10, height: int = 10, pitch: float = 0.2) -> None:
        cells = [(column, row) for row in range(height) for column in range(width)]
        self.names = tuple(f"pixel{row}_{column}" for column, row in cells)
        #: Where each pixel looks, in the body frame.
        self.grid = pitch * (np.array(cells) - [(width - 1) / 2, (height - 1) / 2])

    def read(self, world: World, poses: Array) -> Array:
        spots = poses[:, None, :3] + self.grid @ SE3.rotation(poses)[..., :2].swapaxes(1, 2)
        # The floor is a finer cut through the temperature field, away from its lattice plane.
        return world.temperature(3 * spots + [0, 0, 1.5])


class PierceKuipers(Sensor):
    """24 ranges of which number 20 is stuck, a battery, and a compass of four switches.

    All read from 0 to 1. The battery runs down a little with every reading.
    """

    names = (*(f"range{k}" for k in range(24)), "battery", "east", "north", "west", "south")

    def __init__(self) -> None:
        self._ring = RingLidar(24, reach=np.inf)
        self._readings = 0

    def read(self, world: World, poses: Array) -> Array:
        ranges = np.minimum(self._ring.read(world, poses) / max(world.size), 1)
        ranges[:, 20] = 0.2
        battery = np.exp(-(self._readings + np.arange(len(poses))) / 5000)
        self._readings += len(poses)
        x, y, _ = ahead(poses).T
        compass = np.eye(4)[np.argmax([x, y, -x, -y], axis=0)]
        return np.column_stack([ranges, battery, compass])


class Compass(Sensor):
    """The world's x axis, which is north, in the frame of the body."""

    names = ("compass_x", "compass_y", "compass_z")

    def read(self, world: World, poses: Array) -> Array:
        return SE3.rotation(poses)[:, 0]


ARRAY_SENSORS: dict[str, Callable[[], Sensor]] = {
    "lidar": RingLidar,
    "ring": lambda: RingLidar(declared=False),
    "camera": Camera,
    "pierce_kuipers": PierceKuipers,
    "compass": Compass,
}

"""What a simulated sensor is, and the four published ones. Each of those reads from 0 to 1."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from sm_bootstrap.chain import Scan
from sm_bootstrap.common import Array
from sm_bootstrap.sim.world import World


class Sensor(ABC):
    """One or more channels that depend on where the robot is."""

    #: One name per channel.
    names: tuple[str, ...]
    #: Set by a sensor that declares itself a laser scanner; its channels are among ``names``.
    scan: Scan | None = None

    @abstractmethod
    def read(self, world: World, poses: Array) -> Array:
        """Noise-free values ``(n, channels)`` at ``(n, 7)`` poses of SE(3), in order of time."""


def ahead(poses: Array) -> Array:
    """The body's x axis at each pose of SE(3)."""
    x, y, z, w = poses[:, 3:].T
    return np.array([1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)]).T


class Light(Sensor):
    """The lights in front of the robot that no box hides, by angle and distance."""

    names = ("light",)

    def read(self, world: World, poses: Array) -> Array:
        origins = poses[:, None, :3]
        offsets = np.reshape(world.lights, (-1, 3)) - origins
        distances = np.sqrt(np.square(offsets).sum(axis=2))
        rays = offsets / np.maximum(distances, 1e-12)[..., None]
        cosines = np.maximum((rays * ahead(poses)[:, None]).sum(axis=2), 0)
        seen = world.cast(origins, rays) >= distances
        return np.minimum((seen * cosines / (1 + 0.1 * distances)).sum(axis=1, keepdims=True), 1)


class Temperature(Sensor):
    names = ("temperature",)

    def read(self, world: World, poses: Array) -> Array:
        return world.temperature(poses[:, None, :3])


class Proximity(Sensor):
    """One on contact, falling exponentially with clearance."""

    names = ("proximity",)

    def read(self, world: World, poses: Array) -> Array:
        return np.exp(-2 * np.maximum(world.clearance(poses[:, None, :3]), 0))


class Range(Sensor):
    """One ray straight ahead, with a reach of 20 scaled to 1."""

    names = ("range",)

    def read(self, world: World, poses: Array) -> Array:
        return np.minimum(world.cast(poses[:, :3], ahead(poses)) / 20, 1)[:, None]


PUBLISHED_SENSORS: dict[str, Callable[[], Sensor]] = {
    kind.names[0]: kind for kind in (Light, Temperature, Proximity, Range)
}


def read_all(sensors: Sequence[Sensor], world: World, poses: Array) -> Array:
    """The channels of several sensors side by side."""
    return np.hstack([poses[:, :0], *(sensor.read(world, poses) for sensor in sensors)])

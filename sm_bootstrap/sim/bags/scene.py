"""What sensors in space see of a drive: a pattern on every surface, and a body that nods."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d
from scipy.spatial.transform import Rotation

from sm_bootstrap.chain import Mount
from sm_bootstrap.common import Array, compiled
from sm_bootstrap.sim.outing import TICK, Trip

#: Radians of pitch per m/s² of braking.
_NOD = 0.003
#: In metres: the sizes of the blotches that make up the pattern.
_BLOTCHES = 0.5, 0.17, 0.06
#: The pattern is a cube of random numbers that repeats, with so many to a side and to a blotch.
_SIDE, _NODES = 64, 3


@compiled
def _paint(pattern: Array, points: Array, pixels: Array, out: Array) -> None:
    """Add up the pattern at several sizes, each of which fades as it shrinks to a pixel."""
    for i in range(len(out)):
        for size in _BLOTCHES:
            fade = min(size / pixels[i] / 2 - 1, 1.0)
            x, y, z = points[i, 0] / size, points[i, 1] / size, points[i, 2] / size
            x, y, z = (x + 1e4) * _NODES, (y + 1e4) * _NODES, (z + 1e4) * _NODES
            for corner in range(8 if fade > 0 else 0):
                u, v, w = int(x) + (corner & 1), int(y) + (corner >> 1 & 1), int(z) + (corner >> 2)
                weight = (1 - abs(x - u)) * (1 - abs(y - v)) * (1 - abs(z - w))
                out[i] += fade * weight * pattern[u & _SIDE - 1, v & _SIDE - 1, w & _SIDE - 1]


@dataclass(frozen=True, eq=False)
class Scene:
    """A trip on the floor of its room."""

    trip: Trip

    def at(self, series: Array, times: Array) -> Array:
        """From one row for each tick."""
        return np.column_stack([np.interp(times, self.trip.times, part) for part in series.T])

    def of_sensor(self, mount: Mount, times: Array) -> tuple[Array, Rotation]:
        """Where a sensor is at some times, and how it is turned."""
        poses = self.at(self._poses, times)
        body = Rotation.from_euler("xyz", poses[:, 3:])
        return poses[:, :3] + body.apply(mount[:3]), body * Rotation.from_euler("xyz", mount[3:])

    def brightness(self, points: Array, pixels: Array) -> Array:
        """From 0 to 1. ``pixels`` is the size of a pixel at each point, in metres."""
        total = np.zeros(len(points))
        _paint(self._pattern, points, pixels, total)
        return 0.5 + 0.4 * np.tanh(0.4 * total)

    @cached_property
    def _pattern(self) -> Array:
        noise = np.random.default_rng(self.trip.world.permutation).standard_normal([_SIDE] * 3)
        pattern = gaussian_filter(noise, _NODES / 3, mode="wrap")
        return (pattern / pattern.std()).astype(np.float32)

    @cached_property
    def _poses(self) -> Array:
        """``x y z roll pitch yaw``."""
        x, y, yaw = self.trip.poses.T
        pitch = -_NOD * gaussian_filter1d(self.trip.twists[:, 0], 2, order=1) / TICK**2
        return np.column_stack([x, y, 0 * x - self.trip.world.size[2] / 2, 0 * x, pitch, yaw])

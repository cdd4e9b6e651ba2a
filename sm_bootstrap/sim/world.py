"""A room with boxes, lights and a temperature field, and the published layout of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.sim import geometry, perlin

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Box:
    """A solid box, turned about the vertical by ``yaw``."""

    centre: Point
    size: Point
    yaw: float = 0.0


def wall(start: Sequence[float], end: Sequence[float], thickness: float = 0.2) -> Box:
    """A wall from floor to ceiling between two points of the plane."""
    (x0, y0), (x1, y1) = start, end
    length, yaw = float(np.hypot(x1 - x0, y1 - y0)), float(np.arctan2(y1 - y0, x1 - x0))
    return Box(((x0 + x1) / 2, (y0 + y1) / 2, 0.0), (length + thickness, thickness, 1e6), yaw)


@dataclass(frozen=True, eq=False)
class World:
    """A closed room about the origin. Points and directions have two or three coordinates."""

    size: Point = (20.0, 20.0, 20.0)
    boxes: Sequence[Box] = ()
    lights: Sequence[Point] = ()
    #: The radius of the ball that stands for the robot.
    radius: float = 0.5
    #: The permutation of 0..255 that picks the temperature field, and the field's frequency.
    permutation: Array = field(default_factory=lambda: np.random.default_rng(0).permutation(256))
    frequency: float = 0.25

    def __post_init__(self) -> None:
        if not 0 < 2 * self.radius < min(self.size):
            raise InputError("the robot's radius must be positive and fit into the room")

    def clearance(self, points: ArrayLike) -> Array:
        """The gap between a robot at each point and the nearest surface; negative in overlap."""
        spatial = _spatial(points)
        out = np.empty(spatial.shape[:-1])
        geometry.distances(*self._solids, spatial.reshape(-1, 3), out.reshape(-1))
        return out - self.radius

    def cast(self, origins: ArrayLike, directions: ArrayLike) -> Array:
        """How far rays go along unit directions before they hit a surface. Both broadcast."""
        shape = np.broadcast_shapes(np.shape(origins)[:-1], np.shape(directions)[:-1])
        rays = (_spatial(part, shape).reshape(-1, 3) for part in (origins, directions))
        out = np.empty(shape)
        geometry.cast(*self._solids, next(rays), next(rays), out.reshape(-1))
        return out

    def temperature(self, points: ArrayLike) -> Array:
        """A smooth field from 0 to 1."""
        spatial = _spatial(points)
        values = perlin.noise(self.frequency * spatial.reshape(-1, 3), self.permutation)
        return (0.5 + values / 2).clip(0, 1).reshape(spatial.shape[:-1])

    def sweep(self, pose: Array, twist: Array) -> tuple[Array, float]:
        """Where a step on SE(3) ends, and the share of it that comes before the first obstacle."""
        end = np.empty(7)
        return end, geometry.sweep(*self._solids, float(self.radius), pose, twist, end)

    @cached_property
    def _solids(self) -> tuple[Array, Array]:
        rows = [
            (*box.centre, *np.divide(box.size, 2), np.cos(box.yaw), np.sin(box.yaw))
            for box in self.boxes
        ]
        return np.divide(self.size, 2), np.array(rows, float).reshape(-1, 8)


def published_world(seed: int = 0) -> World:
    """A cube of side 20 with three boxes and three lights on the outer cells of a 3 x 3 grid."""
    rng = np.random.default_rng(seed)
    cells = [(x, y, 0.0) for x, y in product((-6.0, 0.0, 6.0), repeat=2) if x or y]
    chosen = [cells[k] for k in rng.permutation(len(cells))]
    boxes = tuple(Box(cell, (2.0, 2.0, 2.0)) for cell in chosen[:3])
    return World(boxes=boxes, lights=tuple(chosen[3:6]), permutation=rng.permutation(256))


def _spatial(points: ArrayLike, shape: tuple[int, ...] | None = None) -> Array:
    """A fresh array of points with three coordinates, broadcast to ``shape``."""
    points = np.asarray(points, float)
    spatial = np.zeros((*(points.shape[:-1] if shape is None else shape), 3))
    spatial[..., : points.shape[-1]] = points
    return spatial

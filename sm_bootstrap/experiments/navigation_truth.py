"""The robots, worlds and true answers that navigation is measured against."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np
from scipy import sparse
from scipy.linalg import orthogonal_procrustes
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from sm_bootstrap.common import Array
from sm_bootstrap.sim.robots import differential, make_robot
from sm_bootstrap.sim.sensors import Sensor
from sm_bootstrap.sim.simulate import Run, simulate
from sm_bootstrap.sim.world import Box, World

STEP = 1.5
#: Both robots move one unit, or turn one radian, for a control of norm one.
ROBOTS = {"holonomic": make_robot("SE2"), "differential": differential(math.sqrt(2), 2.0)}


def similarity(poses: Array, truth: Array) -> Callable[[Array], Array]:
    """The shift, rotation, mirror and scale that best take planar positions to the true ones."""
    ours, theirs = poses[:, :2].mean(axis=0), truth[:, :2].mean(axis=0)
    rotation, overlap = orthogonal_procrustes(poses[:, :2] - ours, truth[:, :2] - theirs)
    scale = overlap / np.square(poses[:, :2] - ours).sum()
    return lambda others: scale * (others[..., :2] - ours) @ rotation + theirs


def position_error(poses: Array, truth: Array) -> float:
    """The root mean square distance from the truth, after the best ``similarity``."""
    known = np.isfinite(truth[:, :2]).all(axis=1)
    misses = similarity(poses[known], truth[known])(poses[known]) - truth[known, :2]
    return float(np.sqrt(np.square(misses).sum(axis=1).mean()))


class Tiles(Sensor):
    """A floor pattern that repeats with the grid of boxes, and looks the same from four sides."""

    names = ("tiles",)

    def read(self, world: World, poses: Array) -> Array:
        return 0.5 + np.cos(poses[:, :2] * np.pi / 3).sum(axis=1, keepdims=True) / 4


def look_alike_run(robot: str, seed: int) -> Run:
    """Babbling among 16 equal boxes, at a noise of 0, 0.01 or 0.05 by the seed."""
    cells = product((-9.0, -3.0, 3.0, 9.0), repeat=2)
    world = World((24.0, 24.0, 20.0), [Box((x, y, 0.0), (2.0, 2.0, 2.0)) for x, y in cells])
    noise = (0.0, 0.01, 0.05)[seed % 3]
    sensors: list[Sensor | str] = [Tiles(), "proximity", "range"]
    return simulate(
        ROBOTS[robot], "SA", 600, STEP, noise=noise, seed=seed, world=world, sensors=sensors
    )


class ShortestPaths:
    """Distances around a world's obstacles, on a fine grid with moves in 32 directions."""

    def __init__(self, world: World, pitch: float = 0.2) -> None:
        x, y = (np.arange(-side / 2, side / 2, pitch) for side in world.size[:2])
        points = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
        self._tree = KDTree(points[world.clearance(points) >= 0])
        pairs = self._tree.query_pairs(3.7 * pitch, output_type="ndarray")
        lengths = np.linalg.norm(np.subtract(*self._tree.data[pairs.T]), axis=1)
        self._graph = sparse.csr_matrix((lengths, pairs.T), (self._tree.n,) * 2)
        self._pitch = pitch

    def length(self, start: Array, goal: Array) -> float:
        first, last = self._tree.query([start, goal])[1]
        return max(float(dijkstra(self._graph, False, first)[last]), self._pitch)

"""Rooms and corridors of random size, and a robot whose wiring is scrambled, for the behaviours."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.sim.arrays import PierceKuipers
from sm_bootstrap.sim.nuisances import invertible
from sm_bootstrap.sim.robots import Robot, make_robot
from sm_bootstrap.sim.sensors import Sensor
from sm_bootstrap.sim.simulate import Run, simulate
from sm_bootstrap.sim.world import Box, World

_RADIUS, _HEIGHT = 0.25, 3.0
STEP = 0.3
#: The spread of a range in metres, and the actuator noise, which is about 4% of a step.
RANGE_NOISE, SLIP = 0.01, 0.02


@dataclass(frozen=True, eq=False)
class FloorPlan:
    world: World
    #: Where corridors end or meet, as ``(places, 2)``, and which of those a corridor joins.
    places: Array
    links: frozenset[frozenset[int]] = frozenset()


def room(rng: np.random.Generator) -> FloorPlan:
    """An empty room of about 6 by 4 metres."""
    size = rng.uniform(5, 7), rng.uniform(3.5, 4.5), _HEIGHT
    return FloorPlan(World(size, radius=_RADIUS), np.empty((0, 2)))


def tee(rng: np.random.Generator) -> FloorPlan:
    """Three arms of one width, so that their dead ends look alike."""
    width, (left, right, stem) = rng.uniform(1.6, 2.2), rng.uniform(3, 5, 3)
    x, y = (left + right + width) / 2, (stem + width) / 2
    boxes = _block(-x, -y, left, stem), _block(x - right, -y, right, stem)
    middle, top, inset = left - x + width / 2, y - width / 2, width / 2
    places = [(middle, top), (inset - x, top), (x - inset, top), (middle, inset - y)]
    links = frozenset(frozenset({0, end}) for end in (1, 2, 3))
    world = World((2 * x, 2 * y, _HEIGHT), boxes, radius=_RADIUS)
    return FloorPlan(world, np.array(places), links)


def figure_of_eight(rng: np.random.Generator) -> FloorPlan:
    """Corridors round two blocks: two junctions that look alike, joined by three ways."""
    width, (left, right, depth) = rng.uniform(1.6, 2.2), rng.uniform(2.5, 4, 3)
    x, y = (left + right + 3 * width) / 2, depth / 2 + width
    boxes = (
        _block(width - x, -depth / 2, left, depth),
        _block(x - width - right, -depth / 2, right, depth),
    )
    columns = width / 2 - x, left + 1.5 * width - x, x - width / 2
    places = [(column, side * (y - width / 2)) for side in (1, -1) for column in columns]
    pairs = (0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5)
    world = World((2 * x, 2 * y, _HEIGHT), boxes, radius=_RADIUS)
    return FloorPlan(world, np.array(places), frozenset(map(frozenset, pairs)))


def _block(x: float, y: float, width: float, depth: float) -> Box:
    return Box((x + width / 2, y + depth / 2, 0.0), (width, depth, 2 * _HEIGHT))


class Rewired(Sensor):
    """A sensor with noise of its own, seen through a matrix such as a permutation."""

    def __init__(self, sensor: Sensor, matrix: Array, noise: float, seed: int) -> None:
        self.names = tuple(f"channel{k}" for k in range(len(sensor.names)))
        self._sensor, self._matrix, self._noise = sensor, matrix, noise
        self._rng = np.random.default_rng([seed, 11])

    def read(self, world: World, poses: Array) -> Array:
        samples = self._sensor.read(world, poses)
        return self._rng.normal(samples, self._noise) @ self._matrix


def scrambled_run(
    strategy: str,
    world: World,
    seed: int,
    steps: int,
    drive: str = "differential",
    mixing: Array | None = None,
    **settings: Any,
) -> Run:
    """The 29-channel robot from a random start, with its channels shuffled and its motors mixed."""
    rng = np.random.default_rng([seed, 12])
    sensor, plain = PierceKuipers(), make_robot(drive)
    inputs = tuple(f"motor{k}" for k in range(len(plain.inputs)))
    robot = Robot(plain.group, plain.matrix @ invertible(len(inputs), rng), inputs)
    wiring = rng.permutation(np.eye(len(sensor.names)))
    wiring = wiring if mixing is None else wiring @ mixing
    spots = rng.uniform(-0.5, 0.5, (200, 2)) * world.size[:2]
    spot, heading = spots[np.argmax(world.clearance(spots) > 0.4)], rng.uniform(-np.pi, np.pi)
    return simulate(
        robot,
        strategy,
        steps,
        STEP,
        actuator_noise=SLIP,
        seed=seed,
        world=world,
        sensors=[Rewired(sensor, wiring, RANGE_NOISE / max(world.size), seed)],
        start=[*spot, np.cos(heading), np.sin(heading)],
        settings=settings,
    )

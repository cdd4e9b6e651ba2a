"""Buildings to map, and a differential base with a lidar that drives about in them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from sm_bootstrap.bootstrap.model import Model, SensorFit
from sm_bootstrap.chain import Chain, Scan
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.navigation.following import Limits
from sm_bootstrap.navigation.planar import as_xy, from_xyyaw, heading, place
from sm_bootstrap.sim.world import Box, World, wall

#: Those of a small indoor base.
LIMITS = Limits(radius=0.12, speed=0.22, turn_rate=1.5, acceleration=0.5, turn_acceleration=3.0)
PERIOD = 0.2
_MOUNT, _TALL = (0.05, -0.02, 0.3), 10.0


def _box(x: float, y: float, width: float, depth: float, yaw: float = 0.0) -> Box:
    return Box((x, y, 0.0), (width, depth, _TALL), yaw)


def flat(rng: np.random.Generator) -> World:
    """Two furnished rooms, 7 by 4 m in all, with a doorway of 0.8 m. The origin is free."""
    door = rng.uniform(-1.0, 1.0)
    boxes = [wall((1.2, -2), (1.2, door - 0.45), 0.1), wall((1.2, door + 0.45), (1.2, 2), 0.1)]
    for x, y in (-2.5, 1.0), (-2.3, -1.1), (-0.8, 1.3), (2.6, 1.2), (2.7, -1.1):
        spot, size = rng.uniform(-0.2, 0.2, 2) + np.array([x, y]), rng.uniform(0.3, 0.7, 2)
        boxes.append(_box(spot[0], spot[1], size[0], size[1], rng.uniform(0, np.pi)))
    return World((7.0, 4.0, _TALL), boxes, radius=LIMITS.radius)


def corridors(rng: np.random.Generator, columns: int = 3, rows: int = 2) -> tuple[World, Array]:
    """Corridors round blocks that are all alike, bare or with evenly spaced pillars.

    Also gives the crossings, as ``(columns + 1, rows + 1)`` complex points.
    """
    width, (long, short), pillars = (
        rng.uniform(1.6, 2.4),
        rng.uniform(4, 12, 2),
        int(rng.integers(4)),
    )
    x, y = (
        (np.arange(n + 1) - n / 2) * (side + width) for n, side in ((columns, long), (rows, short))
    )
    boxes = []
    for a, b in product((x[1:] + x[:-1]) / 2, (y[1:] + y[:-1]) / 2):
        boxes.append(_box(a, b, long, short))
        for share in (np.arange(pillars) + 0.5) / max(pillars, 1) - 0.5:
            boxes += [
                _box(a + share * long, b, 0.4, short + 0.5),
                _box(a, b + share * short, long + 0.5, 0.4),
            ]
    size = 2 * x[-1] + width, 2 * y[-1] + width, _TALL
    return World(size, boxes, radius=LIMITS.radius), x[:, None] + 1j * y


@dataclass
class Base:
    """Its wheels slip, and are a little off from what its ``model`` says. It keeps its log."""

    world: World
    rng: np.random.Generator
    pose: Array = field(default_factory=lambda: np.array(SE2.identity))
    beams: int = 180
    span: float = 2 * np.pi * 179 / 180
    reach: float = 6.0
    #: The spread of the wheels' error over a metre or a radian.
    slip: float = 0.02

    def __post_init__(self) -> None:
        self.poses: list[Array] = []
        self._rows: list[tuple[Array, Array]] = []
        self._angles = self.span * np.linspace(-0.5, 0.5, self.beams)
        self._gains = np.array([[1, 0], [0, 0], [0, 1]]) + self.slip / 4 * self.rng.normal(
            size=(3, 2)
        )
        self._velocity, self._asked = np.zeros(2), np.zeros(2)
        self.move(np.zeros(2))

    def move(self, step: Array) -> tuple[Array, Array]:
        """Travel and turn. Gives the twist that the wheels tell of, and the scan after it."""
        self.pose = SE2.compose(self.pose, SE2.exp([step[0], 0, step[1]]))
        noise = self.slip * np.sqrt(np.abs(step).sum()) * self.rng.normal(size=2)
        told = (self._gains @ step)[[0, 2]] + noise
        scanner = SE2.compose(self.pose, from_xyyaw(_MOUNT))
        ranges = self.world.cast(scanner[:2], as_xy(heading(scanner) * np.exp(1j * self._angles)))
        ranges = np.where(ranges < self.reach, self.rng.normal(ranges, 0.01), np.inf)
        self.poses.append(self.pose)
        self._rows.append((told, ranges))
        return np.array([told[0], 0, told[1]]), ranges

    def walk(self, places: Array, stride: float = 0.3) -> None:
        """Turn to each complex place, and go straight there."""
        for target in places:
            way = (target - place(self.pose)) / heading(self.pose)
            for whole in np.array([[0, np.angle(way)], [abs(way), 0]]):
                count = int(np.abs(whole).sum() / stride) + 1
                for _ in range(count):
                    self.move(whole / count)

    def drive(
        self,
        twist: Callable[[], tuple[float, float] | None],
        observe: Callable[[Array, Array, float], object],
        most: float = 900.0,
    ) -> float:
        """Obey a period late, within the limits and with a deadband. Gives the seconds taken."""
        first = len(self.poses)
        most_change = PERIOD * np.array([LIMITS.acceleration, LIMITS.turn_acceleration])
        while (seconds := PERIOD * (len(self.poses) - first)) < most:
            asked = twist()
            if asked is None and not (self._velocity.any() or self._asked.any()):
                break
            wanted = self._asked * (np.abs(self._asked) > [0.01, 0.05])
            self._velocity += (wanted - self._velocity).clip(-most_change, most_change)
            self._asked = np.array(asked or (0.0, 0.0))
            observe(*self.move(PERIOD * self._velocity), PERIOD)
        return seconds

    def chain(self) -> Chain:
        inputs, samples = map(np.array, zip(*self._rows, strict=True))
        names = tuple(f"s_beam{k}" for k in range(self.beams))
        scan = Scan("scan", names, self._angles[0], self._angles[1] - self._angles[0])
        times = PERIOD * np.arange(len(inputs))
        return Chain(inputs, samples, ("u_travel", "u_turn"), names, times, scans=(scan,))

    @property
    def model(self) -> Model:
        fit = SensorFit("scan", True, mount=(*_MOUNT[:2], None, None, None, _MOUNT[2]))
        matrix, inputs = np.array([[1.0, 0], [0, 0], [0, 1]]), ("u_travel", "u_turn")
        known = {"scale": "scan", "mirror": "scan", "sensors": {"scan": fit}}
        return Model("SE2", inputs, matrix, np.zeros((6, 6)), "determined", **known)  # type: ignore[arg-type]


def wander(rng: np.random.Generator, legs: int, columns: int = 3, rows: int = 2) -> Base:
    """A base that has gone from crossing to crossing at random, with a lidar of random make."""
    world, crossings = corridors(rng, columns, rows)
    way = [np.zeros(2, int)] * 2
    while len(way) < legs + 2:
        step = way[-1] + rng.permutation([0, rng.choice([-1, 1])])
        if (step >= 0).all() and (step < crossings.shape).all() and (step != way[-2]).any():
            way.append(step)
    places = crossings[tuple(np.transpose(way[1:]))] + rng.uniform(-0.2, 0.2, (legs + 1, 2)) @ [
        1,
        1j,
    ]
    start = from_xyyaw([places[0].real, places[0].imag, 0])
    span, reach = rng.choice([np.pi, 4.2, Base.span]), rng.uniform(3.5, 10)
    base = Base(world, rng, start, span=span, reach=reach, slip=rng.uniform(0.01, 0.04))
    base.walk(places[1:])
    return base

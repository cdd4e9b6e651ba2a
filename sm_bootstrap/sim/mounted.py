"""Robots that stay in one place: an arm under a camera, and a camera that pans and tilts."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import map_coordinates

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2
from sm_bootstrap.sim.robots import Robot
from sm_bootstrap.sim.simulator import Simulator
from sm_bootstrap.sim.world import World


class Mounted(Simulator, ABC):
    """A control is an increment of each joint. One that meets a stop counts as blocked."""

    kinematic = False
    motors: tuple[str, ...]
    #: The channels of each sensor.
    senses: ClassVar[dict[str, tuple[str, ...]]]
    #: Each joint's first value, and its least and greatest.
    home: ArrayLike
    stops: tuple[ArrayLike, ArrayLike]

    def __init__(
        self, *, world: World | None = None, sensors: Sequence[str] | None = None, **options: Any
    ) -> None:
        if world is not None or (sensors is not None and [*sensors] != [*self.senses]):
            raise InputError(f"this robot takes no world, and senses {', '.join(self.senses)}")
        robot = Robot(SE2, np.zeros((3, len(self.motors))), self.motors)
        super().__init__(robot, world=World(), sensors=(), **options)
        self.groups = list(self.senses.values())
        self.channels = tuple(name for group in self.groups for name in group)

    def reset(self, start: ArrayLike | None = None) -> None:
        super().reset(start)
        self.joints = np.array(self.home, float)

    def move(self, control: ArrayLike) -> float:
        control = np.asarray(control, float)
        if control.shape != self.joints.shape or not np.isfinite(control).all():
            raise InputError(f"a control needs {len(self.joints)} finite numbers")
        wanted = self.joints + self._slipped(control)
        reached = np.clip(wanted, *self.stops)
        self.executed, self.joints = reached - self.joints, reached
        return float(np.array_equal(reached, wanted))

    def sense(self) -> Array:
        return self._read() + self.sensor_noise * self._static.standard_normal(len(self.channels))

    @abstractmethod
    def _read(self) -> Array:
        """Each channel, without noise."""


class Arm(Mounted):
    """Two links in a plane, seen from above. Straight ahead is along x, and lengths are metres.

    ``prism`` turns the camera's view about the origin by so many degrees, once the arm has moved
    ``after`` times.
    """

    LINK, SHOULDER, DISTANCE = 0.45, np.array([-0.25, 0.0]), 0.5
    step = 0.4
    motors = ("shoulder", "elbow")
    senses: ClassVar = {
        "joints": ("joint_shoulder", "joint_elbow"),
        "hand": ("hand_x", "hand_y"),
        "target": ("target_x", "target_y"),
    }
    stops = (-2.5, 0.2), (1.0, 3.0)

    def __init__(self, prism: float = 0.0, after: int = 0, **options: Any) -> None:
        self.prism, self._after = prism, after
        self.target = self.ahead(0)
        self.home = self.joints_at(self.target / 2)
        super().__init__(**options)

    @classmethod
    def ahead(cls, degrees: float) -> Array:
        """A target so far to the left of straight ahead."""
        return cls.DISTANCE * np.array(
            [math.cos(math.radians(degrees)), math.sin(math.radians(degrees))]
        )

    @classmethod
    def joints_at(cls, hand: Array) -> Array:
        x, y = hand - cls.SHOULDER
        bend = math.acos(math.hypot(x, y) / (2 * cls.LINK))
        return np.array([math.atan2(y, x) - bend, 2 * bend])

    @property
    def hand(self) -> Array:
        angles = self.joints.cumsum()
        return self.SHOULDER + self.LINK * np.array([np.cos(angles).sum(), np.sin(angles).sum()])

    def reset(self, start: ArrayLike | None = None) -> None:
        super().reset(start)
        self._moves = 0

    def move(self, control: ArrayLike) -> float:
        self._moves += bool(np.any(control))
        return super().move(control)

    def _read(self) -> Array:
        turn = np.exp(1j * math.radians(self.prism if self._moves >= self._after else 0))
        seen = turn * np.array([complex(*self.hand), complex(*self.target)])
        return np.r_[self.joints, seen.view(float)]


class PanTilt(Mounted):
    """A grey camera before a scene of blobs. Joints are degrees, to the right and downwards."""

    #: Pixels along each side, and degrees from one to the next.
    PIXELS, PITCH = 21, 1.0
    period, step = 0.02, PITCH * (PIXELS - 1) / 2
    motors = ("pan", "tilt")
    senses: ClassVar = {
        "pixels": tuple(f"pixel{row}_{column}" for row, column in np.ndindex(PIXELS, PIXELS))
    }
    home, stops = (0, 0), ((-30, -20), (30, 20))

    def reset(self, start: ArrayLike | None = None) -> None:
        super().reset(start)
        #: Brightness, at a pixel a degree, with the home view in the middle.
        self.scene = blobs(np.random.default_rng([self.seed, 4]), 61, 81, 30).mean(axis=2)

    def _read(self) -> Array:
        centre = (np.array(self.scene.shape) - 1) / 2 + self.joints[::-1]
        grid = self.PITCH * (np.indices((self.PIXELS,) * 2).reshape(2, -1) - self.PIXELS // 2)
        return map_coordinates(self.scene, centre[:, None] + grid, order=1, mode="nearest")


def blobs(rng: np.random.Generator, height: int, width: int, count: int) -> Array:
    """An RGB image from 0 to 1: soft spots of colour on grey, some of them striped."""
    rows, columns = np.indices((height, width))
    image = np.full((height, width, 3), 0.4)
    for _ in range(count):
        down, across = rows - rng.uniform(0, height), columns - rng.uniform(0, width)
        spot = np.exp(-(down**2 + across**2) / (2 * (width * rng.uniform(0.015, 0.04)) ** 2))
        stripes = np.cos(np.tensordot(rng.normal(0, 0.7, 2), [down, across], 1) * rng.integers(2))
        image += (spot * stripes)[..., None] * (rng.uniform(-0.3, 0.3, 3) + rng.uniform(-0.3, 0.5))
    return image.clip(0, 1)

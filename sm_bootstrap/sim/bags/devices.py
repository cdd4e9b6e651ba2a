"""Simulated sensors that publish as their ROS drivers do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from sm_bootstrap.chain import Mount
from sm_bootstrap.common import Array
from sm_bootstrap.sim.bags.scene import Scene
from sm_bootstrap.sim.bags.writing import Stream, message, stamped, vector
from sm_bootstrap.sim.outing import TICK

_QUARTER = np.pi / 2
_FLOAT32, _GRAVITY = 7, 9.81
#: In tesla, at a middle latitude.
_EARTH = 2e-5, 0.0, -4e-5


@dataclass(frozen=True, kw_only=True)
class Device(ABC):
    topic: str
    #: The true pose of its frame on the body.
    mount: Mount
    rate: float = 10.0
    #: Seconds by which its stamps are late.
    late: float = 0.0

    @property
    def frame(self) -> str:
        return self.topic.split("/")[1]

    def stream(self, scene: Scene, rng: np.random.Generator) -> Stream:
        times = np.arange(0.013, scene.trip.times[-1] - 0.2, 1 / self.rate)
        for time, (kind, *fields) in zip(times, self.sensed(scene, times, rng), strict=True):
            sent = stamped(f"sensor_msgs/{kind}", time + self.late, self.frame, *fields)
            yield time + self.late, self.topic, sent

    @abstractmethod
    def sensed(self, scene: Scene, times: Array, rng: np.random.Generator) -> Iterator[Any]:
        """For each time, the type of a message and its fields after the header."""


@dataclass(frozen=True, kw_only=True)
class Lidar(Device):
    """A spinning lidar. Each point carries its time since the stamp."""

    topic: str = "/lidar/points"
    mount: Mount = Mount(0.14, -0.05, 0.55, 0.02, -0.03, 0.1)  # noqa: RUF009
    rings: int = 16
    columns: int = 900
    #: Radians above and below the horizon, and the ranges' noise in metres.
    opening: float = 0.26
    noise: float = 0.015

    def sensed(self, scene: Scene, times: Array, rng: np.random.Generator) -> Iterator[Any]:
        shares = np.arange(self.columns) / self.columns
        around, up = np.meshgrid(
            -2 * np.pi * shares, np.linspace(-1, 1, self.rings) * self.opening, indexing="ij"
        )
        rays = np.dstack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)])
        names = enumerate(("x", "y", "z", "time"))
        fields = [message("sensor_msgs/PointField", n, 4 * k, _FLOAT32, 1) for k, n in names]
        for time in times:
            places, turns = scene.of_sensor(self.mount, time + shares / self.rate)
            ranges = scene.trip.world.cast(places[:, None], rays @ turns.as_matrix().swapaxes(1, 2))
            points = np.empty((*ranges.shape, 4), np.float32)
            points[..., :3] = rays * rng.normal(ranges, self.noise)[..., None]
            points[..., 3] = shares[:, None] / self.rate
            layout = 1, ranges.size, fields, False, 16, points.nbytes
            yield "PointCloud2", *layout, points.view(np.uint8).ravel(), True


@dataclass(frozen=True, kw_only=True)
class Optical(Device):
    """A camera, whose frame has z ahead and y down, with its ``CameraInfo``."""

    width: int = 320
    height: int = 240
    #: The focal length as a share of the width, and the first coefficient of radial distortion.
    focal: float = 0.8
    barrel: float = 0.0
    has_info: bool = True
    #: The share of the image, from its lower edge up, that shows the robot.
    hidden: float = 0.0

    def stream(self, scene: Scene, rng: np.random.Generator) -> Stream:
        focal, x, y = self.focal * self.width, (self.width - 1) / 2, (self.height - 1) / 2
        matrix = np.array([[focal, 0, x, 0], [0, focal, y, 0], [0, 0, 1, 0]])
        lens = np.array([self.barrel, 0, 0, 0, 0]), matrix[:, :3].ravel(), np.eye(3).ravel()
        whole = message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        fields = self.height, self.width, "plumb_bob", *lens, matrix.ravel(), 0, 0, whole
        for time, topic, image in super().stream(scene, rng):
            if self.has_info:
                info = stamped("sensor_msgs/CameraInfo", time, self.frame, *fields)
                yield time, f"/{self.frame}/camera_info", info
            yield time, topic, image

    @cached_property
    def rays(self) -> Array:
        """A unit vector for each pixel, row by row."""
        x, y = np.meshgrid(*(np.arange(n) - (n - 1) / 2 for n in (self.width, self.height)))
        seen = ideal = (x + 1j * y).ravel() / (self.focal * self.width)
        for _ in range(20):
            ideal = seen / (1 + self.barrel * np.abs(ideal) ** 2)
        rays = np.column_stack([ideal.real, ideal.imag, np.ones(len(ideal))])
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)

    def looks(self, scene: Scene, times: Array) -> Iterator[tuple[Array, Array]]:
        """How far each pixel sees, and the point that it sees."""
        places, turns = scene.of_sensor(self.mount, times)
        own = slice(round((1 - self.hidden) * self.height) * self.width, None)
        for place, turn in zip(places, turns.as_matrix(), strict=True):
            rays = self.rays @ turn.T
            ranges = scene.trip.world.cast(place, rays)
            points = place + ranges[:, None] * rays
            ranges[own] = 0.6 + 0.05 * np.sin(9 * self.rays[own, :2]).sum(axis=1)
            points[own] = ranges[own, None] * self.rays[own]
            yield ranges, points


@dataclass(frozen=True, kw_only=True)
class DepthCamera(Optical):
    """Millimetres, with the noise of triangulation, which grows as the square of the depth."""

    topic: str = "/depth/image_rect_raw"
    mount: Mount = Mount(0.18, 0.03, 0.4, -_QUARTER - 0.1, 0.02, -_QUARTER + 0.05)  # noqa: RUF009
    width: int = 160
    height: int = 120
    #: In metres: the noise at a depth of one, and the depth beyond which it sees nothing.
    noise: float = 0.002
    reach: float = 8.0

    def sensed(self, scene: Scene, times: Array, rng: np.random.Generator) -> Iterator[Any]:
        for ranges, _ in self.looks(scene, times):
            depths = ranges * self.rays[:, 2]
            depths = rng.normal(depths, self.noise * depths**2) * (depths < self.reach)
            data = (1000 * depths).round().astype("<u2").view(np.uint8)
            yield "Image", self.height, self.width, "16UC1", 0, 2 * self.width, data


@dataclass(frozen=True, kw_only=True)
class Camera(Optical):
    """Grey JPEG images."""

    topic: str = "/camera/image_raw/compressed"
    mount: Mount = Mount(0.16, -0.02, 0.6, -_QUARTER - 0.08, -0.02, -_QUARTER - 0.06)  # noqa: RUF009
    barrel: float = -0.15
    #: The grey level of white, that of the noise, and how much of the pattern the room has.
    light: float = 255.0
    noise: float = 2.0
    contrast: float = 1.0

    def sensed(self, scene: Scene, times: Array, rng: np.random.Generator) -> Iterator[Any]:
        for ranges, points in self.looks(scene, times):
            shades = scene.brightness(points, 2 * ranges / (self.focal * self.width))
            greys = rng.normal(self.light * (0.5 + self.contrast * (shades - 0.5)), self.noise)
            pixels = greys.clip(0, 255).astype(np.uint8).reshape(self.height, self.width)
            Image.fromarray(pixels).save(file := BytesIO(), "JPEG", quality=80)
            data = np.frombuffer(file.getvalue(), np.uint8)
            yield "CompressedImage", "mono8; jpeg compressed mono8", data


@dataclass(frozen=True, kw_only=True)
class Imu(Device):
    """A gyro with a wrong scale and a bias, and an accelerometer."""

    topic: str = "/imu/data_raw"
    mount: Mount = Mount(-0.05, 0.04, 0.15, 0.06, -0.09, 0.3)  # noqa: RUF009
    rate: float = 100.0
    scale: float = 1.02
    bias: float = 0.004

    def sensed(self, scene: Scene, times: Array, rng: np.random.Generator) -> Iterator[Any]:
        (early, _), (_, before), (middle, now), (_, after), (late, _) = (
            scene.of_sensor(self.mount, times + k)
            for k in (-TICK, -0.5 / self.rate, 0, 0.5 / self.rate, TICK)
        )
        rates = self.scale * (before.inv() * after).as_rotvec() * self.rate + self.bias
        forces = now.inv().apply((early - 2 * middle + late) / TICK**2 + [0, 0, _GRAVITY])
        none, unknown = message("geometry_msgs/Quaternion", 0, 0, 0, 1), np.zeros(9)
        for rate, force in zip(rng.normal(rates, 0.003), rng.normal(forces, 0.05), strict=True):
            yield "Imu", none, unknown - 1, vector(rate), unknown, vector(force), unknown


@dataclass(frozen=True, kw_only=True)
class Magnetometer(Device):
    topic: str = "/compass/mag"
    mount: Mount = Mount(-0.1, 0.0, 0.3, 0.0, 0.0, 0.2)  # noqa: RUF009
    rate: float = 25.0
    #: What the robot adds to the field, in tesla, and by what it multiplies it along x, y and z.
    hard_iron: tuple[float, float, float] = (1.2e-5, -7e-6, 5e-6)
    stretch: tuple[float, float, float] = (1.1, 0.9, 1.0)

    def sensed(self, scene: Scene, times: Array, rng: np.random.Generator) -> Iterator[Any]:
        fields = scene.of_sensor(self.mount, times)[1].inv().apply(_EARTH)
        for field in rng.normal(fields * self.stretch + self.hard_iron, 3e-7):
            yield "MagneticField", vector(field), np.zeros(9)


DEVICES: dict[str, Callable[[], Device]] = {
    "cloud": Lidar,
    "depth": DepthCamera,
    "image": Camera,
    "imu": Imu,
    "magnetometer": Magnetometer,
}

"""Any message with numbers in it, as sensor channels."""

import math
from typing import Any

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.logs.limits import check_size
from sm_bootstrap.logs.topics.measurements import has_fix
from sm_bootstrap.logs.topics.messages import is_provided, numbers, type_name
from sm_bootstrap.logs.topics.ranges import ScanReader, canonical_ranges
from sm_bootstrap.logs.views.images import is_depth, pixels_of
from sm_bootstrap.logs.views.points import cloud_points

#: Larger images are averaged down to this many pixels along their longer side.
IMAGE_SIDE = 32
CLOUD_SECTORS = 72


class NumberReader:
    """The channels of one topic. A field first seen in a later message becomes a new channel."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._columns: dict[str, int] = {}
        self._last: tuple[list[str], Array] = [], np.empty(0, int)
        #: Whether float32 holds the readings exactly.
        self.is_single = True

    @property
    def names(self) -> list[str]:
        return [self._label + path for path in self._columns]

    def read(self, message: Any) -> tuple[Array, Array]:
        """The columns that the message fills, and their values."""
        paths, values = _DECODERS.get(type_name(message), _fields)(message)
        if paths != self._last[0]:
            columns = [self._columns.setdefault(path, len(self._columns)) for path in paths]
            check_size(channels=len(self._columns))
            self._last = paths, np.array(columns, int)
        self.is_single = values.dtype == np.float32
        return self._last[1], values

    def place(self, columns: Array, values: Array, row: Array) -> None:
        row[columns] = values


SensorReader = ScanReader | NumberReader


def sensor_reader(label: str, message: Any) -> SensorReader:
    return ScanReader(label) if type_name(message) == "LaserScan" else NumberReader(label)


def _fields(message: Any) -> tuple[list[str], Array]:
    found = numbers(message)
    return list(found), np.array(list(found.values()), float)


def _range(message: Any) -> tuple[list[str], Array]:
    return [".range"], canonical_ranges(message.range, message.min_range, message.max_range)


def _fix(message: Any) -> tuple[list[str], Array]:
    place = np.array([message.latitude, message.longitude, message.altitude])
    if not has_fix(message):
        place[:] = np.nan
    return [".latitude", ".longitude", ".altitude"], place


def _imu(message: Any) -> tuple[list[str], Array]:
    found = {k: x for k, x in numbers(message).items() if is_provided(message, k.split(".")[1])}
    return list(found), np.array(list(found.values()), float)


def _odometry(message: Any) -> tuple[list[str], Array]:
    return _fields(message.pose)


def _image(message: Any) -> tuple[list[str], Array]:
    """Brightness or depth, averaged over blocks of pixels."""
    if not (pixels := pixels_of(message)).size:
        return [], np.empty(0, np.float32)
    height, width, _ = pixels.shape
    side = math.ceil(max(height, width) / IMAGE_SIDE)
    tall, wide = min(side, height), min(side, width)
    rows, columns = height // tall, width // wide
    blocks = pixels[: rows * tall, : columns * wide, :3].reshape(rows, tall, columns, wide, -1)
    paths = [f".{row}.{column}" for row in range(rows) for column in range(columns)]
    if not is_depth(message):
        return paths, blocks.mean(axis=(1, 3, 4), dtype=np.float32).ravel()
    seen = np.isfinite(blocks) & (blocks > 0)
    sums, counts = blocks.sum((1, 3, 4), np.float32, where=seen), seen.sum((1, 3, 4))
    return paths, np.where(counts, sums / counts.clip(1), np.nan).astype(np.float32).ravel()


def _cloud(message: Any) -> tuple[list[str], Array]:
    """The mean distance of the points in each sector around the sensor's z axis."""
    x, y, _ = cloud_points(message).places.T
    sectors = ((np.arctan2(y, x) / math.tau + 0.5) * CLOUD_SECTORS).astype(int) % CLOUD_SECTORS
    counts = np.bincount(sectors, minlength=CLOUD_SECTORS)
    sums = np.bincount(sectors, np.sqrt(x * x + y * y), CLOUD_SECTORS)
    means = np.where(counts > 0, sums / counts.clip(1), np.inf)
    return [f".{k}" for k in range(CLOUD_SECTORS)], means.astype(np.float32)


_DECODERS = {
    "Range": _range,
    "NavSatFix": _fix,
    "Imu": _imu,
    "Odometry": _odometry,
    "Image": _image,
    "CompressedImage": _image,
    "PointCloud2": _cloud,
}

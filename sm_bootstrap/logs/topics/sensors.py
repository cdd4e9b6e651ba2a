"""Any message with numbers in it, as sensor channels."""

import math
from typing import Any

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.limits import check_size
from sm_bootstrap.logs.topics.measurements import has_fix
from sm_bootstrap.logs.topics.messages import is_provided, numbers, type_name
from sm_bootstrap.logs.topics.ranges import ScanReader, canonical_ranges

#: Larger images are averaged down to this many pixels along their longer side.
IMAGE_SIDE = 32
CLOUD_SECTORS = 72
#: In these encodings a pixel that is zero or not finite has no depth (REP 118).
_DEPTHS = ("16UC1", "32FC1", "64FC1")
_PIXEL_TYPES = {"32F": "f4", "64F": "f8", "16S": "i2", "16": "u2", "8": "u1"}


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
    encoding, height, width = message.encoding, message.height, message.width
    code = next((code for mark, code in _PIXEL_TYPES.items() if mark in encoding), None)
    if code is None or encoding.startswith(("yuv", "nv")) or not height * width:
        raise InputError(f"an image in the encoding {encoding!r} cannot be read")
    colours = 4 if encoding[3:4] == "a" else 3 if encoding[:3] in ("rgb", "bgr") else 1
    colours = int(encoding[-1]) if encoding[-2:-1] == "C" else colours
    pixel = np.dtype((">" if message.is_bigendian else "<") + code)
    strides = (message.step, colours * pixel.itemsize, pixel.itemsize)
    pixels = np.ndarray((height, width, colours), pixel, message.data, strides=strides)
    side = math.ceil(max(height, width) / IMAGE_SIDE)
    tall, wide = min(side, height), min(side, width)
    rows, columns = height // tall, width // wide
    blocks = pixels[: rows * tall, : columns * wide, :3].reshape(rows, tall, columns, wide, -1)
    paths = [f".{row}.{column}" for row in range(rows) for column in range(columns)]
    if encoding not in _DEPTHS:
        return paths, blocks.mean(axis=(1, 3, 4), dtype=np.float32).ravel()
    seen = np.isfinite(blocks) & (blocks > 0)
    sums, counts = blocks.sum((1, 3, 4), np.float32, where=seen), seen.sum((1, 3, 4))
    return paths, np.where(counts, sums / counts.clip(1), np.nan).astype(np.float32).ravel()


def _cloud(message: Any) -> tuple[list[str], Array]:
    """The mean distance of the points in each sector around the sensor's z axis."""
    fields = {field.name: field for field in message.fields}
    if not all(name in fields and fields[name].datatype in (7, 8) for name in "xy"):
        raise InputError("a point cloud needs floating-point fields x and y")
    shape, strides = (message.height, message.width), (message.row_step, message.point_step)
    number = (">" if message.is_bigendian else "<") + ("f4" if fields["x"].datatype == 7 else "f8")
    x, y = (
        np.ndarray(shape, number, message.data, fields[name].offset, strides).ravel()
        if len(message.data)
        else np.empty(0)
        for name in "xy"
    )
    distances = np.hypot(x, y)
    seen = np.isfinite(distances) & (distances > 0)
    sectors = (np.arctan2(y[seen], x[seen]) / math.tau + 0.5) * CLOUD_SECTORS % CLOUD_SECTORS
    counts = np.bincount(sectors.astype(int), minlength=CLOUD_SECTORS)
    sums = np.bincount(sectors.astype(int), distances[seen], CLOUD_SECTORS)
    means = np.where(counts > 0, sums / counts.clip(1), np.inf)
    return [f".{k}" for k in range(CLOUD_SECTORS)], means.astype(np.float32)


_DECODERS = {
    "Range": _range,
    "NavSatFix": _fix,
    "Imu": _imu,
    "Odometry": _odometry,
    "Image": _image,
    "PointCloud2": _cloud,
}

"""The points of a ``PointCloud2`` or a depth image, thinned to as many as registration needs."""

from typing import Any, NamedTuple

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.topics.messages import header_stamp
from sm_bootstrap.logs.views.lens import Lens

_MOST_POINTS = 10_000
_NUMBERS = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"), 1))
#: As the drivers of Velodyne, Ouster, Hesai, RoboSense, Livox and Autoware name a point's time.
_TIME_FIELDS = ("time", "t", "timestamp", "timestamps", "offset_time", "time_stamp")
#: In seconds. No lidar takes longer over a cloud, which tells the unit of its times.
_LONGEST_SWEEP = 0.6
#: In metres. Drivers put a beam without a return at the origin, or absurdly far.
_NEAREST, _FARTHEST = 0.05, 1000.0
_GOLDEN = (5**0.5 - 1) / 2


class Points(NamedTuple):
    #: ``(n, 3)``, in metres.
    places: Array
    #: When each was measured, in seconds from the middle of the sweep; None if all at once.
    delays: Array | None = None
    #: Seconds from the message's stamp to that middle.
    middle: float = 0.0


def cloud_points(message: Any) -> Points:
    fields = {field.name: field for field in message.fields}
    if not all(name in fields and fields[name].datatype in (7, 8) for name in "xy"):
        raise InputError("a point cloud needs floating-point fields x and y")
    if not (count := message.height * message.width):
        return Points(np.empty((0, 3)))
    rows, columns = np.divmod(spread(count), message.width)
    # Some drivers leave row_step at zero.
    strides = max(message.row_step, message.width * message.point_step), message.point_step

    def column(name: str) -> Array:
        field, shape = fields[name], (message.height, message.width)
        number = (">" if message.is_bigendian else "<") + _NUMBERS.get(field.datatype, "u1")
        return np.ndarray(shape, number, message.data, field.offset, strides)[rows, columns]

    places = np.zeros((len(rows), 3))
    for k, name in enumerate("xyz"):
        if name in fields:
            places[:, k] = column(name)
    seen = _is_seen(places)
    clock = next((name for name in _TIME_FIELDS if name in fields), None)
    if clock is None or not seen.any():
        return Points(places.compress(seen, axis=0))
    times = column(clock)[seen].astype(float)
    return Points(places.compress(seen, axis=0), *_delays(times, header_stamp(message) or 0.0))


def depth_points(depths: Array, lens: Lens) -> Points:
    """``depths`` is an image in metres along the optical axis."""
    rows, columns = np.divmod(spread(depths.size), depths.shape[1])
    rays = lens.rays(np.column_stack([columns, rows]), depths.shape)
    places = np.column_stack([rays, np.ones(len(rays))]) * depths[rows, columns, None].clip(0, 1e6)
    return Points(places.compress(_is_seen(places), axis=0))


def spread(count: int, most: int = _MOST_POINTS) -> Array:
    """Evenly spread indices. A fixed stride could keep only some of a lidar's rings."""
    if count <= most:
        return np.arange(count)
    steps = np.arange(most)
    shifts = steps * _GOLDEN
    return ((steps + shifts - np.floor(shifts)) * (count / most)).astype(int)


def _is_seen(places: Array) -> Array:
    squares = np.einsum("ij,ij->i", places, places)
    return (squares > _NEAREST**2) & (squares < _FARTHEST**2)


def _delays(times: Array, stamp: float) -> tuple[Array | None, float]:
    """Drivers count in s, ms, µs or ns, and from the stamp or from the epoch."""
    first, last = float(times.min()), float(times.max())
    unit = next((u for u in (1, 1e-3, 1e-6, 1e-9) if 0 < (last - first) * u < _LONGEST_SWEEP), 0)
    if not unit:
        return None, 0.0
    middle = (first + last) / 2
    # On a clock of their own, the times are taken to start at the stamp.
    since = (middle * unit, middle * unit - stamp, (middle - first) * unit)
    return (times - middle) * unit, next(s for s in since if abs(s) < _LONGEST_SWEEP)

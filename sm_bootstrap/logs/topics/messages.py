"""Reading any message alike, whether rclpy or rosbags made it."""

import dataclasses
import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from sm_bootstrap.errors import InputError

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
Place = tuple[Vector, Quaternion]

POSE_TYPES = (
    *("Pose", "PoseStamped", "PoseWithCovariance", "PoseWithCovarianceStamped", "Pose2D"),
    *("Odometry", "Transform", "TransformStamped"),
)

#: Fields that describe a message or its sensor, and measure nothing.
_DESCRIPTIVE = {
    *("header", "layout", "id", "seq", "status", "variance"),
    *("radiation_type", "field_of_view", "min_range", "max_range"),
}
_MOST_NUMBERS = 4096


def type_name(message: Any) -> str:
    """The type without its package, such as ``LaserScan``."""
    return type(message).__name__.rpartition("__")[2]


def seconds(time: Any) -> float:
    return float(time.sec + 1e-9 * time.nanosec)


def header_stamp(message: Any) -> float | None:
    header = getattr(message, "header", None)
    return None if header is None else seconds(header.stamp)


def frame_of(message: Any) -> str:
    return message.header.frame_id.lstrip("/") if hasattr(message, "header") else ""


def child_frame(message: Any) -> str:
    return getattr(message, "child_frame_id", "").lstrip("/")


def is_provided(message: Any, field: str) -> bool:
    """An IMU that has no such reading starts the field's covariance with -1."""
    return getattr(message, f"{field}_covariance", (0,))[0] != -1


def xyz(vector: Any) -> Vector:
    return vector.x, vector.y, vector.z


def place_of(message: Any) -> Place:
    """The position and orientation in a message of one of the ``POSE_TYPES``."""
    while hasattr(message, "pose"):
        message = message.pose
    if hasattr(message, "position"):
        return xyz(message.position), unit_quaternion(message.orientation)
    if hasattr(message, "theta"):
        half = message.theta / 2 if math.isfinite(message.theta) else math.nan
        return (message.x, message.y, 0.0), (0.0, 0.0, math.sin(half), math.cos(half))
    message = getattr(message, "transform", message)
    return xyz(message.translation), unit_quaternion(message.rotation)


def unit_quaternion(q: Any) -> Quaternion:
    """As x, y, z, w; NaN for the all-zero quaternion that stands for no orientation."""
    norm = math.hypot(q.x, q.y, q.z, q.w) or math.nan
    return q.x / norm, q.y / norm, q.z / norm, q.w / norm


def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def rotated(q: Quaternion, v: Vector) -> Vector:
    # Plain floats: for one vector per message, NumPy's overhead would be ten times the work.
    once = cross(q[:3], v)
    twice = cross(q[:3], once)
    x, y, z = (v[k] + 2 * (q[3] * once[k] + twice[k]) for k in range(3))
    return x, y, z


def numbers(message: Any) -> dict[str, float]:
    """Every measurement in a message, by its field path."""
    return dict(_numbers(message, ""))


def _numbers(value: Any, path: str) -> Iterator[tuple[str, float]]:
    kind = type_name(value)
    if isinstance(value, int | float | np.number | np.bool_):
        yield path, float(value)
    elif isinstance(value, str | bytes) or kind in ("Time", "Duration"):
        return
    elif kind == "Quaternion":
        # Where two body axes point: unlike q itself or Euler angles, this never jumps.
        q = unit_quaternion(value)
        for name, axis in (("x", (1.0, 0.0, 0.0)), ("y", (0.0, 1.0, 0.0))):
            yield from zip(
                [f"{path}.{name}_axis.{c}" for c in "xyz"], rotated(q, axis), strict=True
            )
    elif kind == "Pose2D":
        turn = value.theta if math.isfinite(value.theta) else math.nan
        parts = {"x": value.x, "y": value.y, "cos": math.cos(turn), "sin": math.sin(turn)}
        yield from ((f"{path}.{name}", part) for name, part in parts.items())
    elif hasattr(value, "__len__"):
        if len(value) > _MOST_NUMBERS:
            raise InputError(f"{path[1:]} has {len(value):,} elements, more than {_MOST_NUMBERS:,}")
        for k, item in enumerate(value):
            # Detections come in any order, so they go by their id where they have one.
            yield from _numbers(item, f"{path}.{getattr(item, 'id', k)}")
    else:
        for name in _fields(type(value)):  # type: ignore[arg-type]
            yield from _numbers(getattr(value, name), path if name == "data" else f"{path}.{name}")


@cache
def _fields(message_type: Any) -> tuple[str, ...]:
    if dataclasses.is_dataclass(message_type):
        names = [field.name for field in dataclasses.fields(message_type)]
    else:
        names = list(message_type.get_fields_and_field_types())
    # rosbags lists a type's constants, which are in capitals, among its fields.
    return tuple(
        name
        for name in names
        if not (name in _DESCRIPTIVE or "covariance" in name or name[0] == "_" or name.isupper())
    )

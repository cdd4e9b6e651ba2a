"""Conversion between arrays and messages.

rclpy sends an ``int`` or a ``float32`` in a float field as garbage, without a word. So numbers
enter messages only through this file, and only as Python floats.
"""

import array
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Twist, Vector3
from numpy.typing import ArrayLike
from std_msgs.msg import Header

from sm_bootstrap.common import Array
from sm_bootstrap.ros.settings import AXES

#: None where ROS comes from the wheels, which have no tf2_msgs.
TFMessage: Any = find_spec("tf2_msgs") and import_module("tf2_msgs.msg").TFMessage


def floats(values: ArrayLike) -> Any:
    """Python floats, nested as the array is."""
    return np.asarray(values, float).tolist()


def doubles(values: ArrayLike) -> "array.array[float]":
    """The value of a ``float64[]`` field, in the form that rclpy takes without a loop."""
    return array.array("d", np.asarray(values, float).tobytes())


def stamp(time: float) -> Time:
    whole, nanoseconds = divmod(round(time * 1e9), 10**9)
    return Time(sec=whole, nanosec=nanoseconds)


def seconds(stamp: Time) -> float:
    return stamp.sec + stamp.nanosec / 1e9


def header(time: float, frame: str = "") -> Header:
    return Header(stamp=stamp(time), frame_id=frame)


def vector(values: ArrayLike, kind: Any = Vector3) -> Any:
    x, y, z = floats(values)
    return kind(x=x, y=y, z=z)


def points(positions: Array) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in floats(positions)]


def pose(spatial: Array) -> Pose:
    """From ``x y z qx qy qz qw``."""
    x, y, z, w = floats(spatial[3:])
    return Pose(position=vector(spatial[:3], Point), orientation=Quaternion(x=x, y=y, z=z, w=w))


def pose_values(message: Pose) -> Array:
    at, turn = message.position, message.orientation
    return np.array([at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w])


def twist(values: ArrayLike, axes: Sequence[str]) -> Twist:
    every = np.zeros(len(AXES))
    every[[AXES.index(axis) for axis in axes]] = values
    return Twist(linear=vector(every[:3]), angular=vector(every[3:]))


def twist_values(message: Twist, axes: Sequence[str]) -> Array:
    parts = {"v": message.linear, "w": message.angular}
    return np.array([getattr(parts[axis[0]], axis[1]) for axis in axes])

"""Messages, and a bag made of streams of them."""

import heapq
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Connection
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from sm_bootstrap.common import Array

_EPOCH = 1_700_000_000 * 10**9
_TYPES = get_typestore(Stores.ROS2_JAZZY)

#: Receive times in seconds, each with a topic and its message, in order of time.
Stream = Iterator[tuple[float, str, Any]]


def message(kind: str, *fields: Any) -> Any:
    """``kind`` is as in ``geometry_msgs/Vector3``."""
    return _TYPES.types[kind.replace("/", "/msg/")](*fields)


def stamped(kind: str, time: float, frame: str, *fields: Any) -> Any:
    stamp = message("builtin_interfaces/Time", *divmod(_nanoseconds(time), 10**9))
    return message(kind, message("std_msgs/Header", stamp, frame), *fields)


def vector(values: Iterable[float]) -> Any:
    return message("geometry_msgs/Vector3", *values)


def joint_states(names: Iterable[str], times: Array, angles: Array) -> Stream:
    joints, empty = list(names), np.empty(0)
    for time, row in zip(times.tolist(), angles, strict=True):
        fields = joints, np.ascontiguousarray(row), empty, empty
        yield time, "/joint_states", stamped("sensor_msgs/JointState", time, "", *fields)


def write_bag(path: Path, streams: Iterable[Stream]) -> None:
    """To a new folder, as MCAP."""
    links: dict[str, Connection] = {}
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        for time, topic, sent in heapq.merge(*streams, key=lambda entry: entry[0]):
            kind = sent.__msgtype__
            if topic not in links:
                links[topic] = writer.add_connection(topic, kind, typestore=_TYPES)
            writer.write(links[topic], _nanoseconds(time), _TYPES.serialize_cdr(sent, kind))


def _nanoseconds(time: float) -> int:
    return _EPOCH + round(time * 1e9)

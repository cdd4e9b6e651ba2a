"""A long ROS 2 bag of a differential robot with a fast lidar, for measuring speed and memory."""

from pathlib import Path

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.sim.bags.writing import Stream, joint_states, stamped, write_bag
from sm_bootstrap.sim.robots import differential
from sm_bootstrap.sim.world import Box, World

_RADIUS, _TRACK = 0.05, 0.3
_FEEDBACK_RATE, _SCAN_RATE = 100, 40
_ROOM = World((12.0, 9.0, 4.0), [Box((4.5, 3.0, 0), (1, 2, 4), 0.4), Box((-4.5, -2, 0), (1, 1, 4))])


def write_long_bag(path: Path, seconds: float = 3600, beams: int = 1080) -> Array:
    """Write ``/joint_states`` and ``/scan`` to a new folder, and return the true matrix.

    Its columns are the left and the right wheel, per radian. An hour takes 700 MB of disk.
    """
    rng = np.random.default_rng(0)
    times = np.arange(0, seconds, 1 / _FEEDBACK_RATE)
    poses, wheels = _wander(times, rng)
    names = "left_wheel", "right_wheel"
    write_bag(path, [joint_states(names, times, wheels), _scans(times, poses, beams, rng)])
    return differential(_RADIUS, _TRACK).matrix


def _wander(times: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Poses along a curve that keeps crossing itself, and the wheel angles that drive it."""
    turns = np.outer(times, [0.11, -0.23]) + rng.uniform(0, 2 * np.pi, 2)
    place = np.exp(1j * turns) @ [0.7, 1.8] + 0.3 * np.exp(0.0137j * times)
    heading = np.unwrap(np.angle(np.gradient(place)))
    travel = np.abs(np.diff(place, prepend=place[0])).cumsum()
    wheels = (travel[:, None] + np.outer(heading, [-_TRACK / 2, _TRACK / 2])) / _RADIUS
    return np.column_stack([place.real, place.imag, heading]), wheels


def _scans(times: Array, poses: Array, beams: int, rng: np.random.Generator) -> Stream:
    angles, step = np.linspace(-0.75 * np.pi, 0.75 * np.pi, beams, retstep=True)
    geometry = angles[0], angles[-1], step, 0.0, 1 / _SCAN_RATE, 0.05, 30.0
    for time in np.arange(0, times[-1], 1 / _SCAN_RATE).tolist():
        row, share = divmod(time * _FEEDBACK_RATE, 1)
        pose = (1 - share) * poses[int(row)] + share * poses[min(int(row) + 1, len(poses) - 1)]
        directions = np.column_stack([np.cos(angles + pose[2]), np.sin(angles + pose[2])])
        ranges = _ROOM.cast(pose[:2], directions) + 0.01 * rng.standard_normal(beams)
        fields = *geometry, ranges.astype(np.float32), np.empty(0, np.float32)
        yield time, "/scan", stamped("sensor_msgs/LaserScan", time, "laser", *fields)

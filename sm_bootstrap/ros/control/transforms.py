"""What TF has said lately: the pose of any frame in any other, at a time."""

import math
from collections import deque
from typing import Any

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE3
from sm_bootstrap.logs.topics.messages import child_frame, frame_of, place_of
from sm_bootstrap.navigation.odometry import blended

#: How many of a link's latest poses are kept, and the seconds by which stamps may be rounded.
_KEPT, _ROUNDING = 500, 1e-3


class Transforms:
    def __init__(self) -> None:
        #: For each frame: its parent, and rows of a time and a pose. A static link has no time.
        self._links: dict[str, tuple[str, deque[tuple[float, ...]]]] = {}

    def hear(self, message: Any, static: bool) -> None:
        for link in message.transforms:
            (position, rotation), stamp = place_of(link), link.header.stamp
            if not (math.isfinite(sum(position)) and 0.5 < (size := math.hypot(*rotation)) < 2):
                continue
            time = math.nan if static else stamp.sec + stamp.nanosec / 1e9
            parent, poses = self._links.get(child_frame(link), ("", deque()))
            if parent != frame_of(link) or not poses or not time >= poses[-1][0]:
                self._links[child_frame(link)] = frame_of(link), (poses := deque(maxlen=_KEPT))
            poses.append((time, *position, *(part / size for part in rotation)))

    def pose(self, frame: str, within: str, time: float | None = None) -> Array | None:
        """``x y z qx qy qz qw``, by default the latest. None if TF does not join the two then."""
        ours, theirs = (self._ancestors(name, time) for name in (frame, within))
        shared = next((name for name in ours if name in theirs), None)
        return None if shared is None else SE3.compose(SE3.inverse(theirs[shared]), ours[shared])

    def _ancestors(self, frame: str, time: float | None) -> dict[str, Array]:
        """The frame's pose in itself and in each frame above it."""
        found = {frame: np.array(SE3.identity)}
        while frame in self._links and (parent := self._links[frame][0]) not in found:
            if (link := _at(np.array(self._links[frame][1]), time)) is None:
                break
            found[parent], frame = SE3.compose(link, found[frame]), parent
        return found


def _at(rows: Array, time: float | None) -> Array | None:
    times, poses = rows[:, 0], rows[:, 1:]
    if time is None or np.isnan(times[-1]):
        return poses[-1]
    # The nearest pose is no stand-in, as the robot may be turning.
    if not times[0] - _ROUNDING <= time <= times[-1] + _ROUNDING:
        return None
    place = float(np.interp(time, times, range(len(times))))
    return blended(
        SE3, poses[[math.floor(place)]], poses[[math.ceil(place)]], np.array([place % 1])
    )[0]

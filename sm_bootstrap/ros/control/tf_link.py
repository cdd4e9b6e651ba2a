"""A link that the pilot may add to TF, in which every frame has a single parent."""

from collections import deque
from typing import Any

from sm_bootstrap.common import Array
from sm_bootstrap.logs.topics.frames import Frames
from sm_bootstrap.logs.topics.messages import child_frame, frame_of
from sm_bootstrap.ros.control.mounts import pose_in


class OdometryLink:
    """From ``odom`` to the top of the robot's rigid tree, unless that has a parent already."""

    def __init__(self, odom: str, base: str) -> None:
        self._odom, self._base = odom, base
        self._frames = Frames()
        #: The parent of each frame that another node moves.
        self._parents: dict[str, str] = {}
        self._ours: deque[Any] = deque(maxlen=1000)

    def hear(self, message: Any, static: bool) -> None:
        if static:
            return self._frames.add_transforms(message, static=True)
        lineage = self._frames.lineage(self._base)
        for link in message.transforms:
            # Another node may use the same frames and stamps, but hardly the same numbers too.
            if child_frame(link) not in lineage or link not in reversed(self._ours):
                self._parents[child_frame(link)] = frame_of(link)

    def sent(self, link: Any) -> None:
        self._ours.append(link)

    @property
    def child(self) -> str:
        return self._frames.lineage(self._base)[-1]

    def offset(self) -> Array | None:
        """The 4 by 4 pose of ``child`` in the base."""
        return pose_in(self._frames, self.child, self._base)

    def conflict(self) -> str:
        """Why the link may not be published, if so."""
        lineage = self._frames.lineage(self._base)
        for frame in lineage:
            if frame in self._parents:
                return f"another node publishes {self._parents[frame]} -> {frame}"
        if self._odom in lineage or self.offset() is None:
            return f"/tf_static fixes {self._base} to {self.child}"
        return ""

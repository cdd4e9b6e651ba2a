"""The pilot as the localiser of REP 105: a pose with covariance, and the link from map to odom."""

import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2, SE3, rows_of
from sm_bootstrap.ros import messages
from sm_bootstrap.ros.control.transforms import Transforms
from sm_bootstrap.ros.node import LATCHED, BaseNode
from sm_bootstrap.ros.odometry import TfOutput
from sm_bootstrap.ros.settings import PilotSettings

if TYPE_CHECKING:
    from sm_bootstrap.ros.control.journey import Fix, Journey

#: Seconds by which the link is dated ahead, so that it can be used until the next one comes.
_VALID = 0.5
#: TF may come later than what it is needed for. It is asked this often, or for so many fixes.
_TRIES = 20


class Localisation:
    def __init__(self, node: BaseNode[PilotSettings]) -> None:
        self._node = node
        self._journey: Journey | None = None
        #: The frame of the map in use, and what there is to say of the robot's place on it.
        self.frame, self.state = node.settings.map_frame, ""
        self._transforms = Transforms()
        self._tf: TfOutput | None = None
        self._hint: Array | None = None
        self._busy, self._stamp = False, 0.0
        self._fixes: deque[Fix] = deque(maxlen=_TRIES)
        self._pose = node.create_publisher(PoseWithCovarianceStamped, "~/pose", LATCHED)
        node.create_subscription(PoseWithCovarianceStamped, "initialpose", self._on_hint, 1)

    def use(self, journey: "Journey") -> None:
        """Only a real robot's map in metres is a frame that other nodes can use."""
        settings, chart = self._node.settings, journey.map
        shared = chart.metric and chart.group == SE2 and not settings.simulation
        self.frame = settings.global_frame if shared else settings.map_frame
        self._journey = journey if shared or chart.floor else None
        self._fixes.clear()
        self.state = "searching" if self._journey else ""
        if shared and messages.TFMessage and not self._tf:
            self._tf = TfOutput(self._node, self.frame, settings.odom_frame, self._transforms.hear)

    def update(self, inputs: Sequence[str], channels: Sequence[str]) -> None:
        """Use the rows that have come, unless that is still being done."""
        if self._journey and not self._busy:
            hint, self._hint, self._busy = self._hint, None, True
            job = partial(self._journey.locate, inputs, channels, hint)
            self._node.work(job, partial(self._on_fix, self._journey))

    async def on_map(self, header: Any, pose: Any) -> Array:
        """A message's pose in the map's frame, as ``x y z qx qy qz qw``."""
        values = messages.pose_values(pose)
        if header.frame_id == self.frame:
            return values
        frame, stamp = header.frame_id.lstrip("/"), messages.seconds(header.stamp) or None
        for _ in range(_TRIES if self._tf else 1):
            if (origin := self._transforms.pose(frame, self.frame, stamp)) is not None:
                break
            await self._node.result_of(partial(time.sleep, 0.05))
        else:
            raise InputError(
                f"a goal must be in the frame {self.frame}, or one that TF joins to it at that "
                f"time, not {header.frame_id!r}"
            )
        return SE3.compose(origin, values)

    def _on_hint(self, message: PoseWithCovarianceStamped) -> None:
        pose = planar(messages.pose_values(message.pose.pose))
        if message.header.frame_id == self.frame and np.abs(pose).max() < 1e9 and pose[2:].any():
            self._hint = pose
        else:
            self._node.get_logger().warning(
                f"initialpose is ignored: it is no pose in {self.frame}"
            )

    def _on_fix(self, journey: "Journey", located: Future) -> None:
        self._busy = False
        if isinstance(refusal := located.exception(), InputError):
            self.state = str(refusal)
        elif journey is self._journey:
            self.state = "localised" if (fix := located.result()) else "searching"
            if fix and fix.stamp != self._stamp:
                self._publish(fix)

    def _publish(self, fix: "Fix") -> None:
        settings, pose, self._stamp = self._node.settings, SE2.as_spatial(fix.pose), fix.stamp
        covariance = 1e-9 * np.eye(6)
        covariance[np.ix_(*[rows_of(SE2.axes)] * 2)] += fix.covariance
        message = PoseWithCovarianceStamped(header=messages.header(fix.stamp, self.frame))
        message.pose.pose, message.pose.covariance = messages.pose(pose), covariance.ravel()
        self._pose.publish(message)
        if not (self._tf and settings.publish_map_tf and self.frame == settings.global_frame):
            return
        self._fixes.appendleft(fix)
        frames = settings.base_frame, settings.odom_frame
        bases = ((one.pose, self._transforms.pose(*frames, one.stamp)) for one in self._fixes)
        pose, base = next((pair for pair in bases if pair[1] is not None), (pose, None))
        if base is None:
            self.state += f"; TF lacks {settings.odom_frame} -> {settings.base_frame}"
        elif conflict := self._tf.link.conflict():
            self.state += f"; {conflict}"
        else:
            odom = SE2.as_spatial(SE2.compose(pose, SE2.inverse(planar(base))))
            self._tf.publish(messages.header(fix.stamp + _VALID, self.frame), odom)


def planar(pose: Array) -> Array:
    """``x y z qx qy qz qw`` as seen from above. All zeros give a heading of zeros."""
    x, y, z, w = pose[3:]
    ahead = complex(w * w + x * x - y * y - z * z, 2 * (x * y + w * z))
    return np.array([*pose[:2], ahead.real, ahead.imag]) / [1, 1, abs(ahead) or 1, abs(ahead) or 1]

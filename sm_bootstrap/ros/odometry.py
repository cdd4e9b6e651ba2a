"""The pilot's odometry, from the driver's feedback."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import Transform, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from transforms3d.quaternions import mat2quat

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE3
from sm_bootstrap.ros import messages
from sm_bootstrap.ros.control.footing import Grip
from sm_bootstrap.ros.control.helm import Odometer
from sm_bootstrap.ros.control.recorder import make_assembler
from sm_bootstrap.ros.control.tf_link import OdometryLink
from sm_bootstrap.ros.node import STATIC, BaseNode
from sm_bootstrap.ros.settings import PilotSettings
from sm_bootstrap.ros.taps import Taps

#: Real seconds of listening to TF before anything is added to it.
_LISTENING = 2.0
_EVERY_LINK = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)


class TfOutput:
    """One link of TF. ``listener`` hears all of TF too."""

    def __init__(
        self,
        node: BaseNode,
        parent: str,
        child: str,
        listener: Callable[[Any, bool], None] | None = None,
    ) -> None:
        self.link = OdometryLink(parent, child)
        kind, self._born = messages.TFMessage, time.monotonic()

        def hear(static: bool, message: Any) -> None:
            self.link.hear(message, static)
            if listener:
                listener(message, static)

        # Best effort hears every publisher.
        node.create_subscription(kind, "/tf", partial(hear, False), _EVERY_LINK)
        node.create_subscription(kind, "/tf_static", partial(hear, True), STATIC)
        self._publisher = node.create_publisher(kind, "/tf", 100)
        # Loading compiled code would otherwise hold up a drive.
        SE3.compose(*np.array([SE3.identity] * 2))

    def publish(self, header: Any, base: Array) -> None:
        offset = self.link.offset()
        if offset is None or self.link.conflict() or time.monotonic() - self._born < _LISTENING:
            return
        pose = SE3.compose(base, np.r_[offset[:3, 3], np.roll(mat2quat(offset[:3, :3]), -1)])
        rotation = messages.pose(pose).orientation
        move = Transform(translation=messages.vector(pose[:3]), rotation=rotation)
        link = TransformStamped(header=header, child_frame_id=self.link.child, transform=move)
        self.link.sent(link)
        self._publisher.publish(messages.TFMessage(transforms=[link]))

    def height(self) -> float:
        """Of the base above the link's child, such as ``base_footprint``, which is on the floor."""
        offset = self.link.offset()
        return 0.0 if offset is None else -float(offset[2, 3])


class OdometryOutput:
    def __init__(self, node: BaseNode[PilotSettings]) -> None:
        self._node, settings = node, node.settings
        self._odometer: Odometer | None = None
        self._latest: Odometer | None = None
        self._assembler = make_assembler(settings, sensors=False)
        self._time = -np.inf
        self._odom = node.create_publisher(Odometry, settings.odom, 10)
        self._tf = (
            TfOutput(node, settings.odom_frame, settings.base_frame)
            if settings.publish_tf
            else None
        )
        Taps(node, settings.inputs, self._on_feedback)

    def use(self, model: Model | None) -> None:
        """Carry on from the same pose with another calibration; with None, publish nothing."""
        self._odometer = Odometer(model) if model else None
        if (
            self._odometer
            and self._latest
            and self._latest.model.parent == self._odometer.model.parent
        ):
            self._odometer.carry_on_from(self._latest)
        self._latest = self._odometer or self._latest

    def step_onto(self, grip: Grip) -> None:
        """Reckon by another ground from here on."""
        if self._odometer:
            self._odometer.model, self._odometer.turn_drift = grip.model, grip.turn_drift

    def tf_conflict(self) -> str:
        return self._tf.link.conflict() if self._tf else ""

    def _on_feedback(self, topic: str, message: Any) -> None:
        for row in self._assembler.add(topic, message, self._node.received(message)):
            seconds, self._time = row.time - self._time, row.time
            if self._odometer and not row.starts_segment and seconds > 0:
                model = self._odometer.model
                increment = np.array([row.inputs[name] for name in model.logged_inputs])
                if model.steering:
                    increment = model.steering.expand(increment[None], np.array([row.steering]))[0]
                self._odometer.advance(increment)
                self._publish(self._odometer, increment, seconds)

    def _publish(self, odometer: Odometer, increment: Array, seconds: float) -> None:
        settings, model = self._node.settings, odometer.model
        header = messages.header(self._time, settings.odom_frame)
        pose = model.parent.as_spatial(odometer.pose) + np.eye(7)[2] * (
            self._tf.height() if self._tf else 0
        )
        odom = Odometry(header=header, child_frame_id=settings.base_frame)
        odom.pose.pose = messages.pose(pose)
        odom.pose.covariance = odometer.pose_covariance().ravel()
        odom.twist.twist = messages.twist(model.matrix @ increment / seconds, model.parent.axes)
        odom.twist.covariance = odometer.twist_covariance(increment, seconds).ravel()
        self._odom.publish(odom)
        if self._tf:
            self._tf.publish(header, pose)

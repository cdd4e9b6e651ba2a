"""The pilot's odometry, from the driver's feedback."""

from typing import Any

import numpy as np
from geometry_msgs.msg import Transform, TransformStamped
from nav_msgs.msg import Odometry

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array
from sm_bootstrap.ros import messages
from sm_bootstrap.ros.control.helm import Odometer
from sm_bootstrap.ros.control.recorder import make_assembler
from sm_bootstrap.ros.node import BaseNode
from sm_bootstrap.ros.settings import PilotSettings
from sm_bootstrap.ros.taps import Taps


class OdometryOutput:
    def __init__(self, node: BaseNode[PilotSettings]) -> None:
        self._node, settings = node, node.settings
        self._odometer: Odometer | None = None
        self._assembler = make_assembler(settings, sensors=False)
        self._time = -np.inf
        self._odom = node.create_publisher(Odometry, settings.odom, 10)
        self._tf = (
            node.create_publisher(messages.TFMessage, "/tf", 100) if settings.publish_tf else None
        )
        Taps(node, settings.inputs, self._on_feedback)

    def use(self, model: Model | None) -> None:
        """Carry on from the same pose with another calibration; with None, publish nothing."""
        earlier, self._odometer = self._odometer, Odometer(model) if model else None
        if earlier and self._odometer and earlier.model.parent == self._odometer.model.parent:
            self._odometer.pose = earlier.pose

    def _on_feedback(self, topic: str, message: Any) -> None:
        for row in self._assembler.add(topic, message, self._node.received(message)):
            seconds, self._time = row.time - self._time, row.time
            if self._odometer and not row.starts_segment and seconds > 0:
                increment = np.array([row.inputs[name] for name in self._odometer.model.inputs])
                self._odometer.advance(increment)
                self._publish(self._odometer, increment, seconds)

    def _publish(self, odometer: Odometer, increment: Array, seconds: float) -> None:
        settings, model = self._node.settings, odometer.model
        header = messages.header(self._time, settings.odom_frame)
        pose = model.parent.as_spatial(odometer.pose)
        odom = Odometry(header=header, child_frame_id=settings.base_frame)
        odom.pose.pose = messages.pose(pose)
        odom.pose.covariance = odometer.pose_covariance().ravel()
        odom.twist.twist = messages.twist(model.matrix @ increment / seconds, model.parent.axes)
        odom.twist.covariance = odometer.twist_covariance(increment, seconds).ravel()
        self._odom.publish(odom)
        if self._tf:
            move = Transform(
                translation=messages.vector(pose[:3]), rotation=odom.pose.pose.orientation
            )
            link = TransformStamped(
                header=header, child_frame_id=settings.base_frame, transform=move
            )
            self._tf.publish(messages.TFMessage(transforms=[link]))

"""The publisher to the motors."""

from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.duration import Duration
from std_msgs.msg import Float64MultiArray, MultiArrayDimension, MultiArrayLayout

from sm_bootstrap.common import Array
from sm_bootstrap.ros import messages
from sm_bootstrap.ros.control.stamps import DriverClock
from sm_bootstrap.ros.node import BaseNode
from sm_bootstrap.ros.settings import GateSettings

_CLASSES = {"array": Float64MultiArray, "twist": Twist, "twist_stamped": TwistStamped}


def tick_label(time: float) -> str:
    """In lock-step a command names the instant that it answers, so none is executed twice."""
    return f"{time:.6f}"


class Motors:
    def __init__(self, node: BaseNode[GateSettings]) -> None:
        self._node, self._settings = node, node.settings
        self.topic = node.resolve_topic_name(self._settings.command_topic)
        self._class = _CLASSES[self._settings.command_type]
        self._publisher = node.create_publisher(self._class, self.topic, 10)
        self.clock = DriverClock()
        topic = self._settings.steering_topic
        self._steering = node.create_publisher(Float64MultiArray, topic, 10) if topic else None

    @property
    def matched(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def connect(self) -> str:
        """Switch to the kind of Twist that the driver takes. Says why commands cannot arrive."""
        if self._steering and not self._steering.get_subscription_count():
            return f"no driver takes a Float64MultiArray on {self._settings.steering_topic}"
        ours = self._node.get_namespace()
        taken = {
            info.topic_type.rpartition("/")[2]
            for info in self._node.get_subscriptions_info_by_topic(self.topic)
            if info.node_namespace != ours or info.node_name not in ("mapper", "pilot")
        }
        if not taken:
            return f"no driver subscribes to {self.topic}"
        if self._class.__name__ in taken:
            return ""
        for other in (Twist, TwistStamped):
            if other.__name__ in taken and self._class is not Float64MultiArray:
                self._node.get_logger().info(f"{self.topic} takes {other.__name__}; sending that")
                self._node.destroy_publisher(self._publisher)
                self._class = other
                self._publisher = self._node.create_publisher(other, self.topic, 10)
                return ""
        kinds = ", ".join(sorted(taken))
        return f"{self.topic} takes {kinds}, but command_type is {self._settings.command_type}"

    def send(self, now: float, velocity: Array) -> None:
        self._publisher.publish(self._message(now, velocity))

    def steer(self, levels: Array) -> None:
        if self._steering:
            self._steering.publish(Float64MultiArray(data=messages.doubles(levels)))

    def flush(self) -> None:
        """Give the last command time to arrive before the process ends."""
        self._publisher.wait_for_all_acked(Duration(seconds=0.3))

    def _message(self, now: float, velocity: Array) -> Any:
        if self._class is Float64MultiArray:
            label = tick_label(now) if self._settings.simulation else ""
            layout = MultiArrayLayout(dim=[MultiArrayDimension(label=label, size=len(velocity))])
            return Float64MultiArray(layout=layout, data=messages.doubles(velocity))
        twist = messages.twist(velocity, self._settings.motors)
        if self._class is Twist:
            return twist
        header = messages.header(self.clock.stamp(now), self._settings.base_frame)
        return TwistStamped(header=header, twist=twist)

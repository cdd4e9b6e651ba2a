"""Subscribing to a driver's topics, whatever their types, and knowing how they are doing."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, cast

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool

from sm_bootstrap.ros.node import STREAM, BaseNode

#: Best effort matches every publisher (REP 2003). The depth rides out a busy moment.
_SENSOR_DATA = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
_OWN = ("/rosout", "/parameter_events", "/diagnostics")


class Taps:
    """Calls ``callback(topic, message)`` from the moment that each topic has a publisher."""

    def __init__(
        self,
        node: BaseNode,
        topics: Sequence[str],
        callback: Callable[[str, Any], None],
        in_simulation: QoSProfile = STREAM,
    ) -> None:
        self._node, self._callback = node, callback
        self._qos = in_simulation if node.settings.simulation else _SENSOR_DATA
        self._arrivals: dict[str, deque[float]] = {topic: deque(maxlen=20) for topic in topics}
        self._subscriptions: dict[str, tuple[str, Any]] = {}
        self._unreadable: dict[str, str] = {}
        node.every(0.2, self._connect)

    def missing(self, quiet: str = "") -> str:
        """A sentence on the topics that have never been heard, or nothing.

        The topic ``quiet`` has nothing to say yet, so it is enough that it has a publisher.
        """
        silent = [topic for topic, arrivals in self._arrivals.items() if not arrivals]
        if quiet in silent and quiet in self._subscriptions:
            silent.remove(quiet)
        if not silent:
            return ""
        if self._lacks_clock():
            return "use_sim_time is set, but there is no message on /clock"
        if reasons := [self._unreadable[topic] for topic in silent if topic in self._unreadable]:
            return reasons[0]
        node = self._node
        there = [
            name
            for name, _ in node.get_topic_names_and_types()
            if name not in _OWN and node.count_publishers(name)
        ]
        return f"no message on {', '.join(silent)}; these are published: {', '.join(sorted(there))}"

    def rates(self) -> dict[str, str]:
        def describe(arrivals: deque[float]) -> str:
            if len(arrivals) < 2:
                return "waiting"
            if (age := time.monotonic() - arrivals[-1]) > 1:
                return f"silent for {age:.0f} s"
            return f"{(len(arrivals) - 1) / (arrivals[-1] - arrivals[0]):.1f} Hz"

        return {topic: describe(arrivals) for topic, arrivals in self._arrivals.items()}

    def _lacks_clock(self) -> bool:
        return not self._node.settings.simulation and not self._node.now()

    def _connect(self) -> None:
        for topic, arrivals in self._arrivals.items():
            if not arrivals or time.monotonic() - arrivals[-1] > 1:
                publishers = publishers_of(self._node, topic)
                known, _ = self._subscriptions.get(topic, ("", None))
                if publishers and known not in (info.topic_type for info in publishers):
                    self._subscribe(topic, publishers[0].topic_type)

    def _subscribe(self, topic: str, kind: str) -> None:
        package, _, name = kind.rpartition("/")
        try:
            message_class = getattr(import_module(package.replace("/", ".")), name)
        except (ImportError, AttributeError):
            self._unreadable[topic] = f"{topic} has the type {kind}, which is not installed"
            return
        if topic in self._subscriptions:
            self._node.destroy_subscription(self._subscriptions[topic][1])

        def receive(message: Any) -> None:
            # Until /clock is heard no message can be timed, and its stamp would be distrusted.
            if self._lacks_clock():
                return
            self._arrivals[topic].append(time.monotonic())
            self._callback(topic, message)

        subscription = self._node.create_subscription(message_class, topic, receive, self._qos)
        self._subscriptions[topic] = kind, subscription


def publishers_of(node: BaseNode, topic: str) -> list[Any]:
    return node.get_publishers_info_by_topic(node.resolve_topic_name(topic))


def has_switch(node: BaseNode, topic: str) -> bool:
    return any(info.topic_type == "std_msgs/msg/Bool" for info in publishers_of(node, topic))


def watch_switch(node: BaseNode, topic: str, callback: Callable[[bool, float, bool], None]) -> None:
    """Follow a Bool topic on which one message may be all there is.

    It is taken reliably where it can be, from a best-effort publisher too, and from a latched one
    even if it was sent before this node started. No single subscription does all three.
    The callback gets the value, when it was sent, and whether it may be from before the start.
    """
    made = set()

    def subscribe(reliability: ReliabilityPolicy, durability: DurabilityPolicy) -> None:
        def receive(message: Bool, info: dict[str, Any]) -> None:
            latched = durability == DurabilityPolicy.TRANSIENT_LOCAL
            callback(message.data, info["source_timestamp"] / 1e9, latched)

        if (reliability, durability) not in made:
            made.add((reliability, durability))
            qos = QoSProfile(depth=10, reliability=reliability, durability=durability)
            # rclpy passes the second argument too, though its annotations omit that.
            node.create_subscription(Bool, topic, cast(Any, receive), qos)

    def match() -> None:
        for info in publishers_of(node, topic):
            subscribe(info.qos_profile.reliability, DurabilityPolicy.VOLATILE)
            subscribe(info.qos_profile.reliability, info.qos_profile.durability)

    subscribe(ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE)
    node.every(0.1, match)

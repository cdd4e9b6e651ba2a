"""Watching and calling a running graph from an ordinary program."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from unittest.mock import patch
from uuid import uuid4

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from sm_bootstrap.errors import InputError
from sm_bootstrap.ros.graph import Graph
from sm_bootstrap.ros.node import LATCHED, Status, log_arguments
from sm_bootstrap.ros.transport import avoid_shared_memory

_Value = TypeVar("_Value")


class Client:
    def __init__(self, node: Any) -> None:
        self.node = node
        #: Called while waiting. It raises if the wait is in vain, as when a node has ended.
        self.check: Callable[[], None] = lambda: None
        #: The latest diagnostics of each node.
        self.statuses: dict[str, Status] = {}
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._services: dict[str, Any] = {}
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)

    def spin(self, seconds: float) -> None:
        self._executor.spin_once(timeout_sec=seconds)

    def wait(self, condition: Callable[[], _Value | None], timeout: float = math.inf) -> _Value:
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            self.check()
            if time.monotonic() > deadline:
                said = "; ".join(f"{node}: {s.message}" for node, s in self.statuses.items())
                raise TimeoutError(f"nothing after {timeout:g} s ({said})")
            self.spin(0.05)
        return value

    def spin_for(self, seconds: float, until: Callable[[], object] = bool) -> bool:
        """Like ``wait``, but running out of time is no error. Says whether ``until`` holds."""
        deadline = time.monotonic() + seconds
        self.wait(lambda: until() or time.monotonic() > deadline)
        return bool(until())

    def value(self, node: str, key: str) -> str:
        """An entry of a node's diagnostics, or nothing."""
        return str(self.statuses[node].values.get(key, "")) if node in self.statuses else ""

    def latest(self, kind: Any, topic: str, qos: QoSProfile = LATCHED) -> list[Any]:
        """A list that holds the newest message of a topic, once there is one."""
        box: list[Any] = []
        self.node.create_subscription(kind, topic, lambda m: box.__setitem__(slice(None), [m]), qos)
        return box

    def begin(self, service: str, kind: Any = Trigger, **fields: Any) -> Any:
        """Send a request, and give the future of its response."""
        if service not in self._services:
            self._services[service] = self.node.create_client(kind, service)
        self.wait(self._services[service].service_is_ready, 120)
        return self._services[service].call_async(kind.Request(**fields))

    def call(self, service: str, timeout: float = math.inf) -> str:
        """The reply of a Trigger service. A refusal is raised."""
        future = self.begin(service)
        self.wait(future.done, timeout)
        if not future.result().success:
            raise InputError(future.result().message)
        return str(future.result().message)

    def set(self, node: str, name: str, value: Any) -> None:
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        future = self.begin(f"{node}/set_parameters", SetParameters, parameters=parameters)
        self.wait(future.done, 60)
        if not (result := future.result().results[0]).successful:
            raise InputError(result.reason)

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for line in message.status:
            namespace, _, name = line.name.rpartition("/")
            if (namespace or "/") == self.node.get_namespace():
                values = {entry.key: entry.value for entry in line.values}
                self.statuses[name] = Status(line.level, line.message, values)


@contextmanager
def connect(graph: Graph) -> Iterator[Client]:
    """A node in the graph's namespace, which reaches no further than the graph does."""
    context = rclpy.Context()
    # The middleware reads the environment as it starts. The caller's stays as it was.
    with patch.dict(os.environ, graph.applied_to(os.environ), clear=True):
        avoid_shared_memory()
        no_handlers = SignalHandlerOptions.NO
        rclpy.init(args=log_arguments(), context=context, signal_handler_options=no_handlers)
        name = f"client_{uuid4().hex[:8]}"
        node = rclpy.create_node(name, namespace=graph.namespace, context=context)
    try:
        yield Client(node)
    finally:
        node.destroy_node()
        context.try_shutdown()

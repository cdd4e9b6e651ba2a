"""What every node shares: parameters, services, background work, diagnostics and a clean end."""

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from inspect import isawaitable
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logging_directory
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from std_srvs.srv import Trigger

from sm_bootstrap.errors import Cancelled, InputError
from sm_bootstrap.ros import messages
from sm_bootstrap.ros.parameters import Rule, checked, read_settings, refuse_unknown, rules
from sm_bootstrap.ros.processes import PARENT
from sm_bootstrap.ros.settings import ALL_PARAMETERS, STRATEGY_PREFIX, Shared
from sm_bootstrap.ros.transport import avoid_shared_memory

Settings = TypeVar("Settings", bound=Shared)
_Content = TypeVar("_Content")

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
#: Reliable, and deep enough that a node that is starved of the processor loses nothing.
STREAM = QoSProfile(depth=1000)
#: A simulation's last ticks, kept for a mapper that comes back.
HISTORY = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
#: For /tf_static, on which each publisher keeps its last word.
STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
#: Real seconds that nodes which were started together may take to find each other.
_CONNECTING = 5.0


@dataclass(frozen=True)
class Status:
    level: bytes
    message: str
    values: Mapping[str, object] = field(default_factory=dict)


class BaseNode(Node, Generic[Settings]):
    """All callbacks run on one thread. Anything slow goes through ``work``."""

    def __init__(self, name: str, kind: type[Settings]) -> None:
        super().__init__(name)
        values = {
            entry.name: self.declare(entry.name, entry.default, entry.type, entry.metadata["rule"])
            for entry in fields(kind)
        }
        # A node may be started by hand, with a file that it shares with the others.
        known = ALL_PARAMETERS | self.get_parameters_by_prefix("").keys()
        plain = (n for n in self.given if not n.startswith((STRATEGY_PREFIX, "qos_overrides.")))
        refuse_unknown(plain, known, "a parameter of any node")
        self.settings: Settings = read_settings(kind, values)
        self.add_on_set_parameters_callback(self._on_parameters)
        #: The group of callbacks that await something, so that the others go on meanwhile.
        self.waiting = ReentrantCallbackGroup()
        #: Set to end the process.
        self.ending = threading.Event()
        self._wall = Clock(clock_type=ClockType.STEADY_TIME)
        self._finished: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._wake = self.create_guard_condition(self._on_wake)
        self._workers = futures.ThreadPoolExecutor(max_workers=4)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._said: tuple[bytes, str] | None = None
        self.every(1.0, self.publish_status)
        self.every(0.1, self._publish_news)
        self._born = time.monotonic()

    @property
    def given(self) -> list[str]:
        """The parameters that the node was started with. ROS ignores those never declared."""
        return list(self._parameter_overrides)

    def status(self) -> Status:
        """The node's line on /diagnostics."""
        raise NotImplementedError

    def close(self) -> None:
        """Called once when the process ends, for whatever reason."""

    def change(self, name: str, value: Any) -> None:
        """Take a new value of a live parameter, or raise ``InputError``."""
        for entry in fields(self.settings):
            if entry.name == name:
                value = checked(name, value, entry.type, rules(type(self.settings))[name])
                self.settings = replace(self.settings, **{name: value})

    def declare(self, name: str, default: Any, kind: Any, rule: Rule) -> Any:
        # Declared twice: first loosely, so that a bad value gets our reason and 5 passes for 5.0.
        loose = ParameterDescriptor(dynamic_typing=True)
        given = self.declare_parameter(name, None, loose).value
        self.undeclare_parameter(name)
        value = default if given is None else checked(name, given, kind, rule)
        self.declare_parameter(name, value, _descriptor(rule, kind), ignore_override=True)
        return value

    def now(self) -> float:
        return self.get_clock().now().nanoseconds / 1e9

    def received(self, message: Any) -> float:
        """When a message arrived. In lock-step that is its stamp, whichever topic came first."""
        return messages.seconds(message.header.stamp) if self.settings.simulation else self.now()

    def every(self, seconds: float, callback: Callable[[], None]) -> Any:
        """A timer on real time, which goes on when a simulation's clock stands still."""
        return self.create_timer(seconds, callback, clock=self._wall)

    def listen(
        self,
        kind: Any,
        topic: str,
        read: Callable[[Any], _Content],
        callback: Callable[[_Content], None],
        qos: QoSProfile,
    ) -> None:
        """Subscribe to a topic whose ``data`` has a form of our own. Anything else is dropped."""

        def receive(message: Any) -> None:
            try:
                content = read(message.data)
            except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
                complaint = f"a malformed message on {topic} is ignored: {error}"
                self.get_logger().warning(complaint[:200], throttle_duration_sec=5.0)
            else:
                callback(content)

        self.create_subscription(kind, topic, receive, qos)

    def serve(self, name: str, action: Callable[[], Any]) -> None:
        """Offer ``~/name``. The action, which may be async, returns the reply or refuses."""

        async def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                reply = action()
                response.message = await reply if isawaitable(reply) else reply
                response.success = True
            except (InputError, Cancelled) as refusal:
                response.message = str(refusal) or "cancelled"
            except Exception as bug:
                # Were the node to end instead, its caller would wait for ever.
                self.get_logger().error(traceback.format_exc())
                response.message = f"internal error, see the log of {self.get_name()}: {bug!r}"
            return response

        self.create_service(Trigger, f"~/{name}", answer, callback_group=self.waiting)

    def work(self, job: Callable[[], Any], then: Callable[[futures.Future], None]) -> None:
        """Run ``job`` on another thread, and then hand its future to ``then`` on this one."""

        def done(future: futures.Future) -> None:
            self._finished.put(lambda: then(future))
            with suppress(InvalidHandle):  # The node has ended meanwhile.
                self._wake.trigger()

        self._workers.submit(job).add_done_callback(done)

    async def result_of(self, job: Callable[[], Any]) -> Any:
        """``work`` for a service that replies with the result."""
        waiting = Future()
        self.work(job, waiting.set_result)
        return (await waiting).result()

    async def connected(self, ready: Callable[[], object]) -> None:
        """Wait for ``ready`` if this node is new, so that an early caller need not retry."""
        while not ready() and time.monotonic() - self._born < _CONNECTING:
            await self.result_of(lambda: time.sleep(0.1))

    def publish_status(self) -> None:
        status = self.status()
        self._said = status.level, status.message
        line = DiagnosticStatus(
            level=status.level,
            name=self.get_fully_qualified_name(),
            message=status.message,
            hardware_id="simulation" if self.settings.simulation else "robot",
            values=[KeyValue(key=key, value=str(value)) for key, value in status.values.items()],
        )
        stamped = messages.header(self.now())
        self._diagnostics.publish(DiagnosticArray(header=stamped, status=[line]))

    def _publish_news(self) -> None:
        status = self.status()
        if (status.level, status.message) != self._said:
            self.publish_status()

    def _on_wake(self) -> None:
        while not self._finished.empty():
            self._finished.get()()

    def _on_parameters(self, parameters: list[Any]) -> SetParametersResult:
        try:
            for parameter in parameters:
                self.change(parameter.name, parameter.value)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


def _descriptor(rule: Rule, kind: Any) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=rule.description,
        additional_constraints=", ".join(rule.choices),
        read_only=not rule.live,
        dynamic_typing=True,
    )
    if rule.span and kind is int:
        descriptor.integer_range = [IntegerRange(from_value=rule.span[0], to_value=rule.span[1])]
    elif rule.span:
        least, most = messages.floats(rule.span)
        descriptor.floating_point_range = [FloatingPointRange(from_value=least, to_value=most)]
    return descriptor


def log_arguments() -> list[str]:
    """ROS refuses to start if it cannot write its log files, which a robot does not need."""
    folder = Path(get_logging_directory())
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    writable = folder.is_dir() and os.access(folder, os.W_OK)
    return [] if writable else ["--ros-args", "--disable-external-lib-logs"]


def run(make_node: Callable[[], BaseNode]) -> None:
    """The whole life of a node's process."""
    # rclpy's own handlers close the context at once, after which no zero command could be sent.
    code = 0
    node: BaseNode | None = None
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # A node that is still being made, perhaps compiling, has nothing to stop.
        signal.signal(number, lambda *_: node.ending.set() if node else os._exit(0))
    # Each message needs the interpreter several times, and waits this long each time for a worker.
    sys.setswitchinterval(0.0005)
    parent = os.getenv(PARENT)
    avoid_shared_memory()
    rclpy.init(args=sys.argv + log_arguments(), signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = make_node()
        ending = node.ending
        node.every(0.1, lambda: ending.set() if parent and str(os.getppid()) != parent else None)
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not ending.is_set():
            executor.spin_once()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        code = 2
    except Exception:
        sys.excepthook(*sys.exc_info())
        code = 1
    if node is not None:
        node.close()
        node.destroy_node()
    rclpy.shutdown()
    # A worker may be inside a compiled loop, which cannot be interrupted and is not worth awaiting.
    sys.stdout.flush()
    os._exit(code)

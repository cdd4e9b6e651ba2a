"""The end of the gate's protocol that other nodes hold."""

import json
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rclpy.qos import QoSProfile
from std_msgs.msg import Float64MultiArray, String

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.ros import messages
from sm_bootstrap.ros.control.protocol import GateState, Request, Sensed, decode, encode
from sm_bootstrap.ros.node import LATCHED, STREAM, BaseNode

#: Real seconds for which a gate that was heard counts as being there.
_MEMORY = 2.0


class GateWatch:
    """Passes on the states of this node's own gate, and of no other."""

    def __init__(
        self, node: BaseNode, on_state: Callable[[GateState], None], qos: QoSProfile = STREAM
    ) -> None:
        self._node, self._on_state = node, on_state
        self.state: GateState | None = None
        self._heard = self._stranger_heard = -math.inf
        node.listen(String, "gate/state", partial(decode, GateState), self._receive, qos)

    @property
    def alive(self) -> bool:
        return time.monotonic() - self._heard < _MEMORY

    def _receive(self, state: GateState) -> None:
        if state.simulation != self._node.settings.simulation:
            self._stranger_heard = time.monotonic()
            return
        self.state, self._heard = state, time.monotonic()
        self._on_state(state)


class GateLink(GateWatch):
    """A source of motion. ``on_end`` is told once why each drive ended, whoever ended it."""

    def __init__(
        self, node: BaseNode, on_state: Callable[[GateState], None], on_end: Callable[[str], None]
    ) -> None:
        self._on_end, self._permit = on_end, ""

        def check(state: GateState) -> None:
            overtaken = state.source not in ("", node.get_name())
            if self.driving and (overtaken or state.permit != self._permit):
                self._permit = ""
                on_end(f"{state.source} is driving" if overtaken else state.stopped)
            # A simulation that started by itself may have been quicker than discovery.
            if state.simulation and (crowding := self._crowding()):
                self.end(crowding)
            on_state(state)

        super().__init__(node, check)
        self._requests = node.create_publisher(String, "gate/request", STREAM)

    @property
    def driving(self) -> bool:
        return bool(self._permit)

    def obstacle(self) -> str:
        """Why a drive cannot begin now, or nothing."""
        if crowding := self._crowding():
            return crowding
        if self.state is None or not self.alive or not self._requests.get_subscription_count():
            return "the gate is not running"
        if self.state.source not in ("", self._node.get_name()):
            return f"{self.state.source} is driving"
        return self.state.problem

    def begin(self) -> GateState:
        if (obstacle := self.obstacle()) or self.state is None:
            raise InputError(obstacle)
        self._permit = self.state.permit
        return self.state

    def drive(self, velocity: Array | None, **geometry: Any) -> None:
        """Answer the last state. With None, a robot stands still and a simulation's clock does.

        ``geometry`` holds further fields of the request, such as ``matrix`` and ``steering``.
        """
        if self.state and self.driving and (velocity is not None or not self.state.simulation):
            still = np.zeros(len(self.state.motors))
            self._send(messages.floats(still if velocity is None else velocity), **geometry)

    def end(self, reason: str) -> None:
        if self.driving:
            self._send(None, reason)
            self._permit = ""
            self._on_end(reason)

    def _crowding(self) -> str:
        """A call meant for a simulation would reach the nodes of a robot in its namespace too."""
        if time.monotonic() - self._stranger_heard < _MEMORY:
            return f"another robot or simulation uses the namespace {self._node.get_namespace()}"
        return ""

    def _send(self, velocity: list[float] | None, reason: str = "", **geometry: Any) -> None:
        simulation, time = self._node.settings.simulation, self.state.time if self.state else 0.0
        request = Request(
            simulation, self._node.get_name(), self._permit, time, velocity, reason, **geometry
        )
        self._requests.publish(String(data=encode(request)))


def watch_rows(node: BaseNode, on_row: Callable[[Sensed], None]) -> None:
    node.listen(Float64MultiArray, "mapper/rows", Sensed.from_numbers, on_row, STREAM)


def watch_channels(node: BaseNode, on_names: Callable[[list[str]], None]) -> None:
    """The names of the channels in the mapper's rows."""
    node.listen(
        String, "mapper/channels", lambda text: [*map(str, json.loads(text))], on_names, LATCHED
    )

"""Running a cruise on the robot. It decides on another thread, and the gate is answered at once."""

from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sm_bootstrap.ros.control.protocol import GateState
from sm_bootstrap.ros.link import GateLink
from sm_bootstrap.ros.node import BaseNode

if TYPE_CHECKING:
    from sm_bootstrap.ros.control.cruise import Command, Cruise

#: Seconds for which a decision holds. While the next takes longer, the robot stands still.
_FRESH = 0.3


class Skipper:
    def __init__(self, node: BaseNode, link: GateLink) -> None:
        self._node, self._link = node, link
        self.cruise: Cruise | None = None
        self._command: Command | None = None
        #: Raised with each goal, so that a decision about an earlier one does not end it.
        self._goals, self._busy = 0, False

    def start(self, cruise: "Cruise") -> None:
        if not self.cruise:
            self._link.begin()
        self.cruise, self._goals = cruise, self._goals + 1

    def forget(self) -> None:
        """To be called when the drive has ended."""
        self.cruise = self._command = None

    def on_state(self, state: GateState, paused: bool) -> None:
        if (cruise := self.cruise) is None:
            return
        cruise.hear(state)
        if not (self._busy or paused):
            self._busy = True
            self._node.work(cruise.decide, partial(self._on_decision, self._goals))
        # A simulation's clock waits for the answer, so there it is the decision itself.
        if not state.simulation:
            self._answer(state)

    def _on_decision(self, goal: int, decided: Future) -> None:
        self._busy, state = False, self._link.state
        if not (self.cruise and state):
            return
        decision = decided.result() if goal == self._goals else None
        if isinstance(decision, str):
            return self._link.end(decision)
        self._command = decision
        self._answer(state)

    def _answer(self, state: GateState) -> None:
        command = self._command
        fresh = command and 0 <= state.time - command.time < max(_FRESH, 2 * state.period)
        if self.cruise:
            velocity = command.velocity if command and fresh else np.zeros(len(state.motors))
            self._link.drive(velocity, **self.cruise.geometry)

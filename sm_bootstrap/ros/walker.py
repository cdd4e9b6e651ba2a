"""Running a strategy on the robot, for the babbler and for the pilot's goals."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from sm_bootstrap.agents.strategy import Observation
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.ros.control.protocol import GateState, Sensed
from sm_bootstrap.ros.control.stepper import Stepper
from sm_bootstrap.ros.link import GateLink, watch_rows
from sm_bootstrap.ros.node import BaseNode

#: Gives the next control with any steering levels after it, or the reason for stopping. It may be
#: slow: it runs on another thread.
Decide = Callable[[Observation], Array | str]


class Walker:
    def __init__(
        self, node: BaseNode, link: GateLink, on_row: Callable[[Sensed], None] = lambda _: None
    ) -> None:
        self._node, self._link, self._pass_on = node, link, on_row
        self._stepper: Stepper | None = None
        self._decide: Decide = lambda _: "nothing to do"
        self._levels: list[float] | None = None
        watch_rows(node, self._on_row)

    @property
    def walking(self) -> bool:
        return self._stepper is not None

    def obstacle(self) -> str:
        """Why a walk cannot begin now, or nothing."""
        mappers = self._node.count_publishers(self._node.resolve_topic_name("mapper/rows"))
        return self._link.obstacle() or ("" if mappers else "the mapper is not running")

    def start(self, decide: Decide, settle: float) -> GateState:
        if obstacle := self.obstacle():
            raise InputError(obstacle)
        state = self._link.begin()
        self._stepper, self._decide, self._levels = Stepper(state, settle), decide, None
        return state

    def forget(self) -> None:
        """To be called when the drive has ended."""
        self._stepper = None

    def on_state(self, state: GateState) -> None:
        if self._stepper:
            self._advance(partial(self._stepper.on_state, state))

    def _on_row(self, row: Sensed) -> None:
        self._pass_on(row)
        if self._stepper:
            self._advance(partial(self._stepper.on_row, row), answer=False)

    def _on_decision(self, stepper: Stepper, decision: Future) -> None:
        def begin() -> None:
            if isinstance(control := decision.result(), str):
                raise InputError(control)
            count = len(control) - len(stepper.state.joints)
            stepper.begin(control[:count])
            self._levels = [*map(float, control[count:])] or None

        if stepper is self._stepper:
            self._advance(begin)

    def _advance(self, event: Callable[[], None], answer: bool = True) -> None:
        if (stepper := self._stepper) is None:
            return
        try:
            event()
            if observation := stepper.outcome():
                job = partial(self._decide, observation)
                self._node.work(job, partial(self._on_decision, stepper))
        except InputError as reason:
            self._link.end(str(reason))
        if answer:
            self._link.drive(stepper.velocity(), steering=self._levels)

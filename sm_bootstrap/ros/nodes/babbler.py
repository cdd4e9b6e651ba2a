"""``babbler``: explores, with any strategy."""

import json
from dataclasses import replace
from inspect import signature
from threading import Event
from typing import Any

import numpy as np
from std_msgs.msg import String

from sm_bootstrap.agents.registry import make_strategy, strategy_class
from sm_bootstrap.agents.steered import Steered
from sm_bootstrap.agents.strategy import Body, Observation, Strategy
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.ros.control.protocol import GateState
from sm_bootstrap.ros.control.steering import in_joint_order, linkage_of
from sm_bootstrap.ros.link import GateLink, watch_channels
from sm_bootstrap.ros.models import watch_model
from sm_bootstrap.ros.node import LATCHED, OK, WARN, BaseNode, Status, run
from sm_bootstrap.ros.parameters import Rule, checked, refuse_unknown
from sm_bootstrap.ros.settings import STRATEGY_PREFIX, BabblerSettings
from sm_bootstrap.ros.walker import Walker

#: Seconds at top speed that make a step, unless ``step`` is set.
_STEP_TIME = 2.0
#: Real seconds for which the channels' names may trail the first row.
_NAMING = 10.0


class Babbler(BaseNode[BabblerSettings]):
    def __init__(self) -> None:
        super().__init__("babbler", BabblerSettings)
        self._options = self._declare_options()
        self._rng = np.random.default_rng([self.settings.seed, 3])
        self._strategy: Strategy | None = None
        self._steps, self._started, self._ended = 0, 0.0, ""
        self._autostart, self._stops = self.settings.autostart, 0
        self._link = GateLink(self, self._on_state, self._on_end)
        self._walker = Walker(self, self._link)
        self._names: tuple[str, ...] = ()
        self._named = Event()
        watch_channels(self, self._on_channels)
        self._advice: Model | None = None
        watch_model(self, "bootstrap/model", self._on_model)
        self._visits: list[float] = []
        self._links = 0
        self._places = self.create_publisher(String, "~/places", LATCHED)
        self.every(
            0.25,
            lambda: (
                self.publish_status() if self._link.driving and self.settings.simulation else None
            ),
        )
        self.serve("start", self._start_when_connected)
        self.serve("stop", self._stop)

    def status(self) -> Status:
        values = {"pattern": self.settings.pattern, "steps": self._steps, "ended": self._ended}
        if self._link.driving:
            return Status(OK, "babbling", values)
        if obstacle := self._walker.obstacle():
            return Status(WARN, f"cannot start: {obstacle}", values)
        return Status(OK, "waiting for babbler/start", values)

    def close(self) -> None:
        self._link.end("the babbler shut down")

    def change(self, name: str, value: Any) -> None:
        option = name.removeprefix(STRATEGY_PREFIX)
        if option == name or option not in getattr(self, "_options", ()):
            return super().change(name, value)
        value = checked(name, value, type(self._options[option]), Rule(""))
        # The strategy knows which values it takes; before the start, a spare one is asked.
        setattr(self._strategy or self._make(Body(1, 1, 1.0), self._rng.spawn(1)[0]), option, value)
        self._options[option] = value

    def _declare_options(self) -> dict[str, Any]:
        """Each setting of the strategy with a plain default becomes a parameter; None as text."""
        kind, options = strategy_class(self.settings.pattern), {}
        live = getattr(kind, "live", ())
        for name, entry in signature(kind).parameters.items():
            default = "" if entry.default is None else entry.default
            if type(default) in (bool, int, float, str):
                rule = Rule(f"A setting of {kind.__name__}.", live=name in live)
                value = self.declare(STRATEGY_PREFIX + name, default, type(default), rule)
                options[name] = (value or None) if entry.default is None else value
        refuse_unknown(
            (name for name in self.given if name.startswith(STRATEGY_PREFIX)),
            [STRATEGY_PREFIX + name for name in options],
            f"a setting of the strategy {self.settings.pattern}",
        )
        return options

    def _make(self, body: Body, rng: np.random.Generator) -> Strategy:
        return make_strategy(self.settings.pattern, body, rng, **self._options)

    async def _start_when_connected(self) -> str:
        stops = self._stops

        def ready() -> bool:
            obstacle = self._walker.obstacle()
            if self._stops != stops or "e-stop" in obstacle or "another robot" in obstacle:
                raise InputError(obstacle or "babbler/stop was called meanwhile")
            return not obstacle

        await self.connected(ready)
        return self._start()

    def _start(self) -> str:
        if self._link.driving:
            return "already babbling"
        state = self._walker.start(self._decide, self.settings.settle)
        self._strategy, self._steps, self._started, self._ended = None, 0, state.time, ""
        self._autostart, self._visits, self._links = False, [], 0
        # Strategies treat all motors alike, so a motor with a lower limit takes smaller steps.
        self._top_speed = max(state.limits)
        self._scale = np.divide(state.limits, self._top_speed)
        self._gate, self._linkage = state, linkage_of(state)
        return f"babbling with the pattern {self.settings.pattern}"

    def _stop(self) -> str:
        self._autostart, self._stops = False, self._stops + 1
        self._link.end("babbler/stop was called")
        return f"stopped after {self._steps} steps"

    def _decide(self, observation: Observation) -> Array | str:
        if self._steps >= self.settings.steps > 0:
            return f"all {self._steps} steps are done"
        if self._strategy is None:
            step = self.settings.step or _STEP_TIME * self._top_speed
            inputs = self._linkage.inputs if self._linkage else len(self._scale)
            self._named.wait(_NAMING)
            names = self._names if len(self._names) == len(observation.sample) else ()
            body = Body(inputs, len(observation.sample), step, names)
            self._strategy = self._make(body, self._rng)
            self._steered = Steered(self._strategy, self._linkage) if self._linkage else None
        strategy, (advice, self._advice) = self._strategy, (self._advice, None)
        if advice and not self._steered:
            strategy.advise(advice, self._scale)
        scaled = replace(observation, executed=observation.executed / self._scale)
        control = self._steered.act(observation) if self._steered else strategy.act(scaled)
        self._show_places(strategy)
        if control is None:
            return "the strategy has finished"
        if not self._steered and np.shape(control) != self._scale.shape:
            raise InputError(f"a control must have {len(self._scale)} numbers")
        self._steps += 1
        return in_joint_order(self._gate, control) if self._steered else control * self._scale

    def _on_channels(self, names: list[str]) -> None:
        self._names = tuple(names)
        self._named.set()

    def _show_places(self, strategy: Strategy) -> None:
        """A strategy's graph of places counts its steps, which the mapper knows by their times."""
        if not hasattr(strategy, "graph") or self._link.state is None:
            return
        self._visits.append(self._link.state.time)
        if (graph := strategy.graph) is not None and len(graph.links) != self._links:
            self._links = len(graph.links)
            times = [self._visits[place.rows[0]] for place in graph.places]
            record = {"times": times, "edges": list(graph.edges), "paths": graph.paths}
            self._places.publish(String(data=json.dumps(record, default=int)))

    def _on_model(self, model: Model) -> None:
        """Only one that comes while it babbles is of the log that it is adding to."""
        self._advice = model if self._link.driving else None

    def _on_state(self, state: GateState) -> None:
        if self._autostart and not self._walker.obstacle():
            self._start()
        if self._link.driving and state.time - self._started > self.settings.time_limit:
            self._link.end(f"the time limit of {self.settings.time_limit:g} s is reached")
        self._walker.on_state(state)

    def _on_end(self, reason: str) -> None:
        self._walker.forget()
        self._ended, self._advice = reason, None
        self.publish_status()


def main() -> None:
    run(Babbler)


if __name__ == "__main__":
    main()

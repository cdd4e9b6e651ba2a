"""A navigator that is fed rows on one thread and asked for controls on another."""

from collections import deque
from collections.abc import Sequence
from threading import Lock

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.navigation.maps import Map
from sm_bootstrap.navigation.navigator import Navigator
from sm_bootstrap.ros.control.protocol import Sensed

#: After more rows than this without a goal, localising anew is quicker than catching up.
_BACKLOG = 2000


class Voyage:
    def __init__(self, chart: Map, start: Array | None) -> None:
        self.map = chart
        self.navigator = Navigator(chart, start)
        #: The poses of the way ahead.
        self.route: Array = np.empty((0, chart.group.width))
        self._rows: deque[Sensed] = deque(maxlen=_BACKLOG)
        self._lock = Lock()

    def observe(self, row: Sensed) -> None:
        if row.executed.any() or row.blocked or row.starts_segment:
            self._rows.append(row)

    def go(self, goal: Array | str, inputs: Sequence[str], channels: Sequence[str]) -> None:
        chart = self.map
        if sorted(inputs) != sorted(chart.input_names) or not set(channels) & set(
            chart.channel_names
        ):
            raise InputError("the map was made with other motors or sensors")
        with self._lock:
            self._to_motors = np.array([chart.input_names.index(name) for name in inputs])
            column = {name: k for k, name in enumerate(channels)}
            self._columns = np.array([column.get(name, -1) for name in chart.channel_names])
            self._catch_up()
            self.navigator.go(self._spelt_out(goal) if isinstance(goal, str) else goal)

    def decide(self, _: object) -> Array | str:
        with self._lock:
            self._catch_up()
            navigator = self.navigator
            control = navigator.control()
            self.route = navigator.plan().poses
            if control is not None:
                return control[self._to_motors]
            return navigator.reason or navigator.state.replace("idle", "the robot lost its place")

    def _catch_up(self) -> None:
        lost = len(self._rows) == _BACKLOG
        while self._rows:
            row = self._rows.popleft()
            if lost or row.starts_segment:
                self.navigator, lost = Navigator(self.map), False
            executed = row.executed[np.argsort(self._to_motors)]
            self.navigator.observe(executed, np.r_[row.sample, np.nan][self._columns], row.blocked)

    def _spelt_out(self, goal: str) -> str:
        """Channels carry their topics' names, so a part that only one of them has will do."""
        kind, _, part = goal.strip().partition(" ")
        names = [name for name in self.map.channel_names if part.strip() in name]
        return f"highest {names[0]}" if kind == "highest" and len(names) == 1 else goal

"""Keeping track of a robot on a map: rows come in on one thread, and are used on another."""

from collections import deque
from collections.abc import Sequence
from threading import Lock
from typing import NamedTuple

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.navigation.maps import Map
from sm_bootstrap.ros.control.protocol import Sensed


class Fix(NamedTuple):
    """Where the robot was at a time on the driver's clock. The covariance is of ``x y yaw``."""

    stamp: float
    pose: Array
    covariance: Array


class Journey:
    def __init__(self, chart: Map, backlog: int) -> None:
        self.map = chart
        #: The poses of the way ahead.
        self.route: Array = np.empty((0, chart.group.width))
        self._rows: deque[Sensed] = deque(maxlen=backlog)
        self._lock = Lock()

    def observe(self, row: Sensed) -> None:
        self._rows.append(row)

    def locate(
        self, inputs: Sequence[str], channels: Sequence[str], hint: Array | None = None
    ) -> Fix | None:
        """None while the robot's place is unknown. ``hint`` is about where it is now."""
        with self._lock:
            self._bind(inputs, channels)
            self._catch_up()
            return self._fix(hint)

    def _catch_up(self) -> None:
        raise NotImplementedError

    def _fix(self, hint: Array | None) -> Fix | None:
        raise NotImplementedError

    def _bind(self, inputs: Sequence[str], channels: Sequence[str]) -> None:
        chart, column = self.map, {name: k for k, name in enumerate(channels)}
        if sorted(inputs) != sorted(chart.input_names) or not column.keys() & chart.channel_names:
            raise InputError("the map was made with other motors or sensors")
        self._to_motors = np.array([chart.input_names.index(name) for name in inputs])
        self._columns = np.array([column.get(name, -1) for name in chart.channel_names])

    def _in_maps_order(self, row: Sensed) -> tuple[Array, Array]:
        """A row's inputs and samples."""
        columns = np.where(self._columns < len(row.sample), self._columns, -1)
        return row.executed[np.argsort(self._to_motors)], np.r_[row.sample, np.nan][columns]

    def _spelt_out(self, goal: Array | str) -> Array | str:
        """Channels carry their topics' names, so a part that only one of them has will do."""
        if not isinstance(goal, str):
            return goal
        kind, _, part = goal.strip().partition(" ")
        names = [name for name in self.map.channel_names if part.strip() in name]
        return f"highest {names[0]}" if kind == "highest" and len(names) == 1 else goal

"""A journey in steps, on a map from any sensor."""

from collections.abc import Sequence

from sm_bootstrap.common import Array
from sm_bootstrap.navigation.maps import Map
from sm_bootstrap.navigation.navigator import Navigator
from sm_bootstrap.ros.control.journey import Fix, Journey
from sm_bootstrap.ros.control.protocol import Sensed

#: After more rows than this without a goal, localising anew is quicker than catching up.
_BACKLOG = 2000


class Voyage(Journey):
    def __init__(self, chart: Map, start: Array | None) -> None:
        super().__init__(chart, _BACKLOG)
        self.navigator = Navigator(chart, start)
        self._heard = self._stamp = 0.0

    def observe(self, row: Sensed) -> None:
        if row.executed.any() or row.blocked or row.starts_segment:
            super().observe(row)
        self._heard = row.stamp

    def go(self, goal: Array | str, inputs: Sequence[str], channels: Sequence[str]) -> None:
        with self._lock:
            self._bind(inputs, channels)
            self._catch_up()
            self.navigator.go(self._spelt_out(goal))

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
        lost, self._stamp = len(self._rows) == _BACKLOG, self._heard
        while self._rows:
            row = self._rows.popleft()
            if lost or row.starts_segment:
                self.navigator, lost = Navigator(self.map), False
            self.navigator.observe(*self._in_maps_order(row), row.blocked)
            self._stamp = max(self._stamp, row.stamp)

    def _fix(self, hint: Array | None) -> Fix | None:
        localiser = self.navigator.localiser
        if hint is not None:
            localiser.reset(hint, roughly=True)
        return Fix(self._stamp, localiser.steady, localiser.covariance) if localiser.found else None

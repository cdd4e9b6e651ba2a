"""A journey without stops, on a map that has a floor plan: to a goal, or to every frontier."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.navigation.floor import Floor
from sm_bootstrap.navigation.following import Limits
from sm_bootstrap.navigation.maps import Map
from sm_bootstrap.navigation.navigator import goal_pose
from sm_bootstrap.navigation.planar import as_xy, as_xyyaw, heading, place
from sm_bootstrap.ros.control.helm import motor_velocity
from sm_bootstrap.ros.control.journey import Fix, Journey
from sm_bootstrap.ros.control.protocol import GateState
from sm_bootstrap.slam.driver import Driver, Explorer
from sm_bootstrap.slam.localiser import ScanLocaliser

_BACKLOG = 300
#: Seconds: a base is taken to need this long to reach top speed, and to lag at least this much.
_RAMP, _LAG = 0.6, 0.3
#: Seconds without a row after which the robot waits, and after which it gives up.
_LATE, _LOST = 1.0, 2.0
#: Shares of top speed: what a stalled base is given more in each second, and the most in all.
_NUDGE, _MOST_NUDGE = 0.2, 0.5
#: Each time the guard holds the robot it tries this much slower, down to the second share.
_SLOWER, _SLOWEST = 0.7, 0.1


@dataclass(frozen=True, eq=False)
class Command:
    """Motor velocities in the gate's order, and the gate's time at which they were right."""

    velocity: Array
    time: float


class Cruise(Journey):
    def __init__(self, chart: Map, floor: Floor, start: Array | None) -> None:
        super().__init__(chart, _BACKLOG)
        self.localiser = ScanLocaliser(floor, start)
        self._model = Model("SE2", chart.input_names, chart.matrix, np.empty(0), "determined")
        self._driver: Driver | None = None
        self._states: deque[GateState] = deque(maxlen=200)
        self._stamp = self._row_time = self._moved_at = -math.inf
        #: The least share of top speed that moves the base, and the share that the guard lets pass.
        self._deadband, self._pace = 0.0, 1.0

    @property
    def geometry(self) -> dict[str, Any]:
        """What the guard needs in order to know where a command leads."""
        lidar = self.localiser.floor.lidar
        hand = float(np.sign(np.linalg.det(lidar.scanner.level)))
        matrix = self.map.matrix[:, self._to_motors].tolist()
        return {"matrix": matrix, "lidar": [*as_xyyaw(lidar.mount).tolist(), hand], "planned": True}

    def hear(self, state: GateState) -> None:
        self._states.append(state)

    def go(
        self,
        goal: Array | str | None,
        inputs: Sequence[str],
        channels: Sequence[str],
        state: GateState,
        calibration: Model | None,
    ) -> None:
        """Set out for a goal, or with None to explore. ``calibration`` tells of the actuators."""
        with self._lock:
            self._bind(inputs, channels)
            self._catch_up()
            limits, localiser = self._limits(state, inputs, calibration), self.localiser
            if goal is None:
                if not localiser.found:
                    raise InputError("the robot does not know where it is on the map")
                driver: Driver = Explorer(localiser.floor.lidar, limits, localiser.pose)
            else:
                pose, oriented = goal_pose(self.map, self._spelt_out(goal))
                driver = Driver(localiser, limits)
                driver.go(complex(place(pose)), complex(heading(pose)) if oriented else None)
            self._driver, self.localiser, self._moved_at = driver, driver.localiser, state.time

    def decide(self) -> Command | str:
        """What to send in answer to the gate's latest state, or why the drive is over."""
        with self._lock:
            self._catch_up()
            driver, states = self._driver, list(self._states)
            state, silence = states[-1], states[-1].time - self._row_time
            if driver is None or silence > _LOST:
                return "the mapper records nothing"
            sent = sum(
                (np.array(s.sent) for s in states if s.time > self._row_time), 0 * self._to_motors
            )
            twist = driver.twist(self.map.matrix[:, self._to_motors] @ sent)
            self._show(driver.route)
            if twist is None:
                return driver.reason or ("explored" if isinstance(driver, Explorer) else "arrived")
            velocity = self._motors(twist[0], twist[1]) * (silence < _LATE)
            return Command(self._felt(velocity, state), state.time)

    def _felt(self, velocity: Array, state: GateState) -> Array:
        """Slower where the guard objects, and never so slow that the base does not move."""
        held = bool(state.holding or state.blocked)
        self._pace = (
            max(self._pace * _SLOWER, _SLOWEST) if held else min(self._pace + state.period / 2, 1)
        )
        share = float(np.abs(velocity / state.limits).max())
        if held or not share:
            self._moved_at = state.time
        elif self._row_time - self._moved_at > 2 * _LAG:
            self._deadband = min(self._deadband + _NUDGE * state.period, _MOST_NUDGE)
        return velocity * max(self._pace, self._deadband / share) if share else velocity

    def _motors(self, speed: float, turn_rate: float) -> Array:
        return motor_velocity(self._model, np.array([speed, 0, turn_rate]))[self._to_motors]

    def _limits(self, state: GateState, inputs: Sequence[str], calibration: Model | None) -> Limits:
        if not state.radius:
            raise InputError("the robot's size is unknown; set robot_radius or footprint")
        speeds = np.array(state.limits)
        changes, lag = speeds / max(state.ramp_time, _RAMP), _LAG
        if calibration and sorted(calibration.inputs) == sorted(inputs):
            order, found = [calibration.inputs.index(name) for name in inputs], calibration.actuator
            speeds, changes = (
                np.minimum(ours, np.take(theirs, order)) if theirs else ours
                for ours, theirs in (
                    (speeds, found.saturation),
                    (changes, found.acceleration_limit),
                )
            )
            lag = max(lag, calibration.lag + (found.time_constant or 0))
        units = np.abs([self._motors(1, 0), self._motors(0, 1)])
        speed, turn_rate, *accelerations = (
            1 / np.r_[units / speeds, units / changes].max(axis=1)
        ).tolist()
        return Limits(state.radius, speed, turn_rate, accelerations[0], accelerations[1], lag)

    def _show(self, route: Array) -> None:
        """Anew only when the robot has passed a few points, or the route is another."""
        route = route[::-4][::-1]
        if not np.array_equal(route, place(self.route)):
            ahead = np.exp(1j * np.angle(np.gradient(route))) if len(route) > 1 else 1 + 0 * route
            self.route = np.hstack([as_xy(route), as_xy(ahead)])

    def _catch_up(self) -> None:
        lost = len(self._rows) == _BACKLOG
        while self._rows:
            row = self._rows.popleft()
            if lost or row.starts_segment:
                self.localiser.reset(self.localiser.pose)
            executed, sample = self._in_maps_order(row)
            seconds = min(max(row.stamp - self._stamp, 0), _LOST)
            observe = self._driver.observe if self._driver else self.localiser.update
            observe(self.map.matrix @ executed, sample, seconds)
            lost, self._stamp, self._row_time = False, row.stamp, row.time
            if (
                self._states
                and np.abs(row.executed / self._states[-1].limits).max() > 0.01 * seconds
            ):
                self._moved_at = row.time

    def _fix(self, hint: Array | None) -> Fix | None:
        localiser = self.localiser
        if hint is not None:
            localiser.reset(hint)
        return Fix(self._stamp, localiser.pose, localiser.covariance) if localiser.found else None

"""Going to a goal on a map: localise, plan, take one step, and do it all again."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.navigation.localisation import Localiser
from sm_bootstrap.navigation.maps import Map, checked_poses
from sm_bootstrap.navigation.occupancy import beyond
from sm_bootstrap.navigation.planning import Planner
from sm_bootstrap.navigation.steering import Steering

State = Literal["idle", "localising", "driving", "arrived", "failed", "cancelled"]

#: In strides: arrived; as near as an obstruction may allow; and too far from all mapped ground.
_ARRIVED, _TOUCHING, _OFF_MAP = 0.05, 0.4, 4.0
_ALIGNED = 0.08
_MOST_BUMPS, _MOST_SEARCHING = 25, 300
#: Near the goal, the share of a step to take, and the steps spent in looking around.
_PACE, _LOOKS = 0.6, 8
#: A robot this unsure, in strides, also drives about. On the spot it meets one error of the map.
_UNSURE = 0.19


@dataclass(frozen=True, eq=False)
class Plan:
    """The way to a goal as the robot would drive it without noise."""

    #: One control per step, and the pose before the first and after each.
    controls: Array
    poses: Array


def goal_pose(chart: Map, goal: ArrayLike | str | int) -> tuple[Array, bool]:
    """A goal as a pose, and whether its rotation matters."""
    group = chart.group
    if isinstance(goal, str):
        kind, _, detail = goal.strip().partition(" ")
        if kind == "highest" and detail:
            return chart.highest(detail.strip()), True
        if goal.strip() != "start" and not (kind == "anchor" and detail.strip().isdecimal()):
            raise InputError(f"unknown goal {goal!r}; say start, anchor NUMBER or highest CHANNEL")
        goal = int(detail.lstrip(" 0")[:18] or 0)
    if isinstance(goal, int | np.integer):
        if not 0 <= goal < len(chart.anchors):
            raise InputError(f"the map has anchors 0 to {len(chart.anchors) - 1}")
        return chart.anchors[goal], True
    if np.shape(goal) == (group.space,):
        return checked_poses(group, np.r_[goal, group.identity[group.space :]]), False
    return checked_poses(group, np.ravel(goal)), True


class Navigator:
    """Call ``observe`` with what the robot did and sensed, and ``control`` for what to do next.

    It gives no control until it has a goal. ``start`` is the robot's pose, if that is known.
    """

    def __init__(self, chart: Map, start: ArrayLike | None = None, seed: int = 0) -> None:
        self.map, self.localiser = chart, Localiser(chart, start, seed)
        self.state: State = "idle"
        #: Why the last goal failed.
        self.reason = ""
        self.goal = np.array(chart.group.identity)
        self._planner, self._steering = Planner(chart), Steering(chart)
        self._rng, self._stride = np.random.default_rng([seed, 1]), chart.occupancy.stride
        self._last, self._blocked = np.zeros(len(chart.input_names)), False

    @property
    def pose(self) -> Array:
        return self.localiser.pose

    @property
    def active(self) -> bool:
        return self.state in ("localising", "driving")

    def go(self, goal: ArrayLike | str | int) -> None:
        """Set out for a pose, a position, an anchor's number, ``"start"``, ``"anchor 12"`` or
        ``"highest CHANNEL"``. A goal that is refused changes nothing."""
        pose, oriented = goal_pose(self.map, goal)
        gaps = self.map.occupancy.free - self.map.group.position(pose)
        if np.linalg.norm(gaps, axis=1).min() > _OFF_MAP * self._stride:
            raise InputError("the goal is far from anywhere that the robot has been")
        self.goal, self._oriented = pose, oriented
        self.state = "driving" if self.localiser.found else "localising"
        self.reason, self._blocked = "", False
        self._steps, self._searched, self._bumps, self._finishing = 0, 0, 0, 0
        self._patience: float | None = None
        self._planner.forget()

    def cancel(self) -> None:
        if self.active:
            self.state = "cancelled"

    def observe(self, executed: ArrayLike, sample: ArrayLike | None, blocked: bool = False) -> None:
        """The input executed since the last call, the sample after it, and whether it was stopped.

        It may be called any number of times for one control, and also while there is no goal.
        """
        self.localiser.update(executed, sample)
        self._blocked |= bool(blocked)

    def control(self) -> Array | None:
        """The next increment of each input, or None when there is no goal, or it has ended."""
        if not self.active:
            return None
        self.state = "driving" if self.localiser.found else "localising"
        control = self._drive() if self.localiser.found else self._search()
        self._blocked = False
        if control is not None:
            self._last = control
        return control

    def plan(self) -> Plan:
        """The way from the present pose to the goal. It has no controls unless ``driving``."""
        group, poses = self.map.group, [self.pose[None]]
        controls = [np.empty((0, len(self._last)))]
        for target, oriented in self._legs() if self.state == "driving" else ():
            manoeuvre = self._steering.manoeuvre(poses[-1][-1], target, oriented)
            if len(leg := self._steering.controls(manoeuvre)):
                moves = group.fold(np.vstack([leg[:1], leg]) @ self.map.matrix.T)[1:]
                poses.append(group.compose(poses[-1][-1], moves))
                controls.append(leg)
        return Plan(np.vstack(controls), np.vstack(poses))

    def _legs(self) -> list[tuple[Array, bool]]:
        """The corners of the route as poses, each with whether its rotation matters."""
        group = self.map.group
        corners = self._planner.route(group.position(self.pose), group.position(self.goal))[1:-1]
        ahead = np.linalg.norm(corners - group.position(self.pose), axis=1) > 0.3 * self._stride
        legs = [(np.r_[corner, self.goal[group.space :]], False) for corner in corners[ahead]]
        return [*legs, (self.goal, self._oriented)]

    def _search(self) -> Array | None:
        """Wander, which shows the localiser new places, and keep going much the same way."""
        self._searched += 1
        if self._searched > _MOST_SEARCHING:
            self.state, self.reason = "failed", "the robot does not recognise any place on the map"
            return None
        fresh = self._steering.random_control(self._rng)
        return -fresh if (fresh @ self._last > 0) == self._blocked else fresh

    def _drive(self) -> Array | None:
        distance = np.linalg.norm(self.map.group.position(self.goal - self.pose)) / self._stride
        self._steps += 1
        if self._blocked and distance > _TOUCHING:
            return self._back_off()
        self._finishing += self._finishing > 0 or distance < _TOUCHING
        if self._finishing and distance < 2 * _TOUCHING:
            return self._finish(distance)
        legs = self._legs()
        if self._patience is None:
            corners = self.map.group.position(np.array([self.pose, *(leg[0] for leg in legs)]))
            way = np.linalg.norm(np.diff(corners, axis=0), axis=1).sum()
            self._patience = 150 + 10 * way / self._stride
        if self._steps > self._patience:
            self.state, self.reason = "failed", "the robot is not getting nearer to the goal"
            return None
        # Short steps drift no more over a distance, and give more samples where they count most.
        limit = self.map.step * (_PACE if distance < 4 else 1)
        return self._steering.first_control(self._steering.manoeuvre(self.pose, *legs[0]), limit)

    def _back_off(self) -> Array | None:
        """Remember an obstruction, and leave it, since the least slip would stop a turn there."""
        self._bumps += 1
        if self._bumps > _MOST_BUMPS:
            self.state, self.reason = "failed", "every way that was tried is blocked"
            return None
        group, twist = self.map.group, self.map.matrix @ self._last
        if np.linalg.norm(twist[: group.space]) > 0.1 * self._stride:
            self._planner.avoid(beyond(group, self.pose[None], twist[None], self._stride))
        return -0.25 * self.map.step * self._last / (np.linalg.norm(self._last) or 1)

    def _finish(self, distance: float) -> Array | None:
        """Look around if unsure of the position, then make up what is missing of the goal."""
        steering, step = self._steering, self.map.step
        if self._finishing == 1:
            self._roams = self.localiser.spread > _UNSURE * self._stride
        if self._finishing <= _LOOKS and self.localiser.spread > _ARRIVED * self._stride:
            look = steering.random_control(self._rng, drives=self._roams)
            return -look if look @ self._last < 0 else look
        turn, angle = steering.turning(self.pose, self.goal, step)
        # Each new sample moves the estimate a little, so the demands ease as time goes on.
        slack = 1 + max(self._finishing - _LOOKS, 0) ** 2 / 50
        if distance > _ARRIVED * slack:
            return steering.first_control(
                steering.manoeuvre(self.pose, self.goal, self._oriented), step
            )
        if self._oriented and angle > _ALIGNED * slack:
            return turn
        self.state = "arrived"
        return None

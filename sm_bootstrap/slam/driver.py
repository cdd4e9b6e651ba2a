"""Driving on a floor plan: to a goal, or to every frontier while the plan grows."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2
from sm_bootstrap.navigation.exploration import Frontiers, Lookout
from sm_bootstrap.navigation.floor import (
    RESOLUTION,
    Floor,
    Lidar,
    Tally,
    merged_walls,
    placed_walls,
    sunk,
)
from sm_bootstrap.navigation.following import Follower, Limits
from sm_bootstrap.navigation.navigator import State
from sm_bootstrap.navigation.planar import heading, place
from sm_bootstrap.navigation.routes import MARGIN, Ground
from sm_bootstrap.slam.keyframes import SPACING
from sm_bootstrap.slam.localiser import ScanLocaliser

#: Seconds: the robot gives up a goal that it gets no nearer to, and plans no more often than this.
_PATIENCE, _REPLAN = 15.0, 1.0
#: Metres: getting this much nearer is progress, and scans check this much of the route.
_PROGRESS, _HORIZON = 0.05, 1.5


class Driver:
    """Call ``observe`` with what the robot did and sensed, and ``twist`` for what to do now.

    It asks for no motion without a goal, nor while it does not know where the robot is.
    """

    def __init__(self, localiser: ScanLocaliser, limits: Limits) -> None:
        self.localiser, self.limits = localiser, limits
        self.state: State = "idle"
        #: Why the last goal failed.
        self.reason = ""
        self._ground = Ground(localiser.floor.grid, limits.radius)
        self._follower: Follower | None = None
        self._now = 0.0

    @property
    def route(self) -> Array:
        """The complex points of the way ahead."""
        driving = self._follower if self.state == "driving" else None
        return driving.route if driving else np.empty(0, complex)

    def observe(self, twist: Array, sample: Array | None, seconds: float) -> None:
        self._now += seconds
        self.localiser.update(twist, sample, seconds)

    def go(self, goal: complex, facing: complex | None = None) -> None:
        """Set out for a place, and face a way there. A goal that is refused changes nothing."""
        if not self.localiser.found:
            raise InputError(
                "the robot does not know where it is; give its pose, or drive it a little"
            )
        self._plan(self._ground, goal, facing)
        self._seen = np.empty(0, complex)
        self.state, self.reason, self._progress = "driving", "", (np.inf, self._now)

    def cancel(self) -> None:
        if self.state == "driving":
            self.state = "cancelled"

    def twist(self, since: Array | None = None) -> tuple[float, float] | None:
        """The speed and the turn rate, or None if there is no goal or it has ended.

        ``since`` is the motion, as a twist, that has not been observed yet.
        """
        if self.state != "driving" or self._follower is None:
            return None
        if not self.localiser.found:
            self.state, self.reason = "failed", "the robot lost its place on the map"
            return None
        pose, obstacles = self.localiser.pose, self.localiser.obstacles
        # What lies inside the robot's rim is its own body.
        obstacles = obstacles[np.abs(obstacles - place(pose)) > self.limits.radius]
        if self._follower.remaining < self._progress[0] - _PROGRESS:
            self._progress = self._follower.remaining, self._now
        if self._now - self._progress[1] > _PATIENCE + 2 * np.pi / self.limits.turn_rate:
            self.state, self.reason = "failed", "the way to the goal is blocked"
            return None
        if self._now - self._planned > _REPLAN:
            self._avoid(obstacles)
        twist = self._follower.twist(
            pose if since is None else SE2.compose(pose, SE2.exp(since)), obstacles
        )
        self.state = "driving" if twist else "arrived"
        return twist

    def _plan(self, ground: Ground, goal: complex, facing: complex | None) -> None:
        route = ground.route(complex(place(self.localiser.pose)), goal)
        self._follower, self._goal = Follower(ground, self.limits, route, facing), (goal, facing)
        self._planned = self._now

    def _avoid(self, obstacles: Array) -> None:
        """Plan round what the map does not show. With no way round, the follower waits."""
        ahead = self.route[np.abs(self.route - self.route[0]) < _HORIZON]
        if np.abs(ahead[:, None] - obstacles).min(initial=np.inf) > self.limits.radius + MARGIN / 2:
            return
        grid, self._planned = self._ground.grid, self._now
        self._seen = np.r_[self._seen, obstacles[self._ground.free[grid.index(obstacles)]]]
        before = abs(self.route[:-1] - self.route[1:]).sum()
        with suppress(InputError):
            self._plan(Ground(grid, self.limits.radius, self._seen), *self._goal)
            longer = abs(self.route[:-1] - self.route[1:]).sum() - before
            self._progress = self._progress[0] + longer, self._progress[1]


class Explorer(Driver):
    """Draws a plan of its own from where the robot stands, until no frontier is left.

    That plan closes no loops, and only serves to get about. The map is made from the log.
    """

    def __init__(self, lidar: Lidar, limits: Limits, start: ArrayLike = SE2.identity) -> None:
        self._tally = Tally(RESOLUTION).add(np.array([start]), np.full((1, 1), np.nan + 0j))
        self._weights, self._moved = np.empty(0), np.inf
        localiser = ScanLocaliser(Floor(lidar, self._tally.grid(), np.empty((0, 4))))
        localiser.reset(start, exact=True)
        super().__init__(localiser, limits)
        self._frontiers, self._stale = Frontiers(), False
        self._lookout: Lookout | None = None
        self._turned = 0.0

    def observe(self, twist: Array, sample: Array | None, seconds: float) -> None:
        localiser, before = self.localiser, self.localiser.view
        super().observe(twist, sample, seconds)
        self._moved += 2 * float(np.linalg.norm(twist / SPACING))
        self._turned += abs(twist[2])
        if (
            (view := localiser.view) is before
            or view is None
            or self._moved < 1
            or not localiser.found
        ):
            return
        pose, floor, self._moved = SE2.compose(localiser.pose, view.offset), localiser.floor, 0.0
        walls = np.vstack([floor.walls, placed_walls(pose, view.clouds.elements(0))])
        weights = np.r_[self._weights, np.ones(len(walls) - len(self._weights))]
        walls, self._weights = merged_walls(walls, RESOLUTION, weights)
        points = sunk(view.points, view.clouds.elements(0), RESOLUTION)
        grid = self._tally.add(pose[None], points[None]).grid()
        localiser.use(replace(floor, grid=grid, walls=walls))
        self._stale = True

    def twist(self, since: Array | None = None) -> tuple[float, float] | None:
        """None once all is explored, with the ``state`` arrived, or if the robot is lost."""
        if not self.localiser.found:
            self.state, self.reason = "failed", "the robot lost its place"
            return None
        if self.localiser.view is None:
            return 0.0, 0.0
        # A look round shows what a scanner with a narrow view has behind it.
        if self._turned < 2 * np.pi - abs(self.localiser.floor.lidar.scanner.span) + 1:
            return 0.0, self.limits.turn_rate / 2
        if self._stale and (self.state != "driving" or self._now - self._planned > _REPLAN):
            self._ground, self._stale = Ground(self.localiser.floor.grid, self.limits.radius), False
            if self._lookout and not self._frontiers.is_open(self._ground, self._lookout):
                self._lookout = None
        if self._lookout:
            if twist := super().twist(since):
                return twist
            self._frontiers.give_up(self._lookout)
        pose = self.localiser.pose
        self._lookout = lookout = self._frontiers.nearest(self._ground, complex(place(pose)))
        if lookout is None:
            self.state = "arrived"
            return None
        lidar = self.localiser.floor.lidar
        sight = complex(heading(lidar.mount)) * np.exp(1j * lidar.scanner.middle)
        self.go(
            lookout.place, None if lidar.scanner.closes else (lookout.spot - lookout.place) / sight
        )
        return super().twist(since) or (0.0, 0.0)

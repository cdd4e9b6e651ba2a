"""Finding the robot on a floor plan by its scans: a search at first, and then a Kalman filter."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from sm_bootstrap.calibration.sensors import icp
from sm_bootstrap.calibration.sensors.clouds import FEWEST_ELEMENTS, Clouds, Matches
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.navigation.floor import Floor, merged_walls, placed_walls
from sm_bootstrap.navigation.maps import checked_poses
from sm_bootstrap.navigation.occupancy import UNKNOWN
from sm_bootstrap.navigation.planar import as_xy, as_xyyaw, carried, from_xyyaw, heading, place
from sm_bootstrap.slam.keyframes import SPACING, roots_of
from sm_bootstrap.slam.search import COARSE, Likelihood

#: The variance that dead reckoning gains on each axis per metre or radian of motion.
_DRIFT = np.array([0.05, 0.05, 0.07]) ** 2
#: Metres and radians: how far a given pose may be off, as a click in RViz is.
_GIVEN = 1.0, 0.6
#: A scan fits if this share of it meets walls. The robot is lost after this many that do not.
_FITS, _PATIENCE = 0.4, 15
#: A pose that was only given is believed if this share does.
_CONFIRMS = 0.7
#: A search uses this many of the latest keyframes. Standing still, it is repeated this seldom.
_MEMORY, _SELDOM = 10, 50


@dataclass(frozen=True, eq=False)
class _Steady:
    """A scanner's motion at a constant twist per second."""

    rate: Array

    def between(self, first: Array, second: Array) -> Array:
        return as_xyyaw(SE2.exp((second - first)[..., None] * self.rate))


@dataclass(frozen=True, eq=False)
class View:
    """One scan, and the scanner's pose in the middle of it as seen from the body."""

    offset: Array
    points: Array
    clouds: Clouds


class ScanLocaliser:
    """Starts anywhere on the floor, or near ``start``. It moves nothing, and waits while unsure."""

    def __init__(self, floor: Floor, start: ArrayLike | None = None) -> None:
        self.use(floor)
        #: The latest scan.
        self.view: View | None = None
        #: Its returns, as complex points on the map.
        self.obstacles = np.empty(0, complex)
        self._rate = np.zeros(3)
        self.reset(start)

    def use(self, floor: Floor) -> None:
        """Go on with a newer plan in the same frame."""
        self.floor, self._tree = floor, KDTree(floor.walls[:, :2])
        vars(self).pop("_likelihood", None)

    def reset(self, start: ArrayLike | None = None, exact: bool = False) -> None:
        """Forget where the robot is, or take it to be near ``start``."""
        self.pose = checked_poses(SE2, SE2.identity if start is None else start)
        #: Whether ``pose`` can be relied on.
        self.found = exact
        self._hinted, self._misfits = start is not None and not exact, 0
        #: Of a twist in the body frame.
        self._covariance = np.diag(np.square(np.array(_GIVEN)[[0, 0, 1]] / 3)) * (
            1e-4 if exact else 1
        )
        self._recent: deque[Array] = deque(maxlen=_MEMORY)
        self._unsought = np.inf

    @property
    def covariance(self) -> Array:
        """Of ``x y yaw`` on the map."""
        turn = SE2.adjoint(self.pose * [0, 0, 1, 1])
        return turn @ self._covariance @ turn.T

    def update(self, twist: Array, sample: Array | None, seconds: float) -> Array:
        """The pose after a motion that took some ``seconds``, and the sample that followed it."""
        step, lidar = SE2.exp(twist), self.floor.lidar
        back = SE2.adjoint(SE2.inverse(step))
        self.pose = checked_poses(SE2, SE2.compose(self.pose, step))
        self._covariance = back @ self._covariance @ back.T + np.diag(
            _DRIFT * np.linalg.norm(twist)
        )
        self._unsought += np.linalg.norm(twist / SPACING)
        self._rate = twist / seconds if seconds > 0 else self._rate
        if sample is None or np.isnan(readings := sample[lidar.scanner.columns]).all():
            return self.pose
        motion = _Steady(SE2.transport(SE2.inverse(lidar.mount), self._rate))
        points = lidar.scanner.points(lidar.scanner.cleaned(readings[None]), motion, np.zeros(1))
        offset = SE2.compose(SE2.exp(self._rate * lidar.delay), lidar.mount)
        self.view = view = View(offset, points[0], Clouds(points, lidar.scanner.spacing))
        if view.clouds.counts[0] >= FEWEST_ELEMENTS:
            self._correct(view)
        self.obstacles = carried(SE2.compose(self.pose, offset), points[np.isfinite(points)])
        return self.pose

    def _correct(self, view: View) -> None:
        if not self.found:
            self._seek(view)
        elif self._track(view):
            self._misfits = 0
        elif (misfits := self._misfits + 1) < _PATIENCE:
            self._misfits = misfits
        else:
            self.reset(self.pose)

    def _seek(self, view: View) -> None:
        self._unsought += 1 / _SELDOM
        if self._unsought < 1:
            return
        self._unsought = 0.0
        guess, hinted, self._hinted = SE2.compose(self.pose, view.offset), self._hinted, False
        self._recent.append(placed_walls(guess, view.clouds.elements(0)))
        walls = merged_walls(placed_walls(SE2.inverse(guess), np.vstack(self._recent)), COARSE)[0]
        pose = self._likelihood.find(walls, view.points, guess, *_GIVEN) if hinted else None
        # In a bare corridor no search is sure, and a hint that the scan bears out must do.
        if pose is None and hinted and self._track(view, _CONFIRMS):
            self.found = True
            return
        pose = self._likelihood.find(walls, view.points, guess) if pose is None else pose
        if pose is not None:
            self.pose = SE2.compose(pose, SE2.inverse(view.offset))
            self._covariance = np.diag([COARSE, COARSE, 0.05]) ** 2
            self.found = self._track(view)
            self._recent.clear()

    def _track(self, view: View, least: float = _FITS) -> bool:
        """Match the scan with the walls around its points, and move the pose if it fits."""
        source, scanner = view.clouds.elements(0), SE2.compose(self.pose, view.offset)
        distances, near = self._tree.query(
            as_xy(carried(scanner, place(source))), 6, distance_upper_bound=0.6
        )
        walls = placed_walls(
            SE2.inverse(scanner), self.floor.walls[np.unique(near[distances < np.inf])]
        )
        walls = walls[(place(walls) * heading(walls).conj()).real < 0]
        if len(walls) < FEWEST_ELEMENTS:
            return False
        target = np.column_stack([walls, 0 * walls[:, 0], np.angle(place(walls)), 0 * walls[:, 0]])
        shift, information, partners = np.zeros(3), np.zeros((3, 3)), np.empty(len(source), int)
        noise = view.clouds.noise + (self.floor.grid.resolution / 4) ** 2
        fit = icp.align(
            target[target[:, 5].argsort()], source, 1, noise, 0.2, shift, information, partners
        )
        # What lies on unknown ground says nothing, so a robot may look out of its map.
        unknown = (
            self.floor.grid.cells[self.floor.grid.index(carried(scanner, place(source)))] == UNKNOWN
        )
        if not fit > least * max(1 - (unknown & (partners < 0)).mean(), 0.3):
            return False
        match = Matches(
            np.zeros((1, 2), int), shift[None], np.array([fit]), information[None], partners
        )
        [roots] = roots_of(view.clouds, match)
        seen = roots @ SE2.adjoint(SE2.inverse(view.offset))
        gain = (
            self._covariance @ seen.T @ np.linalg.inv(seen @ self._covariance @ seen.T + np.eye(3))
        )
        self.pose = SE2.compose(self.pose, from_xyyaw(gain @ roots @ shift))
        # Every scan meets the same errors of the map, so standing still must not shrink the doubt.
        self._covariance = (np.eye(3) - gain @ seen) @ self._covariance + np.diag(
            [5e-3, 5e-3, 2e-3]
        ) ** 2
        return True

    @cached_property
    def _likelihood(self) -> Likelihood:
        return Likelihood(
            self.floor.grid.coarsened(round(COARSE / self.floor.grid.resolution) or 1)
        )

"""A stream of clouds as the motion from each keyframe to the next.

A few points of every cloud follow the sensor. Only a keyframe is summed up as surfels, and that
waits for the cloud after it, since the two around it give the velocity that undoes its sweep.
"""

import math
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE3, se3
from sm_bootstrap.groups.se2 import Values
from sm_bootstrap.logs.views.points import Points, spread
from sm_bootstrap.logs.views.registration import NARROW, WIDE, Surfaces

#: A keyframe is due once the view has changed by this many radians, or after so many seconds.
_WIDTH, _LONGEST = 0.15, 1.0
#: Seconds: clouds that come faster are skipped, and the sensor is not followed over a longer gap.
_SHORTEST, _GAP = 0.06, 2.0
_FOLLOWERS, _FEWEST_POINTS = 400, 100
#: Keeps them from sliding along a bare wall; see ``Surfaces.match``.
_TETHER = 0.06
#: In radians. A cloud that a change of speed has bent by more makes a poor keyframe.
_BENT = 0.007
#: Against the usual share of a cloud that lies on the keyframe's planes: under the first, other
#: starts are tried, and under the second the sensor is lost.
_DOUBTFUL, _LOST = 0.88, 0.65
#: Those starts: radians by which the robot may have turned more or less than expected.
_JERKS = (0.0, 0.12, -0.12, 0.24, -0.24, 0.4, -0.4)
#: In metres and seconds: how far the robot's own body reaches, the size of its voxels, and how
#: long an object has to keep its place to be taken for a part of it.
_REACH, _VOXEL, _MEMORY = 1.2, 0.06, 4.0


@dataclass(frozen=True, eq=False)
class _Frame:
    time: float
    points: Points
    #: In the keyframe.
    pose: Values


class CloudOdometry:
    def __init__(self) -> None:
        self._body = OwnBody()
        self._resolution = 0.0
        #: The sum of the squares of the turns so far, which shows their axis.
        self._turns, self._up = np.zeros((3, 3)), np.eye(3)[2]
        self._key: Surfaces | None = None
        self._key_time = 0.0
        #: Whether the keyframe was swept at an unknown speed, and so measures nothing.
        self._is_skewed = False
        self._last: _Frame | None = None
        self._velocity, self._usual = np.zeros(6), 0.8

    def wants(self, time: float) -> bool:
        return not self._last or time + self._last.points.middle - self._last.time >= _SHORTEST

    def add(self, time: float, points: Points) -> list[Array]:
        """The readings, as ``SensorKind`` has them, that this cloud completes."""
        time, last = time + points.middle, self._last
        points = self._body.without(points, time - last.time if last else 0.0)
        if len(points.places) < _FEWEST_POINTS:
            return []
        pose = None
        if last and 0 < time - last.time < _GAP:
            pose = self._followed(_few(points), last.pose, time - last.time)
        if last is None or pose is None:
            self._velocity, self._is_skewed = np.zeros(6), points.delays is not None
            self._rekey(self._surfaces(points, self._velocity), time)
            self._last = _Frame(time, points, SE3.identity)
            return []
        before, self._velocity = self._velocity, _velocity(last.pose, pose, time - last.time)
        readings = []
        if self._is_due(last, self._velocity - before):
            readings = self._link(last, (before + self._velocity) / 2)
            pose = se3.compose(se3.inverse(last.pose), pose)
            if points.delays is not None:
                # Any skew of the new keyframe would pass into the next velocity, and grow.
                pose = self._tried(_few(points), pose, self._velocity)[1]
        self._last = _Frame(time, points, pose)
        return readings

    def _followed(self, points: Points, start: Values, seconds: float) -> Values | None:
        """The cloud's pose in the keyframe, some seconds after it was at ``start``."""
        best, usual = (0.0, start), self._usual
        for jerk in _JERKS:
            velocity = self._velocity + np.r_[0, 0, 0, self._up * jerk / seconds]
            for _ in range(3):
                guess = se3.compose(start, se3.exp(tuple((velocity * seconds).tolist())))
                fit, pose = self._tried(points, guess, velocity)
                before, velocity = velocity, _velocity(start, pose, seconds)
                if not self._is_bent(points, velocity - before):
                    break
            if (best := max(best, (fit, pose)))[0] > _DOUBTFUL * usual:
                break
        self._usual += (best[0] - usual) / 10
        return best[1] if best[0] > _LOST * usual else None

    def _tried(self, points: Points, guess: Values, velocity: Array) -> tuple[float, Values]:
        assert self._key
        source = np.zeros((len(points.places), 7))
        source[:, :3] = _deskewed(points, velocity)
        match = self._key.match(source, guess, WIDE, _TETHER)
        return (match.fit(self._up, of_all=True), match.pose) if match else (0.0, guess)

    def _in_view(self, twist: Array | Values) -> float:
        """By how many radians a motion changes the view."""
        assert self._key
        return math.hypot(math.hypot(*twist[:3]) / self._key.depth, *twist[3:])

    def _is_bent(self, points: Points, jolt: Array) -> bool:
        return points.delays is not None and self._in_view(jolt) * points.delays.max() > _BENT

    def _is_due(self, frame: _Frame, jolt: Array) -> bool:
        seconds = frame.time - self._key_time
        due = max(self._in_view(se3.log(frame.pose)) / _WIDTH, seconds / _LONGEST)
        return due >= (2.5 if self._is_bent(frame.points, jolt) else 1)

    def _link(self, frame: _Frame, velocity: Array) -> list[Array]:
        """Make the frame the keyframe."""
        assert self._key
        key, seconds = self._key, frame.time - self._key_time
        surfaces = self._surfaces(frame.points, velocity)
        match = key.match(surfaces.planes, frame.pose, NARROW)
        self._rekey(surfaces, frame.time)
        was_skewed, self._is_skewed = self._is_skewed, False
        if was_skewed or match is None or match.fit(self._up, of_all=False) < _LOST:
            return []
        information, held = key.information(match)
        # Along a bare wall nothing would ever correct the velocity.
        self._velocity = held @ self._velocity
        turn = se3.log(match.pose)[3:]
        self._turns += np.outer(turn, turn)
        self._up = np.linalg.eigh(self._turns + 1e-3 * np.outer(self._up, self._up))[1][:, 2]
        return [np.r_[frame.time, seconds, match.pose[:3], turn, information[np.tril_indices(6)]]]

    def _surfaces(self, points: Points, velocity: Array) -> Surfaces:
        places = _deskewed(points, velocity)
        if not self._resolution:
            self._resolution = Surfaces.of(places, 40.0).suited
            # A cloud that lies along z is in a camera's optical frame.
            self._up = np.eye(3)[1 if np.median(places[:, 2]) > np.abs(places).mean() else 2]
        return Surfaces.of(places, self._resolution)

    def _rekey(self, surfaces: Surfaces, time: float) -> None:
        self._key, self._key_time = surfaces, time
        self._resolution = (3 * self._resolution + surfaces.suited) / 4


class OwnBody:
    """What is near the sensor and keeps its place there. It would hold every match at rest."""

    def __init__(self) -> None:
        self._side = round(2 * _REACH / _VOXEL)
        #: The share of the recent clouds that had a point in each voxel.
        self._shares = np.zeros(self._side**3, np.float32)
        self._seconds = 0.0

    def without(self, points: Points, seconds: float) -> Points:
        near = np.flatnonzero(np.einsum("ij,ij->i", points.places, points.places) < _REACH**2)
        voxels = ((points.places[near] + _REACH) / _VOXEL).astype(int) @ self._side ** np.arange(3)
        self._seconds = min(self._seconds + seconds, _MEMORY)
        rate = min(seconds / self._seconds, 1.0) if self._seconds > 0 else 1.0
        self._shares *= 1 - rate
        self._shares[voxels] += rate
        if not len(own := near[self._shares[voxels] > 0.4]):
            return points
        delays = None if points.delays is None else np.delete(points.delays, own)
        return Points(np.delete(points.places, own, axis=0), delays, points.middle)


def _few(points: Points) -> Points:
    kept = spread(len(points.places), _FOLLOWERS)
    return Points(points.places[kept], None if points.delays is None else points.delays[kept])


def _velocity(start: Values, end: Values, seconds: float) -> Array:
    return np.divide(se3.log(se3.compose(se3.inverse(start), end)), seconds)


def _deskewed(points: Points, velocity: Array) -> Array:
    """Where the points are at the middle of the sweep, to second order."""
    if points.delays is None:
        return points.places
    (x, y, z), delays = velocity[3:], points.delays[:, None]
    cross = np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]])
    shifts = (points.places @ cross + velocity[:3]) * delays
    return points.places + shifts + shifts @ cross * (delays / 2)

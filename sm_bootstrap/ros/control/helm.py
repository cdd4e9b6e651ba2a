"""Driving by a calibration: body velocities to motors, and motors to a pose."""

import math

import numpy as np

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array
from sm_bootstrap.groups import rows_of

#: Directions that the motors reach this much less well than the best are errors of calibration.
_LEAST_REACH = 0.1
#: Where a calibration states no drift: the variance per metre or radian of motion.
_USUAL_DRIFT = 0.02**2
#: Seconds without ``cmd_vel`` that show that its sender has noticed a stop.
_QUIET = 1.0


def motor_velocity(model: Model, twist: Array) -> Array:
    """The least motor speeds that come nearest to a body velocity."""
    space = model.parent.space
    # Metres and radians are weighed by what the motors can do of each.
    sizes = [float(np.linalg.norm(block)) or 1.0 for block in np.split(model.matrix, [space])]
    weights = 1 / np.repeat(sizes, [space, len(twist) - space])
    return np.linalg.lstsq(model.matrix * weights[:, None], twist * weights, _LEAST_REACH)[0]


class Throttle:
    """The latest ``cmd_vel``. A stream that was interrupted must pause before it counts again."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._twist: Array | None = None
        self._heard = self._busy = -math.inf
        self.interrupted = False

    def ask(self, now: float, twist: Array) -> None:
        self._twist, self._heard, self._busy = twist, now, now
        self.interrupted &= bool(twist.any())

    def interrupt(self, now: float) -> None:
        self.interrupted, self._busy = True, now

    def twist(self, now: float, ready: bool) -> Array | None:
        """What to drive now. A pause counts only while the robot is ``ready`` to drive."""
        if not ready:
            self._busy = now
        if abs(now - self._busy) > _QUIET:
            self.interrupted = False
        if self.interrupted or not 0 <= now - self._heard <= self._timeout:
            self._twist = None
        return self._twist


class Odometer:
    """Dead reckoning, with the covariance that slip and the calibration's own error give it."""

    def __init__(self, model: Model) -> None:
        self.model, group = model, model.parent
        self.pose = np.array(group.identity)
        #: The heading's variance per unit of the norm of the inputs, where the ground sets it.
        self.turn_drift: float | None = None
        # Errors are twists in the world's frame, where those of all steps simply add up.
        self._slip = np.zeros((group.dimension, group.dimension))
        self._by_matrix = np.zeros((group.dimension, model.matrix.size))
        self._rows = rows_of(group.axes)

    def carry_on_from(self, earlier: "Odometer") -> None:
        """Take over the pose, and the doubt that it has gathered."""
        self.pose, self._slip = earlier.pose, earlier._spread()

    def advance(self, increment: Array) -> None:
        if increment.any():
            group = self.model.parent
            self.pose = group.compose(self.pose, group.exp(self.model.matrix @ increment))
            to_world = group.adjoint(self.pose)
            self._slip += to_world * self._variance(increment) @ to_world.T
            self._by_matrix += np.kron(to_world, increment)

    def pose_covariance(self) -> Array:
        """Of the position and of small rotations about the fixed axes, six by six."""
        # A rotation about the world's origin moves the robot too.
        lever = np.eye(6)
        lever[:3, 3:] = np.cross(np.eye(3), self.model.parent.as_spatial(self.pose)[:3]).T
        return lever @ self._spatial(self._spread()) @ lever.T

    def twist_covariance(self, increment: Array, seconds: float) -> Array:
        by_matrix = np.kron(np.eye(len(self._rows)), increment)
        spread = (
            np.diag(self._variance(increment)) + by_matrix @ self.model.covariance @ by_matrix.T
        )
        return self._spatial(spread) / seconds**2

    def _spread(self) -> Array:
        return self._slip + self._by_matrix @ self.model.covariance @ self._by_matrix.T

    def _variance(self, increment: Array) -> Array:
        variance = self._calibrated_variance(increment)
        if self.turn_drift is not None:
            variance[-1] = self.turn_drift * np.linalg.norm(increment)
        return variance

    def _calibrated_variance(self, increment: Array) -> Array:
        model = self.model
        if model.drift is not None and model.effort is not None:
            return model.drift * np.linalg.norm(model.effort @ increment)
        return np.full(len(self._rows), _USUAL_DRIFT * np.linalg.norm(model.matrix @ increment))

    def _spatial(self, covariance: Array) -> Array:
        """Filters cannot take a variance of zero, so every axis gets a trace."""
        whole = 1e-9 * np.eye(6)
        whole[np.ix_(self._rows, self._rows)] += covariance
        return whole

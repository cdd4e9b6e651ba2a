"""Driving by a calibration: body velocities to motors, and motors to a pose."""

import math

import numpy as np

from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.units import mount_assumed, to_si
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import rows_of
from sm_bootstrap.ros.settings import PilotSettings

#: Directions that the motors reach this much less well than the best are errors of calibration.
_LEAST_REACH = 0.1
#: Where a calibration states no drift: the variance per metre or radian of motion.
_USUAL_DRIFT = 0.02**2
#: Seconds without ``cmd_vel`` that show that its sender has noticed a stop.
_QUIET = 1.0


def metric(model: Model, settings: PilotSettings) -> Model:
    """The model in SI units with a known handedness, or the reason why there is none."""
    if model.verdict != "determined":
        raise InputError(f"the calibration is {model.verdict}")
    if model.steering is not None:
        raise InputError("the pilot cannot drive a steered robot")
    given = {
        name: getattr(settings, name) or None
        for name in ("wheel_radius", "track", "turns_left", "drives_forward")
    }
    model = to_si(model, **given)
    if model.scale == "assumed":
        raise InputError("the scale is only assumed; set wheel_radius or track")
    # A lidar that may be upside down cannot tell left from right, but a Twist that agrees can.
    turns = dict(zip(model.inputs, model.matrix[-1], strict=True))
    borne_out = settings.command_type != "array" and turns.get("wz", 0) > 0
    if model.mirror == "assumed" or (mount_assumed(model) and not borne_out):
        raise InputError("the mirror is only assumed; set turns_left")
    return model


def motor_velocity(model: Model, twist: Array) -> Array:
    """The least motor speeds that come nearest to a body velocity."""
    space = model.parent.space
    # Metres and radians are weighed by what the motors can do of each.
    sizes = [float(np.linalg.norm(block)) or 1.0 for block in np.split(model.matrix, [space])]
    weights = 1 / np.repeat(sizes, [space, len(twist) - space])
    return np.linalg.lstsq(model.matrix * weights[:, None], twist * weights, _LEAST_REACH)[0]


def mismatch(model: Model, recent: Model, tolerance: float) -> str:
    """A sentence if the latest driving contradicts the calibration, or nothing."""
    if recent.verdict != "determined" or recent.inputs != model.inputs:
        return ""
    turns = slice(model.parent.space, None)
    doubt = math.hypot(*(np.linalg.norm(m.matrix_std[m.parent.space :]) for m in (model, recent)))
    error = turn_error(recent.matrix, model.matrix)
    if error <= tolerance + 3 * doubt / (np.linalg.norm(model.matrix[turns]) or 1.0):
        return ""
    return f"the robot no longer matches its calibration: the turn gains are {error:.0%} off"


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
        # Errors are twists in the world's frame, where those of all steps simply add up.
        self._slip = np.zeros((group.dimension, group.dimension))
        self._by_matrix = np.zeros((group.dimension, model.matrix.size))
        self._rows = rows_of(group.axes)

    def advance(self, increment: Array) -> None:
        if increment.any():
            group = self.model.parent
            self.pose = group.compose(self.pose, group.exp(self.model.matrix @ increment))
            to_world = group.adjoint(self.pose)
            self._slip += to_world * self._variance(increment) @ to_world.T
            self._by_matrix += np.kron(to_world, increment)

    def pose_covariance(self) -> Array:
        """Of the position and of small rotations about the fixed axes, six by six."""
        spread = self._slip + self._by_matrix @ self.model.covariance @ self._by_matrix.T
        # A rotation about the world's origin moves the robot too.
        lever = np.eye(6)
        lever[:3, 3:] = np.cross(np.eye(3), self.model.parent.as_spatial(self.pose)[:3]).T
        return lever @ self._spatial(spread) @ lever.T

    def twist_covariance(self, increment: Array, seconds: float) -> Array:
        by_matrix = np.kron(np.eye(len(self._rows)), increment)
        spread = (
            np.diag(self._variance(increment)) + by_matrix @ self.model.covariance @ by_matrix.T
        )
        return self._spatial(spread) / seconds**2

    def _variance(self, increment: Array) -> Array:
        model = self.model
        if model.drift is not None and model.effort is not None:
            return model.drift * np.linalg.norm(model.effort @ increment)
        return np.full(len(self._rows), _USUAL_DRIFT * np.linalg.norm(model.matrix @ increment))

    def _spatial(self, covariance: Array) -> Array:
        """Filters cannot take a variance of zero, so every axis gets a trace."""
        whole = 1e-9 * np.eye(6)
        whole[np.ix_(self._rows, self._rows)] += covariance
        return whole

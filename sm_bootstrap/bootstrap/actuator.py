"""What stands between a logged input and the motion: the motors' response, and a steered wheel."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sm_bootstrap.common import Array, compiled

#: The part of a steered robot that its other inputs drive.
Driven = Literal["steered wheel", "fixed axle"]

#: The limit and the lag are integrated in this many steps to a row.
_SUBSTEPS = 8
#: At full lock, the wheels of one car differ from their mean by less than this share.
_ONE_AXLE = 0.5


@dataclass(frozen=True)
class Actuator:
    """How the motors follow their inputs, in the order of the fields.

    Each tuple has one entry per logged input. None is a feature that the motors do not show.
    """

    #: Units of input per second that are lost, in either direction, before anything moves.
    deadband: tuple[float, ...] | None = None
    #: The most units per second that the motors reach.
    saturation: tuple[float, ...] | None = None
    #: The most by which that speed changes per second.
    acceleration_limit: tuple[float, ...] | None = None
    #: Seconds, of a first-order lag.
    time_constant: float | None = None
    deadband_std: tuple[float, ...] | None = None
    saturation_std: tuple[float, ...] | None = None
    acceleration_limit_std: tuple[float, ...] | None = None
    time_constant_std: float | None = None

    def respond(self, steps: Array, durations: Array, state: Array | None = None) -> Array:
        """The increments that the motors make when asked for ``steps`` in ``durations`` seconds.

        A duration of zero starts a segment, in which the motors are already up to speed.
        ``state`` is ``(2, inputs)``, zero at rest, and carries their speeds from call to call.
        """
        if self == Actuator():
            return steps
        seconds = durations[:, None]
        rates = np.divide(steps, seconds, out=np.zeros(steps.shape), where=seconds > 0)
        speeds = (np.abs(rates) - (self.deadband or 0)).clip(0, self.saturation or np.inf)
        rates = np.copysign(speeds, rates)
        if self.acceleration_limit or self.time_constant:
            limits = np.array(self.acceleration_limit or [math.inf] * steps.shape[1])
            state = np.zeros((2, steps.shape[1])) if state is None else state
            return _follow(
                rates, np.array(durations, float), limits, self.time_constant or 0.0, state
            )
        return rates * seconds


@compiled
def _follow(
    rates: Array, durations: Array, limits: Array, time_constant: float, state: Array
) -> Array:
    """``d ramp/dt = ±limit`` until it meets the rate; ``time_constant dv/dt = ramp - v``."""
    steps = np.zeros(rates.shape)
    for j in range(rates.shape[1]):
        ramp, speed = state[0, j], state[1, j]
        for i in range(len(rates)):
            h = durations[i] / _SUBSTEPS
            if h <= 0:
                ramp = speed = rates[min(i + 1, len(rates) - 1), j]
                continue
            share = 1 - math.exp(-h / time_constant) if time_constant > 0 else 1.0
            for _ in range(_SUBSTEPS):
                change = min(max(rates[i, j] - ramp, -limits[j] * h), limits[j] * h)
                mean = ramp + change * (1 - abs(change) / (2 * limits[j] * h))
                gained = share * (mean - speed)
                steps[i, j] += mean * h - time_constant * gained
                ramp, speed = ramp + change, speed + gained
        state[0, j], state[1, j] = ramp, speed
    return steps


@dataclass(frozen=True)
class Steering:
    """An input that sets the angle ``gain * level + offset`` of a steered wheel, in radians.

    Each other input ``u`` then drives two columns of the matrix: ``u cos`` and ``u sin`` of the
    angle where the steered wheel is the driven one, ``u`` and ``u tan`` where the fixed axle is.
    """

    input: str
    driven: Driven
    gain: float
    offset: float
    gain_std: float = 0.0
    offset_std: float = 0.0
    #: In wheelbases, how far that wheel stands from the middle, to the side that it steers to.
    #: The columns have the angle of a wheel in the middle.
    aside: float = 0.0

    def columns(self, inputs: tuple[str, ...]) -> tuple[str, ...]:
        """The names of the columns that ``expand`` returns."""
        pair = ("{0}*cos({1})", "{0}*sin({1})") if self._front else ("{0}", "{0}*tan({1})")
        return tuple(form.format(name, self.input) for form in pair for name in inputs)

    def expand(self, inputs: Array, level: Array) -> Array:
        angle = _moved_inwards(self.gain * level + self.offset, self.aside)[:, None]
        ahead, across = (np.cos(angle), np.sin(angle)) if self._front else (1.0, np.tan(angle))
        return np.hstack([inputs * ahead, inputs * across])

    def level_for(self, angle: float) -> float:
        """The level that gives the columns this angle."""
        return float(_moved_inwards(np.array(angle), -self.aside) - self.offset) / self.gain

    @property
    def _front(self) -> bool:
        return self.driven == "steered wheel"


def _moved_inwards(angle: Array, aside: float) -> Array:
    """Wheels on one axle that roll round one point differ in cotangent by their distance."""
    return np.arctan2(np.sin(angle), np.cos(angle) + aside * np.sin(angle)) if aside else angle


def as_one_wheel(steps: Array) -> Array:
    """A car's wheels, each as their mean. Their difference would only repeat the steering."""
    senses = np.sign(steps[:, 0] @ steps)
    means = np.outer(steps @ senses / len(senses), senses)
    return means if np.linalg.norm(steps - means) < _ONE_AXLE * np.linalg.norm(means) else steps


@dataclass(frozen=True)
class Knuckle:
    """A steering joint of a car whose two fixed wheels give the motion by themselves.

    On a curve of ``k`` radians per track, counted towards the side of the matrix' first wheel,
    ``tan(gain * level + offset) = k * reach / (1 - k * aside)``. Its lengths are in tracks, from
    the middle of the fixed axle, so they hold in any frame and unit.
    """

    input: str
    gain: float
    offset: float
    #: The wheelbase; negative where a positive level steers away from the first wheel.
    reach: float
    aside: float
    gain_std: float = 0.0
    offset_std: float = 0.0
    reach_std: float = 0.0
    aside_std: float = 0.0

"""Motors that take their time: a delay, and then the response of an ``Actuator``."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.actuator import Actuator
from sm_bootstrap.bootstrap.yaml_file import as_number, check_keys
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError

_FOR_EACH = ("deadband", "saturation", "acceleration_limit")
#: Seconds. The path is exact for steady speeds, so a control is cut into pieces this short.
_PIECE = 0.1
_LONGEST_DELAY = 60.0


@dataclass(frozen=True)
class Motors:
    actuator: Actuator = field(default_factory=Actuator)
    #: Seconds before the motors and the steering hear of a command.
    delay: float = 0.0

    def changed(self, settings: Mapping[str, Any], inputs: int) -> "Motors":
        """With the settings of a robot file's ``motors``."""
        if not isinstance(settings, Mapping):
            raise InputError("motors must be a mapping of names to values")
        check_keys(dict(settings), ("delay", "time_constant", *_FOR_EACH))
        found: dict[str, Any] = {"delay": self.delay, **vars(self.actuator)}
        for name, value in settings.items():
            values = per_input(name, value, inputs) if name in _FOR_EACH else as_number(value)
            least = float(np.min(values))
            if least < 0 or (least == 0 and name in _FOR_EACH[1:]):
                raise InputError(f"{name} must be positive")
            found[name] = values
        if (delay := found.pop("delay")) > _LONGEST_DELAY:
            raise InputError(f"delay must be at most {_LONGEST_DELAY:g} s")
        return Motors(Actuator(**found), delay)


def per_input(name: str, value: Any, inputs: int) -> tuple[float, ...]:
    """One number for all inputs, or a list with one for each."""
    values = value if isinstance(value, list | tuple) else [value] * inputs
    if len(values) != inputs:
        raise InputError(f"{name} must be one number, or a list of {inputs}")
    return tuple(map(as_number, values))


class Response:
    """What the motors of one robot do, control by control."""

    def __init__(self, motors: Motors, inputs: int, joints: int) -> None:
        self._actuator, self._speeds = motors.actuator, np.zeros((2, inputs))
        #: Commands on their way: for how long each holds, its rates and its steering levels.
        self._queue = deque([(motors.delay, np.zeros(inputs), np.zeros(joints))])

    @property
    def is_busy(self) -> bool:
        """Whether the robot would move on under a command of zero."""
        waiting = any(seconds > 1e-9 and rates.any() for seconds, rates, _ in self._queue)
        return waiting or bool(np.abs(self._speeds).max() > 1e-9)

    def follow(self, steps: Array, levels: Array, seconds: float) -> list[tuple[Array, Array]]:
        """The increments and levels of each piece of the next ``seconds``."""
        self._queue.append((seconds, steps / seconds, levels))
        pieces: list[tuple[Array, Array]] = []
        while seconds > 1e-9 and self._queue:
            lasts, rates, levels = self._queue.popleft()
            if lasts > seconds:
                self._queue.appendleft((lasts - seconds, rates, levels))
            lasts, seconds = min(lasts, seconds), seconds - lasts
            if lasts > 1e-9:
                durations = np.full(count := math.ceil(lasts / _PIECE), lasts / count)
                made = self._actuator.respond(np.outer(durations, rates), durations, self._speeds)
                pieces += ((piece, levels) for piece in made)
        return pieces

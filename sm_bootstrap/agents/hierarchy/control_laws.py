"""Behaviours generated from the action models, each with its applicability and done signals."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.agents.hierarchy.action_models import ActionModels
from sm_bootstrap.agents.hierarchy.variables import Variable, wrapped
from sm_bootstrap.common import Array

#: Relative errors at which a level counts as reached, and as lost.
REACHED, LOST = 0.1, 0.4
#: A step along a path covers at most this share of the distance to what it follows.
_STRIDE = 1 / 6
#: A path's errors decay, critically damped, over this share of that distance.
_SETTLING = 0.5


@dataclass(frozen=True, eq=False)
class State:
    """What a behaviour sees."""

    models: ActionModels
    #: By their numbers, lowest first.
    variables: dict[int, Variable]
    #: The sum of all turns so far.
    heading: float


@dataclass(frozen=True)
class Level:
    """The constraint that some variables equal ``target``, or each other if there is none."""

    numbers: tuple[int, ...]
    target: float | None = None

    def visible(self, state: State) -> bool:
        return all(number in state.variables for number in self.numbers)

    def bearings(self, state: State) -> Array:
        return np.array([state.variables[number].bearing for number in self.numbers])

    def height(self, state: State) -> float:
        """The value that the variables should have."""
        return float(self._values(state).mean()) if self.target is None else self.target

    def errors(self, state: State) -> Array:
        """Each variable's error, as a share of the height."""
        return self._values(state) / self.height(state) - 1

    def effects(self, changes: Array) -> Array:
        """What changes of the variables, along the last axis, do to the constraint."""
        return changes - changes.mean(axis=-1, keepdims=True) if self.target is None else changes

    def gains(self, state: State, turn: Array | float = 0.0) -> Array:
        """The effects of a unit of travel, now or after each of some turns."""
        return self.effects(state.models.gain(self.bearings(state) - np.asarray(turn)[..., None]))

    def _values(self, state: State) -> Array:
        return np.array([state.variables[number].value for number in self.numbers])


class Behaviour(ABC):
    @abstractmethod
    def applicability(self, state: State) -> float:
        """From 0, where it cannot start, to 1."""

    @abstractmethod
    def output(self, state: State) -> Array:
        """The action ``(turn, travel)``."""

    @abstractmethod
    def done(self, state: State) -> bool:
        """Whether it has reached its goal or can go no further."""


@dataclass(frozen=True)
class Turning(Behaviour):
    """The path along which no value changes, taken to bring variables into another context."""

    heading: float

    def applicability(self, state: State) -> float:
        return 1.0

    def output(self, state: State) -> Array:
        return np.array([wrapped(self.heading - state.heading), 0])

    def done(self, state: State) -> bool:
        return bool(abs(self.output(state)[0]) < 0.05)


@dataclass(frozen=True)
class Homing(Behaviour):
    """Travel until a level is reached."""

    level: Level

    def applicability(self, state: State) -> float:
        """Pierce and Kuipers' ``2 |r| - 1``, where travel must also point towards the level."""
        if not self.level.visible(state):
            return 0.0
        gains, errors = self.level.gains(state), self.level.errors(state)
        aim = abs(gains @ errors) / (np.linalg.norm(gains) * np.linalg.norm(errors) + 1e-300)
        reliability = state.models.reliability(self.level.bearings(state)).max()
        return max(0.0, float(2 * aim * reliability - 1))

    def best_turn(self, state: State) -> float:
        """The turn after which the least travel removes the most error."""
        turns = np.linspace(-np.pi / 2, np.pi / 2, 73)
        gains = self.level.gains(state, turns)
        removed = (gains @ self.level.errors(state)) ** 2 / (np.square(gains).sum(axis=1) + 0.1)
        return float(turns[removed.argmax()])

    def output(self, state: State) -> Array:
        needed = -_solve(self.level.gains(state), self.level.errors(state))
        return np.array([0, self.level.height(state) * np.clip(needed / 2, -_STRIDE, _STRIDE)])

    def done(self, state: State) -> bool:
        return not self.applicability(state) or np.abs(self.level.errors(state)).max() < REACHED / 2


@dataclass(frozen=True)
class OpenLoopFollowing(Behaviour):
    """Travel in a context in which that leaves a level as it is."""

    level: Level

    def applicability(self, state: State) -> float:
        if not self.level.visible(state) or np.abs(self.level.errors(state)).max() > 2 * REACHED:
            return 0.0
        return max(0.0, float(1 - 2 * np.abs(self.level.gains(state)).max()))

    def output(self, state: State) -> Array:
        return np.array([0, _STRIDE * self.level.height(state)])

    def done(self, state: State) -> bool:
        if not self.level.visible(state) or np.abs(self.level.errors(state)).max() > LOST:
            return True
        return self.newcomer(state) is not None

    def newcomer(self, state: State) -> int | None:
        """Another variable that travel has brought down to the level: a new behaviour's cue."""
        if not self.level.visible(state):
            return None
        falling = state.models.gain(self.level.bearings(state)).mean() - 0.3
        for number, (value, bearing) in state.variables.items():
            low = number not in self.level.numbers and value < self.level.height(state)
            if low and state.models.gain(bearing) < falling:
                return number
        return None


class ClosedLoopFollowing(OpenLoopFollowing):
    """The same path, with turns that correct its error through the dynamic model."""

    def output(self, state: State) -> Array:
        level = self.level
        steering = level.effects(state.models.steering(level.bearings(state)))
        # The gain is the error's rate of change, without the noise of differencing it.
        wanted = level.errors(state) / _SETTLING**2 + 2 * level.gains(state) / _SETTLING
        return _STRIDE * np.array([-_solve(steering, wanted), level.height(state)])


def _solve(gains: Array, changes: Array) -> float:
    """The amount of an action that best makes these changes; little of one that has no effect."""
    return float(gains @ changes / (gains @ gains + 0.02))

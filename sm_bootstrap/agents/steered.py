"""Any strategy on a steered robot, which it drives as if that had plain motors.

Each control of the strategy stands for one setting of the steering and one roll of the wheels. Its
negative has the same setting and rolls back, so a strategy that retraces its steps still gets home.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sm_bootstrap.agents.strategy import Observation, Strategy
from sm_bootstrap.bootstrap.swerve import aimed
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError


class Linkage(ABC):
    @property
    @abstractmethod
    def inputs(self) -> int:
        """How many numbers a control has."""

    @abstractmethod
    def split(self, control: Array) -> tuple[Array, Array]:
        """The increment of each wheel, and the level of each steering joint."""


@dataclass(frozen=True)
class Car(Linkage):
    """Two inputs, like left and right wheels: their sum drives, and their difference steers."""

    wheels: int
    joints: int
    #: The largest level.
    lock: float

    @property
    def inputs(self) -> int:
        return 2

    def split(self, control: Array) -> tuple[Array, Array]:
        ahead, aside = control[0] + control[1], control[1] - control[0]
        level = self.lock * math.tanh(aside / ahead) if ahead else 0.0
        return np.full(self.wheels, ahead / math.sqrt(2)), np.full(self.joints, level)


@dataclass(frozen=True)
class FreeModules(Linkage):
    """Two inputs for each swerve module, so that they may work against each other."""

    modules: int

    @property
    def inputs(self) -> int:
        return 2 * self.modules

    def split(self, control: Array) -> tuple[Array, Array]:
        return aimed(control.reshape(-1, 2) @ [1, 1j])


@dataclass(frozen=True)
class RigidModules(Linkage):
    """Ahead, sideways and round, for swerve modules whose places are known roughly."""

    places: Sequence[complex]

    @property
    def inputs(self) -> int:
        return 3

    def split(self, control: Array) -> tuple[Array, Array]:
        arms = np.subtract(self.places, np.mean(self.places))
        return aimed(complex(*control[:2]) + 1j * control[2] * arms / np.abs(arms).max())


class Steered(Strategy):
    """Its controls are the wheels' increments, followed by the steering levels."""

    def __init__(self, inner: Strategy, linkage: Linkage) -> None:
        super().__init__(inner.body, inner.rng)
        self.inner, self._linkage = inner, linkage
        self._control, self._roll = np.zeros(linkage.inputs), np.zeros(0)

    def act(self, observation: Observation) -> Array | None:
        roll = self._roll
        share = observation.executed[: len(roll)] @ roll / (roll @ roll) if roll.any() else 1.0
        control = self.inner.act(replace(observation, executed=share * self._control))
        if control is None:
            return None
        self._control = np.array(control, float)
        if self._control.shape != (self._linkage.inputs,):
            raise InputError(f"a control must have {self._linkage.inputs} numbers")
        self._roll, levels = self._linkage.split(self._control)
        return np.r_[self._roll, levels]

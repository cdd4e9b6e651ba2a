"""The four published babbling patterns. They go on until their caller stops them."""

import math
from abc import abstractmethod

import numpy as np

from sm_bootstrap.agents.settings import count, number
from sm_bootstrap.agents.strategy import Body, Observation, Strategy
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError


class Pattern(Strategy):
    """Babbling that never looks at a sample.

    Each control has the norm ``body.step``, less a random share of up to ``vary``. Steps of one
    size cannot tell a turn from the same turn plus a full circle; varied ones can.
    """

    published_steps = 1000

    def __init__(self, body: Body, rng: np.random.Generator, vary: float = 0.0) -> None:
        super().__init__(body, rng)
        if number("vary", vary) > 1:
            raise InputError("vary must be from 0 to 1")
        self.vary = vary

    def act(self, observation: Observation) -> Array:
        shrink = self.vary * self.rng.random() if self.vary else 0.0
        return self.body.step * (1 - shrink) * self.direction()

    @abstractmethod
    def direction(self) -> Array:
        """A control of norm one."""


class Simple(Pattern):
    """S: uniformly random directions."""

    def direction(self) -> Array:
        control = self.rng.standard_normal(self.body.inputs)
        return control / math.sqrt(control @ control)


class SimpleAligned(Pattern):
    """SA: one random motor at a time, forwards or backwards."""

    def direction(self) -> Array:
        motor, backwards = divmod(int(2 * self.body.inputs * self.rng.random()), 2)
        control = np.zeros(self.body.inputs)
        control[motor] = -1 if backwards else 1
        return control


class Returning(Simple):
    """R: walks of ``walk`` random steps, each undone by its negated effective controls."""

    published_steps = 2000

    def __init__(
        self, body: Body, rng: np.random.Generator, vary: float = 0.0, walk: int = 50
    ) -> None:
        super().__init__(body, rng, vary)
        self.walk = count("walk", walk, least=1)
        self._way_back: list[Array] = []
        self._steps = 0

    def act(self, observation: Observation) -> Array:
        phase = self._steps % (2 * self.walk)
        self._steps += 1
        if 0 < phase <= self.walk:
            self._way_back.append(-observation.executed)
        return super().act(observation) if phase < self.walk else self._way_back.pop()


class ReturningAligned(Returning):
    """RA: as R, with one motor at a time."""

    direction = SimpleAligned.direction

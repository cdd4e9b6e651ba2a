"""A strategy that first babbles and then behaves, written as one plan from start to end."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from sm_bootstrap.agents.strategy import Body, Observation, Strategy
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array

_Result = TypeVar("_Result")
#: Part of a plan: it yields controls, and then returns a result.
Doing = Generator[Array, None, _Result]


class Learner(Strategy):
    """``plan`` yields controls. After each, ``seen`` is its outcome and ``row`` its chain row."""

    def __init__(self, body: Body, rng: np.random.Generator) -> None:
        super().__init__(body, rng)
        self.row = -1
        self.seen = Observation(np.zeros(body.channels), np.zeros(body.inputs))
        self._lowest, self._highest = np.full((2, body.channels), np.nan)
        self._controls = self.plan()

    @abstractmethod
    def plan(self) -> Iterator[Array]:
        """All that the robot does."""

    def act(self, observation: Observation) -> Array | None:
        self.row += 1
        self.seen = replace(observation, sample=self._finite(observation.sample))
        return next(self._controls, None)

    def babble(self, babbler: Callable[[Observation], Array], steps: int) -> Doing[Chain]:
        """Hand over for some steps, and return their chain."""
        seen = [self.seen]
        for _ in range(steps):
            yield babbler(self.seen)
            seen.append(self.seen)
        return self.as_chain(seen)

    def as_chain(self, seen: Sequence[Observation]) -> Chain:
        """A row for each observation, with numbers for names."""
        return Chain(
            inputs=np.array([observation.executed for observation in seen], float),
            samples=np.array([observation.sample for observation in seen], float),
            input_names=tuple(map(str, range(self.body.inputs))),
            channel_names=tuple(map(str, range(self.body.channels))),
        )

    def _finite(self, sample: Array) -> Array:
        """An infinity becomes the channel's most extreme value so far, and a gap its last one."""
        finite = np.where(np.isfinite(sample), sample, np.nan)
        self._lowest, self._highest = np.fmin(self._lowest, finite), np.fmax(self._highest, finite)
        # A beam that has never had a return is at least as long as any other.
        longest = np.fmax.reduce(self._highest, initial=np.nan)
        highest = np.where(np.isnan(self._highest), longest, self._highest)
        bounded = np.minimum(np.maximum(sample, np.fmin(self._lowest, highest)), highest)
        return np.where(np.isfinite(bounded), bounded, self.seen.sample)

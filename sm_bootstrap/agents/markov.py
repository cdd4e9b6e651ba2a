"""Choosing gaits by a Markov model of sensorimotor contingencies (Hoffmann and others, 2012).

An epoch is a pair of an action and ten bits of what was sensed. A context is the last few pairs.
The model counts what came of each action in each context, and the value that it had.
"""

from collections import Counter, defaultdict

import numpy as np

from sm_bootstrap.agents.epochs import Senses
from sm_bootstrap.agents.gaits import GAITS, STRIDE, Walking
from sm_bootstrap.agents.settings import channels, count, number, switch
from sm_bootstrap.agents.strategy import Body
from sm_bootstrap.common import Array

Pair = tuple[int, int]
Context = tuple[object, ...]
#: The first epochs, whose medians split each feature in two.
WARM_UP = 2 * len(GAITS)
#: When generalising: the epochs of experience that a coarser context's estimate is worth, and
#: the weight of the next epoch against that of staying in its gait.
_TRUST, _NEXT = 3.0, 0.2
#: The least spread that a gait's values are credited with, as a share of their mean; and the
#: epochs for which one draw holds, since every change of gait costs steadiness.
_DOUBT, _PATIENCE = 0.5, 6


class Markov(Walking):
    """Learns which gaits keep the robot upright, steady and fast, in that order of weight.

    As published, only the longest context that was met before counts. With ``generalise``, each
    context corrects the estimate of the next coarser one, down to no context at all.
    """

    def __init__(
        self,
        body: Body,
        rng: np.random.Generator,
        *,
        generalise: bool = True,
        history: int = 4,
        stride: int = STRIDE,
        knees: str = "*knee*",
        feet: str = "*foot*,*feet*",
        accelerometer: str = "*accel*",
        speed: str = "*speed*",
        top_speed: float = 0.25,
    ) -> None:
        super().__init__(body, rng, stride)
        self.generalise = switch("generalise", generalise)
        self.history = count("history", history)
        self.top_speed = number("top_speed", top_speed, 1e-9)
        self.senses = Senses(
            channels("knees", knees, body),
            channels("feet", feet, body),
            channels("accelerometer", accelerometer, body, 3)[:3],
        )
        self._speed = channels("speed", speed, body, 1 if speed else 0)
        #: The value of each epoch.
        self.values: list[float] = []
        #: How often each pair has followed each context of pairs: the contingencies.
        self.successors: dict[Context, Counter[Pair]] = defaultdict(Counter)
        #: For each context, how often each action was taken, and the sum of its values.
        self._outcomes: dict[Context, Array] = {}
        #: For each gait played again: how often, and the sums of its values and their squares.
        self._stays = np.zeros((3, len(GAITS)))
        self._luck = np.zeros(len(GAITS))
        self._pairs: list[Pair] = []
        self._early: list[Array] = []
        self._medians = np.zeros(10)

    def choose(self, epoch: Array | None) -> int:
        if epoch is not None:
            speed = np.mean(epoch[:, self._speed]) / self.top_speed if self._speed else 1.0
            self.values.append(self.senses.value(epoch, min(max(float(speed), 0), 1)))
            self._sensed(self.senses.features(epoch))
        if len(self.values) < WARM_UP:
            # Each gait twice in a row shows at once what it is like to stay in.
            return len(self.values) // 2 if self.generalise else int(self.rng.integers(len(GAITS)))
        return self._by_all_contexts() if self.generalise else self._by_longest_context()

    def _sensed(self, features: Array) -> None:
        if len(self.values) > WARM_UP:
            return self._remember(features)
        self._early.append(features)
        if len(self._early) == WARM_UP:
            self._medians = np.median(self._early, axis=0)
            for early in self._early:
                self._remember(early)

    def _remember(self, features: Array) -> None:
        epoch = len(self._pairs)
        pair = self.played[epoch], int((features > self._medians) @ 2 ** np.arange(len(features)))
        for context in self._contexts():
            self.successors[context][pair] += 1
            outcomes = self._outcomes.setdefault(context, np.zeros((2, len(GAITS))))
            outcomes[:, pair[0]] += 1, self.values[epoch]
        if epoch and self._pairs[-1][0] == pair[0]:
            self._stays[:, pair[0]] += self.values[epoch] ** np.arange(3)
        self._pairs.append(pair)

    def _contexts(self) -> list[Context]:
        """Coarsest first."""
        recent = self._pairs[-self.history - 1 :]
        published: list[Context] = [tuple(recent[-k:]) for k in range(1, len(recent) + 1)]
        return (
            [(), *[(action,) for action, _ in recent[-1:]], *published]
            if self.generalise
            else published
        )

    def _by_longest_context(self) -> int:
        expected = -self.rng.random(len(GAITS))
        expected[self.played[-1]] = self.values[-1]
        if met := [context for context in self._contexts() if context in self._outcomes]:
            tries, totals = self._outcomes[met[-1]]
            np.divide(totals, tries, out=expected, where=tries > 0)
        best = int(expected.argmax())
        return (
            best if self.rng.random() < expected[best] + 1 else int(self.rng.integers(len(GAITS)))
        )

    def _by_all_contexts(self) -> int:
        """Thompson sampling on what a gait is worth to stay in, and a little on what it is next."""
        tries, totals = self._outcomes[()]
        expected = totals / tries
        for context in self._contexts()[1:]:
            if context in self._outcomes:
                tries, totals = self._outcomes[context]
                expected = (totals + _TRUST * expected) / (tries + _TRUST)
        tries, totals, squares = self._stays
        mean = totals / tries
        doubt = np.sqrt((squares - tries * mean**2).clip(0) / tries + (_DOUBT * mean) ** 2)
        if (len(self.values) - WARM_UP) % _PATIENCE == 0:
            self._luck = self.rng.standard_normal(len(GAITS))
        staying = mean + self._luck * doubt / np.sqrt(tries + 1)
        return int(np.argmax(_NEXT * expected + (1 - _NEXT) * staying))

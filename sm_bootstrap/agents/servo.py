"""Servoing to a remembered sample, after Censi and Murray.

The model is bilinear: a sample ``y`` changes by ``sum_j u_j (M_j y + b_j)``. The command minimises
``(y' - goal)^T cov(y)^-1 (y' - goal)``. Every stage of the fit commutes with an invertible mixing
of the channels, so such a mixing leaves the commands as they were.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.agents.learner import Doing, Learner
from sm_bootstrap.agents.patterns import Returning, Simple
from sm_bootstrap.agents.settings import count
from sm_bootstrap.agents.strategy import Body
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError

#: The model grows with the square of the channels, so wider sensors are thinned evenly.
MAX_CHANNELS = 64
#: Steps at rest over which a goal is remembered, since its noise would be the return's error.
_DWELL = 4
#: The share of the best control that is executed. It falls from the first to the second, which
#: averages out sensor noise near the goal.
_GAINS = 0.8, 0.2
#: A return ends when the goal seems this near, in steps, or after so many controls.
_ARRIVED, _PATIENCE = 0.005, 25
#: Pulls the model towards one that is linear in the motors alone.
_RIDGE = 0.02
#: The share of a feature's changes that may be left unpredicted. One feature for each input is
#: needed even if it is predicted poorly; more tell far poses apart, but only if predicted well.
_POORLY, _WELL = 0.7, 0.05


@dataclass(frozen=True, eq=False)
class BilinearModel:
    """How the motors change the features of a sample, which have unit covariance."""

    mean: Array
    #: From a centred sample to its features: ``(channels, features)``.
    projection: Array
    #: ``(features + 1, inputs, features)``; the last slice is the constant term.
    tensor: Array

    def towards(self, sample: Array, goal: Array) -> Array:
        """The control whose predicted sample lies nearest to the goal."""
        here, there = (np.array([sample, goal]) - self.mean) @ self.projection
        response = np.tensordot(np.r_[(here + there) / 2, 1], self.tensor, 1)
        # The cut-off keeps redundant wheels from fighting each other to no effect.
        return np.linalg.lstsq(response.T, there - here, rcond=0.1)[0]


def fit_bilinear(chain: Chain) -> BilinearModel:
    """The model of one segment of babbling."""
    channels = len(chain.channel_names)
    kept = np.linspace(0, channels, min(channels, MAX_CHANNELS), endpoint=False).astype(int)
    mean, moves = chain.samples.mean(axis=0), chain.inputs[1:]
    centred = chain.samples - mean
    projection = _whitened(centred, np.eye(channels)[:, kept])
    # Whitening makes noise, drift and jumps as loud as motion, so keep what the motors explain.
    projection = _whitened(centred, projection @ _explained(centred @ projection, moves))
    tensor, _ = _regress(centred @ projection, moves)
    return BilinearModel(mean, projection, tensor)


def _whitened(centred: Array, projection: Array) -> Array:
    """A projection onto the same live directions, whose results have unit covariance."""
    _, sizes, directions = np.linalg.svd(centred @ projection, full_matrices=False)
    live = sizes > 1e-9 * sizes.max(initial=0)
    return projection @ directions[live].T * (np.sqrt(len(centred)) / sizes[live])


def _regress(features: Array, moves: Array) -> tuple[Array, Array]:
    """The model's tensor, and each row's error as it would be had the row been left out."""
    changes = np.diff(features, axis=0)
    halfway = np.column_stack([features[1:] - changes / 2, np.ones(len(moves))])
    terms = (halfway[:, :, None] * moves[:, None]).reshape(len(moves), -1)
    ridge = np.repeat(np.r_[np.full(features.shape[1], _RIDGE), 1e-6], moves.shape[1])
    solver = np.linalg.solve(terms.T @ terms + np.diag(ridge * np.sum(moves**2)), terms.T)
    weights = solver @ changes
    errors = (changes - terms @ weights) / (1 - np.sum(terms * solver.T, axis=1))[:, None]
    return weights.reshape(halfway.shape[1], moves.shape[1], -1), errors


def _explained(features: Array, moves: Array) -> Array:
    """The mixtures of features whose changes the model predicts."""
    if features.size and moves.any():
        mixtures = _whitened(np.diff(features, axis=0), np.eye(features.shape[1]))
        errors = _regress(features, moves)[1] @ mixtures
        unexplained, directions = np.linalg.eigh(errors.T @ errors / len(errors))
        needed = np.arange(len(unexplained)) < moves.shape[1]
        kept = unexplained < np.where(needed, _POORLY, _WELL)
        if kept.any():
            return mixtures @ directions[:, kept]
    raise InputError("cannot servo: the motors change no channel in a way that can be predicted")


class Servo(Learner):
    """Babble around the start; then, ``rounds`` times, remember the sample, stray and come back.

    The babbling goes out and back by ``reach`` steps. The robot strays by ``away`` random steps.
    """

    def __init__(
        self,
        body: Body,
        rng: np.random.Generator,
        *,
        babbling: int = 600,
        reach: int = 2,
        away: int = 1,
        rounds: int = 10,
    ) -> None:
        super().__init__(body, rng)
        self.babbling, self.reach = count("babbling", babbling, 50), count("reach", reach, 1)
        self.away, self.rounds = count("away", away, 1), count("rounds", rounds)
        self.model: BilinearModel | None = None
        #: For each round, the chain rows of the remembered sample and of the return to it.
        self.returns: list[tuple[int, int]] = []

    def plan(self) -> Iterator[Array]:
        babbler = Returning(self.body, self.rng, vary=0.7, walk=self.reach)
        chain = yield from self.babble(babbler.act, self.babbling)
        self.model = fit_bilinear(chain)
        for _ in range(self.rounds):
            standing = yield from self.babble(lambda _: np.zeros(self.body.inputs), _DWELL)
            goal, row = standing.samples.mean(axis=0), self.row
            yield from self.babble(Simple(self.body, self.rng).act, self.away)
            yield from self._return_to(goal, self.model)
            self.returns.append((row, self.row))

    def _return_to(self, goal: Array, model: BilinearModel) -> Doing[None]:
        for gain in np.geomspace(*_GAINS, _PATIENCE * self.away):
            control = model.towards(self.seen.sample, goal)
            steps = float(np.linalg.norm(control)) / self.body.step
            if steps < _ARRIVED:
                return
            yield control * min(gain, 1 / steps)

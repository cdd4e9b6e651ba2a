"""Babbling on purpose: the controls that shrink the error bars most, or that split hypotheses.

A wrong turn gain shows as a heading error in proportion to the summed input, and only at a revisit.
Random controls sum to little. Runs of like controls that circle over known ground sum to much.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from sm_bootstrap.agents.recorder import Recorder
from sm_bootstrap.agents.settings import count
from sm_bootstrap.agents.strategy import Body
from sm_bootstrap.bootstrap.classifier import Classifier, Hypotheses
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import Group
from sm_bootstrap.navigation.odometry import natural_length, rescaled
from sm_bootstrap.navigation.patches import embed

_CANDIDATES = 48
#: Steps in a run, and how far its controls scatter about their mean direction.
_RUN, _SHORT_RUN, _SCATTER = 12, 5, 0.3
#: Revisits are looked for among this many of the latest poses; older ones have drifted.
_MEMORY = 60
_SURE = 0.999
#: Beyond this many steps, the model is good enough to choose runs by, and is not fitted again.
_LAST_FIT = 1000


class Active(Recorder):
    """Calibrates after ``warm_up`` steps and each time the chain has tripled, and plans by that.

    Given ``hypotheses`` (a set's name, a file or matrices), it tells those apart instead, and ends
    when one has won.
    """

    def __init__(
        self,
        body: Body,
        rng: np.random.Generator,
        warm_up: int = 50,
        hypotheses: Hypotheses | None = None,
    ) -> None:
        super().__init__(body, rng)
        self.warm_up = count("warm_up", warm_up, 1)
        self.hypotheses = () if hypotheses is None else Classifier(hypotheses).hypotheses
        if any(hypothesis.controls != body.inputs for hypothesis in self.hypotheses):
            raise InputError(f"each hypothesis needs {body.inputs} motors, as the robot has")
        #: Each hypothesis' probability so far.
        self.probabilities = np.ones(len(self.hypotheses)) / max(len(self.hypotheses), 1)

    def plan(self) -> Iterator[Array]:
        yield from self._split() if self.hypotheses else self._sharpen()

    def _sharpen(self) -> Iterator[Array]:
        due, model, doubt = float(self.warm_up), None, np.eye(self.body.inputs)
        while True:
            if self.row >= due:
                due = 3 * self.row if 3 * self.row < _LAST_FIT else np.inf
                model = calibrate(self.chain())
                doubt = _turn_covariance(model.parent, model.covariance)
            runs, gains = self._runs(_RUN), np.ones(_CANDIDATES)
            if model is not None and model.verdict != "undetermined":
                gains = self._revisits(model.parent, model.matrix, runs)[0].mean(axis=1)
            # A run measures the turn gains along its summed input. By its own, it is worth about
            # as much as any one stretch of the chain so far, which sets the noise of that measure.
            sums = runs.sum(axis=1)
            along = np.einsum("ci,ij,cj->c", sums, doubt, sums)
            noise = along.mean() * (1 + self.row / _RUN) / self.body.inputs / (gains + 1e-3)
            best = np.argmax(np.square(sums @ doubt).sum(axis=1) / (along + noise))
            pull = doubt @ sums[best]
            doubt = doubt - np.outer(pull, pull) / (along + noise)[best]
            yield from self._follow(runs[best])

    def _split(self) -> Iterator[Array]:
        due = 0.0
        while True:
            if self.row >= max(due, 2 * _SHORT_RUN):
                due, result = 1.2 * self.row, Classifier(self.hypotheses).result(self.chain())
                self.probabilities = result.probabilities
                tied = len(result.ties) == len(self.hypotheses)
                if (
                    self.row >= self.warm_up
                    and not tied
                    and self.probabilities[list(result.ties)].sum() > _SURE
                ):
                    return
            runs = self._runs(_SHORT_RUN, scatter=1.0)
            yield from self._follow(runs[np.argmax(self._disagreement(runs))])

    def _disagreement(self, runs: Array) -> Array:
        """For each run, the expected count of revisits by one hypothesis that another denies."""
        # No hypothesis is written off, as early probabilities are rough.
        weights = self.probabilities + 0.2 / len(self.hypotheses)
        likely = np.argsort(-weights)[:8]
        views = [
            self._revisits(self.hypotheses[k].group, self.hypotheses[k].matrix, runs)
            for k in likely
        ]
        total = np.zeros(len(runs))
        for weight, (near, matched, _, _) in zip(weights[likely], views, strict=True):
            for other, (_, _, past, future) in zip(weights[likely], views, strict=True):
                denied = (near - _nearness(future - past[matched])).clip(0)
                total += weight * other * denied.sum(axis=1)
        return total

    def _revisits(
        self, group: Group, matrix: Array, runs: Array
    ) -> tuple[Array, Array, Array, Array]:
        """How near each step of each run comes to a recent pose, and which that is; then both
        the recent poses and those of the runs, embedded."""
        done = np.array([seen.executed for seen in self.observations[-_MEMORY:]]) @ matrix.T
        twists = runs @ matrix.T
        unit = 1 / natural_length(group, twists.reshape(-1, group.dimension))
        past = group.fold(rescaled(group, done, unit))
        poses, future = past[-1], []
        for step in rescaled(group, twists, unit).swapaxes(0, 1):
            poses = group.compose(poses, group.exp(step))
            future.append(poses)
        old, new = embed(group, past), embed(group, np.stack(future, axis=1))
        matched = KDTree(old).query(new)[1]
        return _nearness(new - old[matched]), matched, old, new

    def _runs(self, steps: int, scatter: float = _SCATTER) -> Array:
        """``(candidates, steps, inputs)``: full-sized controls around one direction each."""
        means = self.rng.normal(size=(_CANDIDATES, 1, self.body.inputs))
        means /= np.linalg.norm(means, axis=2, keepdims=True)
        runs = means + scatter * self.rng.normal(size=(_CANDIDATES, steps, self.body.inputs))
        return self.body.step * runs / np.linalg.norm(runs, axis=2, keepdims=True)

    def _follow(self, run: Array) -> Iterator[Array]:
        for control in run:
            yield control
            if self.seen.blocked:
                yield -control
                return


def _nearness(gaps: Array) -> Array:
    return np.exp(-np.square(gaps).sum(axis=-1))


def _turn_covariance(group: Group, covariance: Array) -> Array:
    """The covariance over inputs, summed over the turn rows, with trace 1.

    A share of the identity keeps every input in play, and stands in where nothing is known.
    """
    inputs = len(covariance) // group.dimension
    blocks = covariance.reshape(group.dimension, inputs, group.dimension, inputs)
    summed = np.einsum("aiaj->ij", blocks[group.space :, :, group.space :])
    known = summed / np.trace(summed) if 0 < np.trace(summed) < np.inf else 0
    return (known + np.eye(inputs) / inputs) / 2

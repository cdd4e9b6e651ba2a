"""The minimum of a problem's loss, by damped Gauss-Newton steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sm_bootstrap.calibration.problem import MATRIX, Problem, Score
from sm_bootstrap.calibration.timeline import BLOCKS
from sm_bootstrap.common import Array

#: No parameter moves by more than this share of its spread in one step, unless a prior holds it.
_LONGEST_STEP = 0.5
#: The degrees of freedom of a prior that yields.
_TAILS = 4.0


@dataclass(frozen=True, eq=False)
class Fit:
    """A problem with its scores. Slopes and curvatures are per spread of each parameter."""

    problem: Problem
    scores: tuple[Score, ...]

    @classmethod
    def of(cls, problem: Problem) -> "Fit":
        return cls(problem, tuple(term.score(problem) for term in problem.terms))

    @property
    def loss(self) -> float:
        return float(sum(score.losses.sum() for score in self.scores) + self.prior[0])

    @property
    def count(self) -> float:
        return sum(score.count for score in self.scores)

    @cached_property
    def prior(self) -> tuple[float, Array, Array]:
        """Its loss, gradient and curvature."""
        problem, losses, offsets, weights = self.problem, 0.0, [], []
        for each in problem.parameters.values():
            z = 0 * each.value if each.mean is None else (each.value - each.mean) / each.spread
            weight = (_TAILS + 1) / (_TAILS + z**2) if each.yields else np.ones(len(z))
            losses += ((_TAILS + 1) * np.log1p(z**2 / _TAILS) if each.yields else z**2).sum() / 2
            offsets.append(z)
            weights.append(np.minimum(weight, 1))
        weight = np.concatenate(weights)
        gradient, curvature = weight * np.concatenate(offsets), np.diag(weight)
        row, miss = _steering_zero(problem)
        return losses + miss**2 / 2, gradient + miss * row, curvature + np.outer(row, row)

    def totals(self, scores: Sequence[Score]) -> tuple[Array, Array]:
        """The gradient and curvature of some of the terms, with the priors."""
        spreads, (_, gradient, curvature) = self.problem.spreads, self.prior
        for score in scores:
            roots = score.roots.reshape(-1, len(spreads)) * spreads
            gradient = gradient + score.slopes.sum(axis=0) * spreads
            curvature = curvature + roots.T @ roots
        return gradient, curvature

    def by_block(self, score: Score, values: Array) -> Array:
        """The sums of a term's per-row values over the blocks of time."""
        blocks = self.problem.timeline.block_of(score.times)
        return np.tensordot(np.arange(BLOCKS)[:, None] == blocks, values, 1)

    @property
    def block_losses(self) -> Array:
        return np.sum([self.by_block(score, score.losses) for score in self.scores], axis=0)


def solve(problem: Problem, steps: int = 25) -> Fit:
    """Move the parameters and every term's noise downhill together."""
    fit, stride, step = Fit.of(problem), 1.0, np.zeros(len(problem.spreads))
    pulled = np.concatenate(
        [np.full(len(each.value), each.mean is not None) for each in problem.parameters.values()]
    )
    gained = np.inf
    for _ in range(steps):
        gradient, curvature = fit.totals(fit.scores)
        newton = -np.linalg.solve(curvature, gradient)
        if -gradient @ newton < 0.02 and gained < 0.2 + 1e-3 * fit.count:
            break
        # Far from a minimum the curvature is overstated, so steps grow for as long as they agree.
        stride = min(1.5 * stride, 8) if gradient @ step < -0.3 * abs(gradient @ newton) else 1.0
        step = newton * min(stride, _LONGEST_STEP / (np.abs(newton[~pulled]).max() + 1e-12))
        retuned = replace(fit.problem, terms=tuple(score.retuned for score in fit.scores))
        for share in (1, 0.3, 0):
            trial = Fit.of(retuned.moved(share * step * problem.spreads))
            # Revisits choose their neighbours anew, so their loss is rough.
            if trial.loss < fit.loss + 1 + 3e-3 * fit.count:
                break
            stride = 1 / 1.5
        fit, gained = trial, abs(fit.loss - trial.loss)
        if share == 0:
            break
    return fit


def _steering_zero(problem: Problem) -> tuple[Array, float]:
    """A steering offset does what a turn in the straight columns would, so that turn is held at 0.

    Returns the gradient and the value of that turn, in units of its tolerance.
    """
    row, timeline = np.zeros(len(problem.spreads)), problem.timeline
    if timeline.steering is None:
        return row, 0.0
    ahead = np.linalg.svd(timeline.steps, full_matrices=False)[2][0]
    straight = timeline.effort @ np.r_[ahead, 0 * ahead]
    straight = straight / (1e-5 * np.linalg.norm(straight))
    row[problem.columns[MATRIX]] = np.kron(problem.axes == 5, straight)
    return row * problem.spreads, float(problem.matrix[5] @ straight)

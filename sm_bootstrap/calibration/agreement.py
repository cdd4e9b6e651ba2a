"""Each sensor against the rest.

From the joint minimum, one Newton step gives the answer of a sensor alone, and one that of all
others. Both saw the same slips, so the error of their gap comes from comparing them block by block.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtri

from sm_bootstrap.calibration.covariance import RUN, in_runs
from sm_bootstrap.calibration.problem import MATRIX, Device, Problem, Score, Term
from sm_bootstrap.calibration.solver import Fit, solve
from sm_bootstrap.calibration.thresholds import BEYOND_CHANCE, DISCORD
from sm_bootstrap.common import Array


@dataclass(frozen=True, eq=False)
class Gap:
    term: Term
    #: The sensor's own turns over the joint ones, and the standard error of that.
    own_turn: float
    own_turn_std: float
    #: Its relative distance from the rest, in turn gains or in travel, and that in standard errors.
    size: float = 0.0
    sigmas: float = 0.0

    @property
    def is_real(self) -> bool:
        return self.size > DISCORD and self.sigmas > BEYOND_CHANCE


def agreed(fit: Fit) -> tuple[Fit, list[Gap], list[Gap]]:
    """The fit without the sensors that are outvoted, the gaps of those in it, and of those left."""
    outvoted: list[Gap] = []
    while culprit := _culprit(found := gaps(fit)):
        outvoted.append(culprit)
        fit = solve(fit.problem.without(culprit.term))
    return fit, found, outvoted


def _culprit(found: list[Gap]) -> Gap | None:
    """A heading is easier to disturb than a place. Among equals it takes two to outvote one."""

    def is_heading(gap: Gap) -> bool:
        return gap.term.device.sees == "heading"

    apart = [gap for gap in found if gap.is_real]
    worst = max(apart, key=lambda gap: (is_heading(gap), gap.sigmas), default=None)
    if worst is None:
        return None
    places = sum(not is_heading(gap) for gap in found)
    return worst if len(found) > 2 or (is_heading(worst) and places) else None


def gaps(fit: Fit) -> list[Gap]:
    problem, found = fit.problem, []
    measures = _measures(problem)
    along = problem.matrix[5] / (np.linalg.norm(problem.matrix[5]) or 1)
    for term, score in zip(problem.terms, fit.scores, strict=True):
        shift, blocks, floor, noise = _alone(fit, [score], measures)
        variance = along @ (_scatter(blocks) + floor)[:-1, :-1] @ along
        own = float(1 + along @ shift[:-1]), float(np.sqrt(variance))
        if len(problem.terms) == 1:
            found.append(Gap(term, *own))
            continue
        rest = _alone(fit, [other for other in fit.scores if other is not score], measures)
        gap = shift - rest[0]
        covariance = _scatter(blocks - rest[1]) + floor + rest[2] + (noise + rest[3]) / 4
        devices = [other.device for other in problem.terms if other is not term]
        tested = [slice(-1), slice(-1, None)][: 1 + _both_metric(term.device, devices)]
        worst = max((_distance(gap[k], covariance[k, k]) for k in tested), key=lambda d: d[1])
        found.append(Gap(term, *own, *worst))
    return found


def _both_metric(device: Device, others: list[Device]) -> bool:
    return bool(device.length_floor) and any(other.length_floor for other in others)


def _distance(gap: Array, covariance: Array) -> tuple[float, float]:
    """The size of what is significant in a gap, and the standard errors that it amounts to."""
    variances, directions = np.linalg.eigh(covariance)
    parts = gap @ directions
    squares = parts**2 / variances.clip(1e-300)
    sigmas = -ndtri(max(chdtrc(len(gap), squares.sum()), 1e-300) / 2)
    return float(np.linalg.norm(parts[squares > 4])), float(sigmas)


def _measures(problem: Problem) -> Array:
    """The relative changes of the turn gains and of straight travel, per spread of a parameter."""
    matrix = problem.matrix
    turn = np.linalg.norm(matrix[5]) or 1.0
    straight = matrix[:3] - np.outer(matrix[:3] @ matrix[5], matrix[5]) / turn**2
    changes = np.zeros((matrix.shape[1] + 1, *matrix.shape))
    changes[:-1, 5] = np.eye(matrix.shape[1]) / turn
    changes[-1, :3] = straight / (np.square(straight).sum() or 1)
    measures = np.zeros((len(changes), len(problem.spreads)))
    measures[:, problem.columns[MATRIX]] = changes[:, problem.axes].reshape(len(changes), -1)
    return measures * problem.spreads


def _alone(fit: Fit, scores: Sequence[Score], measures: Array) -> tuple[Array, Array, Array, Array]:
    """The measures' shift by some terms alone, each block's part in it, and two covariances.

    Those are what the priors leave open, and what the terms' noise implies.
    """
    gradient, curvature = fit.totals(scores)
    step, influence = np.linalg.solve(curvature, gradient), np.linalg.solve(curvature, measures.T)
    spreads, blocks = fit.problem.spreads, []
    for score in scores:
        left = (score.slopes * spreads) @ influence
        moved = np.einsum(
            "se,sem->sm",
            score.roots @ (spreads * step),
            score.roots @ (spreads[:, None] * influence),
        )
        blocks.append(fit.by_block(score, left - moved))
    floor = influence.T @ fit.prior[2] @ influence
    return -measures @ step, np.sum(blocks, axis=0), floor, measures @ influence


def _scatter(blocks: Array) -> Array:
    runs = in_runs(blocks - blocks.mean(axis=0))
    return runs.T @ runs / RUN

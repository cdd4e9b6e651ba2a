"""The last digits of a finding, and its error bars."""

import numpy as np

from sm_bootstrap.bootstrap.convention import frame_changes
from sm_bootstrap.bootstrap.evidence import Case
from sm_bootstrap.bootstrap.search.descent import (
    DAMPING,
    Conflict,
    Fit,
    by_part,
    descend,
    free_directions,
)
from sm_bootstrap.bootstrap.search.explore import is_babbling
from sm_bootstrap.bootstrap.search.finding import Finding
from sm_bootstrap.common import Array, in_parallel
from sm_bootstrap.groups import SE3
from sm_bootstrap.mapping.predictive.hypotheses import unit_steps
from sm_bootstrap.mapping.predictive.likelihood import TRUE_DRIFT, Predictive
from sm_bootstrap.mapping.predictive.slip import Slipping

#: The factor by which the estimates below fall short of the true errors, measured in simulation.
_CAUTION = 1.15
#: A short log has too few loops to show their scatter. At this many keyframes, half is missed.
_FEW = 400
#: How many slips the chain may bend by, over all stretches and axes.
_SLIPS = 120
_EXACT = 5e-6


def refine(case: Case) -> tuple[Array, Array]:
    """The matrix, and the covariance of its six rows, in the units of the course."""
    finding, trusted = case.finding, case.convincing
    conflict, fit = finding.conflict, finding.fit
    if trusted and isinstance(conflict, Predictive) and _drift_matters(finding):
        # The stiff chain's answer suffers from drift, and the bent one's from noise in the inputs,
        # which slips absorb along with some of the gain. Their errors differ, so they are averaged.
        measured = finding.quick
        if conflict.keyframes.travel[-1] > measured.keyframes.travel[-1]:
            measured, fit = conflict, descend(conflict, fit, 8)
        bent, spread = _bent(conflict, fit)
        matrix, half = (bent + fit.matrix) / 2, (bent - fit.matrix)[fit.axes].reshape(-1, 1) / 2
        spread = np.hstack([spread, half, _sandwich(measured, fit)])
    else:
        fit = descend(conflict, fit, 12 if trusted else 1)
        matrix, spread = fit.matrix, _sandwich(conflict, fit)
    if isinstance(conflict, Predictive):
        spread = spread * np.sqrt(1 + _FEW / conflict.keyframes.travel[-1])
    if not trusted:  # The truth may as well be where a rival is.
        doubt = case.leeway * np.linalg.norm(matrix) / np.sqrt(len(spread))
        spread = np.hstack([spread, doubt * np.eye(len(spread))])
    entries = np.zeros((*matrix.shape, spread.shape[1]))
    entries[fit.axes] = spread.reshape(len(fit.axes), -1, spread.shape[1])
    entries = _CAUTION * entries.reshape(matrix.size, -1)
    return matrix, entries @ entries.T


def _drift_matters(finding: Finding) -> bool:
    """It does not for babbling with exact odometry, and a subgroup has no gains for it to spoil."""
    exact = finding.fit.tuning.drift < _EXACT and is_babbling(finding.conflict.keyframes)
    return finding.group in ("SE2", "SE3") and not exact


def _bent(conflict: Predictive, fit: Fit) -> tuple[Array, Array]:
    """The matrix once the chain may slip, and a square root of the covariance that drift adds."""
    keyframes, stretches = conflict.keyframes, _SLIPS // len(fit.axes)
    slipping = Slipping(keyframes, stretches, TRUE_DRIFT * fit.tuning.drift)
    start = np.hstack([fit.matrix, np.zeros((6, stretches))])
    bent = descend(slipping, Fit(start, fit.axes, fit.tuning), 12)
    free = free_directions(bent)
    curvature = free @ bent.curvature @ free + DAMPING * np.eye(len(free))
    spread = free @ np.linalg.cholesky(np.linalg.inv(curvature))
    own = np.tile(np.arange(start.shape[1]) < keyframes.rank, len(fit.axes))
    matrix = unit_steps(bent.matrix[:, : keyframes.rank])
    shrink = np.where(fit.axes < 3, np.sqrt(keyframes.rank / start.shape[1]), 1)
    return matrix, spread[own] * np.repeat(shrink, keyframes.rank)[:, None]


def _sandwich(conflict: Conflict, fit: Fit) -> Array:
    """A square root of the covariance, by a sandwich estimate along each principal direction.

    Its filling is the scatter of the slopes between parts of the log, which allows for errors that
    last. Its bread is the curvature, measured by a step of three standard errors.
    """
    free = free_directions(fit, frame_changes(SE3, fit.matrix))
    power, directions = np.linalg.eigh(free @ fit.curvature @ free)
    slopes = fit.slopes @ free @ directions
    scatter = np.max([n * by_part(slopes, n).var(axis=0, ddof=1) for n in (8, 24, 96)], axis=0)

    def curvature(k: int) -> float:
        if power[k] < 10 * DAMPING or not scatter[k]:
            return float(max(power[k], 0))
        step = 3 * np.sqrt(scatter[k]) / power[k]
        ends = [fit.moved(side * step * directions[:, k]).matrix for side in (1, -1)]
        up, down = (conflict.score(end, fit.axes, fit.tuning).slopes.sum(axis=0) for end in ends)
        measured = (up - down) @ directions[:, k] / (2 * step)
        return float(np.clip(measured, power[k] / 30, max(2 * power[k], scatter[k])))

    bread = np.array(in_parallel(curvature, range(len(power)))) + DAMPING
    return free @ directions * (np.sqrt(scatter + DAMPING) / bread)

"""How far a finding can be trusted: its error bars, and whether anything else fits as well."""

from dataclasses import dataclass, replace

import numpy as np

from sm_bootstrap.bootstrap.search.descent import (
    DAMPING,
    Conflict,
    Fit,
    by_part,
    descend,
    free_directions,
    lead,
)
from sm_bootstrap.bootstrap.search.explore import PLANAR, SPATIAL, alike
from sm_bootstrap.bootstrap.search.finding import Finding
from sm_bootstrap.common import Array, in_parallel
from sm_bootstrap.mapping.predictive.likelihood import Predictive

#: A lead, in standard errors, beyond which a closer look could not change the verdict.
_SETTLED = 7.0
#: Looking back only this many samples, the conflict sees no revisits.
_JUST_DRIVEN = 5
#: The parts of a log share their drift, so they agree more than they should. Measured in simulation.
_CAUTION = 1.3


@dataclass(frozen=True)
class Evidence:
    #: Of all six rows of the matrix, in the units of the course.
    covariance: Array
    #: By how many standard errors the fit beats its nearest rival, and how that rival's turn compares.
    margin: float
    rival_ratio: float
    #: By how many standard errors revisits improve the prediction; infinite where none are needed.
    revisits: float


def weigh(finding: Finding) -> Evidence:
    quick = finding.quick
    best = descend(quick, finding.fit, 6)
    leads = in_parallel(lambda rival: _contest(quick, best, *rival), _rivals(finding))
    margin, rival = min(leads, key=lambda pair: pair[0])
    turns = [np.linalg.norm(fit.matrix[3:]) for fit in (rival, best)]
    revisits = np.inf
    if isinstance(quick, Predictive):
        revisits = _contest(quick, best, best, np.eye(best.matrix.size), _JUST_DRIVEN)[0]
    return Evidence(_covariance(finding), margin, float(turns[0] / (turns[1] + 1e-12)), revisits)


def _rivals(finding: Finding) -> list[tuple[Fit, Array | None]]:
    """The other minima, and the fit held at other turn gains: nearby, and where laps alias."""
    fit = finding.fit
    turn = fit.matrix * (np.arange(6) >= 3)[:, None]
    if np.linalg.norm(turn) > 1e-9:
        changes = [(factor - 1) * turn for factor in (0.5, 0.85, 1.15, 2.0)]
    else:
        fit = replace(fit, axes=SPATIAL if 2 in fit.axes else PLANAR)
        about_z = np.eye(6)[:, 5:]
        changes = [about_z * size * row for row in np.eye(turn.shape[1]) for size in (0.02, 0.3)]
    held = [(replace(fit, matrix=fit.matrix + change), change[None]) for change in changes]
    return [*held, *((rival, None) for rival in finding.rivals)]


def _contest(
    conflict: Conflict, best: Fit, rival: Fit, held: Array | None, horizon: int | None = None
) -> tuple[float, Fit]:
    """The lead of ``best`` once the rival has had every chance to catch up."""
    if horizon is not None and isinstance(conflict, Predictive):
        conflict = replace(conflict, horizon=horizon)
    held = None if held is None else held.reshape(-1, *best.matrix.shape)
    # A rival that only retraces is as exact as the best; one that is wrong needs room to drift.
    tunings = best.tuning, replace(best.tuning, drift=max(best.tuning.drift, 3e-3))
    starts = [descend(conflict, replace(rival, tuning=tuning), 1) for tuning in tunings]
    rival = descend(conflict, min(starts, key=lambda fit: fit.loss), 5, held)
    if lead(best, rival) < _SETTLED:
        rival = descend(conflict, rival, 10, held)
    return np.inf if held is None and alike(best, rival, 0.05) else lead(best, rival), rival


def _covariance(finding: Finding) -> Array:
    """A sandwich estimate along each principal direction of the slopes.

    Its filling is the scatter of the slopes between parts of the log, which allows for errors that
    last. Its bread is the curvature, measured by a step of three standard errors.
    """
    fit, conflict = finding.fit, finding.conflict
    free = free_directions(fit)
    power, directions = np.linalg.eigh(free @ fit.slopes.T @ fit.slopes @ free)
    slopes = fit.slopes @ free @ directions
    scatter = power
    for parts in (8, 24, 72):
        scatter = np.maximum(scatter, parts * by_part(slopes, parts).var(axis=0, ddof=1))

    def curvature(k: int) -> float:
        if power[k] < 10 * DAMPING:
            return float(max(power[k], 0))
        step = 3 * np.sqrt(scatter[k]) / power[k]
        ends = [fit.moved(side * step * directions[:, k]).matrix for side in (1, -1)]
        up, down = (conflict.score(end, fit.axes, fit.tuning).slopes.sum(axis=0) for end in ends)
        return float(
            np.clip((up - down) @ directions[:, k] / (2 * step), power[k] / 30, 2 * scatter[k])
        )

    bread = np.array(in_parallel(curvature, range(len(power)))) + DAMPING
    spread = free @ directions * (_CAUTION * np.sqrt(scatter + DAMPING) / bread)
    entries = np.zeros((*fit.matrix.shape, len(power)))
    entries[fit.axes] = spread.reshape(len(fit.axes), -1, len(power))
    entries = entries.reshape(fit.matrix.size, -1)
    return entries @ entries.T

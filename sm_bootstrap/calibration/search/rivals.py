"""Whether a finding is the only answer that the revisits allow."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sm_bootstrap.calibration.search.descent import Fit, descend, entries_of, lead
from sm_bootstrap.calibration.search.explore import PLANAR, SPATIAL, alike, turn_gap
from sm_bootstrap.calibration.search.finding import Finding, finding_among
from sm_bootstrap.calibration.thresholds import CLEAR, NEARBY
from sm_bootstrap.common import Array, in_parallel
from sm_bootstrap.mapping.predictive.likelihood import Predictive

#: A rival that wins takes the fit's place, this many times at most.
_UPSETS = 3
#: Looking back only this many samples, the conflict sees no revisits.
_JUST_DRIVEN = 5


@dataclass(frozen=True, eq=False)
class Case:
    """A finding, and what speaks for it."""

    finding: Finding
    #: By how many standard errors the fit beats its nearest rival.
    margin: float
    #: By how many standard errors revisits improve the prediction.
    revisits: float
    #: How far off the turn gains are, as a share, in the farthest rival that was not ruled out.
    leeway: float
    #: The nats that revisits gain in each row of the course, and that half the turn gains keep.
    gains: Array
    halved: Fit | None

    @property
    def strength(self) -> float:
        return min(self.margin, self.revisits)

    @property
    def convincing(self) -> bool:
        return self.strength >= CLEAR

    @property
    def likely(self) -> bool:
        """Short of convincing, but enough to name the group by."""
        return self.revisits >= CLEAR and self.margin > 0.5

    @property
    def in_its_basin(self) -> bool:
        """Whether revisits bear it out, and any rival that fits as well has nearly its gains."""
        return self.revisits >= CLEAR and self.leeway < NEARBY


def examine(finding: Finding) -> Case:
    """Set a finding against its rivals."""
    for _ in range(_UPSETS):
        contests = in_parallel(partial(_contest, finding.quick, finding.fit), _rivals(finding))
        margin, nearest = min(contests, key=lambda contest: contest[0])
        if margin > -CLEAR / 2 or len(nearest.axes) > len(finding.fit.axes):
            break
        finding = finding_among(finding.group, finding.conflict, [nearest, finding.fit])
    fit, forgetful = finding.fit, replace(finding.quick, horizon=_JUST_DRIVEN)
    blind = _caught_up(forgetful, fit, fit, entries_of(fit, fit.axes))
    revisits = lead(fit, blind)
    gaps = [turn_gap(fit, rival) for ahead, rival in contests if ahead < CLEAR / 2]
    leeway = max([0.5 if revisits < CLEAR else 0.0, *gaps])
    halved = contests[0][1] if fit.matrix[3:].any() else None
    return Case(finding, margin, revisits, leeway, blind.losses - fit.losses, halved)


def _rivals(finding: Finding) -> list[tuple[Fit, Array | None]]:
    """The other minima, and the fit held at other turn gains: nearby, and where laps alias."""
    fit = finding.fit
    turn = fit.matrix * (np.arange(6) >= 3)[:, None]
    if turn.any():
        changes = [(factor - 1) * turn for factor in (0.5, 0.85, 1.15, 2.0)]
    else:
        fit = replace(fit, axes=SPATIAL if 2 in fit.axes else PLANAR)
        about_z = np.eye(6)[:, 5:]
        changes = [about_z * size * row for row in np.eye(turn.shape[1]) for size in (0.05, 0.3)]
    held = [(replace(fit, matrix=fit.matrix + change), change[None]) for change in changes]
    return [*held, *((rival, None) for rival in finding.rivals)]


def _contest(conflict: Predictive, best: Fit, rival: tuple[Fit, Array | None]) -> tuple[float, Fit]:
    fit = _caught_up(conflict, best, *rival)
    # One that has come all the way back is no rival.
    return np.inf if alike(best, fit) else lead(best, fit), fit


def _caught_up(conflict: Predictive, best: Fit, rival: Fit, held: Array | None) -> Fit:
    """The rival once it has had every chance to match ``best``."""
    # A rival that only retraces is as exact as the best; one that is wrong needs room to drift.
    tunings = best.tuning, replace(best.tuning, drift=max(best.tuning.drift, 3e-3))
    starts = [descend(conflict, replace(rival, tuning=tuning), 1) for tuning in tunings]
    rival = descend(conflict, min(starts, key=lambda fit: fit.loss), 4, held)
    return descend(conflict, rival, 10, held) if lead(best, rival) < 2 * CLEAR else rival

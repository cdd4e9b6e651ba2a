"""Whether a finding is the only answer that the log allows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sm_bootstrap.bootstrap.model import Steering
from sm_bootstrap.bootstrap.search.descent import Conflict, Fit, descend, entries_of, lead
from sm_bootstrap.bootstrap.search.explore import PLANAR, SPATIAL, alike, turn_gap
from sm_bootstrap.bootstrap.search.finding import Finding
from sm_bootstrap.bootstrap.search.nuisance import fit_lag, fit_steering
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array, in_parallel
from sm_bootstrap.mapping.predictive.likelihood import Predictive
from sm_bootstrap.mapping.trend import Trend

#: Rivals have to lose, and revisits have to help, by this many standard errors.
CONVINCING = 3.0
#: A lead beyond which a closer look could not change the verdict.
_SETTLED = 6.0
#: Rivals no farther off than this are the same answer, less sharply known.
_NEARBY = 0.2
#: A rival that wins takes the fit's place, this many times at most.
_UPSETS = 3
#: Looking back only this many samples, the conflict sees no revisits.
_JUST_DRIVEN = 5


@dataclass(frozen=True, eq=False)
class Case:
    """A finding, what it assumes about the inputs, and what speaks for it."""

    finding: Finding
    steering: Steering | None
    lag: float
    #: By how many standard errors the fit beats its nearest rival.
    margin: float
    #: By how many standard errors revisits improve the prediction; infinite where none are needed.
    revisits: float
    #: How far off the turn gains are, as a share, in the farthest rival that was not ruled out.
    leeway: float

    @property
    def strength(self) -> float:
        return min(self.margin, self.revisits)

    @property
    def convincing(self) -> bool:
        return self.strength >= CONVINCING

    @property
    def likely(self) -> bool:
        """Short of convincing, but enough to name the group by."""
        return self.revisits >= CONVINCING and self.margin > 0.5

    @property
    def in_its_basin(self) -> bool:
        """Whether revisits bear it out, and any rival that fits as well has nearly its gains."""
        return self.revisits >= CONVINCING and self.leeway < _NEARBY

    @property
    def heading_only(self) -> bool:
        """Whether it rests on channels that follow the heading, and on none that follows place."""
        conflict = self.finding.conflict
        return isinstance(conflict, Trend) and not conflict.sees_travel(self.finding.fit.matrix)

    @property
    def kind(self) -> str:
        conflict = self.finding.conflict
        if isinstance(conflict, Trend):
            return "trend" if conflict.dial_turn is None else "dial"
        return "predictive"


def examine(finding: Finding, chain: Chain, earlier: Case | None = None) -> Case:
    """Set a finding against its rivals. It gets its own steering and lag, or ``earlier``'s."""
    steering, lag = (earlier.steering, earlier.lag) if earlier else (None, 0.0)
    if earlier is None:
        if chain.steering is not None:
            finding, steering = fit_steering(finding, chain)
        finding, lag = fit_lag(finding, chain, steering)
        finding = finding.settled() if steering or lag else finding

    for _ in range(_UPSETS):
        contests = in_parallel(partial(_contest, finding.quick, finding.fit), _rivals(finding))
        margin, nearest = min(contests, key=lambda contest: contest[0])
        if margin > -CONVINCING / 2 or len(nearest.axes) > len(finding.fit.axes):
            break
        finding = replace(finding, fit=nearest, rivals=(finding.fit,)).settled()
    revisits = _revisits(finding)
    gaps = [turn_gap(finding.fit, rival) for ahead, rival in contests if ahead < CONVINCING / 2]
    leeway = max([0.5 if revisits < CONVINCING else 0.0, *gaps])
    return Case(finding, steering, lag, margin, revisits, leeway)


def _revisits(finding: Finding) -> float:
    quick, fit = finding.quick, finding.fit
    if not isinstance(quick, Predictive):
        return np.inf
    forgetful = replace(quick, horizon=_JUST_DRIVEN)
    return lead(fit, _caught_up(forgetful, fit, fit, entries_of(fit, fit.axes)))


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


def _contest(conflict: Conflict, best: Fit, rival: tuple[Fit, Array | None]) -> tuple[float, Fit]:
    fit = _caught_up(conflict, best, *rival)
    # One that has come all the way back is no rival.
    return np.inf if alike(best, fit) else lead(best, fit), fit


def _caught_up(conflict: Conflict, best: Fit, rival: Fit, held: Array | None) -> Fit:
    """The rival once it has had every chance to match ``best``."""
    # A rival that only retraces is as exact as the best; one that is wrong needs room to drift.
    tunings = best.tuning, replace(best.tuning, drift=max(best.tuning.drift, 3e-3))
    starts = [descend(conflict, replace(rival, tuning=tuning), 1) for tuning in tunings]
    rival = descend(conflict, min(starts, key=lambda fit: fit.loss), 4, held)
    return descend(conflict, rival, 10, held) if lead(best, rival) < _SETTLED else rival

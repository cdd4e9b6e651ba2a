"""Whether a finding is the only answer that the log allows."""

from dataclasses import dataclass, replace

import numpy as np

from sm_bootstrap.bootstrap.search.descent import Conflict, Fit, descend, lead
from sm_bootstrap.bootstrap.search.explore import PLANAR, SPATIAL, alike
from sm_bootstrap.bootstrap.search.finding import Finding
from sm_bootstrap.common import Array, in_parallel
from sm_bootstrap.mapping.predictive.likelihood import Predictive

#: Rivals have to lose, and revisits have to help, by this many standard errors.
CONVINCING = 3.0
#: A lead beyond which a closer look could not change the verdict.
_SETTLED = 6.0
#: Looking back only this many samples, the conflict sees no revisits.
_JUST_DRIVEN = 5


@dataclass(frozen=True)
class Evidence:
    #: By how many standard errors the fit beats its nearest rival.
    margin: float
    #: By how many standard errors revisits improve the prediction; infinite where none are needed.
    revisits: float

    @property
    def strength(self) -> float:
        return min(self.margin, self.revisits)


def weigh(finding: Finding) -> Evidence:
    """Set the fit, which must have been measured on ``finding.quick``, against its rivals."""
    quick, best = finding.quick, finding.fit
    margin = min(in_parallel(lambda rival: _contest(quick, best, *rival), _rivals(finding)))
    if not isinstance(quick, Predictive):
        return Evidence(margin, np.inf)
    everything = np.eye(best.matrix.size).reshape(-1, *best.matrix.shape)
    return Evidence(margin, _contest(replace(quick, horizon=_JUST_DRIVEN), best, best, everything))


def _rivals(finding: Finding) -> list[tuple[Fit, Array | None]]:
    """The other minima, and the fit held at other turn gains: nearby, and where laps alias."""
    fit = finding.fit
    turn = fit.matrix * (np.arange(6) >= 3)[:, None]
    if turn.any():
        changes = [(factor - 1) * turn for factor in (0.5, 0.85, 1.15, 2.0)]
    else:
        fit = replace(fit, axes=SPATIAL if 2 in fit.axes else PLANAR)
        about_z = np.eye(6)[:, 5:]
        changes = [about_z * size * row for row in np.eye(turn.shape[1]) for size in (0.03, 0.3)]
    held = [(replace(fit, matrix=fit.matrix + change), change[None]) for change in changes]
    return [*held, *((rival, None) for rival in finding.rivals)]


def _contest(conflict: Conflict, best: Fit, rival: Fit, held: Array | None) -> float:
    """The lead of ``best`` once the rival has had every chance to catch up."""
    # A rival that only retraces is as exact as the best; one that is wrong needs room to drift.
    tunings = best.tuning, replace(best.tuning, drift=max(best.tuning.drift, 3e-3))
    starts = [descend(conflict, replace(rival, tuning=tuning), 1) for tuning in tunings]
    rival = descend(conflict, min(starts, key=lambda fit: fit.loss), 5, held)
    if lead(best, rival) < _SETTLED:
        rival = descend(conflict, rival, 10, held)
    return np.inf if held is None and alike(best, rival) else lead(best, rival)

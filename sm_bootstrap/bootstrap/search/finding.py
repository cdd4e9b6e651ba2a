"""The whole search: which conflict suits the log, which group, and the best matrix on it."""

from dataclasses import dataclass, replace

import numpy as np

from sm_bootstrap.bootstrap.search.descent import Conflict, Fit, descend, descend_all, lead
from sm_bootstrap.bootstrap.search.explore import (
    explore_plane,
    explore_space,
    explore_trend,
    is_babbling,
    sketched,
)
from sm_bootstrap.groups import SUBGROUPS
from sm_bootstrap.mapping.predictive.hypotheses import rows_of
from sm_bootstrap.mapping.predictive.keyframes import Keyframes
from sm_bootstrap.mapping.predictive.likelihood import Predictive

#: A larger group has to win by this many standard errors.
_CLEARLY = 3.0
#: Loops that close with so little drift in the plane leave nothing for a third dimension to explain.
_FLAT = 2e-4
_SMALLER = {"SE3": ("R3", "SO3"), "SE2": ("R2", "SO2"), "R2": ("R",)}


@dataclass(frozen=True, eq=False)
class Finding:
    """The best fit under one conflict, and the other minima that the search came across."""

    conflict: Conflict
    fit: Fit
    rivals: tuple[Fit, ...]

    @property
    def group(self) -> str:
        axes = self.fit.axes.tolist()
        return next(name for name, (_, own) in SUBGROUPS.items() if rows_of(own).tolist() == axes)

    @property
    def quick(self) -> Conflict:
        """The conflict on as much of the log as comparisons need."""
        if isinstance(self.conflict, Predictive):
            return Predictive(self.conflict.keyframes.head(2000).lighter(1500), 400)
        return self.conflict


def by_trend(keyframes: Keyframes, rng: np.random.Generator) -> Finding | None:
    """The finding from channels that follow a planar pose, if there are any."""
    found = explore_trend(keyframes, rng)
    return found and Finding(found[0], found[1][0], tuple(found[1][1:]))


def by_revisits(
    keyframes: Keyframes, group: str, hints: list[Fit], rng: np.random.Generator
) -> Finding:
    """The finding from the predictive conflict, on ``group`` or on whichever is best."""
    whole = Finding(Predictive(keyframes), *_best(explore_plane(keyframes, hints, rng)))
    if group == "SE2":
        return whole
    flat = descend(whole.quick, whole.fit, 12)
    whole = replace(whole, fit=flat)
    may_leave = keyframes.rank > 3 or (keyframes.rank > 1 and is_babbling(keyframes))
    if group == "SE3" or (may_leave and flat.tuning.drift > _FLAT):
        spatial = Finding(whole.conflict, *_best(explore_space(keyframes, flat, rng)))
        fit = descend(spatial.quick, spatial.fit, 12)
        if group == "SE3" or lead(fit, descend(whole.quick, flat, 6)) > _CLEARLY + 1:
            whole = replace(spatial, fit=fit)
    return whole


def on_subgroup(finding: Finding) -> Finding | None:
    """The finding on the smallest subgroup that does as well, if one does."""
    conflict = sketched(finding.conflict.keyframes, 500)
    guesses = [
        finding.fit.on(rows_of(SUBGROUPS[name][1])) for name in _SMALLER.get(finding.group, ())
    ]
    guesses = [guess for guess in guesses if np.abs(guess.matrix).max() > 1e-6]
    if not guesses:
        return None
    larger = descend(conflict, finding.fit, 6)
    smaller = descend_all(conflict, guesses, 6)[0]
    if lead(larger, smaller) < 2 * _CLEARLY:
        larger, smaller = (descend(conflict, fit, 12) for fit in (larger, smaller))
    if lead(larger, smaller) > _CLEARLY:
        return None
    reduced = Finding(finding.conflict, smaller, ())
    return on_subgroup(reduced) or reduced


def _best(fits: list[Fit]) -> tuple[Fit, tuple[Fit, ...]]:
    return fits[0], tuple(fits[1:4])

"""Saccadic momentum: a fixation lasts longer the more the next saccade turns from the last."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.gaze.estimate import Estimate, clustered_errors, mean_of
from sm_bootstrap.gaze.fixations import Scanpath, by_subject, turns

#: The breakpoints that are tried, and the width of the hill of inhibition around the last place.
_BREAKPOINTS, _HILL = np.arange(10.0, 170.1, 0.5), 3.12
_FEWEST = 30


class Momentum(NamedTuple):
    """Milliseconds per degree, and the turn at the breakpoint. The defaults are published."""

    turn_below: float = 0.383
    turn_above: float = 0.002
    shorter: float = 0.39
    longer: float = -2.75
    breakpoint: float = 117.0

    def delay(self, turn: ArrayLike, change: ArrayLike) -> Array:
        """What a turn and a gain in length add to a fixation."""
        return _design(turn, change, self.breakpoint) @ self[:4]


@dataclass(frozen=True, eq=False)
class MomentumFit:
    #: One fit to all subjects, each with a usual duration of their own; by field of ``Momentum``.
    pooled: dict[str, Estimate]
    #: As published: the mean of a fit to each subject.
    by_subject: dict[str, Estimate]
    #: Shares of the variance within subjects: that of the fit, that of a hill of inhibition around
    #: the previous fixation, and the hill's share of what the fit leaves.
    explained: float
    inhibition: float
    inhibition_after: float
    #: Milliseconds beyond the fit, on the first and on the second visit to a revisited place.
    first_visit: Estimate
    second_visit: Estimate
    #: For each fixation between two saccades: the turn, the gain in length, and the duration less
    #: the subject's own constant.
    data: Array


def fit_momentum(scanpaths: Sequence[Scanpath]) -> MomentumFit:
    tables = [np.vstack([_table(path) for path in own]) for own in by_subject(scanpaths)]
    tables = [table for table in tables if len(table)]
    if sum(map(len, tables)) < _FEWEST:
        raise InputError(f"it takes {_FEWEST} fixations that lie between two saccades")
    subjects = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    turn, change, duration, hill, first, second = np.vstack(tables).T
    fit = _fit(turn, change, duration, subjects)
    left = _within(duration - fit.delay(turn, change), subjects)
    kink = (turn > fit.breakpoint) * (fit.turn_below - fit.turn_above)
    slopes = _within(np.column_stack([_design(turn, change, fit.breakpoint), kink]), subjects)
    errors = clustered_errors(slopes.T @ slopes, slopes * left[:, None], subjects)
    own = [
        _fit(t[:, 0], t[:, 1], t[:, 2], np.zeros(len(t), int)) for t in tables if len(t) >= _FEWEST
    ]
    varying, hill = _within(duration, subjects), _within(hill, subjects)

    def by_hill(values: Array) -> float:
        return float((hill @ values) ** 2 / ((hill @ hill) * (values @ values) + 1e-300))

    return MomentumFit(
        dict(zip(Momentum._fields, map(Estimate, fit, errors.tolist()), strict=True)),
        {name: mean_of([each[k] for each in own]) for k, name in enumerate(Momentum._fields)},
        float(1 - left.var() / varying.var()) if varying.any() else np.nan,
        by_hill(varying),
        by_hill(left),
        mean_of(left[first > 0]),
        mean_of(left[second > 0]),
        np.column_stack([turn, change, left + fit.delay(turn, change)]),
    )


def _table(path: Scanpath) -> Array:
    """A row for each fixation between two saccades."""
    turn, change = turns(path.places)
    hill = np.exp(-(np.abs(path.places[2:] - path.places[:-2]) ** 2) / (2 * _HILL**2))
    visits = (np.isin(np.arange(1, len(turn) + 1), own) for own in path.returns().T)
    return np.column_stack([turn, change, path.durations[1:-1], hill, *visits])[np.isfinite(turn)]


def _design(turn: ArrayLike, change: ArrayLike, breakpoint: float) -> Array:
    below, shorter = np.minimum(turn, breakpoint), np.minimum(change, 0)
    return np.stack([below, turn - below, shorter, change - shorter], axis=-1)


def _fit(turn: Array, change: Array, duration: Array, subjects: Array) -> Momentum:
    """Least squares, on a coarse grid of breakpoints and then on a fine one around the best."""
    duration = _within(duration, subjects)

    def at(breakpoint: float) -> tuple[float, Momentum]:
        design = _within(_design(turn, change, breakpoint), subjects)
        moments = design.T @ duration
        slopes = np.linalg.lstsq(design.T @ design, moments, rcond=None)[0]
        return -slopes @ moments, Momentum._make([*slopes.tolist(), breakpoint])

    coarse = min(map(at, _BREAKPOINTS[::16].tolist()))[1].breakpoint
    return min(map(at, _BREAKPOINTS[np.abs(_BREAKPOINTS - coarse) < 8].tolist()))[1]


def _within(values: Array, subjects: Array) -> Array:
    """Less each subject's mean. The subjects come one after another."""
    counts = np.bincount(subjects)
    means = np.add.reduceat(values, counts.cumsum() - counts).T / counts
    return values - means.T[subjects]

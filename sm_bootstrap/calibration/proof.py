"""How well a calibration dead-reckons on stretches that its fit did not use.

The log is cut into quarters of equal travel. For each, one Newton step from the minimum gives the
fit to the other three. That fit dead-reckons through the quarter, and a sensor says how far off
it ends. So does the robot's present odometry, over the same windows.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from sm_bootstrap.bootstrap.model import Drift, Model, Proof
from sm_bootstrap.calibration.problem import Problem
from sm_bootstrap.calibration.references import Comparison, Reference, change_to, present_odometry
from sm_bootstrap.calibration.solver import Fit
from sm_bootstrap.calibration.terms.residuals import Residuals
from sm_bootstrap.common import Array

_FOLDS = 4
#: In metres: the length that errors are stated for, and the longest window. Fixes wander by
#: metres, and need longer ones.
PER, _FOR_FIXES = 10.0, 200.0
#: A robot that turns less in all windows together, in radians, shows no error per turn.
_LEAST_TURNING = 1.0


def held_out(fit: Fit, model: Model) -> Proof | None:
    """None where no sensor measures the motion itself, or the robot does not move in a plane."""
    problem, timeline = fit.problem, fit.problem.timeline
    if model.group != "SE2" or not any(isinstance(term, Residuals) for term in problem.terms):
        return None
    change = change_to(model, problem)
    whole = Comparison.of(problem, change, *present_odometry(problem))
    edges = np.interp(
        np.linspace(0, timeline.travel[-1], _FOLDS + 1), timeline.travel, timeline.clock
    )
    folds = [
        (start, end, Comparison.of(_without(fit, start, end), change))
        for start, end in pairwise(edges)
    ]
    place, heading = whole.best("pose", "position"), whole.best("pose", "heading", "position")
    judges = {each: _errors(each, whole, folds) for each in (place, heading) if each}
    ours, present = (
        Drift(
            _rate(judges[place][:, column, 0], judges[place][:, 0, 0], PER) if place else None,
            _rate(
                judges[heading][:, column, 1], judges[heading][:, 0, 1], 2 * np.pi, _LEAST_TURNING
            )
            if heading
            else None,
        )
        for column in (1, 2)
    )
    if ours == Drift(None, None):
        return None
    return Proof(
        tuple(each.device.name for each in judges),
        float(np.concatenate([errors[:, 3, 0] for errors in judges.values()]).mean()),
        ours,
        present if whole.present else None,
        whole.present_name,
    )


def _without(fit: Fit, start: float, end: float) -> Problem:
    """The fit to all that does not touch a stretch of time."""
    problem, scores = fit.problem, []
    for term, score in zip(problem.terms, fit.scores, strict=True):
        first = last = score.times
        if isinstance(term, Residuals):
            stamps = term.stamps[term.spans.ends[:, [0, -1]].T]
            first, last = problem.true_times(term.device.name, stamps)
        kept = (last <= start) | (first >= end)
        scores.append(replace(score, slopes=score.slopes[kept], roots=score.roots[kept]))
    gradient, curvature = fit.totals(scores)
    return problem.moved(-np.linalg.solve(curvature, gradient) * problem.spreads)


def _errors(
    judge: Reference, whole: Comparison, folds: list[tuple[float, float, Comparison]]
) -> Array:
    """For each window, in length and in angle: the motion, our error, the present one, seconds."""
    timeline, steps = whole.timeline, whole.ours.totals.steps[:-1]
    done = [
        np.interp(judge.times, timeline.clock, sizes.cumsum())
        for sizes in (np.hypot(*steps[:, :2].T), np.abs(steps[:, 2]))
    ]
    length = 0.7 * timeline.travel[-1] / _FOLDS
    if judge.device.length_floor and (metres := np.ptp(done[0])):
        longest = _FOR_FIXES if judge.headings is None else PER
        length = min(length, longest / metres * timeline.travel[-1])
    rows = []
    for start, end, held in folds:
        inside = judge.sound & (judge.times >= start) & (judge.times <= end)
        windows = judge.windows(timeline.travel_at(judge.times), length, inside)
        refitted = held.references[whole.references.index(judge)]
        first, *ours = refitted.misses(held.ours, windows)
        present = judge.misses(whole.present, windows)[1:] if whole.present else ours
        moved = [totals[windows[:, 1]] - totals[first] for totals in (*done, judge.times)]
        rows.append(np.abs([moved[:2], ours, present, [moved[2]] * 2]))
    return np.moveaxis(np.concatenate(rows, axis=2), 2, 0)


def _rate(errors: Array, motion: Array, per: float, least: float = 0.0) -> float | None:
    return float(per * errors.sum() / motion.sum()) if motion.sum() > least else None

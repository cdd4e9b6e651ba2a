"""The stretches of time in which the wheels lied: carried, stuck or spinning."""

from dataclasses import replace

import numpy as np

from sm_bootstrap.bootstrap.model import Stretch
from sm_bootstrap.calibration.problem import Misfits, Problem, Term
from sm_bootstrap.calibration.solver import Fit, solve
from sm_bootstrap.common import Array

#: Gross errors that are fewer steps apart belong together: some fit by chance in between.
_NEAR = 2.0


def without_misfits(fit: Fit) -> tuple[Fit, list[Stretch], float]:
    """The fit without those stretches, the stretches, and their share of all travel.

    Where another sensor that sees as much agrees with the wheels, only the first was wrong.
    """
    problem, timeline = fit.problem, fit.problem.timeline
    terms = [score.retuned for score in fit.scores]
    misfits = {term: found for term in terms if (found := term.misfits(problem))}
    if not misfits:
        return fit, [], 0.0
    own = {term: _merged(problem, m.spans[m.gross]) for term, m in misfits.items()}
    lies = [span for term in own for span in own[term] if not _cleared(span, term, misfits)]
    shared = _merged(problem, np.reshape(lies, (-1, 2)))
    kept = []
    for term in terms:
        offset = float(problem.own(term.device.name).get("time_offset", [0.0])[0])
        left_out = np.vstack([shared, own.get(term, shared)])
        kept.append(replace(term, offset=offset).without(left_out))
    logged = zip(timeline.logged_time(shared).tolist(), shared, strict=True)
    named = [Stretch(start, end, _cause(span, misfits)) for (start, end), span in logged]
    share = float(np.diff(timeline.travel_at(shared)).sum() / timeline.travel[-1])
    return solve(replace(problem, terms=tuple(kept))), named, share


def _merged(problem: Problem, spans: Array) -> Array:
    timeline, merged = problem.timeline, list[list[float]]()
    for start, end in sorted(spans.tolist()):
        ends = np.array([merged[-1][1] if merged else -np.inf, start])
        together = np.ptp(timeline.segment_at(ends)) == 0
        if merged and together and np.diff(timeline.travel_at(ends))[0] < _NEAR:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return np.reshape(merged, (-1, 2))


def _during(span: Array, misfits: Misfits) -> Array:
    return (misfits.spans[:, 1] > span[0]) & (misfits.spans[:, 0] < span[1])


def _cleared(span: Array, term: Term, misfits: dict[Term, Misfits]) -> bool:
    own = misfits[term]
    only_lost = np.isnan(own.ratios[_during(span, own) & own.gross]).all()
    return any(
        (during := _during(span, found)).any() and not found.gross[during].any()
        for other, found in misfits.items()
        if other is not term and (only_lost or other.device.sees in ("pose", term.device.sees))
    )


def _cause(span: Array, misfits: dict[Term, Misfits]) -> str:
    ratios = {t.device.name: m.ratios[_during(span, m) & m.gross] for t, m in misfits.items()}
    names = " and ".join(name for name, values in ratios.items() if len(values))
    seen = np.concatenate(list(ratios.values()))
    if np.mean(seen < 0.5) > 0.7:
        return f"stuck, held or spinning: the wheels turned, but {names} saw little motion"
    return f"carried or slipping, or the sensor jumped: {names} saw other motion than the wheels"

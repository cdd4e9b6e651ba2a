"""From a set of terms to a judged model: the stages that follow the sensors' front ends."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sm_bootstrap.bootstrap.model import Model, Part, SensorFit
from sm_bootstrap.calibration.agreement import Gap, agreed
from sm_bootstrap.calibration.changes import Changes, changes
from sm_bootstrap.calibration.covariance import error_root
from sm_bootstrap.calibration.knuckles import with_knuckles
from sm_bootstrap.calibration.proof import held_out
from sm_bootstrap.calibration.selection import shift, simplest
from sm_bootstrap.calibration.sensors.survey import Survey
from sm_bootstrap.calibration.sensors.tracks import Unused
from sm_bootstrap.calibration.starts import first_solution
from sm_bootstrap.calibration.statement import Estimate, stated
from sm_bootstrap.calibration.stretches import without_misfits
from sm_bootstrap.calibration.thresholds import FEWEST_STEPS, MOST_EXCLUDED
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.calibration.verdict import Evidence, judged, loops
from sm_bootstrap.groups import group_named


def conclude(timeline: Timeline, survey: Survey, group: str) -> Model:
    """Minimise the sum of the terms, test it, and judge it."""
    if not survey.terms:
        return _nothing_known(timeline, survey.unused, group)
    fit = first_solution(timeline, survey.terms, group)
    fit, doubts = simplest(fit)
    robust, (fit, excluded, lost) = fit, without_misfits(fit)
    # The robust fit ignored what was plainly wrong already. What it did not was a close call.
    doubts += [shift(robust, fit)] if excluded else []
    fit, gaps, outvoted = agreed(fit)
    changed = changes(fit)
    problem = fit.problem.terms[0].polished(fit.problem)
    model, covariance = stated(Estimate(problem, error_root(fit, doubts)), gaps)
    model = with_knuckles(model, timeline)

    unused = [*survey.unused, *(Unused(gap.term.device, _outvoted(gap)) for gap in outvoted)]
    parts = tuple(_with_gains(part, model) for part in changed.parts)
    model = _listing(replace(model, excluded=tuple(excluded), parts=parts), unused)
    model = replace(model, proof=held_out(fit, model))
    objections = tuple(_objections(timeline, gaps, changed, lost))
    devices = tuple(term.device for term in fit.problem.terms)
    driven = timeline.driven / timeline.units(model.steering)[:, None]
    return judged(
        model, Evidence(driven, covariance, bool(timeline.chain.input_axes), devices, objections)
    )


def _objections(
    timeline: Timeline, gaps: list[Gap], changed: Changes, lost: float
) -> Iterator[str]:
    advice = loops(len(timeline.names), bool(timeline.chain.input_axes))
    yield from (f"{doubt} {advice}" for gap in gaps for doubt in gap.term.objections)
    if apart := [gap for gap in gaps if gap.is_real]:
        names = " and ".join(gap.term.device.name for gap in gaps)
        yield (
            f"{names} disagree by {max(gap.size for gap in apart):.1%}, and nothing shows which is "
            "right. Give --sensors with the one that you trust."
        )
    if timeline.travel[-1] < FEWEST_STEPS:
        yield "The log is too short. Drive for a minute, going straight and turning both ways."
    if changed.between_logs:
        yield "The recordings show different gains, as two robots would. Calibrate each alone."
    if lost > MOST_EXCLUDED:
        yield f"For {lost:.0%} of the drive the sensors saw other motion than the wheels tell."


def _outvoted(gap: Gap) -> str:
    return f"its gains differ from those of the other sensors by {gap.size:.1%}"


def _with_gains(part: Part, model: Model) -> Part:
    return replace(part, turn_gains=tuple((part.turn * model.matrix[-1]).tolist()))


def _listing(model: Model, unused: Sequence[Unused]) -> Model:
    left_out = {
        each.device.name: SensorFit(each.device.kind, False, each.reason) for each in unused
    }
    notes = (f"Left out {each.device.name}: {each.reason}." for each in unused)
    return replace(model, sensors=left_out | dict(model.sensors)).noted(*notes)


def _nothing_known(timeline: Timeline, unused: Sequence[Unused], group: str) -> Model:
    parent, twist = group_named(group), bool(timeline.chain.input_axes)
    # Under half a turn per row, and as much travel, is all that can be said.
    step = np.abs(timeline.expanded(timeline.steps, timeline.steering)).max(axis=0)
    covariance = np.diag(np.tile(np.pi / np.where(step > 0, step, 1), parent.dimension) ** 2)
    matrix = np.zeros((parent.dimension, len(step)))
    model = Model(
        parent.name, timeline.names, matrix, covariance, "undetermined", steering=timeline.steering
    )
    advice = loops(len(timeline.names), twist)
    if not timeline.rank:
        reasons = [f"The motors never moved. {advice}"]
    elif timeline.travel[-1] < 30:
        reasons = [f"The log is too short. {advice}"]
    else:
        reasons = [f"{each.device.name} is no evidence: {each.reason}." for each in unused]
        reasons.append(
            "No channel shows the motion. Record a sensor of the world, such as a lidar."
        )
    return judged(
        _listing(model, unused), Evidence(timeline.driven, covariance, twist, (), tuple(reasons))
    )

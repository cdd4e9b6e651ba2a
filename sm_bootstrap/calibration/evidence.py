"""The evidence behind a finished calibration, gathered again from its log."""

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.references import Comparison, change_to, present_odometry
from sm_bootstrap.calibration.selection import simplest
from sm_bootstrap.calibration.sensors.survey import survey
from sm_bootstrap.calibration.solver import solve
from sm_bootstrap.calibration.starts import problem_of
from sm_bootstrap.calibration.stretches import without_misfits
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import silent, small_algebra


@small_algebra()
def evidence(chain: Chain, model: Model) -> Comparison | None:
    """None where no sensor measured the motion itself."""
    used = {name for name, fit in model.sensors.items() if fit.used and fit.kind != "channels"}
    if model.group != "SE2" or not used:
        return None
    timeline, settings = Timeline(chain), model.settings
    found = survey(
        timeline, True, settings.get("uninterpreted", False), settings.get("trust", ()), silent
    )
    if not (terms := [term for term in found.terms if term.device.name in used]):
        return None
    problem = without_misfits(simplest(solve(problem_of(timeline, terms)))[0])[0].problem
    return Comparison.of(problem, change_to(model, problem), *present_odometry(problem))

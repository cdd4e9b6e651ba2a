"""From a log to how the robot moves."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.conclusion import conclude
from sm_bootstrap.calibration.sensors.survey import survey
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.chain import Chain, join
from sm_bootstrap.common import Progress, silent, small_algebra
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2

GROUPS = ("auto", "SE2", "SE3")


@small_algebra()
def calibrate(
    log: Chain | Sequence[Chain],
    group: str = "auto",
    *,
    uninterpreted: bool = False,
    trust: str | Collection[str] = (),
    progress: Progress = silent,
) -> Model:
    """Find the group that a robot moves on, and the matrix from its inputs to its motion.

    ``log`` is one chain, or several of the same robot. A log that does not determine the answer
    gives a model that says so. ``uninterpreted`` uses nothing that the sensors declare. ``trust``
    names sensors to believe even if they follow the motors exactly, as a simulator's do.
    """
    if group not in GROUPS:
        raise InputError(f"unknown group {group!r}; choose from {', '.join(GROUPS)}")
    chain, trust = join(log), [trust] if isinstance(trust, str) else list(trust)
    timeline = Timeline(chain)
    planar = group != "SE3" and set(chain.input_axes.values()) <= set(SE2.axes)

    found = survey(timeline, planar, uninterpreted, trust, progress)
    model = conclude(timeline, found, "SE2" if planar else "SE3")
    # The costly searches run only where the sensors that measure motion leave something open.
    if model.verdict != "determined" and found.add_sonars(timeline, planar, progress):
        model = conclude(timeline, found, "SE2")
    if model.verdict != "determined" and (
        within := found.add_revisits(timeline, model, group, progress)
    ):
        model = conclude(timeline, found, within)

    settings = {"group": group, "uninterpreted": uninterpreted} | (
        {"trust": trust} if trust else {}
    )
    return replace(model, notes=chain.notes + model.notes, settings=settings, sources=chain.sources)

"""A calibration, its report and every file that it supports, in one folder."""

from pathlib import Path

from sm_bootstrap.bootstrap.calibration_file import save_calibration
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.evidence import evidence
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Progress, silent
from sm_bootstrap.export.folder import Export, Outcome
from sm_bootstrap.export.names import CALIBRATION, REPORT
from sm_bootstrap.export.ros2_control import Current
from sm_bootstrap.logs.topics.frames import Frames
from sm_bootstrap.report.calibration import write_report
from sm_bootstrap.report.page import Bullets, Section


def write_bundle(
    folder: Path,
    model: Model,
    chain: Chain,
    current: Current | None = None,
    frames: Frames | None = None,
    description: str = "",
    progress: Progress = silent,
) -> list[Outcome]:
    """Gives what became of each of the robot's files."""
    save_calibration(model, folder / CALIBRATION)
    progress("exporting", 0.8)
    found = evidence(chain, model)
    outcomes = Export(model, chain, found, current, frames or Frames(), description).write(folder)
    files = Section("Files for the robot", [Bullets([*map(str, outcomes)])])
    write_report(folder / REPORT, model, chain, comparison=found, extra=[files], progress=progress)
    return outcomes

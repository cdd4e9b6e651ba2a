"""``sm-bootstrap calibrate``: from logs to a model, and the files that hold it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from sm_bootstrap.cli.log_options import log_options
from sm_bootstrap.cli.output import finish_with_model, json_option, progress_bar, remark
from sm_bootstrap.cli.paths import OUTPUT, check_outputs, force_option, make_folder
from sm_bootstrap.errors import InputError
from sm_bootstrap.export.names import CALIBRATION, CONTENTS, FILES, REPORT

if TYPE_CHECKING:
    from sm_bootstrap.bootstrap.model import Model
    from sm_bootstrap.chain import Chain
    from sm_bootstrap.common import Progress
    from sm_bootstrap.export.folder import Outcome
    from sm_bootstrap.export.ros2_control import Current

#: Each option's kind of file, and its help.
_FILES = {
    "output": ("calibration", "Save the calibration as YAML."),
    "report": ("report", "Draw the result on one HTML page."),
    "picture": ("picture", "Draw the fold before and after as a PNG."),
    "ros2_control": (
        "ros2_control file",
        "Write the drive controller's parameters.",
    ),
    "trajectory": ("trajectory", "Write the dead-reckoned path in TUM format."),
    "corrected_trajectory": ("trajectory", "Write the path after drift correction, in TUM format."),
}
#: The reader's first notes name the inputs and the sensors that it chose.
_NOTES_SHOWN = 2


def _file_options(command: Any) -> Any:
    for name, (_, text) in reversed(_FILES.items()):
        flags = ["-o"] * (name == "output") + [f"--{name.replace('_', '-')}"]
        command = click.option(*flags, type=OUTPUT, help=text)(command)
    return command


def _metres(flag: str, text: str) -> Any:
    return click.option(flag, type=float, metavar="METRES", help=text)


@click.command("calibrate")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=Path)
@json_option
@_file_options
@click.option(
    "--export",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write every file that the result supports: controller, mounts, noise and report.",
)
@click.option(
    "--controller",
    type=Path,
    metavar="CURRENT.yaml",
    help="The controller's parameters as they were while recording. A copy is corrected.",
)
@click.option(
    "--urdf", type=Path, metavar="FILE", help="The robot's description, if the log has none."
)
@force_option
@click.option("-v", "--verbose", is_flag=True, help="Show every note on how the log was read.")
@_metres("--track", "Fix the scale: left wheels to right wheels, or across an omni base.")
@_metres("--wheelbase", "Front axle to rear: alone if steered, with --track on mecanum.")
@_metres("--wheel-radius", "Fix the scale: the mean radius of the driven wheels.")
@click.option(
    "--moves",
    type=(str, float),
    metavar="INPUT METRES",
    help="Fix the scale: how far one unit of INPUT moves the robot.",
)
@click.option(
    "--ticks-per-turn", type=float, help="Units of input per wheel turn, if they are not radians."
)
@click.option("--turns-left", metavar="INPUT", help="Fix the mirror: positive INPUT turns left.")
@click.option("--drives-forward", metavar="INPUT", help="Fix the front: positive INPUT goes ahead.")
@click.option(
    "--wheels", type=click.Choice(["mecanum", "omni"]), help="The kind, if there are four."
)
@click.option(
    "--group",
    type=click.Choice(["auto", "SE2", "SE3"], case_sensitive=False),
    default="auto",
    help="Where the robot moves: SE2 is the plane and SE3 is space. Default: found from the log.",
)
@click.option(
    "--uninterpreted", is_flag=True, help="Use nothing that the sensors declare, only numbers."
)
@click.option(
    "--trust",
    multiple=True,
    metavar="SENSOR",
    help="Believe a sensor that follows the motors exactly, as a simulator's true pose does.",
)
@log_options
def command(
    logs: tuple[Path, ...],
    as_json: bool,
    export: Path | None,
    controller: Path | None,
    urdf: Path | None,
    force: bool,
    verbose: bool,
    group: str,
    uninterpreted: bool,
    trust: tuple[str, ...],
    log_options: dict[str, Any],
    **options: Any,
) -> None:
    """Find how a robot moves from its logs.

    Each LOG is a CSV file, a ROS 1 bag or a ROS 2 bag. Several logs of one robot are calibrated
    together. The exit status is 3 if they do not determine the whole answer.

    \b
    Examples:
      sm-bootstrap calibrate my_bag/ --report robot.html -o robot.yaml
      sm-bootstrap calibrate my_bag/ --export calibrated/ --controller controllers.yaml
      sm-bootstrap calibrate walk.csv --track 0.3 --turns-left u_right --ros2-control base.yaml
      sm-bootstrap calibrate ticks.csv --inputs left,right --input-kind cumulative --sensors 'ir_*'
    """
    files = {name: path for name in _FILES if (path := options.pop(name))}
    outputs = [(_FILES[name][0], path) for name, path in files.items()]
    if controller and not (export or "ros2_control" in files):
        raise InputError("--controller needs --export DIR or --ros2-control FILE for its copy")
    if urdf and not export:
        raise InputError("--urdf needs --export DIR for its copy")
    if export:
        make_folder(export)
        outputs += [("calibration", export / CALIBRATION), ("report", export / REPORT)]
        outputs += [("exported file", export / name) for name in (*FILES, CONTENTS)]
    check_outputs(outputs, force, logs, (controller, urdf))

    from sm_bootstrap.bootstrap.units import Measurements
    from sm_bootstrap.calibration.calibrate import calibrate
    from sm_bootstrap.chain import join
    from sm_bootstrap.logs.load import load_log

    measurements, (current, description) = Measurements(**options), _setup(controller, urdf)
    with progress_bar("Reading") as progress:
        chain = join([load_log(path, **log_options) for path in logs])
        measurements.check_names(chain.input_names, chain.steering_name)
        model = calibrate(chain, group, uninterpreted=uninterpreted, trust=trust, progress=progress)
        model = measurements.apply(replace(model, settings={**log_options, **model.settings}))
        if "output" in files and not force and _holds_better(files["output"], model):
            kept = files.pop("output")
            remark(f"warning: {kept} was kept, as its verdict is better; --force replaces it")
        noted = _write(files, model, chain, progress)
        outcomes: list[Outcome] = []
        if export and not force and _holds_better(export / CALIBRATION, model):
            remark(f"warning: {export} was kept, as its verdict is better; --force replaces it")
        elif export:
            from sm_bootstrap.logs.load import load_frames
            from sm_bootstrap.report.bundle import write_bundle

            frames = load_frames(logs[0], **log_options)
            outcomes = write_bundle(export, model, chain, current, frames, description, progress)
    steps, refusal = _next_steps(model, export, outcomes), None
    if "ros2_control" in files:
        try:
            steps = [
                *(steps if export else ()),
                _export(model, chain, current, files["ros2_control"]),
            ]
        except InputError as error:
            steps, refusal = steps if export else [], f"no ros2_control file was written: {error}"
    # A weak log is no bad input, and its exit status is 3.
    if refusal and model.verdict != "determined":
        remark(f"warning: {refusal}")
    hidden = () if verbose else chain.notes[_NOTES_SHOWN:]
    finish_with_model(noted, as_json, steps, hidden, **{"export": outcomes} if export else {})
    if refusal:
        raise InputError(refusal)


def _setup(controller: Path | None, urdf: Path | None) -> tuple[Current | None, str]:
    """The user's own files, read before the search so that a mistake in one costs no time."""
    if not (controller or urdf):
        return None, ""
    from sm_bootstrap.export.ros2_control import Current
    from sm_bootstrap.export.urdf import read_urdf

    return Current.load(controller) if controller else None, read_urdf(urdf) if urdf else ""


def _next_steps(model: Model, export: Path | None, outcomes: list[Outcome]) -> list[str]:
    from sm_bootstrap.bootstrap.units import twist_axes

    if outcomes:
        return [f"{export} holds {CALIBRATION} and {REPORT}.", *map(str, outcomes)]
    if export or model.verdict != "determined" or model.group != "SE2":
        return []
    own = "needs" if twist_axes(model) else "takes"
    return [
        "--export DIR writes the files for the robot, and a report of the evidence. It "
        f"{own} --controller CURRENT.yaml to correct your controller's file."
    ]


def _holds_better(path: Path, model: Model) -> bool:
    from sm_bootstrap.bootstrap.calibration_file import load_calibration
    from sm_bootstrap.bootstrap.model import Verdict

    rank, earlier = get_args(Verdict).index, "determined"
    if not path.exists() or not path.stat().st_size:
        return False
    # One that cannot be read may be a later release's, and as good as any.
    with suppress(InputError):
        earlier = load_calibration(path).verdict
    return rank(earlier) < rank(model.verdict)


def _write(files: dict[str, Path], model: Model, chain: Chain, progress: Progress) -> Model:
    """Write the files that any verdict allows. The model comes back with a note on its drift."""
    from sm_bootstrap.bootstrap.calibration_file import save_calibration
    from sm_bootstrap.report.tum import write_trajectory

    if "output" in files:
        save_calibration(model, files["output"])
    if "trajectory" in files:
        write_trajectory(files["trajectory"], chain, model.parent, model.trajectory(chain))
    if "picture" in files:
        from sm_bootstrap.report.folds import write_picture

        write_picture(files["picture"], model, chain)
    correction = None
    if "corrected_trajectory" in files:
        from sm_bootstrap.slam.charting import corrected

        correction = corrected(chain, model, progress)
        write_trajectory(files["corrected_trajectory"], chain, model.parent, correction.poses)
    if "report" in files:
        from sm_bootstrap.report.calibration import write_report

        write_report(files["report"], model, chain, correction=correction, progress=progress)
    return model.noted(correction.summary) if correction else model


def _export(model: Model, chain: Chain, current: Current | None, path: Path) -> str:
    from sm_bootstrap.export.ros2_control import controller_file

    document = controller_file(model, current, chain)
    document.save(path)
    return " ".join([f"{path} has the parameters of {document.node}.", *document.remarks])

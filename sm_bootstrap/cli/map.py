"""``sm-bootstrap map``: from logs to an occupancy map that Nav2 can load."""

from pathlib import Path
from typing import Any

import click

from sm_bootstrap.cli.log_options import log_options
from sm_bootstrap.cli.output import finish_with_model, json_option, print_json, progress_bar, remark
from sm_bootstrap.cli.paths import OUTPUT, check_outputs, force_option
from sm_bootstrap.errors import InputError


@click.command("map")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=Path)
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    required=True,
    metavar="NAME.yaml",
    help="Nav2's map. NAME.pgm, and NAME.json for the pilot, are written beside it.",
)
@click.option("--calibration", type=Path, metavar="FILE", help="Default: calibrate from the logs.")
@click.option("--resolution", default=0.05, metavar="METRES", help="Of a cell. Default: 0.05.")
@click.option("--trajectory", type=OUTPUT, help="Write the path on the map, in TUM format.")
@json_option
@force_option
@log_options
def command(
    logs: tuple[Path, ...],
    output: Path,
    calibration: Path | None,
    resolution: float,
    trajectory: Path | None,
    as_json: bool,
    force: bool,
    log_options: dict[str, Any],
) -> None:
    """Make an occupancy map from a robot's logs.

    Logs that recognise each other become one map. With a laser scanner it shows walls and free
    floor; with other sensors, the ground that was driven on. The exit status is 3 if the logs do
    not show how the robot moves.

    \b
    Examples:
      sm-bootstrap map my_bag/ -o office.yaml
      sm-bootstrap map monday/ tuesday/ --calibration robot.yaml -o office.yaml
    """
    if output.suffix not in (".yaml", ".yml"):
        raise InputError(f"the map's name must end in .yaml, and {output} does not")
    if not 0.001 <= resolution <= 10:
        raise InputError("--resolution must be from 0.001 to 10 metres")
    files = {"map": output, "image": output.with_suffix(".pgm"), "own": output.with_suffix(".json")}
    outputs = [*(("map", path) for path in files.values()), ("trajectory", trajectory)]
    check_outputs(outputs, force, logs, [calibration])

    from sm_bootstrap.bootstrap.calibration_file import load_calibration
    from sm_bootstrap.calibration.calibrate import calibrate
    from sm_bootstrap.chain import join
    from sm_bootstrap.logs.load import load_log
    from sm_bootstrap.navigation.map_file import save_map
    from sm_bootstrap.navigation.nav2 import save_nav2_map
    from sm_bootstrap.navigation.occupancy import FREE
    from sm_bootstrap.report.tum import write_trajectory
    from sm_bootstrap.slam.charting import map_log

    model = load_calibration(calibration) if calibration else None
    with progress_bar("Reading") as progress:
        chain = join([load_log(path, **log_options) for path in logs])
        model = model or calibrate(chain, progress=progress)
        if model.parent.space != 2:
            raise InputError("an occupancy map needs a robot that moves in the plane")
        mapped = (
            None if model.verdict == "undetermined" else map_log(chain, model, resolution, progress)
        )
    if mapped is None:
        remark("No map was written, as the logs do not show how the robot moves.")
        return finish_with_model(model, as_json)
    chart, correction = mapped
    if not chart.metric:
        raise InputError(
            "a map needs metres, and nothing fixes the scale: declare the scanner with --scan and "
            "--scan-angles, or give a --calibration that was made with --track or --wheel-radius"
        )
    grid = chart.grid(resolution)
    save_map(chart, files["own"])
    save_nav2_map(grid, output)
    if trajectory:
        write_trajectory(trajectory, chain, model.parent, correction.poses)

    doubts = {
        "The ranges and the wheels agree on a unit, which is taken to be the metre.": (
            model.scale == "assumed"
        ),
        "Nothing tells left from right, so the map may be a mirror image.": model.mirror
        == "assumed",
        "Without a scanner, the map shows only the ground that was driven on.": not chart.floor,
        f"{len(chart.others)} more part(s) of the logs found no place on this map, and are kept "
        f"only in {files['own'].name}.": bool(chart.others),
    }
    notes = [correction.summary, *(note for note, holds in doubts.items() if holds)]
    height, width = grid.cells.shape
    free = float((grid.cells == FREE).sum()) * resolution**2
    if as_json:
        size = {"width": width, "height": height, "resolution": resolution, "origin": grid.origin}
        facts = {"free_area": free, "loops": correction.loops, "verdict": model.verdict}
        print_json(
            {name: str(path) for name, path in files.items()} | size | facts | {"notes": notes}
        )
    else:
        extent = f"{width * resolution:.1f} by {height * resolution:.1f} m"
        click.echo(
            "\n".join([f"Wrote {output}: {extent}, with {free:.1f} m² of free floor.", *notes])
        )

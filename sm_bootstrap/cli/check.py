"""``sm-bootstrap check``: whether calibrations still hold on new logs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sm_bootstrap.cli.log_options import log_options
from sm_bootstrap.cli.output import NOT_DETERMINED, json_option, print_json, progress_bar
from sm_bootstrap.errors import InputError

if TYPE_CHECKING:
    from sm_bootstrap.bootstrap.model import Model


@click.command("check")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=Path)
@click.option(
    "--calibration",
    "calibrations",
    required=True,
    multiple=True,
    type=Path,
    metavar="FILE",
    help="A saved calibration: one for all logs, or one for each, in their order.",
)
@json_option
@click.option("--jobs", type=click.IntRange(1), help="How many processes. Default: one per core.")
@click.option("--scheduler", metavar="ADDRESS", help="Check the logs on this Dask cluster.")
@log_options
def command(
    logs: tuple[Path, ...],
    calibrations: tuple[Path, ...],
    as_json: bool,
    jobs: int | None,
    scheduler: str | None,
    log_options: dict[str, Any],
) -> None:
    """Say whether a calibration still holds, and what has changed if not.

    Each LOG is checked alone, and read with the options that the calibration was made with. The
    exit status is 0 if it holds on all, 2 if a log cannot be read, and else 3.

    \b
    Examples:
      sm-bootstrap check today/ --calibration robot.yaml
      sm-bootstrap check night/*.mcap --calibration robot.yaml --json
      sm-bootstrap check a/ b/ --calibration a.yaml --calibration b.yaml
    """
    from sm_bootstrap.experiments.jobs import run_jobs
    from sm_bootstrap.report.check_text import check_summary

    if len(calibrations) not in (1, len(logs)):
        raise InputError(f"give --calibration once, or once for each of the {len(logs)} logs")
    models = {path: _usable(path) for path in calibrations}
    pairs = list(zip(logs, calibrations * len(logs), strict=False))
    work = [(_checked, (log.absolute(), models[saved], log_options)) for log, saved in pairs]
    with progress_bar("Checking") as progress:
        found = run_jobs(work, workers=jobs, scheduler=scheduler, progress=progress)
    results = [
        {"log": str(log), "calibration": str(saved), **result}
        for (log, saved), result in zip(pairs, found, strict=True)
    ]
    unread = [result["reasons"][0] for result in results if result["status"] == "error"]
    holds = all(result["holds"] for result in results)
    if len(unread) < len(results):
        if as_json:
            print_json({"holds": holds, "logs": results})
        else:
            click.echo("\n\n".join(map(check_summary, results)))
    if unread:
        raise InputError(unread[0] + f" (and {len(unread) - 1} more logs)" * (len(unread) > 1))
    if not holds:
        raise click.exceptions.Exit(NOT_DETERMINED)


def _usable(path: Path) -> Model:
    from sm_bootstrap.bootstrap.calibration_file import load_calibration

    model = load_calibration(path)
    if model.verdict == "undetermined":
        raise InputError(f"{path}: it is undetermined, so there is nothing to check")
    return model


def _checked(log: Path, saved: Model, given: dict[str, Any]) -> dict[str, Any]:
    """One log's result. A log that cannot be read does not keep the others from being checked."""
    from dataclasses import fields

    from sm_bootstrap.bootstrap.records import plain
    from sm_bootstrap.calibration.check import Check, check
    from sm_bootstrap.logs.load import load_log
    from sm_bootstrap.logs.options import LogOptions

    kept = {field.name for field in fields(LogOptions)} - {"start", "end"}
    options = {name: value for name, value in saved.settings.items() if name in kept}
    try:
        result = check(load_log(log, **options | given), saved)
    except InputError as error:
        cause = str(error) if str(error).startswith(str(log)) else f"{log}: {error}"
        return plain(Check("unknown", reasons=(cause,))) | {"status": "error", "holds": False}
    return plain(result) | {"holds": result.holds}

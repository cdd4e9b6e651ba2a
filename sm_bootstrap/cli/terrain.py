"""``sm-bootstrap terrain``"""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sm_bootstrap.cli.log_options import log_options
from sm_bootstrap.cli.output import json_option, print_json, print_table, progress_bar
from sm_bootstrap.cli.paths import OUTPUT, check_outputs, force_option
from sm_bootstrap.errors import InputError

if TYPE_CHECKING:
    from sm_bootstrap.terrain.recogniser import Recogniser, Stretch

_WINDOW = 1.7


@click.command("terrain")
@click.argument("logs", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--learn",
    "lessons",
    multiple=True,
    metavar="GROUND=LOG",
    help="A log, or a folder of logs, on one ground; or a folder with a folder for each ground. "
    "Repeatable.",
)
@click.option("--model", type=click.Path(path_type=Path), help="Use the grounds that -o saved.")
@click.option("--grounds", "count", type=int, help="How many grounds unlabelled logs hold.")
@click.option("--window", type=float, help=f"Seconds to tell a ground by. Default: {_WINDOW}.")
@click.option("--yaw-rate", metavar="CHANNEL", help="Learn turn gains from this gyro, in rad/s.")
@click.option("-o", "--output", type=OUTPUT, metavar="FILE.json", help="Save what is learned.")
@click.option("--report", type=OUTPUT, metavar="FILE.html", help="Draw what was found.")
@force_option
@json_option
@log_options
def command(
    logs: tuple[Path, ...],
    lessons: tuple[str, ...],
    model: Path | None,
    count: int | None,
    window: float | None,
    yaw_rate: str | None,
    output: Path | None,
    report: Path | None,
    force: bool,
    as_json: bool,
    log_options: dict[str, Any],
) -> None:
    """Learn grounds from labelled logs, and name them in LOGS.

    With neither --learn nor --model, the grounds are found by clustering LOGS.

    \b
    Examples:
      sm-bootstrap terrain --learn snow=snow.csv --learn ice=ice_bag -o grounds.json
      sm-bootstrap terrain --model grounds.json drive.csv
      sm-bootstrap terrain drive.csv --grounds 3
    """
    import sm_bootstrap
    from sm_bootstrap.terrain.folders import logs_at

    if not logs and not lessons and not model:
        raise InputError("give logs to cluster, or --learn GROUND=LOG for each ground")
    if model and (lessons or (count, window, yaw_rate) != (None,) * 3):
        raise InputError(
            "--model is learned already: drop --learn, --grounds, --window, --yaw-rate"
        )
    if lessons and count is not None:
        raise InputError("--grounds is for logs without labels, so it does not go with --learn")
    if yaw_rate and not lessons:
        raise InputError("turn gains are learned from labelled logs, so --yaw-rate needs --learn")
    labelled, paths = _labelled(lessons), [path for log in logs for path in logs_at(log)]
    read = [*paths, *(path for own in labelled.values() for path in own)]
    check_outputs([("terrain file", output), ("report", report)], force, read, [model])
    window = _WINDOW if window is None else window

    with progress_bar("reading") as progress:
        chains = [sm_bootstrap.load_log(path, **log_options) for path in paths]
        if model:
            recogniser = sm_bootstrap.load_terrain(model)
        elif labelled:
            examples = {
                ground: [sm_bootstrap.load_log(path, **log_options) for path in own]
                for ground, own in labelled.items()
            }
            recogniser = sm_bootstrap.learn_terrain(
                examples, window, yaw_rate=yaw_rate, progress=progress
            )
        else:
            recogniser = sm_bootstrap.cluster_terrain(chains, window, count, progress=progress)
        if output:
            sm_bootstrap.save_terrain(recogniser, output)
        found = {str(p): recogniser.stretches(c) for p, c in zip(paths, chains, strict=True)}
    if report:
        from sm_bootstrap.report.terrain import write_terrain_page

        write_terrain_page(report, recogniser, found)
    (_print_record if as_json else _print_tables)(recogniser, found)


def _labelled(lessons: tuple[str, ...]) -> dict[str, list[Path]]:
    from sm_bootstrap.terrain.folders import labelled_logs, logs_at

    labelled: dict[str, list[Path]] = {}
    for lesson in lessons:
        ground, _, path = lesson.partition("=")
        if Path(lesson).is_dir():
            given = labelled_logs(Path(lesson))
        elif path:
            given = {ground: logs_at(Path(path).expanduser())}
        else:
            raise InputError(f"--learn takes GROUND=LOG or a folder of grounds, not {lesson!r}")
        for ground, paths in given.items():
            labelled.setdefault(ground, []).extend(paths)
    return labelled


def _shares(stretches: list[Stretch]) -> dict[str, float]:
    """Of a log's windows, most first."""
    counts: Counter[str] = Counter()
    for stretch in stretches:
        counts[stretch.ground] += stretch.windows
    return {ground: count / counts.total() for ground, count in counts.most_common()}


def _print_record(recogniser: Recogniser, found: dict[str, list[Stretch]]) -> None:
    windows, turning = recogniser.windows, recogniser.turning
    logs = [
        {"log": log, "shares": _shares(own), "stretches": [each._asdict() for each in own]}
        for log, own in found.items()
    ]
    print_json(
        {
            "grounds": recogniser.grounds,
            "window": windows.seconds,
            "inputs": windows.inputs,
            "channels": windows.channels,
            "confusion": recogniser.confusion,
            "turn_gains": turning and turning.gains,
            "turn_drift": turning and turning.drift,
            "logs": logs,
        }
    )


def _print_tables(recogniser: Recogniser, found: dict[str, list[Stretch]]) -> None:
    from sm_bootstrap.report.terrain import ground_table

    print_table(*ground_table(recogniser))
    if found:
        click.echo()
        rows = (
            (
                log,
                ", ".join(
                    f"{name} {share:.0%}" for name, share in _shares(own).items() if share >= 0.005
                ),
            )
            for log, own in found.items()
        )
        print_table(("log", "grounds"), rows)

"""``sm-bootstrap inspect``"""

from pathlib import Path
from typing import Any

import click

from sm_bootstrap.cli.log_options import log_options
from sm_bootstrap.cli.output import json_option, print_json, progress_bar, remark
from sm_bootstrap.cli.paths import OUTPUT, check_outputs, force_option
from sm_bootstrap.errors import InputError

#: A wide CSV file has a column for every beam.
_MOST_ENTRIES = 40


@click.command("inspect")
@click.argument("log", type=click.Path(path_type=Path))
@click.option("--report", type=OUTPUT, metavar="FILE.html", help="Draw what was found.")
@click.option("--uninterpreted", is_flag=True, help="Ignore the geometry that a scan declares.")
@force_option
@json_option
@log_options
def command(
    log: Path,
    report: Path | None,
    force: bool,
    uninterpreted: bool,
    as_json: bool,
    log_options: dict[str, Any],
) -> None:
    """Show what is in a log, and the structure of its sensors.

    \b
    Examples:
      sm-bootstrap inspect my_bag
      sm-bootstrap simulate --sensor pierce_kuipers -o walk.csv
      sm-bootstrap inspect walk.csv --report sensors.html
    """
    from sm_bootstrap.logs.load import list_contents, load_log
    from sm_bootstrap.report.structure_text import Listing, structure_record, structure_summary
    from sm_bootstrap.sensing.structure import inspect

    check_outputs([("report", report)], force, [log])
    entries = list_contents(log, **log_options)
    contents = Listing("Contents:", ("name", "type", "count", "per second", "use"), _rows(entries))
    try:
        with progress_bar("reading") as progress:
            chain = load_log(log, **log_options)
            structure = inspect(chain, uninterpreted=uninterpreted, progress=progress)
    except InputError:
        # The contents are what the user needs in order to choose options that work.
        if not as_json:
            click.echo(str(contents))
        raise

    if report:
        from sm_bootstrap.report.page import Bullets, Section, write_page
        from sm_bootstrap.report.structure import blocks, structure_sections

        first = Section("Log", [*blocks(contents), Bullets(chain.notes)])
        write_page(report, f"The sensors in {log.name}", [first, *structure_sections(structure)])
    if as_json:
        about = {
            "rows": len(chain),
            "contents": [entry._asdict() for entry in entries],
            "notes": chain.notes,
        }
        print_json(structure_record(structure) | about)
        return
    for note in chain.notes:
        remark(note)
    click.echo(f"{contents}\n\n{structure_summary(structure)}")


def _rows(entries: list[Any]) -> list[tuple[object, ...]]:
    """A row per entry. In a long list, a run of like entries shares one."""
    from itertools import groupby

    runs = [[entry] for entry in entries]
    if len(entries) > _MOST_ENTRIES:
        alike = groupby(
            entries, lambda entry: (entry.kind, entry.role, entry.name.rstrip("0123456789"))
        )
        runs = [list(run) for _, run in alike]
    return [
        (
            f"{first.name} ... {rest[-1].name} ({1 + len(rest)})" if rest else first.name,
            first.kind,
            first.count,
            f"{first.rate:.3g}" if first.rate else "",
            first.role,
        )
        for first, *rest in runs
    ]

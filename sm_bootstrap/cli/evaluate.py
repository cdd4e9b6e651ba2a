"""``sm-bootstrap evaluate``"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from sm_bootstrap.cli.output import json_option, print_json, print_table, progress_bar, remark
from sm_bootstrap.cli.paths import check_results_folder, force_option


@click.command("evaluate")
@click.argument("name", required=False)
@click.option("--quick", is_flag=True, help="Fewer seeds and conditions, in under a minute.")
@force_option
@json_option
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for tables and pictures. Default: results/NAME, or results/NAME-quick.",
)
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    envvar="SM_BOOTSTRAP_DATA",
    help="The folder of recordings. Default: $SM_BOOTSTRAP_DATA.",
)
@click.option("--seeds", "seed_count", type=click.IntRange(1, 10_000), help="How many seeds.")
@click.option("--first-seed", type=click.IntRange(0), help="Start there, not at the usual seed.")
@click.option("--jobs", type=click.IntRange(1), help="How many processes. Default: one per core.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on this Dask cluster.")
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A YAML file to use in place of a scenario's own.",
)
def command(
    name: str | None, as_json: bool, output: Path | None, force: bool, **options: Any
) -> None:
    """Run a published scenario or a benchmark; with no NAME, list them.

    An interrupted run carries on when it is started again with the same output folder.

    \b
    Examples:
      sm-bootstrap evaluate
      sm-bootstrap evaluate scenario-2 --quick
      sm-bootstrap evaluate scenario-5 --seeds 20 --scheduler tcp://127.0.0.1:8786
    """
    from sm_bootstrap.experiments.harness import Evaluation, benchmark_named, benchmarks, evaluate

    if name is None:
        if as_json:
            print_json({"benchmarks": benchmarks()})
        else:
            click.echo("\n".join(f"{key:19} {text}" for key, text in benchmarks().items()))
        return
    name = benchmark_named(name)
    output = output or Path("results", name + ("-quick" if options["quick"] else ""))
    check_results_folder(output, force)
    with progress_bar(name) as progress:
        record = evaluate(name, Evaluation(output, progress=progress, **options))
    if as_json:
        print_json(record)
    else:
        _show(record["results"])
    remark(f"The results are in {output}.")


def _show(results: Mapping[str, Any]) -> None:
    """Print each list of records as a table of its own, and then all other figures as one."""
    figures = []
    for name, value in _leaves(results):
        if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
            columns = list(dict.fromkeys(key for row in value for key in row))
            click.echo(f"{name}:")
            print_table(columns, ([_text(row.get(key)) for key in columns] for row in value))
            click.echo()
        else:
            figures.append((name, _text(value)))
    if figures:
        print_table(("figure", "value"), figures)


def _leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"
    return "-" if value is None else str(value)

"""``sm-bootstrap classify``"""

from pathlib import Path
from typing import Any

import click

from sm_bootstrap.cli.log_options import log_options
from sm_bootstrap.cli.output import json_option, print_json, print_table, progress_bar, remark
from sm_bootstrap.errors import InputError


@click.command("classify")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--hypotheses",
    metavar="SET_OR_FILE",
    required=True,
    help="A published set, such as se2_holonomic_1, or a YAML file of matrices.",
)
@click.option(
    "--conflict",
    type=click.Choice(["predictive", "nw", "rbfn"]),
    default="predictive",
    show_default=True,
    help="nw and rbfn are the published conflicts.",
)
@click.option("--step", type=float, help="For nw and rbfn: the step. Default: the median control.")
@click.option(
    "--subsets",
    type=(int, float),
    metavar="N SHARE",
    help="For nw and rbfn: N repeats, each on that random share of every neighbourhood.",
)
@json_option
@log_options
def command(
    logs: tuple[Path, ...],
    hypotheses: str,
    conflict: str,
    step: float | None,
    subsets: tuple[int, float] | None,
    as_json: bool,
    log_options: dict[str, Any],
) -> None:
    """Pick the hypothesis that explains a log best.

    \b
    Examples:
      sm-bootstrap simulate --robot se2_holonomic_1:3 -o walk.csv
      sm-bootstrap classify walk.csv --hypotheses se2_holonomic_1
      sm-bootstrap classify walk.csv --hypotheses wirings.yaml --conflict nw
    """
    from sm_bootstrap.bootstrap.classifier import classify
    from sm_bootstrap.bootstrap.hypotheses import hypothesis_set
    from sm_bootstrap.chain import join
    from sm_bootstrap.logs.load import load_log
    from sm_bootstrap.mapping.published import Conflict

    if conflict == "predictive" and (step is not None or subsets):
        raise InputError("--step and --subsets need --conflict nw or rbfn")
    measure = Conflict(conflict, subsets=subsets) if subsets else conflict
    candidates = hypothesis_set(hypotheses)
    with progress_bar("reading") as progress:
        chain = join([load_log(log, **log_options) for log in logs])
        result = classify(chain, candidates, measure, step=step, progress=progress)
    for note in chain.notes:
        remark(note)
    if as_json:
        fields = ("best", "conflicts", "probabilities", "ties")
        record = {field: getattr(result, field) for field in fields}
        print_json(record | {"conflict": conflict, "names": [each.name for each in candidates]})
        return
    rows = [
        (
            f"{k} {candidates[k].name}",
            candidates[k].group.name,
            f"{result.conflicts[k]:.4g}",
            f"{result.probabilities[k]:.2f}",
        )
        for k in result.conflicts.argsort(kind="stable")
    ]
    print_table(("hypothesis", "group", "conflict", "probability"), rows)
    click.echo(f"\n{result}")

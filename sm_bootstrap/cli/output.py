"""What commands print. Results go to standard output; progress and remarks to standard error.

Only click is imported at the top, so a command may import this module at its own top level.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from sm_bootstrap.bootstrap.model import Model
    from sm_bootstrap.common import Progress

NOT_DETERMINED = 3

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object and nothing else."
)


def remark(text: str) -> None:
    """Tell the user something that is not part of the result."""
    click.echo(text, err=True)


def print_json(record: Mapping[str, Any]) -> None:
    """Print strict JSON: arrays become lists, and NaN and infinity become null."""
    from sm_bootstrap.bootstrap.records import plain

    click.echo(json.dumps(plain(record), allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from sm_bootstrap.report.text import table

    click.echo(table(header, rows))


def finish_with_model(
    model: Model, as_json: bool, steps: Sequence[str] = (), hidden: Sequence[str] = (), **extra: Any
) -> None:
    """Print a model, and exit 3 unless it is determined.

    Its JSON has the ``extra`` fields. Its text has the next ``steps``, and lacks ``hidden`` notes.
    """
    from sm_bootstrap.bootstrap.records import model_record
    from sm_bootstrap.report.text import summary

    if as_json:
        print_json(model_record(model) | extra)
    else:
        click.echo(summary(model, steps, hidden))
    if model.verdict != "determined":
        raise click.exceptions.Exit(NOT_DETERMINED)


@contextmanager
def progress_bar(title: str = "Working") -> Iterator[Progress]:
    """A progress callback that draws a bar on a terminal, and says so if Numba has to compile."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(title, total=None)

    def advance(stage: str, done: float) -> None:
        bar.update(task, description=stage, completed=done, total=1.0)

    with _compile_notice(), bar if console.is_terminal else nullcontext():
        yield advance


@contextmanager
def _compile_notice() -> Iterator[None]:
    from numba.core import event

    class Notice(event.Listener):
        def on_start(self, _: event.Event) -> None:
            _say_compiling()

        def on_end(self, _: event.Event) -> None:
            pass

    # Numba raises this event only for what it does not find in its cache.
    with event.install_listener("numba:compile", Notice()):
        yield


@cache
def _say_compiling() -> None:
    """Cached, so that it is said once however many loops are compiled."""
    print("Compiling for this machine. Later runs start at once.", file=sys.stderr)

"""The ``sm-bootstrap`` command, and how its errors end.

Subcommand NAME is the attribute ``command`` of the module ``cli.NAME``. Those modules import
nothing heavy at their top level, which keeps ``--help`` instant.
"""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from sm_bootstrap import __version__
from sm_bootstrap.errors import Cancelled, InputError

COMMANDS = (
    "demo",
    "calibrate",
    "check",
    "map",
    "inspect",
    "simulate",
    "classify",
    "terrain",
    "gaze",
    "evaluate",
    "robot",
)

BAD_INPUT = 2
INTERRUPTED = 130
#: The machine has run out of something, which is no bug.
_EXHAUSTED = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM)


@contextmanager
def _expected_errors() -> Iterator[None]:
    """End with one line on bad input and with none on Ctrl-C. A bug keeps its traceback."""
    try:
        yield
    except (InputError, click.ClickException) as error:
        _fail(error.format_message() if isinstance(error, click.ClickException) else str(error))
    except MemoryError:
        _fail("out of memory")
    except OSError as error:
        if error.errno not in _EXHAUSTED:
            raise
        try:
            sys.stdout.flush()
        except OSError:
            # Python would try again as it ends, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        _fail(str(error.strerror))
    except (KeyboardInterrupt, Cancelled):
        raise click.exceptions.Exit(INTERRUPTED) from None


def _fail(cause: str) -> NoReturn:
    printable = "".join(c if c.isprintable() else " " for c in cause)
    with suppress(OSError):
        click.echo(f"error: {' '.join(printable.split())}", err=True)
    raise click.exceptions.Exit(BAD_INPUT) from None


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"{__package__}.{cmd_name}").command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            raise InputError(f"there is no command {args[0]!r}; choose from {', '.join(COMMANDS)}")
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _expected_errors():
            return super().parse_args(ctx, args or ["--help"])

    def invoke(self, ctx: click.Context) -> Any:
        with _expected_errors():
            return super().invoke(ctx)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="sm-bootstrap")
def main() -> None:
    """Find how a robot moves from its motor inputs and any sensor it has.

    \b
    Examples:
      sm-bootstrap demo                       watch a simulated robot find its kinematics
      sm-bootstrap simulate -o walk.csv       write a log to try things on
      sm-bootstrap calibrate walk.csv --report walk.html
      sm-bootstrap inspect my_bag/            see what a recording holds

    Exit status: 0 done; 2 bad input; 3 the log does not determine the whole answer.
    """

"""What the commands that start nodes share."""

import signal
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from sm_bootstrap.errors import InputError


def node_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option(
            "--params-file", type=click.Path(path_type=Path), help="A ROS parameter file."
        ),
        click.option(
            "--set",
            "assignments",
            metavar="NAME=VALUE",
            multiple=True,
            help="Set a parameter of every node that has it. The value is YAML.",
        ),
        click.option("--namespace", default="/sm_bootstrap", show_default=True),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def parameter_values(assignments: Sequence[str], **options: Any) -> dict[str, Any]:
    """The parameters that were given, by an option of their own or by ``--set``."""
    from sm_bootstrap.ros.parameter_file import parse_value

    values = {name: value for name, value in options.items() if value is not None}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {assignment!r}")
        values[name.strip()] = parse_value(text)
    return values


def prepare_for_nodes() -> None:
    """Refuse without ROS, and make every way of being told to end stop the nodes first."""
    if find_spec("rclpy") is None:
        raise InputError("this needs ROS 2: source its setup file, or install sm_bootstrap[ros]")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)

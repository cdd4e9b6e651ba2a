"""The options of every command that reads a log."""

import functools
from collections.abc import Callable
from typing import Any

import click

from sm_bootstrap.logs.options import INPUT_KINDS, METRES_PER_UNIT, SCAN_MOUNTS, flag

_NAMES = {"multiple": True, "metavar": "NAMES"}
_OPTIONS: dict[str, dict[str, Any]] = {
    "inputs": {**_NAMES, "help": "Motor columns or topics: 'left,right', 'wheel_*' or /odom."},
    "sensors": {**_NAMES, "help": "Sensor columns or topics, written like --inputs."},
    "time": {"metavar": "COLUMN", "help": "The time column; for a bag, 'header' or 'receive'."},
    "input_kind": {
        "type": click.Choice(INPUT_KINDS),
        "help": "What the inputs hold; pose is x, y and heading. Default: found from the data.",
    },
    "steering": {
        "metavar": "NAME",
        "help": "The column, joint or topic whose level changes what the other inputs do.",
    },
    "scan": {**_NAMES, "help": "The columns or topic that hold a scanner's beams."},
    "scan_angles": {
        "type": float,
        "nargs": 2,
        "metavar": "FIRST LAST",
        "help": "Declare a scan: its first and last beam's direction, in degrees anticlockwise.",
    },
    "scan_unit": {
        "type": click.Choice(tuple(METRES_PER_UNIT)),
        "help": "The unit of the scan's ranges. Default: m.",
    },
    "scan_mount": {
        "type": click.Choice(SCAN_MOUNTS),
        "help": "How the scanner is mounted, where the log does not say.",
    },
    "no_return": {
        "multiple": True,
        "metavar": "VALUE",
        "help": "A reading that means no return: 81.83, '<20' or '>8'.",
    },
    "start": {"type": float, "metavar": "SECONDS", "help": "Leave out the log before this time."},
    "end": {"type": float, "metavar": "SECONDS", "help": "Leave out the log after this time."},
    "msg": {
        "multiple": True,
        "metavar": "PATH",
        "help": "A .msg file, or a folder of them, for types that a bag does not define.",
    },
}


def log_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options. The command gets those that were given as one dict, ``log_options``."""

    @functools.wraps(command)
    def gathered(*args: Any, **kwargs: Any) -> Any:
        values = {name: kwargs.pop(name) for name in _OPTIONS}
        values = {name: value for name, value in values.items() if value not in (None, (), "")}
        given = {k: list(v) if isinstance(v, tuple) else v for k, v in values.items()}
        return command(*args, log_options=given, **kwargs)

    for name, settings in reversed(_OPTIONS.items()):
        click.option(flag(name), **settings)(gathered)
    return gathered

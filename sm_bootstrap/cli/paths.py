"""Checking where a command is to write, before it spends time on what to write."""

import os
from collections.abc import Iterable
from pathlib import Path

import click

from sm_bootstrap.errors import InputError

OUTPUT = click.Path(dir_okay=False, readable=False, path_type=Path)
_RECORDINGS = {".csv", ".bag", ".db3", ".mcap"}


def check_outputs(
    outputs: Iterable[str | Path | None],
    logs: Iterable[str | Path] = (),
    settings: Iterable[str | Path | None] = (),
) -> None:
    """Refuse a file that cannot be written, is named twice, or is read as a log or as settings."""
    read = [Path(os.path.realpath(log)) for log in logs]
    files = (Path(os.path.realpath(file)) for file in filter(None, settings))
    taken = {file: "it is also being read" for file in files if os.access(file, os.F_OK)}
    for output in filter(None, outputs):
        target = Path(os.path.realpath(output))
        try:
            cause = taken.get(target) or _obstacle(target, read)
        except OSError as error:
            cause = error.strerror
        if cause:
            raise InputError(f"cannot write {output}: {cause}")
        taken[target] = "it is named for two outputs"


def _obstacle(target: Path, logs: list[Path]) -> str | None:
    if not target.parent.is_dir():
        return "its folder does not exist"
    if not os.access(target.parent, os.W_OK):
        return "its folder is read-only"
    if not target.exists():
        return None
    if not target.is_file():
        return "it is not a regular file"
    if any(log.exists() and (target.samefile(log) or _in_bag(target, log)) for log in logs):
        return "it is part of a log being read"
    # In `-o *.csv` the shell hands us the first recording as the output, and only the rest as logs.
    if logs and (target.suffix.lower() in _RECORDINGS or _describes_a_bag(target)):
        return "it looks like a recording; remove it first if it is not"
    return None


def _describes_a_bag(target: Path) -> bool:
    return target.name == "metadata.yaml" and any(
        file.suffix in (".db3", ".mcap") for file in target.parent.iterdir()
    )


def _in_bag(target: Path, log: Path) -> bool:
    """A ROS 2 bag is a folder, and may be named by any file in it."""
    return target.name == "metadata.yaml" and target.parent in (log, log.parent)

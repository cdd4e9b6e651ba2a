"""The one rule on which files a command may replace, checked before it spends time on them.

A simulated log looks just like a robot's, and a path just like a motion capture's. So each output
is marked with its kind and checksum in an extended attribute, which leaves its format alone.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import click

from sm_bootstrap.errors import InputError

OUTPUT = click.Path(dir_okay=False, readable=False, path_type=Path)

force_option = click.option(
    "--force", is_flag=True, help="Replace a file even if it is no earlier output of that kind."
)

_MARK = "user.sm_bootstrap.output"
#: These kinds say in their text what they are, and so are known when a copy has lost its mark.
_SIGNATURES = {
    "calibration": rb"(?m)^format: sm_bootstrap calibration\r?$",
    "terrain file": rb'\A\{"format":"sm_bootstrap terrain"',
    "map": rb'\A((P5\n)?# A map by sm_bootstrap\n|\{"format":"sm_bootstrap map")',
    "report": rb"<footer>Made by sm_bootstrap ",
    "ros2_control file": rb"\A# Written by sm_bootstrap ",
    "exported file": rb"\A# Written by sm_bootstrap ",
}
_ENDS = 4096
_RESULTS = (".csv", ".png", ".json")


def check_outputs(
    outputs: Iterable[tuple[str, Path | None]],
    force: bool,
    logs: Iterable[str | Path] = (),
    settings: Iterable[str | Path | None] = (),
) -> None:
    """Refuse any of the ``(kind, path)`` that would lose something; mark those that get written.

    Not even ``force`` replaces a file that is named twice, or is read as a log or as settings.
    """
    read = [Path(os.path.realpath(log)) for log in logs]
    files = (Path(os.path.realpath(file)) for file in filter(None, settings))
    taken = {file: "it is also being read" for file in files if os.access(file, os.F_OK)}
    for kind, output in outputs:
        if output is None:
            continue
        target = Path(os.path.realpath(output))
        try:
            cause = taken.get(target) or _obstacle(target, read)
            cause = cause or (None if force else _loss(target, kind))
        except OSError as error:
            cause = error.strerror
        if cause:
            raise InputError(f"cannot write {output}: {cause}")
        taken[target] = "it is named for two outputs"
        _mark_when_written(target.parent, kind, target.name)


def make_folder(folder: Path) -> None:
    """Make a folder for outputs. It goes again if the command leaves it empty."""
    if folder.is_dir():
        return
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error

    @click.get_current_context().call_on_close
    def remove() -> None:
        with suppress(OSError):
            folder.rmdir()


def check_results_folder(folder: Path, force: bool) -> None:
    """The same rule, for a command that picks the names of its tables and pictures as it goes."""
    for name in () if force else sorted(_versions(folder, None)):
        if cause := _loss(folder / name, "result"):
            raise InputError(f"cannot write into {folder}, which holds {name}: {cause}")
    _mark_when_written(folder, "result", None)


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
    return None


def _in_bag(target: Path, log: Path) -> bool:
    """A ROS 2 bag is a folder, and may be named by any file in it."""
    stored = target.parent == log and {".db3", ".mcap"} & set(target.suffixes)
    return bool(stored) or (target.name == "metadata.yaml" and target.parent in (log, log.parent))


def _loss(target: Path, kind: str) -> str | None:
    if not target.exists():
        return None
    if not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        return "it is read-only; --force replaces it"
    if target.stat().st_size and not (_is_signed(target, kind) or _is_marked(target, kind)):
        return f"it is no {kind} as sm-bootstrap wrote it; --force replaces it"
    return None


def _is_signed(target: Path, kind: str) -> bool:
    with target.open("rb") as stream:
        head = stream.read(_ENDS)
        stream.seek(max(0, target.stat().st_size - _ENDS))
        return kind in _SIGNATURES and bool(re.search(_SIGNATURES[kind], head + stream.read()))


def _is_marked(target: Path, kind: str) -> bool:
    with suppress(OSError):
        return os.getxattr(target, _MARK) == _mark(target, kind)
    return False


def _mark(target: Path, kind: str) -> bytes:
    digest = sha256()
    with target.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return f"{kind} {digest.hexdigest()}".encode()


def _versions(folder: Path, name: str | None) -> dict[str, int]:
    """The inode of one file, or of every result. A file that is replaced gets another."""
    results = (file for file in folder.glob("*") if file.suffix in _RESULTS)
    files = [folder / name] if name else results
    return {file.name: file.stat().st_ino for file in files if file.is_file()}


def _mark_when_written(folder: Path, kind: str, name: str | None) -> None:
    before = _versions(folder, name)

    def mark() -> None:
        for written, _ in _versions(folder, name).items() - before.items():
            # On a file system without attributes, the next run asks for --force.
            with suppress(OSError):
                os.setxattr(folder / written, _MARK, _mark(folder / written, kind))

    click.get_current_context().call_on_close(mark)

"""The one way in for every recording: a CSV file, a ROS 1 bag or a ROS 2 bag becomes a chain."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from sm_bootstrap.chain import Chain, Source
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.csv_reader import read_csv
from sm_bootstrap.logs.options import LogOptions, listed


def load_log(path: str | Path, **options: Any) -> Chain:
    """Read a log. The options are the fields of ``LogOptions``; ``notes`` says what was chosen."""
    known = [field.name for field in fields(LogOptions)]
    if unknown := set(options) - set(known):
        raise InputError(f"there is no option {min(unknown)!r}; there are: {listed(known)}")
    settings = LogOptions(**options)
    with naming(path) as file:
        chain = read_csv(file, settings)
        return replace(chain, sources=(Source(str(path), _checksum([file])),))


@contextmanager
def naming(path: str | Path) -> Iterator[Path]:
    """Make every failure to read ``path`` one line that starts with its name."""
    try:
        file = Path(path)
        if file.exists() and not (file.is_file() or file.is_dir()):
            raise InputError("it is neither a regular file nor a folder")
        yield file
    except (InputError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(" ".join(f"{path}: {cause}".splitlines())) from error


def _checksum(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()

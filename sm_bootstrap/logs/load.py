"""The one way in for every recording: a CSV file, a ROS 1 bag or a ROS 2 bag becomes a chain."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sm_bootstrap.chain import Chain, Source
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.contents import Entry, bag_contents, csv_contents
from sm_bootstrap.logs.csv_reader import read_csv
from sm_bootstrap.logs.options import LogOptions, items, listed
from sm_bootstrap.logs.tidy import trimmed

if TYPE_CHECKING:
    from sm_bootstrap.logs.topics.frames import Frames

_BAG_SUFFIXES = (".bag", ".active", ".db3", ".mcap", ".zstd")


def load_log(path: str | Path, **options: Any) -> Chain:
    """Read a log. The options are the fields of ``LogOptions``; ``notes`` says what was chosen."""
    settings = _settings(options)
    with _naming(path) as file:
        if _is_bag(file):
            # Imported late: rosbags takes longer to import than a CSV file takes to read.
            from sm_bootstrap.logs.bags.reader import BagReader
            from sm_bootstrap.logs.bags.storage import Bag

            with Bag(file, items(settings.msg)) as bag:
                chain, files = BagReader(bag, settings).read(), bag.files
        else:
            chain, files = read_csv(file, settings), [file]
        chain = trimmed(chain, settings.start, settings.end)
        return replace(chain, sources=(Source(str(path), _checksum(files)),))


def list_contents(path: str | Path, **options: Any) -> list[Entry]:
    """Every topic or column of a log with its role, even if it has no usable input or sensor."""
    settings = _settings(options)
    with _naming(path) as file:
        return (bag_contents if _is_bag(file) else csv_contents)(file, settings)


def load_frames(path: str | Path, **options: Any) -> "Frames":
    """A bag's tree of frames, with its robot's description. A CSV file has none."""
    from sm_bootstrap.logs.topics.frames import Frames

    with _naming(path) as file:
        if not _is_bag(file):
            return Frames()
        from sm_bootstrap.logs.bags.poses import read_frames
        from sm_bootstrap.logs.bags.storage import Bag

        with Bag(file, items(_settings(options).msg)) as bag:
            return read_frames(bag)


def _settings(options: dict[str, Any]) -> LogOptions:
    known = [field.name for field in fields(LogOptions)]
    if unknown := set(options) - set(known):
        raise InputError(f"there is no option {min(unknown)!r}; there are: {listed(known)}")
    return LogOptions(**options)


def _is_bag(file: Path) -> bool:
    return file.is_dir() or file.suffix in _BAG_SUFFIXES or file.name == "metadata.yaml"


@contextmanager
def _naming(path: str | Path) -> Iterator[Path]:
    """Make every failure to read ``path`` one line that starts with its name."""
    try:
        file = Path(path)
        file.stat()
        if not (file.is_file() or file.is_dir()):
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

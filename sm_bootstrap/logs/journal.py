"""A CSV log that grows as the robot moves, and is whole up to its last line at every moment."""

import csv
import fcntl
import io
import os
import time
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs import details
from sm_bootstrap.logs.csv_writer import columns, header, text_rows
from sm_bootstrap.logs.table import LONGEST_LINE

#: Seconds between flushes to the disk itself. Killing the process loses nothing in any case.
_SYNC_EVERY = 1.0


class Journal:
    """Appends pieces of a chain to ``path``, after whatever an earlier run left there.

    A file that holds something else, has other columns or is being written by another process is
    left alone, and the rows go to ``NAME-2.csv``, ``NAME-3.csv`` and so on. ``path`` tells which.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = self._wanted = Path(path)
        self._file: BinaryIO | None = None
        self._layout: tuple[list[str], str] = [], ""
        self._segment = -1
        self._synced = 0.0

    def append(self, piece: Chain, starts_segment: bool = False) -> None:
        """Write the rows through to the operating system. They continue those written before."""
        # Every piece has these columns, so that the first blocked step needs no new header.
        piece = replace(
            piece,
            scheduled=piece.inputs if piece.scheduled is None else piece.scheduled,
            blocked=np.zeros(len(piece), bool) if piece.blocked is None else piece.blocked,
        )
        segments = piece.segment_of(np.arange(len(piece)))
        cell = details.encode_details(replace(piece, notes=()), always=True)
        blocks = columns(piece, segments)
        layout = header(blocks, True), cell
        try:
            if self._file is None or layout != self._layout:
                self.close()
                self._file, self._layout, starts_segment = self._open(layout), layout, True
            segments += self._segment + starts_segment  # in place, so also in the blocks
            is_new = self._file.tell() == 0
            rows = text_rows(blocks, cell if is_new else "")
            self._file.write(_lines([layout[0]] * is_new + list(rows)))
            self._file.flush()
            self._segment = int(segments[-1])
            if time.monotonic() - self._synced > _SYNC_EVERY:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            # Rows are missing now, so the next ones must start afresh in a new segment.
            self.close()
            raise InputError(f"cannot write {self.path}: {error.strerror}") from error

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(OSError):
                file.close()

    def _open(self, layout: tuple[list[str], str]) -> BinaryIO:
        wanted = self._wanted
        wanted.parent.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            self.path = wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted
            if self.path.exists() and not self.path.is_file():
                raise InputError(f"cannot write {self.path}: it is not a regular file")
            file = self.path.open("a+b")
            if _lock(file) and (segment := _resume(file, *layout)) is not None:
                self._segment = segment
                break
            file.close()
        return file


def _lines(rows: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _resume(file: BinaryIO, names: list[str], cell: str) -> int | None:
    """Go to the end of the last whole row and give its segment; None if the file is not ours."""
    size, head = file.seek(0, os.SEEK_END), _lines([names])
    if size == 0:
        return -1
    file.seek(0)
    ending = _lines([["", cell]])
    if file.read(len(head)) != head or not (first := file.readline()).endswith(ending):
        return None
    start = max(len(head), size - 2 * LONGEST_LINE)
    file.seek(start)
    tail = file.read()
    if tail.rpartition(b"\n")[2].count(b",") == len(names) - 1:
        tail += b"\n"  # all that the last row lacks
        file.write(b"\n")
    whole = tail[: tail.rfind(b"\n") + 1]
    row = first[: -len(ending)] if whole.endswith(ending) else whole[:-2]
    segment = row.rpartition(b",")[2]
    if not segment.isdigit():
        return None
    # A torn last line is no row. Left in place, it would run into the next one.
    file.truncate(start + len(whole))
    file.seek(0, os.SEEK_END)
    return int(segment)

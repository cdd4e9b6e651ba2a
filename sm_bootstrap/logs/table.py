"""A CSV file as named columns of numbers, however a program or a spreadsheet spelled it."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timezone
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.limits import check_size

_DELIMITERS = ",;\t|"
#: The header is looked for among this many lines.
_HEAD = 60
LONGEST_LINE = 2_000_000
# Few enough that the rows of a batch are freed before the garbage collector walks them.
_CELLS_AT_ONCE = 2_000
_WORDS = {
    **dict.fromkeys(("", "na", "n/a", "#n/a", "null", "none", "-"), math.nan),
    "true": 1.0,
    "false": 0.0,
}
_FIGURES = re.compile(r"[-+(]?\d[\d.,'\s]*[-)]?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


class Table:
    """The header of a CSV file and its first rows. ``read`` loads the columns that are wanted.

    What is appended to the file later is no part of the table, so all columns are of one length.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []
        self._size = path.stat().st_size
        check_size(bytes=self._size)
        lines = _count_lines(path)
        self._delimiter, self._header_line, header, self._head = self._find_header()
        self.names = [name.strip() for name in header]
        self.names[0] = self.names[0].lstrip("# ")  # as numpy.savetxt writes a header
        rows = lines - self._header_line
        check_size(rows=rows, cells=rows * len(self.names))
        self._index = {name: k for k, name in enumerate(self.names)}
        self._repeated = {name for name, count in Counter(self.names).items() if count > 1}
        self._comma: str | None = None
        #: The rows that the first reading found. A live log grows between two passes over it.
        self._length: int | None = None
        self._comma_is_decimal = self._delimiter != ","

    def first_text(self, name: str) -> str:
        """The cell under ``name`` in the first row."""
        return "".join(self._head[0][self._index[name] :][:1])

    def is_numeric(self, name: str) -> bool:
        """Whether a column is meant to hold numbers, so that a bad cell in it is an error."""
        cells = [row[self._index[name]] for row in self._head if len(row) >= len(self.names)]
        texts = [cell for cell in cells if _number(cell) is None and not _FIGURES.fullmatch(cell)]
        return bool(name) and (not texts or 2 * len(texts) < _count_numbers(cells))

    def read(self, names: Sequence[str]) -> Array:
        """The named columns, ``(rows, names)``, with NaN for a blank."""
        if twice := self._repeated.intersection(names):
            raise InputError(f"the header has the column {min(twice)!r} more than once")
        columns = [self._index[name] for name in names]
        rows, blocks = islice(self._data_rows(), self._length), []
        while batch := list(islice(rows, 1 + _CELLS_AT_ONCE // len(self.names))):
            try:
                cells = [float(row[k] or "nan") for _, row in batch for k in columns]
            except ValueError:
                cells = [self._cell(line, row, k) for line, row in batch for k in columns]
            blocks.append(np.array(cells).reshape(len(batch), len(columns)))
        if not blocks:
            raise InputError("there is no whole row below the header")
        if self._comma:
            self._check_commas(columns)
        self._length = sum(map(len, blocks))
        return np.concatenate(blocks)

    def texts(self, names: Sequence[str]) -> list[tuple[str, ...]]:
        """The cells of each named column."""
        columns = [self._index[name] for name in names]
        rows = ([row[k] for k in columns] for _, row in islice(self._data_rows(), self._length))
        return list(zip(*rows, strict=True)) if names else []

    def _rows(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, with its line number."""
        data = io.BufferedReader(_FirstBytes(self.path, self._size))
        with io.TextIOWrapper(data, "utf-8-sig", errors="backslashreplace", newline="") as stream:
            reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
            try:
                for row in reader:
                    if any(row):
                        yield reader.line_num, row
            except csv.Error as error:
                raise InputError(f"line {reader.line_num} is not CSV: {error}") from error

    def _find_header(self) -> tuple[str, int, list[str], list[list[str]]]:
        """The header is the row of names that stands over the first row of numbers."""
        best = None
        for delimiter in _DELIMITERS:
            try:
                head = list(islice(self._rows(delimiter), _HEAD))
            except InputError:
                continue  # with the wrong delimiter, a wide row is one overlong cell
            first = next((k for k, (_, row) in enumerate(head) if k and _is_data(row)), 0)
            while first and first + 1 < len(head) and _is_preamble(head, first):
                first += 1
            above = [row for _, row in head[:first] if not _is_data(row)]
            if above:
                header = max(above, key=_filled)
                # A row of units may stand between; a row with any number in it is data.
                first = [row for _, row in head].index(header) + 1
                while not _count_numbers(head[first][1]):
                    first += 1
                if best is None or _filled(header) > _filled(best[2]):
                    best = delimiter, head[first][0] - 1, header, [r for _, r in head[first:]]
        if best is None:
            raise InputError(
                "expected UTF-8 CSV with a header of column names over rows of numbers"
            )
        return best

    def _data_rows(self) -> Iterator[tuple[int, list[str]]]:
        width = len(self.names)
        while not self.names[width - 1]:
            width -= 1
        rows = self._rows(self._delimiter)
        for line, row in rows:
            if line <= self._header_line or (row[0][:1] == "#" and not _count_numbers(row)):
                continue
            if len(row) == width or (len(row) > width and not any(row[len(self.names) :])):
                yield line, row
            elif len(row) < width and next(rows, None) is None:
                self.notes.append(f"The last line ({line}) is cut short and was left out.")
            else:
                raise InputError(f"line {line} has {len(row)} cells, but the header has {width}")

    def _cell(self, line: int, row: list[str], column: int) -> float:
        text = row[column]
        value = _number(text)
        if value is None or ("," in text and not self._comma):
            where = f"line {line}, column {self.names[column]!r}: {text[:40]!r}"
            if value is None:
                raise InputError(f"{where} is not a number (no units or thousands separators)")
            self._comma = where
        if not self._comma_is_decimal and "," in text:
            self._comma_is_decimal = not _THOUSANDS.fullmatch(text.strip())
        return value

    def _check_commas(self, columns: list[int]) -> None:
        """Refuse a file in which a comma might as well group thousands as mark decimals."""
        cells = (row[k] for _, row in self._data_rows() for k in columns)
        if not self._comma_is_decimal or any("." in cell and ":" not in cell for cell in cells):
            raise InputError(
                f"{self._comma} is ambiguous; use one decimal mark and no thousands separators"
            )


class _FirstBytes(io.FileIO):
    """A file that ends after ``size`` bytes, however it grows."""

    def __init__(self, path: Path, size: int) -> None:
        super().__init__(path)
        self._size = size

    def readinto(self, buffer: Any) -> int:
        return super().readinto(memoryview(buffer)[: self._size - self.tell()])


def _count_lines(path: Path) -> int:
    """A quick pass over the bytes, so that a file beyond the limits is never parsed."""
    lines = 0
    with path.open("rb") as stream:
        while block := stream.read(LONGEST_LINE):
            ends = block.count(b"\n") or block.count(b"\r")
            if not ends and len(block) == LONGEST_LINE:
                raise InputError(f"a line is longer than {LONGEST_LINE:,} bytes")
            lines += ends
            check_size(rows=lines - _HEAD)
    return lines


def _number(text: str) -> float | None:
    """A cell's value, or None if it is text. A date with a time of day counts in seconds."""
    text = text.strip()
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        if ":" not in text:
            return _WORDS.get(text.lower())
    try:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _count_numbers(row: list[str]) -> int:
    return sum(value is not None and not math.isnan(value) for value in map(_number, row))


def _is_data(row: list[str]) -> bool:
    texts = sum(_number(cell) is None for cell in row)
    return _count_numbers(row) >= max(texts, 1)


def _is_preamble(head: list[tuple[int, list[str]]], k: int) -> bool:
    """Whether row ``k`` is a line such as ``rate,10`` with the real header still to come."""
    widest = max(_filled(row) for _, row in head[: k + 1])
    below = any(_filled(row) > widest and not _is_data(row) for _, row in head[k + 1 :])
    return below or not _is_data(head[k][1])

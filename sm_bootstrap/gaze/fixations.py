"""Scanpaths, the saccades in them, and the CSV file that holds them."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.options import listed

COLUMNS = ("subject", "image", "x", "y", "duration")
_LARGEST = 256 << 20
#: A saccade that turns by more than this, and changes its length by less than that, is a return.
RETURN_TURN, RETURN_CHANGE = 178.0, 2.0


@dataclass(frozen=True, eq=False)
class Scanpath:
    """One viewing of one image."""

    subject: str
    image: str
    #: ``x + iy`` of each fixation, from the centre of the top left pixel, with y downwards.
    places: Array
    #: Milliseconds.
    durations: Array

    def returns(self) -> Array:
        """``(n, 2)``: the first and the second visit of each place that is returned to."""
        pairs = []
        for back in 1, 2:
            first = np.flatnonzero(is_return(*turns(self.places, back)))
            pairs.append(np.column_stack([first, first + back + 1]))
        return np.vstack(pairs)


def turns(places: Array, back: int = 1) -> tuple[Array, Array]:
    """Each saccade against the way made by the ``back`` before it: turn, and gain in length.

    A turn is from 0 to 180 degrees, or NaN where the eyes did not move.
    """
    if len(places) < back + 2:
        return np.empty(0), np.empty(0)
    before, after = places[back:-1] - places[: -back - 1], np.diff(places)[back:]
    product = after * before.conj()
    turn = np.where(product == 0, np.nan, np.abs(np.angle(product, deg=True)))
    return turn, np.abs(after) - np.abs(before)


def is_return(turn: Array, change: Array) -> Array:
    return (turn > RETURN_TURN) & (np.abs(change) < RETURN_CHANGE)


def by_subject(scanpaths: Sequence[Scanpath]) -> list[list[Scanpath]]:
    groups = defaultdict(list)
    for path in scanpaths:
        groups[path.subject].append(path)
    return list(groups.values())


def load_fixations(path: str | Path, pixels_per_degree: float) -> list[Scanpath]:
    """A row for each fixation, in order of time. A column ``trial`` tells viewings apart."""
    if not 0 < pixels_per_degree < math.inf:
        raise InputError("the pixels per degree must be a positive number")
    viewings = defaultdict(list)
    try:
        for line, row in _rows(Path(path)):
            numbers = [_number(row[name], name, line) for name in ("x", "y", "duration")]
            if numbers[2] < 0:
                raise InputError(f"line {line} has a negative duration")
            viewings[row["subject"], row["image"], row.get("trial")].append(numbers)
    except (OSError, InputError, csv.Error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error
    if not viewings:
        raise InputError(f"{path} holds no fixations")
    tables = {key: np.transpose(rows) for key, rows in viewings.items()}
    if 0 < (usual := np.median(np.hstack(list(tables.values()))[2])) < 10:
        raise InputError(f"{path}: durations must be milliseconds, and most are about {usual:.2g}")
    return [
        Scanpath(subject, image, (x + 1j * y) / pixels_per_degree, durations)
        for (subject, image, _), (x, y, durations) in tables.items()
    ]


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    if path.stat().st_size > _LARGEST:
        raise InputError(f"a file of fixations may have at most {_LARGEST >> 20} MB")
    data = path.read_bytes()
    wide = data[:2] in (b"\xff\xfe", b"\xfe\xff")
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeError:
        text = data.decode("cp1252", "replace")
    reader = csv.reader(
        StringIO(text, newline=None), delimiter=max(",;\t", key=text.partition("\n")[0].count)
    )
    header = [name.strip().lower() for name in next(reader, [])]
    if wrong := [name for name in COLUMNS if header.count(name) != 1]:
        raise InputError(f"it needs one column called {wrong[0]}; it has {listed(header)}")
    for cells in reader:
        if "".join(cells).strip():
            if len(cells) != len(header):
                raise InputError(
                    f"line {reader.line_num} has {len(cells)} cells, not {len(header)}"
                )
            yield reader.line_num, dict(zip(header, map(str.strip, cells), strict=True))


def _number(text: str, name: str, line: int) -> float:
    try:
        if math.isfinite(value := float(text.replace(",", "."))):
            return value
    except ValueError:
        pass
    raise InputError(f"line {line} has {text[:40]!r} for {name}, which is no finite number")

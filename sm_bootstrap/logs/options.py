"""The options of ``load_log``, which are those of the command line."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Real
from pathlib import Path

from sm_bootstrap.errors import InputError

INPUT_KINDS = ("increment", "cumulative", "rate", "pose")
METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
SCAN_MOUNTS = ("upright", "upside-down")

#: Names or wildcard patterns, as a sequence or separated by commas.
Selection = str | Sequence[str] | None


@dataclass(frozen=True)
class LogOptions:
    """How to read a log. Whatever is left as None is taken from the log itself."""

    #: Columns of a CSV file, or topics of a bag.
    inputs: Selection = None
    sensors: Selection = None
    #: The time column of a CSV file; for a bag, ``"header"`` or ``"receive"``.
    time: str | None = None
    input_kind: str | None = None
    #: The column, joint or topic whose level changes what the other inputs do.
    steering: str | None = None
    #: The channels that are the beams of a scanner, if its angles are given.
    scan: Selection = None
    #: Directions of the first and the last beam, in degrees, anticlockwise.
    scan_angles: Sequence[float] | None = None
    scan_unit: str | None = None
    scan_mount: str | None = None
    #: Readings that mean no return, as logged: ``81.83``, ``"<20"`` or ``">8"``.
    no_return: Selection | float | Sequence[float] = None
    #: The part to keep, in seconds from the first row; in rows where the log has no times.
    start: float | None = None
    end: float | None = None
    #: ``.msg`` files, or folders of them, for the types that a bag does not define.
    msg: Selection | Path = None

    def __post_init__(self) -> None:
        choices = {
            "input_kind": INPUT_KINDS,
            "scan_unit": tuple(METRES_PER_UNIT),
            "scan_mount": SCAN_MOUNTS,
        }
        for name, allowed in choices.items():
            value = getattr(self, name)
            if value is not None and value not in allowed:
                raise InputError(f"{flag(name)} must be one of {listed(allowed)}, not {value!r}")
        for name in ("time", "steering"):
            if not isinstance(getattr(self, name), str | None):
                raise InputError(f"{flag(name)} must be one name")
        for name in ("start", "end"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and float(value) >= 0):
                raise InputError(f"{flag(name)} must be zero or more seconds, not {value!r}")

    @property
    def upside_down(self) -> bool | None:
        """As in ``Scan``: None where the mount is not given."""
        return self.scan_mount == "upside-down" if self.scan_mount else None


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def listed(names: Iterable[str], most: int = 12) -> str:
    """Names for a one-line message, cut short where there are many."""
    shown = [" ".join(name.split())[:80] for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more if shown else "none"


def items(selection: object) -> list[str]:
    """An option that takes several values, however it was spelled, as a list of strings."""
    if selection is None:
        return []
    if isinstance(selection, str) or not isinstance(selection, Iterable):
        return [str(selection)]
    return [str(item) for item in selection]


def select(selection: Selection, names: Sequence[str], what: str) -> list[str]:
    """The names that a selection stands for, in its order. Each part must match something."""
    known = set(names)
    chosen: list[str] = []
    for item in items(selection):
        for part in [item] if item in known else filter(None, map(str.strip, item.split(","))):
            found = [part] if part in known else [name for name in names if fits(name, part)]
            if not found:
                raise InputError(f"there is no {what} {part!r}; there are: {listed(names, 30)}")
            chosen += found
    return list(dict.fromkeys(chosen))


def fits(name: str, pattern: str) -> bool:
    # Spreadsheets change the case of a header, and people leave out a topic's leading slash.
    name, pattern = name.lower().lstrip("/"), pattern.lower().lstrip("/")
    return name == pattern or fnmatchcase(name, pattern)


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts ``wheel2`` before ``wheel10``."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split("([0-9]{1,9})", name))]

"""Reading the YAML files that users write by hand."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.strict_yaml import load_yaml

VERSION = 1


@contextmanager
def reading(path: str | Path, newest: int = VERSION) -> Iterator[dict[str, Any]]:
    """The mapping in a file, less its ``version``. Errors in the block get the file's name."""
    content = load_yaml(path)
    try:
        if not isinstance(content, dict):
            raise InputError("expected lines of the form 'key: value'")
        if str(content.pop("version", VERSION)) not in map(str, range(1, newest + 1)):
            known = f"versions 1 to {newest}" if newest > 1 else "version 1"
            raise InputError(f"this release reads only {known} of the format")
        yield content
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def check_keys(content: Mapping[str, Any], allowed: Iterable[str]) -> None:
    """Refuse a misspelt key rather than ignore it."""
    allowed = list(allowed)
    for key in content:
        if key not in allowed:
            raise InputError(f"unknown key {key!r}; expected {', '.join(allowed)}")


def as_number(value: Any) -> float:
    """A finite number. Text is allowed because YAML 1.1 takes ``1e-3`` for text."""
    if isinstance(value, list | dict):
        raise InputError("expected a number, not a list or mapping")
    try:
        if not isinstance(value, bool) and np.isfinite(float(value)):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{value!r} is not a finite number")


def as_matrix(rows: Any) -> Array:
    """A matrix from a list of rows."""
    rows = rows.tolist() if isinstance(rows, np.ndarray) else rows
    if not isinstance(rows, list | tuple) or not all(isinstance(r, list | tuple) for r in rows):
        raise InputError("a matrix must be a list of rows, such as [[1, 0], [0, 0], [0, 1]]")
    if len({len(row) for row in rows}) != 1 or not rows[0]:
        raise InputError("a matrix needs rows of one length, with a point as the decimal mark")
    return np.array([[as_number(value) for value in row] for row in rows])


def as_names(names: Any, count: int) -> tuple[str, ...]:
    """The names of a matrix' columns."""
    if not isinstance(names, list | tuple) or not all(isinstance(n, str | int) for n in names):
        raise InputError("inputs must be a list of names")
    if len(names) != count or len(set(map(str, names))) != count:
        raise InputError(f"inputs must have {count} different names, one for each motor")
    return tuple(map(str, names))

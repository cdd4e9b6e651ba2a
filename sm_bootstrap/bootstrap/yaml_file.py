"""Reading the YAML files that users write by hand."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError

VERSION = 1
_LARGEST = 16 << 20


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, which would silently drop a value, and aliases that nest."""

    aliased = False

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, outer = self.peek_event(), self.aliased
        if isinstance(event, yaml.AliasEvent):
            self.aliased = True
            return super().compose_node(parent, index)
        self.aliased = False
        node = super().compose_node(parent, index)
        # Such a node can contain itself, or double in size with every line.
        if self.aliased and event.anchor:
            raise InputError(f"line {node.start_mark.line + 1} has an anchor around an alias")
        self.aliased |= outer
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise InputError(f"line {key.start_mark.line + 1} repeats {key.value!r}")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


@contextmanager
def reading(path: str | Path) -> Iterator[dict[str, Any]]:
    """The mapping in a file, less its ``version``. Errors in the block get the file's name."""
    try:
        try:
            with Path(path).open("rb") as stream:
                text = stream.read(_LARGEST + 1)
            content = yaml.load(text, _Loader) if len(text) <= _LARGEST else None
        except OSError as error:
            raise InputError(error.strerror) from error
        except Exception as error:  # A wrong tag makes PyYAML raise errors of any kind.
            cause = " ".join(str(error).replace('in "<byte string>",', "at").split())
            raise InputError(f"not valid YAML: {cause}") from error
        if len(text) > _LARGEST:
            raise InputError(f"a YAML file may have at most {_LARGEST >> 20} MB")
        if not isinstance(content, dict):
            raise InputError("expected lines of the form 'key: value'")
        if content.pop("version", VERSION) not in (VERSION, str(VERSION)):
            raise InputError(f"this release reads only version {VERSION} of the format")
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

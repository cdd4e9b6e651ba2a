"""A user's ROS 2 parameter file, in which single values can be changed and all else stays."""

import re
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from sm_bootstrap.bootstrap.yaml_file import as_number
from sm_bootstrap.errors import InputError
from sm_bootstrap.strict_yaml import Strict

_LARGEST = 16 << 20
_ANCHOR = re.compile(r"&\S+\s+")

#: The characters from one index up to another, and what takes their place.
Edit = tuple[int, int, str]


class _Composer(Strict):
    """Gives an alias a node of its own, which stands where the alias does."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.originals: dict[yaml.Node, yaml.Node] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, node = self.peek_event(), super().compose_node(parent, index)
        if not isinstance(event, yaml.AliasEvent):
            return node
        alias = copy(node)
        alias.start_mark, alias.end_mark = event.start_mark, event.end_mark
        self.originals[alias] = node
        return alias


@dataclass(eq=False)
class Node:
    """The parameters of one ROS node, by their dotted names."""

    name: str
    #: Its ``ros__parameters``.
    section: yaml.Node
    values: dict[str, yaml.Node] = field(default_factory=dict)
    #: The values that another part of the file lends it.
    borrowed: set[str] = field(default_factory=set)

    def number(self, key: str, default: float | None = None) -> float:
        if key not in self.values and default is not None:
            return default
        try:
            if key not in self.values:
                raise InputError("it is missing")
            return as_number(self.values[key].value)
        except InputError as error:
            raise InputError(f"{key} of {self.name}: {error}") from error

    def length(self, key: str, default: float | None = None) -> float:
        if (value := self.number(key, default)) <= 0:
            raise InputError(f"{key} of {self.name} must be positive, not {value:g}")
        return value

    def texts(self, key: str) -> list[str]:
        value = self.values[key].value if key in self.values else []
        return [value] if isinstance(value, str) else [str(entry.value) for entry in value]


class ParameterFile:
    def __init__(self, path: str | Path) -> None:
        self.path, self.text = Path(path), read_text(path)
        try:
            self._composer = _Composer(self.text)
            root = self._composer.get_single_node()
        except (yaml.YAMLError, InputError, RecursionError) as error:
            cause = " ".join(str(error).split()).replace('in "<unicode string>",', "at")
            raise InputError(f"{path}: not valid YAML: {cause}") from error
        self.nodes: dict[str, Node] = {}
        for keys, value, borrowed in self._walk(root, (), False):
            if "ros__parameters" not in keys:
                continue
            depth = keys.index("ros__parameters")
            name, key = "/".join(keys[:depth]), ".".join(keys[depth + 1 :])
            node = self.nodes.setdefault(name, Node(name, value))
            if not isinstance(value, yaml.MappingNode):
                node.values[key] = value
                (node.borrowed.add if borrowed else node.borrowed.discard)(key)

    def changed(self, node: Node, values: Mapping[str, float]) -> str:
        """The text with these values. One that the node does not state is added to it."""
        own = {
            node.values[k]: v for k, v in values.items() if k in node.values.keys() - node.borrowed
        }
        edits = [self._replaced(old, as_double(value)) for old, value in own.items()]
        # Whatever else referred to a changed value keeps the one that it had.
        edits += [
            self._replaced(alias, original.value)
            for alias, original in self._composer.originals.items()
            if original in own and alias not in own
        ]
        if new := {k: v for k, v in values.items() if node.values.get(k) not in own}:
            edits.append(self._added(node, new))
        return edited(self.text, edits)

    def _replaced(self, old: yaml.Node, text: str) -> Edit:
        anchor = _ANCHOR.match(self.text, old.start_mark.index)
        return anchor.end() if anchor else old.start_mark.index, old.end_mark.index, text

    def _added(self, node: Node, values: Mapping[str, float]) -> Edit:
        if node.section in self._composer.originals:
            raise InputError(f"the parameters of {node.name} are an alias; write them out")
        pairs, section = [f"{k}: {as_double(v)}" for k, v in values.items()], node.section
        first = section.value[0][0].start_mark
        if getattr(section, "flow_style", False):
            return first.index, first.index, "".join(f"{pair}, " for pair in pairs)
        indent = ("\r\n" if "\r\n" in self.text else "\n") + " " * first.column
        ends = [v.end_mark.index for k, v in section.value if re.search("radius$", str(k.value))]
        if not ends:
            return first.index, first.index, "".join(pair + indent for pair in pairs)
        end = ends[-1] + len(re.split("[\r\n]", self.text[ends[-1] :], maxsplit=1)[0])
        return end, end, "".join(indent + pair for pair in pairs)

    def _walk(
        self, node: Any, keys: tuple[str, ...], borrowed: bool
    ) -> Iterator[tuple[tuple[str, ...], yaml.Node, bool]]:
        """Every value with the keys that lead to it. A later one overrules an earlier one."""
        yield keys, node, borrowed
        if isinstance(node, yaml.MappingNode):
            borrowed |= node in self._composer.originals
            for key, value in sorted(node.value, key=lambda pair: pair[0].value != "<<"):
                inner = keys if key.value == "<<" else (*keys, str(key.value))
                yield from self._walk(value, inner, borrowed)


def read_text(path: str | Path) -> str:
    """A user's text file, with its line ends and byte-order mark as they are."""
    try:
        with Path(path).open("rb") as stream:
            content = stream.read(_LARGEST + 1)
        if len(content) > _LARGEST:
            raise InputError(f"{path}: the file may have at most {_LARGEST >> 20} MB")
        return content.decode()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: it is not UTF-8 text") from error


def edited(text: str, edits: list[Edit]) -> str:
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def as_double(value: float) -> str:
    """With a point and no exponent, since ROS refuses an integer for a double."""
    return np.format_float_positional(rounded(value), trim="0")


def rounded(value: float, digits: int = 6) -> float:
    return float(f"{value:.{digits}g}") + 0.0

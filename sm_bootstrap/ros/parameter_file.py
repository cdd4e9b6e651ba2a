"""Reading ROS parameter files, and single values as they would stand in one."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sm_bootstrap.errors import InputError
from sm_bootstrap.ros.settings import is_parameter
from sm_bootstrap.strict_yaml import Strict, load_yaml, parse_yaml

#: Parameters by the node that they are for, or by ``"**"`` for every node that has them.
Layer = Mapping[str, Mapping[str, Any]]

_WILDCARDS = {"*": r"/\w+", "**": r"(/\w+)*"}


class _AsRos(Strict):
    """Reads 1e-3 as a number, as ROS does."""


_AsRos.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def parse_value(text: str) -> Any:
    try:
        return parse_yaml(text, _AsRos)
    except InputError as error:
        raise InputError(f"{text!r} is not a value in YAML") from error


def file_layers(path: str | Path, namespace: str) -> list[Layer]:
    """What a file sets for the nodes of a namespace, each layer overriding those before it.

    Sections for other namespaces are skipped if the file names this one too. Otherwise they are
    likely meant for it, and to skip them could drop a limit.
    """
    layers: dict[str, dict[str, Any]] = {}
    strays, named = [], False
    for key, value in _flattened(load_yaml(path, _AsRos), "").items() if path else ():
        owner, marked, name = key.partition(".ros__parameters.")
        if not marked:
            raise InputError(f"{path} must hold its values under NODE: ros__parameters:")
        *place, node = re.findall(r"[^./]+", owner) or [owner]
        if place and not _covers([*place, node if node == "**" else "*"], namespace):
            strays += [owner] * is_parameter(name)
            continue
        named |= bool(set(place) - _WILDCARDS.keys())
        layers.setdefault("**" if node in _WILDCARDS else node, {})[name] = value
    if strays and not named:
        raise InputError(f"{path} has a section for {strays[0]}, but the namespace is {namespace}")
    return [{node: layers[node]} for node in sorted(layers, key="**".__ne__)]


def _covers(parts: list[str], namespace: str) -> bool:
    pattern = "".join(_WILDCARDS.get(part, "/" + re.escape(part)) for part in parts)
    return bool(re.fullmatch(pattern, f"{namespace.rstrip('/')}/node"))


def _flattened(content: Any, prefix: str) -> dict[str, Any]:
    if not isinstance(content, dict):
        return {prefix[1:]: content}
    parts = (_flattened(value, f"{prefix}.{key}") for key, value in content.items())
    return {key: value for part in parts for key, value in part.items()}

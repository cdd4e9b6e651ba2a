"""Reading ROS parameter files, and single values as they would stand in one."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sm_bootstrap.errors import InputError
from sm_bootstrap.ros.settings import SETTINGS, is_parameter
from sm_bootstrap.strict_yaml import Strict, load_yaml, parse_yaml

#: Parameters by the node that they are for, or by ``"**"`` for every node that has them.
Layer = Mapping[str, Mapping[str, Any]]

_WILDCARDS = {"*": r"/\w+", "**": r"(/\w+)*"}


class _AsRos(Strict):
    """Reads 1e-3 as a number, as ROS does."""


_AsRos.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), None
)


def parse_value(text: str) -> Any:
    try:
        return parse_yaml(text, _AsRos)
    except InputError as error:
        raise InputError(f"{text!r} is not a value in YAML") from error


def file_layers(path: str | Path, namespace: str) -> list[Layer]:
    """What a file sets for the nodes of a namespace, each layer overriding those before it.

    A section for another namespace is skipped if this one has a section for the same node, or sets
    the same values. Otherwise it may be meant for this one, and to skip it could drop a limit.
    """
    layers: dict[tuple[bool, str], dict[str, Any]] = {}
    strays = []
    for key, value in _flattened(load_yaml(path, _AsRos), "").items() if path else ():
        owner, marked, name = key.partition(".ros__parameters.")
        if not marked:
            raise InputError(f"{path} must hold its values under NODE: ros__parameters:")
        *place, last = re.findall(r"[^./]+", owner) or [owner]
        node = "**" if last in _WILDCARDS else last
        named = bool(set(place) - _WILDCARDS.keys()) or (owner == f"/{node}" and node in SETTINGS)
        if not named or _covers([*place, last if last == "**" else "*"], namespace):
            layers.setdefault((named, node), {})[name] = value
        elif is_parameter(name) and node in ("**", *SETTINGS):
            strays.append((owner, node, name))
    own = {
        node: values
        for (named, node), values in layers.items()
        if named and node in ("**", *SETTINGS)
    }
    for owner, node, name in strays:
        if not (node in own or any(name in values for values in own.values())):
            raise InputError(f"{path} has a section for {owner}, but the namespace is {namespace}")
    order = sorted(layers, key=lambda key: (key[0], key[1] != "**"))
    return [{node: layers[named, node]} for named, node in order]


def _covers(parts: list[str], namespace: str) -> bool:
    pattern = "".join(_WILDCARDS.get(part, "/" + re.escape(part)) for part in parts)
    return bool(re.fullmatch(pattern, f"{namespace.rstrip('/')}/node"))


def _flattened(content: Any, prefix: str) -> dict[str, Any]:
    if content == {} and ".ros__parameters." in prefix:
        return {prefix[1:]: None}
    if not isinstance(content, dict):
        return {prefix[1:]: content}
    parts = (_flattened(value, f"{prefix}.{key}") for key, value in content.items())
    return {key: value for part in parts for key, value in part.items()}

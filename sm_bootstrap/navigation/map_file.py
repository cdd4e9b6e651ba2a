"""A map as one JSON file. docs/navigation.md describes the fields."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.files import replacing
from sm_bootstrap.groups import group_named
from sm_bootstrap.navigation.features import Features
from sm_bootstrap.navigation.maps import Map, checked_poses
from sm_bootstrap.navigation.occupancy import Occupancy
from sm_bootstrap.navigation.patches import HIGHEST, LOWEST

FORMAT, VERSION = "sm_bootstrap map", 1
_LARGEST = 256 << 20

#: Each field's shape. A name stands for a size that is the same wherever it appears.
_SHAPES: dict[str, tuple[str, ...]] = {
    "step": (),
    "length": (),
    "stride": (),
    "matrix": ("axes", "inputs"),
    "usage": ("inputs", "inputs"),
    "drift": ("axes",),
    "anchors": ("anchors", "pose"),
    "free": ("free", "position"),
    "obstructed": ("obstructed", "position"),
    "kernels": ("features", "kernel"),
    "knots": ("channels", "levels"),
    "scores": ("channels", "levels"),
    "mix": ("channels", "features"),
    "poses": ("nodes", "pose"),
    "values": ("nodes", "features"),
    "excess": ("nodes", "features"),
}
_MAY_BE_BLANK = ("knots", "scores", "values")


def save_map(chart: Map, path: str | Path) -> None:
    content = {"format": FORMAT, "version": VERSION} | _record(chart)
    if chart.others:
        content["others"] = [_record(other) for other in chart.others]
    with replacing(path) as stream:
        stream.write(json.dumps(content, allow_nan=False, separators=(",", ":")) + "\n")


def load_map(path: str | Path) -> Map:
    try:
        with Path(path).open("rb") as stream:
            text = stream.read(_LARGEST + 1)
        if len(text) > _LARGEST:
            raise InputError(f"a map may have at most {_LARGEST >> 20} MB")
        return _parsed(json.loads(text))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a whole JSON file") from error


def _record(chart: Map) -> dict[str, Any]:
    held = vars(chart) | vars(chart.features) | vars(chart.occupancy)
    names = {
        "group": chart.group.name,
        "inputs": chart.input_names,
        "channels": chart.channel_names,
    }
    return names | {name: _plain(np.asarray(held[name])) for name in _SHAPES}


def _plain(array: Array) -> Any:
    cells = array.astype(object)
    cells[np.isnan(array)] = None
    return cells.tolist()


def _parsed(content: Any) -> Map:
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError("not a saved map")
    if content.get("version") != VERSION:
        raise InputError(f"this release reads only version {VERSION} of the map format")
    others = content.get("others", [])
    if not isinstance(others, list) or not all(isinstance(other, dict) for other in others):
        raise InputError("the map's others must be a list of maps")
    return replace(_map(content), others=tuple(map(_map, others)))


def _map(content: dict[str, Any]) -> Map:
    group = group_named(str(content.get("group")))
    inputs, channels = (_names(content, field) for field in ("inputs", "channels"))
    sizes = {"axes": group.dimension, "pose": group.width, "position": group.space}
    sizes |= {"inputs": len(inputs), "channels": len(channels), "kernel": len(LOWEST)}
    held: dict[str, Any] = {name: _array(content, name, sizes) for name in _SHAPES}

    kernels, positive = held["kernels"], ("step", "length", "stride", "drift")
    sound = {name: (held[name] > 1e-100).all() for name in positive}
    sound |= {name: held[name].any() for name in ("matrix", "usage", "anchors", "poses")}
    sound |= {"free": len(held["free"]), "excess": (held["excess"] >= 0).all()}
    sound |= {"kernels": ((kernels >= LOWEST) & (kernels <= HIGHEST)).all()}
    sound |= {"mix": held["mix"].any(axis=0).all(), "knots": sizes["levels"] or not channels}
    for name, good in sound.items():
        if not good:
            raise InputError(f"the map's {name} is out of range")
    held |= {name: checked_poses(group, held[name]) for name in ("poses", "anchors")}
    held |= {name: float(held[name]) for name in positive[:3]}
    features = Features(*map(held.pop, ("knots", "scores", "mix")))
    occupancy = Occupancy(*map(held.pop, ("free", "obstructed", "stride")))
    return Map(group, inputs, channels, features=features, occupancy=occupancy, **held)


def _names(content: dict[str, Any], field: str) -> tuple[str, ...]:
    names = content.get(field)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f"the map's {field} must be a list of names")
    return tuple(names)


def _array(content: dict[str, Any], name: str, sizes: dict[str, int]) -> Array:
    """A field with its shape checked against ``sizes``, to which it adds those that it fixes."""
    axes = _SHAPES[name]
    try:
        array = np.array(content[name], float)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the map's {name} is missing or not made of numbers") from error
    if array.shape == (0,) and len(axes) == 2:
        array = array.reshape(0, sizes.get(axes[1], 0))
    if array.ndim != len(axes) or any(
        sizes.setdefault(axis, size) != size for axis, size in zip(axes, array.shape, strict=True)
    ):
        raise InputError(f"the map's {name} must have shape ({', '.join(axes)})")
    if not (
        abs(np.where(np.isnan(array), 0, array) if name in _MAY_BE_BLANK else array) < 1e101
    ).all():
        raise InputError(f"the map's {name} must be finite")
    return array

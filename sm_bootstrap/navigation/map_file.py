"""A map as one JSON file. docs/navigation.md describes the fields."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.files import replacing
from sm_bootstrap.groups import SE2, group_named
from sm_bootstrap.navigation.features import Features
from sm_bootstrap.navigation.floor import MOST_CELLS, Floor, Lidar
from sm_bootstrap.navigation.maps import Map, checked_poses
from sm_bootstrap.navigation.occupancy import FREE, OCCUPIED, UNKNOWN, Grid, Occupancy
from sm_bootstrap.navigation.patches import HIGHEST, LOWEST
from sm_bootstrap.sensing.scanner import Scanner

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
#: The same for the fields of a floor, and of the scanner that saw it.
_SCANNER: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("middle", "span", "sweep", "unit", "nearest"), ()),
    **dict.fromkeys(("columns", "places", "fixed"), ("beams",)),
    "level": ("position", "position"),
}
_FLOOR = _SCANNER | {
    "mount": ("pose",),
    "delay": (),
    "resolution": (),
    "origin": ("position",),
    "width": (),
    "states": ("runs",),
    "runs": ("runs",),
    "walls": ("walls", "pose"),
}
_MAY_BE_BLANK = ("knots", "scores", "values", "fixed")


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
    record = names | {name: _plain(np.asarray(held[name])) for name in _SHAPES}
    return (
        record
        | {"metric": chart.metric}
        | ({"floor": _floor_record(chart.floor)} if chart.floor else {})
    )


def _floor_record(floor: Floor) -> dict[str, Any]:
    scanner, cells = floor.lidar.scanner, floor.grid.cells.ravel()
    firsts = np.flatnonzero(np.r_[True, cells[1:] != cells[:-1]])
    held = (
        vars(scanner)
        | vars(floor.lidar)
        | vars(floor.grid)
        | {
            "fixed": np.broadcast_to(scanner.fixed, scanner.places.shape),
            "width": floor.grid.cells.shape[1],
            "states": cells[firsts],
            "runs": np.diff(firsts, append=len(cells)),
            "walls": floor.walls.round(4),
        }
    )
    return {name: _plain(np.asarray(held[name])) for name in _FLOOR}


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
    _require(sound)
    held |= {name: checked_poses(group, held[name]) for name in ("poses", "anchors")}
    held |= {name: float(held[name]) for name in positive[:3]}
    features = Features(*map(held.pop, ("knots", "scores", "mix")))
    occupancy = Occupancy(*map(held.pop, ("free", "obstructed", "stride")))
    if not isinstance(metric := content.get("metric", False), bool):
        raise InputError("the map's metric must be true or false")
    held |= {
        "metric": metric,
        "floor": _floor(content["floor"], sizes) if "floor" in content else None,
    }
    return Map(group, inputs, channels, features=features, occupancy=occupancy, **held)


def _floor(content: Any, sizes: dict[str, int]) -> Floor:
    held: dict[str, Any] = {name: _array(content, name, sizes) for name in _FLOOR}
    held |= {name: float(held[name]) for name, shape in _FLOOR.items() if not shape}
    runs, columns, width = held["runs"], held["columns"], held["width"]
    sound = {
        "floor": sizes["position"] == 2,
        "runs": (runs >= 1).all() and not (runs % 1).any() and 0 < runs.sum() <= MOST_CELLS,
        "width": width >= 1 and not width % 1 and not runs.sum() % width,
        "states": np.isin(held["states"], (FREE, OCCUPIED, UNKNOWN)).all(),
        "columns": len(columns) > 1 and np.isin(columns, range(sizes["channels"])).all(),
        "resolution": held["resolution"] > 1e-4,
        "unit": held["unit"] > 0,
    }
    _require(sound)
    held["columns"] = columns.astype(int)
    scanner = Scanner(**{name: held[name] for name in _SCANNER})
    cells = held["states"].astype(np.int8).repeat(runs.astype(int)).reshape(-1, int(width))
    grid = Grid(cells, held["resolution"], tuple(held["origin"].tolist()))
    return Floor(
        Lidar(scanner, checked_poses(SE2, held["mount"]), held["delay"]), grid, held["walls"]
    )


def _require(sound: dict[str, Any]) -> None:
    for name, good in sound.items():
        if not good:
            raise InputError(f"the map's {name} is out of range")


def _names(content: dict[str, Any], field: str) -> tuple[str, ...]:
    names = content.get(field)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f"the map's {field} must be a list of names")
    return tuple(names)


def _array(content: dict[str, Any], name: str, sizes: dict[str, int]) -> Array:
    """A field with its shape checked against ``sizes``, to which it adds those that it fixes."""
    axes = (_SHAPES | _FLOOR)[name]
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

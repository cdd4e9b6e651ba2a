"""A recogniser as one JSON file of names and numbers. docs/terrain.md describes the fields."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from sm_bootstrap.errors import InputError
from sm_bootstrap.files import replacing
from sm_bootstrap.terrain.discriminant import Discriminant
from sm_bootstrap.terrain.recogniser import Recogniser
from sm_bootstrap.terrain.turning import Turning
from sm_bootstrap.terrain.windows import FEWEST_SAMPLES, MOST_SAMPLES, MOST_SERIES, Windows

FORMAT, VERSION = "sm_bootstrap terrain", 1
_LARGEST = 256 << 20


def save_terrain(recogniser: Recogniser, path: str | Path) -> None:
    """An earlier file at ``path`` stays whole unless the write succeeds."""
    record = {"format": FORMAT, "version": VERSION, **vars(recogniser)}
    with replacing(path) as stream:
        stream.write(json.dumps(record, default=_plain, separators=(",", ":")) + "\n")


def load_terrain(path: str | Path) -> Recogniser:
    """Read what ``save_terrain`` or ``sm-bootstrap terrain -o`` wrote."""
    try:
        with Path(path).open("rb") as stream:
            record = json.loads(stream.read(_LARGEST))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f"{path} is not a terrain file, or is cut short")
    if record.get("version") != VERSION:
        raise InputError(f"{path}: this release reads only version {VERSION} of the format")
    try:
        return _recogniser(record)
    except KeyError as error:
        raise InputError(f"{path} is damaged: it has no {error.args[0]}") from error
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return {name: part for name, part in vars(value).items() if name != "kinds"}
    # Through text, single precision keeps only the digits that it has.
    return (value.astype(str).astype(float) if value.dtype == np.float32 else value).tolist()


def _recogniser(record: dict[str, Any]) -> Recogniser:
    grounds, windows = _names(record, "grounds"), _windows(record["windows"])
    count, motors = len(grounds), len(windows.inputs)
    width, felt = len(windows.kinds.felt), int(windows.kinds.felt.sum())
    part = record["discriminant"]
    exemplars = len(part["exemplars"])
    shapes = {
        "means": (width,),
        "spreads": (width,),
        "lowest": (width,),
        "highest": (width,),
        "exemplars": (exemplars, width),
        "weights": (width + 2 * exemplars, count),
        "biases": (count,),
        "whitening": (felt, felt),
        "centres": (count, felt),
        "reach": (count,),
    }
    arrays = {name: _numbers(part, name, *shape).astype("f4") for name, shape in shapes.items()}
    _positive(part, "spreads", width)
    _positive(part, "reach", count)
    discriminant = Discriminant(windows.kinds, **arrays)
    turning = None
    if (part := record["turning"]) is not None:
        sizes = zip(fields(Turning), [(count, motors), (count,), (motors,)], strict=True)
        turning = Turning(*(_numbers(part, field.name, *shape) for field, shape in sizes))
    confusion = _numbers(record, "confusion", count, count)
    return Recogniser(grounds, windows, discriminant, confusion, turning)


def _windows(part: dict[str, Any]) -> Windows:
    inputs, channels = _names(part, "inputs"), _names(part, "channels")
    series = len(inputs) + len(channels)
    windows = Windows(
        inputs,
        channels,
        float(_positive(part, "seconds")),
        float(_positive(part, "period")),
        _positive(part, "intervals", len(channels)),
        _numbers(part, "offsets", series),
        _positive(part, "scales", series),
    )
    fitting = FEWEST_SAMPLES <= windows.samples <= MOST_SAMPLES and series <= MOST_SERIES
    if not fitting or not windows.fast.any():
        raise ValueError("its windows have too few or too many samples")
    return windows


def _names(part: dict[str, Any], key: str) -> tuple[str, ...]:
    names = part[key]
    if not isinstance(names, list) or not names or not all(isinstance(n, str) for n in names):
        raise ValueError(f"{key} must be a list of names")
    return tuple(names)


def _numbers(part: dict[str, Any], key: str, *shape: int) -> np.ndarray:
    values = np.array(part[key], float)
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(f"{key} must be {' by '.join(map(str, shape or [1]))} finite numbers")
    return values


def _positive(part: dict[str, Any], key: str, *shape: int) -> np.ndarray:
    if ((values := _numbers(part, key, *shape)) <= 0).any():
        raise ValueError(f"{key} must be above zero")
    return values

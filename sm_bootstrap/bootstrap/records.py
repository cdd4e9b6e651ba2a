"""A model as plain values, for JSON and YAML, and back."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import MISSING, asdict, fields, is_dataclass
from pathlib import PurePath
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from sm_bootstrap.bootstrap.description import describe
from sm_bootstrap.bootstrap.model import Basis, Model, Verdict
from sm_bootstrap.bootstrap.yaml_file import as_number
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SUBGROUPS, group_named

_SINCE_VERSION_2 = (
    "actuator",
    "sensors",
    "excluded",
    "parts",
    "accounts",
    "row_offset",
    "knuckles",
    "proof",
)


def plain(value: Any) -> Any:
    """Only dicts, lists, text, finite numbers, booleans and None, which stands for the rest."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    elif is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, PurePath) else value


def model_record(model: Model) -> dict[str, Any]:
    """Every field of a model, led by what a reader looks for first."""
    first = {
        "verdict": model.verdict,
        "reasons": model.reasons,
        "description": describe(model).sentences,
        "group": model.group,
        "inputs": model.inputs,
        "axes": model.parent.axes,
        "matrix": model.matrix,
        "matrix_std": model.matrix_std,
    }
    every = {field.name: getattr(model, field.name) for field in fields(model)}
    covariance = every.pop("covariance")
    return plain(first | every | {"covariance": covariance})


def model_from_record(record: Any) -> Model:
    """The inverse of ``model_record``. The record may come from a file, so all of it is checked."""
    entries = _Entries(record, "the calibration")
    group = entries.choice("group", tuple(SUBGROUPS))
    inputs = entries.texts("inputs")
    rows, columns = group_named(group).dimension, len(inputs)
    given, hints = entries.given, get_type_hints(Model)
    nested = ["steering", "sources", *(key for key in _SINCE_VERSION_2 if key in record)]
    return Model(
        group=group,
        inputs=inputs,
        matrix=entries.array("matrix", rows, columns),
        covariance=entries.array("covariance", rows * columns, rows * columns, unbounded=True),
        verdict=entries.choice("verdict", get_args(Verdict)),
        reasons=entries.texts("reasons"),
        known=entries.array("known", None, columns) if given("known") else None,
        scale=entries.choice("scale", get_args(Basis)),
        mirror=entries.choice("mirror", get_args(Basis)),
        lag=entries.number("lag"),
        lidar_pose=tuple(entries.array("lidar_pose", 3).tolist()) if given("lidar_pose") else None,
        mount_known=record.get("mount_known") is True,
        drift=entries.array("drift", rows) if given("drift") else None,
        effort=entries.array("effort", None, columns) if given("effort") else None,
        notes=entries.texts("notes"),
        settings=entries.of_type("settings", dict),
        front=entries.choice("front", get_args(Basis)) if "front" in record else _front(record),
        **{key: _read(hints[key], entries.value(key), key) for key in nested},
    )


def _front(record: dict[str, Any]) -> Basis:
    """What the other fields show, in a record that does not state it."""
    if "drives_forward" in record["settings"]:
        return "user"
    is_twist = record["scale"] == "input" or "vx" in record["inputs"]
    return "input" if is_twist else "assumed"


def _read(kind: Any, value: Any, key: str) -> Any:
    """A plain value as one of the model's types, checked against the type's annotations."""
    origin, options = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return None if value is None else _read(options[0], value, key)
    entries = _Entries({key: value}, key)
    if is_dataclass(kind):
        inner, hints = _Entries(value, key), get_type_hints(kind)
        stated = [f.name for f in fields(kind) if f.name in value or f.default is MISSING]
        return kind(**{name: _read(hints[name], inner.value(name), name) for name in stated})  # type: ignore[operator]
    if origin is tuple:
        return tuple(_read(options[0], entry, key) for entry in entries.of_type(key, list))
    if origin is Mapping:
        return {str(k): _read(options[1], v, str(k)) for k, v in entries.of_type(key, dict).items()}
    if origin is Literal:
        return entries.choice(key, options)
    return (
        entries.number(key, key.endswith("_std")) if kind is float else entries.of_type(key, kind)
    )


class _Entries:
    """Typed access to a mapping that nothing has checked yet."""

    def __init__(self, record: Any, what: str) -> None:
        if not isinstance(record, dict):
            raise InputError(f"{what} must be a mapping of names to values")
        self._record, self._what = record, what

    def given(self, key: str) -> bool:
        return self.value(key) is not None

    def of_type(self, key: str, kind: type) -> Any:
        if not isinstance(value := self.value(key), kind):
            words: dict[type, str] = {
                str: "text",
                list: "a list",
                dict: "a mapping",
                bool: "true or false",
            }
            raise InputError(f"{key} must be {words[kind]}")
        return value

    def choice(self, key: str, choices: tuple[str, ...]) -> Any:
        if (value := self.value(key)) not in choices:
            raise InputError(f"{key} must be one of {', '.join(choices)}")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        values = self.of_type(key, list)
        if not all(isinstance(value, str) for value in values):
            raise InputError(f"every entry of {key} must be text")
        return tuple(values)

    def number(self, key: str, unbounded: bool = False) -> float:
        return float(self.array(key, unbounded=unbounded))

    def array(self, key: str, *shape: int | None, unbounded: bool = False) -> Array:
        """None in ``shape`` is any length. Where ``unbounded``, null stands for infinity."""

        def read(value: Any, shape: tuple[int | None, ...]) -> Any:
            if shape and isinstance(value, list) and shape[0] in (None, len(value)):
                return [read(entry, shape[1:]) for entry in value]
            if not shape and value is None and unbounded:
                return math.inf
            if not shape:
                with suppress(InputError):
                    return as_number(value)
            raise InputError(f"{key} must be {wanted}")

        sizes = " by ".join("n" if size is None else str(size) for size in shape)
        wanted = f"{sizes} finite numbers" if shape else "a finite number"
        values = np.array(read(self.value(key), shape), float)
        return values.reshape([len(values) if size is None else size for size in shape])

    def value(self, key: str) -> Any:
        if key not in self._record:
            raise InputError(f"{self._what} has no {key}")
        return self._record[key]

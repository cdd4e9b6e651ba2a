"""Parameters as fields of a dataclass, each with its description and its range."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any, TypeVar, get_args, get_origin

from sm_bootstrap.errors import InputError

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Rule:
    """What a parameter means, and which values it may take."""

    description: str
    span: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    #: Whether it may change while the node runs.
    live: bool = False


def parameter(default: Any, description: str, *span: float, **rest: Any) -> Any:
    rule = Rule(description, (span[0], span[1]) if span else None, **rest)
    return field(default=default, metadata={"rule": rule})


def rules(kind: type) -> dict[str, Rule]:
    return {entry.name: entry.metadata["rule"] for entry in fields(kind)}


def refuse_unknown(given: Iterable[str], known: Collection[str], what: str) -> None:
    """A misspelt limit must not pass for a set one."""
    for name in given:
        if name not in known:
            hint = "".join(f"; did you mean {near}?" for near in get_close_matches(name, known, 1))
            raise InputError(f"{name!r} is not {what}{hint}")


def read_settings(kind: type[Settings], values: Mapping[str, Any]) -> Settings:
    """The settings of one node from values that nothing has checked. Others' values are ignored."""
    given = (entry for entry in fields(kind) if values.get(entry.name) is not None)  # type: ignore[arg-type]
    return kind(
        **{e.name: checked(e.name, values[e.name], e.type, e.metadata["rule"]) for e in given}
    )


def checked(name: str, value: Any, kind: Any, rule: Rule) -> Any:
    """``value`` as a ``kind``. A whole number passes for a float, and one entry for a list."""
    if get_origin(kind) is tuple:
        entries = [value] if isinstance(value, str | int | float | dict) else value
        return tuple(checked(name, e, get_args(kind)[0], rule) for e in entries if e != "")
    if kind is float and type(value) is int:
        value = float(value)
    if type(value) is not kind or (kind is float and not math.isfinite(value)):
        words = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
        raise InputError(f"{name} must be {words[kind]}, not {value!r}")
    if rule.span and not rule.span[0] <= value <= rule.span[1]:
        raise InputError("{} must be from {:g} to {:g}, not {}".format(name, *rule.span, value))
    if rule.choices and value not in rule.choices:
        raise InputError(f"{name} must be one of {', '.join(rule.choices)}, not {value!r}")
    return value

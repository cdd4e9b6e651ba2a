"""Checks on the settings of a strategy, which come from command lines and ROS parameters."""

import math
from numbers import Real

from sm_bootstrap.agents.strategy import Body
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.options import fits, listed


def number(name: str, value: object, least: float = 0.0) -> float:
    """``value``, if it is a finite number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    if value < least:
        raise InputError(f"{name} must be at least {least:g}, not {value!r}")
    return float(value)


def count(name: str, value: object, least: int = 0) -> int:
    """``value``, if it is a whole number of at least ``least``."""
    checked = number(name, value, least)
    if not checked.is_integer():
        raise InputError(f"{name} must be a whole number, not {value!r}")
    return int(checked)


def switch(name: str, value: object) -> bool:
    """``value``, if it is true or false. The text "false" would otherwise count as true."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}")
    return value


def shares(least: object, most: object) -> tuple[float, float]:
    """A range within -1 and 1."""
    low, high = number("least", least, -1), number("most", most, -1)
    if not low < high <= 1:
        raise InputError("most must be above least, and at most 1")
    return low, high


def channels(name: str, value: object, body: Body, least: int = 1) -> list[int]:
    """The numbers of at least ``least`` channels, from patterns or numbers between commas."""
    if not isinstance(value, str):
        raise InputError(f"{name} must be text such as '*{name}*' or '0,1', not {value!r}")
    names = body.names or tuple(map(str, range(body.channels)))
    found = [
        k
        for part in map(str.strip, value.split(","))
        for k, channel in enumerate(names)
        if part == str(k) or fits(channel, part)
    ]
    if len(found) < least:
        raise InputError(
            f"{name} must name {least} or more of the channels {listed(names, 24)}, "
            f"and {value!r} names {len(found)}"
        )
    return found

"""Checks on the settings of a strategy, which come from command lines and ROS parameters."""

import math
from numbers import Real

from sm_bootstrap.errors import InputError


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

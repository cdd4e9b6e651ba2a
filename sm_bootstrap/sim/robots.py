"""Robots as configuration: a robot is a matrix with named columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.hypotheses import hypothesis_set, parse_hypothesis, published_sets
from sm_bootstrap.bootstrap.yaml_file import as_number, check_keys, reading
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2, SUBGROUPS, Group
from sm_bootstrap.mapping.hypothesis import Hypothesis


@dataclass(frozen=True, eq=False)
class Robot:
    """``pose' = pose * exp(matrix @ input)``."""

    group: Group
    matrix: Array
    inputs: tuple[str, ...]


RobotLike = Robot | Hypothesis | str | Path | Array | Sequence[Sequence[float]]


def differential(wheel_radius: float = 0.5, track: float = 0.8) -> Robot:
    """Two wheels on one axle. Inputs are wheel angles in radians, here and below."""
    matrix = wheel_radius * np.array([[0.5, 0.5], [0, 0], [-1 / track, 1 / track]])
    return Robot(SE2, matrix, ("left", "right"))


def omnidirectional(wheel_radius: float = 0.5, base_radius: float = 0.45) -> Robot:
    """Three omni wheels, each of which drives counter-clockwise about the centre."""
    angles = np.radians([60, 180, 300])
    rims = np.column_stack([-np.sin(angles), np.cos(angles), np.full(3, base_radius)])
    return Robot(SE2, wheel_radius * np.linalg.inv(rims), ("left", "back", "right"))


def mecanum(wheel_radius: float = 0.5, track: float = 0.6, wheelbase: float = 0.5) -> Robot:
    """Four mecanum wheels. Where they disagree, the body takes the least-squares motion."""
    turn = 2 / (track + wheelbase)
    rows = [[1, 1, 1, 1], [-1, 1, 1, -1], [-turn, turn, -turn, turn]]
    names = ("front_left", "front_right", "rear_left", "rear_right")
    return Robot(SE2, wheel_radius / 4 * np.array(rows), names)


DRIVES: dict[str, Callable[..., Robot]] = {
    drive.__name__: drive for drive in (differential, omnidirectional, mecanum)
}


def make_robot(robot: RobotLike) -> Robot:
    """A robot from a drive's name, a group's name, ``SET:INDEX``, a YAML file or a matrix."""
    if isinstance(robot, Robot):
        return robot
    if isinstance(robot, Hypothesis):
        numbered = tuple(f"motor{k}" for k in range(robot.controls))
        return Robot(robot.group, robot.matrix, robot.inputs or numbered)
    if not isinstance(robot, str | Path):
        return make_robot(parse_hypothesis({"matrix": robot}))
    if robot in DRIVES:
        return DRIVES[str(robot)]()
    if robot in SUBGROUPS:
        group, axes = SUBGROUPS[str(robot)]
        columns = [group.axes.index(axis) for axis in axes]
        return make_robot(np.eye(group.dimension)[:, columns])
    name, _, index = str(robot).partition(":")
    if name in published_sets():
        hypotheses = hypothesis_set(name)
        if not index.isdecimal() or int(index) >= len(hypotheses):
            raise InputError(f"choose a robot from {name}:0 to {name}:{len(hypotheses) - 1}")
        return make_robot(hypotheses[int(index)])
    if not Path(robot).is_file() and Path(robot).suffix not in (".yaml", ".yml"):
        choices = ", ".join([*DRIVES, *SUBGROUPS])
        raise InputError(
            f"unknown robot '{robot}'; give a YAML file, SET:INDEX or one of {choices}"
        )
    with reading(robot) as content:
        if "drive" in content:
            return _drive(content)
        if "matrix" not in content:
            raise InputError(f"a robot needs a matrix, or a drive: {', '.join(DRIVES)}")
        return make_robot(parse_hypothesis(content))


def _drive(content: dict[str, Any]) -> Robot:
    name = content.pop("drive")
    if not isinstance(name, str) or name not in DRIVES:
        raise InputError(f"drive must be one of {', '.join(DRIVES)}, not {str(name)[:40]!r}")
    check_keys(content, signature(DRIVES[name]).parameters)
    lengths = {key: as_number(value) for key, value in content.items()}
    if any(length <= 0 for length in lengths.values()):
        raise InputError("a drive's lengths must be positive")
    return DRIVES[name](**lengths)

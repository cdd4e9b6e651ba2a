"""Robots as configuration: a robot is a matrix with named columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np

from sm_bootstrap.agents.steered import Car, FreeModules, Linkage
from sm_bootstrap.bootstrap.actuator import Driven, Steering
from sm_bootstrap.bootstrap.hypotheses import hypothesis_set, parse_hypothesis, published_sets
from sm_bootstrap.bootstrap.swerve import Module
from sm_bootstrap.bootstrap.yaml_file import as_number, check_keys, reading
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2, SUBGROUPS, Group
from sm_bootstrap.mapping.hypothesis import Hypothesis
from sm_bootstrap.sim.motors import Motors, per_input

#: In radians: the most that a car steers, and a tricycle.
LOCKS: dict[Driven, float] = {"fixed axle": 0.55, "steered wheel": 1.3}
_CORNERS = ("front_left", "front_right", "rear_left", "rear_right")
#: What a robot file may give as negative, and for each of four modules.
_SIGNED = ("steering_gain", "steering_offset", "centre")
_PER_MODULE = ("wheel_radius", "steering_offset")


@dataclass(frozen=True, eq=False)
class Robot:
    """``pose' = pose * exp(matrix @ input)``. Where it steers, ``expand`` gives that input."""

    group: Group
    matrix: Array
    inputs: tuple[str, ...]
    steering: Steering | None = None
    #: On a swerve base, one for each of the inputs.
    modules: tuple[Module, ...] = ()
    motors: Motors = field(default_factory=Motors)

    @property
    def joints(self) -> tuple[str, ...]:
        """The steering inputs, which are set to levels."""
        return (self.steering.input,) if self.steering else tuple(m.joint for m in self.modules)

    @property
    def linkage(self) -> Linkage | None:
        """How a strategy drives it, if it steers."""
        if self.steering:
            return Car(len(self.inputs), 1, LOCKS[self.steering.driven] / abs(self.steering.gain))
        return FreeModules(len(self.modules)) if self.modules else None

    def expand(self, steps: Array, levels: Array) -> Array:
        """The columns of the matrix, from rows of the inputs' increments and the joints' levels."""
        if self.steering:
            return self.steering.expand(steps, levels[:, 0])
        return (steps * np.exp(1j * levels)).view(float) if self.modules else steps

    def with_motors(self, settings: Mapping[str, Any]) -> "Robot":
        return replace(self, motors=self.motors.changed(settings, len(self.inputs)))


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
    return Robot(SE2, wheel_radius / 4 * np.array(rows), _CORNERS)


def skid_steer(
    wheel_radius: float = 0.5, track: float = 0.6, widening: float = 1.5, centre: float = 0.1
) -> Robot:
    """Four fixed wheels, which turn as if the track were wider, about a point ``centre`` ahead."""
    ahead, _, turn = np.tile(differential(wheel_radius, widening * track).matrix, 2) / 2
    return Robot(SE2, np.array([ahead, -centre * turn, turn]), _CORNERS)


def ackermann(
    wheel_radius: float = 0.5,
    wheelbase: float = 1.0,
    steering_gain: float = 1.0,
    steering_offset: float = 0.0,
) -> Robot:
    """A car that is driven on its fixed axle, which holds the origin."""
    if not steering_gain or abs(steering_offset) > 0.2:
        raise InputError("steering_gain must not be zero, nor steering_offset beyond 0.2 rad")
    matrix = wheel_radius * np.array([[1, 0], [0, 0], [0, 1 / wheelbase]])
    return Robot(
        SE2, matrix, ("drive",), Steering("steering", "fixed axle", steering_gain, steering_offset)
    )


def tricycle(
    wheel_radius: float = 0.5,
    wheelbase: float = 1.0,
    steering_gain: float = 1.0,
    steering_offset: float = 0.0,
) -> Robot:
    """The same, driven by its steered wheel."""
    steering = Steering("steering", "steered wheel", steering_gain, steering_offset)
    return replace(
        ackermann(wheel_radius, wheelbase, steering_gain, steering_offset), steering=steering
    )


def swerve(
    wheel_radius: float | Sequence[float] = 0.5,
    track: float = 0.6,
    wheelbase: float = 0.7,
    steering_offset: float | Sequence[float] = 0.0,
) -> Robot:
    """Four steered wheels. Where they disagree, the body takes the least-squares motion."""
    places = (wheelbase * np.array([1, 1, -1, -1]) + 1j * track * np.array([1, -1, 1, -1])) / 2
    gains = np.ones(4) * wheel_radius * np.exp(1j * np.array(steering_offset))
    pushes = np.outer(gains, [1, 1j])
    turns = (places.conj()[:, None] * pushes).imag / np.sum(np.abs(places) ** 2)
    matrix = np.array([pushes.real / 4, pushes.imag / 4, turns]).reshape(3, 8)
    modules = tuple(Module(f"{corner}_wheel", f"{corner}_steering") for corner in _CORNERS)
    return Robot(SE2, matrix, tuple(module.wheel for module in modules), modules=modules)


DRIVES: dict[str, Callable[..., Robot]] = {
    drive.__name__: drive
    for drive in (differential, omnidirectional, mecanum, skid_steer, ackermann, tricycle, swerve)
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
        motors = content.pop("motors", {})
        if "drive" in content:
            return _drive(content).with_motors(motors)
        if "matrix" not in content:
            raise InputError(f"a robot needs a matrix, or a drive: {', '.join(DRIVES)}")
        return make_robot(parse_hypothesis(content)).with_motors(motors)


def _drive(content: dict[str, Any]) -> Robot:
    name = content.pop("drive")
    if not isinstance(name, str) or name not in DRIVES:
        raise InputError(f"drive must be one of {', '.join(DRIVES)}, not {str(name)[:40]!r}")
    check_keys(content, signature(DRIVES[name]).parameters)
    lists = _PER_MODULE if name == "swerve" else ()
    lengths = {k: per_input(k, x, 4) if k in lists else as_number(x) for k, x in content.items()}
    if any(np.min(length) <= 0 for key, length in lengths.items() if key not in _SIGNED):
        raise InputError("a drive's lengths must be positive")
    return DRIVES[name](**lengths)

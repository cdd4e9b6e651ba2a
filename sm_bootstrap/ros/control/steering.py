"""Steering joints: how the gate holds them, and the levels that its sources ask for."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sm_bootstrap.agents.steered import Car, Linkage, RigidModules
from sm_bootstrap.bootstrap import swerve
from sm_bootstrap.bootstrap.actuator import Steering
from sm_bootstrap.bootstrap.drives import recognise, steered_columns
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.steering import modules_of, nominal_places
from sm_bootstrap.ros.control.helm import motor_velocity
from sm_bootstrap.ros.control.protocol import GateState
from sm_bootstrap.ros.settings import GateSettings

#: The wheels roll only while every joint is within this share of ``max_steering`` of its level.
_ARRIVED = 0.15


class SteeringJoints:
    """The gate's side. A wheel that rolled before its joint had swung round would go astray."""

    def __init__(self, settings: GateSettings) -> None:
        self.names, self.limit = list(settings.steering), settings.max_steering
        modules = modules_of(settings.motors, self.names)
        if len(modules) not in (0, len(settings.motors)) or (not modules and self.names[2:]):
            raise InputError("steering must name a car's one or two joints, or one for each motor")
        if modules and self.limit < 1.57:
            raise InputError("swerve modules need a max_steering of 1.57 rad or more")
        joint_of = {module.wheel: self.names.index(module.joint) for module in modules}
        self._joints = [joint_of.get(motor, 0) for motor in settings.motors]
        #: The levels that were asked for, and the last that went out.
        self._wanted = self.sent = np.zeros(len(self.names))
        self._heard = dict.fromkeys(self.names, math.nan)
        self._asked = False

    def ask(self, levels: Sequence[float] | None) -> None:
        """None asks for nothing, and leaves the joints where they are."""
        self._asked = bool(levels)
        self._wanted = np.clip(levels, -self.limit, self.limit) if levels else self.sent

    def hear(self, names: Iterable[str], positions: Iterable[float]) -> None:
        self._heard |= {n: x for n, x in zip(names, positions, strict=False) if n in self._heard}

    def release(self) -> bool:
        """Let the levels that were asked for go out, and say whether there are any."""
        self.sent = self._wanted
        return self._asked

    def waiting(self) -> str:
        """Why the wheels must wait, or nothing."""
        for (name, heard), level in zip(self._heard.items(), self._wanted, strict=True):
            if self._asked and not abs(heard - level) <= _ARRIVED * self.limit:
                return f"{name} is at {heard:.2f}, and has yet to reach {level:.2f}"
        return ""

    def way(self, velocity: Array, wanted: bool) -> Array:
        """A vector whose negative leads back, by the levels that are wanted or that went out."""
        if not self.names:
            return velocity
        angles = (self._wanted if wanted else self.sent)[self._joints]
        return (velocity * np.exp(1j * angles)).view(float)


def linkage_of(state: GateState) -> Linkage | None:
    """How a strategy drives the gate's motors and joints, if it has any of those."""
    if modules_of(state.motors, state.joints):
        return RigidModules(nominal_places(state.motors))
    return Car(len(state.motors), len(state.joints), state.max_steering) if state.joints else None


def in_joint_order(state: GateState, control: Array) -> Array:
    """A linkage gives a module's level in the place of its wheel."""
    count, modules = len(state.motors), modules_of(state.motors, state.joints)
    wheel_of = {module.joint: count + state.motors.index(module.wheel) for module in modules}
    return (
        control[[*range(count), *map(wheel_of.__getitem__, state.joints)]] if modules else control
    )


def check_wiring(model: Model, motors: Sequence[str], joints: Sequence[str]) -> None:
    """Refuse a calibration that is for other motors or steering joints."""
    wheels = swerve.wheels_in(model.logged_inputs)
    if sorted(motors) != sorted(wheels):
        raise InputError(f"the calibration is for {', '.join(wheels)}, not the motors")
    modules = [] if model.steering else swerve.modules_in(model.inputs)
    own = [*(each.joint for each in modules), *(each.input for each in model.knuckles)]
    own += model.steering.input.split(",") if model.steering else []
    # A car's two joints are set alike, so either one stands for both.
    fits = set(own) <= set(joints) if model.steering else sorted(own) == sorted(joints)
    if not fits or sorted(modules) != sorted(modules_of(motors, joints)):
        raise InputError(f"the calibration needs steering to be [{', '.join(own)}]")


def steer(model: Model, state: GateState, twist: Array) -> tuple[Array, Array, Array]:
    """The motors' speeds and the levels for ``vx vy wz``, and the motors' matrix at those levels.

    A car keeps its speed and turns as tightly as it can. It cannot turn on the spot.
    """
    wheels = swerve.wheels_in(model.logged_inputs)
    order = [wheels.index(name) for name in state.motors]
    if model.steering:
        speeds, levels, matrix = _by_one_level(model, model.steering, state, twist)
    elif model.knuckles:
        speeds, levels, matrix = _by_knuckles(model, state, twist)
    else:
        speeds, levels, matrix = _by_modules(model, state, twist)
    return speeds[order], levels if speeds.any() else np.array(state.levels), matrix[:, order]


def _by_one_level(
    model: Model, steering: Steering, state: GateState, twist: Array
) -> tuple[Array, Array, Array]:
    # The mix of the two columns that has the wanted turn per travel.
    ahead, across = (twist[2] * end[0] - twist[0] * end[2] for end in steered_columns(model))
    angle = math.remainder(math.atan2(-ahead, across), math.pi)
    level = np.clip(steering.level_for(angle), -state.max_steering, state.max_steering)
    count = len(state.motors)
    matrix = model.matrix @ steering.expand(np.eye(count), np.full(count, level)).T
    # A tricycle near a right angle hardly travels, so there the turn sets the speed.
    senses = np.sign(model.matrix[0, :count])
    made = (matrix @ senses)[[0, 2]]
    speed = twist[0] / made[0] if made[0] else 0.0
    if abs(speed * made[1]) > abs(twist[2]) > 0 and abs(angle) > 1:
        speed = twist[2] / made[1]
    return speed * senses, np.full(len(state.joints), level), matrix


def _by_knuckles(model: Model, state: GateState, twist: Array) -> tuple[Array, Array, Array]:
    drive = recognise(model)
    by_name = {joint.input: joint for joint in drive.joints} if drive else {}
    joints = [by_name[name] for name in state.joints]
    x, y = np.array([joint.position for joint in joints]).T
    gains, zeros = np.array([(joint.gain, joint.zero) for joint in joints]).T
    locks = np.tan((np.abs(gains) * (state.max_steering - np.abs(zeros))).clip(0, 1.5))
    tightest = np.min(locks / (x + np.abs(y) * locks))
    curve = np.clip(twist[2] / twist[0], -tightest, tightest) if twist[0] else 0.0
    levels = zeros + np.arctan2(curve * x, 1 - curve * y) / gains
    return motor_velocity(model, twist[0] * np.array([1, 0, curve])), levels, model.matrix


def _by_modules(model: Model, state: GateState, twist: Array) -> tuple[Array, Array, Array]:
    known = np.eye(len(model.inputs)) if model.known is None else model.known
    inputs = motor_velocity(replace(model, matrix=model.matrix @ known.T), twist) @ known
    speeds, angles = swerve.aimed(swerve.rolled(model.inputs, inputs))
    joints = [state.joints.index(module.joint) for module in swerve.modules_in(model.inputs)]
    # Near a right angle, going a little beyond it spares the module half a turn.
    now, beyond = np.array(state.levels)[joints], angles - np.copysign(np.pi, angles)
    flips = (np.abs(beyond) <= state.max_steering) & (np.abs(beyond - now) < np.abs(angles - now))
    speeds, angles = np.where(flips, -speeds, speeds), np.where(flips, beyond, angles)
    matrix = (swerve.rolled(model.inputs, model.matrix) * np.exp(-1j * angles)).real
    return speeds, angles[np.argsort(joints)], matrix

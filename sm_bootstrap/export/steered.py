"""The Ackermann, bicycle and tricycle controllers.

They all turn by ``speed * tan(angle) / wheelbase`` about the middle of the fixed axle. None has a
steering gain or offset, so the wheelbase is the one that suits the angles that were driven.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from sm_bootstrap.bootstrap.actuator import Actuator
from sm_bootstrap.bootstrap.drives import Drive, Wheel, named_side
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.units import radians_per_unit
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.export.parameter_file import Node

#: Each size's names, in Jazzy and later and then in Humble, whose ``{}`` is the driven end.
_KEYS = {
    "radius": (
        *("traction_wheels_radius", "traction_wheel_radius", "wheel_radius"),
        *("{}_wheels_radius", "{}_wheel_radius"),
    ),
    "track": ("traction_track_width", "wheel_track", "{}_wheel_track"),
    "wheelbase": ("wheelbase",),
}
#: A steering level is a joint's angle if its gain is within this of 1, and the controller's
#: kinematics miss the calibrated turns by less than the second share.
_AS_RADIANS, _MOST_MISFIT = 0.25, 0.03
#: In radians. A smaller offset is not worth a remark.
_LEAST_OFFSET = 5e-4


@dataclass(frozen=True)
class Sizes:
    """None is a size that the log does not show."""

    radius: float
    wheelbase: float | None = None
    track: float | None = None
    #: The true steering angle less the joint's.
    offset: float = 0.0

    def under(self, node: Node) -> dict[str, float]:
        """By the names that a user's file has for them."""
        sizes = {size: getattr(self, size) for size in _KEYS}
        return {key: sizes[size] for size in sizes if sizes[size] for key in _keys(node, size)}

    @property
    def remarks(self) -> tuple[str, ...]:
        if self.wheelbase is None:
            return ("The wheelbase is unchanged. To measure it, give --steering with the joint.",)
        if abs(self.offset) < _LEAST_OFFSET:
            return ()
        return (
            f"The robot goes straight at a steering angle of {-self.offset:.4f} rad. The "
            "controller has no parameter for that: make it the joint's zero in the hardware.",
        )


def is_steered(node: Node) -> bool:
    return "wheelbase" in node.values and bool(_keys(node, "radius"))


def from_twist(gains: Array, node: Node) -> Sizes:
    """``gains`` is the true ``vx vy wz`` per unit of those that the controller states."""
    travel, veer, turn = gains[0, 0], gains[2, 0], gains[2, 2]
    if min(travel, turn) <= 0:
        raise InputError("the robot moves against its odometry; mend the joints' signs first")
    wheelbase = node.length("wheelbase") * travel / turn
    radius = node.length(_keys(node, "radius")[0]) * travel
    return Sizes(radius, wheelbase, offset=veer * wheelbase / travel)


def from_axle(model: Model, drive: Drive) -> tuple[Sizes, list[str]]:
    """Of a car whose two fixed wheels give the motion, with those joints from right to left."""
    names = [wheel.input.removeprefix("u_") for wheel in sorted(drive.wheels, key=_is_left)]
    if any(wheel.reversed for wheel in drive.wheels):
        raise InputError(f"the controller expects {' and '.join(names)} to count up going forward")
    radius = drive.travel / radians_per_unit(model, drive)
    if not drive.joints:
        return Sizes(radius, track=drive.span), names
    for joint in drive.joints:
        _check_radians(joint.input, joint.gain, joint.gain_std)
        if joint.gain < 0:
            raise InputError(f"the controller expects a positive {joint.input} to steer left")
    # What the log shows best is each joint's gain over its distance from the axle.
    reaches = [(joint.position or [drive.span])[0] / joint.gain for joint in drive.joints]
    offset = -np.mean([joint.zero for joint in drive.joints])
    return Sizes(radius, float(np.mean(reaches)), drive.axle, float(offset)), names


def from_joints(model: Model, log: Chain | None) -> tuple[Sizes, list[str]]:
    """The sizes under which the controller's kinematics come nearest to the calibrated motion.

    Also gives the driven joints, from right to left.
    """
    steering = model.steering
    if log is None or log.steering is None or steering is None:
        raise InputError("a steered robot's export needs the log as well as the calibration")
    _check_radians(steering.input, steering.gain, steering.gain_std)
    prompt = replace(model, lag=0.0, row_offset=0.0, actuator=Actuator())
    ahead, _, turn = model.matrix @ prompt.drive(log).T
    level, steps, track = log.steering, log.steps, None
    order, front = np.arange(steps.shape[1]), steering.driven == "steered wheel"
    if len(order) > 1 and not front:
        rolls, swings = np.linalg.lstsq(np.column_stack([ahead, turn]), steps, rcond=None)[0]
        lefts = -swings / rolls
        order, track = np.argsort(lefts), float(np.ptp(lefts))
        ahead = steps.mean(axis=1) * np.mean(1 / rolls)
    if len(order) > (1 if front else 2):
        raise InputError(f"no steering controller drives {len(order)} such wheels")
    # An Ackermann linkage turns the inner knuckle further than the outer one.
    side = {"left": 0.5, "right": -0.5}.get(named_side(steering.input) or "", 0.0)
    beside = ahead - side * (track or 0) * turn

    def misses(sizes: Array) -> Array:
        angle = level + sizes[1]
        return turn * np.cos(angle) - sizes[0] * beside * np.sin(angle)

    fit = least_squares(lambda sizes: misses(sizes) / np.linalg.norm(turn), [1.0, 0.0])
    wheelbase, offset = 1 / float(fit.x[0]), float(fit.x[1])
    if wheelbase < 0:
        raise InputError(f"the controller expects a positive {steering.input} to steer left")
    if (misfit := np.linalg.norm(fit.fun)) > _MOST_MISFIT:
        raise InputError(f"the controller's kinematics would miss this robot's by {misfit:.0%}")
    if front:
        ahead = ahead * np.cos(level + offset) + wheelbase * turn * np.sin(level + offset)
    travels = ahead @ ahead / (ahead @ steps) if track is None else 1 / rolls
    names = [log.input_names[k].removeprefix("u_") for k in order]
    if travels.min() < 0:
        raise InputError(f"the controller expects {' and '.join(names)} to count up going forward")
    drive = Drive("ackermann", (Wheel(names[0], "", float(travels.mean()), False),), wheelbase)
    return Sizes(drive.travel / radians_per_unit(model, drive), wheelbase, track, offset), names


def fresh(drive: Drive, sizes: Sizes, driven: list[str]) -> tuple[str, dict[str, Any]]:
    """The controller that suits the joints, and its parameters."""
    by_side = sorted(drive.joints, key=lambda joint: (joint.position or (0, 0))[1])
    knuckles = [joint.input.removeprefix("u_") for joint in by_side]
    if "," in knuckles[0]:  # Two joints that steer as one level.
        knuckles = sorted(knuckles[0].split(","), key=lambda name: named_side(name) == "left")
    steered, values = knuckles[0], {"wheelbase": sizes.wheelbase}
    if drive.steered_wheels:
        names = {"traction_joint_name": driven[0], "steering_joint_name": steered}
        return "tricycle_controller", {**names, **values, "wheel_radius": sizes.radius}
    joints = {"traction_joints_names": driven, "steering_joints_names": [steered]}
    if sizes.track is None:
        return "bicycle_steering_controller", {
            **joints,
            **values,
            "traction_wheel_radius": sizes.radius,
        }
    values |= {"traction_track_width": sizes.track, "traction_wheels_radius": sizes.radius}
    if len(knuckles) == 1:
        knuckles = [re.sub("left|right", side, steered) for side in ("right", "left")]
    if knuckles[0] == knuckles[1]:
        return "tricycle_steering_controller", {**joints, **values}
    return "ackermann_steering_controller", {**joints, "steering_joints_names": knuckles, **values}


def _check_radians(name: str, gain: float, error: float) -> None:
    if abs(abs(gain) - 1) > _AS_RADIANS + 3 * error:
        raise InputError(
            f"the controller needs the wheel's angle in radians, and one unit of {name} is "
            f"{abs(gain):.3g} rad"
        )


def _is_left(wheel: Wheel) -> bool:
    return wheel.place == "left"


def _keys(node: Node, size: str) -> list[str]:
    end = "front" if node.texts("front_steering") in (["false"], ["False"]) else "rear"
    return [key for form in _KEYS[size] if node.number(key := form.format(end), 0) > 0]

"""A calibration as the parameters of a ros2_control drive controller.

The controllers take wheel angles in radians, and each has a fixed idea of which way a positive
angle rolls. What they cannot express is refused, since a wrong file makes a robot move wrongly.
"""

import math
from pathlib import Path
from typing import Any

from sm_bootstrap import __version__
from sm_bootstrap.bootstrap.calibration_file import as_yaml
from sm_bootstrap.bootstrap.drives import Drive, Wheel, misnamed, named_side, recognise
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.units import mount_assumed, radians_per_unit
from sm_bootstrap.errors import InputError
from sm_bootstrap.files import replacing

#: The mecanum and omni controllers assume equal, evenly spaced wheels. This much is let pass.
_MOST_IRREGULAR = 0.1


def ros2_control_parameters(model: Model) -> dict[str, Any]:
    """The contents of a parameter file, under the controller's usual node name."""
    try:
        drive = _supported_drive(model)
        radius = drive.travel / radians_per_unit(model, drive)
    except InputError as error:
        raise InputError(f"no ros2_control file was written: {error}") from error
    controller, parameters = _CONTROLLERS[drive.kind]
    return {controller: {"ros__parameters": parameters(drive, _rounded(radius))}}


def save_ros2_control(model: Model, path: str | Path) -> None:
    parameters = ros2_control_parameters(model)
    with replacing(path) as stream:
        stream.write(f"# Written by sm_bootstrap {__version__}. Lengths are in metres.\n")
        stream.write(
            "# The joints are named after the log's inputs: check them against the URDF.\n"
        )
        stream.write(as_yaml(parameters))


def _supported_drive(model: Model) -> Drive:
    if model.verdict != "determined":
        raise InputError(f"the verdict is {model.verdict}")
    drive = recognise(model)
    if drive is None or drive.kind not in _CONTROLLERS:
        raise InputError("the inputs are not the wheels of a differential, mecanum or omni drive")
    if model.scale == "assumed":
        raise InputError("the scale is assumed; give --track or --wheel-radius")
    if model.mirror == "assumed":
        raise InputError("left and right are assumed; give --turns-left")
    if mount_assumed(model) and not _named_alike(drive):
        raise InputError(
            "left and right rest on the lidar being upright; give --scan-mount or --turns-left"
        )
    if drive.irregularity > _MOST_IRREGULAR:
        raise InputError(
            f"the wheels are {drive.irregularity:.0%} off the equal sizes and even spacing that "
            "the controller assumes"
        )
    if backwards := [wheel.input for wheel in drive.wheels if _is_backwards(model, drive, wheel)]:
        raise InputError(
            f"the controller expects {', '.join(backwards)} to count the other way; "
            "reverse that in the hardware interface and record again"
        )
    return drive


def _named_alike(drive: Drive) -> bool:
    """Whether every wheel's name bears out the side that it was found on."""
    return all(w.place and named_side(w.input) for w in drive.wheels) and not misnamed(drive)


def _is_backwards(model: Model, drive: Drive, wheel: Wheel) -> bool:
    # The omni controller's wheels turn about outward axes, so each one turns the robot right.
    if drive.kind == "omni":
        return bool(model.matrix[2, model.inputs.index(wheel.input)] > 0)
    return wheel.reversed


def _differential(drive: Drive, radius: float) -> dict[str, Any]:
    sides = ("left", "right")
    names = {
        f"{side}_wheel_names": [_joint(wheel) for wheel in drive.wheels if wheel.place == side]
        for side in sides
    }
    multipliers = {
        f"{side}_wheel_radius_multiplier": _rounded(drive.travel_at(side) / drive.travel)
        for side in sides
    }
    return {
        **names,
        "wheel_separation": _rounded(drive.span),
        "wheel_radius": radius,
        "wheel_separation_multiplier": 1.0,
        **multipliers,
    }


def _mecanum(drive: Drive, radius: float) -> dict[str, Any]:
    names = {
        f"{wheel.place.replace(' ', '_')}_wheel_command_joint_name": _joint(wheel)
        for wheel in drive.wheels
    }
    kinematics = {
        "wheels_radius": radius,
        "sum_of_robot_center_projection_on_X_Y_axis": _rounded(drive.span / 2),
    }
    return {**names, "kinematics": kinematics}


def _omni(drive: Drive, radius: float) -> dict[str, Any]:
    first = drive.wheels[0].bearing
    wheels = sorted(drive.wheels, key=lambda wheel: (wheel.bearing - first) % math.tau)
    # The controller spaces the wheels evenly, so the offset is the one that suits them all best.
    slips = (
        (w.bearing - first) % math.tau - k * math.tau / len(wheels) for k, w in enumerate(wheels)
    )
    return {
        "wheel_names": [_joint(wheel) for wheel in wheels],
        "wheel_offset": round(first + sum(slips) / len(wheels), 6),
        "robot_radius": _rounded(drive.span / 2),
        "wheel_radius": radius,
    }


_CONTROLLERS = {
    "differential": ("diff_drive_controller", _differential),
    "mecanum": ("mecanum_drive_controller", _mecanum),
    "omni": ("omni_wheel_drive_controller", _omni),
}


def _joint(wheel: Wheel) -> str:
    return wheel.input.removeprefix("u_")


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")

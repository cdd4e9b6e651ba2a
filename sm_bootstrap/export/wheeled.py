"""The diff-drive, mecanum and omni controllers: their kinematics, and their parameters."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.drives import CORNERS, Drive, Wheel
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.export.parameter_file import Node, rounded

_SIDES = ("left", "right")


class Wheeled(ABC):
    """A controller whose wheels' speeds are a matrix times the twist."""

    #: Its usual node name, and the parameters by which a file shows it.
    name: str
    marks: tuple[str, ...]

    @abstractmethod
    def inverse(self, node: Node) -> dict[str, Array]:
        """For each wheel, its radians per unit of ``vx vy wz`` under a file's parameters."""

    @abstractmethod
    def places(self, node: Node) -> dict[str, str]:
        """The place that a file gives each wheel, under its joint and its name in ``inverse``."""

    @abstractmethod
    def joints(self, drive: Drive) -> dict[str, Any]:
        """The parameters that name the wheels."""

    @abstractmethod
    def geometry(self, drive: Drive, radius: float, node: Node | None) -> dict[str, float]:
        """The calibrated values, for a new file or for a user's."""


class Differential(Wheeled):
    name, marks = "diff_drive_controller", ("wheel_separation", "wheel_radius")

    def inverse(self, node: Node) -> dict[str, Array]:
        half = node.length("wheel_separation") * node.length("wheel_separation_multiplier", 1) / 2
        return {
            side: np.array([1, 0, sign * half])
            / (node.length("wheel_radius") * node.length(f"{side}_wheel_radius_multiplier", 1))
            for side, sign in zip(_SIDES, (-1, 1), strict=True)
        }

    def places(self, node: Node) -> dict[str, str]:
        return {
            name: side for side in _SIDES for name in (side, *node.texts(f"{side}_wheel_names"))
        }

    def joints(self, drive: Drive) -> dict[str, Any]:
        return {
            f"{side}_wheel_names": [joint(wheel) for wheel in drive.wheels if wheel.place == side]
            for side in _SIDES
        }

    def geometry(self, drive: Drive, radius: float, node: Node | None) -> dict[str, float]:
        """A user's nominal sizes stay, since the multipliers are there for corrections."""
        sizes = {"wheel_separation": rounded(drive.span), "wheel_radius": rounded(radius)}
        if node:
            sizes = {key: node.length(key) for key in sizes}
        per_travel = radius / drive.travel / sizes["wheel_radius"]
        return ({} if node else sizes) | {
            "wheel_separation_multiplier": drive.span / sizes["wheel_separation"] if node else 1.0,
            **{f"{s}_wheel_radius_multiplier": drive.travel_at(s) * per_travel for s in _SIDES},
        }


class Mecanum(Wheeled):
    name = "mecanum_drive_controller"
    marks = ("kinematics.wheels_radius", "kinematics.sum_of_robot_center_projection_on_X_Y_axis")

    def inverse(self, node: Node) -> dict[str, Array]:
        radius, lever = map(node.length, self.marks)
        x, y, turn = (
            node.number(f"kinematics.base_frame_offset.{k}", 0) for k in ("x", "y", "theta")
        )
        cos, sin = math.cos(turn), math.sin(turn)
        to_centre = np.array([[cos, -sin, y], [sin, cos, -x], [0, 0, 1]])
        rims = np.array([[1, -1, -lever], [1, 1, -lever], [1, -1, lever], [1, 1, lever]])
        return dict(zip(CORNERS, rims @ to_centre / radius, strict=True))

    def places(self, node: Node) -> dict[str, str]:
        return {name: at for at in CORNERS for name in (at, *node.texts(self._key(at)))}

    def joints(self, drive: Drive) -> dict[str, Any]:
        return {self._key(wheel.place): joint(wheel) for wheel in drive.wheels}

    def geometry(self, drive: Drive, radius: float, node: Node | None) -> dict[str, float]:
        return dict(zip(self.marks, (radius, drive.span / 2), strict=True))

    @staticmethod
    def _key(corner: str) -> str:
        return f"{corner.replace(' ', '_')}_wheel_command_joint_name"


class Omni(Wheeled):
    name, marks = "omni_wheel_drive_controller", ("robot_radius", "wheel_radius")

    def inverse(self, node: Node) -> dict[str, Array]:
        (ring, radius), names = map(node.length, self.marks), node.texts("wheel_names")
        if len(set(names)) < 3:
            raise InputError(f"wheel_names of {node.name} must name at least three wheels")
        angles = node.number("wheel_offset", 0) + math.tau * np.arange(len(names)) / len(names)
        rims = np.column_stack([np.sin(angles), -np.cos(angles), np.full(len(names), -ring)])
        return dict(zip(names, rims / radius, strict=True))

    def places(self, node: Node) -> dict[str, str]:
        return {}

    def joints(self, drive: Drive) -> dict[str, Any]:
        return {"wheel_names": [joint(wheel) for wheel in _anticlockwise(drive, drive.wheels[0])]}

    def geometry(self, drive: Drive, radius: float, node: Node | None) -> dict[str, float]:
        wheels, near = _anticlockwise(drive, drive.wheels[0]), drive.wheels[0].bearing
        if node:
            names, near = node.texts("wheel_names"), node.number("wheel_offset", 0)
            first = [wheel for wheel in drive.wheels if [joint(wheel)] == names[:1]]
            wheels = _anticlockwise(drive, (first or wheels)[0])
            if names != (found := [joint(wheel) for wheel in wheels]):
                raise InputError(
                    f"wheel_names of {node.name} must go anticlockwise: {', '.join(found)}"
                )
        # The controller spaces the wheels evenly, so the offset is the one that suits them best.
        evenly = math.tau * np.arange(len(wheels)) / len(wheels)
        slips = np.exp(1j * (np.array([wheel.bearing for wheel in wheels]) - evenly - near))
        offset = round(near + float(np.angle(slips.sum())), 6)
        return {"wheel_offset": offset, "robot_radius": drive.span / 2, "wheel_radius": radius}


#: By the kind of drive.
WHEELED: dict[str, Wheeled] = {"differential": Differential(), "mecanum": Mecanum(), "omni": Omni()}


def joint(wheel: Wheel) -> str:
    return wheel.input.removeprefix("u_")


def _anticlockwise(drive: Drive, first: Wheel) -> list[Wheel]:
    return sorted(drive.wheels, key=lambda wheel: (wheel.bearing - first.bearing) % math.tau)

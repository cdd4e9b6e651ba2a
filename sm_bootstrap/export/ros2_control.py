"""A calibration as the parameters of a ros2_control drive controller.

The controllers take wheel angles in radians, and each has a fixed idea of which way a positive
angle rolls. What they cannot express is refused, since a wrong file makes a robot move wrongly.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import orth

from sm_bootstrap.bootstrap.calibration_file import as_yaml
from sm_bootstrap.bootstrap.drives import Drive, Wheel, misnamed, named_side, recognise
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.units import mount_assumed, radians_per_unit, twist_axes
from sm_bootstrap.calibration.sensors.independence import DERIVED
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.export import steered
from sm_bootstrap.export.document import Document, comment, heading
from sm_bootstrap.export.parameter_file import Node, ParameterFile, rounded
from sm_bootstrap.export.wheeled import WHEELED, joint

#: The mecanum and omni controllers assume equal, evenly spaced wheels. This much is let pass.
_MOST_IRREGULAR = 0.1
_CARS = ("ackermann", "tricycle")
_NO_WHEELS = "the inputs are not the wheels of a differential, mecanum, omni or steered drive"


@dataclass(frozen=True)
class Current:
    """The drive controller in a user's parameter file."""

    file: ParameterFile
    node: Node
    #: A kind of ``Drive``.
    kind: str

    @classmethod
    def load(cls, path: str | Path) -> "Current":
        file = ParameterFile(path)
        try:
            found = [(node, kind) for node in file.nodes.values() for kind in _kinds(node)]
            if len(found) != 1:
                names = " and ".join(node.name for node, _ in found)
                raise InputError(
                    f"it has several drive controllers, {names}; keep the one that ran"
                    if found
                    else "it has no ros2_control drive controller with its wheels' sizes"
                )
            node, kind = found[0]
            if kind in WHEELED:
                WHEELED[kind].inverse(node)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        return cls(file, node, kind)


@dataclass(frozen=True)
class Controller(Document):
    #: The node's name, as the file spells it, and the kind of drive.
    node: str = ""
    kind: str = ""


def save_ros2_control(
    model: Model, path: str | Path, controller: str | Path | None = None, log: Chain | None = None
) -> tuple[str, ...]:
    """Write a new parameter file, or a corrected copy of ``controller``. Gives remarks on it."""
    document = controller_file(model, Current.load(controller) if controller else None, log)
    document.save(path)
    return document.remarks


def controller_file(model: Model, current: Current | None, log: Chain | None) -> Controller:
    _check_frame(model)
    if current is None:
        name, kind, parameters, remarks = _fresh(model, log)
        notes = "The joints are named after the log's inputs: check them against the URDF."
        text = as_yaml({name: {"ros__parameters": nested(parameters)}})
        return Controller(heading(notes) + comment(*remarks) + text, remarks, name, kind)
    values, remarks = _corrected(model, current, log)
    if twist_axes(model):
        remarks += (
            f"This holds if {current.file.path.name} is the file that ran while recording.",
        )
    if model.scale == "input":
        remarks += ("Nothing measured metres, so the mean wheel radius is as it was.",)
    text = current.file.changed(current.node, values)
    return Controller(text, remarks, current.node.name, current.kind)


def nested(parameters: dict[str, Any]) -> dict[str, Any]:
    """Dotted names as a tree, and numbers with six digits."""
    tree: dict[str, Any] = {}
    for name, value in parameters.items():
        group, _, key = name.rpartition(".")
        branch = tree.setdefault(group, {}) if group else tree
        branch[key] = rounded(value) if isinstance(value, float) else value
    return tree


def _kinds(node: Node) -> Iterator[str]:
    yield from (kind for kind, each in WHEELED.items() if node.values.keys() >= set(each.marks))
    if steered.is_steered(node):
        yield "steered"


def _check_frame(model: Model) -> None:
    if model.verdict != "determined":
        raise InputError(f"the verdict is {model.verdict}")
    if model.group != "SE2":
        raise InputError(_NO_WHEELS)
    if model.scale == "assumed":
        raise InputError("the scale is assumed; give --track or --wheel-radius, and --turns-left")
    if model.mirror == "assumed":
        raise InputError("left and right are assumed; give --turns-left")
    if mount_assumed(model) and not _named_alike(recognise(model)):
        raise InputError(
            "left and right rest on the lidar being upright; give --scan-mount or --turns-left"
        )


def _fresh(model: Model, log: Chain | None) -> tuple[str, str, dict[str, Any], tuple[str, ...]]:
    if twist_axes(model):
        raise InputError(_multipliers(model))
    if (car := recognise(model)) and car.kind in _CARS:
        sizes, driven = _car(model, car, log)
        name, parameters = steered.fresh(car, sizes, driven)
        return name, "steered", parameters, sizes.remarks
    drive, radius = _supported_drive(model)
    controller, remarks = WHEELED[drive.kind], tuple(_limits(model, drive))
    parameters = controller.joints(drive) | controller.geometry(drive, radius, None)
    return controller.name, drive.kind, parameters, remarks


def _corrected(
    model: Model, current: Current, log: Chain | None
) -> tuple[dict[str, float], tuple[str, ...]]:
    node, kind = current.node, current.kind
    if kind == "steered":
        sizes = _steered_sizes(model, node, log)
        return sizes.under(node), sizes.remarks
    controller = WHEELED[kind]
    model = replace(model, settings={**model.settings, "wheels": kind})
    if twist_axes(model):
        model = _on_wheels(model, controller.inverse(node))
    drive, radius = _supported_drive(model)
    if drive.kind != kind:
        raise InputError(f"the robot moves as a {drive.kind} drive, which {node.name} is not")
    places = controller.places(node)
    if wrong := [w for w in drive.wheels if places.get(joint(w), w.place) != w.place]:
        found = ", ".join(f"{joint(wheel)} is on the {wheel.place}" for wheel in wrong)
        raise InputError(f"{node.name} has its wheels in other places than the robot: {found}")
    values = controller.geometry(drive, radius, node)
    if kind == "omni" and model.front == "assumed":
        del values["wheel_offset"]
    return values, tuple(_limits(model, drive))


def _steered_sizes(model: Model, node: Node, log: Chain | None) -> steered.Sizes:
    if twist_axes(model):
        return steered.from_twist(model.matrix @ _selection(model, 2), node)
    drive = recognise(model)
    if drive is None or drive.kind not in (*_CARS, "differential"):
        raise InputError(f"the robot does not move as the steered one of {node.name}")
    return _car(model, drive, log)[0]


def _car(model: Model, drive: Drive, log: Chain | None) -> tuple[steered.Sizes, list[str]]:
    return steered.from_joints(model, log) if model.steering else steered.from_axle(model, drive)


def _on_wheels(model: Model, inverse: dict[str, Array]) -> Model:
    """A model of a controller's odometry or commands, as one of the wheels behind them."""
    rows = np.array(list(inverse.values()))
    per_wheel = _selection(model, np.linalg.matrix_rank(rows)) @ np.linalg.pinv(rows)
    carry = np.kron(np.eye(3), per_wheel.T)
    return replace(
        model,
        inputs=tuple(inverse),
        matrix=model.matrix @ per_wheel,
        covariance=carry @ model.covariance @ carry.T,
        known=orth(rows).T,
        scale="user",
        mirror="user",
        settings={"wheels": model.settings["wheels"]},
    )


def _selection(model: Model, freedoms: int) -> Array:
    """The inputs per unit of ``vx vy wz``, if they are a controller's with so many freedoms."""
    axes, needed = twist_axes(model), ("vx", "vy", "wz") if freedoms == 3 else ("vx", "wz")
    if missing := [axis for axis in needed if axis not in axes]:
        raise InputError(f"the log has no {' or '.join(missing)}; drive that way as well")
    for name, fit in model.sensors.items():
        if fit.kind in ("gyro", "orientation") and fit.reason == DERIVED.format(name=name):
            raise InputError(
                f"the odometry's heading is that of {name}, and says nothing of the wheels; "
                "record the joint states or the controller's own odometry"
            )
    return np.array([[float(axis == each) for each in ("vx", "vy", "wz")] for axis in axes])


def _multipliers(model: Model) -> str:
    """What a diff-drive controller's odometry shows without the sizes that it was computed from."""
    gains = model.matrix @ _selection(model, 2)
    travel, veer, turn = gains[0, 0], gains[2, 0], gains[2, 2]
    ask = "give the controller's present file with --controller"
    if "vy" in twist_axes(model) or min(travel, turn) <= 0:
        return f"the inputs are a twist, and not the wheels; {ask}"
    return (
        f"the inputs are a twist, and not the wheels. For a diff-drive controller, multiply "
        f"wheel_separation_multiplier by {travel / turn:.4f} and both radius multipliers by "
        f"{travel:.4f}. The right one then gains, and the left one loses, a share of "
        f"{veer / turn / 2:.4f} per metre of wheel separation; for that, {ask}"
    )


def _supported_drive(model: Model) -> tuple[Drive, float]:
    """With the mean radius of its wheels."""
    drive = recognise(model)
    if drive is None or drive.kind not in WHEELED:
        raise InputError(_NO_WHEELS)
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
    return drive, drive.travel / radians_per_unit(model, drive)


def _limits(model: Model, drive: Drive) -> Iterator[str]:
    if drive.irregularity > 0.01:
        yield f"The controller assumes equal, even wheels; these are {drive.irregularity:.1%} off."
    if drive.kind == "omni" and model.front == "assumed":
        yield "Nothing shows where base_link's x axis points, so wheel_offset is not measured."


def _named_alike(drive: Drive | None) -> bool:
    """Whether every wheel's name bears out the side that it was found on."""
    named = drive is not None and all(w.place and named_side(w.input) for w in drive.wheels)
    return bool(drive and named and not misnamed(drive))


def _is_backwards(model: Model, drive: Drive, wheel: Wheel) -> bool:
    # The omni controller's wheels turn about outward axes, so each one turns the robot right.
    if drive.kind == "omni":
        return bool(model.matrix[2, model.inputs.index(wheel.input)] > 0)
    return wheel.reversed

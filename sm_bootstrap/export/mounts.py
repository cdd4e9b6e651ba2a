"""Sensor mounts as corrected links of the robot's tree of frames.

Motion shows where a sensor is from the centre of turning. That is a place on the robot only if its
wheels roll without skidding. What was not measured, such as any height, stays as declared.
"""

import math
import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from transforms3d import euler

from sm_bootstrap.bootstrap.calibration_file import as_yaml
from sm_bootstrap.bootstrap.drives import Drive, recognise
from sm_bootstrap.bootstrap.model import Model, SensorFit
from sm_bootstrap.bootstrap.units import mount_assumed, twist_axes
from sm_bootstrap.chain import Chain, Mount
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.export.document import Document, comment, heading
from sm_bootstrap.export.ros2_control import Current
from sm_bootstrap.logs.topics.frames import Frames, Link, is_base

#: A declared value stays unless the measured one is this many standard errors from it.
_APART = 2.0
#: A robot whose effective track is this many times its wheels' distance skids.
_SKIDS = 1.15
_WHEEL, _CASTER = re.compile("wheel", re.I), re.compile("cast[eo]r|steer|passive|roller", re.I)
#: A launch file would take anything else for a substitution or a further argument.
_PLAIN_NAME = re.compile(r"\w[\w/.-]*")


@dataclass(frozen=True)
class Correction:
    sensor: str
    parent: str
    child: str
    #: The child's pose in the parent. None where nothing declares it.
    declared: Mount | None
    corrected: Mount


def corrections(
    model: Model, log: Chain, frames: Frames, current: Current | None
) -> tuple[list[Correction], list[str]]:
    """The link that carries each measured sensor, and remarks on what stays as it was."""
    if model.verdict != "determined":
        raise InputError(f"the verdict is {model.verdict}")
    if model.mirror == "assumed" or mount_assumed(model):
        raise InputError("left and right are assumed; give --scan-mount or --turns-left")
    frames, found = deepcopy(frames), list[Correction]()
    centre, remarks = _centre(model, frames, current)
    # A frame that hangs from another one's is placed after that has moved.
    for sensor in sorted(log.sensors, key=lambda sensor: len(frames.lineage(sensor.frame))):
        fit, frame = model.sensors.get(sensor.name), _known_as(sensor.frame, frames)
        if not (fit and fit.mount and frame) or is_base(frame) or frames.is_fixed(frame):
            continue
        if fit.mirrored:
            remarks.append(f"{sensor.name} is mirrored. Mend its driver or its mount first.")
        elif frame in frames.links and frames.mount(frame) is None:
            remarks.append(f"{sensor.name} is not fixed to the base, and stays as it is.")
        elif frame not in [each.child for each in found]:
            declared = frames.mount(frame) if frame in frames.links else sensor.mount
            if declared or (centre is not None and None not in fit.mount[:2]):
                placed = _placed(fit, declared, centre, _is_upside_down(log, sensor.channels))
                found.append(_relinked(sensor.name, frame, frames, declared, placed))
    if not found:
        raise InputError(" ".join(["no sensor with a frame of its own was placed.", *remarks])[:-1])
    return found, [*map(_change, found), *remarks]


def transforms_file(found: list[Correction], remarks: list[str]) -> Document:
    """A launch file with one static transform publisher for each sensor."""
    text = heading("Each takes the place of the link that the URDF or another publisher has now.")
    text += comment(*remarks) + "launch:\n"
    for each in found:
        if not all(map(_PLAIN_NAME.fullmatch, (each.parent, each.child))):
            raise InputError(f"a launch file cannot name the frames {each.parent}, {each.child}")
        options = zip(Mount._fields, numbers(each.corrected).split(), strict=True)
        arguments = [f"--{name} {value}" for name, value in options]
        arguments += [f"--frame-id {each.parent}", f"--child-frame-id {each.child}"]
        node = {"pkg": "tf2_ros", "exec": "static_transform_publisher", "args": " ".join(arguments)}
        declared = numbers(each.declared) if each.declared else "nothing"
        text += comment(f"{each.sensor} was declared as: {declared}") + as_yaml([{"node": node}])
    return Document(text, tuple(remarks))


def numbers(values: tuple[float, ...]) -> str:
    return " ".join(np.format_float_positional(round(v, 6) + 0.0, trim="-") for v in values)


def _known_as(frame: str, frames: Frames) -> str:
    """A URDF has its links without the namespace that TF gives them."""
    bare = frame.rpartition("/")[2]
    return bare if frame not in frames.links and bare in frames.links else frame


def _is_upside_down(log: Chain, channels: tuple[str, ...]) -> bool:
    return any(scan.upside_down for scan in log.scans if scan.channels == channels)


def _centre(
    model: Model, frames: Frames, current: Current | None
) -> tuple[Array | None, list[str]]:
    """Where the origin of the model is in ``base_link``; or None, and why."""
    drive, wheels = recognise(model), np.reshape(list(_wheels(frames)), (-1, 2))
    kind = current.kind if current else drive and drive.kind
    if drive and drive.joints:
        kind = "swerve" if drive.kind == "swerve" else "steered"
    stays, aside = "so x and y stay as declared.", 0.0
    if kind not in ("steered", "omni", "mecanum", "swerve"):
        count, apart, in_odometry = _axle(drive, wheels, current)
        track = drive.span if drive else in_odometry
        if twist_axes(model) == ("vx", "wz"):
            (travel, _), _, (veer, turn) = model.matrix
            track *= travel / turn
            # Under an odometry's turn on the spot, unequal wheels turn about a point to one side.
            aside = veer * track * in_odometry / (4 * turn)
        if count > 2 or track > _SKIDS * apart > 0:
            return None, [f"A skid steer's centre of turning is no fixed place on it, {stays}"]
        if count < 2:
            ask = "--controller or --urdf would."
            return None, [f"Nothing shows whether the robot skids as it turns, {stays} {ask}"]
    if len(wheels) < 2:
        where = "base_link is taken to be where the odometry has it: between the wheels."
        return np.array([0, aside]), [where]
    axle = wheels[np.argsort(wheels[:, 0])[:2]] if kind == "steered" else wheels
    return np.add(axle.mean(axis=0), [0, aside]), []


def _axle(drive: Drive | None, wheels: Array, current: Current | None) -> tuple[int, float, float]:
    """The number of wheels, their distance as built, and the odometry's; 0 for what is unknown."""
    counts = [len(wheels), len(drive.wheels) if drive else 0]
    apart = float(np.ptp(wheels[:, 1])) if len(wheels) else 0.0
    if current is None:
        return max(counts), apart, apart
    node, stated = current.node, current.node.length("wheel_separation")
    per_side = max(len(node.texts("left_wheel_names")), int(node.number("wheels_per_side", 1)))
    multiplier = node.length("wheel_separation_multiplier", 1)
    return max(*counts, 2 * per_side), apart or stated, stated * multiplier


def _wheels(frames: Frames) -> Iterator[Array]:
    """The places of the wheels that roll on an axle of the base, not on a swivel."""
    for name, link in frames.links.items():
        rolls = _WHEEL.search(name) and not _CASTER.search(f"{name} {link.parent}")
        if rolls and not _WHEEL.search(link.parent) and (parent := frames.mount(link.parent)):
            yield (_matrix(parent) @ [*link.place[0], 1])[:2]


def _placed(fit: SensorFit, declared: Mount | None, centre: Array | None, flipped: bool) -> Mount:
    mount = list(declared or (0.0, 0.0, 0.0, math.pi * flipped, 0.0, 0.0))
    origin = dict.fromkeys((3, 4, 5), 0.0) | (
        {} if centre is None else dict(enumerate(centre.tolist()))
    )
    for k, start in origin.items():
        value, error = (fit.mount or ())[k], fit.mount_std and fit.mount_std[k]
        if value is not None:
            shift = start + value - mount[k]
            shift = math.remainder(shift, math.tau) if k >= 3 else shift
            mount[k] += shift if declared is None or abs(shift) > _APART * (error or 0) else 0.0
    return Mount(*mount)


def _relinked(
    sensor: str, frame: str, frames: Frames, declared: Mount | None, placed: Mount
) -> Correction:
    """Only the last link changes, so that nothing else on the same bracket moves."""
    if (link := frames.links.get(frame)) is None or declared is None:
        return Correction(sensor, "base_link", frame, declared, placed)
    (x, y, z, w), shift = link.place[1], link.place[0]
    before = Mount(*shift, *euler.quat2euler((w, x, y, z)))
    if placed == declared:
        return Correction(sensor, link.parent, frame, before, before)
    pose = _matrix(before) @ np.linalg.inv(_matrix(declared)) @ _matrix(placed)
    after = Mount(*pose[:3, 3].tolist(), *euler.mat2euler(pose[:3, :3]))
    w, x, y, z = euler.euler2quat(*after[3:])
    frames.put(frame, Link(link.parent, (after[:3], (x, y, z, w))))
    return Correction(sensor, link.parent, frame, before, after)


def _matrix(mount: Mount) -> Array:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = euler.euler2mat(*mount[3:]), mount[:3]
    return pose


def _change(each: Correction) -> str:
    if each.declared is None:
        return f"Nothing declares {each.child}, so its height and any unmeasured tilt are 0."
    if each.declared == each.corrected:
        return f"{each.child} stays as declared."
    change = np.linalg.inv(_matrix(each.declared)) @ _matrix(each.corrected)
    angle = math.degrees(math.acos(min((np.trace(change[:3, :3]) - 1) / 2, 1)))
    return f"{each.child} moves by {1000 * np.linalg.norm(change[:3, 3]):.0f} mm and {angle:.2f}°."

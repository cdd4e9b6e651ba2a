"""Whether a calibration may be driven by, and whether it still holds."""

import cmath
import math
from dataclasses import replace

import numpy as np

from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.units import mount_assumed, to_si
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.ros.settings import PilotSettings

_CHANGED = "the robot no longer matches its calibration"


def metric(model: Model, settings: PilotSettings) -> Model:
    """The model in SI units with a known handedness and front, or the reason why there is none."""
    if model.verdict != "determined":
        raise InputError(f"the calibration is {model.verdict}")
    given = {
        name: getattr(settings, name) or None
        for name in ("wheel_radius", "track", "turns_left", "drives_forward")
    }
    model = to_si(model, **given)
    if model.scale == "assumed":
        raise InputError("the scale is only assumed; set wheel_radius or track")
    # A lidar that may be upside down cannot tell left from right, but a Twist that agrees can.
    columns = zip(model.inputs, model.matrix.T, strict=True)
    axes = {} if settings.command_type == "array" else dict(columns)
    turns_left = "wz" in axes and axes["wz"][-1] > 0
    if model.mirror == "assumed" or (mount_assumed(model) and not turns_left):
        raise InputError("the mirror is only assumed; set turns_left")
    goes_ahead = "vx" in axes and axes["vx"][0] > 0
    if model.front == "assumed" and not goes_ahead and model.matrix[: model.parent.space].any():
        raise InputError("the front is only assumed; set drives_forward")
    return model


def mismatch(model: Model, recent: Model, tolerance: float, by_ground: float = 0.0) -> str:
    """A sentence if the latest driving contradicts the calibration, or nothing.

    ``by_ground`` is the share by which the ground may change the turn gains.
    """
    if recent.verdict != "determined" or sorted(recent.inputs) != sorted(model.inputs):
        return ""
    if _rewired(model, recent):
        return f"{_CHANGED}: it moves the other way as its lidar sees it"
    space, matrix = model.parent.space, _columns(recent, model)
    errors = [("turn", slice(space, None), turn_error(matrix, model.matrix))]
    if model.scale == recent.scale != "assumed" and matrix.shape == model.matrix.shape:
        # The singular values are the same in every frame.
        new, old = (np.linalg.svd(m[:space], compute_uv=False) for m in (matrix, model.matrix))
        errors.append(("travel", slice(space), math.dist(new, old) / (math.hypot(*old) or 1)))
    for name, rows, error in errors:
        doubt = math.hypot(*(np.linalg.norm(m.matrix_std[rows]) for m in (model, recent)))
        allowed = tolerance + by_ground * (name == "turn")
        if error > allowed + 3 * doubt / (np.linalg.norm(model.matrix[rows]) or 1.0):
            return f"{_CHANGED}: the {name} gains are {error:.0%} off"
    return ""


def successor(model: Model, recent: Model, settings: PilotSettings) -> Model:
    """``recent`` in SI units, to take the place of a calibration that it contradicts.

    A length that was measured on the robot as it was no longer counts. Nor does what the user said
    of its motors, if these now turn or drive it the other way.
    """
    told = {
        name: getattr(settings, name) or model.settings.get(name, "")
        for name in ("turns_left", "drives_forward")
    }
    before, after = model.matrix[-1], _columns(recent, model)[-1]
    if _rewired(model, recent) or abs(before @ after) < 0.9 * math.hypot(*before) * math.hypot(
        *after
    ):
        told = dict.fromkeys(told, "")
    return metric(recent, replace(settings, wheel_radius=0.0, track=0.0, **told))


def lidar_of(calibration: Model, driven_by: Model) -> list[float] | None:
    """The lidar's place for a request. ``driven_by`` is the calibration in SI units."""
    scans = [fit for fit in calibration.sensors.values() if fit.kind == "scan"]
    is_spatial = not scans and any(fit.kind == "cloud" for fit in calibration.sensors.values())
    if driven_by.lidar_pose is None or is_spatial:
        return None
    hand = 0.0
    if calibration.mirror != "user" and len(scans) == 1:
        _, _, _, roll, pitch, _ = scans[0].declared_mount or (0,) * 6
        told = calibration.settings.get("scan_mount")
        upright = told == "upright" if told else math.cos(roll or 0) * math.cos(pitch or 0) > 0
        hand = 1.0 if upright != scans[0].mirrored else -1.0
    elif mount_assumed(calibration):
        hand = 1.0
    # ``turns_left`` may have overruled it.
    overruled = calibration.matrix[-1] @ driven_by.matrix[-1] < 0
    return [*driven_by.lidar_pose, -hand if overruled else hand]


def _columns(recent: Model, model: Model) -> Array:
    return recent.matrix[:, [recent.inputs.index(name) for name in model.inputs]]


def _rewired(model: Model, recent: Model) -> bool:
    """Whether the same inputs turn or drive the other way. Only a lidar gives both one frame."""
    handed = model.mirror == recent.mirror == "scan" and model.mount_known == recent.mount_known
    old, new = model.matrix, _columns(recent, model)
    if handed and old[-1] @ new[-1] < 0:
        return True
    if not (handed and model.lidar_pose and recent.lidar_pose):
        return False
    between = cmath.rect(1, model.lidar_pose[2] - recent.lidar_pose[2])
    return bool((np.vdot(old[0] + 1j * old[1], new[0] + 1j * new[1]) * between).real < 0)

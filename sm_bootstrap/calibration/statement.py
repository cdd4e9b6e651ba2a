"""The fitted parameters as a model in the user's units, each with its standard error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.actuator import Actuator
from sm_bootstrap.bootstrap.model import Model, Placement, SensorFit
from sm_bootstrap.calibration.accounts import claims_of
from sm_bootstrap.calibration.agreement import Gap
from sm_bootstrap.calibration.frame import Frame, frame_of, mount_in
from sm_bootstrap.calibration.motion import wrapped
from sm_bootstrap.calibration.problem import MATRIX, MOTORS, STEERING, Key, Problem, Term
from sm_bootstrap.calibration.selection import may_be_commands
from sm_bootstrap.calibration.thresholds import CLEAR, LARGEST_LAG, NOMINAL_SIZE
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SUBGROUPS

#: A quantity counts as measured if its error is under this share of its prior's.
_MEASURED = 0.7
#: A mount is stated if it is known to this many metres and radians.
_PLACED = 0.1
#: A robot that turns by less than this, in radians per step, does not turn.
_NO_TURN = 0.003


@dataclass(frozen=True, eq=False)
class Estimate:
    problem: Problem
    #: A square root of the covariance, with one row for each parameter.
    root: Array

    def value(self, key: Key) -> Array:
        return self.problem.parameters[key].value

    def std(self, key: Key) -> Array:
        return np.linalg.norm(self.root[self.problem.columns[key]], axis=1)

    def measured(self, key: Key, unit: float = 1.0) -> tuple[float, float] | tuple[None, None]:
        """A single number with its standard error, unless it is absent or only its prior."""
        each = self.problem.parameters.get(key)
        if each is None or (
            self.std(key)[0]
            > _MEASURED * max(np.max(each.spread), abs(each.value[0] - 1) * each.yields)
        ):
            return None, None
        return unit * float(each.value[0]), unit * float(self.std(key)[0])


def stated(estimate: Estimate, gaps: Sequence[Gap]) -> tuple[Model, Array]:
    """The model without a verdict, and its matrix' covariance for the motion as it was driven.

    The two differ on a steered robot, whose gain at slight angles trades against its wheelbase.
    """
    problem, timeline = estimate.problem, estimate.problem.timeline
    claims = claims_of(problem)
    frame = frame_of(problem, _group(estimate), claims)
    matrix, change = frame.stated(problem)
    mounts, errors = _carried(estimate, frame, matrix, change)
    root = errors[: matrix.size]
    as_driven = root
    if steering := problem.steering:
        gain, offset = (float(estimate.std((STEERING, name))[0]) for name in ("gain", "offset"))
        steering = replace(steering, gain_std=gain, offset_std=offset)
        along = estimate.root[problem.columns[STEERING, "gain"]][0] / gain
        as_driven = root - np.outer(root @ along, along)
    if frame.scale == "input":
        travel = matrix * (np.arange(len(matrix)) < len(matrix) // 2 + len(matrix) % 2)[:, None]
        root = np.column_stack([root, NOMINAL_SIZE * travel.ravel()])

    lag, offsets = _clocks(estimate)
    mount_errors = np.linalg.norm(errors[matrix.size :], axis=1).reshape(-1, 3)
    sensors = {
        gap.term.device.name: _sensor(estimate, frame, gap, mount, error, lag)
        for gap, mount, error in zip(gaps, mounts, mount_errors, strict=True)
    }
    leader = max(problem.terms, key=lambda term: len(term.device.channels))
    lidar = "scan" if timeline.chain.scans else "cloud"
    scanners = [t for t in problem.terms if t.device.kind == lidar and t.device.length_floor]
    poses = [fit.mount for term in scanners if (fit := sensors[term.device.name]).mount]
    placed = [(pose[0], pose[1], pose[5]) for pose in poses if None not in (*pose[:2], pose[5])]
    found = matrix / timeline.units(steering) @ timeline.driven
    model = Model(
        frame.group,
        steering.columns(timeline.chain.input_names) if steering else timeline.names,
        matrix + 0.0,
        root @ root.T,
        "undetermined",
        scale=frame.scale,
        mirror=frame.mirror,
        front=frame.front,
        lag=lag,
        steering=steering,
        actuator=_actuator(estimate),
        lidar_pose=placed[0] if placed else None,  # type: ignore[arg-type]
        mount_known=_is_sure_of_left(problem, frame, bool(claims)),
        drift=_drift(problem, frame, matrix, change),
        effort=timeline.effort * timeline.units(steering),
        notes=(*(note for term in problem.terms for note in term.device.notes), *frame.notes),
        sensors=sensors,
        accounts=tuple(
            claim.account(found, frame.metric)
            for claim in claims
            if len(matrix) == 3 and not claim.is_input
        ),
        row_offset=offsets.get(leader, 0.0),
    )
    return model, as_driven @ as_driven.T


def _group(estimate: Estimate) -> str:
    """The subgroup of the plane that a measured matrix lies in, within its errors."""
    problem, names = estimate.problem, estimate.problem.timeline.names
    if problem.group != "SE2" or any(term.device.kind == "channels" for term in problem.terms):
        return problem.group
    errors = estimate.std(MATRIX).reshape(3, -1)
    turn, error = np.linalg.norm(problem.matrix[5]), np.linalg.norm(errors[2])
    if turn < CLEAR * error + _NO_TURN / 3 and error < _NO_TURN:
        travel = np.linalg.svd(problem.matrix[:2], compute_uv=False)
        return "R2" if len(travel) > 1 and travel[1] > 0.05 * travel[0] else "R"
    return "SO2" if len(names) == 1 and not problem.timeline.chain.input_axes else "SE2"


def _carried(estimate: Estimate, frame: Frame, matrix: Array, change: Array) -> tuple[Array, Array]:
    """Every sensor's mount, and a root of the covariance of the matrix and the mounts."""
    problem, placing = estimate.problem, ("matrix", "gain", "place", "yaw")

    def mounts(problem: Problem, change: Array) -> Array:
        planar = len(change) == 3 and frame.group == "SE2"
        owns = (problem.own(term.device.name) if planar else {} for term in problem.terms)
        return np.array([mount_in(change if planar else np.eye(3), own) for own in owns])

    found = mounts(problem, change)
    jacobian = np.zeros((matrix.size + found.size, len(problem.spreads)))
    for owner in dict.fromkeys(owner for owner, _ in problem.parameters):
        for column, step, other in problem.nudged(owner, placing):
            moved, to = frame.stated(other)
            shifted = np.nan_to_num(mounts(other, to) - found)
            shifted[:, 2] = wrapped(shifted[:, 2])
            jacobian[:, column] = np.r_[(moved - matrix).ravel(), shifted.ravel()] / step
    return found, jacobian @ estimate.root


def _clocks(estimate: Estimate) -> tuple[float, dict[Term, float]]:
    """The motors' lag, and what is left of each sensor's offset.

    Only feedback tells the two apart. Under commands, the delay that all sensors share is the lag.
    """
    problem, keys = (
        estimate.problem,
        {t: (t.device.name, "time_offset") for t in estimate.problem.terms},
    )
    timed = {term: estimate.measured(key) for term, key in keys.items()}
    offsets = {term: value for term, (value, _) in timed.items() if value is not None}
    clear = [
        value
        for value, std in timed.values()
        if value is not None and std is not None and value > CLEAR * std + 0.01
    ]
    shared = min(offsets.values(), key=abs) if len(clear) == len(offsets) > 0 else 0.0
    commanded = problem.timeline.chain.commanded
    lag = shared if commanded or (may_be_commands(problem) and shared <= LARGEST_LAG) else 0.0
    return lag, {term: value - lag for term, value in offsets.items()}


def _sensor(
    estimate: Estimate, frame: Frame, gap: Gap, mount: Array, errors: Array, lag: float
) -> SensorFit:
    term, device = gap.term, gap.term.device
    name, units = device.name, {key: device.found.get(key, 1.0) for key in ("scale", "bias")}
    known = np.isfinite(mount) & (errors < _PLACED) & [frame.metric, frame.metric, True]
    known &= bool(device.length_floor) or (
        device.kind == "camera" and "focal_length" not in device.found
    )
    mirrored = bool(device.handedness and frame.hand and term.hand != frame.hand)
    lean: Placement = None, None
    lean_errors = lean
    if tilt := device.tilt:
        # A sensor in space that turns the other way round is upside down.
        lean = replace(tilt, up=-tilt.up if mirrored and device.sees == "pose" else tilt.up).angles
        lean_errors = tilt.std / np.cos(lean[1]), tilt.std
        errors = np.hypot(errors, [0, 0, tilt.std * np.tan(lean[1])])

    def placed(values: Array, lean: Placement) -> Placement | None:
        x, y, yaw = (
            float(value) if sure else None for value, sure in zip(values, known, strict=True)
        )
        return (x, y, None, *lean, yaw) if known.any() or tilt else None

    fields: dict[str, Any] = {key: value for key, value in device.found.items() if key not in units}
    scale = "length_scale" if device.length_floor else "turn_scale"
    for field, key in {
        "scale": scale,
        "bias": "bias",
        "time_offset": "time_offset",
        "clock_drift": "clock_drift",
    }.items():
        fields[field], fields[f"{field}_std"] = estimate.measured(
            (name, key), units.get(field, 1.0)
        )
    if fields["time_offset"] is not None:
        fields["time_offset"] -= lag
    return SensorFit(
        device.kind,
        used=True,
        mount=placed(mount, lean),
        mount_std=placed(errors, lean_errors),
        declared_mount=device.mount and tuple(device.mount),
        own_turn=gap.own_turn,
        own_turn_std=gap.own_turn_std,
        mirrored=mirrored,
        **fields,
    )


def _actuator(estimate: Estimate) -> Actuator:
    errors: dict[str, Any] = {}
    for name in estimate.problem.own(MOTORS):
        std = estimate.std((MOTORS, name)).tolist()
        errors[f"{name}_std"] = std[0] if name == "time_constant" else tuple(std)
    return replace(estimate.problem.actuator, **errors)


def _is_sure_of_left(problem: Problem, frame: Frame, claimed: bool) -> bool:
    """Whether more speaks for the mirror than a lidar that may as well be upside down."""
    weights = [term.device.handedness for term in problem.terms]
    return frame.mirror != "assumed" and (claimed or max(weights) >= 1)


def _drift(problem: Problem, frame: Frame, matrix: Array, change: Array) -> Array:
    """The wheels' noise per step, by the sensor that adds least of its own."""
    parent = SUBGROUPS[frame.group][0]
    place, angle = np.fmin.reduce([term.drift(problem) for term in problem.terms])
    step, fitted = (
        np.square(m).sum()
        for m in (matrix[: parent.space] @ problem.timeline.driven, problem.matrix[:3])
    )
    # Where only turns are seen, the wheels are taken to slip as much in travel as in turning.
    share = (
        angle / max(np.square(problem.matrix[3:]).sum(), 0.01)
        if np.isnan(place)
        else place / (fitted or 1)
    )
    return np.where(np.arange(parent.dimension) < parent.space, share * step, angle)

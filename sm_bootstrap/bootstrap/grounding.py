"""Calibration from the flow across a sensor, which needs no revisits, joined with the folding."""

from dataclasses import replace

import numpy as np

from sm_bootstrap.bootstrap import convention
from sm_bootstrap.bootstrap.grounding_frame import driven_inputs, in_body_frame, spread
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.verdict import PRECISE, by_precision
from sm_bootstrap.chain import Chain, Scan
from sm_bootstrap.common import Array, Progress, silent
from sm_bootstrap.groups import SE2
from sm_bootstrap.sensing.regression import Flow, input_basis
from sm_bootstrap.sensing.ring_flow import FEWEST_CHANNELS, ring_flow
from sm_bootstrap.sensing.scan_flow import scan_flow
from sm_bootstrap.sensing.sensors import find_sensors

#: Looking for a ring compares every two channels, which beyond this would dwarf the folding.
_MOST_CHANNELS = 2048
_RANK = {"determined": 0, "partial": 1, "undetermined": 2}
#: Two estimates of the turn gains that differ by more than this cannot both be right.
_DISCORD = 0.04


def ground(
    model: Model, chain: Chain, *, uninterpreted: bool = False, progress: Progress = silent
) -> Model:
    """The folding's ``model``, improved by what a laser scan or a ring of channels shows."""
    scans = () if uninterpreted else chain.scans
    has_array = FEWEST_CHANNELS <= len(chain.channel_names) <= _MOST_CHANNELS
    sure = model.verdict == "determined"
    spatial = model.parent.space == 3 and (sure or model.settings.get("group") == "SE3")
    if not (scans or has_array) or spatial or (sure and model.group == "SO2"):
        return model
    chain = replace(chain, commanded=chain.commanded or (sure and model.lag > 0))
    if chain.steering is not None:
        if not sure or model.steering is None:
            return model.noted("Sensor flow was not used: the steering is not determined.")
        steps = model.steering.drive(chain)
        chain = replace(chain, inputs=steps, input_names=model.inputs, scheduled=None)

    for scan in sorted(scans, key=lambda scan: -len(scan.channels)):
        if flow := scan_flow(chain, scan, lambda stage, done: progress(stage, 0.7 + 0.3 * done)):
            return _fused(model, chain, flow, scan)
        model = model.noted(f"Too few laser scans ({scan.name}) matched to use their geometry.")
    if not has_array:
        return model

    progress("looking for a ring of channels", 0.7)
    arrays = [s for s in find_sensors(chain, 1500) if len(s.channels) >= FEWEST_CHANNELS]
    for ring in (sensor for sensor in arrays if sensor.shape == "ring"):
        if flow := ring_flow(chain, ring):
            return _fused(model, chain, flow, None)
    if not sure and not chain.scans and arrays and arrays[0].shape == "line":
        hint = (
            f"{len(arrays[0].channels)} channels lie along a line. If they are a laser scanner's "
            "beams, give --scan-angles and --scan-unit: then no revisits are needed."
        )
        return replace(model, reasons=(*model.reasons, hint))
    return model


def _fused(folded: Model, chain: Chain, flow: Flow, scan: Scan | None) -> Model:
    """One model from both, which claims no more than they can agree on."""
    source = f"the laser scan ({scan.name})" if scan else "the flow round a ring of channels"
    driven = driven_inputs(flow)
    used = (name for name, row in zip(chain.input_names, driven, strict=True) if row.any())
    axes = {chain.input_axes.get(name, "vx") for name in used}
    if not axes.issubset(SE2.axes):
        return folded.noted(f"The inputs leave the plane, so {source} was not used.")
    flow = _mapped(flow, np.kron(np.eye(3), driven @ np.linalg.pinv(driven)))
    if chain.commanded:
        flow = flow.less_sure(travel=0.005, turn=0.005)  # A base also needs time to speed up.
    if steering := folded.steering:
        doubt = float(np.hypot(steering.gain_std / steering.gain, steering.offset_std))
        flow = flow.less_sure(travel=doubt, turn=doubt)
    own = _concluded(folded, chain, flow, driven, scan)

    if folded.verdict == "determined" and own.verdict != "undetermined":
        joint, discord = _with_folded_turns(flow, folded, driven)
        own = _concluded(folded, chain, joint, driven, scan)
        if discord > _DISCORD:
            reason = (
                f"The turn gains from revisits and from {source} differ by {discord:.0%}. Check "
                "that the scanner's angles are right, that it is level, and that the wheels do "
                "not slip; then record again."
            )
            return replace(own, verdict="undetermined", reasons=(reason,))
        if scan is None:
            return folded.noted(f"The turn gains agree with {source}.")
        own = own.noted("The turn gains agree with those from revisits, and rest on both.")
    # Flow sees only the plane. If the folding suspects more, nothing short of a clear fit will do.
    in_doubt = folded.parent.space == 3 and own.verdict != "determined"
    if in_doubt or _RANK[own.verdict] > _RANK[folded.verdict]:
        return folded.noted(f"Too little was learned from {source} to use it.")
    return own


def _with_folded_turns(flow: Flow, folded: Model, driven: Array) -> tuple[Flow, float]:
    """The flow with the folding's turn row weighed in, and their gap unless chance explains it.

    Both saw the same slips of the wheels, so their errors may be alike, and averaging them is not
    taken to shrink the error.
    """
    row = slice(-flow.matrix.shape[1], None)
    sign = np.copysign(1, flow.matrix[2] @ driven @ driven.T @ folded.matrix[2])
    gap = driven @ np.linalg.pinv(driven) @ (sign * folded.matrix[2] - flow.matrix[2])
    ours, theirs = (spread(part.covariance[row, row], driven.T) for part in (flow, folded))
    share = ours**2 / (ours**2 + theirs**2 + 1e-300)
    apart = float(np.linalg.norm(gap @ driven))
    by_chance = apart < 3 * np.hypot(ours, theirs)

    lift = flow.covariance[:, row] @ np.linalg.pinv(flow.covariance[row, row], 1e-12)
    doubt = (1 - share) * flow.covariance[row, row] + share * folded.covariance[row, row]
    if not by_chance:
        share, doubt = 0.5, doubt + np.outer(gap, gap) / 4
    matrix = flow.matrix + (lift @ gap * share).reshape(flow.matrix.shape)
    covariance = flow.covariance + lift @ (doubt - flow.covariance[row, row]) @ lift.T
    size = max(np.linalg.norm(part.matrix[2] @ driven) for part in (flow, folded))
    discord = (
        0.0 if by_chance or (_never_turns(flow, driven) and folded.group != "SE2") else apart / size
    )
    return replace(flow, matrix=matrix, covariance=covariance), float(discord)


def _concluded(folded: Model, chain: Chain, flow: Flow, driven: Array, scan: Scan | None) -> Model:
    """The model that a flow gives, with its verdict."""
    group, turns = "SE2", not _never_turns(flow, driven)
    if not turns:
        flow = _mapped(flow, np.kron(np.diag([1.0, 1, 0]), np.eye(len(driven))))
        group = {(1, 1): "R", (2, 2): "R2"}.get(driven.shape, group)
    elif driven.shape[1] == 1:  # One way of turning is a rotation about a fixed point.
        flow = _mapped(flow, np.kron(np.diag([0, 0, 1.0]), np.eye(len(driven))))
        group = "SO2" if len(driven) == 1 and not chain.input_axes else group
    claim = convention.claimed(SE2, chain.input_names, chain.input_axes)
    handed = claim is not None and bool(claim[2].any())
    period = np.median(np.diff(chain.times)) if chain.times is not None else np.inf
    model = replace(
        folded,
        group=group,
        lag=flow.lag if abs(flow.lag) > min(0.1 * period, 0.05) else 0.0,
        reasons=(),
        known=None,
        drift=None,
        settings={**folded.settings, "flow": "scan" if scan else "ring"},
    )
    if scan is None:
        model = _from_ring(model, flow, claim, handed)
    else:
        model = _from_scan(model, flow, claim, handed, scan, turns and driven.shape[1] > 1)
    model = by_precision(model, driven, bool(chain.input_axes))
    if model.verdict == "determined" and scan is None and not _travels(flow, driven):
        reason = "The ring shows turns, but no travel. Drive straight as well, among obstacles."
        return replace(model, verdict="partial", reasons=(reason,))
    return model if scan is None or model.verdict == "determined" else _advised(model, driven)


def _advised(model: Model, driven: Array) -> Model:
    """A model that is not determined, with what would let the scans show more."""
    travel = np.kron(np.eye(2, 3), driven.T)
    size = np.linalg.norm(travel @ model.matrix.ravel())
    travel_known = spread(model.covariance, travel) <= PRECISE * size
    vague = model.known is not None and len(model.known) < driven.shape[1]
    if not travel_known:
        reason = "Drive where the lidar sees corners and furniture, not only a bare corridor."
    elif vague or model.verdict == "undetermined":
        reason = (
            "The scans show how far the inputs travel. For the turn gains, turn on the spot both "
            "ways, between stretches of driving straight."
        )
        model = replace(model, verdict="partial" if size else model.verdict)
    else:
        return model
    return replace(model, reasons=(*model.reasons, reason))


def _from_ring(model: Model, flow: Flow, claim: Array | None, handed: bool) -> Model:
    matrix, covariance = convention.restate(SE2, flow.matrix, flow.covariance, flow.moves, claim)
    model = replace(
        model,
        matrix=matrix,
        covariance=covariance,
        scale="assumed" if claim is None else "input",
        mirror="input" if handed else "assumed",
    )
    return model.noted("The gains come from the flow round a closed ring of channels.")


def _from_scan(
    model: Model, flow: Flow, claim: Array | None, handed: bool, scan: Scan, placed: bool
) -> Model:
    matrix, pose, covariance, mirrored = in_body_frame(
        flow, model.inputs, claim, handed and scan.upside_down is None
    )
    x, y, yaw = np.sqrt(np.diag(covariance)[-3:].clip(0))
    placed = placed and np.hypot(x, y) < 0.1 and yaw < 0.1
    model = replace(
        model,
        matrix=matrix,
        covariance=covariance[:-3, :-3],
        scale="scan",
        mirror="input" if mirrored else "scan",
        lidar_pose=tuple(pose.tolist()) if placed else None,
        mount_known=mirrored or scan.upside_down is not None,
    )
    notes = [
        f"The gains, their metres and the mirror come from the laser's geometry ({scan.name})."
    ]
    if placed:
        centimetres, degrees = np.maximum([100 * np.hypot(x, y), np.degrees(yaw)], 0.001)
        notes.append(
            f"So does the lidar's pose, with standard errors of {centimetres:.2g} cm and "
            f"{degrees:.2g} degrees."
        )
    if len(input_basis(flow.moves)) > 3:
        notes.append("A scan sees only its own plane, so the robot is assumed to stay in it.")
    if mirrored:
        notes.append("The lidar turns against the inputs, so it is taken to be upside down.")
    elif scan.upside_down:
        notes.append("The lidar is mounted upside down, which was allowed for.")
    elif scan.upside_down is None:
        notes.append(
            "The log does not say how the lidar is mounted, so it is assumed to be upright. "
            "If it is upside down, left and right are swapped."
        )
    return model.noted(*notes)


def _never_turns(flow: Flow, driven: Array) -> bool:
    turn = np.kron([[0, 0, 1]], driven.T)
    most = np.linalg.norm(turn @ flow.matrix.ravel()) + 3 * spread(flow.covariance, turn)
    return bool(most < 0.02 * np.linalg.norm(flow.matrix[:2] @ driven) / flow.depth)


def _travels(flow: Flow, driven: Array) -> bool:
    """Whether some motion without a turn shifts the image measurably."""
    straight = driven @ np.linalg.svd(flow.matrix[2:] @ driven)[2][1:].T
    travel = np.kron(np.eye(2, 3), straight.T)
    return bool(np.linalg.norm(travel @ flow.matrix.ravel()) > 3 * spread(flow.covariance, travel))


def _mapped(flow: Flow, change: Array) -> Flow:
    matrix = (change @ flow.matrix.ravel()).reshape(flow.matrix.shape)
    return replace(flow, matrix=matrix, covariance=change @ flow.covariance @ change.T)

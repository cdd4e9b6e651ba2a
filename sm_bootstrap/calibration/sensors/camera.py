"""The term of a single camera, from the corners that the reader has followed."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from sm_bootstrap.calibration.problem import Device, Term, Tilt
from sm_bootstrap.calibration.sensors.epipolar import ViewPairs, pure_turns
from sm_bootstrap.calibration.sensors.focus import (
    closing,
    fitted_lens,
    is_full_turn,
    rays_of,
    rough_lens,
)
from sm_bootstrap.calibration.sensors.keyframes import (
    NO_MATCH,
    chained,
    link_stamps,
    rough_motion,
    tilted,
)
from sm_bootstrap.calibration.sensors.tilt import axis_of, declared_up, levelling
from sm_bootstrap.calibration.sensors.tracks import TOO_FEW, Unused
from sm_bootstrap.calibration.terms.bearings import Bearings
from sm_bootstrap.calibration.terms.relative import RelativeMotion
from sm_bootstrap.calibration.terms.residuals import FEWEST_SPANS
from sm_bootstrap.calibration.thresholds import (
    CAMERA_HEIGHT,
    DISCORD,
    OPEN_ARC,
    UNEXPLAINED,
    USABLE,
)
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.chain import Sensor
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.rows import in_runs

_MOST_PAIRS, _FEWEST_CORNERS = 500, 15
#: As shares of the image. A corner that moves by less than the first, while others move by the
#: second, is on the robot or on the lens.
_STILL, _MOVING = 0.002, 0.01
#: The share by which parallax may spoil a focal length that allows for turns alone.
_PARALLAX = 0.35
#: A link is ambiguous if a direction fits it that is so many radians from the best.
_RIVAL = 0.2
#: In radians: no link's direction counts as surer than this, since wheels slip.
_SLIP = 0.01
#: Corners may be on the floor from this many radians below the horizon. So many of them have to
#: agree on the length of a link, to this share.
_DOWN, _FLOOR_CORNERS, _FLOOR_SPREAD = 0.15, 8, 0.05


def camera_term(sensor: Sensor, timeline: Timeline) -> Term | Unused:
    device = Device(sensor.name, "camera", sensor.channels, mount=sensor.mount)
    has_lens = bool(sensor.readings.values[:, 1].any())
    stamps, places = _pairs(sensor, timeline, has_lens)
    if len(stamps) < 2 * FEWEST_SPANS:
        return Unused(device, TOO_FEW, spare=True)
    lens = np.zeros(2) if has_lens else rough_lens(places)
    pairs, up, tilt = _levelled(rays_of(places, lens), declared_up(sensor))
    if not has_lens:
        if (focused := _self_calibrated(device, stamps, places, lens, up, pairs)) is None:
            reason = "it has no CameraInfo, and its turns do not show its focal length"
            return Unused(device, reason, spare=True)
        (device, pairs), tilt = focused, None

    kept = pairs.is_sound & ~is_full_turn(stamps)
    pairs, stamps = (
        replace(pairs, rays=pairs.rays[:, kept], motions=pairs.motions[kept]),
        stamps[kept],
    )
    rough = rough_motion(timeline, stamps, pairs.turns[:, None], np.ones((len(stamps), 1, 1)))
    if rough is None:
        return Unused(device, NO_MATCH, spare=True)
    if np.mean(pairs.ambiguities[:, 1] > _RIVAL) > UNEXPLAINED:
        return Unused(device, "it sees too little depth, or too narrow a view, to tell its motion")
    moves = np.diff(timeline.totals(timeline.regressors).at(stamps - rough.offset), axis=1)[:, 0]
    device = replace(tilted(device, sensor, tilt), turn_floor=_turn_floor(device, pairs))
    device, shifts, precisions = _in_metres(device, sensor.height, pairs)

    travel = timeline.regressors @ _travel_gains(moves, pairs, shifts)
    guess = np.column_stack([travel.real, travel.imag, rough.steps(timeline)])
    track, ends = chained(stamps, np.outer(pairs.turns, [0, 0, 1]))
    headings = RelativeMotion.of(device, replace(track, places=None), timeline, guess, rough.offset)
    if len(headings.measured) < FEWEST_SPANS:
        return Unused(device, TOO_FEW, spare=True)
    return Bearings.beside(headings, ends, shifts, precisions)


def _pairs(sensor: Sensor, timeline: Timeline, has_lens: bool) -> tuple[Array, Array]:
    """The stamps of the pairs of views, and ``(2, pairs, corners, 2)`` places, padded with NaN."""
    values, stamps = sensor.readings.values, link_stamps(sensor, timeline)
    alike = values[:, 1] == has_lens
    places, stamps = values[alike, 2:].reshape(-1, 2, 2), stamps[alike]
    moves = np.linalg.norm(places[:, 1] - places[:, 0], axis=1) / (2 * np.abs(places).max() + 1e-9)
    groups = np.split(
        np.arange(len(stamps)), np.flatnonzero(np.diff(stamps, axis=0).any(axis=1)) + 1
    )
    groups = [g[moves[g] > _STILL] for g in groups if (moves[g] > _MOVING).sum() >= _FEWEST_CORNERS]
    groups = [groups[k] for k in in_runs(np.arange(len(groups)), _MOST_PAIRS, 50)]
    table = np.full((len(groups), max(map(len, groups), default=0), 2, 2), np.nan)
    for row, group in zip(table, groups, strict=True):
        row[: len(group)] = places[group]
    return stamps[[group[0] for group in groups]], np.moveaxis(table, 2, 0)


def _levelled(rays: Array, near: Array) -> tuple[ViewPairs, Array, Tilt | None]:
    """The motions in a level frame, and which way is up. Each of the two improves the other."""
    tilt = axis_of(Rotation.from_matrix(pure_turns(rays)).as_rotvec(), near)
    up = tilt.up if tilt else near
    pairs = ViewPairs.solved(rays @ levelling(up).as_matrix().T)
    for _ in range(2):
        if tilt := axis_of(levelling(up).inv().apply(pairs.motions[:, :3]), near):
            up = tilt.up
            pairs = replace(pairs, rays=rays @ levelling(up).as_matrix().T).refined(4)
    return pairs, up, tilt


def _self_calibrated(
    device: Device, stamps: Array, places: Array, rough: Array, up: Array, pairs: ViewPairs
) -> tuple[Device, ViewPairs] | None:
    lens, error = fitted_lens(places, rough, levelling(up).as_matrix(), pairs)
    if not (error < USABLE and abs(lens[0] - rough[0]) < _PARALLAX):
        return None
    pairs, focal = _levelled(rays_of(places, lens), up)[0], math.exp(lens[0])
    advice = " A full turn on the spot would give that more exactly."
    if closed := closing(stamps, pairs, error):
        (ratio, error), advice = closed, ""
        pairs, focal = replace(pairs, scale=1 / ratio), focal * ratio
    note = f"{device.name} has no CameraInfo. Its focal length is {focal:.0f} pixels.{advice}"
    found = {"focal_length": focal, "focal_length_std": focal * error}
    return replace(device, turn_floor=error, found=found, notes=(note,)), pairs


def _turn_floor(device: Device, pairs: ViewPairs) -> float:
    """Where the view barely tells a turn from a shift, the links all err the same way."""
    turns = np.abs(pairs.motions[:, 2])
    doubts = np.hypot(np.sqrt(pairs.variances[:, 2]) / 2, pairs.ambiguities[:, 0])
    wide = turns >= np.median(turns)
    return math.hypot(device.turn_floor, OPEN_ARC, doubts[wide].sum() / turns[wide].clip(0.1).sum())


def _in_metres(
    device: Device, height: float | None, pairs: ViewPairs
) -> tuple[Device, Array, Array]:
    """Shifts and precisions as ``Bearings`` has them: in metres, if a floor shows those."""
    shifts, precisions = (
        pairs.shifts,
        1 / (pairs.variances[:, 3:4] + pairs.ambiguities[:, 1:] ** 2 + _SLIP**2),
    )
    if not (device.tilt and height and height > 0):
        return device, shifts, precisions
    lengths, on_floor = _over_the_floor(pairs)
    error = math.hypot(CAMERA_HEIGHT / height, device.tilt.std / (2 * _DOWN))
    if np.average(on_floor, weights=np.abs(shifts)) < 0.3 or error > 0.8 * DISCORD:
        return device, shifts, precisions
    depths = height * lengths / (np.abs(shifts) + 1e-12)
    note = f"Metres rest on TF, by which {device.name} is {height:.3f} m above the floor."
    return (
        replace(device, length_floor=error, notes=(note,)),
        shifts * np.where(on_floor, depths, np.median(depths[on_floor])),
        np.hstack([precisions, precisions * on_floor[:, None]]),
    )


def _over_the_floor(pairs: ViewPairs) -> tuple[Array, Array]:
    """The length of each link over the camera's height, and whether a floor bears it out.

    Corners on a level floor agree on it. Those on a wall do not, since their heights differ.
    """
    down = -pairs.rays[0, ..., 2]
    lengths = np.ma.masked_where(down < _DOWN, np.abs(pairs.nearness) / down.clip(_DOWN))
    middle = np.ma.median(lengths, axis=1).filled(1.0)[:, None]
    agreeing = (np.abs(lengths - middle) < _FLOOR_SPREAD * middle).filled(False)
    counts = agreeing.sum(axis=1)
    means = (lengths.filled(0) * agreeing).sum(axis=1) / counts.clip(1)
    return means, (counts >= _FLOOR_CORNERS) & (counts > 0.6 * lengths.count(axis=1))


def _travel_gains(moves: Array, pairs: ViewPairs, shifts: Array) -> Array:
    """A first estimate of the camera's shift for each regressor, as a complex number."""
    straightened, weights = shifts * np.exp(-0.5j * pairs.motions[:, 2]), np.ones(len(moves))
    for _ in range(4):
        gains = np.linalg.lstsq(moves * weights[:, None] + 0j, straightened * weights, None)[0]
        told = moves @ gains
        weights = 1 / np.hypot(np.angle(straightened * told.conj()), 0.1)
    return gains

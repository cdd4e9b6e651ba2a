"""The term of a single camera, from the corners that the reader has followed."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from sm_bootstrap.calibration.problem import Device, Term, Tilt
from sm_bootstrap.calibration.sensors.epipolar import ViewPairs
from sm_bootstrap.calibration.sensors.focus import fitted_lens, rays_of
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
from sm_bootstrap.calibration.thresholds import CAMERA_HEIGHT, DISCORD, OPEN_ARC
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.chain import Sensor
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.rows import in_runs

_MOST_PAIRS, _FEWEST_CORNERS = 500, 15
#: As shares of the image. A corner that moves by less than the first, while others move by the
#: second, is on the robot or on the lens.
_STILL, _MOVING = 0.002, 0.01
#: In radians: no link's direction counts as surer than this, since wheels slip.
_SLIP = 0.01
#: Corners may be on the floor from this many radians below the horizon. So many of them have to
#: agree on the length of a link, to this share.
_DOWN, _FLOOR_CORNERS, _FLOOR_SPREAD = 0.15, 8, 0.05


def camera_term(sensor: Sensor, timeline: Timeline) -> Term | Unused:
    device = Device(sensor.name, "camera", sensor.channels, "pose", OPEN_ARC, mount=sensor.mount)
    has_lens = bool(sensor.readings.values[:, 1].any())
    stamps, places = _pairs(sensor, timeline, has_lens)
    if len(stamps) < 2 * FEWEST_SPANS:
        return Unused(device, TOO_FEW, spare=True)
    lens = np.array([0.0 if has_lens else np.log(1.6 * np.nanmax(np.abs(places))), 0])
    pairs, up, tilt = _levelled(rays_of(places, lens), declared_up(sensor))
    if not has_lens:
        lens, error, pairs = fitted_lens(places, lens, levelling(up).as_matrix(), pairs)
        if not error < 0.1:
            reason = "it has no CameraInfo, and did not turn enough to show its focal length"
            return Unused(device, reason, spare=True)
        pairs, up, _ = _levelled(rays_of(places, lens), up)
        device, tilt = _self_calibrated(device, float(np.exp(lens[0])), error), None
    device = tilted(device, sensor, tilt)

    fits = np.abs(pairs.misses) < 3 * pairs.noise
    good = (fits & pairs.present).sum(axis=1) > np.maximum(0.6 * pairs.present.sum(axis=1), 12)
    turns = pairs.motions[good, 2:3]
    rough = rough_motion(timeline, stamps[good], turns, np.ones((len(turns), 1, 1)))
    if rough is None:
        return Unused(device, NO_MATCH, spare=True)

    nearness = np.where(pairs.present, pairs.nearness, np.nan)
    usual = np.nanmedian(nearness, axis=1)
    shifts, precisions = usual * np.exp(1j * pairs.motions[:, 3]), _precisions(pairs)[:, None]
    if tilt and sensor.height and sensor.height > 0:
        lengths, on_floor = _over_the_floor(pairs, nearness * np.sign(usual)[:, None])
        floor = float(np.hypot(CAMERA_HEIGHT / sensor.height, tilt.std / (2 * _DOWN)))
        if on_floor[good].mean() > 0.3 and floor < 0.8 * DISCORD:
            shifts *= sensor.height * np.where(on_floor, lengths / np.abs(usual), 0) + ~on_floor * (
                sensor.height * np.median((lengths / np.abs(usual))[on_floor])
            )
            precisions = np.column_stack([precisions, on_floor * precisions[:, 0]])
            note = f"Metres rest on TF, by which {sensor.name} is {sensor.height:.3f} m high."
            device = replace(device, length_floor=floor, notes=(note,))

    track, ends = chained(stamps[good], np.pad(turns, ((0, 0), (2, 0))))
    travel = _travel(timeline, stamps[good] - rough.offset, shifts[good], turns[:, 0])
    guess = np.column_stack([travel.real, travel.imag, rough.steps(timeline)])
    headings = RelativeMotion.of(device, replace(track, places=None), timeline, guess, rough.offset)
    if len(headings.measured) < FEWEST_SPANS:
        return Unused(device, TOO_FEW, spare=True)
    links = np.zeros(len(track.stamps), complex), np.zeros((len(track.stamps), precisions.shape[1]))
    links[0][ends], links[1][ends] = shifts[good], precisions[good]
    return Bearings.beside(headings, *links)


def _pairs(sensor: Sensor, timeline: Timeline, has_lens: bool) -> tuple[Array, Array]:
    """The stamps of the pairs of views, and ``(2, pairs, corners, 2)`` places, padded with NaN."""
    values, stamps = sensor.readings.values, link_stamps(sensor, timeline)
    alike = values[:, 1] == has_lens
    places, stamps = values[alike, 2:].reshape(-1, 2, 2), stamps[alike]
    moves = np.linalg.norm(places[:, 1] - places[:, 0], axis=1) / (2 * np.abs(places).max() + 1e-9)
    groups = np.split(np.arange(len(stamps)), np.flatnonzero(np.diff(stamps[:, 1])) + 1)
    groups = [g[moves[g] > _STILL] for g in groups if (moves[g] > _MOVING).sum() >= _FEWEST_CORNERS]
    groups = [groups[k] for k in in_runs(np.arange(len(groups)), _MOST_PAIRS, 50)]
    table = np.full((len(groups), max(map(len, groups), default=0), 2, 2), np.nan)
    for row, group in zip(table, groups, strict=True):
        row[: len(group)] = places[group]
    return stamps[[group[0] for group in groups]], np.moveaxis(table, 2, 0)


def _levelled(rays: Array, near: Array) -> tuple[ViewPairs, Array, Tilt | None]:
    """The motions in a level frame, and which way is up. Each of the two improves the other."""
    left, _, right = np.linalg.svd(rays[0].swapaxes(1, 2) @ rays[1])
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    tilt = axis_of(Rotation.from_matrix(left @ right).as_rotvec(), near)
    up = tilt.up if tilt else near
    pairs = ViewPairs.solved(rays @ levelling(up).as_matrix().T)
    for _ in range(2):
        if tilt := axis_of(levelling(up).inv().apply(pairs.motions[:, :3]), near):
            up = tilt.up
            pairs = replace(pairs, rays=rays @ levelling(up).as_matrix().T).refined(4)
    return pairs, up, tilt


def _self_calibrated(device: Device, focal: float, error: float) -> Device:
    note = f"{device.name} has no CameraInfo. Its turns show a focal length of {focal:.0f} pixels."
    found = {"focal_length": focal, "focal_length_std": focal * error}
    floor = float(np.hypot(error, 0.02))
    return replace(device, turn_floor=floor, found=found, notes=(note,))


def _precisions(pairs: ViewPairs) -> Array:
    return 1 / (np.linalg.inv(pairs.curvature)[:, 3, 3] + _SLIP**2)


def _over_the_floor(pairs: ViewPairs, nearness: Array) -> tuple[Array, Array]:
    """The length of each link over the camera's height, and whether a floor bears it out.

    Corners on a level floor agree on it. Those on a wall do not, since their heights differ.
    """
    down = -pairs.rays[0, ..., 2]
    lengths = np.ma.masked_where(~(down > _DOWN), nearness / np.maximum(down, _DOWN))
    middle = np.ma.median(lengths, axis=1).filled(1.0)
    agreeing = (np.abs(lengths - middle[:, None]) < _FLOOR_SPREAD * middle[:, None]).filled(False)
    counts = agreeing.sum(axis=1)
    means = (lengths.filled(0) * agreeing).sum(axis=1) / counts.clip(1)
    return means, (counts >= _FLOOR_CORNERS) & (counts > 0.6 * lengths.count(axis=1))


def _travel(timeline: Timeline, times: Array, shifts: Array, turns: Array) -> Array:
    """A first estimate of the camera's shift in each row, as a complex number."""
    moves = np.diff(timeline.totals(timeline.regressors).at(times), axis=1)[:, 0]
    gains = np.linalg.lstsq(moves + 0j, shifts * np.exp(-0.5j * turns), rcond=None)[0]
    return timeline.regressors @ gains

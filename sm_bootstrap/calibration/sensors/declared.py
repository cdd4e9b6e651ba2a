"""Sensors whose message type says what they measure."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation

from sm_bootstrap.calibration.problem import Device, Term
from sm_bootstrap.calibration.sensors.compass import Ellipse, compass_track
from sm_bootstrap.calibration.sensors.positions import position_term
from sm_bootstrap.calibration.sensors.rough import short_pairs
from sm_bootstrap.calibration.sensors.tilt import gravity_of
from sm_bootstrap.calibration.sensors.tracks import TOO_FEW, Unused, as_gyro, track_term
from sm_bootstrap.calibration.terms.relative import Track
from sm_bootstrap.calibration.terms.residuals import FEWEST_SPANS
from sm_bootstrap.calibration.thresholds import FIX_SCALE, GYRO_SCALE, RANGE_SCALE
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.chain import Sensor
from sm_bootstrap.common import Array

#: How much the word of a sensor counts on which way is left, if nothing says which way up it is,
#: and that of satellites, whose east and north are no matter of mounting.
UNMOUNTED, _SATELLITES = 0.4, 10.0
#: In rad/s. A robot that seems to turn faster has a gyro that counts in degrees.
_FASTEST_TURN = 8.0
ODOMETRY = re.compile("odom", re.IGNORECASE)

Reader = Callable[[Device, Array, Array, Timeline, bool], Term | Unused]


def declared_term(sensor: Sensor, timeline: Timeline, trusted: bool) -> Term | Unused:
    device = Device(sensor.name, sensor.kind, sensor.channels, mount=sensor.mount)
    rows, times, values = sensor.readings
    stamps = timeline.on_clock(rows, times)
    kept = np.diff(np.maximum.accumulate(stamps), prepend=-np.inf) > 0
    if sensor.kind != "gyro":  # A driver may repeat its last reading.
        kept[1:] &= (values[1:] != values[:-1]).any(axis=1)
    if kept.sum() < 2 * FEWEST_SPANS:
        return Unused(device, TOO_FEW)
    trusted = trusted or (sensor.vouched and not ODOMETRY.search(sensor.name))
    return READERS[sensor.kind](device, stamps[kept], values[kept], timeline, trusted)


def _pose(
    device: Device, stamps: Array, values: Array, timeline: Timeline, trusted: bool
) -> Term | Unused:
    if not np.ptp(values[:, 3:], axis=0).any():
        return _position(device, stamps, values[:, :3], timeline, trusted)
    plane, headings = _level(timeline, stamps, values[:, 3:])
    device = replace(device, length_floor=RANGE_SCALE, handedness=1.0 if plane[2, 2] > 0.9 else 0.0)
    track = Track(stamps, headings, values[:, :3] @ (plane[0] + 1j * plane[1]))
    return track_term(device, track, timeline, trusted)


def _position(
    device: Device, stamps: Array, values: Array, timeline: Timeline, trusted: bool
) -> Term | Unused:
    is_fix = any(name.endswith("latitude") for name in device.channels)
    height = 2 if is_fix else int(np.argmin((np.ptp(values, axis=0) + 1e-9) * [3, 3, 1]))
    device = replace(
        device,
        sees="position",
        length_floor=FIX_SCALE if is_fix else RANGE_SCALE,
        handedness=_SATELLITES if is_fix else float(height == 2),
    )
    return position_term(device, stamps, np.delete(values, height, 1), timeline, trusted)


def _orientation(
    device: Device, stamps: Array, values: Array, timeline: Timeline, trusted: bool
) -> Term | Unused:
    track = Track(stamps, _level(timeline, stamps, values)[1])
    device = replace(device, handedness=UNMOUNTED)
    return track_term(*as_gyro(device, track, GYRO_SCALE), timeline, trusted)


def _gyro(
    device: Device, stamps: Array, values: Array, timeline: Timeline, trusted: bool
) -> Term | Unused:
    """About the axis that the inputs turn it about, which need not be its z axis."""
    angles = cumulative_trapezoid(values, stamps, axis=0, initial=0)
    pairs = short_pairs(timeline, stamps, 1.0, 1000)
    if len(pairs) < FEWEST_SPANS:
        return Unused(device, TOO_FEW)
    moves = np.diff(timeline.totals(timeline.regressors).at(stamps[pairs]), axis=1)[:, 0]
    turned = moves @ np.linalg.lstsq(moves, np.diff(angles[pairs], axis=1)[:, 0], rcond=None)[0]
    axis, (up, handedness) = np.linalg.svd(turned, full_matrices=False)[2][0], _up(device, timeline)
    axis = axis * np.copysign(1, axis @ up)
    device = replace(device, handedness=handedness if axis @ up > 0.7 else 0.0)
    if accelerometer := _accelerometer(device, timeline):
        device = replace(device, tilt=gravity_of(accelerometer, timeline))
    return gyro_term(device, stamps, values @ axis, timeline, trusted, GYRO_SCALE)


def gyro_term(
    device: Device, stamps: Array, rates: Array, timeline: Timeline, trusted: bool, floor: float
) -> Term | Unused:
    unit = np.degrees(1) if np.quantile(np.abs(rates), 0.98) > _FASTEST_TURN else 1.0
    if unit != 1:
        note = f"{device.name} turns too fast for rad/s, so it is taken to count in degrees."
        device = replace(device, notes=(note,), found={"scale": unit, "bias": unit})
    track = Track(stamps, cumulative_trapezoid(rates / unit, stamps, initial=0))
    device, track = as_gyro(device, track, floor)
    seconds = np.diff(stamps, prepend=stamps[0])
    gaps = seconds > max(5 * np.median(seconds), 0.3)
    return track_term(device, replace(track, breaks=gaps), timeline, trusted)


def compass_term(
    device: Device, stamps: Array, values: Array, timeline: Timeline, trusted: bool
) -> Term | Unused:
    plane = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)[2][:2]
    ellipse = Ellipse.through(values @ plane.T)
    if ellipse is None or ellipse.arc < 5 or ellipse.scatter > 0.4:
        return Unused(device, "its field did not go all the way round, so its iron is unknown")
    track = compass_track(timeline, stamps, np.unwrap(np.angle(ellipse.circle)))
    soft = np.eye(plane.shape[1]) + plane.T @ (ellipse.rounding - np.eye(2)) @ plane
    iron = {
        "hard_iron": tuple((ellipse.centre @ plane).tolist()),
        "soft_iron": tuple(map(tuple, soft.tolist())),
    }
    return track_term(replace(device, sees="heading", found=iron), track, timeline, trusted)


def _accelerometer(gyro: Device, timeline: Timeline) -> Sensor | None:
    beside = (one for one in timeline.chain.sensors if one.name == f"{gyro.name}:accelerometer")
    return next((one for one in beside if len(one.readings.values)), None)


def _up(device: Device, timeline: Timeline) -> tuple[Array, float]:
    """Which way is up in a sensor's frame, and how sure that is: by gravity, by TF, or as usual."""
    if accelerometer := _accelerometer(device, timeline):
        force = np.median(accelerometer.readings.values, axis=0)
        if np.linalg.norm(force) > 0.5:
            return force / np.linalg.norm(force), 1.0
    if device.mount:
        return Rotation.from_euler("xyz", device.mount[3:]).as_matrix()[2], 1.0
    return np.eye(3)[2], UNMOUNTED


def _level(timeline: Timeline, stamps: Array, quaternions: Array) -> tuple[Array, Array]:
    """The axes of the plane that a frame turns in, with its normal last, and its heading there."""
    attitudes = Rotation.from_quat(quaternions + 1e-12 * np.eye(4)[3])
    pairs, normal = short_pairs(timeline, stamps, 1.0, 1000), np.eye(3)[2]
    if len(pairs) >= FEWEST_SPANS:
        turns = (attitudes[pairs[:, 1]] * attitudes[pairs[:, 0]].inv()).as_rotvec()
        sizes = np.linalg.norm(turns, axis=1, keepdims=True)
        turns = turns / np.maximum(sizes, np.quantile(sizes, 0.8) + 1e-12)  # Trackers jump.
        _, power, axes = np.linalg.svd(turns, full_matrices=False)
        normal = axes[0] if power[0] > 3 * power[1] else normal
    normal = normal * np.sign(normal[np.abs(normal).argmax()])
    ahead = np.eye(3)[int(abs(normal[0]) > 0.7)]
    left = np.cross(normal, ahead) / np.linalg.norm(np.cross(normal, ahead))
    plane = np.array([np.cross(left, normal), left, normal])
    seen = plane @ attitudes.as_matrix()
    axis = int(np.median(np.abs(seen[:, 2, 0])) > 0.9)  # Its x axis, unless that points up.
    return plane, np.unwrap(np.arctan2(seen[:, 1, axis], seen[:, 0, axis]))


READERS: dict[str, Reader] = {
    "pose": _pose,
    "position": _position,
    "orientation": _orientation,
    "gyro": _gyro,
    "magnetometer": compass_term,
}

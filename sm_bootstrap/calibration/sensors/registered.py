"""The term of a 3D lidar or a depth camera, whose clouds the reader has registered."""

from dataclasses import replace

import numpy as np

from sm_bootstrap.calibration.motion import Path, as_twists
from sm_bootstrap.calibration.problem import PLANAR, Device, Term
from sm_bootstrap.calibration.sensors.keyframes import (
    NO_MATCH,
    chained,
    link_stamps,
    rough_motion,
    tilted,
)
from sm_bootstrap.calibration.sensors.tilt import axis_of, declared_up, levelling
from sm_bootstrap.calibration.sensors.tracks import Unused, checked
from sm_bootstrap.calibration.terms.relative import RelativeMotion
from sm_bootstrap.calibration.thresholds import DEPTH_SCALE, FULL_CIRCLE, OPEN_ARC, RANGE_SCALE
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.chain import Sensor
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.rows import sampled_rows

#: In metres and radians: how far a robot on the ground may rise, roll or pitch in one link.
_BOUNCE = 0.02
#: A direction is open if it is known only to this many metres, with turns seen from _LEVER away.
_OPEN, _LEVER = 0.1, 3.0


def registered_term(sensor: Sensor, timeline: Timeline) -> Term | Unused:
    values, stamps = sensor.readings.values, link_stamps(sensor, timeline)
    is_camera = sensor.kind == "depth" or "optical" in sensor.frame
    device = Device(
        *(sensor.name, sensor.kind, sensor.channels),
        turn_floor=OPEN_ARC if is_camera else FULL_CIRCLE,
        length_floor=DEPTH_SCALE if is_camera else RANGE_SCALE,
        mount=sensor.mount,
    )
    tilt = axis_of(values[:, 4:7], declared_up(sensor))
    device = tilted(device, sensor, tilt)
    up = tilt.up if tilt else declared_up(sensor)
    links, doubts, held = _in_the_plane(values[:, 1:], up)
    if (rough := rough_motion(timeline, stamps, as_twists(links), held)) is None:
        return Unused(device, NO_MATCH, spare=True)
    # Along a bare wall the matcher returns any length, and the motors' is nearer.
    guess, units = rough.steps(timeline), np.array([1, 1, _LEVER])
    told = Path(timeline, guess).between(*(stamps - rough.offset).T)
    links = told + (held @ (links - told)[..., None])[..., 0] / units
    track, _ = chained(stamps, links, doubts)
    if sensor.kind == "cloud" and abs(up[2]) > 0.9:
        track = replace(track, points=_outlines(sensor, timeline, track.stamps, up))
    return checked(RelativeMotion.of(device, track, timeline, guess, rough.offset))


def _outlines(sensor: Sensor, timeline: Timeline, stamps: Array, up: Array) -> Array | None:
    """The clouds nearest these stamps, as the mean range in each sector that the log keeps."""
    columns = timeline.chain.columns(sensor.channels)
    if not len(columns) or not len(rows := sampled_rows(timeline.chain, columns)):
        return None
    nearest = np.interp(stamps, timeline.clock[rows], np.arange(len(rows))).round().astype(int)
    ranges = timeline.chain.samples[np.ix_(rows[nearest], columns)]
    angles = 2 * np.pi * (np.arange(len(columns)) + 0.5) / len(columns) - np.pi
    ways = [1, 1j] @ levelling(up).as_matrix()[:2, :2] @ [np.cos(angles), np.sin(angles)]
    return np.where(np.isfinite(ranges), ranges, np.nan) * ways


def _in_the_plane(values: Array, up: Array) -> tuple[Array, Array, Array]:
    """Links ``x y yaw``, their doubts as a ``Track`` has them, and the way to their sure parts.

    Those are in metres, with a turn as the shift at ``_LEVER``.
    """
    level, units = np.kron(np.eye(2), levelling(up).as_matrix()), np.repeat([1, _LEVER], 3)
    information = np.zeros((len(values), 6, 6))
    rows, columns = np.tril_indices(6)
    information[:, rows, columns] = information[:, columns, rows] = values[:, 6:]
    prior = np.where(np.isin(np.arange(6), PLANAR), (units / _LEVER) ** 2, _BOUNCE**-2)
    covariance = np.linalg.inv(level @ information @ level.T + np.diag(prior))
    scaled = (covariance * np.outer(units, units))[:, PLANAR][:, :, PLANAR]
    variances, directions = np.linalg.eigh(scaled)
    is_sure = variances < _OPEN**2

    def along(sizes: Array) -> Array:
        return directions * sizes[:, None] @ directions.swapaxes(1, 2)

    doubts = np.array([along(variances * part) for part in (is_sure, ~is_sure)])
    links, units = (values[:, :6] @ level.T)[:, PLANAR], units[PLANAR]
    return links, doubts / np.outer(units, units), along(is_sure) * units

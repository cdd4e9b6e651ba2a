"""Which way is up in a sensor's frame: the axis that it turns about, or gravity."""

import numpy as np
from scipy.spatial.transform import Rotation

from sm_bootstrap.calibration.problem import Tilt
from sm_bootstrap.calibration.thresholds import FORCE_BIAS, LEVEL_FLOOR
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.chain import Sensor
from sm_bootstrap.common import Array

#: In radians. An axis that is less sure is no better than a declared one.
_SURE = 0.03


def declared_up(sensor: Sensor) -> Array:
    """By TF, or as usual: a camera's optical frame has y down."""
    if sensor.mount:
        return Rotation.from_euler("xyz", sensor.mount[3:]).as_matrix()[2]
    is_optical = sensor.kind in ("camera", "depth") or "optical" in sensor.frame
    return np.array([0.0, -1, 0] if is_optical else [0.0, 0, 1])


def levelling(up: Array) -> Rotation:
    """From a sensor's frame to one that differs from the body's only in yaw."""
    return Rotation.from_euler("xyz", [*Tilt(up, 0).angles, 0])


def axis_of(turns: Array, near: Array) -> Tilt | None:
    """From rotation vectors, of which some may be wrong. It points to the side of ``near``."""
    weights = 1 / (np.square(turns).sum(axis=1) + 0.1**2)
    for _ in range(5):
        up = np.linalg.eigh(turns.T * weights @ turns)[1][:, 2]
        angles = turns @ up
        misses = np.square(turns - np.outer(angles, up)).sum(axis=1)
        weights = 1 / (misses + 9 * np.median(misses) + 1e-300)
        weights /= weights.max()
    pulls = weights * angles
    error = np.sqrt(pulls**2 @ misses / 2) / (pulls @ angles + 1e-300)
    is_turning = pulls @ angles > 10 * weights @ misses and error < _SURE
    return (
        Tilt(up * np.copysign(1, up @ near), np.hypot(error, LEVEL_FLOOR)) if is_turning else None
    )


def gravity_of(sensor: Sensor, timeline: Timeline) -> Tilt | None:
    """What an accelerometer reads, less what goes with the motors' speeds and their changes."""
    rows, times, forces = sensor.readings
    stamps, totals = timeline.on_clock(rows, times), timeline.totals(timeline.regressors)
    now, before, after = (totals.rates(stamps + shift, 0.2) for shift in (0, -0.2, 0.2))
    first, second = np.triu_indices(now.shape[1])
    design = np.column_stack([np.ones(len(now)), after - before, now[:, first] * now[:, second]])
    # Means over stretches, which vibration does not reach.
    if len(edges := np.flatnonzero(np.diff(stamps // 0.5, prepend=-1))) < 2 * design.shape[1]:
        return None
    counts = np.diff(edges, append=len(stamps))[:, None]
    design, forces = (np.add.reduceat(series, edges) / counts for series in (design, forces))
    inverse = np.linalg.pinv(design, 1e-6)
    force, scatter = inverse[0] @ forces, np.std(forces - design @ (inverse @ forces))
    # Some drivers take gravity out, and some count in g.
    if not (abs((size := np.linalg.norm(force)) / 9.81 - 1) < 0.2 or abs(size - 1) < 0.2):
        return None
    error = scatter * np.linalg.norm(inverse[0]) / size
    return Tilt(force / size, np.hypot(error, FORCE_BIAS)) if error < _SURE else None

"""A car's wheelbase and steering, from how its steering joints follow the calibrated motion."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from sm_bootstrap.bootstrap.actuator import Knuckle
from sm_bootstrap.bootstrap.drives import recognise
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.covariance import RUN, in_runs
from sm_bootstrap.calibration.thresholds import CAUTION, UNEXPLAINED
from sm_bootstrap.calibration.timeline import BLOCKS, Timeline
from sm_bootstrap.chain import Sensor
from sm_bootstrap.common import Array

_FEWEST_READINGS = 40
#: Slower than this share of its usual speed, a car's wheels tell its curve too coarsely.
_CRAWL = 0.3
#: In tracks: the spread of a joint's distance from the middle, and the wheelbases that cars have.
_ASIDE, _WHEELBASES = 0.5, (0.4, 5.0)


def with_knuckles(model: Model, timeline: Timeline) -> Model:
    """A joint that does not follow the turns, as that of a camera's head, is left out."""
    sensors = [sensor for sensor in timeline.chain.sensors if sensor.kind == "steering"]
    drive = recognise(model) if sensors else None
    if drive is None or drive.kind != "differential" or drive.skids:
        return model
    steps = model.actuator.respond(timeline.steps, timeline.durations)
    found = (_fitted(sensor, model, timeline, steps) for sensor in sensors)
    return replace(model, knuckles=tuple(filter(None, found)))


def _curves(model: Model, rates: Array) -> tuple[Array, Array]:
    """The axle's speed in tracks, and its turn rate towards the side of the first wheel."""
    drive = recognise(model)
    assert drive and drive.centre
    vx, _, turn = model.matrix @ rates.T
    side = 1 if drive.wheels[0].place == "left" else -1
    return (vx - turn * drive.centre[1]) / drive.span, side * turn


def _fitted(sensor: Sensor, model: Model, timeline: Timeline, steps: Array) -> Knuckle | None:
    rows, stamps, values = sensor.readings
    times = timeline.on_clock(rows, stamps)
    rates = timeline.totals(steps).rates(times, timeline.period)
    speeds = np.abs(_curves(model, rates)[0])
    kept = (speeds > _CRAWL * np.quantile(speeds, 0.9)) & (timeline.segment_at(times) >= 0)
    times, rates, levels = times[kept], rates[kept], values[kept, 0]
    if len(levels) < _FEWEST_READINGS or not np.ptp(levels):
        return None
    curves = np.divide(*_curves(model, rates)[::-1])
    slope, zero = np.polyfit(curves, levels, 1)
    # The tyres bend the curve as much as another gain would, so the gain is never fitted.
    in_radians = _WHEELBASES[0] < abs(slope) < _WHEELBASES[1]
    gain = 1.0 if in_radians else 1 / abs(float(slope))

    def misses(found: Array, curves: Array = curves) -> Array:
        offset, reach, aside = found
        return np.arctan2(reach * curves, 1 - aside * curves) - gain * levels - offset

    def weighed(found: Array) -> Array:
        return np.r_[misses(found) / noise, found[2] / _ASIDE]

    found = gain * np.array([-zero, slope, 0])
    for _ in range(2):
        noise = 1.5 * np.median(np.abs(misses(found))) + 1e-4
        fit = least_squares(weighed, found, loss="soft_l1")
        found = fit.x
    if np.quantile(np.abs(misses(found)), 0.8) > UNEXPLAINED * gain * levels.std():
        return None

    # The errors are those of the blocks of time, of the prior, and of the matrix.
    pulls = np.zeros((BLOCKS, 3))
    np.add.at(pulls, timeline.block_of(times), (fit.jac * fit.fun[:, None].clip(-3, 3))[:-1])
    pulls = np.vstack([CAUTION * in_runs(pulls) / np.sqrt(RUN), fit.jac[-1:]])
    scatter = np.linalg.solve(fit.jac.T @ fit.jac, pulls.T)
    nudge = 1e-7 * np.abs(model.matrix).max()
    nudged = (model.matrix + nudge * one.reshape(3, -1) for one in np.eye(model.matrix.size))
    moved = [np.divide(*_curves(replace(model, matrix=m), rates)[::-1]) for m in nudged]
    shifts = np.array([misses(found, each) - misses(found) for each in moved]) / nudge
    by_matrix = np.linalg.lstsq(fit.jac[:-1], shifts.T / noise, rcond=None)[0]
    errors = np.sqrt(np.diag(scatter @ scatter.T + by_matrix @ model.covariance @ by_matrix.T))
    gain_std = 0.0 if in_radians else gain
    offset, reach, aside = found.tolist()
    return Knuckle(sensor.name, gain, offset, reach, aside, gain_std, *errors.tolist())

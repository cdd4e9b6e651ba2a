"""A car's wheelbase and steering, from how its steering joints follow the calibrated motion."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from sm_bootstrap.bootstrap.actuator import Knuckle
from sm_bootstrap.bootstrap.drives import recognise
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.covariance import in_runs
from sm_bootstrap.calibration.thresholds import CAUTION, UNEXPLAINED
from sm_bootstrap.calibration.timeline import BLOCKS, Timeline
from sm_bootstrap.chain import Sensor
from sm_bootstrap.common import Array

_FEWEST_READINGS = 40
#: Slower than this share of its usual speed, a car's wheels tell its curve too coarsely.
_CRAWL = 0.3
#: The spread of the logarithm of the gain, and of a joint's distance from the middle in tracks.
_GAIN, _ASIDE = 0.5, 0.5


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
    # A level of this size is likely to be in radians.
    guess = 1.0 if 0.03 < levels.std() < 1 else 0.3 / levels.std()

    def misses(found: Array, curves: Array = curves) -> Array:
        gain, (zero, slope, aside) = guess * np.exp(found[0]), found[1:]
        angles = np.arctan2(gain * slope / guess * curves, 1 - aside * curves)
        return angles / gain * guess + zero - guess * levels

    def weighed(found: Array) -> Array:
        return np.r_[misses(found) / noise, found[0] / _GAIN, found[3] / _ASIDE]

    found = np.array([0, guess * zero, guess * slope, 0])
    for _ in range(2):
        noise = 1.5 * np.median(np.abs(misses(found))) + 1e-4
        fit = least_squares(weighed, found, loss="soft_l1")
        found = fit.x
    if np.quantile(np.abs(misses(found)), 0.8) > UNEXPLAINED * guess * levels.std():
        return None

    # The errors are those of the blocks of time, of the priors, and of the matrix.
    inverse, jacobian = np.linalg.inv(fit.jac.T @ fit.jac), fit.jac[:-2]
    pulls = np.zeros((BLOCKS, 4))
    np.add.at(pulls, timeline.block_of(times), jacobian * fit.fun[:-2, None].clip(-3, 3))
    pulls = np.vstack([CAUTION * in_runs(pulls) / 2, fit.jac[-2:]])
    covariance = inverse @ pulls.T @ pulls @ inverse
    nudge = 1e-7 * np.abs(model.matrix).max()
    nudged = (model.matrix + nudge * one.reshape(3, -1) for one in np.eye(model.matrix.size))
    moved = [np.divide(*_curves(replace(model, matrix=m), rates)[::-1]) for m in nudged]
    shifts = np.array([misses(found, each) - misses(found) for each in moved]) / nudge
    by_matrix = np.linalg.lstsq(fit.jac, np.pad(shifts.T / noise, ((0, 2), (0, 0))), rcond=None)[0]
    covariance += by_matrix @ model.covariance @ by_matrix.T

    factor, (zero, slope, aside) = np.exp(found[0]), found[1:]
    stated = np.array([guess * factor, -factor * zero, factor * slope, aside])
    change = np.diag([0, -factor, factor, 1])
    change[:3, 0] = stated[:3]
    errors = np.sqrt(np.diag(change @ covariance @ change.T))
    return Knuckle(sensor.name, *stated.tolist(), *errors.tolist())

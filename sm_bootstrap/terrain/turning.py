"""How far the motors turn the robot on each ground, measured by a gyro."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.terrain.windows import Windows, readings_of, steps_of, times_of, title

#: A ground's gains start from those of all grounds, with the weight of this many windows.
_PRIOR = 1.0


@dataclass(frozen=True, eq=False)
class Turning:
    """A row for each ground."""

    #: Radians per unit of each input.
    gains: Array
    #: The variance that the heading gains, per unit of the norm of the inputs.
    drift: Array
    #: The gains that suit all the grounds together.
    common: Array


def learn_turning(grounds: Sequence[Sequence[Chain]], windows: Windows, yaw_rate: str) -> Turning:
    """``yaw_rate`` is a channel in radians a second. Its bias is taken to be constant."""
    parts = [
        np.vstack([turns(log, windows.inputs, yaw_rate, windows.seconds) for log in logs])
        for logs in grounds
    ]
    everything = np.vstack(parts)
    *common, bias = np.linalg.lstsq(everything[:, :-2], everything[:, -1], rcond=1e-6)[0]
    prior = _PRIOR * np.mean(everything[:, :-3] ** 2) * np.eye(len(common)) + 1e-30
    gains, drift = [], []
    for part in parts:
        inputs, (seconds, effort, turn) = part[:, :-3], part[:, -3:].T
        left = turn - bias * seconds - inputs @ common
        change = np.linalg.lstsq(inputs.T @ inputs + prior, inputs.T @ left, rcond=None)[0]
        gains.append(common + change)
        drift.append(np.sum((left - inputs @ change) ** 2) / (effort.sum() or 1.0))
    return Turning(np.array(gains), np.array(drift), np.array(common))


def turns(log: Chain, inputs: Sequence[str], yaw_rate: str, seconds: float) -> Array:
    """For each stretch of that length: the sum of each input, the time, the effort and the turn."""
    if yaw_rate not in log.channel_names:
        raise InputError(f"{title(log)} has no channel {yaw_rate}")
    steps = steps_of(log, inputs)
    stretches = [np.empty((0, len(inputs) + 3))]
    for rows in log.segments:
        times, (heard, rates) = times_of(log)[rows], readings_of(log, yaw_rate, rows)
        if len(heard) < 2:
            continue
        ends = np.arange(heard[0], heard[-1] + 1e-9, seconds)
        heading = np.interp(ends, heard, cumulative_trapezoid(rates, heard, initial=0))
        *totals, effort = (
            np.interp(ends, times, column.cumsum())
            for column in (*steps[rows].T, np.linalg.norm(steps[rows], axis=1))
        )
        stretches.append(np.diff(np.column_stack([*totals, ends, effort, heading]), axis=0))
    if sum(map(len, stretches)) == 0:
        raise InputError(f"{title(log)} has less than a window of {yaw_rate}")
    return np.vstack(stretches)


def declared_yaw_rate(log: Chain) -> str | None:
    """The z axis of a gyro whose accelerometer has gravity along z, if the log declares one."""
    kinds = {(sensor.kind, sensor.frame): sensor for sensor in log.sensors}
    for (kind, frame), gyro in kinds.items():
        accelerometer = kinds.get(("accelerometer", frame))
        if kind == "gyro" and accelerometer and len(gyro.channels) == 3:
            up = accelerometer.readings.values.mean(axis=0)
            if abs(up[2]) > 0.98 * np.linalg.norm(up):
                return gyro.channels[2]
    return None

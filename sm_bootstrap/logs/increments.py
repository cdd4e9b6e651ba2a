"""Columns of counts, rates or poses as the motion since the row before."""

import math
from collections.abc import Sequence

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2
from sm_bootstrap.logs.counters import counter_steps, without_leaps, wrap_note

#: Odometry whose sideways steps are this small a share of its forward ones cannot move sideways.
_NO_SIDEWAYS = 0.1


def increments(
    values: Array, names: Sequence[str], kinds: Sequence[str], times: Array | None, notes: list[str]
) -> Array:
    """One column for each input; NaN where its motion cannot be known."""
    steps = np.empty(values.shape)
    for k, (name, kind, column) in enumerate(zip(names, kinds, values.T, strict=True)):
        known = _known(column, name)
        if kind == "cumulative":
            between, period = counter_steps(column[known])
            if period:
                notes.append(wrap_note(name, period))
            steps[:, k] = _spread(between, known, times)
        elif kind == "rate":
            if times is None:
                raise InputError("--input-kind rate needs a time column; name it with --time")
            steps[:, k] = filled_in(column, name) * np.diff(times, prepend=times[0]).clip(0)
        elif np.isnan(column).mean() > 0.05:
            # So many blanks are no accident: sensors have rows of their own between the motors'.
            notes.append(f"Each value of {name} was spread over the blank rows before it.")
            steps[:, k] = _spread(column[known], known, times)
        else:
            steps[:, k] = column
    return steps


def pose_steps(poses: Array, times: Array | None, notes: list[str]) -> dict[str, Array]:
    """From ``x, y, heading`` to ``vx`` and ``wz``, and ``vy`` if the robot moves sideways."""
    if poses.shape[1] != 3:
        raise InputError("--input-kind pose takes three inputs: x, y and the heading")
    known = _known(poses.sum(axis=1), "heading")
    x, y, heading = poses[known].T
    # Whichever unit and sense of the heading has the robot drive along its own axis.
    turns = np.abs(np.diff(heading, prepend=heading[0]))
    in_degrees = np.percentile(turns, 90) > 1 or np.abs(heading).max() > 10 * math.tau
    units = [1.0, math.pi / 180][:: -1 if in_degrees else 1]
    readings = {unit: _body_steps(x, y, unit * heading) for unit in (*units, -units[0], -units[1])}
    unit = min(readings, key=lambda unit: _sideways(readings[unit]))
    if _sideways(readings[unit]) > min(_NO_SIDEWAYS, _sideways(readings[units[0]]) / 3):
        unit = units[0]
    if unit != 1:
        sense = "clockwise " * (unit < 0) + ("radians" if abs(unit) == 1 else "degrees")
        notes.append(f"The odometry's heading was read in {sense}.")
    steps = readings[unit]
    axes = {"vx": 0, "vy": 1, "wz": 2} if _sideways(steps) > _NO_SIDEWAYS else {"vx": 0, "wz": 2}
    return {axis: _spread(steps[:, k], known, times) for axis, k in axes.items()}


def filled_in(column: Array, name: str, hold: bool = False) -> Array:
    """A column whose blanks are interpolated, or hold the value before them."""
    known, rows = np.flatnonzero(_known(column, name)), np.arange(len(column))
    if hold:
        return column[known[np.maximum(np.searchsorted(known, rows, side="right") - 1, 0)]]
    return np.interp(rows, known, column[known])


def _known(column: Array, name: str) -> Array:
    known = np.isfinite(column)
    if not known.any():
        raise InputError(f"the column {name!r} has no numbers in it")
    return known


def _body_steps(x: Array, y: Array, heading: Array) -> Array:
    poses = np.column_stack([x, y, np.cos(heading), np.sin(heading)])
    steps = SE2.log(SE2.between(np.concatenate([poses[:1], poses[:-1]]), poses))
    steps[np.isnan(without_leaps(np.hypot(steps[:, 0], steps[:, 1])))] = np.nan
    return steps


def _sideways(steps: Array) -> float:
    """Over several rows at a time, so that rounding cancels."""
    sums = np.add.reduceat(np.nan_to_num(steps[:, :2]), np.arange(0, len(steps), 5))
    forward, sideways = np.abs(sums).sum(axis=0)
    return float(sideways / forward) if forward else math.inf


def _spread(steps: Array, known: Array, times: Array | None) -> Array:
    """Share each step among the rows since the step before, in proportion to their time."""
    weights = np.ones(len(known)) if times is None else np.diff(times, prepend=times[0]).clip(1e-9)
    owner = np.cumsum(known) - known
    return np.append(steps, 0)[owner] * (weights / np.bincount(owner, weights)[owner])

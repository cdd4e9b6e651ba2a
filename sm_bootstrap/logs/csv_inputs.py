"""What a CSV file leaves undeclared: which columns drive, which one steers, and what they hold."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.logs import names
from sm_bootstrap.logs.counters import continuous_level, counter_steps, is_running_total
from sm_bootstrap.logs.evidence import WEAK, Evidence, robust_fit
from sm_bootstrap.logs.fields import find_drive
from sm_bootstrap.logs.increments import filled_in, increments, pose_steps
from sm_bootstrap.logs.options import listed

_POSE_PARTS = ("x", "y", "theta|th|yaw|heading|phi|psi|angle|a")
_BARE_MOTOR = re.compile("left|right|l|r|v[lr]?|w|omega", re.IGNORECASE)
_UNIT = re.compile(r"\s*[(\[].*[)\]]$|_(m|mm|cm|rad|deg)$", re.IGNORECASE)
_MEANINGS = {
    "cumulative": "running totals",
    "rate": "rates",
    "pose": "the odometry's pose",
    "increment": "the motion of each row",
}
#: A column that changes by less than this share of its spread in a row may be a running total.
_SMOOTH = 0.1
_MOST_CHANNELS, _FEWEST_ROWS = 32, 40


class Plan(NamedTuple):
    inputs: list[str]
    #: For each input, one of ``INPUT_KINDS``.
    kinds: list[str]
    steering: str | None
    share: float = 0.0


def motor_groups(columns: Sequence[str]) -> list[list[str]]:
    """The sets of columns that are named like a motor input, likeliest first."""
    named = [name for name in columns if is_motor_column(name) and not names.STEERING.search(name)]
    pose = [name for name in named if "odom" in name.lower() and _pose_part(name) is not None]
    named = [name for name in named if name not in pose or names.RATE.search(name)]
    families: dict[str, list[str]] = {}
    for name in named:
        families.setdefault(names.family(name), []).append(name)
    groups = [group for group in families.values() if len(group) > 1]
    singles = [name for name in named if not any(name in group for group in groups)]
    groups.append(_as_pose(pose))
    for is_command in (False, True):
        groups.append([n for n in singles if bool(names.COMMAND.search(n)) == is_command])
    return sorted(filter(None, groups), key=lambda group: bool(names.COMMAND.search(group[0])))


def is_motor_column(name: str) -> bool:
    if name.lower().startswith("s_") or names.INERTIAL.search(name) or names.OBSERVED.search(name):
        return False
    return bool(names.MOTOR.search(name) or _BARE_MOTOR.fullmatch(_UNIT.sub("", name)))


def plan_inputs(
    seen: Chain,
    columns: Mapping[str, Array],
    groups: Sequence[list[str]],
    steering: Sequence[str],
    kind: str | None,
    times: Array | None,
) -> Plan:
    """``steering`` are the columns that may steer. The first group that is not beaten is taken."""
    beams = [name for scan in seen.scans for name in scan.channels]
    if not kind and _follows_levels(seen, [columns[name] for name in groups[0]]):
        seen = seen.with_channels(beams)
    evidence = Evidence(seen)
    levels = {
        name: continuous_level(filled_in(columns[name], name, hold=True))[0]
        for name in steering
        if np.isfinite(columns[name]).any()
    }
    plans = [
        _plan(evidence, {n: columns[n] for n in group}, levels, kind, times) for group in groups
    ]
    best = max(plan.share for plan in plans)
    return next(plan for plan in plans if best < max(WEAK, 2 * plan.share) or plan.share == best)


def remarks(plan: Plan, columns: Mapping[str, Array]) -> list[str]:
    """What was found about undeclared inputs, and the option that settles what was not."""
    notes = []
    for kind in dict.fromkeys(plan.kinds):
        inputs = [name for name, its in zip(plan.inputs, plan.kinds, strict=True) if its == kind]
        read = f"The values of {listed(inputs)} were read as {_MEANINGS[kind]}"
        if kind != "increment":
            doubt = "; if they are not, give --input-kind increment" * (plan.share < WEAK)
            notes.append(f"{read}{doubt}.")
        elif plan.share < WEAK and all(
            _roughness(columns[n]) < _SMOOTH / 2 or _wraps(columns[n]) for n in inputs
        ):
            notes.append(f"{read}. If they are running totals, give --input-kind cumulative.")
    return notes


def _plan(
    evidence: Evidence,
    columns: dict[str, Array],
    levels: Mapping[str, Array],
    kind: str | None,
    times: Array | None,
) -> Plan:
    inputs, values = list(columns), np.column_stack(list(columns.values()))
    readings = [[kind] * len(inputs)] if kind else _readings(columns, times)
    steps = {}
    for k, kinds in enumerate(readings):
        if kinds[0] == "pose":
            steps[str(k)] = pose_steps(values if kind else _in_pose_order(columns), times, [])
        else:
            steps[str(k)] = dict(
                zip(inputs, increments(values, inputs, kinds, times, []).T, strict=True)
            )
    drive = find_drive(evidence, steps, levels, choose_fields=False)
    kinds = readings[int(drive.kind)]
    if kinds[0] == "pose":
        return Plan(inputs if kind else _as_pose(inputs), kinds, None, drive.share)
    kept = [k for k, name in enumerate(inputs) if name != drive.steering]
    return Plan([inputs[k] for k in kept], [kinds[k] for k in kept], drive.steering, drive.share)


def _readings(columns: dict[str, Array], times: Array | None) -> list[list[str]]:
    """The kinds that the columns may hold, likeliest first."""
    wheels = {n: x for n, x in columns.items() if not names.STEERING.search(n)} or columns
    totals = [name for name, column in wheels.items() if is_running_total(column)]
    is_smooth = all(_roughness(column) < _SMOOTH for column in wheels.values())
    plain = ["increment"]
    if times is not None:
        # By the format, a u_ column holds increments whatever else its name says.
        is_named = all(names.RATE.search(n) and n[:2].lower() != "u_" for n in wheels)
        plain.insert(0 if is_named else 1, "rate")
    readings = [[kind] * len(columns) for kind in plain]
    if is_smooth or len(totals) == len(wheels) or all(map(_wraps, wheels.values())):
        readings.insert(0 if totals else len(readings), ["cumulative"] * len(columns))
    if 0 < len(totals) < len(wheels):
        mixed = ["cumulative" if name in totals else plain[0] for name in columns]
        readings.insert(1 if is_smooth else 0, mixed)
    if len(columns) == 3 and _as_pose(list(columns)):
        # The differences of a pose are in the world's frame, and so are no inputs.
        poses = _in_pose_order(columns)
        if np.isfinite(poses.sum(axis=1)).any() and "vy" not in pose_steps(poses, times, []):
            return [["pose"] * 3]  # nothing else keeps its steps in line with its heading
        is_likely = not any(name[:2].lower() == "u_" for name in columns)
        return [[kind] * 3 for kind in (["pose", *plain] if is_likely else [*plain, "pose"])]
    return readings


def _follows_levels(seen: Chain, inputs: list[Array]) -> bool:
    """Whether a channel is linear in inputs that do not climb or fall throughout.

    It may be a gyro beside increments or a heading beside counts, and so proves neither.
    """
    if any(map(is_running_total, inputs)):
        return False
    rows = slice(None, None, 1 + len(seen) // 2000)
    levels = np.column_stack([*inputs, np.ones(len(seen))])[rows]
    for channel in seen.samples[rows, :_MOST_CHANNELS].T:
        known = np.isfinite(channel + levels.sum(axis=1))
        if known.sum() > 10 * levels.shape[1]:
            missed = robust_fit(levels[known], channel[known]) - channel[known]
            if missed.std() < 0.6 * channel[known].std():
                return True
    return False


def _wraps(column: Array) -> bool:
    values = column[np.isfinite(column)]
    return len(values) >= _FEWEST_ROWS and counter_steps(values)[1] is not None


def _roughness(column: Array) -> float:
    """The usual change from row to row, leaving out wraps, as a share of the spread."""
    values = column[np.isfinite(column)]
    if len(values) < _FEWEST_ROWS or not np.ptp(values):
        return np.inf
    changes = np.abs(np.diff(values))
    return float(np.percentile(changes[changes > 0], 75) / values.std())


def _pose_part(name: str) -> int | None:
    words = re.split("[^a-z]+", _UNIT.sub("", name).lower().replace("odom", " "))
    return next((k for k, part in enumerate(_POSE_PARTS) if re.fullmatch(part, words[-1])), None)


def _as_pose(columns: Sequence[str]) -> list[str]:
    """The columns of x, y and heading in that order, if there is exactly one of each."""
    parts = {
        name: part
        for name in columns
        if (part := _pose_part(name)) is not None and not names.RATE.search(name)
    }
    return sorted(parts, key=parts.__getitem__) if sorted(parts.values()) == [0, 1, 2] else []


def _in_pose_order(columns: Mapping[str, Array]) -> Array:
    return np.column_stack([columns[name] for name in _as_pose(list(columns))])

"""From the columns of a CSV file to a chain, with one chain row for each row of the file."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.swerve import modules_in
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs import details, names
from sm_bootstrap.logs.counters import continuous_level, wrap_note
from sm_bootstrap.logs.csv_inputs import Plan, is_motor_column, motor_groups, plan_inputs, remarks
from sm_bootstrap.logs.csv_scans import with_declared_scan
from sm_bootstrap.logs.increments import filled_in, increments, pose_steps
from sm_bootstrap.logs.limits import check_size
from sm_bootstrap.logs.options import LogOptions, listed, select
from sm_bootstrap.logs.steering import (
    arranged,
    expanded,
    knuckle_sensor,
    modules_of,
    with_one_level,
)
from sm_bootstrap.logs.table import Table
from sm_bootstrap.logs.tidy import on_nearest_rows, tidied, with_scan_sensors
from sm_bootstrap.logs.timing import discontinuities, rising, unrounded

_TIME_NAMES = ("t", "time", "stamp", "timestamp", "%time", "__time")
#: The end of a column's name that gives a unit of time: ``Time (s)``, ``t [ms]``, ``stamp_ns``.
_TIME_UNIT = re.compile(r"[ _(\[]+(s|secs?|seconds|ms|us|µs|ns)[)\]]?$", re.IGNORECASE)
_INDEX = re.compile("index|seq|row|unnamed: 0", re.IGNORECASE)
#: Seconds. No rate holds for so long, so such times are likely in another unit.
_LONG_ROW = 5.0
_MOST_LEVELS = 8
_PER_SECOND = {"ns": 1e9, "us": 1e6, "µs": 1e6, "ms": 1e3}


@dataclass(frozen=True)
class Roles:
    """What each column of a file is. A role that no column has is an empty list."""

    time: list[str]
    inputs: list[str]
    scheduled: list[str]
    steering: list[str]
    blocked: list[str]
    segment: list[str]
    sensors: list[str]

    @property
    def used(self) -> list[str]:
        return [name for columns in vars(self).values() for name in columns]


def read_csv(path: Path, options: LogOptions) -> Chain:
    return read_table(Table(path), options)[0]


def read_table(table: Table, options: LogOptions) -> tuple[Chain, Roles]:
    stored, options = stored_details(table, options)
    roles = assign_roles(table, options)
    if not roles.inputs or not roles.sensors:
        what, prefix = ("sensors", "s_") if roles.inputs else ("inputs", "u_")
        cause = (
            f"the {what} named have other roles"
            if getattr(options, what)
            else f"no column starts with {prefix}"
        )
        free = [name for name in table.names if name not in roles.used and table.is_numeric(name)]
        advice = f"give --{what} from among: {listed(free)}" if free else "no other holds numbers"
        raise InputError(f"{cause}; {advice}")
    check_size(inputs=len(roles.inputs), channels=len(roles.sensors))

    groups, steering = ([roles.inputs], []) if stored else _undeclared(table, roles, options)
    wanted = list(dict.fromkeys([*roles.used, *steering, *(n for g in groups for n in g)]))
    numbers = table.read(wanted)
    columns, notes = dict(zip(wanted, numbers.T, strict=True)), table.notes
    place = {name: k for k, name in enumerate(wanted)}
    samples = numbers.take([place[name] for name in roles.sensors], axis=1)
    with np.errstate(all="ignore"):
        plan = Plan(roles.inputs, [options.input_kind or "increment"] * len(roles.inputs), None)
        if not stored and (steering or len(groups) > 1 or not options.input_kind):
            plan = _planned(roles, columns, samples, groups, steering, options)
            roles = _with_plan(roles, plan)
            notes += [] if options.input_kind else remarks(plan, columns)
            notes += [f"{plan.steering} was taken for the steering."] * bool(plan.steering)
        knuckles = _knuckles(roles, steering)
        unused = set(table.names) - {*roles.used, *knuckles, ""}
        if unused := {name for name in unused if not (stored and details.is_stored(name))}:
            notes.append(f"Columns not used: {listed(n for n in table.names if n in unused)}.")
        chain = with_declared_scan(_chain(roles, columns, samples, plan.kinds, notes), options)
        chain = _with_knuckles(chain, {name: columns[name] for name in knuckles})
        if stored:
            chain = details.with_details(chain, stored, table, _starting("s_", table))
            chain = tidied(on_nearest_rows(chain))
    return with_scan_sensors(replace(chain, notes=tuple(dict.fromkeys(chain.notes)))), roles


def stored_details(table: Table, options: LogOptions) -> tuple[dict[str, Any], LogOptions]:
    """What a file that we wrote says about itself, and the options that follow from that."""
    if details.COLUMN not in table.names:
        return {}, options
    stored = details.decode_details(table.first_text(details.COLUMN))
    if stored.get("steering") and not options.steering:
        options = replace(options, steering=details.STEERING_COLUMN)
    return stored, options


def assign_roles(table: Table, options: LogOptions) -> Roles:
    """Columns named by an option take that role, and the rest go by the standard names."""
    known = {name.lower(): name for name in table.names} | {name: name for name in table.names}

    def standard(*names: str) -> list[str]:
        return [known[name] for name in names if name in known][:1]

    def chosen(option: str) -> list[str]:
        names = select(getattr(options, option), [*filter(None, table.names)], "column")
        if option == "time" and len(names) > 1:
            raise InputError(f"--{option} takes one column, not {listed(names)}")
        return names

    with_unit = (name for name in table.names if _TIME_UNIT.sub("", name).lower() in _TIME_NAMES)
    time, steering = chosen("time") or standard(*_TIME_NAMES, *with_unit), chosen("steering")
    inputs = chosen("inputs") or _starting("u_", table)
    is_guessed = not inputs
    if is_guessed:
        inputs = next(iter(_groups(table, [*time, *steering, *chosen("sensors")])), [])
    if not steering and not modules_in(inputs):
        joints = [
            n for n in table.names if names.PIVOT.search(n) and n[:2].lower() not in ("c_", "s_")
        ]
        modules = arranged([name for name in inputs if name not in joints], joints).modules
        steering = [module.joint for module in modules]
    inputs = [name for name in inputs if name not in steering]
    if len(steering) > 1 and not modules_of(inputs, steering):
        raise InputError(
            f"--steering takes one column, or one for each input, not {listed(steering)}"
        )
    twins = [f"{'C' if name[0] == 'U' else 'c'}_{name[2:]}" for name in inputs]
    scheduled = [found for twin in twins for found in standard(twin, twin.lower())]
    if len(scheduled) < len(inputs) or set(scheduled) & set(inputs):
        scheduled = []
    roles = Roles(time, inputs, scheduled, steering, standard("blocked"), standard("segment"), [])
    sensors = chosen("sensors") or _starting("s_", table)
    if inputs and (options.inputs or is_guessed) and not sensors:
        # An unused motor column, or odometry, would pass for a sensor that confirms any motion.
        others = [name for name in table.names if not re.search("(?i)^[uc]_|odom", name)]
        others = [name for name in others if not (is_motor_column(name) or _INDEX.fullmatch(name))]
        sensors = [name for name in others if table.is_numeric(name)]
    taken = set(roles.used)
    return replace(roles, sensors=[name for name in sensors if name not in taken])


def _starting(prefix: str, table: Table) -> list[str]:
    return [name for name in table.names if name.lower().startswith(prefix)]


def _groups(table: Table, taken: list[str]) -> list[list[str]]:
    return motor_groups([n for n in table.names if n not in taken and table.is_numeric(n)])


def _undeclared(
    table: Table, roles: Roles, options: LogOptions
) -> tuple[list[list[str]], list[str]]:
    """The groups of columns that may be the input, and the columns that may steer."""
    groups = [roles.inputs]
    if not options.inputs and not _starting("u_", table):
        groups = _groups(table, [name for name in roles.used if name not in roles.inputs])
    if roles.steering or modules_in(roles.inputs):
        return [roles.inputs] if len(roles.steering) > 1 else groups, []
    taken = {*roles.used, *(name for group in groups for name in group)}
    spare = [n for n in table.names if n not in taken and n[:2].lower() not in ("u_", "c_", "s_")]
    named = [name for name in [*roles.inputs, *spare] if names.STEERING.search(name)]
    unnamed = spare if len(roles.inputs) == 1 else []
    return groups, [name for name in named or unnamed[:_MOST_LEVELS] if table.is_numeric(name)]


def _knuckles(roles: Roles, levels: list[str]) -> list[str]:
    named = [n for n in levels if names.STEERING.search(n) and n not in roles.inputs]
    return named if len(named) <= 2 and len(roles.inputs) + len(named) > 2 else []


def _with_knuckles(chain: Chain, columns: dict[str, Array]) -> Chain:
    rows = np.arange(len(chain))
    ends = rows.astype(float) if chain.times is None else chain.times
    middles = ends - np.where(np.isin(rows, chain.starts), 0, np.diff(ends, prepend=ends[0]) / 2)
    sensors = (
        knuckle_sensor(name, rows[known], middles[known], levels[known])
        for name, levels in columns.items()
        if (known := np.isfinite(levels)).any()
    )
    return with_one_level(replace(chain, sensors=(*chain.sensors, *sensors)))


def _planned(
    roles: Roles,
    columns: dict[str, Array],
    samples: Array,
    groups: list[list[str]],
    steering: list[str],
    options: LogOptions,
) -> Plan:
    sensors_only = replace(roles, inputs=[], scheduled=[], steering=[])
    seen = with_declared_scan(_chain(sensors_only, columns, samples, [], []), options)
    times = _seconds(columns[roles.time[0]], roles.time[0], []) if roles.time else None
    return plan_inputs(seen, columns, groups, steering, options.input_kind, times)


def _with_plan(roles: Roles, plan: Plan) -> Roles:
    twins = dict(zip(roles.inputs, roles.scheduled, strict=False))
    has_twins = plan.kinds[0] != "pose" and twins.keys() >= set(plan.inputs)
    return replace(
        roles,
        inputs=plan.inputs,
        scheduled=[twins[name] for name in plan.inputs] if has_twins else [],
        steering=[plan.steering] if plan.steering else roles.steering,
    )


def _chain(
    roles: Roles, columns: dict[str, Array], samples: Array, kinds: list[str], notes: list[str]
) -> Chain:
    values = {
        role: np.array([columns[name] for name in its]).reshape(len(its), len(samples)).T
        for role, its in vars(roles).items()
        if role != "sensors"
    } | {"sensors": samples}
    times = _seconds(values["time"][:, 0], roles.time[0], notes) if roles.time else None
    if "rate" in kinds and times is not None:
        times = _times_of_rates(times, values, notes)
    axes = pose_steps(values["inputs"], times, notes) if "pose" in kinds else {}
    if axes:
        inputs = np.column_stack(list(axes.values()))
    else:
        inputs = increments(values["inputs"], roles.inputs, kinds, times, notes)

    breaks = {"an input that is blank, not finite or restarted": ~np.isfinite(inputs).all(axis=1)}
    starts = np.zeros(len(inputs), bool)
    if roles.segment:
        starts[1:] = np.diff(filled_in(values["segment"][:, 0], roles.segment[0], hold=True)) != 0
    if times is not None:
        gaps, breaks["a clock that steps back"] = discontinuities(times)
        if not roles.segment:
            breaks["a gap in time"] = gaps
    starts[0] = True
    for cause, rows in breaks.items():
        if len(found := np.flatnonzero(rows & ~starts)):
            places = listed(map(str, found[:6] + 1), 6) + ", ..." * (len(found) > 6)
            notes.append(f"A new segment starts after {cause}, at data row {places}.")
            starts |= rows
    inputs[~np.isfinite(inputs)] = 0
    if times is not None and len(doubled := _doubled(times, values)):
        notes.append(f"{len(doubled)} rows repeat the row before, and count as no further motion.")
        inputs[doubled] = 0

    scheduled = blocked = steering = None
    if roles.scheduled and not axes:
        scheduled = increments(values["scheduled"], roles.scheduled, kinds, times, [])
        scheduled = np.where(np.isfinite(scheduled), scheduled, inputs)
        blocked = _cut_short(inputs, scheduled)
    if roles.blocked:
        blocked = np.nan_to_num(values["blocked"][:, 0]) != 0
    input_names = tuple(axes or roles.inputs)
    if modules := modules_of(roles.inputs, roles.steering):
        levels = {name: filled_in(columns[name], name, hold=True) for name in roles.steering}
        both, unit = expanded(inputs, roles.inputs, modules, levels)
        input_names, inputs, scheduled = tuple(both), np.column_stack(list(both.values())), None
        notes.append(f"{listed(roles.steering)} were read as swerve modules' angles, in {unit}.")
    elif roles.steering:
        level = filled_in(values["steering"][:, 0], roles.steering[0], hold=True)
        steering, period = continuous_level(level)
        if period:
            notes.append(wrap_note(roles.steering[0], period))
    return Chain(
        inputs=inputs,
        samples=samples,
        input_names=input_names,
        input_axes={axis: axis for axis in axes},
        channel_names=tuple(roles.sensors),
        times=None if times is None else rising(times, np.flatnonzero(starts)),
        scheduled=scheduled,
        blocked=blocked,
        starts=tuple(np.flatnonzero(starts).tolist()),
        steering=steering,
        steering_name=None if steering is None else roles.steering[0],
        notes=tuple(notes),
    )


def _times_of_rates(times: Array, values: dict[str, Array], notes: list[str]) -> Array:
    """A rate counts for as long as its row lasts, so here the times have to be right."""
    if len(times) > 1 and (interval := np.median(np.diff(times))) >= _LONG_ROW:
        notes.append(
            f"Rows were read as {interval:g} s apart. If the times are not in seconds, put their "
            "unit in the column's name, as in t_ms."
        )
    if len(_doubled(times, values)) or (spread := unrounded(times)) is times:
        return times
    notes.append("Rows that share a stamp were spread evenly up to the next one.")
    return spread


def _doubled(times: Array, values: dict[str, Array]) -> Array:
    """Rows that were logged twice. If any other row repeats a stamp, the clock is merely coarse."""
    rows = np.flatnonzero(np.diff(times) == 0) + 1
    same = all(np.array_equal(v[rows], v[rows - 1], equal_nan=True) for v in values.values())
    return rows if same else rows[:0]


def _seconds(column: Array, name: str, notes: list[str]) -> Array:
    times = filled_in(column, name)
    if (named := _TIME_UNIT.search(name)) and named[1].lower() in _PER_SECOND:
        return times / _PER_SECOND[named[1].lower()]
    # Only a count from 1970 shows its unit: in seconds it would lie thousands of years ahead.
    for unit, per_second in (("nano", 1e9), ("micro", 1e6), ("milli", 1e3)):
        if 1e9 < np.median(times) / per_second < 1e10:
            notes.append(f"{name} was read as {unit}seconds since 1970.")
            return times / per_second
    return times


def _cut_short(inputs: Array, scheduled: Array) -> Array | None:
    """The blocked steps, if the log shows no other difference between asked and done."""
    sizes = (scheduled**2).sum(axis=1)
    shares = np.divide(
        (inputs * scheduled).sum(axis=1), sizes, np.ones(len(sizes)), where=sizes > 0
    )
    # "Exactly" has to allow for the digits that a file was written with.
    rounding = 1e-4
    residue = np.abs(inputs - shares.clip(0, 1)[:, None] * scheduled).max(axis=1)
    short = shares < 1 - rounding
    exact = (residue <= rounding * np.sqrt(sizes)).all()
    return short if exact and short[sizes > 0].sum() < (sizes > 0).sum() / 2 else None

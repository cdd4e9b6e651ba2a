"""From the columns of a CSV file to a chain, with one chain row for each row of the file."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs import details
from sm_bootstrap.logs.counters import continuous_level, counter_steps, is_running_total, wrap_note
from sm_bootstrap.logs.csv_scans import with_declared_scan
from sm_bootstrap.logs.limits import check_size
from sm_bootstrap.logs.options import LogOptions, listed, select
from sm_bootstrap.logs.table import Table
from sm_bootstrap.logs.tidy import on_nearest_rows, tidied, with_scan_sensors
from sm_bootstrap.logs.timing import discontinuities, rising, unrounded

_TIME_NAMES = ("t", "time", "stamp", "timestamp", "%time", "__time")
#: The end of a column's name that gives a unit of time: ``Time (s)``, ``t [ms]``, ``stamp_ns``.
_TIME_UNIT = re.compile(r"[ _(\[]+(s|secs?|seconds|ms|us|µs|ns)[)\]]?$", re.IGNORECASE)
#: Seconds. No rate holds for so long, so such times are likely in another unit.
_LONG_ROW = 5.0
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
        return [name for names in vars(self).values() for name in names]


def read_csv(path: Path, options: LogOptions) -> Chain:
    table = Table(path)
    stored, options = stored_details(table, options)
    roles = assign_roles(table, options)
    if not roles.inputs or not roles.sensors:
        what, prefix = ("sensors", "s_") if roles.inputs else ("inputs", "u_")
        cause = (
            f"the {what} named have other roles"
            if getattr(options, what)
            else f"no column starts with {prefix}"
        )
        raise InputError(f"{cause}; give --{what} from among: {listed(table.names)}")
    check_size(inputs=len(roles.inputs), channels=len(roles.sensors))

    edges = np.cumsum([len(names) for names in vars(roles).values()])
    values = dict(zip(vars(roles), np.hsplit(table.read(roles.used), edges[:-1]), strict=True))
    notes = table.notes
    unused = set(table.names) - {*roles.used, ""}
    if unused := {name for name in unused if not (stored and details.is_stored(name))}:
        notes.append(f"Columns not used: {listed(n for n in table.names if n in unused)}.")
    with np.errstate(over="ignore", invalid="ignore"):
        chain = with_declared_scan(_chain(roles, values, options, notes), options)
        if stored:
            chain = details.with_details(chain, stored, table, _starting("s_", table))
            chain = tidied(on_nearest_rows(chain))
        return with_scan_sensors(replace(chain, notes=tuple(dict.fromkeys(chain.notes))))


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
        if option in ("time", "steering") and len(names) > 1:
            raise InputError(f"--{option} takes one column, not {listed(names)}")
        return names

    with_unit = (name for name in table.names if _TIME_UNIT.sub("", name).lower() in _TIME_NAMES)
    time, steering = chosen("time") or standard(*_TIME_NAMES, *with_unit), chosen("steering")
    inputs = [name for name in chosen("inputs") or _starting("u_", table) if name not in steering]
    twins = [f"{'C' if name[0] == 'U' else 'c'}_{name[2:]}" for name in inputs]
    scheduled = [found for twin in twins for found in standard(twin, twin.lower())]
    if len(scheduled) < len(inputs) or set(scheduled) & set(inputs):
        scheduled = []
    roles = Roles(time, inputs, scheduled, steering, standard("blocked"), standard("segment"), [])
    sensors = chosen("sensors") or _starting("s_", table)
    if options.inputs and not sensors:
        # An unused motor column, or odometry, would pass for a sensor that confirms any motion.
        others = [name for name in table.names if not re.search("(?i)^[uc]_|odom", name)]
        sensors = [name for name in others if table.is_numeric(name)]
    taken = set(roles.used)
    return replace(roles, sensors=[name for name in sensors if name not in taken])


def _starting(prefix: str, table: Table) -> list[str]:
    return [name for name in table.names if name.lower().startswith(prefix)]


def _chain(roles: Roles, values: dict[str, Array], options: LogOptions, notes: list[str]) -> Chain:
    kind = options.input_kind or "increment"
    times = _seconds(values["time"][:, 0], roles.time[0], notes) if roles.time else None
    if kind == "rate" and times is not None:
        times = _times_of_rates(times, values, notes)
    inputs = _increments(values["inputs"], roles.inputs, kind, times, notes)
    columns = zip(roles.inputs, values["inputs"].T, strict=True)
    if not options.input_kind and (totals := [n for n, v in columns if is_running_total(v)]):
        notes.append(
            f"The values of {listed(totals)} were read as the motion of each row, but look like "
            "running totals. If they are, give --input-kind cumulative."
        )

    breaks = {"an input that is blank, not finite or restarted": ~np.isfinite(inputs).all(axis=1)}
    starts = np.zeros(len(inputs), bool)
    if roles.segment:
        starts[1:] = np.diff(_filled_in(values["segment"][:, 0], roles.segment[0], hold=True)) != 0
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
    if roles.scheduled:
        scheduled = _increments(values["scheduled"], roles.scheduled, kind, times, [])
        scheduled = np.where(np.isfinite(scheduled), scheduled, inputs)
        blocked = _cut_short(inputs, scheduled)
    if roles.blocked:
        blocked = np.nan_to_num(values["blocked"][:, 0]) != 0
    if roles.steering:
        level = _filled_in(values["steering"][:, 0], roles.steering[0], hold=True)
        steering, period = continuous_level(level)
        if period:
            notes.append(wrap_note(roles.steering[0], period))
    return Chain(
        inputs=inputs,
        samples=np.ascontiguousarray(values["sensors"]),
        input_names=tuple(roles.inputs),
        channel_names=tuple(roles.sensors),
        times=None if times is None else rising(times, np.flatnonzero(starts)),
        scheduled=scheduled,
        blocked=blocked,
        starts=tuple(np.flatnonzero(starts).tolist()),
        steering=steering,
        steering_name=roles.steering[0] if roles.steering else None,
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


def _filled_in(column: Array, name: str, hold: bool = False) -> Array:
    """A column whose blanks are interpolated, or hold the value before them."""
    known = np.flatnonzero(np.isfinite(column))
    if not len(known):
        raise InputError(f"the column {name!r} has no numbers in it")
    rows = np.arange(len(column))
    if hold:
        return column[known[np.maximum(np.searchsorted(known, rows, side="right") - 1, 0)]]
    return np.interp(rows, known, column[known])


def _seconds(column: Array, name: str, notes: list[str]) -> Array:
    times = _filled_in(column, name)
    if (named := _TIME_UNIT.search(name)) and named[1].lower() in _PER_SECOND:
        return times / _PER_SECOND[named[1].lower()]
    # Only a count from 1970 shows its unit: in seconds it would lie thousands of years ahead.
    for unit, per_second in (("nano", 1e9), ("micro", 1e6), ("milli", 1e3)):
        if 1e9 < np.median(times) / per_second < 1e10:
            notes.append(f"{name} was read as {unit}seconds since 1970.")
            return times / per_second
    return times


def _increments(
    values: Array, names: list[str], kind: str, times: Array | None, notes: list[str]
) -> Array:
    """The motion since the row before, for each input; NaN where that cannot be known."""
    steps = np.empty(values.shape)
    for k, (name, column) in enumerate(zip(names, values.T, strict=True)):
        known = np.isfinite(column)
        if not known.any():
            raise InputError(f"the column {name!r} has no numbers in it")
        if kind == "cumulative":
            between, period = counter_steps(column[known])
            if period:
                notes.append(wrap_note(name, period))
            steps[:, k] = _spread(between, known, times)
        elif kind == "rate":
            if times is None:
                raise InputError("--input-kind rate needs a time column; name it with --time")
            steps[:, k] = _filled_in(column, name) * np.diff(times, prepend=times[0]).clip(0)
        elif np.isnan(column).mean() > 0.05:
            # So many blanks are no accident: sensors have rows of their own between the motors'.
            notes.append(f"Each value of {name} was spread over the blank rows before it.")
            steps[:, k] = _spread(column[known], known, times)
        else:
            steps[:, k] = column
    return steps


def _spread(steps: Array, known: Array, times: Array | None) -> Array:
    """Share each step among the rows since the step before, in proportion to their time."""
    weights = np.ones(len(known)) if times is None else np.diff(times, prepend=times[0]).clip(1e-9)
    owner = np.cumsum(known) - known
    return np.append(steps, 0)[owner] * (weights / np.bincount(owner, weights)[owner])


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

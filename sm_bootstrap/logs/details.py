"""What a chain knows beyond the plain columns, kept as JSON in one cell of its CSV file.

A cell, unlike a comment line or a second file, leaves the log readable by any CSV tool and
cannot be parted from it.
"""

import json
import math
import re
from dataclasses import asdict, replace
from typing import Any
from urllib.parse import quote, unquote

from sm_bootstrap.chain import Chain, Scan
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.stored_sensors import read_motors, read_sensors
from sm_bootstrap.logs.table import Table

COLUMN = "sm_bootstrap"
STEERING_COLUMN = "steering"
VERSION = 2


def has_plain_names(chain: Chain) -> bool:
    """Whether the inputs and channels can stand in a header as they are."""
    roles = (("u_", chain.input_names), ("s_", chain.channel_names))
    return all(
        name.startswith(prefix) and _is_safe(name) for prefix, names in roles for name in names
    )


def column_stems(chain: Chain) -> tuple[list[str], list[str]]:
    """What follows the prefix in the header, for each input and each channel."""
    plain = has_plain_names(chain)

    def stem(name: str) -> str:
        return name[2:] if plain else name if _is_safe(name) and "%" not in name else quote(name)

    return [*map(stem, chain.input_names)], [*map(stem, chain.channel_names)]


def _is_safe(name: str) -> bool:
    """Readers trim a header's cells, and may end its line at a control character."""
    return name.isprintable() and not name.endswith(" ")


def encode_details(chain: Chain, always: bool = False) -> str:
    """The cell's text, which is empty if the plain columns say it all."""
    columns = {name: k for k, name in enumerate(chain.channel_names)}
    details = {
        "prefixed": not has_plain_names(chain),
        "steering": None if chain.steering is None else chain.steering_name or STEERING_COLUMN,
        "input_axes": dict(chain.input_axes),
        "commanded": chain.commanded,
        "scans": [
            {**asdict(scan), "channels": _runs(scan.channels, columns)} for scan in chain.scans
        ],
    }
    added = {
        "sensors": [
            {
                key: getattr(sensor, key)
                for key in ("name", "kind", "frame", "mount", "vouched", "height")
            }
            | {"channels": _runs(sensor.channels, columns)}
            for sensor in chain.sensors
        ],
        "other_motors": [
            {
                "name": motors.name,
                "inputs": motors.input_names,
                "input_axes": dict(motors.input_axes),
                "commanded": motors.commanded,
            }
            for motors in chain.other_motors
        ],
        "input_source": chain.input_source,
    }
    if not (always or any(details.values()) or any(added.values())):
        return ""
    single = chain.samples.dtype == "float32"
    return json.dumps(
        {"version": VERSION, **details, **added, "float32": single, "notes": chain.notes}
    )


def decode_details(text: str) -> dict[str, Any]:
    try:
        details = json.loads(text)
        version = details["version"]
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(f"the first cell of the column {COLUMN!r} is damaged") from error
    if version not in range(1, VERSION + 1):
        raise InputError(
            f"the log has format version {version!r}; this release reads up to {VERSION}"
        )
    return {"sensors": [], "other_motors": [], "input_source": "", **details}


def is_stored(column: str) -> bool:
    """Whether a column is one that only the details explain."""
    return column == COLUMN or bool(re.fullmatch(r"readings_\d+|motors_\d+_\d+", column))


def with_details(
    chain: Chain, details: dict[str, Any], table: Table, all_channels: list[str]
) -> Chain:
    """The chain as it was before it was written. ``all_channels`` are the file's columns."""

    def name(column: str) -> str:
        is_ours = details["prefixed"] and column[:2] in ("u_", "s_")
        return unquote(column[2:]) if is_ours else column

    try:
        inputs, channels = tuple(map(name, chain.input_names)), [*map(name, all_channels)]
        scans = [_scan(scan, channels) for scan in details["scans"]]
        scans += [replace(s, channels=tuple(map(name, s.channels))) for s in chain.scans]
        kept = tuple(map(name, chain.channel_names))
        named = [_channels(sensor, channels) for sensor in details["sensors"]]
        sensors = read_sensors(table, details["sensors"], named)
        ours = chain.steering_name == STEERING_COLUMN and details["steering"]
        return replace(
            chain,
            samples=chain.samples.astype("float32") if details["float32"] else chain.samples,
            input_names=inputs,
            channel_names=kept,
            steering_name=str(details["steering"]) if ours else chain.steering_name,
            input_axes={k: str(axis) for k, axis in details["input_axes"].items() if k in inputs},
            commanded=bool(details["commanded"]),
            scans=tuple({s.channels: s for s in scans if set(kept) >= set(s.channels)}.values()),
            sensors=tuple(sensor for sensor in sensors if set(kept) >= set(sensor.channels)),
            other_motors=tuple(read_motors(table, details["other_motors"])),
            input_source=str(details["input_source"]),
            notes=(*map(str, details["notes"]), *chain.notes),
        )
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"the column {COLUMN!r} does not describe this file") from error


def _runs(names: tuple[str, ...], columns: dict[str, int]) -> list[list[str]]:
    """The first and last name of each run of neighbouring columns, as a cell must stay short."""
    runs: list[list[str]] = []
    for name in names:
        if runs and columns[name] == columns[runs[-1][1]] + 1:
            runs[-1][1] = name
        else:
            runs.append([name, name])
    return runs


def _channels(stored: dict[str, Any], channels: list[str]) -> tuple[str, ...]:
    runs = [channels[channels.index(a) : channels.index(b) + 1] for a, b in stored["channels"]]
    if not all(runs):
        raise ValueError("not a run of columns")
    return tuple(name for run in runs for name in run)


def _scan(stored: dict[str, Any], channels: list[str]) -> Scan:
    beams = _channels(stored, channels)
    first, step, delay = (
        float(stored[key]) for key in ("angle_min", "angle_increment", "time_increment")
    )
    if not (beams and math.isfinite(first + step + delay)):
        raise ValueError("not a scan")
    flipped = None if stored["upside_down"] is None else bool(stored["upside_down"])
    return Scan(str(stored["name"]), beams, first, step, delay, flipped)

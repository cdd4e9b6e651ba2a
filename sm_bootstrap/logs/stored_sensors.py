"""A chain's sensors and other accounts of the motion, as columns of its CSV file.

A sensor has more readings than the file has rows, so each cell of its column holds all that are
nearest to that row: numbers separated by spaces, each reading as its time and then its values.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sm_bootstrap.chain import READING_SIZES, Chain, Motors, Mount, Readings, Sensor
from sm_bootstrap.common import Array
from sm_bootstrap.logs.table import Table


def readings_column(sensor: int) -> str:
    return f"readings_{sensor + 1}"


def motors_columns(account: int, inputs: Sequence[str]) -> list[str]:
    return [f"motors_{account + 1}_{k + 1}" for k in range(len(inputs))]


def stored_columns(chain: Chain) -> list[tuple[list[str], Array]]:
    """As blocks of names and values."""
    blocks = [
        (motors_columns(k, m.input_names), m.inputs) for k, m in enumerate(chain.other_motors)
    ]
    for k, sensor in enumerate(chain.sensors):
        rows, times, values = sensor.readings
        cells = np.full(len(chain), "", object)
        for row, reading in zip(rows, np.column_stack([times, values]).tolist(), strict=True):
            cells[row] += " " * bool(cells[row]) + " ".join(map(repr, reading))
        blocks.append(([readings_column(k)], cells))
    return blocks


def read_sensors(
    table: Table, stored: list[dict[str, Any]], channels: list[tuple[str, ...]]
) -> list[Sensor]:
    sensors = []
    columns = table.texts([readings_column(k) for k in range(len(stored))])
    for about, names, cells in zip(stored, channels, columns, strict=True):
        width = 1 + READING_SIZES[about["kind"]]
        parts = [
            np.array(cell.replace(",", ".").split(), float).reshape(-1, width) for cell in cells
        ]
        rows = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        numbers = np.concatenate(parts)
        mount = None if about["mount"] is None else Mount(*map(float, about["mount"]))
        if not (np.isfinite(numbers).all() and np.isfinite(mount or 0).all()):
            raise ValueError("not finite")
        readings = Readings(rows, numbers[:, 0], numbers[:, 1:])
        name, frame, vouched = str(about["name"]), str(about["frame"]), bool(about["vouched"])
        height = None if about.get("height") is None else float(about["height"])
        sensors.append(Sensor(name, about["kind"], names, readings, frame, mount, vouched, height))
    return sensors


def read_motors(table: Table, stored: list[dict[str, Any]]) -> list[Motors]:
    accounts = []
    for k, about in enumerate(stored):
        names = tuple(map(str, about["inputs"]))
        axes = {name: str(axis) for name, axis in about["input_axes"].items()}
        steps = table.read(motors_columns(k, names))
        accounts.append(Motors(str(about["name"]), names, steps, axes, bool(about["commanded"])))
    return accounts

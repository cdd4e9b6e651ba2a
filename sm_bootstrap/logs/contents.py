"""A listing of what a log holds, and of what the reader makes of each part."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.csv_reader import assign_roles, read_table, stored_details
from sm_bootstrap.logs.details import COLUMN, is_stored
from sm_bootstrap.logs.options import LogOptions, items
from sm_bootstrap.logs.table import Table


class Entry(NamedTuple):
    """One topic of a bag, or one column of a CSV file."""

    name: str
    #: The message type, or ``"column"``.
    kind: str
    #: Messages, or cells that are not blank; and how many of them come per second.
    count: int  # type: ignore[assignment]
    rate: float | None
    #: ``"input"``, ``"sensor"``, ``"time"``, ``"steering"``, ..., or ``"unused: "`` and why.
    role: str


def csv_contents(path: Path, options: LogOptions) -> list[Entry]:
    table = Table(path)
    roles = assign_roles(table, stored_details(table, options)[1])
    with suppress(InputError):  # a file that gives no chain can still be listed
        roles = read_table(Table(path), options)[1]
    role = {name: key.removesuffix("s") for key, names in vars(roles).items() for name in names}
    values = table.read(list(role))
    counts = dict(zip(role, (~np.isnan(values)).sum(axis=0).tolist(), strict=True))
    times = values[np.isfinite(values[:, 0]), 0] if roles.time else np.empty(0)
    seconds = float(np.diff(times).clip(0).sum())
    return [
        Entry(
            name,
            "column",
            counts.get(name, len(values)),
            counts[name] / seconds if seconds and name in counts else None,
            role.get(name, "unused: not named by a prefix or an option"),
        )
        for name in table.names
        if name and not (COLUMN in table.names and is_stored(name))
    ]


def bag_contents(path: Path, options: LogOptions) -> list[Entry]:
    from sm_bootstrap.logs.bags.reader import BagReader
    from sm_bootstrap.logs.bags.storage import Bag

    with Bag(path, items(options.msg)) as bag:
        reader = BagReader(bag, options)
        with suppress(InputError):  # a bag that gives no chain can still be listed
            reader.read()
    role = {name: f"unused: {reason}" for name, reason in reader.choice.unused.items()}
    role |= dict.fromkeys(reader.choice.sensors, "sensor")
    if reader.input:
        role |= dict.fromkeys(reader.input.topics, "input")
        role[str(reader.input.steering_topic)] = "steering"
    return [
        Entry(name, t.type, t.count, t.count / (bag.duration or np.inf), role.get(name, "steering"))
        for name, t in sorted(bag.topics.items())
    ]

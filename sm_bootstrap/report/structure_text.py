"""The structure of a robot's sensors as tables and as plain values, for terminals and services."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sm_bootstrap.bootstrap.records import plain
from sm_bootstrap.calibration.verdict import combination
from sm_bootstrap.report.text import table
from sm_bootstrap.sensing.entropy import LEVEL
from sm_bootstrap.sensing.structure import Structure

#: Raised whenever a field of ``structure_record`` changes its meaning.
VERSION = 1


@dataclass(frozen=True)
class Listing:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def __str__(self) -> str:
        return f"{self.caption}\n{table(self.header, self.rows)}" if self.rows else self.caption


def structure_summary(structure: Structure) -> str:
    listings = sensor_listing, primitive_listing, flow_listing
    return "\n\n".join(str(listing(structure)) for listing in listings)


def sensor_listing(structure: Structure) -> Listing:
    """A row per sensor, except that the channels with one fault share a row."""
    body, rows = set(structure.body), []
    for sensor in (sensor for sensor in structure.sensors if not sensor.fault):
        own = sum(name in body for name in sensor.channels)
        senses = "world" if own == 0 else "body" if own == len(sensor.channels) else "both"
        kind = f"{sensor.shape}, as declared" if sensor.declared else sensor.shape
        rows.append((_abridged(sensor.channels), len(sensor.channels), kind, senses))
    faults = structure.faults
    for fault in sorted(set(faults.values())):
        names = [name for name in faults if faults[name] == fault]
        rows.append((_abridged(names), len(names), fault, "nothing"))
    caption = "Sensors:" if rows else "The log has no channels."
    return Listing(caption, ("channels", "count", "kind", "senses"), rows)


def primitive_listing(structure: Structure) -> Listing:
    rows = [
        (
            _abridged(sensor.channels),
            p.name,
            f"{p.share:.1%}",
            combination(p.motor, structure.inputs),
        )
        for sensor, primitives in zip(structure.sensors, structure.primitives, strict=True)
        for p in primitives
    ]
    lacking = "No primitive actions: they need a line, a ring or a sheet, on a robot that moves."
    caption = "Primitive actions, each up to its sign:" if rows else lacking
    return Listing(caption, ("sensor", "action", "share", "inputs"), rows)


def flow_listing(structure: Structure) -> Listing:
    if structure.information is None:
        return Listing("Information flow was not measured: it needs 100 rows with samples.", (), ())
    rows = [
        (
            f"{link.sender} -> {link.receiver}",
            f"{link.entropy.amount:.3f}",
            link.entropy.delay,
            f"{link.open_loop:.2f}",
            f"{link.closed_loop:.2f}",
            f"{link.sorting.amount:.3f}" if link.sorting.significant else "-",
            link.sorting.delay if link.sorting.significant else "-",
        )
        for link in structure.information.links
    ]
    caption = (
        "The strongest flows of information. Transfer is a share of the receiver's uncertainty, "
        f"delays are\nin rows, the rest is in bits. {LEVEL:.0%} of unrelated pairs pass too."
    )
    header = "flow", "transfer", "delay", "open loop", "closed loop", "sorting", "its delay"
    return Listing(caption if rows else "No flow of information passes the test.", header, rows)


def structure_record(structure: Structure) -> dict[str, Any]:
    """Everything but the motion fields and the local transfers, as values that JSON can hold."""
    sensors = [
        {
            "channels": sensor.channels,
            "shape": sensor.shape,
            "fault": sensor.fault,
            "declared": sensor.declared,
            "primitives": [{"name": p.name, "motor": p.motor, "share": p.share} for p in found],
        }
        for sensor, found in zip(structure.sensors, structure.primitives, strict=True)
    ]
    information = structure.information and asdict(structure.information)
    if information:
        del information["rows"]
        for link in information["links"]:
            del link["local"]
    fields = "inputs", "groups", "positions", "faults", "body", "world"
    record = {field: getattr(structure, field) for field in fields}
    return plain({"version": VERSION, **record, "sensors": sensors, "information": information})


def _abridged(names: Sequence[str]) -> str:
    return " ".join(names if len(names) <= 4 else [*names[:2], "...", names[-1]])

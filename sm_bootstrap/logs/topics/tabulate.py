"""Assembled rows as the arrays of a chain."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sm_bootstrap.chain import READING_SIZES, Chain, Motors, Readings, Sensor, SensorKind
from sm_bootstrap.common import Array
from sm_bootstrap.logs.counters import continuous_level, wrap_note
from sm_bootstrap.logs.limits import check_size
from sm_bootstrap.logs.steering import knuckle_sensor, with_one_level
from sm_bootstrap.logs.tidy import on_nearest_rows, tidied
from sm_bootstrap.logs.topics.devices import Device
from sm_bootstrap.logs.topics.frames import Frames
from sm_bootstrap.logs.topics.inputs import Inputs
from sm_bootstrap.logs.topics.pairing import Row
from sm_bootstrap.logs.topics.ranges import ScanReader


def tabulate(
    rows: Sequence[Row],
    inputs: Inputs,
    others: Sequence[Inputs],
    devices: Sequence[Device],
    frames: Frames,
) -> Chain:
    names = inputs.names

    def table(records: list[dict[str, float]]) -> Array:
        cells = [record.get(name, 0.0) for record in records for name in names]
        return np.array(cells, float).reshape(len(rows), len(names))

    scheduled = blocked = None
    if any(row.scheduled is not None or row.blocked for row in rows):
        scheduled = table([row.scheduled or row.inputs for row in rows])
        blocked = np.array([row.blocked for row in rows])
    scans = {
        device.name: device.reader.scan(frames.mount(device.frame))
        for device in devices
        if isinstance(device.reader, ScanReader)
    }
    sensors = (
        Sensor(
            *(name, kind, channels, readings, one.frame, frames.mount(one.frame), one.vouched),
            height=frames.height(one.frame) if kind == "camera" else None,
        )
        for one in devices
        for name, kind, channels, readings in _sensors(rows, one, bool(scans.get(one.name)))
    )
    return Chain(
        inputs=table([row.inputs for row in rows]),
        samples=_samples(rows, devices),
        input_names=tuple(names),
        channel_names=tuple(name for device in devices for name in device.reader.names),
        times=np.array([row.time for row in rows]),
        scheduled=scheduled,
        blocked=blocked,
        starts=tuple(k for k, row in enumerate(rows) if row.starts_segment or k == 0),
        steering=np.array([row.steering for row in rows]) if inputs.steering_name else None,
        steering_name=inputs.steering_name,
        input_axes=dict(inputs.axes),
        commanded=inputs.commanded,
        scans=tuple(filter(None, scans.values())),
        sensors=(*sensors, *(_knuckle(rows, name) for name in inputs.knuckles)),
        other_motors=tuple(_motors(rows, other) for other in others if other.names),
        input_source=inputs.source,
    )


def finished(chain: Chain, keep: Sequence[str]) -> Chain:
    """The steps that need the whole recording in view."""
    chain = with_one_level(chain)
    if chain.steering is not None:
        steering, period = continuous_level(chain.steering)
        notes = [wrap_note(str(chain.steering_name), period)] if period else []
        chain = replace(chain, steering=steering, notes=(*chain.notes, *notes))
    return tidied(on_nearest_rows(chain), keep_inputs=bool(keep))


def _sensors(
    rows: Sequence[Row], device: Device, is_scan: bool
) -> Iterator[tuple[str, SensorKind, tuple[str, ...], Readings]]:
    for name, kind, channels in device.measured():
        held = {k: row.readings[name] for k, row in enumerate(rows) if name in row.readings}
        table = np.concatenate([np.empty((0, 1 + READING_SIZES[kind])), *held.values()])
        at = np.repeat(np.array(list(held), int), [len(part) for part in held.values()])
        yield name, kind, channels, Readings(at, table[:, 0], table[:, 1:])
    if not device.measurements:
        name = device.name
        at = np.array([k for k, row in enumerate(rows) if name in row.samples], int)
        times = np.array([rows[k].stamps.get(name, rows[k].time) for k in at])
        readings = Readings(at, times, np.empty((len(at), 0)))
        yield name, "scan" if is_scan else "channels", tuple(device.reader.names), readings


def _knuckle(rows: Sequence[Row], name: str) -> Sensor:
    held = {k: row.knuckles[name] for k, row in enumerate(rows) if name in row.knuckles}
    times, levels = np.reshape([(one.time, one.value) for one in held.values()], (-1, 2)).T
    return knuckle_sensor(name, np.array(list(held), int), times, levels)


def _motors(rows: Sequence[Row], account: Inputs) -> Motors:
    keys = [(account.source, name) for name in account.names]
    steps = np.array([[row.others.get(key, np.nan) for key in keys] for row in rows])
    steps = steps.reshape(len(rows), len(keys))
    return Motors(
        account.source, tuple(account.names), steps, dict(account.axes), account.commanded
    )


def _samples(rows: Sequence[Row], devices: Sequence[Device]) -> Array:
    edges = np.cumsum([0, *(len(device.reader.names) for device in devices)])
    check_size(channels=edges[-1], cells=edges[-1] * len(rows))
    single = all(device.reader.is_single for device in devices)
    samples = np.full((len(rows), edges[-1]), np.nan, np.float32 if single else np.float64)
    for device, first, stop in zip(devices, edges, edges[1:], strict=False):
        for row, values in zip(rows, samples[:, first:stop], strict=True):
            if device.name in row.samples:
                layout, readings = row.samples[device.name]
                device.reader.place(layout, readings, values)
    return samples

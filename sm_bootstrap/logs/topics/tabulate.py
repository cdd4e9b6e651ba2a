"""Assembled rows as the arrays of a chain."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.logs.counters import continuous_level, wrap_note
from sm_bootstrap.logs.limits import check_size
from sm_bootstrap.logs.topics.inputs import Inputs
from sm_bootstrap.logs.topics.pairing import Row
from sm_bootstrap.logs.topics.ranges import Mounts, ScanReader
from sm_bootstrap.logs.topics.sensors import SensorReader

#: A physics simulator's odometry shows this much of the main motion on the other axes.
_TREMBLE = 0.005


def tabulate(
    rows: Sequence[Row], inputs: Inputs, readers: Mapping[str, SensorReader], mounts: Mounts
) -> Chain:
    names = inputs.names

    def table(records: list[dict[str, float]]) -> Array:
        cells = [record.get(name, 0.0) for record in records for name in names]
        return np.array(cells, float).reshape(len(rows), len(names))

    scheduled = blocked = None
    if any(row.scheduled is not None or row.blocked for row in rows):
        scheduled = table([row.scheduled or row.inputs for row in rows])
        blocked = np.array([row.blocked for row in rows])
    scans = (reader.scan(mounts) for reader in readers.values() if isinstance(reader, ScanReader))
    return Chain(
        inputs=table([row.inputs for row in rows]),
        samples=_samples(rows, readers),
        input_names=tuple(names),
        channel_names=tuple(name for reader in readers.values() for name in reader.names),
        times=np.array([row.time for row in rows]),
        scheduled=scheduled,
        blocked=blocked,
        starts=tuple(k for k, row in enumerate(rows) if row.starts_segment or k == 0),
        steering=np.array([row.steering for row in rows]) if inputs.steering_name else None,
        steering_name=inputs.steering_name,
        input_axes=dict(inputs.axes),
        commanded=inputs.commanded,
        scans=tuple(filter(None, scans)),
    )


def finished(chain: Chain, keep: Sequence[str]) -> Chain:
    """The steps that need the whole recording in view."""
    if chain.steering is not None:
        steering, period = continuous_level(chain.steering)
        notes = [wrap_note(str(chain.steering_name), period)] if period else []
        chain = replace(chain, steering=steering, notes=(*chain.notes, *notes))
    return chain if keep else without_idle_axes(chain)


def without_idle_axes(chain: Chain) -> Chain:
    """Twist and Odometry components that are always zero, or only tremble, are not inputs."""
    sizes = np.linalg.norm(chain.steps, axis=0)
    # Translations compare with translations, and turns with turns.
    kinds = np.array([chain.input_axes.get(name, "")[:1] for name in chain.input_names], str)
    largest = np.array([sizes[kinds == kind].max() for kind in kinds])
    used = (kinds == "") | (sizes > _TREMBLE * largest)
    if used.all() or not used.any():
        return chain
    names = tuple(name for name, use in zip(chain.input_names, used, strict=True) if use)
    return replace(
        chain,
        inputs=chain.inputs[:, used],
        input_names=names,
        scheduled=None if chain.scheduled is None else chain.scheduled[:, used],
        input_axes={name: axis for name, axis in chain.input_axes.items() if name in names},
    )


def _samples(rows: Sequence[Row], readers: Mapping[str, SensorReader]) -> Array:
    edges = np.cumsum([0, *(len(reader.names) for reader in readers.values())])
    check_size(channels=edges[-1], cells=edges[-1] * len(rows))
    single = all(reader.is_single for reader in readers.values())
    samples = np.full((len(rows), edges[-1]), np.nan, np.float32 if single else np.float64)
    for (name, reader), first, stop in zip(readers.items(), edges, edges[1:], strict=False):
        for row, values in zip(rows, samples[:, first:stop], strict=True):
            if name in row.samples:
                layout, readings = row.samples[name]
                reader.place(layout, readings, values)
    return samples

"""The last steps of reading any log, which need the whole recording in view."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sm_bootstrap.chain import Chain, Motors, Readings, Sensor
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError

#: A physics simulator's odometry shows this much of the main motion on the other axes.
_TREMBLE = 0.005
#: A robot on the ground leans by less than this many radians, and rises by less than this share.
_LEAN = 0.4


def tidied(chain: Chain, keep_inputs: bool = False) -> Chain:
    """Without the axes that are no inputs, and the sensors and accounts that say nothing."""
    others = [_tidy_motors(other) for other in chain.other_motors]
    chain = replace(
        chain,
        sensors=tuple(sensor for sensor in chain.sensors if _is_alive(sensor.readings)),
        other_motors=tuple(other for other in others if np.nan_to_num(other.inputs).any()),
    )
    if keep_inputs:
        return chain
    used, tilted = _used_axes(chain.steps, chain.input_names, chain.input_axes, chain.commanded)
    names = tuple(name for name, use in zip(chain.input_names, used, strict=True) if use)
    note = "The odometry's roll, pitch and height are those of a robot on the ground, and no input."
    return replace(
        chain,
        inputs=chain.inputs[:, used],
        input_names=names,
        scheduled=None if chain.scheduled is None else chain.scheduled[:, used],
        input_axes={name: axis for name, axis in chain.input_axes.items() if name in names},
        notes=(*chain.notes, *[note] * tilted),
    )


def trimmed(chain: Chain, start: float | None, end: float | None) -> Chain:
    """The rows between two times, which count from the first row and never step back."""
    if start is None and end is None:
        return chain
    elapsed, unit = np.arange(len(chain), dtype=float), "rows"
    if chain.times is not None:
        elapsed, unit = np.diff(chain.times, prepend=chain.times[0]).clip(0).cumsum(), "s"
    slack = 1e-6
    first = np.searchsorted(elapsed, (start or 0) - slack)
    stop = np.searchsorted(elapsed, np.inf if end is None else end + slack)
    if stop - first < 2:
        raise InputError(f"--start and --end leave no step of its {elapsed[-1]:.1f} {unit}")
    note = (
        f"Only {elapsed[first]:.1f} to {elapsed[stop - 1]:.1f} of {elapsed[-1]:.1f} {unit} is used."
    )
    return replace(chain.between(int(first), int(stop)), notes=(*chain.notes, note))


def on_nearest_rows(chain: Chain) -> Chain:
    """Move each reading from the row that carried it to the nearest one in that segment."""
    if chain.times is None:
        return chain
    sensors = []
    for sensor in chain.sensors:
        rows, times, values = sensor.readings
        if values.shape[1]:
            rows, edges = rows.copy(), np.searchsorted(rows, [*chain.starts, len(chain)])
            for segment, first, stop in zip(chain.segments, edges, edges[1:], strict=False):
                own = chain.times[segment]
                middles = (own[1:] + own[:-1]) / 2
                rows[first:stop] = segment.start + np.searchsorted(middles, times[first:stop])
        sensors.append(replace(sensor, readings=Readings(rows, times, values)))
    return replace(chain, sensors=tuple(sensors))


def with_scan_sensors(chain: Chain) -> Chain:
    """Add a sensor, stamped as its rows are, for each scan that has none."""
    sensors = list(chain.sensors)
    for scan in chain.scans:
        if same := next((one for one in sensors if one.channels == scan.channels), None):
            sensors[sensors.index(same)] = replace(same, kind="scan")
        else:
            blank = np.isnan(chain.samples[:, chain.columns(scan.channels)]).all(axis=1)
            rows = np.flatnonzero(~blank)
            times = rows.astype(float) if chain.times is None else chain.times[rows]
            readings = Readings(rows, times, np.empty((len(rows), 0)))
            sensors = [one for one in sensors if not set(one.channels) & set(scan.channels)]
            sensors.append(Sensor(scan.name, "scan", scan.channels, readings))
    return replace(chain, sensors=tuple(sensors))


def _is_alive(readings: Readings) -> bool:
    """Drivers fill a field that they do not measure with a constant."""
    values = readings.values
    return bool(len(values) and (not values.shape[1] or (values != values[0]).any()))


def _tidy_motors(motors: Motors) -> Motors:
    steps = np.nan_to_num(motors.inputs)
    used, _ = _used_axes(steps, motors.input_names, motors.input_axes, motors.commanded)
    names = tuple(name for name, use in zip(motors.input_names, used, strict=True) if use)
    axes = {name: axis for name, axis in motors.input_axes.items() if name in names}
    return replace(motors, input_names=names, inputs=motors.inputs[:, used], input_axes=axes)


def _used_axes(
    steps: Array, names: Sequence[str], input_axes: Mapping[str, str], commanded: bool
) -> tuple[Array, bool]:
    """Which inputs are not idle components of a body velocity, and whether tilt was left out."""
    axes = np.array([input_axes.get(name, "") for name in names], str)
    sizes = np.linalg.norm(steps, axis=0)
    # Translations compare with translations, and turns with turns.
    kinds = axes.astype("U1")
    largest = np.array([sizes[kinds == kind].max() for kind in kinds])
    used = (kinds == "") | (sizes > _TREMBLE * largest)
    lifts = np.isin(axes, ("vz", "wx", "wy"))
    tilted = bool((used & lifts).any() and not commanded and _stays_on_ground(steps, axes))
    used &= ~(lifts & tilted)
    return used if used.any() else ~used, tilted


def _stays_on_ground(steps: Array, axes: Array) -> bool:
    vx, vy, vz, wx, wy, wz = (
        steps[:, axes == axis].sum(axis=1) for axis in ("vx", "vy", "vz", "wx", "wy", "wz")
    )
    # The lean in a frame that does not turn.
    lean = ((wx + 1j * wy) * np.exp(1j * (wz.cumsum() - wz / 2))).cumsum()
    is_level = np.abs(lean - lean.mean()).max() < _LEAN
    return bool(is_level and np.abs(vz).sum() < _LEAN / 2 * np.hypot(vx, vy).sum())

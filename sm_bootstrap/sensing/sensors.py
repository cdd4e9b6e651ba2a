"""From a chain's channels to its sensors: groups of channels, each with a layout."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.chain import Chain, Scan
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.sensing.canonical import percentiles
from sm_bootstrap.sensing.grouping import Fault, find_faults, find_groups
from sm_bootstrap.sensing.layout import Shape, lay_out
from sm_bootstrap.sensing.rows import in_runs, sampled_rows, thinned, transitions
from sm_bootstrap.sensing.similarity import correlations

#: Every two channels are compared, so time and memory grow with the square of this.
MOST_CHANNELS = 4096
_MOST_ROWS = 4000


@dataclass(frozen=True, eq=False)
class Sensor:
    """Channels that belong together. Those of a line or a ring stand in their order along it."""

    channels: tuple[str, ...]
    shape: Shape
    #: A row for each channel; see ``Layout``.
    positions: Array
    #: For each channel, 1 or -1: the direction in which it follows its neighbours.
    signs: Array
    #: Set where the sensor is one channel that says nothing about the robot's pose.
    fault: Fault | None = None
    #: True where the log gave the layout, as a laser scan does.
    declared: bool = False

    def images(self, chain: Chain, rows: Array) -> Array:
        """The samples in these rows as centred percentiles that all rise together."""
        samples = chain.samples[np.ix_(rows, chain.columns(self.channels))]
        return (percentiles(samples) - 0.5) * self.signs

    def changes(self, chain: Chain, most: int) -> tuple[Array, Array, Array]:
        """Up to ``most`` pairs of rows with successive samples, and the images before and after."""
        rows = sampled_rows(chain, chain.columns(self.channels))
        pairs = thinned(transitions(chain, rows), most)
        rows, places = np.unique(pairs, return_inverse=True)
        before, after = self.images(chain, rows)[places.reshape(-1, 2).T]
        return pairs, before, after


def find_sensors(
    chain: Chain, most_rows: int = _MOST_ROWS, scans: Sequence[Scan] = ()
) -> list[Sensor]:
    """Every channel in exactly one sensor, the widest first. ``scans`` are taken at their word."""
    names = chain.channel_names
    if len(names) > MOST_CHANNELS:
        raise InputError(f"cannot lay out {len(names)} channels; the limit is {MOST_CHANNELS}")
    rows = sampled_rows(chain, np.arange(len(names)))
    # Short runs rather than single rows, since noise is told by successive samples.
    levels = percentiles(chain.samples[in_runs(rows, most_rows, 3) if len(rows) else [0]])
    correlation = correlations(levels)
    faults = find_faults(levels, correlation)

    sensors, taken = [], set(faults)
    for scan in scans:
        columns = chain.columns(scan.channels).tolist()
        if beams := [beam for beam, column in enumerate(columns) if column not in taken]:
            sensors.append(_declared(scan, np.array(beams)))
            taken.update(columns)
    for group in find_groups(levels, correlation, taken):
        if group[0] in taken and group[0] not in faults:
            continue
        layout = lay_out(levels[:, group], correlation[np.ix_(group, group)])
        channels = tuple(names[k] for k in group[layout.order])
        fault = faults.get(group[0])
        sensors.append(Sensor(channels, layout.shape, layout.positions, layout.signs, fault))
    return sorted(sensors, key=lambda sensor: -len(sensor.channels))


def _declared(scan: Scan, beams: Array) -> Sensor:
    channels, count = tuple(scan.channels[beam] for beam in beams), len(scan.channels)
    if abs(scan.angle_increment) * (count + 1) < 2 * np.pi:
        return Sensor(channels, "line", beams[:, None] / count, np.ones(len(beams)), declared=True)
    angles = scan.angle_min + scan.angle_increment * beams
    positions = np.column_stack([np.cos(angles), np.sin(angles)])
    return Sensor(channels, "ring", positions, np.ones(len(beams)), declared=True)

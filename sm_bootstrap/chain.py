"""The sensorimotor chain: what the motors did and what the sensors said, row by row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError


@dataclass(frozen=True)
class Scan:
    """Channels that are known to be the beams of a planar range scanner, in metres.

    Beam ``k`` is the channel ``channels[k]`` and points along ``angle_min + k * angle_increment``.
    """

    name: str
    channels: tuple[str, ...]
    angle_min: float
    angle_increment: float
    #: Seconds from one beam to the next; the row's time is that of the first beam.
    time_increment: float = 0.0
    #: None where the log does not say how the scanner is mounted.
    upside_down: bool | None = None


class Mount(NamedTuple):
    """The pose of a sensor's frame in ``base_link``: metres, and radians about the fixed axes."""

    x: float
    y: float
    z: float
    roll: float
    pitch: float
    yaw: float


#: What a sensor's message type says that it measures, and so what its readings hold:
#:
#: - ``pose``: ``x y z qx qy qz qw`` of its frame in some fixed frame, in metres
#: - ``position``: ``x y z`` in metres; east, north and up from a satellite fix
#: - ``orientation``: ``qx qy qz qw``, as an IMU fuses it
#: - ``gyro``, ``accelerometer``, ``magnetometer``: ``x y z`` in its own frame, as logged
#: - ``cloud``, ``depth``: the seconds since the keyframe before; this one's ``x y z`` and rotation
#:   vector in that; and the lower triangle, by rows, of the information on those six
#: - ``camera``: one for each corner that two keyframes share: the seconds between them; 1 if the
#:   lens is known; and ``x y`` in each, over ``z`` if so, and else in pixels from the centre
#: - ``steering``: the angle of a car's steering joint, where its wheels alone give the motion
#: - ``scan``, ``channels``: nothing, since its samples are the chain's own, in those rows
SensorKind = Literal[
    "scan",
    "pose",
    "position",
    "orientation",
    "gyro",
    "accelerometer",
    "magnetometer",
    "channels",
    "cloud",
    "depth",
    "camera",
    "steering",
]
#: Seconds. A camera's keyframes that are further apart are no neighbours, but a full turn apart.
LONGEST_LINK = 3.1
#: How many values one reading of each kind holds.
READING_SIZES: dict[SensorKind, int] = {
    "scan": 0,
    "channels": 0,
    "pose": 7,
    "position": 3,
    "orientation": 4,
    "gyro": 3,
    "accelerometer": 3,
    "magnetometer": 3,
    "cloud": 28,
    "depth": 28,
    "camera": 6,
    "steering": 1,
}


class Readings(NamedTuple):
    """One sensor's messages, at its own rate and in order of time."""

    #: For each, the nearest row of the chain in the same segment.
    rows: Array
    #: Its own stamp, on the clock of the chain's ``times``.
    times: Array
    #: ``(messages, values)``, all finite; see ``SensorKind``.
    values: Array


@dataclass(frozen=True, eq=False)
class Sensor:
    """What a log declares about one sensor. A channel needs none, and is then uninterpreted."""

    #: The topic. Where one message holds several kinds, the others are ``TOPIC:KIND``.
    name: str
    kind: SensorKind
    #: Its columns of the chain's ``samples``.
    channels: tuple[str, ...]
    readings: Readings
    frame: str = ""
    #: Where TF or the robot's description puts it.
    mount: Mount | None = None
    #: The user named it as a sensor, so it is believed even if it follows the motors exactly.
    vouched: bool = False
    #: Metres above the floor, where TF says where that is.
    height: float | None = None


@dataclass(frozen=True, eq=False)
class Motors:
    """Another account of what the motors did, such as the odometry beside the joint states."""

    name: str
    input_names: tuple[str, ...]
    #: Increments on the rows of the chain; NaN where unknown.
    inputs: Array
    input_axes: Mapping[str, str] = field(default_factory=dict)
    commanded: bool = False


@dataclass(frozen=True)
class Source:
    """A file or bag that a chain was read from."""

    path: str
    sha256: str


@dataclass(frozen=True, eq=False)
class Chain:
    """A recording, whether it came from live topics, a bag, a CSV file or the simulator.

    Row ``i`` holds the motor input executed since row ``i - 1`` and the sample taken after it. A
    chain is one or more segments. Nothing is known about the motion between two segments, so the
    input in the first row of each is ignored.
    """

    #: Executed increments, ``(rows, inputs)``, all finite.
    inputs: Array
    #: ``(rows, channels)``, float64 or float32. NaN is a sample not taken, +inf a beam with no
    #: return, and -inf an object too near to measure.
    samples: Array
    input_names: tuple[str, ...]
    channel_names: tuple[str, ...]
    #: Seconds, rising within each segment.
    times: Array | None = None
    #: The increments that were asked for, shaped like ``inputs``.
    scheduled: Array | None = None
    #: True where an obstacle cut the step short.
    blocked: Array | None = None
    #: The first row of each segment.
    starts: tuple[int, ...] = (0,)
    #: The level, during each step, of an input that changes what the others do, and its name.
    steering: Array | None = None
    steering_name: str | None = None
    #: The body axis that an input claims to be (``"vx"``, ``"wz"``, ...) in a Twist or Odometry.
    input_axes: Mapping[str, str] = field(default_factory=dict)
    #: True where the inputs are commands rather than feedback, so that motion may lag them.
    commanded: bool = False
    scans: tuple[Scan, ...] = ()
    sensors: tuple[Sensor, ...] = ()
    other_motors: tuple[Motors, ...] = ()
    #: The topics that the inputs came from, as ``Motors.name`` would give them.
    input_source: str = ""
    #: Sentences on what the reader chose, assumed or left out.
    notes: tuple[str, ...] = ()
    sources: tuple[Source, ...] = ()

    def __post_init__(self) -> None:
        rows = len(self.inputs)
        shapes = {
            "inputs": (rows, len(self.input_names)),
            "samples": (rows, len(self.channel_names)),
            "scheduled": (rows, len(self.input_names)),
            "times": (rows,),
            "blocked": (rows,),
            "steering": (rows,),
        }
        for name, shape in shapes.items():
            values = getattr(self, name)
            if values is not None and values.shape != shape:
                raise InputError(f"a chain's {name} must have shape {shape}, not {values.shape}")
            if values is not None and name != "samples" and not np.isfinite(values).all():
                raise InputError(f"a chain's {name} must be finite")
        if rows == 0:
            raise InputError("the log has no rows")
        if self.starts[:1] != (0,) or (np.diff([*self.starts, rows]) <= 0).any():
            raise InputError("a chain's segments must start at row 0 and follow in order")

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def segments(self) -> list[slice]:
        return [
            slice(*ends) for ends in zip(self.starts, (*self.starts[1:], len(self)), strict=True)
        ]

    @property
    def steps(self) -> Array:
        """The inputs, with zeros in the rows that start a segment."""
        steps = self.inputs.astype(float)
        steps[list(self.starts)] = 0
        return steps

    def segment_of(self, rows: Array) -> Array:
        """The number of the segment that each of some rows is in."""
        return np.searchsorted(self.starts, rows, "right") - 1

    def columns(self, channels: Sequence[str]) -> Array:
        """Where the named channels stand in ``samples``."""
        index = {name: k for k, name in enumerate(self.channel_names)}
        return np.array([index[name] for name in channels], int)

    def between(self, first: int, stop: int) -> "Chain":
        """The rows from ``first`` up to, but not including, ``stop``."""
        stop = min(stop, len(self))
        inner = (start - first for start in self.starts if first < start < stop)
        return self._cut(slice(first, stop), (0, *inner))

    def driven_by(self, motors: Motors) -> "Chain":
        """The chain with one of ``other_motors`` as its input, on the rows which that covers.

        The present input joins the other accounts, unless it needs a steering level.
        """
        known: Array = np.isfinite(motors.inputs).sum(axis=1) == len(motors.input_names)
        known[list(self.starts)] = False
        if not known.any():
            raise InputError(f"{motors.name} covers no step of the log")
        present = Motors(
            self.input_source, self.input_names, self.inputs, self.input_axes, self.commanded
        )
        others = [other for other in self.other_motors if other.name != motors.name]
        swapped = replace(
            self,
            inputs=np.where(known[:, None], motors.inputs, 0.0),
            input_names=motors.input_names,
            input_axes=motors.input_axes,
            input_source=motors.name,
            commanded=motors.commanded,
            scheduled=None,
            steering=None,
            steering_name=None,
            other_motors=(*([present] if self.steering is None else []), *others),
        )
        rows = np.flatnonzero(known | np.append(known[1:], False))
        return swapped._cut(rows, tuple(np.flatnonzero(~known[rows]).tolist()))

    def _cut(self, rows: slice | Array, starts: tuple[int, ...]) -> "Chain":
        present = (name for name in _PER_ROW if getattr(self, name) is not None)
        cut = {name: getattr(self, name)[rows] for name in present}
        renumbered = np.full(len(self), -1)
        renumbered[rows] = np.arange(len(cut["inputs"]))
        sensors = []
        for sensor in self.sensors:
            readings = sensor.readings._replace(rows=renumbered[sensor.readings.rows])
            if (kept := readings.rows >= 0).any():
                sensors.append(replace(sensor, readings=Readings(*(x[kept] for x in readings))))
        others = tuple(replace(other, inputs=other.inputs[rows]) for other in self.other_motors)
        return replace(self, starts=starts, sensors=tuple(sensors), other_motors=others, **cut)

    def with_channels(self, channels: Sequence[str]) -> "Chain":
        """The same chain with only these channels, and only the sensors that stay whole."""
        kept = set(channels)
        return replace(
            self,
            samples=self.samples[:, self.columns(channels)],
            channel_names=tuple(channels),
            scans=tuple(scan for scan in self.scans if kept.issuperset(scan.channels)),
            sensors=tuple(one for one in self.sensors if kept.issuperset(one.channels)),
        )

    def delayed(self, lag: float) -> "Chain":
        """The chain as it is if every input takes effect ``lag`` seconds after it was logged."""
        if self.times is None or lag == 0:
            return self
        inputs = self.steps
        for rows in self.segments:
            times, total = self.times[rows], inputs[rows].cumsum(axis=0)
            late = np.column_stack([np.interp(times - lag, times, column) for column in total.T])
            inputs[rows] = np.diff(late, axis=0, prepend=late[:1])
        return replace(self, inputs=inputs)


_PER_ROW = ("inputs", "samples", "times", "scheduled", "blocked", "steering")


def join(chains: Chain | Sequence[Chain]) -> Chain:
    """Several logs of one robot as the segments of one chain, matched by input and channel name."""
    if isinstance(chains, Chain):
        return chains
    if (
        not isinstance(chains, Sequence)
        or not chains
        or not all(isinstance(chain, Chain) for chain in chains)
    ):
        raise InputError("expected a log or a list of logs, as load_log gives them")
    first = chains[0]
    if len(chains) == 1:
        return first
    for chain in chains:
        ours, theirs = ((*sorted(c.input_names), c.steering_name) for c in (first, chain))
        if ours != theirs:
            names = (", ".join(filter(None, inputs)) for inputs in (ours, theirs))
            raise InputError("the logs have different inputs: {} against {}".format(*names))

    channels = tuple(dict.fromkeys(name for chain in chains for name in chain.channel_names))
    column = {name: k for k, name in enumerate(channels)}
    offsets = np.cumsum([0, *map(len, chains)]).tolist()
    precision = np.result_type(*(chain.samples for chain in chains))
    samples = np.full((offsets[-1], len(channels)), np.nan, precision)
    inputs, scheduled, blocked = [], [], []
    for chain, offset in zip(chains, offsets, strict=False):
        places = [column[name] for name in chain.channel_names]
        samples[offset : offset + len(chain), places] = chain.samples
        order = [chain.input_names.index(name) for name in first.input_names]
        inputs.append(chain.inputs[:, order])
        scheduled.append(inputs[-1] if chain.scheduled is None else chain.scheduled[:, order])
        blocked.append(np.zeros(len(chain), bool) if chain.blocked is None else chain.blocked)

    def stacked(name: str) -> Array | None:
        parts = [getattr(chain, name) for chain in chains]
        return None if any(part is None for part in parts) else np.concatenate(parts)

    return replace(
        first,
        inputs=np.concatenate(inputs),
        samples=samples,
        channel_names=channels,
        times=stacked("times"),
        scheduled=np.concatenate(scheduled),
        blocked=np.concatenate(blocked),
        starts=tuple(o + s for c, o in zip(chains, offsets, strict=False) for s in c.starts),
        steering=stacked("steering"),
        commanded=any(chain.commanded for chain in chains),
        scans=tuple(dict.fromkeys(scan for chain in chains for scan in chain.scans)),
        sensors=_joined_sensors(chains, offsets),
        other_motors=_joined_motors(chains, offsets),
        notes=tuple(dict.fromkeys(note for chain in chains for note in chain.notes)),
        sources=tuple(source for chain in chains for source in chain.sources),
    )


def _joined_sensors(chains: Sequence[Chain], offsets: list[int]) -> tuple[Sensor, ...]:
    """A sensor whose kind, channels or mount differ in a later log is another one, ``NAME#2``."""
    joined: list[Sensor] = []
    for chain, offset in zip(chains, offsets, strict=False):
        for sensor in chain.sensors:
            readings = sensor.readings._replace(rows=sensor.readings.rows + offset)
            named = [one for one in joined if one.name.partition("#")[0] == sensor.name]
            if same := next((one for one in named if _is_same(one, sensor)), None):
                both = Readings(*map(np.concatenate, zip(same.readings, readings, strict=True)))
                mount = same.mount or sensor.mount
                joined[joined.index(same)] = replace(same, readings=both, mount=mount)
            else:
                name = f"{sensor.name}#{len(named) + 1}" if named else sensor.name
                joined.append(replace(sensor, name=name, readings=readings))
    return tuple(joined)


def _is_same(one: Sensor, other: Sensor) -> bool:
    moved = one.mount and other.mount and not np.allclose(one.mount, other.mount, atol=1e-6)
    return (one.kind, one.channels) == (other.kind, other.channels) and not moved


def _joined_motors(chains: Sequence[Chain], offsets: list[int]) -> tuple[Motors, ...]:
    joined: dict[tuple[str, tuple[str, ...]], Motors] = {}
    for chain, offset in zip(chains, offsets, strict=False):
        for motors in chain.other_motors:
            key = motors.name, motors.input_names
            if key not in joined:
                unknown = np.full((offsets[-1], len(motors.input_names)), np.nan)
                joined[key] = replace(motors, inputs=unknown)
            joined[key].inputs[offset : offset + len(chain)] = motors.inputs
    return tuple(joined.values())

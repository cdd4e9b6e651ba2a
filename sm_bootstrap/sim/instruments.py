"""The sensors of an outing, and the log that they and the motors leave."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.signal import lfilter

from sm_bootstrap.chain import Chain, Mount, Readings, Scan, Sensor, SensorKind
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.sim.outing import TICK, Outing, Trip


@dataclass(frozen=True, eq=False)
class Output:
    """One sensor's samples: as named columns, and as the readings of its kind."""

    columns: dict[str, Array]
    kind: SensorKind = "channels"
    values: Array | None = None
    scan: Scan | None = None


@dataclass(frozen=True, kw_only=True)
class Instrument(ABC):
    name: str = ""
    mount: tuple[float, float, float] = (0.1, -0.04, 0.0)
    #: Seconds by which its stamps are late.
    late: float = 0.0
    #: Whether the log says what it is, as a bag does, or holds only its columns.
    declared: bool = True
    #: It is sampled in one of so many rows.
    every: int = 1

    @property
    def topic(self) -> str:
        return self.name or type(self).__name__.lower()

    @abstractmethod
    def read(self, trip: Trip, times: Array, rng: np.random.Generator) -> Output: ...


@dataclass(frozen=True, kw_only=True)
class Lidar(Instrument):
    beams: int = 180
    span: float = 2 * np.pi
    noise: float = 0.01
    #: From its first beam to its last; negative if the last is measured first.
    sweep: float = 0.0
    #: Its ranges over the true ones.
    scale: float = 1.0

    def read(self, trip: Trip, times: Array, rng: np.random.Generator) -> Output:
        shares, step = np.arange(self.beams) / (self.beams - 1), self.span / self.beams
        instants = times[:, None] + self.sweep * shares - min(self.sweep, 0)
        ranges = _ranges(trip, instants, self.mount, step * np.arange(self.beams) - self.span / 2)
        ranges = self.scale * rng.normal(ranges, self.noise)
        columns = {f"{self.topic}.{k}": beam for k, beam in enumerate(ranges.T)}
        tick = abs(self.sweep) / (self.beams - 1)
        scan = Scan(self.topic, tuple(columns), -self.span / 2, step, tick, upside_down=False)
        return Output(columns, "scan", scan=scan)


@dataclass(frozen=True, kw_only=True)
class Ring(Lidar):
    """A full circle of sensels in any order, each with a response of its own."""

    declared: bool = False

    def read(self, trip: Trip, times: Array, rng: np.random.Generator) -> Output:
        columns = super().read(trip, times, rng).columns
        order = rng.permutation(list(columns.values()))
        powers = rng.choice([-1, -0.5, 0.5, 2], len(order))
        return Output(dict(zip(columns, np.abs(order) ** powers[:, None], strict=True)))


@dataclass(frozen=True, kw_only=True)
class Sonars(Instrument):
    degrees: tuple[float, ...] = (-90, -45, 0, 45, 90, 180)
    noise: float = 0.02
    #: Each reads the nearest surface within this many degrees of its axis.
    cone: float = 0.0

    def read(self, trip: Trip, times: Array, rng: np.random.Generator) -> Output:
        rays = np.add.outer(self.degrees, np.linspace(-self.cone, self.cone, 5 if self.cone else 1))
        ranges = _ranges(trip, times[:, None, None], self.mount, np.radians(rays)).min(axis=2)
        ranges = rng.normal(ranges, self.noise).clip(max=6)
        return Output({f"{self.topic}.{k}": values for k, values in enumerate(ranges.T)})


@dataclass(frozen=True, kw_only=True)
class Beacons(Instrument):
    """The strengths of a few radio beacons, which vary smoothly with the place alone."""

    count: int = 4
    noise: float = 0.01

    def read(self, trip: Trip, times: Array, rng: np.random.Generator) -> Output:
        places, _ = trip.frames(times, self.mount)
        fields = (
            trip.world.temperature(np.column_stack([places.real, places.imag, 0 * times + k]) * 1.7)
            for k in range(1, 1 + self.count)
        )
        return Output(
            {f"{self.topic}.{k}": rng.normal(f, self.noise) for k, f in enumerate(fields)}
        )


@dataclass(frozen=True, kw_only=True)
class Tracker(Instrument):
    noise: float = 0.003

    def read(self, trip: Trip, times: Array, rng: np.random.Generator) -> Output:
        places, headings = trip.frames(times, self.mount)
        x, y, yaw = rng.normal([places.real, places.imag, headings], self.noise)
        poses = np.column_stack([x, y, np.cos(yaw), np.sin(yaw)])
        names = (f"{self.topic}.{axis}" for axis in "abc")
        columns = dict(zip(names, (x, y, np.angle(np.exp(1j * yaw))), strict=True))
        return Output(columns, "pose", SE2.as_spatial(poses))


@dataclass(frozen=True, kw_only=True)
class Receiver(Instrument):
    """Positions alone, with an error that takes ``memory`` seconds to change."""

    noise: float = 0.01
    memory: float = 10.0

    def read(self, trip: Trip, times: Array, rng: np.random.Generator) -> Output:
        places, keep = trip.frames(times, self.mount)[0], np.exp(-np.ptp(times[:2]) / self.memory)
        errors = lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=(2, len(times))))
        x, y = [places.real, places.imag] + self.noise * errors
        columns = {f"{self.topic}.a": x, f"{self.topic}.b": y}
        return Output(columns, "position", np.column_stack([x, y, 0 * x]))


@dataclass(frozen=True, kw_only=True)
class Gyro(Instrument):
    scale: float = 1.0
    bias: float = 0.002
    noise: float = 0.002

    def read(self, trip: Trip, times: Array, rng: np.random.Generator) -> Output:
        half = np.ptp(times[:2]) / 2
        before, after = (trip.frames(times + side, self.mount)[1] for side in (-half, half))
        rates = rng.normal(0, self.noise, (len(times), 3))
        rates[:, 2] += self.scale * (after - before) / (2 * half) + self.bias
        return Output({f"{self.topic}.gyro_z": rates[:, 2]}, "gyro", rates)


@dataclass(frozen=True, kw_only=True)
class Compass(Instrument):
    """A magnetometer among iron, in units of the Earth's horizontal field."""

    noise: float = 0.02

    def read(self, trip: Trip, times: Array, rng: np.random.Generator) -> Output:
        headings = trip.frames(times, self.mount)[1]
        earth = np.column_stack([np.cos(headings), -np.sin(headings), 0 * headings - 2])
        iron = np.eye(3) + rng.normal(0, 0.1, (3, 3))
        values = rng.normal(earth @ iron + rng.normal(size=3), self.noise)
        names = (f"{self.topic}.mag_{axis}" for axis in "xyz")
        return Output(dict(zip(names, values.T, strict=True)), "magnetometer", values)


@dataclass(frozen=True, kw_only=True)
class Firmware(Tracker):
    """No sensor at all: a pose that is summed from the wheels, by a matrix that may be wrong."""

    matrix: Array = field(default_factory=lambda: Outing().robot.matrix)
    noise: float = 0.0

    def read(self, trip: Trip, times: Array, rng: np.random.Generator) -> Output:
        twists = trip.wheels @ self.matrix.T
        poses = np.column_stack([SE2.fold(twists)[:, :2], twists[:, 2].cumsum()])
        return super().read(replace(trip, poses=poses), times, rng)


def record(
    outing: Outing,
    instruments: Sequence[Instrument],
    seed: int = 0,
    period: float = 0.2,
    commanded: bool = False,
) -> tuple[Chain, Trip]:
    """A log with a row in each ``period``, of the wheels' feedback or else of their commands."""
    rng = np.random.default_rng([seed, 17])
    trip, ticks = outing.drive(rng), round(period / TICK)
    totals = (trip.commands if commanded else trip.wheels).cumsum(axis=0)[::ticks]
    times, columns, scans, sensors = trip.times[::ticks], {}, [], []
    for each in instruments:
        rows = np.arange(0, len(times), each.every)
        output = each.read(trip, times[rows] - each.late, rng)
        for name, values in output.columns.items():
            columns[name] = np.full(len(times), np.nan)
            columns[name][rows] = values
        if each.declared:
            values = np.empty((len(rows), 0)) if output.values is None else output.values
            mount = Mount(*each.mount[:2], 0.2, 0.0, 0.0, each.mount[2])
            readings, names = Readings(rows, times[rows], values), tuple(output.columns)
            sensors.append(Sensor(each.topic, output.kind, names, readings, each.topic, mount))
            scans += [output.scan] if output.scan else []
    # A row's level is that of the middle of its step.
    levels = np.convolve(trip.steering, np.ones(ticks) / ticks)[: len(trip.steering) : ticks]
    chain = Chain(
        np.diff(totals, axis=0, prepend=totals[:1]),
        np.column_stack(list(columns.values())),
        outing.robot.inputs[: totals.shape[1]],
        tuple(columns),
        times,
        steering=levels if outing.steering else None,
        steering_name=outing.steering.input if outing.steering else None,
        commanded=commanded,
        scans=tuple(scans),
        sensors=tuple(sensors),
    )
    return chain, trip


def _ranges(trip: Trip, times: Array, mount: tuple[float, float, float], angles: Array) -> Array:
    places, headings = trip.frames(times, mount)
    rays = np.exp(1j * (headings + angles))
    origins, directions = (np.stack([z.real, z.imag], axis=-1) for z in (places, rays))
    return trip.world.cast(origins, directions)

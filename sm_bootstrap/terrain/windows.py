"""Cutting a log into windows of evenly spaced samples, and describing each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array, in_parallel, small_algebra
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE3
from sm_bootstrap.logs.options import Selection, listed, select
from sm_bootstrap.terrain.features import Kinds, describe, kinds

FEWEST_SAMPLES, MOST_SAMPLES = 8, 256
MOST_SERIES = 32
#: Sensors that tell where the robot is. A recogniser would learn the places of its logs by them.
_OF_PLACE = ("scan", "pose", "position", "orientation", "magnetometer")
#: A channel with up to this many periods between its samples counts as new in each.
_SLACK = 1.5
#: Windows that are described at once, and the most samples of a segment.
_BATCH, _LONGEST = 512, 20_000_000


@dataclass(frozen=True, eq=False)
class Windows:
    """How logs are read. The series are the rates of ``inputs``, and then ``channels``."""

    inputs: tuple[str, ...]
    channels: tuple[str, ...]
    #: The length of a window, and the time from one of its samples to the next.
    seconds: float
    period: float
    #: The usual seconds between the samples of each channel.
    intervals: Array
    #: What is taken from each series, and what it is then divided by.
    offsets: Array
    scales: Array

    @classmethod
    def suiting(cls, logs: Sequence[Chain], seconds: float, channels: Selection) -> "Windows":
        """By default with every channel that senses the body."""
        if isinstance(seconds, bool) or not isinstance(seconds, Real) or not 0 < seconds < math.inf:
            raise InputError(f"the window must be a positive number of seconds, not {seconds!r}")
        inputs = tuple(dict.fromkeys(name for log in logs for name in log.input_names))
        if channels:
            names = tuple(select(channels, logs[0].channel_names, "channel"))
        else:
            names = tuple(dict.fromkeys(name for log in logs for name in _body_channels(log)))
        if not names or len(inputs) + len(names) > MOST_SERIES:
            raise InputError(
                f"terrain is told from body sensors, at most {MOST_SERIES - len(inputs)} channels "
                f"of them, and the log has {len(names)}; name them with --sensors"
            )
        for log in logs:
            _check(log, inputs, names, seconds)
        intervals = np.nanmin([_intervals(log, names) for log in logs], axis=0)
        if np.isinf(intervals).any():
            raise InputError(f"{names[intervals.argmax()]} has fewer than two samples in a row")
        finest = float(intervals.min())
        if round(seconds / finest) < FEWEST_SAMPLES:
            raise InputError(
                f"a window of {seconds:g} s holds fewer than {FEWEST_SAMPLES} samples; "
                f"make it {FEWEST_SAMPLES * finest:.3g} s or more"
            )
        period = finest * math.ceil(round(seconds / finest) / MOST_SAMPLES)
        count = len(inputs) + len(names)
        raw = cls(inputs, names, float(seconds), period, intervals, np.zeros(count), np.ones(count))
        series = np.vstack([raw._series(log, rows)[0] for log in logs for rows in log.segments])
        offsets = np.r_[np.zeros(len(inputs)), series.mean(axis=0)[len(inputs) :]]
        scales = np.sqrt(np.mean((series - offsets) ** 2, axis=0))
        return replace(raw, offsets=offsets, scales=np.where(scales > 1e-12, scales, 1.0))

    @property
    def samples(self) -> int:
        return round(self.seconds / self.period)

    def check(self, log: Chain) -> None:
        """Refuse a log that cannot be read like those that were learned from."""
        _check(log, self.inputs, self.channels, self.seconds)
        intervals = _intervals(log, self.channels)
        slower = intervals / np.maximum(self.intervals, self.period)
        if slower[k := slower.argmax()] > _SLACK:
            raise InputError(
                f"{title(log)} has {1 / intervals[k]:.3g} samples of {self.channels[k]} a second, "
                f"and the grounds are learned at {1 / self.intervals[k]:.3g}"
            )

    def every(self, log: Chain, hop: float) -> Array:
        """Rows that end a window, about ``hop`` seconds apart."""
        ends = []
        for rows in log.segments:
            late = times_of(log)[rows] - times_of(log)[rows.start] - self.seconds + self.period / 2
            ticks = np.where(late >= 0, late // hop, -1)
            ends.append(rows.start + np.flatnonzero(np.diff(ticks, prepend=-1)))
        return np.concatenate(ends)

    def features(self, log: Chain, rows: Array) -> tuple[Array, Array]:
        """Which of some rising rows end a window with no silent channel, and their features."""
        batches, whole = [], np.zeros(len(rows), bool)
        for segment in log.segments:
            inside = slice(*np.searchsorted(rows, [segment.start, segment.stop]))
            if inside.start == inside.stop:
                continue
            series, ticks, heard = self._series(log, segment)
            ends = ticks[rows[inside] - segment.start]
            whole[inside] = kept = (ends >= self.samples) & heard[ends]
            if kept.any():
                scaled = ((series - self.offsets) / self.scales).clip(-1e4, 1e4).astype(np.float32)
                views = sliding_window_view(scaled, self.samples, axis=0)
                starts = ends[kept] + 1 - self.samples
                batches += [(views, starts[k : k + _BATCH]) for k in range(0, len(starts), _BATCH)]
        with small_algebra():
            parts = in_parallel(lambda batch: self._describe(batch[0][batch[1]]), batches)
        return whole, np.vstack(parts) if parts else np.empty((0, len(self.kinds.felt)), np.float32)

    @property
    def kinds(self) -> Kinds:
        return kinds(len(self.inputs), self.fast, self.samples)

    @property
    def fast(self) -> Array:
        """Which series are channels that are new in every sample."""
        return np.r_[np.zeros(len(self.inputs), bool), self.intervals <= _SLACK * self.period]

    def _describe(self, windows: Array) -> Array:
        return describe(windows, len(self.inputs), self.fast)

    def _series(self, log: Chain, rows: slice) -> tuple[Array, Array, Array]:
        """A segment on an even clock, each row's tick, and where no channel has fallen silent."""
        times = times_of(log)[rows] - times_of(log)[rows.start]
        if times[-1] > _LONGEST * self.period:
            raise InputError(
                f"{title(log)} is too long: it may last {_LONGEST * self.period:.0f} s"
            )
        ticks = np.round(times / self.period).astype(int)
        clock = np.arange(ticks[-1] + 1)
        totals = steps_of(log, self.inputs)[rows].cumsum(axis=0)
        driven = (np.interp(clock * self.period, times, total) for total in totals.T)
        columns = [np.diff(total, prepend=total[0]) / self.period for total in driven]
        heard = np.ones(len(clock), bool)
        for channel, interval in zip(self.channels, self.intervals, strict=True):
            stamps, values = readings_of(log, channel, rows)
            at = np.round((stamps - times_of(log)[rows.start]) / self.period).astype(int)
            taken = (at >= 0) & (at < len(clock))
            counts = np.bincount(at[taken], minlength=len(clock))
            means = np.bincount(at[taken], values[taken], len(clock)) / counts.clip(1)
            latest = np.maximum.accumulate(np.where(counts, clock, -1))
            columns.append(means[np.where(latest < 0, np.argmax(counts > 0), latest)])
            patience = max(self.seconds / 2, 3 * interval) / self.period
            heard &= (latest >= 0) & (clock - latest <= patience)
        return np.column_stack(columns), ticks, heard


def title(log: Chain) -> str:
    """How a message names a log."""
    return log.sources[0].path if log.sources else "the log"


def times_of(log: Chain) -> Array:
    if log.times is None:
        raise InputError(f"{title(log)} has no times, which windows of seconds need")
    return log.times


def steps_of(log: Chain, inputs: Sequence[str]) -> Array:
    """Some inputs by name. A log lacks the axes of a Twist that were never driven."""
    held = dict(zip(log.input_names, log.steps.T, strict=True))
    return np.column_stack([held.get(name, np.zeros(len(log))) for name in inputs])


def readings_of(log: Chain, channel: str, rows: slice) -> tuple[Array, Array]:
    """The times and values of a channel in some rows. An IMU may be far quicker than the rows."""
    for sensor in log.sensors:
        if sensor.kind in ("gyro", "accelerometer") and channel in sensor.channels:
            at, times, values = sensor.readings
            if len(sensor.channels) == values.shape[1]:
                inside = (at >= rows.start) & (at < rows.stop)
                return times[inside], values[inside, sensor.channels.index(channel)]
    values = log.samples[rows, log.channel_names.index(channel)]
    return times_of(log)[rows][np.isfinite(values)], values[np.isfinite(values)]


def _body_channels(log: Chain) -> list[str]:
    placed = {
        name for sensor in log.sensors if sensor.kind in _OF_PLACE for name in sensor.channels
    }
    placed.update(name for scan in log.scans for name in scan.channels)
    # A channel that never changes could only tell the logs apart, not the grounds.
    values = np.where(np.isfinite(log.samples), log.samples, np.nan)
    live = np.flatnonzero(np.fmax.reduce(values) > np.fmin.reduce(values))
    return [log.channel_names[k] for k in live if log.channel_names[k] not in placed]


def _check(log: Chain, inputs: Sequence[str], channels: Sequence[str], seconds: float) -> None:
    if not isinstance(log, Chain):
        raise InputError("expected one log, as load_log gives it")
    for what, needed, held in (
        ("input", [n for n in inputs if not (log.input_axes and n in SE3.axes)], log.input_names),
        ("channel", channels, log.channel_names),
    ):
        if missing := [name for name in needed if name not in held]:
            raise InputError(f"{title(log)} has no {what} {listed(missing)}; it has {listed(held)}")
    longest = max(times_of(log)[rows.stop - 1] - times_of(log)[rows.start] for rows in log.segments)
    if longest < seconds * (1 - 1e-6):
        raise InputError(
            f"the window of {seconds:g} s is longer than {title(log)}, "
            f"which runs for {longest:.3g} s without a gap"
        )


def _intervals(log: Chain, channels: Sequence[str]) -> Array:
    """The usual seconds between each channel's samples, taken over a few since they may bunch."""
    intervals = []
    for channel in channels:
        times = max((readings_of(log, channel, rows)[0] for rows in log.segments), key=len)
        few = min(10, len(times) - 1)
        intervals.append(np.median(times[few:] - times[:-few]) / few if few > 0 else np.inf)
    return np.array(intervals)

"""A log's motor inputs on one clock, in units that do not depend on the robot."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from sm_bootstrap.bootstrap.actuator import Steering, as_one_wheel
from sm_bootstrap.bootstrap.swerve import rigid_part
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.mapping.predictive.driving import driven_combinations

#: Errors are summed over so many stretches of equal travel, which all sensors share.
BLOCKS = 48
#: Longer than any time offset, so that no input reaches from one segment into another.
_PAUSE = 100.0
#: Rows this many seconds apart are whole steps, within which nothing can be timed.
_WHOLE_STEPS = 0.75


class Timeline:
    """A *step* is the motion of a typical second of driving, or of a row if that takes longer."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        steps = _without_jitter(chain.steps)
        self.steps = steps if chain.steering is None else as_one_wheel(steps)
        self.times = np.arange(len(chain), dtype=float) if chain.times is None else chain.times
        #: Seconds since the row before; zero at the start of a segment.
        self.durations = np.diff(self.times, prepend=self.times[0]).clip(1e-6)
        self.durations[list(chain.starts)] = 0
        self.clock = np.where(self.durations > 0, self.durations, _PAUSE).cumsum()
        self.period = float(np.median(self.durations)) or 1.0
        #: Whether the motion between two rows is known well enough to time a sensor against it.
        self.timed = chain.times is not None and (self.period < _WHOLE_STEPS or chain.commanded)
        #: A first guess, which fixes the units.
        self.steering = None if chain.steering is None else self.steerings[0]
        columns = self.expanded(self.steps, self.steering)
        #: Its columns are the inputs of one step in each way that the robot was driven, and
        #: ``effort`` is the way back.
        self.driven = rigid_part(chain.input_names, driven_combinations(columns))
        self.driven = self.driven * self._step(columns @ np.linalg.pinv(self.driven).T)
        self.effort = np.linalg.pinv(self.driven)
        #: The inputs in steps, ``(rows, rank)``, and the steps that were driven up to each row.
        self.inputs = columns @ self.effort.T
        self.travel = np.linalg.norm(self.inputs, axis=1).cumsum()

    @property
    def rank(self) -> int:
        return len(self.effort)

    @property
    def names(self) -> tuple[str, ...]:
        """Of the matrix' columns."""
        inputs = self.chain.input_names
        return self.steering.columns(inputs) if self.steering else inputs

    @cached_property
    def steerings(self) -> list[Steering]:
        """Guesses of which one is near enough for a fit to start from."""
        name = str(self.chain.steering_name)
        reach = float(np.abs(np.asarray(self.chain.steering)).max()) or 1.0
        gain = 1.0 if 0.1 < reach < 1 else 0.5 / reach  # Such a level is likely to be in radians.
        tricycles = (Steering(name, "steered wheel", lock / reach, 0.0) for lock in (1.0, 1.5))
        return [Steering(name, "fixed axle", gain, 0.0), *tricycles]

    def expanded(self, steps: Array, steering: Steering | None) -> Array:
        """The columns of a steered robot, scaled so that its gain does not change slight turns."""
        if steering is None:
            return steps
        return steering.expand(steps, np.asarray(self.chain.steering)) * self.units(steering)

    def units(self, steering: Steering | None) -> Array:
        """The factors that ``expanded`` applies."""
        if steering is None:
            return np.ones(self.steps.shape[1])
        return np.repeat([1, self.steerings[0].gain / steering.gain], self.steps.shape[1])

    @cached_property
    def regressors(self) -> Array:
        """Columns in which the motion is nearly linear, whatever the steering turns out to be."""
        if self.steering is None:
            return self.inputs
        level = np.asarray(self.chain.steering)[:, None]
        level = level / (np.abs(level).max() or 1)
        columns = np.hstack([self.steps * level**power for power in range(4)])
        white = columns @ np.linalg.pinv(driven_combinations(columns)).T
        return white * np.linalg.norm(self.inputs) / np.linalg.norm(white)

    def on_clock(self, rows: Array, stamps: Array) -> Array:
        """Stamps in the log's own time, each near a row, as times on the one clock."""
        return self.clock[rows] + stamps - self.times[rows]

    def logged_time(self, times: Array) -> Array:
        return np.interp(times, self.clock, self.times)

    def travel_at(self, times: Array) -> Array:
        return np.interp(times, self.clock, self.travel)

    def block_of(self, times: Array) -> Array:
        return (self.travel_at(times) / self.travel[-1] * BLOCKS).astype(int).clip(0, BLOCKS - 1)

    def segment_at(self, times: Array) -> Array:
        """The segment that each time falls into; -1 where the motion is unknown."""
        edges = [(self.clock[s.start] - 1e-6, self.clock[s.stop - 1] + 1e-6) for s in self.segments]
        place = np.searchsorted(np.ravel(edges), times)
        return np.where(place % 2, place // 2, -1)

    @property
    def segments(self) -> list[slice]:
        return self.chain.segments

    def totals(self, steps: Array) -> "Totals":
        return Totals(self, steps)

    def as_chain(self, inputs: Array, channels: list[str]) -> Chain:
        """The log with other inputs, one row for each of its own, and only some channels."""
        chain = self.chain
        chain = (
            chain if len(channels) == len(chain.channel_names) else chain.with_channels(channels)
        )
        scheduled = None
        if chain.scheduled is not None and self.steering is None:
            scheduled = inputs + (chain.scheduled - chain.inputs) @ self.effort.T
        names = tuple(map(str, range(inputs.shape[1])))
        return replace(chain, inputs=inputs, input_names=names, scheduled=scheduled)

    def _step(self, white: Array) -> float:
        """The length of a typical second's motion, where typical is by travel and not by time."""
        seconds = np.flatnonzero(np.diff(self.clock // max(self.period, 1.0), prepend=-1))
        sizes = np.sort(np.add.reduceat(np.linalg.norm(white, axis=1), seconds))
        return float(sizes[np.searchsorted(sizes.cumsum(), sizes.sum() / 2)])


def _without_jitter(steps: Array) -> Array:
    """An encoder that only flickers between neighbouring counts never moved."""
    largest = np.abs(steps).max(axis=0, initial=0)
    flickers = np.ptp(steps.cumsum(axis=0), axis=0) < 2.5 * largest
    return np.where(
        flickers & (largest < 0.02 * largest.max(initial=0)) & (len(steps) > 50), 0, steps
    )


class Totals:
    """The running sums of some per-row increments, as smooth functions of time."""

    def __init__(self, timeline: Timeline, steps: Array) -> None:
        self._clock = clock = np.r_[timeline.clock, timeline.clock[-1] + _PAUSE]
        self.steps = np.vstack([steps, 0 * steps[:1]])
        self.sums = self.steps.cumsum(axis=0)
        seconds = np.r_[timeline.durations, 0]
        around = (seconds + np.r_[seconds[1:], 0]).clip(1e-6)[:, None]
        rates = (self.steps + np.vstack([self.steps[1:], 0 * steps[:1]])) / around
        # A cubic Hermite spline, by how far its slopes at each end depart from the chord.
        self._bends = [
            ends * seconds[1:, None] - self.steps[1:] for ends in (rates[:-1], rates[1:])
        ]
        if timeline.chain.commanded and timeline.period >= _WHOLE_STEPS:
            self._bends = [0 * bend for bend in self._bends]  # Each command holds for its row.
        self._gaps = np.diff(clock)

    def since_row(self, times: Array) -> tuple[Array, Array]:
        """For each time the row before it, and the sum from that row on."""
        rows = (np.searchsorted(self._clock, times, "right") - 1).clip(0, len(self._gaps) - 1)
        s = ((times - self._clock[rows]) / self._gaps[rows]).clip(0, 1)[..., None]
        bend = (1 - s) * self._bends[0][rows] - s * self._bends[1][rows]
        return rows, s * (self.steps[rows + 1] + (1 - s) * bend)

    def at(self, times: Array) -> Array:
        rows, rest = self.since_row(times)
        return self.sums[rows] + rest

    def rates(self, times: Array, over: float = 0.1) -> Array:
        return (self.at(times + over / 2) - self.at(times - over / 2)) / over

"""Relative motion: a sensor's own account of how it moved and turned, or only turned.

With the sensor at ``mount`` on the body, its pose at one stamp as seen from another is

    mount^-1 * path(a - offset)^-1 * path(b - offset) * mount

as in Censi, Franchi, Marchionni and Oriolo, "Simultaneous calibration of odometry and sensor
parameters for mobile robots" (2013), here for any drive.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from sm_bootstrap.calibration.motion import seen_from
from sm_bootstrap.calibration.problem import Device, Parameter, Problem
from sm_bootstrap.calibration.terms.residuals import Residuals, Spans
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array


@dataclass(frozen=True, eq=False)
class Track:
    """A sensor's poses in any fixed frame. This is all that a new sensor has to supply."""

    #: On the timeline's clock.
    stamps: Array
    #: Radians, without wraps.
    headings: Array
    #: Complex; None for a sensor that only turns.
    places: Array | None = None
    #: True for each sample that is not tied to the one before.
    breaks: Array | None = None
    #: ``(2, samples, 3, 3)``: the covariance of each pose as seen from the one before, as a matcher
    #: claims it, and in the directions that it leaves open.
    doubts: Array | None = None
    #: Unknown multiples of these ``(samples, n)`` series are in the headings, each with its spread.
    deviations: Mapping[str, tuple[Array, float]] = field(default_factory=dict)
    #: ``(n, 2)``: stamps between which the samples could not be matched.
    lost: Array = field(default_factory=lambda: np.empty((0, 2)))
    #: ``(samples, n)``: what it saw, from above in its own frame; complex or NaN. Only for drawing.
    points: Array | None = None

    @classmethod
    def chained(cls, stamps: Array, links: Array, **more: Array) -> "Track":
        """From each pose ``x y yaw`` as seen from the one before."""
        headings = links[:, 2].cumsum()
        shifts = (links[:, 0] + 1j * links[:, 1]) * np.exp(1j * (headings - links[:, 2]))
        return cls(stamps, headings, shifts.cumsum(), **more)  # type: ignore[arg-type]

    def runs(self, timeline: Timeline, offset: float) -> Array:
        """A number that samples share if they can be compared; -1 where the motion is unknown."""
        segments = timeline.segment_at(self.stamps - offset)
        breaks = 0 if self.breaks is None else self.breaks.cumsum()
        return np.where(segments < 0, -1, segments + breaks)

    def between(self, first: Array, second: Array) -> Array:
        places = np.zeros(len(self.stamps)) if self.places is None else self.places
        return seen_from(places[first], self.headings[first], places[second], self.headings[second])


@dataclass(frozen=True, eq=False)
class RelativeMotion(Residuals):
    #: Each series' change over each span, and its spread.
    deviations: Mapping[str, tuple[Array, float]]
    track: Track

    @classmethod
    def of(
        cls, device: Device, track: Track, timeline: Timeline, guess: Array, offset: float
    ) -> "RelativeMotion":
        times = track.stamps - offset
        travel = timeline.travel_at(times)
        spans = Spans.over(travel, track.runs(timeline, offset))
        first, second = spans.ends.T
        measured = track.between(first, second)
        deviations = {
            name: (series[second] - series[first], spread)
            for name, (series, spread) in track.deviations.items()
        }

        def each(*variances: float) -> Array:
            return np.diag(variances) * np.ones((len(first), 1, 1))

        def summed(links: Array) -> Array:
            return _summed(track, links, first, second)

        rates = timeline.totals(guess).rates(times, max(timeline.period, 0.1))
        noises = [
            each(0, 0, 1)
            + _outer(np.column_stack([-measured[:, 1], measured[:, 0], 1 + 0 * first])),
            _timing(measured, rates[first], rates[second]),
            summed(np.diff(travel, prepend=travel[0])[:, None, None] * np.diag([0.0, 0, 1])),
        ]
        if track.places is None:
            noises.append(each(0, 0, 1) * (times[second] - times[first])[:, None, None])
        else:
            noises += [each(1, 1, 0), _outer(measured * [1, 1, 0])]
        fixed = each(0, 0, 0)
        if track.doubts is not None:
            noises.append(summed(track.doubts[0]))
            fixed = summed(track.doubts[1])
        used = slice(2 if track.places is None else 0, 3)
        stacked = np.ascontiguousarray(np.array(noises)[..., used, used])
        return cls(
            *(device, guess, offset, track.stamps, spans, measured[:, used]),
            *(stacked, fixed[:, used, used], deviations, track),
            lost=track.lost,
        )

    def parameters(self) -> dict[str, Parameter]:
        return {
            name: Parameter.near(0, spread, changes.shape[1], yields=True)
            for name, (changes, spread) in self.deviations.items()
        }

    def errors(self, problem: Problem) -> Array:
        own, (first, second) = problem.own(self.device.name), self.spans.ends.T
        path = problem.path(float(own["turn_scale"][0]))
        places, headings = path.at(problem.true_times(self.device.name, self.stamps))
        turns = self.hand * (headings[second] - headings[first])
        for name, (changes, _) in self.deviations.items():
            turns = turns + changes @ own[name]
        if self.measured.shape[1] == 1:
            return self.measured - turns[:, None]
        facing = np.exp(1j * headings)
        places = places + facing * complex(*own["place"])
        shifts = (places[second] - places[first]) / facing[first]
        shifts = shifts * own["length_scale"] * np.exp(-1j * own["yaw"])
        return self.measured - np.column_stack([shifts.real, self.hand * shifts.imag, turns])


def _outer(vectors: Array) -> Array:
    return vectors[:, :, None] * vectors[:, None]


def _timing(poses: Array, first: Array, second: Array) -> Array:
    """The covariance of relative poses per square second of error in a stamp, at these speeds."""
    (x, y, yaw), (ax, ay, a_turn), (bx, by, b_turn) = poses.T, first.T, second.T
    late = (bx + 1j * by) * np.exp(1j * yaw)
    early = np.column_stack([y * a_turn - ax, -x * a_turn - ay, -a_turn])
    return _outer(early) + _outer(np.column_stack([late.real, late.imag, b_turn]))


def _summed(track: Track, links: Array, first: Array, second: Array) -> Array:
    """The covariance of each relative pose, from those of the links between its samples."""
    places = np.zeros(len(links), complex) if track.places is None else track.places
    places = places - places.mean()

    def to_world(headings: Array, ends: Array) -> Array:
        """Takes an error at a place, in axes of that heading, to a twist about the origin."""
        cos, sin, zero = np.cos(headings), np.sin(headings), 0 * headings
        rows = [[cos, -sin, ends.imag], [sin, cos, -ends.real], [zero, zero, zero + 1]]
        return np.moveaxis(np.array(rows), 2, 0)

    out = to_world(np.roll(track.headings, 1), places)
    totals = (out @ links @ out.swapaxes(1, 2)).cumsum(axis=0)
    back = np.linalg.inv(to_world(track.headings[first], places[second]))
    values, vectors = np.linalg.eigh(back @ (totals[second] - totals[first]) @ back.swapaxes(1, 2))
    return vectors * values.clip(0)[:, None] @ vectors.swapaxes(1, 2)

"""Positions without a heading: a satellite receiver, a beacon or one marker.

Three samples make two chords. The first one's length and the bend from it to the second do not
depend on where the robot was or how it faced, so a span needs no start pose.
"""

from dataclasses import dataclass

import numpy as np

from sm_bootstrap.calibration.motion import wrapped
from sm_bootstrap.calibration.problem import Device, Parameter, Problem
from sm_bootstrap.calibration.terms.residuals import Residuals, Spans
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array


@dataclass(frozen=True, eq=False)
class Position(Residuals):
    #: ``(2, spans)``, complex.
    chords: Array
    #: Of each sample.
    places: Array
    #: The noise across each first chord, which makes it look longer.
    blur: Array | float = 0.0

    @classmethod
    def of(
        cls,
        device: Device,
        stamps: Array,
        places: Array,
        timeline: Timeline,
        guess: Array,
        offset: float,
    ) -> "Position":
        times = stamps - offset
        spans = Spans.over(timeline.travel_at(times), timeline.segment_at(times), legs=2)
        chords = np.diff(places[spans.ends.T], axis=0)
        squares = np.abs(chords) ** 2
        squares = squares + 1e-6 * squares.mean() + 1e-300
        one, zero = np.ones(len(spans.ends)), np.zeros(len(spans.ends))
        # Each chord's ends, the wheels' slip in length, and their slip in heading.
        variances = [(one, (1 / squares).sum(axis=0)), (one, zero), (zero, one)]
        noises = np.array(variances).swapaxes(1, 2)[..., None] * np.eye(2)
        return cls(
            device,
            guess,
            offset,
            stamps,
            spans,
            _shape(chords),
            noises,
            0 * noises[0],
            chords,
            places,
        )

    def parameters(self) -> dict[str, Parameter]:
        """Two channels of unknown units may be stretched and sheared against each other."""
        return {} if self.device.length_floor else {"stretch": Parameter.free([0, 0], 0.3)}

    def errors(self, problem: Problem) -> Array:
        own = problem.own(self.device.name)
        places, headings = problem.path().at(problem.true_times(self.device.name, self.stamps))
        places = own["length_scale"] * (places + np.exp(1j * headings) * complex(*own["place"]))
        predicted = _shape(np.diff(places[self.spans.ends.T], axis=0)) * [1, self.hand]
        predicted[:, 0] = np.hypot(predicted[:, 0], self.blur)
        measured = _shape(self.unstretched(self.chords, own)) if "stretch" in own else self.measured
        errors = measured - predicted
        errors[:, 1] = wrapped(errors[:, 1])
        return errors

    @staticmethod
    def unstretched(places: Array, own: dict[str, Array]) -> Array:
        """They keep their area, or shrinking them would shrink the errors."""
        stretch = complex(*own.get("stretch", (0, 0)))
        size = abs(stretch)
        return np.cosh(size) * places + stretch * np.sinh(size) / (size or 1) * places.conj()


def _shape(chords: Array) -> Array:
    return np.column_stack([np.abs(chords[0]), np.angle(chords[1] * chords[0].conj())])

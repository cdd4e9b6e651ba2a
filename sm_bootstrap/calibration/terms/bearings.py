"""Motion as one camera sees it: its turns, the way that it went, and by a floor how far."""

from dataclasses import dataclass

import numpy as np

from sm_bootstrap.calibration.problem import Parameter, Problem
from sm_bootstrap.calibration.terms.relative import RelativeMotion, Track
from sm_bootstrap.calibration.terms.residuals import Residuals
from sm_bootstrap.common import Array


@dataclass(frozen=True, eq=False)
class Bearings(Residuals):
    """A span's errors: the means of its links' errors in direction and length; and its turn's."""

    #: For each sample, the shift from the one before and in its axes, as a complex number.
    shifts: Array
    #: ``(samples, n)``: the precision of its angle and, given a floor, of its log length.
    precisions: Array
    #: Its headings.
    track: Track

    @classmethod
    def beside(
        cls, turns: RelativeMotion, ends: Array, shifts: Array, precisions: Array
    ) -> "Bearings":
        """``turns`` is the term of the headings alone. The links end at its samples ``ends``."""
        shifts, precisions = (_placed(ends, values) for values in (shifts, precisions))
        sums, size = _over(turns.spans.ends, precisions), precisions.shape[1] + 1
        noises = np.zeros((len(turns.noises) + 2 * (size - 1), len(sums), size, size))
        noises[: len(turns.noises), :, -1:, -1:] = turns.noises
        fixed = np.zeros(noises.shape[1:])
        for k, total in enumerate(sums.T):
            noises[-1 - 2 * k, :, k, k] = (total > 0) / (total + 1e-9)
            noises[-2 - 2 * k, :, k, k] = total > 0
            fixed[:, k, k] = total <= 0
        measured = np.column_stack([0 * sums, turns.measured])
        return cls(
            *(turns.device, turns.guess, turns.offset, turns.stamps, turns.spans),
            *(measured, noises, fixed, shifts, precisions),
            track=turns.track,
        )

    def parameters(self) -> dict[str, Parameter]:
        return {}

    def errors(self, problem: Problem) -> Array:
        own, ends = problem.own(self.device.name), self.spans.ends
        places, headings = problem.path().at(problem.true_times(self.device.name, self.stamps))
        facing = np.exp(1j * headings)
        places = places + facing * complex(*own["place"])
        told = np.diff(places, prepend=places[0]) / np.roll(facing, 1)
        told = told * own["length_scale"] * np.exp(-1j * own["yaw"])
        # Both are bounded, so that one wrong link does not spoil a long span.
        off = np.log((self.shifts + 1e-12) / (told.real + 1j * self.hand * told.imag + 1e-12))
        misses = np.column_stack([np.sin(off.imag), np.tanh(off.real)])[
            :, : self.precisions.shape[1]
        ]
        means = _over(ends, misses * self.precisions) / (_over(ends, self.precisions) + 1e-9)
        turns = self.hand * own["turn_scale"] * np.diff(headings[ends])[:, 0]
        return np.column_stack([means, self.measured[:, -1] - turns])

    def drift(self, problem: Problem) -> Array:
        return np.array([np.nan, super().drift(problem)[1]])

    def _sizes_of(self, motions: Array) -> Array:
        return super()._sizes_of(motions * np.eye(motions.shape[1])[-1])


def _placed(ends: Array, values: Array) -> Array:
    placed = np.zeros((ends[-1] + 1, *values.shape[1:]), values.dtype)
    placed[ends] = values
    return placed


def _over(ends: Array, values: Array) -> Array:
    """The sums over the links of each span."""
    totals = values.cumsum(axis=0)
    return totals[ends[:, 1]] - totals[ends[:, 0]]

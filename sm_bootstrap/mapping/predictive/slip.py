"""The predictive conflict with the chain free to bend.

On a long drive, hundreds of samples share the error of one loop, and the plain conflict takes them
for hundreds of witnesses. Here each stretch of the chain may slip by a twist of its own, at a price
set by the drift. A loop then counts once, and the error bars include the drift.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.mapping.predictive.course import Course
from sm_bootstrap.mapping.predictive.keyframes import Keyframes
from sm_bootstrap.mapping.predictive.likelihood import Predictive, Score, Tuning

#: A slip is carried by one more input, so faint that it adds nothing to the travel.
_FAINT = 1e-6


@dataclass(frozen=True, eq=False)
class Slipping:
    """Its matrices have one more column for each stretch: the slip per keyframe."""

    keyframes: Keyframes
    stretches: int
    #: The variance that dead reckoning gains per keyframe.
    drift: float

    @cached_property
    def _plain(self) -> Predictive:
        course, travel = self.keyframes.course, self.keyframes.travel
        stretch = np.minimum(travel / travel[-1] * self.stretches, self.stretches - 1).astype(int)
        extra = np.eye(self.stretches)[stretch] * np.diff(travel, prepend=0)[:, None] * _FAINT
        wider = Course(np.hstack([course.steps, extra]), course.parents)
        return Predictive(replace(self.keyframes, course=wider))

    def score(self, matrix: Array, axes: Array, tuning: Tuning) -> Score:
        slips = np.arange(matrix.shape[1]) >= self.keyframes.rank
        units = np.where(slips, 1 / _FAINT, 1.0) * np.ones((6, 1))
        units[:3] *= np.sqrt(self.keyframes.rank / matrix.shape[1])  # Slips have no part in a step.
        plain = self._plain.score(matrix * units, axes, tuning)
        scale, entries = units[axes].ravel(), matrix[axes].ravel()
        price = (
            np.tile(slips, len(axes)) * self.keyframes.travel[-1] / (self.stretches * self.drift)
        )
        price *= np.square(scale * _FAINT)
        return Score(
            np.r_[plain.losses, price @ entries**2 / 2],
            np.vstack([plain.slopes * scale, price * entries]),
            plain.curvature * np.outer(scale, scale) + np.diag(price),
            plain.retuned,
        )

"""The published features of an epoch of walking, and its value. See ``gaits`` for the source."""

from typing import NamedTuple

import numpy as np

from sm_bootstrap.common import Array


class Senses(NamedTuple):
    """The numbers of some channels. The accelerometer's last is the one that points up."""

    knees: list[int]
    feet: list[int]
    accelerometer: list[int]

    def features(self, epoch: Array) -> Array:
        """Ten numbers from the second stride of ``(samples, channels)``, which has settled."""
        knees, feet, accelerations = (epoch[len(epoch) // 2 :, own] for own in self)
        legs = np.ptp(knees, axis=0), knees.std(axis=0), feet.mean(axis=0), feet.std(axis=0)
        return np.r_[
            [own.sum() for own in legs], accelerations.mean(axis=0), accelerations.std(axis=0)
        ]

    def tumbled(self, epoch: Array) -> bool:
        """Whether for a quarter of an epoch under a third of gravity was along its vertical."""
        quarters = np.array_split(epoch[:, self.accelerometer], 4)
        gravities = np.array([np.median(quarter, axis=0) for quarter in quarters])
        return bool((gravities[:, -1] < np.linalg.norm(gravities, axis=1) / 3).any())

    def regularity(self, epoch: Array) -> float:
        """The correlation of the knees in the two strides, or 0 if it is negative."""
        first, second = (
            (stride - stride.mean(axis=0)).ravel() for stride in np.split(epoch[:, self.knees], 2)
        )
        return max(
            float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12)), 0
        )

    def value(self, epoch: Array, speed: float) -> float:
        """From -1.5 to 0, given a speed from 0 to 1.

        The paper puts the weights on regularity and speed, which would reward their lack.
        """
        return -self.tumbled(epoch) - 0.4 * (1 - self.regularity(epoch)) - 0.1 * (1 - speed)

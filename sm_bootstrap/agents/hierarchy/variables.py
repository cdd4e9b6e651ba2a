"""Local state variables: the local minima of a ring of channels, tracked from step to step."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.common import Array

#: A minimum is the lowest value within this angle, and is followed over a jump of up to this one.
_WINDOW, _JUMP = 0.6, 0.55
#: A denser ring is pooled to about this many sectors, which also hides its noise and dropouts.
_SECTORS = 32


class Variable(NamedTuple):
    value: float
    #: Where on the ring it lies. This is the context in which an action has its effect.
    bearing: float


def wrapped(angles: ArrayLike) -> Array:
    return np.mod(np.add(angles, np.pi), 2 * np.pi) - np.pi


@dataclass(frozen=True, eq=False)
class Ring:
    """The sectors of a ring, in the order of their angles."""

    #: The channels of each sector: ``(sectors, channels in one)``.
    channels: Array
    angles: Array

    @classmethod
    def of(cls, channels: Array, positions: Array) -> "Ring":
        """From channels in their order round the ring, and their places on the unit circle."""
        size = max(1, len(channels) // _SECTORS)
        sectors = np.arange(len(channels) // size * size).reshape(-1, size)
        x, y = positions[sectors].mean(axis=1).T
        order = np.argsort(np.arctan2(y, x))
        return cls(channels[sectors[order]], np.arctan2(y, x)[order])

    def image(self, samples: Array) -> Array:
        """The median of each sector, for one sample or many."""
        return np.sort(samples[..., self.channels])[..., self.channels.shape[1] // 2]

    def minima(self, image: Array) -> list[Variable]:
        # Ties go to the first sector, so that a flat stretch is not a row of minima.
        ranks = image.argsort(kind="stable").argsort()
        lowest = np.flatnonzero(~(self._near & (ranks < ranks[:, None])).any(axis=1))
        before, after = lowest - 1, (lowest + 1) % len(image)
        # The vertex of a parabola through three sectors, which need not be evenly spaced.
        back, forth = (wrapped(self.angles[k] - self.angles[lowest]) for k in (before, after))
        fall, rise = (image[before] - image[lowest]) / back, (image[after] - image[lowest]) / forth
        offsets = (back * rise - forth * fall) / np.maximum(2 * (rise - fall), 1e-300)
        bearings = wrapped(self.angles[lowest] + offsets)
        values = image[lowest].clip(1e-12)  # behaviours divide by these
        return list(map(Variable, values.tolist(), bearings.tolist()))

    @cached_property
    def _near(self) -> Array:
        sectors = np.arange(len(self.angles))
        adjacent = np.isin((sectors - sectors[:, None]) % len(sectors), (1, len(sectors) - 1))
        return adjacent | (np.abs(wrapped(self.angles - self.angles[:, None])) < _WINDOW)


class Tracker:
    """Gives each minimum a number, which it keeps for as long as it moves smoothly."""

    def __init__(self) -> None:
        self._numbers = count()
        self._known: dict[int, Variable] = {}

    def update(self, minima: list[Variable], shift: float = 0.0) -> dict[int, Variable]:
        """The variables now. ``shift`` is how far the last action should have moved them all."""
        before, self._known = dict(self._known), {}
        for minimum in sorted(minima):
            jumps = np.abs(wrapped([minimum.bearing - shift - v.bearing for v in before.values()]))
            if jumps.min(initial=np.inf) < _JUMP:
                number = list(before)[jumps.argmin()]
                del before[number]
            else:
                number = next(self._numbers)
            self._known[number] = minimum
        return self._known

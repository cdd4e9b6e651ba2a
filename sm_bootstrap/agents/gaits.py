"""The nine gaits of a quadruped with four hip servos, and strategies that play them.

After Hoffmann, Schmidt, Pfeifer, Engel and Maye, "Using sensorimotor contingencies for terrain
discrimination and adaptive walking behavior in the quadruped robot Puppy" (2012). Each hip follows
``amplitude * sin(2 pi (t + phase)) + offset``, at one stride a second.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.agents.settings import count, shares
from sm_bootstrap.agents.strategy import Body, Observation, Strategy
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError

LEGS = ("front_left", "front_right", "hind_left", "hind_right")
#: Controls in a stride, at the published 50 Hz, and strides in an epoch.
STRIDE, STRIDES = 50, 2


class Gait(NamedTuple):
    """For each of ``LEGS``, or for all: radians, shares of a stride, and radians."""

    amplitudes: ArrayLike
    phases: ArrayLike
    offsets: ArrayLike

    def angles(self, strides: Array) -> Array:
        """``(n, 4)`` hip angles, at so many strides from the start."""
        waves = np.sin(2 * np.pi * (strides[:, None] + np.asarray(self.phases)))
        return np.asarray(self.amplitudes) * waves + np.asarray(self.offsets)


def bound(left: float, right: float) -> Gait:
    """The published bound, with these amplitudes of the left legs and of the right legs."""
    return Gait((left, right, left, right), (0, 0, 0.5, 0.5), (-0.23, -0.23, -0.2, -0.2))


GAITS = {
    "bound": bound(0, 0)._replace(amplitudes=(0.56, 0.56, 0.65, 0.65)),
    "bound_left": bound(0.45, 0.65),
    "bound_right": bound(0.65, 0.45),
    "turn_left": bound(0.25, 0.75),
    "turn_right": bound(0.75, 0.25),
    "pace": Gait(0.6, (0, 0.5, 0, 0.5), -0.2),
    "walk": Gait(0.5, (0, 0.5, 0.25, 0.75), (-0.3, -0.3, 0.3, 0.3)),
    "walk_back": Gait(0.35, (0, 0.5, 0.5, 0), 0.1),
    "crawl": Gait(0.35, (0, 0, 0.25, 0.25), 0.1),
}


class Walking(Strategy):
    """Plays a gait for an epoch of two strides, and then chooses the next.

    A control is the hips' angles, of which 1 radian on all four is a step. ``stride`` is the
    number of controls in a stride.
    """

    def __init__(self, body: Body, rng: np.random.Generator, stride: int = STRIDE) -> None:
        super().__init__(body, rng)
        if body.inputs != len(LEGS):
            raise InputError(f"gaits need four hip motors, and this robot has {body.inputs} motors")
        stride = count("stride", stride, least=4)
        times = np.arange(1, STRIDES * stride + 1) / stride
        self._controls = [gait.angles(times) * body.step / 2 for gait in GAITS.values()]
        #: The number in ``GAITS`` of each epoch's gait.
        self.played: list[int] = []
        self._samples: list[Array] = []

    @abstractmethod
    def choose(self, epoch: Array | None) -> int:
        """The next gait, given a sample for each control of the last one, if there was one."""

    def act(self, observation: Observation) -> Array:
        if not self.played:
            self.played.append(self.choose(None))
        else:
            self._samples.append(observation.sample)
        if len(self._samples) == len(self._controls[0]):
            self.played.append(self.choose(_bridged(np.array(self._samples))))
            self._samples = []
        return self._controls[self.played[-1]][len(self._samples)]


class Gaits(Walking):
    """A gait at random in every epoch, or always the one that ``gait`` names."""

    def __init__(
        self, body: Body, rng: np.random.Generator, *, stride: int = STRIDE, gait: str | None = None
    ) -> None:
        super().__init__(body, rng, stride)
        if gait is not None and gait not in GAITS:
            raise InputError(f"unknown gait {gait!r}; choose from {', '.join(GAITS)}")
        self._choices = [k for k, name in enumerate(GAITS) if gait in (None, name)]

    def choose(self, epoch: Array | None) -> int:
        return self._choices[self.rng.integers(len(self._choices))]


class Amplitudes(Strategy):
    """Babbling for motors that cannot reverse, such as the amplitudes of a stride.

    Each gets a random share, from ``least`` to ``most``, of its part of a step.
    """

    def __init__(
        self, body: Body, rng: np.random.Generator, *, least: float = 0.3, most: float = 0.7
    ) -> None:
        super().__init__(body, rng)
        self._range = shares(least, most)

    def act(self, observation: Observation) -> Array:
        part = self.body.step / np.sqrt(self.body.inputs)
        return part * self.rng.uniform(*self._range, self.body.inputs)


def _bridged(samples: Array) -> Array:
    """With a line drawn across each gap in a channel, and zeros for one that was silent."""
    rows = np.arange(len(samples))
    for column in np.flatnonzero(~np.isfinite(samples).all(axis=0)):
        taken = np.isfinite(samples[:, column])
        known = samples[taken, column]
        samples[:, column] = np.interp(rows, rows[taken], known) if len(known) else 0
    return samples

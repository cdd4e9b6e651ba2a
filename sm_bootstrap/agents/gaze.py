"""Looking around with a camera that pans and tilts, by saliency and saccadic momentum."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import softmax

from sm_bootstrap.agents.learner import Learner
from sm_bootstrap.agents.settings import channels, count, number
from sm_bootstrap.agents.strategy import Body
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.gaze.fixations import Scanpath, turns
from sm_bootstrap.gaze.maps import LOCAL, contrast, standardised
from sm_bootstrap.gaze.momentum import Momentum

#: A saccade is at least this many pixels long.
_SHORTEST = 2


class Gaze(Learner):
    """Each saccade goes to a pixel drawn by its saliency, and rather on than back.

    Nothing inhibits a return. The motors move the view to the right and downwards, by half its
    width in a step. ``brightness``, ``contrast`` and ``momentum`` are log odds: per standard
    deviation of a map, and per cosine of the turn. A fixation lasts ``dwell`` milliseconds plus
    the published delay, in controls of ``period`` seconds.
    """

    def __init__(
        self,
        body: Body,
        rng: np.random.Generator,
        *,
        brightness: float = 0.3,
        contrast: float = 1.0,
        momentum: float = 1.0,
        dwell: float = 200.0,
        period: float = 0.02,
        degrees_per_pixel: float = 1.0,
        pixels: str = "*",
        width: int = 0,
    ) -> None:
        super().__init__(body, rng)
        self.brightness = number("brightness", brightness, -math.inf)
        self.contrast = number("contrast", contrast, -math.inf)
        self.momentum = number("momentum", momentum, -math.inf)
        self._dwell, self._period = number("dwell", dwell), number("period", period, 1e-4)
        self._pitch = number("degrees_per_pixel", degrees_per_pixel, 1e-3)
        self._pixels = channels("pixels", pixels, body)
        self._width = count("width", width) or math.isqrt(len(self._pixels))
        height, rest = divmod(len(self._pixels), self._width)
        if body.inputs != 2 or rest or min(height, self._width) <= 2 * _SHORTEST:
            raise InputError(
                f"gaze needs two motors and an image of 5 by 5 pixels or more, not {body.inputs} "
                f"motors and {len(self._pixels)} channels in rows of {self._width}"
            )
        rows, columns = np.indices((height, self._width)).reshape(2, -1)
        #: Each pixel as ``x + iy`` from the middle.
        self._offsets = columns - columns.mean() + 1j * (rows - rows.mean())
        self._places = [0j]
        self._durations: list[float] = []

    @property
    def scanpath(self) -> Scanpath:
        """The fixations that have ended, in degrees from the first."""
        places = self._pitch * np.array(self._places[: len(self._durations)])
        return Scanpath("robot", "scene", places, np.array(self._durations))

    def saliency(self, sample: Array) -> Array:
        image, width = sample[self._pixels].reshape(-1, self._width), LOCAL / self._pitch
        bright, sharp = (
            standardised(gaussian_filter(image, width)),
            standardised(contrast(image, width)),
        )
        return (self.brightness * bright + self.contrast * sharp).ravel()

    def plan(self) -> Iterator[Array]:
        per_pixel = self.body.step / self._offsets.real.max()
        lengths = np.abs(self._offsets)
        allowed = (lengths >= _SHORTEST) & (lengths <= self._offsets.real.max())
        offsets, onward = self._offsets[allowed], 0j
        while True:
            along = (offsets.conj() * onward).real / lengths[allowed]
            odds = self.saliency(self.seen.sample)[allowed] + self.momentum * along
            saccade = self.rng.choice(offsets, p=softmax(odds))
            ahead = self._pitch * np.array([*self._places[-2:], self._places[-1] + saccade])
            wanted = self._dwell + np.nansum(Momentum().delay(*turns(ahead)))
            # Rounding at random keeps the mean duration right.
            controls = max(int(wanted / 1000 / self._period + self.rng.random()), 1)
            for _ in range(controls - 1):
                yield np.zeros(2)
            yield per_pixel * np.array([saccade.real, saccade.imag])
            done = complex(*self.seen.executed) / per_pixel
            self._durations.append(1000 * self._period * controls)
            self._places.append(self._places[-1] + done)
            # At a stop, momentum would hold it there.
            onward = saccade / abs(saccade) * (-1 if self.seen.blocked else 1)

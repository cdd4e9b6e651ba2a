"""A stream of images as corners that are followed from each keyframe to the next."""

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.logs.views.images import opencv

#: Images are halved until their longer side has at most this many pixels.
_LONGEST_SIDE = 640
_CORNERS, _FEWEST = 150, 15
#: A keyframe is due once the corners have moved by this share of the image, or after so many
#: seconds. Faster images are skipped, and corners are not followed over a longer gap.
_WIDTH, _LONGEST, _SHORTEST, _GAP = 0.13, 1.0, 0.06, 2.0
#: The side of a corner's window, and the pixels by which following it back may miss.
_WINDOW, _ROUND_TRIP = 13, 0.5
#: As OpenCV measures a corner: what a camera's noise alone makes of a blank wall is below this.
_FAINTEST = 2e-4

#: Seconds since the keyframe, and ``(n, 2, 2)``: each corner's pixel there and now.
Matches = tuple[float, Array]


class CornerTracker:
    def __init__(self) -> None:
        self._last: Array | None = None
        self._time = self._key_time = -np.inf
        #: Each corner's pixel in the keyframe and in the last image, and their usual step.
        self._corners, self._flow = np.empty((0, 2, 2), np.float32), np.zeros(2, np.float32)
        self._count = 0

    def wants(self, time: float) -> bool:
        return time - self._time >= _SHORTEST

    def add(self, time: float, image: Array) -> Matches | None:
        """The matches, if this image becomes a keyframe. It is grey, as ``grey`` gives it."""
        if self._last is None or self._last.shape != image.shape or time - self._time > _GAP:
            self._corners = self._corners[:0]
        elif len(self._corners):
            self._follow(self._last, image)
        self._last, self._time = image, time
        corners, seconds, matches = self._corners, time - self._key_time, None
        if len(corners) >= _FEWEST:
            # Not the median: most of the corners may be on the robot.
            moved = np.sort(np.linalg.norm(corners[:, 1] - corners[:, 0], axis=1))[-_FEWEST]
            is_near = moved < _WIDTH * max(image.shape) and len(corners) > self._count / 2
            if is_near and seconds < _LONGEST:
                return None
            matches = seconds, corners.astype(float)
        self._corners, self._key_time = _corners(image), time
        self._count = len(self._corners)
        return matches

    def _follow(self, before: Array, image: Array) -> None:
        cv2, starts = opencv(), np.ascontiguousarray(self._corners[:, 1])

        def flow(one: Array, other: Array, points: Array, shift: Array) -> tuple[Array, Array]:
            ends, found, _ = cv2.calcOpticalFlowPyrLK(
                *(one, other, points, points + shift),
                winSize=(_WINDOW, _WINDOW),
                maxLevel=4,
                flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
            )
            return ends, found[:, 0] > 0

        best = np.zeros(len(starts), bool), starts
        # A jerk, or a part of the robot in view, makes the last step a wrong guess.
        for shift in (self._flow, 0 * self._flow):
            ends, there = flow(before, image, starts, shift)
            returns, back = flow(image, before, ends, -shift)
            inside = (ends > _WINDOW / 2) & (ends < np.array(image.shape[::-1]) - 1 - _WINDOW / 2)
            kept = there & back & inside.all(axis=1)
            kept &= np.linalg.norm(returns - starts, axis=1) < _ROUND_TRIP
            best = max(best, (kept, ends), key=lambda option: option[0].sum())
            if kept.mean() > 0.7:
                break
        kept, self._corners[:, 1] = best
        if kept.any():
            self._flow = np.median((best[1] - starts)[kept], axis=0)
        self._corners = self._corners[kept]


def grey(pixels: Array, is_mosaic: bool = False) -> tuple[Array, int]:
    """In one byte a pixel, and by how much it was scaled down. That also evens out a mosaic."""
    cv2, factor = opencv(), 2 if is_mosaic else 1
    while max(pixels.shape) > factor * _LONGEST_SIDE:
        factor *= 2
    height, width = np.floor_divide(pixels.shape[:2], factor).tolist()
    pixels = pixels[: height * factor, : width * factor, min(pixels.shape[2] - 1, 1)]
    image = cv2.resize(pixels.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
    # Cameras fill 10, 12 or 16 bits of two bytes.
    gain = 1.0 if pixels.itemsize == 1 else 128 / (np.nanmean(image) + 1e-9)
    return cv2.convertScaleAbs(image, alpha=gain), factor


def _corners(image: Array) -> Array:
    cv2, inner = opencv(), np.zeros_like(image)
    smooth = cv2.GaussianBlur(image, (0, 0), 1)
    inner[_WINDOW:-_WINDOW, _WINDOW:-_WINDOW] = 1
    inner &= cv2.cornerMinEigenVal(smooth, 5) > _FAINTEST
    spacing = (image.size / _CORNERS) ** 0.5 / 1.5
    found = cv2.goodFeaturesToTrack(smooth, _CORNERS, 0.005, spacing, mask=inner, blockSize=5)
    return (
        np.empty((0, 2, 2), np.float32) if found is None else found.reshape(-1, 1, 2).repeat(2, 1)
    )

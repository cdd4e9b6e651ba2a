"""Views that a camera has again after a full turn. They give its focal length."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from sm_bootstrap.chain import LONGEST_LINK
from sm_bootstrap.common import Array
from sm_bootstrap.logs.views.features import Matches
from sm_bootstrap.logs.views.images import opencv

#: In sides of the image: the pan between views that are remembered, and the least and the most
#: that a full turn takes, from a fisheye to a view of 20 degrees.
_APART, _LEAST, _MOST = 0.5, 2.0, 18.0
#: Two views are one if so many features match, and have moved by under this share of the image.
_FEWEST, _NEAR = 30, 0.3
_REMEMBERED, _FEATURES = 40, 300


class _View(NamedTuple):
    time: float
    pan: complex
    places: Array
    descriptors: Any


class FullTurns:
    def __init__(self) -> None:
        self._views: deque[_View] = deque(maxlen=_REMEMBERED)
        self._time, self._pan = -np.inf, 0j

    def add(self, time: float, image: Array, link: Matches) -> list[Matches]:
        """The matches of a keyframe with an earlier one, if the camera has gone right round."""
        (seconds, corners), side = link, max(image.shape)
        if abs(time - seconds - self._time) > 1e-4:
            self._views.clear()
        self._time = time
        self._pan += complex(*np.median(corners[:, 1] - corners[:, 0], axis=0)) / side
        finder = opencv().ORB_create(_FEATURES, nlevels=3, edgeThreshold=19, fastThreshold=7)
        points, descriptors = finder.detectAndCompute(image, None)
        if len(points) < _FEWEST:
            return []
        now = _View(time, self._pan, np.array([point.pt for point in points]), descriptors)
        found = [
            (time - view.time, _matched(view, now, side))
            for view in self._views
            if _LEAST < abs(view.pan - now.pan) < _MOST and time - view.time > LONGEST_LINK
        ]
        if all(abs(view.pan - now.pan) > _APART for view in self._views):
            self._views.append(now)
        found = [each for each in found if len(each[1]) >= _FEWEST]
        return sorted(found, key=lambda each: len(each[1]))[-1:]


def _matched(before: _View, now: _View, side: int) -> Array:
    cv2 = opencv()
    nearest = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(before.descriptors, now.descriptors, 2)
    clear = [best for best, other in nearest if best.distance < 0.75 * other.distance]
    pairs = np.array([(before.places[m.queryIdx], now.places[m.trainIdx]) for m in clear])
    if len(pairs) < _FEWEST:
        return pairs
    _, fits = cv2.findFundamentalMat(pairs[:, 0], pairs[:, 1], cv2.FM_RANSAC, 1.0)
    is_near = np.median(np.linalg.norm(pairs[:, 1] - pairs[:, 0], axis=1)) < _NEAR * side
    return pairs[fits[:, 0] > 0] if is_near and fits is not None else pairs[:0]

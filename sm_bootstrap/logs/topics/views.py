"""Clouds and images as readings of motion. None is kept beyond the one that follows it."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from sm_bootstrap.chain import SensorKind
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.topics.measurements import Measurements
from sm_bootstrap.logs.topics.messages import frame_of, type_name
from sm_bootstrap.logs.views.features import CornerTracker, grey
from sm_bootstrap.logs.views.full_turns import FullTurns
from sm_bootstrap.logs.views.images import depths_of, is_depth, pixels_of
from sm_bootstrap.logs.views.lens import Lens
from sm_bootstrap.logs.views.odometry import CloudOdometry
from sm_bootstrap.logs.views.points import cloud_points, depth_points

VIEW_TYPES = ("PointCloud2", "Image", "CompressedImage")
#: So many messages without a match are worth a sentence.
_FRUITLESS = 30
_SMALLEST = 64


def view_kind(message: Any) -> SensorKind | None:
    if (kind := type_name(message)) not in VIEW_TYPES:
        return None
    return "cloud" if kind == "PointCloud2" else "depth" if is_depth(message) else "camera"


def info_topic(image_topic: str) -> str:
    """Where image_transport has the ``CameraInfo`` of an image."""
    return re.sub(r"[^/]*(/compressed(Depth)?)?$", "camera_info", image_topic, count=1)


class CameraInfos:
    """The latest of each topic."""

    def __init__(self) -> None:
        self.latest: dict[str, Any] = {}

    def lens(self, topic: str, image: Any) -> Lens | None:
        """By the one that is published beside the image, or else by the only one in its frame."""
        alike = [info for info in self.latest.values() if frame_of(info) == frame_of(image)]
        info = self.latest.get(info_topic(topic), alike[0] if len(alike) == 1 else None)
        return info and Lens.of(info, bool(re.search(r"(?<![a-z])rect|undist", topic)))


class Views(Measurements):
    """A stream of clouds, depth images or images."""

    def __init__(self, kind: SensorKind, topic: str, infos: CameraInfos) -> None:
        super().__init__(kind, "", 0.0)
        self._topic, self._infos = topic, infos
        self._seen = self._matched = 0
        self._fault = ""
        self.restart()

    @property
    def remark(self) -> str:
        if self._matched or self._seen < _FRUITLESS:
            return ""
        looks = "it is too dark or too plain" if self.kind == "camera" else "it shows no surfaces"
        return f"The motion of {self._topic} was not followed: {self._fault or looks}."

    def add(self, time: float, message: Any) -> None:
        self._seen += 1
        try:
            readings = list(self._readings(time, message))
        except InputError as error:
            self._fault = str(error)
            return
        self._waiting += readings
        self._matched += bool(readings)

    def restart(self) -> None:
        super().restart()
        self._odometry, self._tracker = CloudOdometry(), CornerTracker()
        self._turns = FullTurns()

    def _readings(self, time: float, message: Any) -> Iterable[Any]:
        if self.kind == "camera":
            return self._matches(time, message) if self._tracker.wants(time) else ()
        if not self._odometry.wants(time):
            return ()
        if self.kind == "cloud":
            return self._odometry.add(time, cloud_points(message))
        if (lens := self._infos.lens(self._topic, message)) is None:
            raise InputError(f"it has no calibrated CameraInfo, as on {info_topic(self._topic)}")
        depths = depths_of(message)
        return self._odometry.add(time, depth_points(depths, lens)) if depths.size else ()

    def _matches(self, time: float, message: Any) -> Iterator[Array]:
        if min((pixels := pixels_of(message)).shape[:2]) < _SMALLEST:
            raise InputError(f"its images have under {_SMALLEST} pixels to a side, or are damaged")
        image, factor = grey(pixels, "bayer" in getattr(message, "encoding", ""))
        if (link := self._tracker.add(time, image)) is None:
            return
        lens = self._infos.lens(self._topic, message)
        for seconds, corners in [link] if lens else [link, *self._turns.add(time, image, link)]:
            places = (corners.reshape(-1, 2) + 0.5) * factor - 0.5
            if lens:
                places = lens.rays(places, pixels.shape).round(6).reshape(-1, 4)
            else:
                places = (places - np.subtract(pixels.shape[1::-1], 1) / 2).round(3).reshape(-1, 4)
            places = places[np.isfinite(places).all(axis=1)]
            yield from np.hstack([np.tile([time, seconds, bool(lens)], (len(places), 1)), places])

"""What a message's type says that it measures, kept at the sensor's own rate."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from pymap3d import geodetic2enu

from sm_bootstrap.chain import SensorKind
from sm_bootstrap.common import Array
from sm_bootstrap.logs.topics.messages import (
    POSE_TYPES,
    child_frame,
    frame_of,
    is_provided,
    place_of,
    type_name,
    unit_quaternion,
    xyz,
)

#: For each type, the kinds that it holds and the field of each; "" is the whole message.
_KINDS: dict[str, dict[SensorKind, str]] = {
    **{name: {"pose": ""} for name in POSE_TYPES},
    "Imu": {
        "gyro": "angular_velocity",
        "orientation": "orientation",
        "accelerometer": "linear_acceleration",
    },
    "MagneticField": {"magnetometer": "magnetic_field"},
    "NavSatFix": {"position": ""},
    "PointStamped": {"position": "point"},
}
#: Leaving out a reading of these would lose part of the motion, so they are averaged instead.
_RATES = ("gyro", "accelerometer")
#: So many readings still fit in one cell of a CSV file.
_MOST_TO_A_ROW = 500


def kinds_of(message: Any) -> dict[SensorKind, str]:
    return _KINDS.get(type_name(message), {})


def sensor_frame(message: Any) -> str:
    """The frame that moves with the sensor. The header of a pose or point names the fixed one."""
    is_place = type_name(message) in (*POSE_TYPES, "PointStamped")
    return child_frame(message) if is_place else frame_of(message)


class Measurements:
    """One kind of reading from one sensor, waiting for the rows that will carry it.

    At most one is kept in each ``period`` seconds.
    """

    def __init__(self, kind: SensorKind, field: str, period: float) -> None:
        self.kind, self.field, self._period = kind, field, period
        self._waiting: deque[Sequence[float]] = deque(maxlen=100_000)
        self._batch: list[Sequence[float]] = []
        self._origin: tuple[float, float, float] | None = None

    @property
    def remark(self) -> str:
        """A sentence on why the messages give no readings, if there is something to say."""
        return ""

    def add(self, time: float, message: Any) -> None:
        values = self._values(message)
        if not math.isfinite(sum(values)):
            return
        if self._batch and time - self._batch[0][0] >= self._period:
            batch, self._batch = self._batch, []
            self._waiting.append(self._merged(batch))
        (self._batch if self._period else self._waiting).append((time, *values))

    def take(self, since: float, until: float) -> Array | None:
        """The readings between two times, each as its time and values. Earlier ones are dropped."""
        taken = []
        while self._waiting and self._waiting[0][0] <= until:
            if (reading := self._waiting.popleft())[0] >= since:
                taken.append(reading)
        if len(taken) > _MOST_TO_A_ROW:
            taken = [self._merged(batch) for batch in np.array_split(taken, _MOST_TO_A_ROW)]
        return np.array(taken) if taken else None

    def restart(self) -> None:
        self._waiting.clear()
        self._batch = []

    def _merged(self, batch: Any) -> Any:
        return np.mean(batch, axis=0) if self.kind in _RATES else batch[0]

    def _values(self, message: Any) -> Sequence[float]:
        if self.kind == "pose":
            position, turn = place_of(message)
            return *position, *turn
        if not self.field:
            return self._local(message)
        if not is_provided(message, self.field):
            return (math.nan,)
        value = getattr(message, self.field)
        return unit_quaternion(value) if self.kind == "orientation" else xyz(value)

    def _local(self, fix: Any) -> Sequence[float]:
        """East, north and up from the first fix. A receiver may know its place but no height."""
        if not has_fix(fix):
            return (math.nan,)
        height = self._origin[2] if self._origin else 0.0
        place = fix.latitude, fix.longitude, fix.altitude if math.isfinite(fix.altitude) else height
        self._origin = self._origin or place
        return [float(x) for x in geodetic2enu(*place, *self._origin)]


def has_fix(fix: Any) -> bool:
    """Without one a receiver sends zeros, NaN, or its last position."""
    on_earth = abs(fix.latitude) <= 90 and abs(fix.longitude) <= 360
    return fix.status.status >= 0 and on_earth and bool(fix.latitude or fix.longitude)

"""One device on a sensor topic: its channels, and the sensors that its messages declare."""

from collections.abc import Iterator
from typing import Any

from sm_bootstrap.chain import SensorKind
from sm_bootstrap.logs.topics.measurements import Measurements, kinds_of, sensor_frame
from sm_bootstrap.logs.topics.sensors import sensor_reader
from sm_bootstrap.logs.topics.views import CameraInfos, Views, view_kind


class Device:
    def __init__(
        self, name: str, message: Any, vouched: bool, period: float, infos: CameraInfos
    ) -> None:
        self.name, self.vouched = name, vouched
        self.frame = sensor_frame(message)
        self.reader = sensor_reader(name.strip("/"), message)
        #: By the name of the sensor that each becomes.
        self.measurements = {
            f"{name}:{kind}" if k else name: Measurements(kind, field, period)
            for k, (kind, field) in enumerate(kinds_of(message).items())
        }
        if kind := view_kind(message):
            self.measurements[name] = Views(kind, name, infos)

    def measured(self) -> Iterator[tuple[str, SensorKind, tuple[str, ...]]]:
        """The name, kind and channels of each sensor that has readings of its own."""
        channels = self.reader.names
        for name, one in self.measurements.items():
            prefix = f"{self.name.strip('/')}.{one.field}"
            yield name, one.kind, tuple(c for c in channels if c.startswith(prefix))

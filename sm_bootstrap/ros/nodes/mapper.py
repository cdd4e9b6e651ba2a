"""``mapper``: writes the chain to disk as it grows, and shows the map that it folds into."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from std_msgs.msg import Float64MultiArray, String

from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.journal import Journal
from sm_bootstrap.logs.load import load_log
from sm_bootstrap.logs.topics.views import info_topic
from sm_bootstrap.ros import messages
from sm_bootstrap.ros.control.catch_up import Arrival, CatchUp
from sm_bootstrap.ros.control.protocol import GateState
from sm_bootstrap.ros.control.recorder import Recorder
from sm_bootstrap.ros.link import GateWatch
from sm_bootstrap.ros.map_view import MapView
from sm_bootstrap.ros.node import (
    ERROR,
    HISTORY,
    LATCHED,
    OK,
    STATIC,
    STREAM,
    WARN,
    BaseNode,
    Status,
    run,
)
from sm_bootstrap.ros.settings import MapperSettings
from sm_bootstrap.ros.taps import Taps


class Mapper(BaseNode[MapperSettings]):
    def __init__(self) -> None:
        super().__init__("mapper", MapperSettings)
        self._rows = self.create_publisher(Float64MultiArray, "~/rows", STREAM)
        self._log = self.create_publisher(String, "~/log", LATCHED)
        self._channels_out = self.create_publisher(String, "~/channels", LATCHED)
        self._channels: tuple[str, ...] = ()
        self._view = MapView(self)
        self._fault = ""
        # The transforms say whether a lidar is upside down, and so which way is left.
        self._mounts: list[Any] = []
        self._begin(self._log_path(fresh=False))
        self._catch_up = CatchUp(self._last_logged()) if self.settings.simulation else None
        self._gate = GateWatch(self, self._on_state, HISTORY if self._catch_up else STREAM)
        topics = (*self.settings.inputs, *self.settings.sensors)
        self._taps = Taps(self, topics, self._on_data, in_simulation=HISTORY)
        # Nothing waits for these, since a sensor may be no camera, or have no calibration.
        Taps(self, sorted(set(map(info_topic, self.settings.sensors))), self._on_info)
        if messages.TFMessage:
            self.create_subscription(messages.TFMessage, "/tf_static", self._on_mounts, STATIC)
        self.serve("save", self._save)
        self.serve("reset", self._reset)

    def status(self) -> Status:
        recorder = self._recorder
        values = self._taps.rates() | {"log": recorder.journal.path, "rows": recorder.rows}
        values["notes"] = " ".join(recorder.assembler.notes)
        if self._fault:
            return Status(ERROR, self._fault, values)
        # Where the commands stand in for feedback, none come until something drives.
        missing = self._taps.missing(quiet=self.settings.command_topic)
        return Status(WARN if missing else OK, missing or "recording", values)

    def close(self) -> None:
        self._recorder.flush()
        self._record(wait=False)
        self._recorder.journal.close()

    def _log_path(self, fresh: bool) -> Path:
        """The newest log in the folder, to carry on with, or the name after it."""
        number = 1
        while self.settings.path(f"log{number + (not fresh)}.csv").exists():
            number += 1
        return self.settings.path(f"log{number}.csv")

    def _last_logged(self) -> float:
        """The time of the last row that any mapper wrote in this folder, or zero."""
        logs = sorted(self.settings.path("").glob("log*.csv"), key=lambda log: log.stat().st_mtime)
        with suppress(InputError):
            if logs and (times := load_log(logs[-1]).times) is not None:
                return float(times[-1])
        return 0.0

    def _begin(self, log: Path) -> None:
        self._recorder = Recorder(self.settings, Journal(log))
        for message in self._mounts:
            self._recorder.on_message("/tf_static", message, 0.0)
        self._announce()

    def _announce(self) -> None:
        self._announced = self._recorder.journal.path
        self._log.publish(String(data=str(self._announced)))
        self._view.show_log(self._announced)

    def _on_data(self, topic: str, message: Any) -> None:
        arrival = topic, message, self.received(message)
        self._take(self._catch_up.on_message(arrival) if self._catch_up else [arrival])

    def _take(self, arrivals: list[Arrival]) -> None:
        for arrival in arrivals:
            try:
                self._recorder.on_message(*arrival)
            except InputError as error:
                self._complain(error)
        self._record()

    def _on_info(self, topic: str, message: Any) -> None:
        self._recorder.on_message(topic, message, 0.0)

    def _on_mounts(self, message: Any) -> None:
        self._mounts.append(message)
        self._recorder.on_message("/tf_static", message, 0.0)

    def _on_state(self, state: GateState) -> None:
        if self.settings.simulation and state.motors and not self.settings.motors:
            # Only the world knows its motors. Their order is that of a hypothesis' columns.
            self.settings = replace(self.settings, motors=tuple(state.motors))
            self._begin(self._recorder.journal.path)
        self._recorder.on_state(state)
        self._take(self._catch_up.on_state(state) if self._catch_up else [])

    def _record(self, wait: bool = True) -> None:
        try:
            rows = self._recorder.record(
                wait and (self._gate.alive or bool(self.settings.simulation))
            )
        except InputError as error:
            return self._complain(error)
        if self._recorder.journal.path != self._announced:
            self._announce()
        if rows and self._recorder.channels != self._channels:
            self._channels = self._recorder.channels
            self._channels_out.publish(String(data=json.dumps(self._channels)))
        for row in rows:
            self._fault = ""
            self._rows.publish(Float64MultiArray(data=messages.doubles(row.as_numbers())))

    def _complain(self, error: InputError) -> None:
        """Without rows the babbler stops, so a full disk does not leave the robot driving."""
        self._fault = str(error)
        self.get_logger().error(self._fault, throttle_duration_sec=5.0)

    async def _save(self) -> str:
        log = self._recorder.journal.path
        if not log.exists():
            raise InputError("nothing has been recorded yet")
        return f"The log is {log}. {await self._view.save()}"

    def _reset(self) -> str:
        self._recorder.journal.close()
        self._begin(self._log_path(fresh=True))
        return f"recording to {self._announced}; nothing was deleted"


def main() -> None:
    run(Mapper)


if __name__ == "__main__":
    main()

"""The mapper's slow work, which reads the log from disk on another thread: drawing and saving."""

import json
import time
import traceback
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from std_msgs.msg import String
from visualization_msgs.msg import Marker, MarkerArray

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.errors import InputError
from sm_bootstrap.ros import messages
from sm_bootstrap.ros.models import watch_model
from sm_bootstrap.ros.node import LATCHED, BaseNode
from sm_bootstrap.ros.settings import MapperSettings

#: Between frames the view rests this many times as long as a frame took, however long the log.
_REST = 4


class MapView:
    def __init__(self, node: BaseNode[MapperSettings]) -> None:
        self._node = node
        self._log = Path()
        self._model: Model | None = None
        self._places: dict[str, Any] | None = None
        self._folding: Any = None
        self._drawn: object = None
        self._due = 0.0
        #: The frame and file of the pilot's map, and the file, model and origin of the last save.
        self._claim = "", ""
        self._last_save: tuple[str, Model, float] | None = None
        self._markers = node.create_publisher(MarkerArray, "~/markers", LATCHED)
        self._saved = node.create_publisher(String, "~/map", LATCHED)
        watch_model(node, "bootstrap/model", lambda model: setattr(self, "_model", model))
        node.listen(String, "babbler/places", json.loads, self._on_places, LATCHED)
        node.create_subscription(Marker, "pilot/anchors", self._on_claim, LATCHED)
        node.every(0.1, self._draw)

    def show_log(self, log: Path) -> None:
        self._log, self._folding, self._places = log, None, None
        if self._drawn:
            self._markers.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL)]))

    async def save(self) -> str:
        """Build the map of the log, and tell the pilot of it."""
        await self._node.connected(lambda: self._model)
        model, log, settings = self._model, self._log, self._node.settings
        if model is None or model.verdict != "determined":
            return "A map needs a determined model: call bootstrap/optimize, and save again."
        path = log.with_name(f"{log.stem}_map.json")

        def build() -> dict[str, Any]:
            from sm_bootstrap.ros.saving import write_map

            return write_map(log, model, path) | {"simulation": settings.simulation}

        saved = await self._node.result_of(build)
        self._last_save = saved["path"], model, saved["began"]
        self._saved.publish(String(data=json.dumps(saved)))
        return f"The map is {path}."

    def _on_places(self, places: dict[str, Any]) -> None:
        self._places = places

    def _on_claim(self, anchors: Marker) -> None:
        self._claim, self._drawn = (anchors.header.frame_id, anchors.text), None

    def _frame_for(self, folding: Any) -> str:
        """One frame has one meaning, and that of the pilot's map comes first."""
        frame, save = self._node.settings.map_frame, self._last_save
        same = save and save[0] == self._claim[1] and folding.is_in_frame(*save[1:])
        return frame if same or self._claim[0] != frame else f"{frame}_draft"

    def _draw(self) -> None:
        watched = self._markers.get_subscription_count() and self._log.is_file()
        if not watched or time.monotonic() < self._due:
            return
        settings, log, folding = self._node.settings, self._log, self._folding
        content = log.stat().st_size, self._model, settings.correct, self._places
        if folding and content == self._drawn and not folding.changing:
            return
        # A stamp of zero asks RViz for no transform at any particular time.
        header = messages.header(0, settings.map_frame)

        def frame() -> tuple[Any, MarkerArray, float]:
            # Imported here, because a robot that nobody watches has no use for Matplotlib.
            from sm_bootstrap.ros.folding import Folding

            ours, began = folding or Folding(log), time.thread_time()
            markers = ours.frame(header, *content[1:])
            return ours, markers, min(time.thread_time() - began, 10) * bool(folding)

        def show(drawn: Future) -> None:
            try:
                ours, markers, cost = drawn.result()
            except Exception as error:
                # No fault of the picture may end the recording. A log too short to read is none.
                if not isinstance(error, InputError):
                    self._node.get_logger().error(traceback.format_exc(), throttle_duration_sec=60)
                self._due = time.monotonic() + 1
                return
            self._due = time.monotonic() + (0 if ours.changing else _REST * cost)
            if log == self._log:
                self._folding, self._drawn = ours, content
                for marker in markers.markers:
                    marker.header.frame_id = self._frame_for(ours)
                self._markers.publish(markers)

        self._due = float("inf")
        self._node.work(frame, show)

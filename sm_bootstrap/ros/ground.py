"""The pilot's sense of the ground."""

from collections.abc import Callable
from typing import Any

from std_msgs.msg import String

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.ros.control.footing import Footing
from sm_bootstrap.ros.node import LATCHED, BaseNode
from sm_bootstrap.ros.settings import PilotSettings
from sm_bootstrap.ros.taps import Taps
from sm_bootstrap.terrain.terrain_file import load_terrain


class GroundOutput:
    """Publishes the ground's name when it changes, and calls ``on_look`` after every look."""

    def __init__(self, node: BaseNode[PilotSettings], on_look: Callable[[], None]) -> None:
        self._node, self._on_look = node, on_look
        self.footing = Footing(load_terrain(node.settings.terrain), node.settings)
        self._publisher = node.create_publisher(String, "~/ground", LATCHED)
        self._published = ""
        self._publish()
        self._taps = Taps(node, self.footing.topics, self._on_message)

    def problem(self, model: Model) -> str:
        """Why a calibration is not adjusted to the ground, or nothing."""
        quiet = "" if self._node.settings.feedback else self._node.settings.command_topic
        return self._taps.missing(quiet) or self.footing.problem or self.footing.misfit(model)

    def _on_message(self, topic: str, message: Any) -> None:
        if self.footing.on_message(topic, message, self._node.received(message)):
            self._publish()
            self._on_look()

    def _publish(self) -> None:
        if (ground := self.footing.ground) != self._published:
            self._published = ground
            self._publisher.publish(String(data=ground))

"""The pilot's goals: the map, where goals come from, and the path that it shows."""

import json
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import MapMetaData, OccupancyGrid, Path
from std_msgs.msg import String

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.ros import messages
from sm_bootstrap.ros.control.protocol import INSTANT, GateState, Sensed
from sm_bootstrap.ros.control.review import mismatch
from sm_bootstrap.ros.link import GateLink
from sm_bootstrap.ros.node import LATCHED, BaseNode
from sm_bootstrap.ros.settings import PilotSettings
from sm_bootstrap.ros.walker import Walker

if TYPE_CHECKING:
    from sm_bootstrap.ros.control.voyage import Voyage


class Goals:
    def __init__(self, node: BaseNode[PilotSettings], link: GateLink) -> None:
        self._node, self._link = node, link
        self.walker = Walker(node, link, self._on_row)
        #: The map's file once it is loaded, and what became of the last goal.
        self.map_file = self.outcome = ""
        self.accepted = 0
        self._voyage: Voyage | None = None
        self._channels: list[str] = []
        self._recent: Model | None = None
        self._moved_at = np.inf
        self._route: Array | None = None
        #: Raised by every goal and every cancellation, so that only the latest of them counts.
        self._orders = 0
        self._path = node.create_publisher(Path, "~/path", LATCHED)
        self._grid = node.create_publisher(OccupancyGrid, "~/occupancy", LATCHED)
        node.listen(String, "mapper/channels", _names, self._on_channels, LATCHED)
        on_goal: Any = self._on_goal  # rclpy awaits a coroutine, though its annotations omit that.
        for kind, topic in ((PoseStamped, "goal_pose"), (String, "~/goal")):
            node.create_subscription(kind, topic, on_goal, 1, callback_group=node.waiting)
        node.serve("go", lambda: self._go(node.settings.goal))
        node.serve("cancel", self.cancel)
        if node.settings.map:
            self._adopt(node.settings.map, _load(node.settings.map, None))
        else:
            node.listen(String, "mapper/map", _announcement, self._on_map, LATCHED)

    def cancel(self) -> str:
        self._orders += 1
        self._link.end("cancelled")
        return "cancelled"

    def check(self, recent: Model) -> None:
        """A map drives by a matrix of its own, which the latest calibration must bear out."""
        self._recent = recent
        if self.walker.walking and (outdated := self._outdated()):
            self._link.end(outdated)

    def _outdated(self) -> str:
        recent, chart = self._recent, self._voyage and self._voyage.map
        if not (recent and chart) or chart.matrix.shape != recent.matrix.shape:
            return ""
        frameless = replace(recent, scale="assumed", mirror="assumed")
        mapped = replace(frameless, matrix=chart.matrix, inputs=chart.input_names)
        changed = mismatch(mapped, recent, self._node.settings.tolerance)
        return changed and f"{changed}; save a new map"

    def on_state(self, state: GateState) -> None:
        self.walker.on_state(state)
        if self._voyage and self.walker.walking and self._voyage.route is not self._route:
            self._route = self._voyage.route
            self._show_path(self._voyage.map.group.as_spatial(self._route))

    def on_end(self, reason: str) -> None:
        if self.walker.walking:
            self.walker.forget()
            self.outcome = reason
            self._show_path(np.empty((0, 7)))

    async def _go(self, goal: Array | str) -> str:
        voyage, state = self._voyage, self._link.state
        if voyage is None or state is None:
            raise InputError("there is no map yet; call mapper/save, or set the parameter map")
        if outdated := self._outdated():
            raise InputError(outdated)
        if not self.walker.walking and (self._link.driving or self._link.obstacle()):
            raise InputError(self._link.obstacle() or "cmd_vel is driving")
        self._orders += 1
        order = self._orders
        inputs = self._node.settings.input_names(state.motors)
        await self._node.result_of(partial(voyage.go, goal, inputs, self._channels))
        # Setting a goal takes a moment, and a stop in that moment must not be undone.
        if order != self._orders or (self._link.state or state).permit != state.permit:
            raise InputError("the goal was dropped, because the robot was stopped meanwhile")
        if not self.walker.walking:
            self.walker.start(voyage.decide, self._node.settings.settle)
        self.outcome, self.accepted = "", self.accepted + 1
        self._node.publish_status()
        return "on the way"

    async def _on_goal(self, message: PoseStamped | String) -> None:
        try:
            await self._go(message.data if isinstance(message, String) else self._pose(message))
        except InputError as refusal:
            self.outcome = f"refused: {refusal}"
            self._node.get_logger().warning(f"goal {self.outcome}")

    def _pose(self, message: PoseStamped) -> Array:
        frame = self._node.settings.map_frame
        if message.header.frame_id != frame:
            raise InputError(
                f"a goal must be in the frame {frame}, not {message.header.frame_id!r}"
            )
        pose = messages.pose_values(message.pose)
        if self._voyage and self._voyage.map.group.space == 2:
            sin, cos = pose[5:]
            return np.array([*pose[:2], cos * cos - sin * sin, 2 * sin * cos])
        return pose

    def _on_row(self, row: Sensed) -> None:
        if row.executed.any() or row.starts_segment or self._moved_at == np.inf:
            self._moved_at = row.stamp
        if self._voyage:
            self._voyage.observe(row)

    def _on_channels(self, channels: list[str]) -> None:
        self._channels = channels

    def _on_map(self, saved: dict[str, Any]) -> None:
        """The mapper also says where on the map the robot was, which holds if it has not moved."""
        if saved["simulation"] != self._node.settings.simulation:
            return

        def start() -> Array | None:
            stood = saved["pose"] and self._moved_at <= saved["time"] + INSTANT
            return np.array(saved["pose"]) if stood else None

        def adopt(known: bool, loaded: Future) -> None:
            if isinstance(error := loaded.exception(), InputError):
                self._node.get_logger().error(str(error))
            elif known and start() is None:
                self._on_map(saved)
            else:
                self._adopt(saved["path"], loaded.result())

        self._node.work(partial(_load, saved["path"], start()), partial(adopt, start() is not None))

    def _adopt(self, path: str, loaded: "tuple[Voyage, OccupancyGrid | None]") -> None:
        if self.walker.walking:
            self._link.end("the map was replaced")
        self._orders += 1
        self.map_file, (self._voyage, grid) = path, loaded
        if grid:
            grid.header = messages.header(self._node.now(), self._node.settings.map_frame)
            self._grid.publish(grid)

    def _show_path(self, poses: Array) -> None:
        header = messages.header(self._node.now(), self._node.settings.map_frame)
        stamped = [PoseStamped(header=header, pose=messages.pose(pose)) for pose in poses]
        self._path.publish(Path(header=header, poses=stamped))


def _names(text: str) -> list[str]:
    return [*map(str, json.loads(text))]


def _announcement(text: str) -> dict[str, Any]:
    """What the mapper says of the map that it has saved."""
    saved = json.loads(text)
    pose = [*map(float, saved["pose"] or ())]
    texts = {name: str(saved[name]) for name in ("path", "simulation")}
    return {**texts, "pose": pose, "time": float(saved["time"])}


def _load(path: str, start: Array | None) -> "tuple[Voyage, OccupancyGrid | None]":
    # Imported here, because most pilots never get a map.
    from sm_bootstrap.navigation.map_file import load_map
    from sm_bootstrap.ros.control.voyage import Voyage

    voyage = Voyage(load_map(path), start)
    if voyage.map.group.space == 3:
        return voyage, None
    grid = voyage.map.occupancy.grid()
    height, width = grid.cells.shape
    origin = messages.pose(np.r_[grid.origin, 0, 0, 0, 0, 1])
    info = MapMetaData(resolution=float(grid.resolution), width=width, height=height, origin=origin)
    return voyage, OccupancyGrid(info=info, data=grid.cells.ravel().tolist())

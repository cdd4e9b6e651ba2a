"""The pilot's goals: the map, where goals come from, and the path that it shows."""

import json
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import String
from std_srvs.srv import Trigger

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.ros.control.protocol import INSTANT, GateState, Sensed
from sm_bootstrap.ros.control.review import mismatch
from sm_bootstrap.ros.link import GateLink, watch_channels
from sm_bootstrap.ros.localisation import Localisation, planar
from sm_bootstrap.ros.map_display import MapDisplay
from sm_bootstrap.ros.node import LATCHED, BaseNode
from sm_bootstrap.ros.settings import PilotSettings
from sm_bootstrap.ros.skipper import Skipper
from sm_bootstrap.ros.walker import Walker

if TYPE_CHECKING:
    from sm_bootstrap.navigation.occupancy import Grid
    from sm_bootstrap.ros.control.cruise import Cruise
    from sm_bootstrap.ros.control.voyage import Voyage


#: Seconds between two grids while the robot explores.
_REDRAW = 2.0
#: Tenths of a second for which a new map may take to be made, and to show where the robot is.
_PATIENCE = 600


class Goals:
    def __init__(
        self, node: BaseNode[PilotSettings], link: GateLink, calibration: Callable[[], Model | None]
    ) -> None:
        self._node, self._link, self._calibration = node, link, calibration
        self._walker, self._skipper = Walker(node, link, self._on_row), Skipper(node, link)
        self.localisation, self._display = Localisation(node), MapDisplay(node)
        #: The map's file once it is loaded, and what became of the last goal.
        self.map_file = self.outcome = ""
        self.accepted = 0
        self._voyage: Voyage | Cruise | None = None
        self._channels: list[str] = []
        self._recent: Model | None = None
        self._moved_at = np.inf
        self._route: Array | None = None
        #: Raised by every goal and every cancellation, so that only the latest of them counts.
        self._orders = self._planning = 0
        self._exploring = False
        #: The call that saves what was explored, and the journey that its map will replace.
        self._saving: tuple[Any, object] | None = None
        self._save = node.create_client(Trigger, "mapper/save", callback_group=node.waiting)
        watch_channels(node, self._on_channels)
        on_goal: Any = self._on_goal  # rclpy awaits a coroutine, though its annotations omit that.
        for kind, topic in ((PoseStamped, "goal_pose"), (String, "~/goal")):
            node.create_subscription(kind, topic, on_goal, 1, callback_group=node.waiting)
        node.serve("go", lambda: self._go(node.settings.goal))
        node.serve("explore", self._explore)
        node.serve("cancel", self.cancel)
        node.every(_REDRAW, self._redraw)
        if node.settings.map:
            self._adopt(node.settings.map, _load(node.settings.map, None, True))
        else:
            node.listen(String, "mapper/map", _announcement, self._on_map, LATCHED)

    @property
    def under_way(self) -> bool:
        return self._walker.walking or self._skipper.cruise is not None

    def cancel(self) -> str:
        self._orders += 1
        self._link.end("cancelled")
        return "cancelled"

    def check(self, recent: Model) -> None:
        """A map drives by a matrix of its own, which the latest calibration must bear out."""
        self._recent = recent
        if self.under_way and (outdated := self._outdated()):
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
        self._walker.on_state(state)
        self._skipper.on_state(state, paused=self._planning > 0)
        if self._voyage and self.under_way and self._voyage.route is not self._route:
            self._route = self._voyage.route
            self._display.show_path(self._voyage.map.group.as_spatial(self._route))

    def on_end(self, reason: str) -> None:
        if self.under_way:
            self._walker.forget()
            self._skipper.forget()
            self.outcome = reason
            self._display.show_path(np.empty((0, 7)))
            # However it ended, what was explored is worth keeping.
            if self._exploring:
                self._exploring = False
                self._saving = self._save.call_async(Trigger.Request()), self._voyage

    async def _go(self, goal: Array | str | None) -> str:
        """With None, explore."""
        if (saving := self._saving) and self._link.state:
            self._orders += 1
            order, permit, self._saving = self._orders, self._link.state.permit, None
            await self._new_map(*saving)
            self._check_order(order, permit)
        voyage, state = self._voyage, self._link.state
        if self._node.settings.steering:
            raise InputError("a steered robot takes no goals; drive it by cmd_vel")
        if voyage is None or state is None:
            raise InputError("there is no map yet; call mapper/save, or set the parameter map")
        if outdated := self._outdated():
            raise InputError(outdated)
        if not self.under_way and (self._link.driving or self._walker.obstacle()):
            raise InputError(self._walker.obstacle() or "cmd_vel is driving")
        if self._exploring:
            raise InputError("the robot is exploring; call pilot/cancel first")
        self._orders += 1
        order, wiring = (
            self._orders,
            (self._node.settings.input_names(state.motors), self._channels),
        )
        if voyage.map.floor:
            job = partial(cast("Cruise", voyage).go, goal, *wiring, state, self._calibration())
        elif goal is None:
            raise InputError("exploring needs a laser scanner that the calibration rests on")
        else:
            job = partial(cast("Voyage", voyage).go, goal, *wiring)
        self._planning += 1
        try:
            await self._node.result_of(job)
        finally:
            self._planning -= 1
        self._check_order(order, state.permit)
        if voyage is not self._voyage:
            raise InputError("the map was replaced meanwhile")
        if voyage.map.floor:
            self._skipper.start(cast("Cruise", voyage))
        elif not self.under_way:
            self._walker.start(cast("Voyage", voyage).decide, self._node.settings.settle)
        self.outcome, self.accepted, self._exploring = "", self.accepted + 1, goal is None
        self._node.publish_status()
        return "exploring" if self._exploring else "on the way"

    def _check_order(self, order: int, permit: str) -> None:
        """Setting a goal takes a moment, and a stop in that moment must not be undone."""
        if order != self._orders or not self._link.state or self._link.state.permit != permit:
            raise InputError("the goal was dropped, because the robot was stopped meanwhile")

    async def _explore(self) -> str:
        """Map what has been seen so far, which says how the scanner sits, and set out from that."""
        try:
            if self._node.settings.map:
                raise InputError("exploring makes a new map, so the parameter map must be empty")
            if self.under_way or not self._link.state or not self._save.service_is_ready():
                raise InputError("the pilot is under way, or the gate or the mapper is not running")
            self._orders += 1
            order, permit, before = self._orders, self._link.state.permit, self._voyage
            await self._new_map(self._save.call_async(Trigger.Request()), before)
            self._check_order(order, permit)
            return await self._go(None)
        except InputError as refusal:
            self._refuse(refusal)
            raise

    async def _new_map(self, saving: Any, before: object) -> None:
        """Wait until what ``mapper/save`` was asked for is in use, and the robot found on it."""
        for _ in range(_PATIENCE):
            if saving.done() and "The map is" not in saving.result().message:
                raise InputError(saving.result().message)
            placed = self._voyage is not before and self.localisation.state != "searching"
            if placed and self._link.alive:
                return
            await self._node.result_of(partial(time.sleep, 0.1))
        raise InputError("the robot was not found on a new map in time")

    def _refuse(self, refusal: InputError) -> None:
        self.outcome = f"refused: {refusal}"
        self._node.get_logger().warning(f"goal {self.outcome}")

    def _redraw(self) -> None:
        if self._exploring and self._skipper.cruise:
            self._display.show_grid(self._skipper.cruise.localiser.floor.grid)

    async def _on_goal(self, message: PoseStamped | String) -> None:
        try:
            await self._go(
                message.data if isinstance(message, String) else await self._pose(message)
            )
        except InputError as refusal:
            self._refuse(refusal)

    async def _pose(self, message: PoseStamped) -> Array:
        order, state = self._orders, self._link.state
        pose = await self.localisation.on_map(message.header, message.pose)
        if state:
            self._check_order(order, state.permit)
        return planar(pose) if self._voyage and self._voyage.map.group.space == 2 else pose

    def _on_row(self, row: Sensed) -> None:
        if row.executed.any() or row.starts_segment or self._moved_at == np.inf:
            self._moved_at = row.stamp
        if self._voyage:
            self._voyage.observe(row)
            if state := self._link.state:
                inputs = self._node.settings.input_names(state.motors)
                self.localisation.update(inputs, self._channels)

    def _on_channels(self, channels: list[str]) -> None:
        self._channels = channels

    def _on_map(self, saved: dict[str, Any]) -> None:
        """The mapper also says where on the map the robot was, which holds if it has not moved."""
        if saved["simulation"] != self._node.settings.simulation:
            return

        def stood() -> bool:
            return self._moved_at <= saved["time"] + INSTANT

        def adopt(known: bool, loaded: Future) -> None:
            if isinstance(error := loaded.exception(), InputError):
                self._node.get_logger().error(str(error))
            elif known and not stood():
                self._on_map(saved)
            else:
                self._adopt(saved["path"], loaded.result())

        pose = np.array(saved["pose"]) if saved["pose"] else None
        self._node.work(partial(_load, saved["path"], pose, stood()), partial(adopt, stood()))

    def _adopt(self, path: str, loaded: "tuple[Voyage | Cruise, Grid | None]") -> None:
        self._exploring = False
        if self.under_way:
            self._link.end("the map was replaced")
        self.map_file, (self._voyage, grid) = path, loaded
        self.localisation.use(self._voyage)
        self._display.show_map(self._voyage.map, grid, self.localisation.frame, path)


def _announcement(text: str) -> dict[str, Any]:
    """What the mapper says of the map that it has saved."""
    saved = json.loads(text)
    pose = [*map(float, saved["pose"] or ())]
    texts = {name: str(saved[name]) for name in ("path", "simulation")}
    return {**texts, "pose": pose, "time": float(saved["time"])}


def _load(path: str, pose: Array | None, stood: bool) -> "tuple[Voyage | Cruise, Grid | None]":
    """``pose`` is where the robot was when the map was saved, and ``stood`` that it still is."""
    # Imported here, because most pilots never get a map.
    from sm_bootstrap.navigation.map_file import load_map
    from sm_bootstrap.ros.control.cruise import Cruise
    from sm_bootstrap.ros.control.voyage import Voyage

    chart = load_map(path)
    # Scans are checked against such a pose, so for them a stale one does no harm.
    voyage = (
        Cruise(chart, chart.floor, pose) if chart.floor else Voyage(chart, pose if stood else None)
    )
    return voyage, chart.grid() if chart.group.space == 2 else None

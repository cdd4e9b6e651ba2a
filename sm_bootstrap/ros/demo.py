"""The demo: start the simulation's nodes, watch them babble, and ask for the model."""

import json
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from nav_msgs.msg import Path as Route
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.records import model_from_record
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.load import load_log
from sm_bootstrap.ros.client import Client, connect
from sm_bootstrap.ros.graph import Graph
from sm_bootstrap.ros.processes import Processes
from sm_bootstrap.ros.screen import picture

#: Seconds. The first start compiles, on a machine that may be busy.
_STARTING = 600
#: Steps per second at which the eye can follow the robot.
_WATCHABLE = 10.0
_TOUR = {"start": "Back to the start", "highest temperature": "Straight to the warmest place"}


class Demo:
    """Each method is one act. On a terminal the map is shown as it grows and refolds."""

    def __init__(self, graph: Graph, client: Client, console: Console) -> None:
        self.graph, self.client, self._console = graph, client, console
        self._caption = "Starting the nodes"
        self._done: float | None = None
        self._markers = client.latest(MarkerArray, "mapper/markers") if console.is_terminal else []
        self._path = client.latest(Route, "pilot/path")
        self._progress = client.latest(String, "bootstrap/progress")
        self._model = client.latest(String, "bootstrap/model")

    def __rich__(self) -> Group:
        size = self._console.size
        columns, lines = min(size.width, 72), max(min(size.height - 4, 24), 4)
        route = [stamped.pose.position for path in self._path for stamped in path.poses]
        drawn = [picture(shown.markers, route, columns, lines) for shown in self._markers]
        bar = ProgressBar(
            total=None if self._done is None else 1, completed=self._done or 0, width=columns
        )
        return Group(*drawn, bar, Text("\n" + self._caption))

    @property
    def log(self) -> Path:
        return Path(self.client.wait(lambda: self.client.value("mapper", "log"), _STARTING))

    def showing(self) -> AbstractContextManager[object]:
        """A context in which the picture is live. Its last frame stays."""
        if not self._console.is_terminal:
            return nullcontext()
        return Live(self, console=self._console, refresh_per_second=8, redirect_stdout=False)

    def say(self, text: str) -> None:
        self._console.print(text, markup=False, highlight=False, soft_wrap=True)

    def babble(self) -> None:
        client, steps = self.client, self.graph.parameters["babbler"]["steps"]

        def ended() -> str:
            done = int(client.value("babbler", "steps") or 0)
            status = client.statuses.get("babbler")
            if status and "another robot or simulation" in status.message:
                raise InputError(f"{status.message}; give --namespace")
            if done:
                self._caption = (
                    f"Babbling: step {done}. With its motors unknown, the map is a tangle."
                )
                self._done = done / steps if steps else None
            return client.value("babbler", "ended")

        client.wait(lambda: ended() or self._done is not None or not steps, _STARTING)
        reason = client.wait(ended)
        self.say(f"The robot has stopped babbling: {reason}.")

    def calibrate(self) -> Model:
        client, compiling = self.client, False
        reply = client.begin("bootstrap/optimize")
        while not reply.done():
            client.check()
            client.spin(0.05)
            for progress in (json.loads(message.data) for message in self._progress):
                self._caption, self._done = f"Bootstrapping: {progress['stage']}", progress["done"]
                if progress["compiling"] and not compiling:
                    compiling = True
                    self.say("Compiling for this machine. Later runs start at once.")
        if not reply.result().success:
            raise InputError(reply.result().message)
        model = model_from_record(json.loads(client.wait(lambda: self._model, _STARTING)[0].data))
        self._caption, self._done = "Folded by the matrix that was found.", 1
        self._watch_refold()
        return model

    def navigate(self) -> dict[str, dict[str, Any]]:
        """Make the map, return to the start, and go straight to the warmest place."""
        client = self.client
        self._caption, self._done = "Correcting the drift, and making the map", None
        # The model may reach this client before it reaches the mapper.
        client.wait(lambda: "The map is" in client.call("mapper/save"), _STARTING)
        client.wait(lambda: client.value("pilot", "map"), _STARTING)
        if self._console.is_terminal:
            client.set("world", "speed", _WATCHABLE)
        return {goal: self._travel(goal, caption) for goal, caption in _TOUR.items()}

    def _travel(self, goal: str, caption: str) -> dict[str, Any]:
        client, first = self.client, len(load_log(self.log))
        client.set("pilot", "goal", goal)
        self._caption = caption
        client.call("pilot/go")
        # The pilot's word on this goal follows its word on the last one.
        client.wait(lambda: client.value("pilot", "goals") == str(list(_TOUR).index(goal) + 1))
        client.wait(lambda: client.value("pilot", "goal") != "on the way")
        outcome, rows = client.value("pilot", "goal"), len(load_log(self.log))
        self.say(f"{caption}: {outcome} after {rows - first} steps.")
        return {"outcome": outcome, "steps": rows - first, "row": rows - 1}

    def _watch_refold(self) -> None:
        """Wait until the picture has stood still for a moment."""
        last, seen = None, time.monotonic()
        while self._markers and time.monotonic() - seen < 0.7:
            self.client.spin(0.05)
            if self._markers[0] is not last:
                last, seen = self._markers[0], time.monotonic()


@contextmanager
def running_demo(graph: Graph) -> Iterator[Demo]:
    with connect(graph) as client:
        state = client.node.resolve_topic_name("gate/state")
        if client.spin_for(0.25, lambda: client.node.count_publishers(state)):
            raise InputError(
                f"another robot or simulation uses {graph.namespace}; give --namespace"
            )
        with Processes(graph) as processes:
            client.check = processes.check
            demo = Demo(graph, client, Console(stderr=True))
            demo.say(f"Started {', '.join(graph.nodes)} in {graph.namespace}.")
            yield demo

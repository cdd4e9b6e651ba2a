"""The time of each service that does real work, against the same work called from Python."""

import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import String

from sm_bootstrap.bootstrap.classifier import classify
from sm_bootstrap.bootstrap.hypotheses import hypothesis_set
from sm_bootstrap.bootstrap.swarm import swarm
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.logs.load import load_log
from sm_bootstrap.navigation.map_file import load_map
from sm_bootstrap.navigation.navigator import Navigator
from sm_bootstrap.ros import graph
from sm_bootstrap.ros.client import Client, connect
from sm_bootstrap.ros.processes import Processes
from sm_bootstrap.ros.saving import write_map
from sm_bootstrap.sensing.structure import inspect

_SET, _PATIENCE = "se2_holonomic_1", 600
#: How often each call is made, by the steps in the log. The median leaves out a cold first call.
_REPEATS = {1000: 9, 10_000: 5}

#: A name, the service, the same work in Python, and what must follow the service, untimed.
Case = tuple[str, str, Callable[[], object], Callable[[], object]]


def measure(steps: int, repeats: int, directory: str) -> list[dict[str, Any]]:
    values = {"robot": f"{_SET}:0", "steps": steps, "directory": directory, "autostart": True}
    nodes, rows = graph.simulation(values, namespace="/services"), []
    with Processes(nodes) as processes, connect(nodes) as client:
        client.check = processes.check
        client.wait(lambda: client.value("babbler", "ended"), _PATIENCE)
        log = Path(client.wait(lambda: client.value("mapper", "log"), _PATIENCE))
        # On the large log, the swarm alone would take minutes.
        for name, service, direct, settle in _cases(client, log, with_swarm=steps <= 1000):
            by_service, by_python = [], []
            for _ in range(repeats):
                by_service.append(_seconds(client.call, service, _PATIENCE))
                settle()
                by_python.append(_seconds(direct))
            times = {"seconds": median(by_service), "python_seconds": median(by_python)}
            rows.append({"service": name, "input": f"{steps} steps", **times})
    return rows


def _cases(client: Client, log: Path, with_swarm: bool) -> Iterator[Case]:
    """In an order in which each leaves what the next needs: a model, then a map."""

    def rest() -> None:
        client.spin_for(0.1)

    yield "inspect", "bootstrap/inspect", lambda: inspect(load_log(log)), rest
    hypotheses = hypothesis_set(_SET)
    yield "classify", "bootstrap/classify", lambda: classify(load_log(log), hypotheses), rest
    if with_swarm:
        client.set("bootstrap", "search", "swarm")
        client.set("bootstrap", "conflict", "nw")
        yield "swarm", "bootstrap/optimize", lambda: swarm(load_log(log), "SE2", "gl"), rest
        client.set("bootstrap", "search", "default")
    yield "optimize", "bootstrap/optimize", lambda: calibrate(load_log(log)), rest

    model, copy = calibrate(load_log(log)), log.with_name("copy.json")
    saved = client.latest(String, "mapper/map")
    grids = client.latest(OccupancyGrid, "pilot/occupancy")

    def let_the_pilot_load_it() -> None:
        client.wait(lambda: grids, _PATIENCE).clear()

    yield "save", "mapper/save", lambda: write_map(log, model, copy), let_the_pilot_load_it
    chart = json.loads(client.wait(lambda: saved, _PATIENCE)[0].data)
    navigator = Navigator(load_map(chart["path"]), np.array(chart["pose"]))

    def halt() -> None:
        client.call("pilot/cancel", _PATIENCE)
        client.spin_for(2)  # The first step is still being planned.

    yield "go", "pilot/go", lambda: navigator.go("start"), halt


def _seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


if __name__ == "__main__":
    timed = []
    for size, count in _REPEATS.items():
        with TemporaryDirectory(prefix="sm_bootstrap_") as folder:
            timed += measure(size, count, folder)
    print(json.dumps({"services": timed}))

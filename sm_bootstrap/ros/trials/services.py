"""The time of the bootstrap node's services, against the same work called from Python."""

import json
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from sm_bootstrap.bootstrap.calibrate import calibrate
from sm_bootstrap.bootstrap.classifier import classify
from sm_bootstrap.bootstrap.hypotheses import hypothesis_set
from sm_bootstrap.logs.load import load_log
from sm_bootstrap.ros import graph
from sm_bootstrap.ros.client import connect
from sm_bootstrap.ros.processes import Processes
from sm_bootstrap.sensing.structure import inspect

_SET, _PATIENCE, _REPEATS = "se2_holonomic_1", 600, 5


def measure(directory: str) -> list[dict[str, Any]]:
    values = {"robot": f"{_SET}:0", "directory": directory, "autostart": True}
    nodes = graph.simulation(values, namespace="/services")
    direct: dict[str, Callable[[Any], object]] = {
        "optimize": calibrate,
        "classify": lambda log: classify(log, hypothesis_set(_SET)),
        "inspect": inspect,
    }
    rows = []
    with Processes(nodes) as processes, connect(nodes) as client:
        client.check = processes.check
        client.wait(lambda: client.value("babbler", "ended"), _PATIENCE)
        path = client.wait(lambda: client.value("mapper", "log"), _PATIENCE)
        for name, work in direct.items():
            calls = partial(client.call, f"bootstrap/{name}"), partial(_on_log, work, path)
            times = []
            for call in calls * _REPEATS:
                start = time.perf_counter()
                call()
                times.append(time.perf_counter() - start)
                client.spin_for(1.5 * (name == "optimize"))  # The mapper refolds meanwhile.
            service, python = median(times[::2]), median(times[1::2])
            rows.append({"service": name, "seconds": service, "python_seconds": python})
    return rows


def _on_log(work: Callable[[Any], object], path: str) -> None:
    work(load_log(path))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        print(json.dumps({"services": measure(folder)}))

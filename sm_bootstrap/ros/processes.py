"""Running a graph's nodes as child processes, where there is no ``ros2 launch``."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from sm_bootstrap.errors import InputError
from sm_bootstrap.ros.graph import Graph

#: Holds the id of the process that started a node. The node ends when that process is gone.
PARENT = "SM_BOOTSTRAP_PARENT"


class Processes:
    """A context in which the nodes run. With ``quiet``, each writes to a file in the directory."""

    def __init__(self, graph: Graph, quiet: bool = True) -> None:
        self.graph, self._quiet = graph, quiet
        self.running: dict[str, subprocess.Popen[bytes]] = {}
        self._started: dict[str, float] = {}
        self._parameters = graph.write_parameters()

    def __enter__(self) -> "Processes":
        for node in self.graph.nodes:
            self.start(node)
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.running.values():
            process.terminate()
        for process in self.running.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=10)
            process.kill()

    def start(self, node: str) -> None:
        command = [sys.executable, "-m", f"sm_bootstrap.ros.nodes.{node}", "--ros-args"]
        command += ["-r", f"__ns:={self.graph.namespace}", "--params-file", str(self._parameters)]
        for name, replacement in self.graph.remappings:
            command += ["-r", f"{name}:={replacement}"]
        environment = self.graph.applied_to(os.environ) | {PARENT: str(os.getpid())}
        self._started[node] = time.monotonic()
        with self._output(node, "ab") as file:
            output: Any = file if self._quiet else sys.__stderr__
            # In a session of its own, so that Ctrl-C reaches it once, and through this class.
            self.running[node] = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def revive(self) -> list[str]:
        """Start again the nodes that have ended, none of which moves the robot by starting.

        One that ends within moments of its start would only do so again, and is raised instead.
        """
        ended = [node for node, process in self.running.items() if process.poll() is not None]
        for node in ended:
            if self.running[node].returncode > 0 and time.monotonic() - self._started[node] < 20:
                self.check()
            self.start(node)
        return ended

    def check(self) -> None:
        """Raise if a node has ended."""
        for node, process in self.running.items():
            if (code := process.poll()) is not None:
                with self._output(node, "rb") as file:
                    said = file.read().decode(errors="replace").strip()
                if code == 2:
                    reason = said.rpartition("Error: ")[2].partition("\n")[0]
                    raise InputError(f"{node}: {reason or 'its parameters were refused'}")
                raise RuntimeError(f"the node {node} ended with status {code}\n{said}")

    def _output(self, node: str, mode: str) -> IO[bytes]:
        return Path(self.graph.directory / f"{node}.out" if self._quiet else os.devnull).open(mode)

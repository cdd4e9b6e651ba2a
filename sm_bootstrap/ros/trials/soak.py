"""The simulation's nodes, killed and restarted at random. Arguments: the kills, and a seed."""

import json
import sys
from collections import Counter
from itertools import pairwise
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.logs.load import load_log
from sm_bootstrap.ros import graph, messages
from sm_bootstrap.ros.client import Client, connect
from sm_bootstrap.ros.control.protocol import Sensed
from sm_bootstrap.ros.node import HISTORY, STREAM
from sm_bootstrap.ros.processes import Processes
from sm_bootstrap.ros.trials.usage import usage

_PATIENCE = 300
Step = tuple[float, ...]


def _step(time: float, executed: Array) -> Step:
    """Steps have random directions, so this tells any two apart."""
    return tuple(np.round([time, *executed], 6).tolist())


class Witness:
    """Listens to the world itself, from its first tick, and keeps the robot babbling."""

    def __init__(self, client: Client) -> None:
        self._client, self._time = client, 0.0
        self.steps: list[Step] = []
        client.node.create_subscription(JointState, "world/joint_states", self._on_tick, HISTORY)

    def babble(self, steps: int) -> None:
        client, goal = self._client, len(self.steps) + steps
        for _ in range(_PATIENCE * 2):
            client.begin("babbler/start")
            if client.spin_for(0.5, lambda: len(self.steps) >= goal):
                return
        raise TimeoutError(f"the graph did not recover: {client.statuses}")

    def wait_for_the_log(self) -> None:
        """After a stop, until the world has stood for some ticks and the mapper has seen that."""
        client = self._client
        rows = client.latest(Float64MultiArray, "mapper/rows", STREAM)
        client.wait(lambda: rows and self._time - 3 >= self.steps[-1][0], _PATIENCE)
        stood = self._time
        client.wait(lambda: Sensed.from_numbers(np.array(rows[0].data)).stamp >= stood, _PATIENCE)

    def _on_tick(self, feedback: JointState) -> None:
        self._time = messages.seconds(feedback.header.stamp)
        if any(feedback.velocity):
            self.steps.append(_step(self._time, np.asarray(feedback.velocity)))


def audit(truth: list[Step], chain: Chain) -> dict[str, int]:
    """Compare the log's steps with the world's."""
    assert chain.times is not None
    segments = [
        [_step(t, u) for t, u in zip(chain.times[rows], chain.steps[rows], strict=True) if u.any()]
        for rows in chain.segments
    ]
    logged, true = Counter(step for segment in segments for step in segment), Counter(truth)
    successive = set(pairwise(truth))
    return {
        "steps": len(truth),
        "segments": len(segments),
        "doubled_or_invented": (logged - true).total(),
        "lost_within_a_segment": sum(p not in successive for s in segments for p in pairwise(s)),
        "lost_between_segments": (true - logged).total(),
    }


def measure(kills: int, seed: int, directory: str) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    values = {"pattern": "S", "steps": 0, "seed": seed, "directory": directory}
    nodes = graph.simulation(values, namespace="/soak")
    with Processes(nodes) as processes, connect(nodes) as client:
        client.check, witness, killed = processes.check, Witness(client), Counter[str]()
        client.wait(lambda: client.value("gate", "world/joint_states").endswith("Hz"), 600)
        witness.babble(1)
        # Each round kills every node once, in a random order.
        for node in np.ravel([rng.permutation(nodes.nodes) for _ in range(kills)])[:kills].tolist():
            witness.babble(int(rng.integers(5, 100)))
            processes.running[node].kill()
            processes.running[node].wait()
            processes.start(node)
            killed[node] += 1

        def usages(steps: int) -> dict[str, Any]:
            witness.babble(steps)
            return {node: usage(process.pid) for node, process in processes.running.items()}

        calm = 100 * kills
        before, after = usages(2000), usages(calm)
        client.call("babbler/stop", _PATIENCE)
        witness.wait_for_the_log()
    growth = {
        node: {
            "kills": killed[node],
            "megabytes_gained": after[node].megabytes - before[node].megabytes,
            "files_gained": after[node].open_files - before[node].open_files,
        }
        for node in nodes.nodes
    }
    chain = load_log(nodes.directory / "log1.csv")
    return audit(witness.steps, chain) | {"calm_steps": calm, "nodes": growth}


if __name__ == "__main__":
    with TemporaryDirectory(prefix="sm_bootstrap_") as scratch:
        print(json.dumps(measure(int(sys.argv[1]), int(sys.argv[2]), scratch)))

"""The mapper under a 1080-beam lidar at 40 Hz and feedback at 100 Hz. Argument: robot seconds."""

import array
import json
import math
import sys
import time
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sensor_msgs.msg import JointState, LaserScan
from std_msgs.msg import Float64MultiArray

from sm_bootstrap.ros import graph, messages
from sm_bootstrap.ros.client import Client, connect
from sm_bootstrap.ros.processes import Processes
from sm_bootstrap.ros.trials.usage import usage

_BEAMS = 1080
#: Ticks per second. Feedback comes on every second tick and a scan on every fifth.
_TICKS = 200
_MESSAGES_PER_SECOND = 140
_REAL_TIME = 10


class Feed:
    def __init__(self, client: Client, mapper: int) -> None:
        self._client, self._mapper, self._tick = client, mapper, 1000 * _TICKS
        self._joints = client.node.create_publisher(JointState, "joints", 100)
        self._scans = client.node.create_publisher(LaserScan, "scan", 100)
        self.rows: list[float] = []
        client.node.create_subscription(
            Float64MultiArray, "mapper/rows", lambda row: self.rows.append(row.data[1]), 1000
        )
        ranges = np.random.default_rng(0).uniform(0.5, 9, (50, _BEAMS)).astype(np.float32)
        self._ranges = [array.array("f", scan.tobytes()) for scan in ranges]
        client.wait(lambda: "mapper" in client.statuses, 600)
        client.wait(
            lambda: self._scans.get_subscription_count() and self._joints.get_subscription_count(),
            60,
        )

    def run(self, seconds: float, real_time: bool) -> dict[str, float]:
        """Otherwise as fast as the mapper goes, and never more than half a second ahead of it."""
        before, began, first = usage(self._mapper), time.monotonic(), self._tick
        for _ in range(round(seconds * _TICKS)):
            self._tick += 1
            now = self._tick / _TICKS
            self._publish(now)
            if real_time:
                time.sleep(max(0.0, began + now - first / _TICKS - time.monotonic()))
                self._client.spin(0)
            elif self.rows[-1] < now - 0.5:
                self._client.wait(lambda: self.rows[-1] >= self._tick / _TICKS - 0.3, 60)
        after = usage(self._mapper)
        share = (after.cpu_seconds - before.cpu_seconds) / seconds
        per_message = 1e6 * share / _MESSAGES_PER_SECOND
        return {
            "cores": share,
            "microseconds_per_message": per_message,
            "megabytes": after.megabytes,
        }

    def _publish(self, now: float) -> None:
        if self._tick % 2 == 0:
            angles = messages.doubles([9 * math.sin(now / 3), 7 * math.cos(now / 2)])
            self._joints.publish(
                JointState(header=messages.header(now), name=["a", "b"], position=angles)
            )
        if self._tick % 5 == 0:
            scan = LaserScan(header=messages.header(now), angle_increment=0.0043, range_max=30.0)
            scan.ranges = self._ranges[self._tick // 5 % len(self._ranges)]
            self._scans.publish(scan)


def measure(seconds: float, directory: str) -> dict[str, Any]:
    values = {"motors": ["a", "b"], "max_command": 1, "feedback": "joints", "sensors": "scan"}
    nodes = graph.robot(
        "joint_velocity", values | {"directory": directory}, namespace="/throughput"
    )
    nodes = replace(nodes, environment=graph.loopback()).without(
        "gate", "babbler", "bootstrap", "pilot"
    )
    with Processes(nodes) as processes, connect(nodes) as client:
        client.check = processes.check
        feed = Feed(client, processes.running["mapper"].pid)
        feed.run(2, real_time=True)
        client.wait(lambda: feed.rows, 60)
        results = {"real_time_at_start": feed.run(_REAL_TIME, real_time=True)}
        tenths = [feed.run(seconds / 10, real_time=False) for _ in range(10)]
        results |= {"first_tenth": tenths[0], "last_tenth": tenths[-1]}
        results["real_time_at_end"] = feed.run(_REAL_TIME, real_time=True)
    # Every fourth scan makes a row, so a longer interval is a scan that was lost.
    return results | {"rows": len(feed.rows), "rows_late": int((np.diff(feed.rows) > 0.11).sum())}


if __name__ == "__main__":
    with TemporaryDirectory(prefix="sm_bootstrap_") as scratch:
        print(json.dumps(measure(float(sys.argv[1]), scratch)))

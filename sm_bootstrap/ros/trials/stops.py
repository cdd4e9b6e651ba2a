"""Every cause of a stop, in real time under the default timeouts. Argument: the trials of each."""

import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool, String

from sm_bootstrap.bootstrap.calibration_file import save_calibration
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.ros import graph, messages
from sm_bootstrap.ros.client import Client, connect
from sm_bootstrap.ros.control.protocol import GateState, decode
from sm_bootstrap.ros.node import STREAM
from sm_bootstrap.ros.processes import Processes

_PATIENCE = 60
#: Seconds from one tick of the driver to the next. A scan comes on every tenth, at 5 Hz.
_TICK = 0.02


class Rig:
    """A driver that keeps its last command for ever, and a user who drives it."""

    def __init__(self, processes: Processes, client: Client) -> None:
        self._processes, self._client, node = processes, client, client.node
        #: What is wrong at the moment, by name.
        self.faults: set[str] = set()
        self._ticks, self._scan_stamp = 0, 0.0
        self._moving, self._stopped_at, self._speed = False, 0.0, 0.0
        self._state = client.latest(String, "gate/state", STREAM)
        topics = {"/clock": Clock, "odometry": Odometry, "scan": LaserScan, "cmd_vel": TwistStamped}
        topics |= {"estop": Bool, "bumper": Bool}
        self._out = {name: node.create_publisher(kind, name, 10) for name, kind in topics.items()}
        node.create_subscription(TwistStamped, "motors", self._on_command, 100)
        node.create_timer(_TICK, self._tick)

    def causes(self) -> Iterator[tuple[str, str, Callable[[], Any]]]:
        """Each with the node that drives, and a context in which it holds."""
        yield "babbler/stop", "babbler", lambda: self._call("babbler/stop")
        yield "e-stop", "pilot", lambda: self._switch("estop")
        yield "bumper", "pilot", lambda: self._switch("bumper")
        for fault in ("obstacle", "silent scan", "frozen stamps", "silent feedback"):
            yield fault, "pilot", partial(self._fault, fault)
        yield "stalled clock", "pilot", lambda: self._fault("stalled clock")
        yield "silent cmd_vel", "pilot", lambda: self._fault("silent cmd_vel")
        for node, source, number in [
            ("gate", "babbler", signal.SIGTERM),
            ("gate", "babbler", signal.SIGKILL),
            ("gate", "babbler", signal.SIGSTOP),
            ("babbler", "babbler", signal.SIGINT),
            ("babbler", "babbler", signal.SIGKILL),
        ]:
            yield f"{number.name} to {node}", source, partial(self._signal, node, number)

    def trial(self, source: str, cause: Callable[[], Any], phase: float) -> float | None:
        """The seconds to a zero, or None if the robot had stopped before the cause."""
        self._get_moving(source)
        self._client.spin_for(phase)
        moving, began = self._moving, time.monotonic()
        with cause():
            self._client.wait(lambda: not self._moving, _PATIENCE)
            seconds = self._stopped_at - began
            self._speed = 0.0
        self._client.call("babbler/stop", _PATIENCE)
        self._client.wait(lambda: not self._gate.source and not self._moving, _PATIENCE)
        return seconds if moving else None

    @property
    def _gate(self) -> GateState:
        return decode(GateState, self._client.wait(lambda: self._state, _PATIENCE)[0].data)

    def _get_moving(self, source: str) -> None:
        client, deadline = self._client, time.monotonic() + _PATIENCE
        while not self._moving:
            if time.monotonic() > deadline:
                raise TimeoutError(f"the robot does not start: {client.statuses}")
            self._speed = 0.0
            client.spin_for(0.1)
            client.wait(lambda: not self._gate.problem, _PATIENCE)
            if source == "babbler":
                client.begin("babbler/start")
            else:
                self._speed = 0.1
            client.spin_for(1.5, lambda: self._moving)

    @contextmanager
    def _call(self, service: str) -> Iterator[None]:
        self._client.begin(service)
        yield

    @contextmanager
    def _switch(self, topic: str) -> Iterator[None]:
        self._out[topic].publish(Bool(data=True))
        yield
        self._out[topic].publish(Bool(data=False))

    @contextmanager
    def _fault(self, name: str) -> Iterator[None]:
        self.faults.add(name)
        yield
        self.faults.clear()

    @contextmanager
    def _signal(self, node: str, number: int) -> Iterator[None]:
        process = self._processes.running[node]
        process.send_signal(number)
        yield
        if number == signal.SIGSTOP:
            process.send_signal(signal.SIGCONT)
            return
        self._client.wait(lambda: process.poll() is not None, _PATIENCE)
        self._client.spin_for(0.1)
        self._client.statuses.pop(node, None)
        self._processes.start(node)
        self._client.wait(lambda: node in self._client.statuses, _PATIENCE)
        self._client.spin_for(0.3)

    def _on_command(self, command: TwistStamped) -> None:
        moving = bool(command.twist.linear.x or command.twist.angular.z)
        if self._moving and not moving:
            self._stopped_at = time.monotonic()
        self._moving = moving

    def _tick(self) -> None:
        self._ticks, now, faults = self._ticks + 1, time.time(), self.faults
        header = messages.header(now, "base_link")
        if "stalled clock" not in faults:
            self._out["/clock"].publish(Clock(clock=header.stamp))
        if "silent feedback" not in faults:
            self._out["odometry"].publish(Odometry(header=header))
        if self._ticks % 2 and "silent cmd_vel" not in faults:
            self._out["cmd_vel"].publish(TwistStamped(twist=messages.twist([self._speed], ["vx"])))
        if self._ticks % 10 == 0 and "silent scan" not in faults:
            self._scan_stamp = self._scan_stamp if "frozen stamps" in faults else now
            scan = LaserScan(header=messages.header(self._scan_stamp, "base_link"), range_max=12.0)
            scan.angle_increment = float(np.radians(1))
            scan.ranges = [0.3 if "obstacle" in faults else 3.0] * 360
            self._out["scan"].publish(scan)


def measure(trials: int, directory: str) -> dict[str, Any]:
    matrix, calibration = np.eye(3)[:, [0, 2]], f"{directory}/robot.yaml"
    known: dict[str, Any] = dict.fromkeys(("scale", "mirror", "front"), "input")
    save_calibration(
        Model("SE2", ("vx", "wz"), matrix, np.eye(6), "determined", **known), calibration
    )
    values = {"command_topic": "motors", "feedback": "odometry", "sensors": "scan", "step": 1000}
    values |= {"bumpers": "bumper", "use_sim_time": True, "settle": 0}
    values |= {"directory": directory, "calibration": calibration}
    nodes = graph.robot("twist_stamped", values, namespace="/stops").without("bootstrap")
    nodes = replace(nodes, environment=graph.loopback() | {"ROS_HOME": directory})
    rng, rows, loads = np.random.default_rng(0), [], []
    with Processes(nodes) as processes, connect(nodes) as client:
        rig = Rig(processes, client)
        for name, source, cause in rig.causes():
            # The cause falls anywhere between two scans, and between two cycles of the gate.
            tried = [rig.trial(source, cause, rng.uniform(0, 0.2)) for _ in range(trials)]
            times = [seconds for seconds in tried if seconds is not None]
            row = {"cause": name, "trials": len(times), "stopped_beforehand": tried.count(None)}
            rows.append(
                row | {"median": median(times or [np.nan]), "worst": max(times or [np.nan])}
            )
            loads.append(os.getloadavg()[0])
    return {"stops": rows, "load_average": median(loads), "cores": os.cpu_count()}


if __name__ == "__main__":
    with TemporaryDirectory(prefix="sm_bootstrap_") as scratch:
        print(json.dumps(measure(int(sys.argv[1]), scratch)))

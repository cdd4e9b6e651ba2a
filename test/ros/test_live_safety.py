"""Every stop condition, triggered while the robot moves, and timed at the driver in real time."""

import json
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.qos import qos_profile_sensor_data
from stand_in import SWAPPED, UNICYCLE, Base
from std_msgs.msg import Bool, String

from sm_bootstrap import InputError, Model, save_calibration
from sm_bootstrap.ros import graph
from sm_bootstrap.ros.client import connect
from sm_bootstrap.ros.node import LATCHED

LIMIT = 0.5
SHUTTLE = {"pattern": "own_strategy:Shuttle", "step": 1000.0}


class Rig:
    """A base in real time under the default watchdogs, which a busy machine may trip by itself."""

    def __init__(self, processes, client, base):
        self.processes, self.client, self.base = processes, client, base
        self._state = client.latest(String, "gate/state", 10)
        client.check = lambda: None  # Here nodes are meant to end, so every wait has a limit.
        base.run_in_real_time()

    @property
    def gate(self):
        return json.loads(self._state[0].data)

    def get_moving(self):
        deadline = time.monotonic() + 60
        while not self.base.commanded:
            assert time.monotonic() < deadline, self.client.statuses
            for node, process in self.processes.running.items():
                if process.poll() is not None:
                    self.processes.start(node)
            self.order()
            self.client.spin_for(0.2)

    def order(self):
        # A request to a babbler that has just been killed gets no answer.
        self.client.spin_for(3, self.client.begin("babbler/start").done)

    def stops(self, name, cause, reason, undo=lambda: None):
        """A busy machine can delay any process, so the best of up to four trials counts."""
        trials = []
        while len(trials) < 4 and min(trials, default=1) >= LIMIT:
            self.get_moving()
            count, began = len(self.base.commands), cause() or time.monotonic()
            self.client.wait(lambda: not self.base.commanded, 20)
            stopped = next(at for at, speeds, _ in self.base.commands[count:] if not speeds.any())
            self.client.spin_for(0.2)
            undo()
            count, said = len(self.base.commands), self.gate["stopped"]
            self.client.spin_for(0.8)
            assert not any(speeds.any() for _, speeds, _ in self.base.commands[count:]), "restarted"
            trials.append(stopped - began if reason in said else np.inf)
        print(f"stop on {name}: {min(trials):.3f} s")
        assert min(trials) < LIMIT, (name, trials, said)

    def send(self, node, number):
        return lambda: self.processes.running[node].send_signal(number)

    def revive(self, node):
        self.processes.running[node].wait(20)
        self.processes.start(node)


def wheeled(start, **values):
    values = {"motors": list(SWAPPED), "max_command": 0.5, "guard_distance": 0} | SHUTTLE | values
    processes, client = start(graph.robot("joint_velocity", values).without("bootstrap", "pilot"))
    return Rig(processes, client, Base(client, SWAPPED))


def test_topics_and_services_stop_the_robot_in_time(start):
    rig = wheeled(start, use_sim_time=True, bumpers=["/bumper"])
    client, silent = rig.client, rig.base.silent
    estop = client.node.create_publisher(Bool, "estop", qos_profile_sensor_data)
    rig.get_moving()

    def call_stop():
        client.begin("babbler/stop")

    def freeze_stamps():
        frozen = rig.base.time
        rig.base.stamps = lambda topic, now: frozen if topic == "scan" else now

    def thaw_stamps():
        rig.base.stamps = lambda topic, now: now

    def press(pressed):
        estop.publish(Bool(data=pressed))

    client.wait(estop.get_subscription_count, 20)
    rig.stops("babbler/stop", call_stop, "babbler/stop")
    rig.stops("e-stop", lambda: press(True), "e-stop", lambda: press(False))
    rig.stops("stale sensor", lambda: silent.add("scan"), "/scan is stale", silent.clear)
    rig.stops("stale feedback", lambda: silent.add("feedback"), "/joint_states", silent.clear)
    rig.stops("stalled clock", lambda: silent.add("clock"), "clock has stalled", silent.clear)
    rig.stops("frozen stamps", freeze_stamps, "/scan is stale", thaw_stamps)


def test_the_end_of_a_node_stops_the_robot_in_time(start, tmp_path):
    rig = wheeled(start)
    for node, number, reason in [
        ("babbler", signal.SIGKILL, "babbler fell silent"),
        ("babbler", signal.SIGINT, "babbler shut down"),
        ("gate", signal.SIGINT, "gate shut down"),
        ("gate", signal.SIGTERM, "gate shut down"),
    ]:
        rig.stops(f"{number.name} to {node}", rig.send(node, number), reason)
        assert rig.processes.running[node].wait(20) == (-9 if number == signal.SIGKILL else 0)

    requests = rig.client.node.create_publisher(String, "gate/request", 10)

    def send_nonsense():
        rig.client.wait(requests.get_subscription_count, 20)
        requests.publish(String(data="{"))

    rig.stops("an exception in the gate", send_nonsense, "shut down")
    assert rig.processes.running["gate"].wait(20) == 1

    # Nothing can stop the base while the gate is dead, but the next gate does, and for good.
    rig.get_moving()
    rig.send("gate", signal.SIGKILL)()
    rig.revive("gate")
    rig.client.wait(lambda: not rig.base.commanded, 60)
    rig.client.spin_for(1)
    assert not rig.base.commanded and not rig.gate["source"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_the_robot_command_takes_its_nodes_and_the_motion_with_it(tmp_path, number):
    command = [sys.executable, "-m", "sm_bootstrap", "robot", "--preset", "twist_stamped"]
    command += ["--set", f"directory={tmp_path}", "--set", "step=100"]
    with connect(graph.robot("twist_stamped", {})) as client:
        rig = Rig(SimpleNamespace(running={}), client, base := Base(client, UNICYCLE, TwistStamped))
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        try:
            rig.get_moving()
            process.send_signal(number)
            client.wait(lambda: not base.commanded, 20)
            # The nodes share this pipe, so it closes only when they have all ended.
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == (0 if number == signal.SIGINT else -9)
    stamps = [(m.header.stamp.sec, m.header.stamp.nanosec) for _, _, m in base.commands]
    assert stamps == sorted(set(stamps)) and abs(stamps[-1][0] - time.time()) < 120
    assert (
        np.abs([speeds for _, speeds, _ in base.commands]) <= np.array([0.15, 0.8]) + 1e-12
    ).all()


def test_a_bug_in_a_strategy_stops_the_robot(start, tmp_path):
    trap = tmp_path / "trap"
    rig = wheeled(start, **{"strategy.trap": str(trap), "step": 0.25, "settle": 0.0})
    babbler = rig.processes.running["babbler"]
    # A watchdog that trips by itself ends the walk before the strategy is asked again.
    for _ in range(4):
        trap.unlink(missing_ok=True)
        rig.get_moving()
        assert babbler.poll() is None
        trap.touch()
        if rig.client.spin_for(10, babbler.poll):
            break
    assert babbler.poll() == 1
    rig.client.spin_for(LIMIT)
    assert not rig.base.commanded and not rig.gate["source"]
    assert "ZeroDivisionError" in (rig.processes.graph.directory / "babbler.out").read_text()


def test_a_latched_estop_holds_and_a_bumper_ends_the_step(start):
    rig = wheeled(start, bumpers=["/bumper"])
    client, base = rig.client, rig.base
    estop = client.node.create_publisher(Bool, "estop", LATCHED)
    estop.publish(Bool(data=True))
    bumper = client.node.create_publisher(Bool, "/bumper", 10)
    client.wait(
        lambda: "babbler" in client.statuses and "e-stop" in client.statuses["babbler"].message, 60
    )
    with pytest.raises(InputError, match=r"the e-stop is pressed|not running"):
        client.call("babbler/start", 60)
    estop.publish(Bool(data=False))

    rig.get_moving()
    forward = base.commands[-1][1]
    bumper.publish(Bool(data=True))
    client.wait(lambda: not base.commanded, 20)
    count = len(base.commands)
    client.wait(lambda: base.commanded or not rig.gate["source"], 20)
    assert all(speeds @ forward <= 0 for _, speeds, _ in base.commands[count:])


def test_the_pilot_refuses_assumptions_and_stops_with_its_stream(start, tmp_path):
    matrix = np.column_stack(list(UNICYCLE.values()))
    model = Model("SE2", ("vx", "wz"), matrix, 1e-8 * np.eye(6), "determined", scale="input")
    save_calibration(model, tmp_path / "robot.yaml")
    values = {"calibration": str(tmp_path / "robot.yaml"), "guard_distance": 0}
    nodes = graph.robot("twist_stamped", values).without("babbler", "mapper", "bootstrap")
    processes, client = start(nodes)
    # The driver takes the other kind of Twist than the preset names.
    rig = Rig(processes, client, base := Base(client, UNICYCLE, Twist))
    cmd_vel, command = client.node.create_publisher(TwistStamped, "cmd_vel", 10), TwistStamped()
    command.twist.linear.x, command.twist.angular.z = 0.6, 1.2
    stream = client.node.create_timer(0.05, lambda: cmd_vel.publish(command))

    client.wait(
        lambda: "pilot" in client.statuses and "mirror" in client.statuses["pilot"].message, 60
    )
    rig.client.spin_for(0.5)
    assert not any(speeds.any() for _, speeds, _ in base.commands)
    assert not client.node.count_publishers("/sm_bootstrap/odom")
    client.set("pilot", "turns_left", "wz")
    client.wait(lambda: "interrupted" in client.statuses["pilot"].message, 60)
    # A pilot that was held up may hear the gate before the stream, which is no pause in that.
    rig.send("pilot", signal.SIGSTOP)()
    stream.cancel()
    client.spin_for(1.2)
    rig.send("pilot", signal.SIGCONT)()
    client.spin_for(0.15)
    stream.reset()
    client.spin_for(0.8)
    assert not any(speeds.any() for _, speeds, _ in base.commands)

    def order():
        if "mirror" in client.statuses["pilot"].message:  # A second trial has a new pilot.
            client.set("pilot", "turns_left", "wz")
        stream.reset()
        cmd_vel.publish(TwistStamped())

    rig.order = order
    rig.get_moving()
    client.wait(lambda: rig.get_moving() or base.commands[-1][1][0] == pytest.approx(0.15), 30)
    speed, _, turn = matrix @ base.commands[-1][1]
    assert turn / speed == pytest.approx(2.0) and isinstance(base.commands[-1][2], Twist)

    rig.stops("the end of cmd_vel", stream.cancel, "cmd_vel has ended")
    rig.stops("stale sensor", lambda: base.silent.add("scan"), "stale", base.silent.clear)
    rig.stops("SIGKILL to pilot", rig.send("pilot", signal.SIGKILL), "pilot fell silent")


def test_what_keeps_the_robot_from_starting_is_said(start, tmp_path):
    model = Model(
        "SE2", ("vx", "wz"), np.eye(3, 2), np.eye(6), "determined", scale="user", mirror="user"
    )
    save_calibration(model, tmp_path / "robot.yaml")
    values = {"sensors": ["/lidar"], "calibration": str(tmp_path / "robot.yaml")}
    _, client = start(graph.robot("twist", values, namespace="/").without("bootstrap"))
    Base(client, UNICYCLE, Twist).run_in_real_time()

    def says(node, *words):
        client.wait(
            lambda: (
                node in client.statuses and all(w in client.statuses[node].message for w in words)
            ),
            60,
        )

    says("babbler", "no message on /lidar", "/scan")
    with pytest.raises(InputError, match=r"no message on /lidar|not running"):
        client.call("babbler/start", 60)
    says("pilot", "cmd_vel is a topic of the driver")
    client.wait(lambda: client.value("gate", "/odom").endswith("Hz"), 60)
    assert client.value("gate", "/lidar") == "waiting"

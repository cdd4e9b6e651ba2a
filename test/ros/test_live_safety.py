"""Every stop condition, triggered while the robot moves: its cause, and that it lasts.

How soon the zero comes is for ``sm-bootstrap evaluate stops``. The timeouts here are long enough
that a busy machine trips none, and so is the bound on each stop.
"""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Range
from stand_in import HALL, SWAPPED, UNICYCLE, Base, box
from std_msgs.msg import Bool, Float64MultiArray, String

from sm_bootstrap import InputError, Model, save_calibration
from sm_bootstrap.ros import graph
from sm_bootstrap.ros.client import connect
from sm_bootstrap.ros.messages import seconds
from sm_bootstrap.ros.models import model_message
from sm_bootstrap.ros.node import LATCHED
from sm_bootstrap.ros.processes import Processes

BOUND, SLOW = 5, 60
PATIENT = {"source_timeout": 1.0, "clock_timeout": 1.0}
SHUTTLE = {"pattern": "own_strategy:Shuttle", "step": 1000.0, "settle": 0.0}


class Rig:
    """A base in real time, which holds its last command for ever."""

    def __init__(self, processes, client, base):
        self.processes, self.client, self.base = processes, client, base
        self._state = client.latest(String, "gate/state", 10)
        client.check = lambda: None  # Here nodes are meant to end, so every wait has a limit.
        base.run_in_real_time()

    @property
    def gate(self):
        return json.loads(self.client.wait(lambda: self._state, SLOW)[0].data)

    def says(self, node, *words):
        statuses = self.client.statuses
        self.client.wait(
            lambda: node in statuses and all(w in statuses[node].message for w in words), SLOW
        )

    def moves(self):
        self.client.wait(lambda: self.base.commanded and self.gate["source"], SLOW)

    def babble(self):
        self.client.wait(lambda: not self.gate["problem"], SLOW)
        # By now the babbler has heard that too.
        self.stays_still(3)
        self.says("babbler", "waiting for babbler/start")
        self.client.call("babbler/start", SLOW)
        self.moves()

    def halts(self):
        self.client.wait(lambda: not self.base.commanded, BOUND)

    def stays_still(self, commands=6):
        """Counted in the gate's states, so that a gate that is late cannot pass by default."""
        count, until = len(self.base.commands), self.gate["time"] + 0.05 * commands
        self.client.wait(lambda: self.gate["time"] > until, SLOW)
        assert not any(speeds.any() for _, speeds, _ in self.base.commands[count:])

    def stops(self, reason, undo=lambda: None):
        """The drive ends for that reason, and does not go on once the cause has gone."""
        self.halts()
        self.client.wait(lambda: not self.gate["source"], BOUND)
        assert reason in self.gate["stopped"]
        undo()
        self.stays_still()

    def send(self, node, number):
        self.processes.running[node].send_signal(number)

    def revive(self, node, status):
        process = self.processes.running[node]
        self.client.wait(lambda: process.poll() is not None, SLOW)
        assert process.returncode == status
        self.client.spin_for(0.1)
        self.client.statuses.pop(node, None)
        self.processes.start(node)
        self.says(node)

    def publisher(self, kind, topic, qos=10):
        publisher = self.client.node.create_publisher(kind, topic, qos)
        self.client.wait(publisher.get_subscription_count, SLOW)
        return publisher


def wheeled(start, **values):
    values = {"motors": list(SWAPPED), "max_command": 0.5} | PATIENT | SHUTTLE | values
    processes, client = start(graph.robot("joint_velocity", values).without("bootstrap", "pilot"))
    return Rig(processes, client, Base(client, SWAPPED))


def test_topics_and_services_stop_the_robot(start):
    rig = wheeled(start, use_sim_time=True, bumpers=["/bumper"])
    client, base, silent = rig.client, rig.base, rig.base.silent
    rig.says("babbler", "nothing publishes the bumper /bumper")
    bumper = rig.publisher(Bool, "/bumper")
    estop = rig.publisher(Bool, "estop", qos_profile_sensor_data)

    rig.babble()
    permit, requests = rig.gate["permit"], rig.publisher(String, "gate/request")
    request = {"simulation": "", "source": "babbler", "permit": permit, "time": 0, "velocity": "ab"}
    for nonsense in ("{", "[]", "{}", "[" * 10**5, json.dumps(request)):
        requests.publish(String(data=nonsense))
    rig.publisher(String, "gate/state").publish(String(data=json.dumps(rig.gate | {"sent": "x"})))
    rig.publisher(Float64MultiArray, "mapper/rows").publish(Float64MultiArray())
    silent.add("scan")
    rig.halts()
    silent.clear()
    rig.moves()
    assert rig.gate["permit"] == permit, "neither nonsense nor a dropout ends the drive"

    client.call("babbler/stop", SLOW)
    rig.stops("babbler/stop")
    for topic, reason in [("feedback", "/joint_states"), ("clock", "the clock has stalled")]:
        rig.babble()
        silent.add(topic)
        rig.stops(reason, silent.clear)
    rig.babble()
    frozen, true = base.time, base.stamps
    base.stamps = lambda topic, now: frozen if topic == "scan" else now
    rig.stops("/scan is stale", lambda: setattr(base, "stamps", true))
    rig.babble()
    estop.publish(Bool(data=True))
    rig.stops("e-stop", lambda: estop.publish(Bool(data=False)))

    rig.babble()
    forward = base.commands[-1][1]
    bumper.publish(Bool(data=True))
    rig.halts()
    count = len(base.commands)
    rig.moves()
    assert all(speeds @ forward <= 0 for _, speeds, _ in base.commands[count:])


def test_the_end_of_any_node_stops_the_robot_and_an_estop_outlasts_them_all(start, tmp_path):
    rig = wheeled(start, **{"strategy.trap": str(trap := tmp_path / "trap")})
    client, folder = rig.client, rig.processes.graph.directory
    released_long_ago = client.node.create_publisher(Bool, "estop", LATCHED)
    released_long_ago.publish(Bool(data=False))

    rig.babble()
    rig.send("gate", signal.SIGSTOP)
    rig.halts()
    rig.send("gate", signal.SIGCONT)
    rig.stops("the gate was held up")

    rig.babble()
    gate = rig.processes.running["gate"].pid
    os.kill(int(Path(f"/proc/{gate}/task/{gate}/children").read_text()), signal.SIGKILL)
    rig.stops("the watchdog is not ready")

    rig.babble()
    os.killpg(gate, signal.SIGKILL)
    rig.halts()
    rig.revive("gate", -signal.SIGKILL)
    rig.stops("started anew")

    rig.babble()
    rig.send("babbler", signal.SIGKILL)
    rig.stops("babbler fell silent")
    rig.revive("babbler", -signal.SIGKILL)
    rig.babble()
    client.call("babbler/stop", SLOW)
    rig.halts()
    trap.touch()
    client.call("babbler/start", SLOW)
    rig.revive("babbler", 1)
    rig.stops("babbler shut down", trap.unlink)
    assert "ZeroDivisionError" in (folder / "babbler.out").read_text()

    rig.babble()
    once = rig.publisher(Bool, "estop")
    once.publish(Bool(data=True))
    rig.says("gate", "e-stop")
    client.node.destroy_publisher(once)
    rig.send("gate", signal.SIGKILL)
    # The next run has a folder of its own.
    rig.processes = Processes(next_run(rig.processes.graph, tmp_path / "next"))
    client.spin_for(0.1)
    del client.statuses["gate"]
    with rig.processes:
        client.wait(lambda: client.value("gate", "/scan").endswith("Hz"), SLOW)
        rig.stays_still()
        with pytest.raises(InputError, match="the e-stop is pressed"):
            client.call("babbler/start", SLOW)
        released_long_ago.publish(Bool(data=False))
        rig.babble()
        rig.send("gate", signal.SIGTERM)
        rig.halts()
        assert rig.processes.running["gate"].wait(SLOW) == 0
    assert not list(tmp_path.glob("**/estop*"))


def next_run(nodes, folder):
    gate = nodes.parameters["gate"] | {"directory": str(folder)}
    return replace(nodes, directory=folder, parameters={"gate": gate})


@pytest.mark.parametrize(
    ("number", "lead"), [(signal.SIGINT, 0), (signal.SIGKILL, -700)], ids=["SIGINT", "SIGKILL"]
)
def test_the_robot_command_takes_its_nodes_and_the_motion_with_it(tmp_path, number, lead):
    """It has no home to write to, and in one case the driver's clock is far behind."""
    command = [sys.executable, "-m", "sm_bootstrap", "robot", "--preset", "twist_stamped"]
    for name, value in (PATIENT | {"directory": tmp_path, "step": 100, "settle": 0}).items():
        command += ["--set", f"{name}={value}"]
    homeless = os.environ | {"ROS_HOME": os.devnull, "HOME": os.devnull}
    with connect(graph.robot("twist_stamped", {})) as client:
        rig = Rig(None, client, base := Base(client, UNICYCLE, TwistStamped))
        base.stamps = lambda topic, now: now + lead
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=homeless)
        try:
            rig.babble()
            process.send_signal(number)
            rig.halts()
            # The nodes share this pipe, so it closes only when they have all ended.
            assert "Traceback" not in process.communicate(timeout=SLOW)[1]
        finally:
            process.kill()
    assert process.returncode == (0 if number == signal.SIGINT else -9)
    for at, speeds, message in base.commands:
        # As ros2_control has it, zero is the driver's present.
        stamp, present = seconds(message.header.stamp), at - time.monotonic() + time.time() + lead
        assert not stamp or present - BOUND < stamp <= present + 1e-3
        assert (np.abs(speeds) <= np.array([0.15, 0.8]) + 1e-12).all()


def test_the_pilot_drives_only_by_what_it_knows_and_only_where_the_way_is_clear(start, tmp_path):
    matrix = np.column_stack(list(UNICYCLE.values()))
    model = Model("SE2", ("vx", "wz"), matrix, 1e-8 * np.eye(6), "determined", scale="input")
    model = replace(model, lidar_pose=(0.08, 0.0, 0.0))
    save_calibration(model, tmp_path / "robot.yaml")
    values = PATIENT | {"calibration": str(tmp_path / "robot.yaml"), "cmd_vel_timeout": 1.0}
    values["sensors"] = ["/scan", "/sonars"]
    nodes = graph.robot("twist_stamped", values).without("babbler", "mapper", "bootstrap")
    processes, client = start(nodes)
    # The driver takes the other kind of Twist than the preset names.
    rig = Rig(processes, client, base := Base(client, UNICYCLE, Twist))
    cmd_vel, command = client.node.create_publisher(TwistStamped, "cmd_vel", 10), TwistStamped()
    command.twist.linear.x, command.twist.angular.z = 0.6, 1.2
    stream = client.node.create_timer(0.05, lambda: cmd_vel.publish(command))
    sonars, echoes = client.node.create_publisher(Range, "/sonars", 10), {"front": 2.0, "rear": 2.0}

    def ping():
        for frame, echo in echoes.items():
            reading = Range(header=base.header("sonars"), max_range=4.0, range=echo)
            reading.header.frame_id = frame
            sonars.publish(reading)

    def go():
        client.wait(lambda: not rig.gate["problem"], SLOW)
        stream.reset()
        cmd_vel.publish(TwistStamped())
        rig.moves()

    client.node.create_timer(0.1, ping)
    rig.says("pilot", "mirror")
    rig.stays_still()
    assert not client.node.count_publishers("/sm_bootstrap/odom")
    client.set("pilot", "turns_left", "wz")
    rig.says("pilot", "interrupted")
    # A pilot that was held up may hear the gate before the stream, which is no pause in that.
    rig.send("pilot", signal.SIGSTOP)
    stream.cancel()
    client.spin_for(1.2)
    rig.send("pilot", signal.SIGCONT)
    client.spin_for(0.15)
    stream.reset()
    rig.stays_still(12)
    assert not any(speeds.any() for _, speeds, _ in base.commands)

    go()
    client.wait(lambda: base.commands[-1][1][0] == pytest.approx(0.15), SLOW)
    speed, _, turn = matrix @ base.commands[-1][1]
    assert turn / speed == pytest.approx(2.0) and isinstance(base.commands[-1][2], Twist)

    echoes["front"] = 0.1
    rig.says("gate", "pilot is held: /sonars (front) sees an obstacle 0.10 m away")
    rig.halts()
    rig.stays_still(10)
    echoes["front"], command.twist.angular.z = 2.0, 0.0
    client.wait(lambda: not base.speeds.any(), SLOW)
    base.pose, base.walls = (
        np.zeros(3),
        np.array([*HALL, *box(0, 0.31, 2, 0.2), *box(0.75, 0, 0.2, 1)]),
    )
    rig.says("pilot", "held: /scan (base) sees an obstacle", "ahead;")
    assert 0.1 < base.pose[0] < 0.5, "past the box at its side, up to the one ahead"
    base.walls = np.array(HALL)
    rig.moves()

    stream.cancel()
    rig.stops("cmd_vel has ended")
    go()
    recent, changed = rig.publisher(String, "bootstrap/recent", LATCHED), matrix * [1, 1.3]
    recent.publish(model_message(replace(model, matrix=changed, scale="assumed"), ""))
    rig.stops("no longer matches its calibration")
    rig.says("pilot", "the turn gains are 30% off, and in the new one the scale is only assumed")
    recent.publish(model_message(replace(model, matrix=changed), ""))
    rig.says("pilot", "interrupted")
    command.twist.linear.x, command.twist.angular.z = 0.0, 0.5
    go()
    client.wait(lambda: changed[2] @ base.commands[-1][1] == pytest.approx(0.5), SLOW)
    rig.says("pilot", "driving by the new one")


def test_what_keeps_the_robot_from_starting_is_said(start, tmp_path):
    model = Model(
        "SE2", ("vx", "wz"), np.eye(3, 2), np.eye(6), "determined", scale="user", mirror="user"
    )
    save_calibration(model, tmp_path / "robot.yaml")
    values = {"sensors": ["/lidar"], "calibration": str(tmp_path / "robot.yaml")}
    processes, client = start(
        graph.robot("twist", values, namespace="/").without("bootstrap", "mapper")
    )
    rig = Rig(processes, client, Base(client, UNICYCLE, Twist))
    rig.says("babbler", "no message on /lidar", "/scan")
    rig.says("pilot", "cmd_vel is a topic of the driver")
    client.wait(lambda: client.value("gate", "/odom").endswith("Hz"), SLOW)
    assert client.value("gate", "/lidar") == "waiting"

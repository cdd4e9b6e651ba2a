"""From a bare base to cmd_vel, against stand-in drivers on a fast clock."""

import json
import math

import numpy as np
import pytest
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from stand_in import MECANUM, RADIUS, SWAPPED, UNICYCLE, Base, FastClock, box
from std_msgs.msg import Float64MultiArray, String

from sm_bootstrap import Model, load_calibration, load_log, save_calibration
from sm_bootstrap.ros import graph
from sm_bootstrap.ros.messages import seconds

# The fast clock stands still whenever a node is busy.
FAST = {"use_sim_time": True, "clock_timeout": 1000}


def wheels(columns, **values):
    return graph.robot(
        "joint_velocity", FAST | {"motors": list(columns), "max_command": 5} | values
    )


def wait_until_said(clock, **messages):
    statuses = clock.client.statuses
    clock.wait(lambda: messages.items() <= {(n, s.message) for n, s in statuses.items()})


def start_babbling(clock):
    wait_until_said(clock, gate="ready", babbler="waiting for babbler/start", mapper="recording")
    assert not any(command.any() for _, command, _ in clock.base.commands)
    assert clock.call("babbler/start").success
    return clock.base.time


def drive_square(clock):
    """Four sides of 1 m and four left turns, by the pilot's odometry. Gives the true corners."""
    client, base = clock.client, clock.base
    odom = client.latest(Odometry, "odom", 10)
    cmd_vel = client.node.create_publisher(TwistStamped, "cmd_vel", 10)
    clock.wait(lambda: odom and cmd_vel.get_subscription_count())
    clock.pause(1.5)

    def believed():
        at, turn = odom[0].pose.pose.position, odom[0].pose.pose.orientation
        return complex(at.x, at.y), complex(turn.w, turn.z) ** 2

    def close_in(error, send, within):
        command = TwistStamped()

        def steer():
            send(command.twist, float(np.clip(1.1 * error(), -1, 1)))
            cmd_vel.publish(command)

        def at_rest():
            # The clock waits for the odometry, so the robot is steered alike under any load.
            clock.client.wait(lambda: seconds(odom[0].header.stamp) > base.time - 0.11, 60)
            return abs(error()) < within and abs(base.matrix @ base.speeds).max() < 0.01

        clock.run(at_rest, each=steer)

    (place, facing), corners = believed(), [base.pose]
    for _ in range(4):
        place += facing
        close_in(
            lambda place=place, facing=facing: ((place - believed()[0]) / facing).real,
            lambda twist, speed: setattr(twist.linear, "x", speed),
            within=0.003,
        )
        facing *= 1j
        close_in(
            lambda facing=facing: np.angle(facing / believed()[1]),
            lambda twist, speed: setattr(twist.angular, "z", speed),
            within=0.003,
        )
        corners.append(base.pose)
    variances = odom[0].pose.covariance.reshape(6, 6).diagonal()[[0, 1, 5]]
    assert (variances > 1e-7).all() and (variances < 1).all()
    x, y, heading = np.transpose(corners)
    return (x + 1j * y - complex(x[0], y[0])) * np.exp(-1j * heading[0])


@pytest.mark.parametrize(
    ("columns", "given", "allowed"),
    [
        (SWAPPED, {"turns_left": "left", "drives_forward": "left"}, 0.01),
        (MECANUM, {"turns_left": "fr", "drives_forward": "fr", "precision": 0.01}, 0.02),
        (UNICYCLE, {}, 0.01),
    ],
    ids=["differential", "mecanum", "twist_stamped"],
)
def test_a_bare_base_is_calibrated_and_drives_a_square(start, columns, given, allowed):
    nodes = (
        wheels(columns, wheel_radius=RADIUS * 0.98, **given)
        if given
        else graph.robot("twist_stamped", FAST | {"precision": 0.005})
    )
    _, client = start(nodes)
    clock = FastClock(base := Base(client, columns, Float64MultiArray if given else TwistStamped))
    began = start_babbling(clock)
    clock.run(lambda: client.value("babbler", "ended"), seconds=180)
    assert client.value("babbler", "ended") == "babbler/stop was called"
    babbled, roamed = base.time - began, np.hypot(*np.transpose(base.path)[:2]).max()
    assert roamed < 2

    model = load_calibration(nodes.directory / "calibration.yaml")
    truth = base.true_matrix
    error = np.linalg.norm(model.matrix[2] - truth[2]) / np.linalg.norm(truth[2])
    assert model.inputs == tuple(columns) and error < allowed

    clock.wait(lambda: (nodes.directory / "export/report.html").exists())
    assert "amcl.yaml: AMCL" in (nodes.directory / "export/contents.txt").read_text("utf-8")

    client.set("bootstrap", "period", 1000.0)
    corners = drive_square(clock)
    print(f"{babbled:.0f} s, within {roamed:.2f} m, {error:.3%}, ends {abs(corners[-1]):.3f} m off")
    assert abs(corners[-1]) < 0.05
    assert abs(corners - [0, 1, 1 + 1j, 1j, 0]).max() < 0.1


def test_a_near_wall_ends_the_step_which_is_recorded_and_undone(start):
    nodes = wheels(SWAPPED, steps=14, guard_distance=0.35).without("bootstrap", "pilot")
    _, client = start(nodes)
    clock = FastClock(base := Base(client, SWAPPED, walls=box(0.08, 0, 1.2, 1.2)))
    base.stamps = lambda topic, now: now - 700  # The driver's computer has never been set.
    start_babbling(clock)
    clock.run(lambda: client.value("babbler", "ended"), seconds=180)
    assert client.value("babbler", "ended") == "all 14 steps are done"

    lidar = np.array(
        [(x + 0.08 * math.cos(h) - 0.08, y + 0.08 * math.sin(h)) for x, y, h in base.path]
    )
    assert 0.6 - abs(lidar).max() > 0.2
    chain = load_log(nodes.directory / "log1.csv")
    blocks = np.flatnonzero(chain.blocked)
    assert len(blocks) >= 2
    # Some seconds after a block the wheels are back where they last stood before it.
    totals, resting = chain.steps.cumsum(axis=0), np.flatnonzero(~chain.steps.any(axis=1))
    before = totals[resting[resting < blocks[0]][-1]]
    assert np.abs(totals[blocks[0] : blocks[0] + 45] - before).max(axis=1).min() < 0.1


def test_without_feedback_the_commands_are_used_and_their_lag_is_reported(start):
    nodes = wheels(SWAPPED, feedback=[], period=0, time_limit=40).without("pilot")
    processes, client = start(nodes)
    clock = FastClock(base := Base(client, SWAPPED))
    base.silent.add("feedback")
    published = client.latest(String, "bootstrap/model")
    # A mapper that starts late has missed the zeros with which the gate greets a driver.
    wait_until_said(clock, gate="ready")
    (mapper := processes.running.pop("mapper")).terminate()
    mapper.wait()
    clock.pause(1.5)
    client.statuses.pop("mapper", None)
    processes.start("mapper")
    start_babbling(clock)
    # Its subscription to the commands is new, and connects in real time.
    clock.wait(lambda: int(client.value("mapper", "rows")) > 0)
    # Commands are timed as the mapper takes them, so the fast clock must not run ahead of it.
    # Its answer to any request shows that it has taken what came before.
    clock.run(
        lambda: client.value("babbler", "ended"), each=lambda: client.set("mapper", "correct", True)
    )
    assert client.value("babbler", "ended") == "the time limit of 40 s is reached"
    assert clock.call("bootstrap/optimize").success
    model = json.loads(client.wait(lambda: published, 60)[0].data)
    assert model["lag"] == pytest.approx(0.3, abs=0.08)
    assert model["matrix"][2] == pytest.approx(base.true_matrix[2], rel=0.02)


def test_motors_in_the_wrong_order_stop_the_babbling(start):
    nodes = wheels(reversed(SWAPPED)).without("bootstrap", "pilot")
    _, client = start(nodes)
    clock = FastClock(Base(client, SWAPPED))
    start_babbling(clock)
    clock.run(lambda: client.value("babbler", "ended"), seconds=40)
    assert "the feedback does not follow the commands" in client.value("babbler", "ended")


def test_the_pilot_adopts_the_calibration_of_a_robot_that_has_changed(start, tmp_path):
    larger = 1.15 * np.column_stack(list(SWAPPED.values()))
    old = Model(
        "SE2", tuple(SWAPPED), larger, 1e-10 * np.eye(6), "determined", scale="user", mirror="user"
    )
    save_calibration(old, tmp_path / "old.yaml")
    told = {"turns_left": "left", "drives_forward": "left", "period": 20}
    nodes = wheels(SWAPPED, calibration=str(tmp_path / "old.yaml"), **told).without("babbler")
    _, client = start(nodes)
    clock = FastClock(base := Base(client, SWAPPED))
    cmd_vel, command = client.node.create_publisher(TwistStamped, "cmd_vel", 10), TwistStamped()
    wait_until_said(clock, gate="ready", pilot="ready", mapper="recording", bootstrap="idle")

    def weave():
        moving = base.ticks % 100 > 4
        command.twist.linear.x = moving * 0.15 * math.sin(base.time / 3)
        command.twist.angular.z = moving * 0.9 * math.sin(base.time)
        cmd_vel.publish(command)

    clock.run(lambda: "no longer matches" in client.statuses["pilot"].message, 120, weave)
    command.twist.linear.x, command.twist.angular.z = 0.0, 0.5
    until = base.time + 1.5
    clock.run(lambda: base.time > until, each=lambda: cmd_vel.publish(command))
    assert base.true_matrix[2] @ base.speeds == pytest.approx(0.5, rel=0.03)

"""The simulation's nodes as processes, driven through their services."""

import json
import os
import pathlib
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import OccupancyGrid, Path
from rcl_interfaces.srv import DescribeParameters, ListParameters
from rosgraph_msgs.msg import Clock
from stand_in import UNICYCLE, Base
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from sm_bootstrap import InputError, load_log, simulate
from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.ros import graph
from sm_bootstrap.ros.trials.soak import Witness, audit
from sm_bootstrap.sim.simulator import Simulator

#: Long enough for the first compilation on a busy machine.
SLOW = 180


def babble(client):
    client.wait(lambda: client.value("babbler", "ended"), SLOW)
    return load_log(client.wait(lambda: client.value("mapper", "log"), SLOW))


def assert_same(live, expected):
    assert live.starts == (0,) and len(live) == len(expected)
    np.testing.assert_allclose(live.inputs, expected.inputs, atol=1e-9)
    np.testing.assert_allclose(live.scheduled, expected.scheduled, atol=1e-9)
    np.testing.assert_allclose(live.samples, expected.samples, atol=1e-6)
    np.testing.assert_array_equal(live.blocked, expected.blocked)


def outcome(client, earlier="on the way"):
    """What became of the pilot's goal, as soon as anything has."""
    client.wait(lambda: client.value("pilot", "goal") not in ("on the way", earlier), SLOW)
    return client.value("pilot", "goal")


def drawn(markers, name):
    marker = next(marker for marker in markers[0].markers if marker.ns == name)
    return np.array([(point.x, point.y, point.z) for point in marker.points])


def test_the_whole_story_through_services(start):
    processes, client = start(graph.simulation({"steps": 500, "noise": 0.005, "seed": 2}))
    clock, model = client.latest(Clock, "clock", 1), client.latest(String, "bootstrap/model")
    client.wait(lambda: clock and len(client.statuses) == 6, SLOW)
    assert not client.node.count_publishers("/clock") + client.node.count_subscribers("/clock")
    with pytest.raises(InputError, match="recorded nothing"):
        client.call("bootstrap/optimize")
    client.wait(lambda: "waiting for" in client.statuses["babbler"].message, SLOW)
    client.call("babbler/start")
    # However late a node is, no sample is lost or mispaired.
    for node in ("mapper", "world", "babbler", "gate"):
        steps = client.value("babbler", "steps")
        client.wait(lambda s=steps: client.value("babbler", "steps") != s or s == "500", SLOW)
        processes.running[node].send_signal(signal.SIGSTOP)
        time.sleep(0.5)
        processes.running[node].send_signal(signal.SIGCONT)
    run = simulate(steps=500, step=3.0, noise=0.005, seed=2)
    assert_same(chain := babble(client), run.chain)
    markers = client.latest(MarkerArray, "mapper/markers")
    client.wait(lambda: markers, SLOW)
    names = {"chain", "samples", "anchors", "edges", "obstructions", "robot"}
    assert names <= {marker.ns for marker in markers[0].markers}

    def misfit():
        """How far the drawn chain is from a scaled copy of the true one."""
        ours, true = (
            np.linalg.norm(p - p[0], axis=1) for p in (drawn(markers, "chain"), run.poses[:, :2])
        )
        return 1 - np.corrcoef(ours, true)[0, 1]

    assert misfit() > 0.1
    client.set("bootstrap", "search", "swarm")
    progress, search = (
        client.latest(String, "bootstrap/progress"),
        client.begin("bootstrap/optimize"),
    )
    client.wait(lambda: progress and '"idle"' not in progress[0].data, SLOW)
    with pytest.raises(InputError, match="a search is running"):
        client.call("bootstrap/classify")
    assert client.call("bootstrap/cancel") == "cancelled"
    client.wait(search.done, SLOW)
    assert not search.result().success and not model

    assert "track 0.8" in client.call("bootstrap/classify", SLOW).splitlines()[0]
    assert "temperature" in client.call("bootstrap/inspect", SLOW)
    with pytest.raises(InputError, match="search must be one of default, swarm"):
        client.set("bootstrap", "search", "psychic")
    client.set("bootstrap", "search", "default")
    assert "Differential drive" in client.call("bootstrap/optimize", SLOW)
    client.wait(lambda: model and json.loads(model[0].data)["verdict"] == "determined", 20)
    assert turn_error(json.loads(model[0].data)["matrix"], run.matrix) < 0.01
    client.wait(lambda: misfit() < 0.005, SLOW)

    with pytest.raises(InputError, match="there is no map"):
        client.call("pilot/go")
    grid, paths = client.latest(OccupancyGrid, "pilot/occupancy"), []
    client.node.create_subscription(Path, "pilot/path", paths.append, 100)
    assert "map.json" in client.call("mapper/save", SLOW)
    client.wait(lambda: grid, SLOW)
    assert min(grid[0].data) < 20 < 60 < max(grid[0].data)
    goals, home = client.node.create_publisher(PoseStamped, "goal_pose", 1), PoseStamped()
    client.wait(goals.get_subscription_count, SLOW)
    goals.publish(home)
    assert "refused: a goal must be in the frame" in (refusal := outcome(client, earlier=""))
    home.header.frame_id = "sensorimotor_map"
    goals.publish(home)
    assert outcome(client, earlier=refusal) == "arrived"
    assert max(len(path.poses) for path in paths) > 1
    # The world draws the same noise for the same controls, so they give its true pose.
    replay, whole = Simulator(actuator_noise=0.005, seed=2), load_log(client.value("mapper", "log"))
    for control in whole.scheduled[1:]:
        replay.move(control)
    assert len(whole) > len(chain) and np.linalg.norm(replay.pose[:2]) < 0.5

    client.set("pilot", "goal", "highest temperature")
    client.call("pilot/go", SLOW)
    client.wait(lambda: client.value("pilot", "goals") == "2", SLOW)
    assert outcome(client) == "arrived"
    whole = load_log(client.value("mapper", "log"))
    assert whole.samples[-1, 1] > np.quantile(chain.samples[:, 1], 0.95)

    client.call("world/reset")
    assert "log2.csv" in client.call("mapper/reset")
    assert len(load_log(processes.graph.directory / "log1.csv")) == len(whole)

    for node in processes.graph.nodes:
        listed = client.begin(f"{node}/list_parameters", ListParameters)
        client.wait(listed.done, SLOW)
        names = set(listed.result().result.names) - {
            "use_sim_time",
            "start_type_description_service",
        }
        described = client.begin(
            f"{node}/describe_parameters", DescribeParameters, names=list(names)
        )
        client.wait(described.done, SLOW)
        assert names and all(entry.description for entry in described.result().descriptors)


def test_a_robot_in_space(start):
    values = {"robot": "SE3", "pattern": "S", "steps": 100, "autostart": True}
    processes, client = start(graph.simulation(values).without("bootstrap", "pilot"))
    markers = client.latest(MarkerArray, "mapper/markers")
    run = simulate("SE3", "S", 100)
    assert_same(babble(client), run.chain)
    client.wait(lambda: markers and len(drawn(markers, "chain")) == 101, SLOW)
    np.testing.assert_allclose(drawn(markers, "chain"), run.poses[:, :3], atol=1e-6)

    # A node that is killed can leave a port in shared memory locked, which blocks the others.
    for process in processes.running.values():
        assert "/fastrtps_port" not in pathlib.Path(f"/proc/{process.pid}/maps").read_text()


def test_a_mapper_that_is_killed_in_mid_step_loses_and_doubles_nothing(start):
    # In a small room, some steps are sure to be cut short, however many the timing allows.
    values = {"pattern": "S", "steps": 0, "plan": "room"}
    processes, client = start(graph.simulation(values).without("bootstrap", "pilot"))
    witness = Witness(client)
    witness.babble(100)
    client.call("babbler/stop")
    witness.wait_for_the_log()
    # After this, the times in the log no longer tell its rows apart.
    client.call("world/reset")
    witness.babble(50)
    processes.running["mapper"].kill()
    processes.running["mapper"].wait()
    log = processes.graph.directory / "log1.csv"
    before = log.read_bytes().rpartition(b"\n")[0]
    processes.start("mapper")
    witness.babble(50)
    client.call("babbler/stop")
    witness.wait_for_the_log()
    assert log.read_bytes().startswith(before)
    chain = load_log(log)
    found = audit(witness.steps, chain)
    assert found.pop("steps") >= 200 and found.pop("segments") == 3 and not any(found.values())
    cut_short = np.abs(chain.scheduled - chain.inputs).max(axis=1) > 1e-6
    assert cut_short.any() and (cut_short == chain.blocked).all()


def test_learning_rates_change_while_a_body_with_physics_rolls(start):
    pytest.importorskip("mujoco")
    values = {"robot": "sphere", "autostart": True, "strategy.model_rate": 0.2}
    _, client = start(graph.simulation(values).without("bootstrap", "pilot"))
    client.wait(lambda: int(client.value("babbler", "steps") or 0) > 50, SLOW)
    client.set("babbler", "strategy.controller_rate", 0.3)
    with pytest.raises(InputError, match="controller_rate must be at least 0"):
        client.set("babbler", "strategy.controller_rate", -1.0)
    client.call("babbler/stop")
    chain = babble(client)
    assert chain.starts == (0,) and np.isfinite(chain.samples).all() and chain.samples.std() > 0.01


def test_the_quadruped_learns_its_gaits_behind_the_world_node(start):
    pytest.importorskip("mujoco")
    values = {"robot": "quadruped:rubber", "autostart": True, "steps": 110}
    _, client = start(graph.simulation(values).without("bootstrap", "pilot"))
    live, run = babble(client), simulate("quadruped:rubber", "markov", 110)
    np.testing.assert_allclose(live.inputs, run.chain.inputs, atol=1e-9)
    # It settles while the nodes start, so its feet land otherwise and only the hips agree.
    assert np.abs(live.samples[:, :4] - run.chain.samples[:, :4]).mean() < 0.02


def test_a_simulation_does_not_drive_a_robot_in_its_namespace(start):
    _, client = start(
        graph.robot("twist_stamped", {}).without("mapper", "bootstrap", "pilot", "babbler")
    )
    (base := Base(client, UNICYCLE, TwistStamped)).run_in_real_time()
    client.wait(
        lambda: "gate" in client.statuses and client.statuses["gate"].message == "ready", SLOW
    )
    start(graph.simulation({"autostart": True}).without("bootstrap", "pilot"))
    client.wait(
        lambda: (
            "babbler" in client.statuses and "another robot" in client.statuses["babbler"].message
        ),
        SLOW,
    )
    with pytest.raises(InputError, match="another robot or simulation uses the namespace"):
        client.call("babbler/start")
    assert not any(speeds.any() for _, speeds, _ in base.commands)


@contextmanager
def demo(*arguments):
    """A demo that hangs is killed, so that it neither blocks this test nor disturbs the next."""
    command = [sys.executable, "-m", "sm_bootstrap", "demo", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    (watchdog := threading.Timer(SLOW, process.kill)).start()
    try:
        yield process
    finally:
        watchdog.cancel()
        process.kill()
        process.wait()


def test_the_demo_finds_the_turn_gains():
    with demo("--json") as process:
        output, remarks = process.communicate()
    assert process.returncode == 0, remarks
    result = json.loads(output)
    assert result["group"] == "SE2" and turn_error(result["matrix"], result["true_matrix"]) < 0.01


def test_ctrl_c_ends_every_process_of_the_demo(tmp_path):
    with demo("--hold", "--steps", "5", "--set", f"directory={tmp_path}") as process:
        assert any("Waiting for service calls" in line for line in process.stderr)
        listed = pathlib.Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        children = [int(pid) for pid in listed.split()]
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0 and len(children) == 6
    for child in children:
        with pytest.raises(ProcessLookupError):
            os.kill(child, 0)
    assert not any("Traceback" in path.read_text() for path in tmp_path.glob("*.out"))

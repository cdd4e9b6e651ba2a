import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
import yaml

from sm_bootstrap import InputError
from sm_bootstrap.ros import graph
from sm_bootstrap.ros.parameters import rules
from sm_bootstrap.ros.settings import SETTINGS

WHEELS = {"motors": ["a", "b"], "max_command": 2}


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"motors": ["a", "b"]}, "max_command has no default"),
        ({"max_command": 2}, "motors has no default"),
        (WHEELS | {"max_command": [1, 2, 3]}, "one for each of the motors"),
        (WHEELS | {"max_command": -1}, "max_command must be from"),
        (WHEELS | {"max_command": float("nan")}, "must be a number"),
        (WHEELS | {"max_command": "fast"}, "must be a number"),
        (WHEELS | {"steps": 1.5}, "must be a whole number"),
        (WHEELS | {"guard_distanse": 1}, "'guard_distanse' is not .* mean guard_distance"),
        (WHEELS | {"speed": 0.1}, "'speed' is not a parameter of gate or"),
        (WHEELS | {"guard_distance": None}, "guard_distance has no value"),
        (WHEELS | {"autostart": True}, "autostart is for simulations"),
        (WHEELS | {"command_type": "twist"}, "the motors of a Twist"),
        (WHEELS | {"sensors": []}, "at least one topic"),
        (WHEELS | {"sensors": ["/my scan"]}, "is not a topic"),
    ],
)
def test_a_bad_value_is_refused_with_its_reason(values, reason):
    with pytest.raises(InputError, match=reason):
        graph.robot("joint_velocity", values)


def test_a_robot_s_parameter_file_cannot_make_a_simulation_drive_it():
    with pytest.raises(InputError, match="world/commands and nowhere else"):
        graph.simulation({}, Path(__file__).parents[2] / "config/twist.yaml")
    environment = graph.simulation({}).environment
    assert environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    assert environment["ROS_STATIC_PEERS"] is None


def test_values_override_the_file_and_the_file_overrides_the_preset(tmp_path):
    file = tmp_path / "robot.yaml"
    file.write_text(
        "/sm_bootstrap/pilot: {ros__parameters: {settle: 1e-1, turns_left: 'on'}}\n"
        "/**: {ros__parameters: {settle: 2, max_command: [1, 2], strategy: {legs: 4}, seed: 1}}\n"
        "lidar_driver: {ros__parameters: {port: 7}}\n"
        "amcl: {ros__parameters: {odom_frame: odom, max_particles: 500}}\n"
        "/base/controller: {ros__parameters: {wheel_radius: 0.1}}\n"
    )
    nodes = graph.robot("twist", {"seed": 5, "directory": str(tmp_path)}, file)
    written = yaml.safe_load(nodes.write_parameters().read_text())
    babbler, pilot, gate = (
        written[f"/**/{n}"]["ros__parameters"] for n in ("babbler", "pilot", "gate")
    )
    assert (babbler["settle"], babbler["seed"], babbler["strategy.legs"]) == (2.0, 5, 4)
    assert (pilot["settle"], pilot["turns_left"], gate["max_command"]) == (0.1, "on", [1.0, 2.0])


@pytest.mark.parametrize(
    ("sections", "reason"),
    [
        ([("gait", "max_command: 0.1")], "'gait' is not one of our nodes.* mean gate"),
        ([("/sm_bootstrap", "max_command: 0.1")], "'sm_bootstrap' is not one of our nodes"),
        ([("babler", "strategy: {legs: 4}")], "is given strategy.legs"),
        ([("/**", "seed: 1"), ("/robot/gate", "max_command: 0.1")], "namespace is /sm_bootstrap"),
        ([("/sm_bootstrap/rviz", "a: 1"), ("/robot/gate", "max_command: 0.1")], "for /robot/gate"),
        ([("/sm_bootstrap/babbler", "seed: 1"), ("/sm/gate", "max_command: 0.1")], "for /sm/gate"),
        ([("/sm_bootstrap/**", "seed: 1"), ("/sm/gate", "max_command: 0.1")], "for /sm/gate"),
        ([("gait", "max_command: 0.1, colour: red")], "'gait' is not one of our nodes"),
        ([("/gate", "max_command: 0.1")], "namespace is /sm_bootstrap"),
        ([("gate", "max_command: {}")], "max_command has no value"),
        ([("/robot/**", "max_command: 0.1")], "namespace is /sm_bootstrap"),
        ([("pilot", "max_command: 0.1")], "'max_command' is not a parameter of pilot"),
        ([("/**", "max_command: 0.1"), ("/**", "seed: 1")], "line 2 repeats '/"),
        ([("gate", "max_command: 0.1, max_command: 9")], "repeats 'max_command'"),
    ],
)
def test_no_limit_in_a_file_is_silently_dropped(tmp_path, sections, reason):
    lines = (f"{node}: {{ros__parameters: {{{values}}}}}\n" for node, values in sections)
    (tmp_path / "robot.yaml").write_text("".join(lines))
    with pytest.raises(InputError, match=reason):
        graph.robot("twist", {}, tmp_path / "robot.yaml")


@pytest.mark.parametrize(
    ("namespace", "limit"), [("/fleet/a", 0.1), ("fleet/b/", 0.2), ("/c", 0.3)]
)
def test_each_robot_takes_its_own_limit_from_a_shared_file(tmp_path, namespace, limit):
    (tmp_path / "fleet.yaml").write_text(
        "/*/a/gate: {ros__parameters: {max_command: 0.1}}\n"
        "fleet: {b: {gate: {ros__parameters: {max_command: 0.2}}}}\n"
        "/c/**: {ros__parameters: {max_command: 0.3}}\n"
        "/**/gate: {ros__parameters: {max_command: .9e0}}\n"
    )
    nodes = graph.robot("twist", {}, tmp_path / "fleet.yaml", namespace)
    assert nodes.parameters["gate"]["max_command"] == [limit]


@pytest.mark.parametrize(
    "text", ["max_command: 1", "a: [", "[1, 2]", "\x00", "&a {b: *a}", "a: !!int x", "[" * 5000]
)
def test_a_file_that_is_no_parameter_file_is_refused(tmp_path, text):
    (tmp_path / "robot.yaml").write_text(text)
    with pytest.raises(InputError, match=r"robot\.yaml"):
        graph.robot("twist", {}, tmp_path / "robot.yaml")


def test_every_number_has_a_range_and_every_parameter_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/ros.md").read_text()
    for kind in SETTINGS.values():
        for entry in fields(kind):
            assert rules(kind)[entry.name].span or entry.type not in (int, float)
            assert f"`{entry.name}`" in manual


def test_launch_files_need_neither_numba_nor_rclpy_for_their_graph():
    code = "import sys, sm_bootstrap.ros.graph; sys.exit(bool({'numba', 'rclpy'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

"""The launch files, where ROS's launch system is installed. No node is started."""

import os
import runpy
from pathlib import Path

import pytest

launch_ros = pytest.importorskip("launch_ros")


@pytest.mark.parametrize(("name", "count"), [("simulation", 6), ("robot", 5)])
def test_a_launch_file_leaves_the_environment_of_its_parent_alone(
    name, count, tmp_path, monkeypatch
):
    from launch import LaunchContext

    monkeypatch.setattr(os, "environ", {"ROS_HOME": str(tmp_path), "ROS_STATIC_PEERS": "localhost"})
    before, context = dict(os.environ), LaunchContext()
    file = runpy.run_path(str(Path(__file__).parents[2] / f"launch/{name}.launch.py"))
    actions, nodes = list(file["generate_launch_description"]().entities), []
    for action in actions:
        if isinstance(action, launch_ros.actions.Node):
            nodes.append(action)
        else:
            actions += action.execute(context) or []
    assert os.environ == before and len(nodes) == count
    for node in nodes:
        names = {name[0].text for name, _ in node.env}
        assert "ROS_HOME" in names and ("ROS_STATIC_PEERS" in names) == (name == "robot")

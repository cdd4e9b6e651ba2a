"""A depth camera's topics, through the mapper and into its log."""

import numpy as np
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Float64MultiArray

from sm_bootstrap import load_log
from sm_bootstrap.ros import graph
from sm_bootstrap.sim.bags.devices import DepthCamera
from sm_bootstrap.sim.bags.recording import Recording

TYPES = {"/joint_states": JointState, "/depth/camera_info": CameraInfo, DepthCamera.topic: Image}


def test_the_log_holds_the_turns_that_the_camera_made(start, tmp_path):
    recording = Recording.of([DepthCamera(width=80, height=60)], seconds=4)
    recording.write(tmp_path / "bag")
    values = {"motors": recording.joints, "max_command": 5, "sensors": [DepthCamera.topic]}
    nodes = graph.robot("joint_velocity", values).without("gate", "babbler", "bootstrap", "pilot")
    processes, client = start(nodes)
    publishers = {name: client.node.create_publisher(TYPES[name], name, 100) for name in TYPES}
    rows = client.latest(Float64MultiArray, "mapper/rows", 10)
    client.wait(lambda: all(one.get_subscription_count() for one in publishers.values()), 120)

    with AnyReader([tmp_path / "bag"]) as bag:
        first = bag.start_time / 1e9
        for link, time, data in bag.messages([c for c in bag.connections if c.topic in TYPES]):
            publishers[link.topic].publish(deserialize_message(bytes(data), TYPES[link.topic]))
            behind = time / 1e9 - 0.5
            client.spin_for(0.01)
            client.spin_for(60, lambda behind=behind: not rows or rows[0].data[1] > behind)
    client.wait(lambda: rows and rows[0].data[1] > behind, 120)

    _, stamps, links = load_log(processes.graph.directory / "log1.csv").sensors[0].readings
    (camera,), scene = recording.devices, recording.scene
    ends = stamps - first - camera.late
    before, after = (scene.of_sensor(camera.mount, at)[1] for at in (ends - links[:, 0], ends))
    turns = (before.inv() * after).as_rotvec()
    assert np.abs(turns).sum() > 0.2
    np.testing.assert_allclose(links[:, 4:7], turns, atol=0.01)

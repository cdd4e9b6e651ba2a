"""A simulated swerve base, from babbling to ``cmd_vel``."""

import pytest
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry

from sm_bootstrap.ros import graph

SLOW = 180


def test_babbling_and_then_cmd_vel(start):
    values = {
        "robot": "swerve",
        "sensors": ["world/lidar"],
        "steps": 100,
        "step": 1.0,
        "noise": 0.003,
    }
    told = dict.fromkeys(("turns_left", "drives_forward"), "front_right_wheel") | {
        "cmd_vel_timeout": 50.0
    }
    _, client = start(graph.simulation(values | told | {"autostart": True}))
    client.wait(lambda: client.value("babbler", "ended"), SLOW)
    assert "Swerve drive" in client.call("bootstrap/optimize", SLOW)
    client.wait(lambda: client.statuses["pilot"].message == "ready", 30)

    odom, command = client.latest(Odometry, "odom", 10), TwistStamped()
    command.twist.linear.x, command.twist.linear.y, command.twist.angular.z = 0.02, 0.01, 0.005
    publisher = client.node.create_publisher(TwistStamped, "cmd_vel", 10)

    def moving():
        # A stream that the pilot has refused counts again only after a zero.
        refused = "interrupted" in client.statuses["pilot"].message
        publisher.publish(TwistStamped() if refused else command)
        return odom and odom[0].twist.twist.linear.x and odom[0].twist.twist

    made = client.wait(moving, 60)
    assert (made.linear.x, made.linear.y, made.angular.z) == pytest.approx(
        (0.02, 0.01, 0.005), abs=3e-4
    )

"""The pilot on changing ground."""

import numpy as np
import pytest
from felt_grounds import CALIBRATION, GROUNDS, MATRIX, learned
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu
from stand_in import SWAPPED, Base, FastClock
from std_msgs.msg import String
from test_live_hardware import wait_until_said, wheels

from sm_bootstrap import save_calibration, save_terrain


class Shaken(Base):
    def __init__(self, client):
        super().__init__(client, SWAPPED, lag=0.05, slip=0.0)
        self._imu, self._noise = (
            client.node.create_publisher(Imu, "/imu", 50),
            np.random.default_rng(1),
        )
        self.lay("tile")

    def lay(self, ground):
        self.shake, grip = GROUNDS[ground]
        self.matrix = MATRIX * [[1], [1], [grip]]

    def tick(self):
        super().tick()
        felt = Imu(header=self.header("imu"))
        felt.linear_acceleration.z = self._noise.normal(9.8, self.shake)
        felt.angular_velocity.z = float(self.matrix[2] @ self.speeds)
        self._imu.publish(felt)


def test_the_pilot_names_the_ground_and_turns_as_asked_on_each(start, tmp_path):
    save_calibration(CALIBRATION, tmp_path / "robot.yaml")
    save_terrain(learned(), tmp_path / "grounds.json")
    files = {"calibration": str(tmp_path / "robot.yaml"), "terrain": str(tmp_path / "grounds.json")}
    nodes = wheels(SWAPPED, sensors=["/scan", "/imu"], **files).without("babbler", "bootstrap")
    _, client = start(nodes)
    clock = FastClock(base := Shaken(client))
    ground, odom = client.latest(String, "pilot/ground"), client.latest(Odometry, "odom", 10)
    cmd_vel, command = client.node.create_publisher(TwistStamped, "cmd_vel", 10), TwistStamped()
    wait_until_said(clock, gate="ready", pilot="ready", mapper="recording")
    assert ground[0].data == "unknown"

    def turn():
        # A pause lets the pilot start, if it was new when the stream began.
        command.twist.angular.z = 0.5 * (base.commanded or base.ticks % 10 > 0)
        cmd_vel.publish(command)

    clock.run(lambda: base.commanded, each=turn)
    for name in GROUNDS:
        base.lay(name)
        clock.run(lambda name=name: ground[0].data == name, 10, turn)
        # The name comes first, and the wheels follow it.
        clock.run(lambda end=base.time + 2.5: base.time > end, 6, turn)
        assert base.matrix[2] @ base.speeds == pytest.approx(0.5, rel=0.05)
        assert odom[0].twist.twist.angular.z == pytest.approx(0.5, rel=0.05)

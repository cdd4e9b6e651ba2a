"""The guard under cmd_vel, with a noisy lidar on a base that does what the gate sends."""

import cmath
import math
from types import SimpleNamespace as Fields

import numpy as np
import pytest

from sm_bootstrap import InputError
from sm_bootstrap.ros.control.interlock import Interlock
from sm_bootstrap.ros.control.protocol import Request
from sm_bootstrap.ros.control.tf_link import OdometryLink
from sm_bootstrap.ros.settings import GateSettings

ANGLES = np.radians(np.arange(360))
WIRING = {"motors": ("v", "w"), "sensors": ("scan",), "max_command": (0.15, 0.8)}
AHEAD, BACK, LEFT, RIGHT = (0.15, 0.0), (-0.15, 0.0), (0.0, 0.8), (0.0, -0.8)
LONG = "[[0.4, 0.15], [-0.4, 0.15], [-0.4, -0.15], [0.4, -0.15]]"


def tf(parent, child, x=0.0, z=0.0, turn=(0.0, 0.0, 0.0, 1.0)):
    rotation = Fields(**dict(zip("xyzw", turn, strict=True)))
    move = Fields(translation=Fields(x=x, y=0.0, z=z), rotation=rotation)
    link = Fields(header=Fields(frame_id=parent), child_frame_id=child, transform=move)
    return Fields(transforms=[link])


class Robot:
    """``walls`` are pairs of points ``x + iy``, which turn up once the robot has begun to move."""

    def __init__(self, *walls, lidar=(0.0, 0.0, 0.0, 1.0), told=True, **settings):
        self.lock = Interlock(GateSettings(**WIRING | settings))
        self.at, self.heading, self.now, self.rng = 0j, 0.0, 0.0, np.random.default_rng(0)
        self.lidar, self.told, self.walls = lidar, told, np.array([(9 + 9j, 9 - 9j)])
        self.drive((1e-6, 0.0), 0.1)
        self.walls = np.array(walls)

    def scan(self):
        x, y, yaw, hand = self.lidar
        origin = self.at + complex(x, y) * cmath.rect(1, self.heading)
        ends = (self.walls - origin) * np.exp(-1j * (self.heading + yaw + hand * ANGLES))[
            :, None, None
        ]
        a, b = ends[..., 0], ends[..., 1]
        with np.errstate(all="ignore"):
            reach = (a + (b - a) * a.imag / (a - b).imag).real
        ranges = np.where((a.imag * b.imag <= 0) & (reach > 0), reach, np.inf).min(axis=1)
        return ranges + self.rng.normal(0, 0.01, 360)

    def drive(self, velocity, seconds):
        """Gives the share of the time for which the robot was held."""
        lock, held, matrix = self.lock, [], [[1.0, 0.0], [0.0, 0.0], [0.0, 1.0]]
        for tick in range(round(seconds / 0.05)):
            self.now += 0.05
            if tick % 2 == 0:
                lock.guard.see("scan", ANGLES, self.scan(), 0.05, 12.0, "laser")
                lock.data.hear("scan", self.now)
            lock.watch(self.now)
            lidar = list(self.lidar) if self.told else None
            assert lock.request(Request("", "pilot", lock.permit, 0.0, velocity, "", matrix, lidar))
            speed, turn = 0.05 * lock.command()
            self.at, self.heading = self.at + cmath.rect(speed, self.heading), self.heading + turn
            held.append(bool(lock.report().holding))
        return np.mean(held)


@pytest.mark.parametrize("way", [AHEAD, BACK, LEFT, RIGHT])
@pytest.mark.parametrize("length", [0.15, 5], ids=["box", "wall"])
def test_what_is_beside_the_robot_does_not_trap_it(way, length):
    assert Robot((0.21j - length, 0.21j + length)).drive(way, 3) == 0


@pytest.mark.parametrize("lidar", [(0.1, 0, 0, 1), (0.1, 0, math.pi, 1), (0, 0.1, 1, -1)])
def test_what_is_ahead_holds_the_robot_and_is_named(lidar):
    robot = Robot((0.8 - 1j, 0.8 + 1j), (0.21j - 1, 0.21j + 1), lidar=lidar, robot_radius=0.15)
    robot.drive(AHEAD, 5)
    assert 0.2 < 0.8 - robot.at.real < 0.4
    assert "scan (laser) sees an obstacle" in robot.lock.holding and "ahead" in robot.lock.holding
    assert robot.drive(LEFT, 1) == robot.drive(RIGHT, 1) == robot.drive(BACK, 1) == 0


def test_a_robot_of_unknown_size_stops_at_the_guard_distance_whatever_is_beside_it():
    robot = Robot((0.8 - 1j, 0.8 + 1j), (0.12j - 1, 0.12j + 1))
    robot.drive(AHEAD, 5)
    assert 0.8 - robot.at.real == pytest.approx(0.35, abs=0.03)


@pytest.mark.parametrize(("radius", "least"), [(0.0, 0.15), (0.15, 0.17)])
def test_the_robot_cannot_creep_up_on_a_wall(radius, least):
    robot = Robot((0.21j - 9, 0.21j + 9), robot_radius=radius)
    robot.heading = 0.1
    for _ in range(5):
        robot.drive(AHEAD, 3)
        robot.drive((0.0, 0.0), 1)
    assert 0.21 - robot.at.imag > least


@pytest.mark.parametrize(("radius", "passes"), [(0.12, True), (0.2, False), (0.0, False)])
def test_a_door_lets_through_what_is_known_to_fit(radius, passes):
    robot = Robot((0.6 + 0.21j, 0.6 + 2j), (0.6 - 0.21j, 0.6 - 2j), robot_radius=radius)
    robot.drive(AHEAD, 7)
    assert (robot.at.real > 0.9) == passes and ("robot_radius" in robot.lock.holding) != bool(
        radius
    )


def test_a_long_robot_may_pass_where_it_may_not_turn():
    robot = Robot((0.25j - 2, 0.25j + 2), footprint=LONG)
    assert robot.drive(AHEAD, 1) == 0 and robot.drive(LEFT, 2) > 0.8
    assert (complex(0.4, 0.15) * cmath.rect(1, robot.heading)).imag < 0.22


def test_a_lidar_is_placed_by_tf_and_otherwise_guards_every_way():
    walls = (0.21j - 1, 0.21j + 1), (0.8 - 1j, 0.8 + 1j)
    lost, placed = (Robot(*walls, lidar=(0.1, 0, math.pi, 1), told=False) for _ in "12")
    assert lost.drive(AHEAD, 1) == 1 and "TF does not place it" in lost.lock.holding
    placed.lock.guard.place(tf("base_link", "laser", x=0.1, turn=(0.0, 0.0, 1.0, 0.0)))
    placed.drive(AHEAD, 5)
    assert placed.at.real == pytest.approx(0.8 - 0.1 - 0.35, abs=0.03)


def test_a_sensor_that_looks_at_the_floor_holds_nothing():
    robot = Robot((9 + 9j, 9 - 9j))
    robot.lock.guard.echo("cliff", "cliff", 0.0, 0.05, 0.1, 0.01, 1.0)
    assert robot.drive(AHEAD, 0.2) == 1
    robot.lock.guard.place(tf("base_link", "cliff", turn=(0.0, 0.7071, 0.0, 0.7071)))
    assert robot.drive(AHEAD, 2) < 0.3


@pytest.mark.parametrize("text", ["[[1, 2]]", "[1, 2, 3]", "x", '[["1", 0], [0, 1], [1, 1]]', "3"])
def test_a_footprint_that_is_no_outline_is_refused(text):
    with pytest.raises(InputError, match="footprint must be"):
        GateSettings(**WIRING, footprint=text)


def test_odometry_goes_to_the_top_of_the_robot_s_tree_and_only_where_no_other_does():
    link, ours = OdometryLink("odom", "base_link"), tf("odom", "base_footprint", x=1.0)
    assert link.child == "base_link"
    link.hear(tf("base_footprint", "base_link", x=0.1, z=0.05), static=True)
    link.sent(ours.transforms[0])
    for message in (ours, tf("map", "odom"), tf("base_link", "wheel")):
        link.hear(message, static=False)
    assert link.child == "base_footprint" and not link.conflict()
    np.testing.assert_allclose(link.offset()[:3, 3], [-0.1, 0, -0.05])
    link.hear(tf("odom", "base_footprint", x=1.01), static=False)
    assert link.conflict() == "another node publishes odom -> base_footprint"


@pytest.mark.parametrize(("parent", "static"), [("odom", 0), ("base_footprint", 0), ("odom", 1)])
def test_the_base_never_gets_a_second_parent(parent, static):
    link = OdometryLink("odom", "base_link")
    link.hear(tf(parent, "base_link"), static)
    assert parent in link.conflict()

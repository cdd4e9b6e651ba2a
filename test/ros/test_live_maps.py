"""From a bare base to a map and goals on it, against a stand-in driver on a fast clock."""

import os

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, TransformStamped, TwistStamped
from nav_msgs.msg import OccupancyGrid
from scipy.sparse.csgraph import dijkstra
from stand_in import UNICYCLE, Base, FastClock, box
from test_live_hardware import FAST, start_babbling

from sm_bootstrap.ros import graph, messages

RIM, TOP_SPEED = 0.12, 0.22
#: The whole trial takes minutes, so it runs only if this asks for a number of goals.
GOALS = int(os.getenv("SM_BOOTSTRAP_GOALS", 0))
#: ``x y width depth`` of the room, and of two walls that leave a doorway of 0.8 m, and furniture.
ROOM = 0.7, 0.0, 5.0, 3.2
SOLIDS = (1.5, 1.1, 0.1, 1.0), (1.5, -0.9, 0.1, 1.4), (-1.2, 1.0, 0.5, 0.4), (2.5, -0.8, 0.4, 0.5)
if not GOALS:
    ROOM, SOLIDS = (0.2, 0.0, 2.6, 2.0), [(1.3, 0.7, 0.4, 0.6)]


def gaps(points):
    """From each complex point to the nearest surface; negative inside."""

    def outside(x, y, width, depth):
        dx, dy = np.abs(points.real - x) - width / 2, np.abs(points.imag - y) - depth / 2
        return np.hypot(dx.clip(0), dy.clip(0)) + np.maximum(dx, dy).clip(None, 0)

    return np.min([-outside(*ROOM), *(outside(*solid) for solid in SOLIDS)], axis=0)


def shortest(start, goal):
    """By the places just clear of each corner, for a robot of radius ``RIM``."""
    rim = 1.05 * RIM * np.exp(2j * np.pi * np.arange(16) / 16)
    corners = np.array([complex(*edge[0]) for solid in SOLIDS for edge in box(*solid)])
    places = np.r_[start, goal, (corners[:, None] + rim).ravel()]
    places = places[gaps(places) >= RIM]
    lines = places[:, None, None] + (places - places[:, None])[..., None] * np.linspace(0, 1, 80)
    return dijkstra(abs(places - places[:, None]) * (gaps(lines).min(axis=2) >= RIM), indices=0)[1]


class SluggishBase(Base):
    """With a lidar at 5 Hz, acceleration limits and a deadband. It publishes TF where it can."""

    def __init__(self, client):
        walls = [edge for solid in (ROOM, *SOLIDS) for edge in box(*solid)]
        super().__init__(client, UNICYCLE, TwistStamped, lag=0.1, walls=walls)
        self.deadband, self.acceleration = np.array([0.02, 0.08]), np.array([0.5, 3.0])
        self.scan_ticks = 4
        self.tf = messages.TFMessage and client.node.create_publisher(messages.TFMessage, "/tf", 9)

    def odometry(self, turned):
        odom = super().odometry(turned)
        odom.header.frame_id, odom.child_frame_id = "odom", "base_link"
        if self.tf:
            link = TransformStamped(header=odom.header, child_frame_id="base_link")
            link.transform.translation = messages.vector([*self.believed[:2], 0])
            link.transform.rotation = odom.pose.pose.orientation
            self.tf.publish(messages.TFMessage(transforms=[link]))
        return odom

    @property
    def place(self):
        return complex(*self.pose[:2])


def test_one_start_goes_from_a_bare_base_to_a_map_and_goals_on_it(start):
    values = {"precision": 0.02, "explore": True, "robot_radius": RIM + 0.05}
    nodes = graph.robot("twist_stamped", FAST | values | {"max_command": [TOP_SPEED, 1.5]})
    processes, client = start(nodes)
    client.check = processes.check if GOALS else client.check
    clock = FastClock(base := SluggishBase(client))
    grid = client.latest(OccupancyGrid, "pilot/occupancy")
    pose = client.latest(PoseWithCovarianceStamped, "pilot/pose")
    links = []
    if messages.TFMessage:
        client.node.create_subscription(
            messages.TFMessage, "/tf", lambda m: links.extend(m.transforms), 99
        )

    def outcome():
        return client.value("pilot", "goal")

    began = start_babbling(clock)
    clock.run(lambda: client.value("babbler", "ended"), seconds=180)
    client.set("bootstrap", "period", 1000.0)
    clock.wait(outcome)
    babbled = base.time - began
    clock.run(lambda: outcome() != "on the way", seconds=300)
    assert outcome() == "explored"
    explored, picture = base.time - began - babbled, nodes.directory / "log1_map.pgm"
    goals, misses, ratios = client.node.create_publisher(PoseStamped, "goal_pose", 1), [], []
    spots = np.random.default_rng(0).uniform(-0.5, 0.5, (4000, 2)) * ROOM[2:] @ [1, 1j] + ROOM[0]
    spots = spots[gaps(spots) > 0]
    clock.wait(goals.get_subscription_count)
    places = iter(spots[gaps(spots) > RIM + 0.12])
    for _ in range(GOALS or 1):
        goal, here = next(place for place in places if abs(place - base.place) > 1), base.place
        message, count = (
            PoseStamped(header=messages.header(0, "map")),
            client.value("pilot", "goals"),
        )
        message.pose = messages.pose(np.array([goal.real, goal.imag, 0, 0, 0, 0, 1]))
        if links and len(misses) % 2 == 0:
            seen = (goal - here) * np.exp(-1j * base.pose[2])
            message.header = messages.header(base.time, "base_link")
            message.pose = messages.pose(np.array([seen.real, seen.imag, 0, 0, 0, 0, 1]))
        goals.publish(message)
        clock.wait(lambda count=count: client.value("pilot", "goals") != count)
        left = base.time
        clock.run(lambda: outcome() != "on the way" and not base.speeds.any(), seconds=90)
        misses.append(abs(base.place - goal))
        ratios.append((base.time - left) * TOP_SPEED / shortest(here, goal))
        print(outcome(), f"{misses[-1]:.3f} m off, in {ratios[-1]:.2f} of the shortest time")

    info, cells = grid[0].info, np.reshape(grid[0].data, (grid[0].info.height, -1))
    index = (spots - complex(info.origin.position.x, info.origin.position.y)) / info.resolution
    mapped = np.mean(cells[index.imag.astype(int), index.real.astype(int)] == 0)
    nearest = gaps(np.array(base.path)[:, :2] @ [1, 1j]).min() - RIM
    print(f"{babbled:.0f} s, then {explored:.0f} s to map {mapped:.1%}; gap {nearest:.3f} m")
    assert grid[0].header.frame_id == "map" and picture.exists() and mapped > 0.95
    assert max(misses) < 0.05 and nearest > 0
    assert not GOALS or np.mean(np.array(ratios) <= 2) >= 0.95
    at = pose[0].pose.pose.position
    assert complex(at.x, at.y) == pytest.approx(base.place, abs=0.05)
    assert 0 < pose[0].pose.covariance[0] < 0.05**2
    if messages.TFMessage:
        link = [link for link in links if link.header.frame_id == "map"][-1]
        shift, turn = link.transform.translation, link.transform.rotation
        seen = complex(shift.x, shift.y) + complex(turn.w, turn.z) ** 2 * complex(
            *base.believed[:2]
        )
        assert link.child_frame_id == "odom" and seen == pytest.approx(base.place, abs=0.05)

        rival = TransformStamped(header=messages.header(base.time, "map"), child_frame_id="odom")
        base.tf.publish(messages.TFMessage(transforms=[rival]))
        clock.wait(lambda: "another node publishes" in client.value("pilot", "place"))
        clock.pause(0.5)
        links.clear()
        clock.pause(1)
        assert {link.header.frame_id for link in links} == {"odom"}

"""Stand-ins for the drivers of real bases. They share no code with the package's simulator."""

import json
import math
import time
from collections import deque

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState, LaserScan
from std_msgs.msg import Float64MultiArray, Header, String

TICK = 0.05
RADIUS, TRACK = 0.05, 0.3

# The joint called "left" is wired to the right wheel, which is also a little larger.
SWAPPED = {
    "left": 1.02 * RADIUS * np.array([0.5, 0, 1 / TRACK]),
    "right": 0.98 * RADIUS * np.array([0.5, 0, -1 / TRACK]),
}
MECANUM = {
    name: RADIUS / 4 * np.array([1, side, turn / 0.27])
    for name, side, turn in [("fl", -1, -1), ("fr", 1, 1), ("rl", 1, -1), ("rr", -1, 1)]
}
# A base with its own kinematics, which believes in a track and wheels that are not quite its own.
UNICYCLE = {"vx": np.array([1.04, 0, 0.03]), "wz": np.array([0, 0, 0.93])}


def box(x, y, width, depth):
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * [width / 2, depth / 2] + [x, y]
    return list(zip(corners, np.roll(corners, -1, axis=0), strict=True))


HALL = [
    *box(0.3, 0.1, 9, 8),
    *box(3.6, 2, 1, 0.6),
    *box(-3.4, -1, 0.5, 1.4),
    *box(1, -3.3, 1.2, 0.5),
]


def arc(pose, twist):
    x, y, heading = pose
    ahead, aside, turn = twist
    chord, middle = np.sinc(turn / math.tau), heading + turn / 2
    cos, sin = chord * math.cos(middle), chord * math.sin(middle)
    return np.array([x + cos * ahead - sin * aside, y + sin * ahead + cos * aside, heading + turn])


def stamp(seconds):
    return Time(
        sec=int(seconds + 1e-7), nanosec=round((seconds - int(seconds + 1e-7)) * 1e3) * 10**6
    )


class Base:
    """Wheels that lag and slip, and a best-effort lidar that sees two posts of its own robot.

    In each tick each wheel loses a random share of its travel, ``slip`` on average.
    Like ros2_control's velocity controller it holds its last command for ever.
    """

    def __init__(self, client, columns, takes=Float64MultiArray, lag=0.3, slip=0.02, walls=HALL):
        self.client, node = client, client.node
        self.names, self.matrix = list(columns), np.column_stack(list(columns.values()))
        self.lag, self.slip, self.walls = lag, slip, np.array(walls)
        self.rng, self._ground = np.random.default_rng(7), np.random.default_rng(8)
        self.time, self.ticks = 1000.0, 0
        self.pose, self.believed = np.zeros(3), np.zeros(3)
        self.path = [self.pose]
        self.angles, self.speeds = np.zeros((2, len(columns)))
        #: Every command with the real time of its arrival, and what is switched off.
        self.commands, self.silent = [], set()
        #: The header stamp of a topic's message, from the true time.
        self.stamps = lambda topic, now: now
        #: Ticks from one scan to the next, and whether its beams take that long to go round.
        self.scan_ticks, self.sweeps = 2, False
        #: Of each motor: the speed that it ignores, and the most that it gains in a second.
        self.deadband, self.acceleration = 0.0, math.inf
        self._pending, self.wanted = deque(), np.zeros(len(columns))
        self.has_joints = takes is Float64MultiArray
        topic = "/velocity_controller/commands" if self.has_joints else "/cmd_vel"
        node.create_subscription(takes, topic, self._on_command, 100)
        feedback = (JointState, "/joint_states") if self.has_joints else (Odometry, "/odom")
        self._feedback = node.create_publisher(*feedback, 10)
        self._scan = node.create_publisher(LaserScan, "/scan", qos_profile_sensor_data)
        self._clock = node.create_publisher(Clock, "/clock", 10)

    @property
    def true_matrix(self):
        """What the encoders' motion does on average."""
        return self.matrix * (1 - self.slip)

    @property
    def commanded(self):
        return bool(self.commands) and self.commands[-1][1].any()

    def run_in_real_time(self):
        """Tick on a timer, by the computer's clock."""

        def tick():
            self.time = time.time() - TICK
            self.tick()

        self.client.node.create_timer(TICK, tick)

    def tick(self):
        while self._pending and self._pending[0][0] <= self.time + 1e-6:
            asked = self._pending.popleft()[1]
            self.wanted = np.sign(asked) * (abs(asked) - self.deadband).clip(0)
        most = self.acceleration * TICK
        self.speeds = self.wanted.clip(self.speeds - most, self.speeds + most)
        self.time, self.ticks = self.time + TICK, self.ticks + 1
        turned = self.speeds * TICK
        self.angles = self.angles + turned
        # Standing draws no slip, so that a run does not depend on how long its nodes took to start.
        grip = 1 - self._ground.uniform(0, 2 * self.slip, len(turned)) if turned.any() else 1
        self.pose = arc(self.pose, self.matrix @ (turned * grip))
        self.path.append(self.pose)
        if "clock" not in self.silent:
            self._clock.publish(Clock(clock=stamp(self.time)))
        if "feedback" not in self.silent:
            self._feedback.publish(self.joint_state() if self.has_joints else self.odometry(turned))
        if "scan" not in self.silent and self.ticks % self.scan_ticks == 1:
            self._scan.publish(self.scan())

    def header(self, topic, ago=0.0):
        return Header(stamp=stamp(self.stamps(topic, self.time - ago)), frame_id="base")

    def joint_state(self):
        order = self.rng.permutation(len(self.names))
        return JointState(
            header=self.header("feedback"),
            name=[self.names[k] for k in order],
            position=self.angles[order].tolist(),
            velocity=self.speeds[order].tolist(),
        )

    def odometry(self, turned):
        self.believed = arc(self.believed, (turned[0], 0, turned[1]))
        odom = Odometry(header=self.header("feedback"))
        at, turn, twist = odom.pose.pose.position, odom.pose.pose.orientation, odom.twist.twist
        at.x, at.y, heading = self.believed.tolist()
        turn.z, turn.w = math.sin(heading / 2), math.cos(heading / 2)
        twist.linear.x, twist.angular.z = self.speeds.tolist()
        return odom

    def ranges(self, beams):
        """From a lidar 8 cm ahead of the axle."""
        shares = np.arange(beams)[:, None] / beams
        recent = np.array([*self.path[-self.scan_ticks - 1 : -1], self.pose])
        ticks = len(recent) - 1 - self.sweeps * self.scan_ticks * (1 - shares)
        x, y, heading = (np.interp(ticks, range(len(recent)), axis) for axis in recent.T)
        x, y = x + 0.08 * np.cos(heading), y + 0.08 * np.sin(heading)
        angles = heading - math.pi + math.tau * shares
        cos, sin = np.cos(angles), np.sin(angles)
        px, py = self.walls[:, 0, 0] - x, self.walls[:, 0, 1] - y
        dx, dy = np.diff(self.walls, axis=1)[:, 0].T
        with np.errstate(all="ignore"):
            reach, along = (px * dy - py * dx), (px * sin - py * cos)
            reach, along = np.array([reach + 0 * along, along]) / (cos * dy - sin * dx)
        return np.where((reach > 0) & (along >= 0) & (along <= 1), reach, np.inf).min(axis=1)

    def scan(self, beams=360):
        ranges = self.ranges(beams)
        ranges[[beams // 9, beams // 9 + 1, -beams // 9]] = 0.15
        ranges += self.rng.normal(0, 0.01, beams)
        ranges[self.rng.random(beams) < 0.03] = 0.0
        sweep = self.sweeps * self.scan_ticks * TICK
        return LaserScan(
            header=self.header("scan", sweep),
            time_increment=sweep / beams,
            angle_min=-math.pi,
            angle_max=math.pi - math.tau / beams,
            angle_increment=math.tau / beams,
            range_min=0.05,
            range_max=12.0,
            ranges=ranges.tolist(),
        )

    def _on_command(self, message):
        twist = message.twist if isinstance(message, TwistStamped) else message
        is_twist = isinstance(twist, Twist)
        speeds = np.array([twist.linear.x, twist.angular.z] if is_twist else message.data)
        self.commands.append((time.monotonic(), speeds, message))
        self._pending.append((self.time + self.lag, speeds))


class FastClock:
    """Ticks a base as fast as the nodes keep up, by listening in on how far each has got."""

    def __init__(self, base):
        self.base, self.client = base, base.client
        self._state = self.client.latest(String, "gate/state", 10)
        self._request = self.client.latest(String, "gate/request", 10)
        self._row = self.client.latest(Float64MultiArray, "mapper/rows", 10)
        self._progress = self.client.latest(String, "bootstrap/progress")

    @property
    def gate(self):
        return json.loads(self._state[0].data) if self._state else {"time": 0, "source": ""}

    def run(self, until, seconds=60, each=lambda: None):
        """Tick until a condition holds. It must do so within that much of the robot's time."""
        end = self.base.time + seconds
        while not until():
            assert self.base.time < end, f"{self.gate}\n{self.client.statuses}"
            each()
            self.base.tick()
            ticked = time.monotonic()
            while self.client.spin(0.01) or time.monotonic() - ticked < self._patience():
                self.client.check()
            # A search takes a few seconds, which must not pass as minutes of babbling.
            self.client.wait(lambda: all('"idle"' in p.data for p in self._progress))

    def wait(self, until, seconds=60):
        """Tick no faster than real time, for what takes real time, such as a node's start."""
        self.run(until, seconds, each=lambda: self.client.spin_for(TICK, until))

    def pause(self, seconds):
        end = self.base.time + seconds
        self.run(lambda: self.base.time >= end, seconds + 1)

    def call(self, service):
        reply = self.client.begin(service)
        self.client.wait(reply.done)
        return reply.result()

    def _patience(self):
        """Real seconds to wait for this tick. A node that has not started is not waited for."""
        gate, now = self.gate, self.base.time
        if gate["time"] < now - 1e-3:
            return 5 if gate["time"] else 0.1
        if not gate["source"]:
            return 0 if self._row and self._row[0].data[0] > now - 0.7 else 0.1
        answered = self._request and json.loads(self._request[0].data)["time"] > now - 0.06
        return 0 if answered and all(row.data[0] > now - 0.7 for row in self._row) else 5

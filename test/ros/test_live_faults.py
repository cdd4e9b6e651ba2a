"""What real drivers do to their topics, and a real bag, through the mapper."""

import math
import signal
import time

import numpy as np
import pytest
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState, LaserScan
from stand_in import SWAPPED, Base
from std_msgs.msg import Float64MultiArray

from sm_bootstrap import load_log
from sm_bootstrap.ros import graph

SLOW = 60
OTHERS = ("gate", "babbler", "bootstrap", "pilot")


class Faulty(Base):
    """Wrapping encoders on two publishers, and scans of changing length with no return spelt 0."""

    def __init__(self, client):
        super().__init__(client, SWAPPED, slip=0.0)
        self._second = client.node.create_publisher(JointState, "/joint_states", 10)
        self.wanted = np.array([4.0, -5.0])

    def joint_state(self):
        header, wrapped = (
            self.header("feedback"),
            [math.remainder(a, math.tau) for a in self.angles],
        )
        self._second.publish(JointState(header=header, name=["right"], position=wrapped[1:]))
        return JointState(header=header, name=["left"], position=wrapped[:1])

    def scan(self):
        return super().scan(int(self.rng.integers(355, 366)))


def record(start, make_base, **values):
    values = {"motors": list(SWAPPED), "max_command": 5} | values
    processes, client = start(graph.robot("joint_velocity", values).without(*OTHERS))
    base, log = make_base(client), processes.graph.directory / "log1.csv"
    return processes, client, base, log


def test_faults_of_encoders_and_scans_and_a_gap(start):
    _, client, base, log = record(start, Faulty, use_sim_time=True)
    rows = client.latest(Float64MultiArray, "mapper/rows", 10)

    def run(ticks, patience=SLOW):
        for _ in range(ticks):
            base.tick()
            client.spin_for(patience, lambda: rows and rows[0].data[0] > base.time - 0.21)

    def run_until_rows_come():
        began = base.time
        while not (rows and rows[0].data[0] > began):
            run(1, patience=0.3)

    run_until_rows_come()
    run(80)
    base.silent = {"feedback", "scan"}
    for _ in range(60):
        base.tick()
        # The mapper must see the time pass, or it takes the gap for a clock that was set.
        client.set("mapper", "correct", True)
    base.silent = set()
    run_until_rows_come()
    run(40)

    chain = load_log(log)
    assert chain.input_names == ("left", "right") and len(chain.starts) == 2
    for part in chain.segments:
        speeds = chain.inputs[part][1:] / np.diff(chain.times[part])[:, None]
        np.testing.assert_allclose(speeds, np.tile([4.0, -5.0], (len(speeds), 1)), atol=1e-6)
    (scan,) = chain.scans
    base.pose = base.path[round((chain.times[-1] - 1000) / 0.05)]
    error = chain.samples[-1] - base.ranges(len(scan.channels))
    assert np.median(np.abs(error)) < 0.03 and (chain.samples != 0).all()


def test_messages_that_come_before_the_clock_do_not_discredit_their_stamps(start):
    _, client, base, log = record(start, lambda client: Base(client, SWAPPED), use_sim_time=True)
    base.wanted, base.silent = np.array([1.0, 1.0]), {"clock", "scan"}
    base.run_in_real_time()
    client.wait(lambda: client.node.count_subscribers("/joint_states"), SLOW)
    client.wait(lambda: "mapper" in client.statuses, SLOW)
    assert "no message on /clock" in client.statuses["mapper"].message
    client.spin_for(0.3)
    base.silent = set()
    client.wait(lambda: int(client.value("mapper", "rows") or 0) > 3, SLOW)
    assert not client.value("mapper", "notes") and load_log(log).starts == (0,)


@pytest.mark.parametrize(
    ("stamps", "word"),
    [
        (lambda topic, now: 0.0 if topic == "scan" else now, "zero"),
        (lambda topic, now: now % 1e4 if topic == "feedback" else now, "another clock"),
    ],
    ids=["zero", "device clock"],
)
def test_bad_stamps_give_way_to_receive_time_and_a_kill_loses_under_a_second(start, stamps, word):
    processes, client, base, log = record(start, lambda client: Base(client, SWAPPED))
    base.stamps, base.wanted = stamps, np.array([1.0, 1.0])
    base.run_in_real_time()
    client.wait(lambda: int(client.value("mapper", "rows") or 0) > 10, SLOW)
    assert f"{word}, so receive time is used" in client.value("mapper", "notes")
    rows = client.latest(Float64MultiArray, "mapper/rows", 10)
    client.wait(lambda: rows and rows[0].data[0] > time.time() - 0.5, SLOW)
    processes.running["mapper"].send_signal(signal.SIGKILL)
    killed = time.time()
    processes.running["mapper"].wait()
    assert killed - 1 < load_log(log).times[-1] < killed


def test_a_bag_played_onto_topics_gives_the_chain_of_the_bag(start, recordings):
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

    bag = recordings / "bags/neato_drive_square"
    expected = load_log(bag, inputs="/odom", sensors="/scan")
    values = {"shortest_step": 0, "longest_pause": 1e9}
    processes, client = start(graph.robot("twist", values).without(*OTHERS))
    kinds = {"/odom": Odometry, "/scan": LaserScan}
    publishers = {
        topic: client.node.create_publisher(kind, topic, 100) for topic, kind in kinds.items()
    }
    rows = client.latest(Float64MultiArray, "mapper/rows", 10)
    client.wait(lambda: all(p.get_subscription_count() for p in publishers.values()), SLOW)
    client.wait(lambda: "mapper" in client.statuses, SLOW)
    with AnyReader([bag], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
        wanted = [c for c in reader.connections if c.topic in kinds]
        for connection, _, data in reader.messages(wanted):
            message = deserialize_message(bytes(data), kinds[connection.topic])
            publishers[connection.topic].publish(message)
            behind = message.header.stamp.sec - 2
            client.wait(
                lambda behind=behind: (
                    behind < expected.times[0] or (rows and rows[0].data[1] > behind)
                ),
                SLOW,
            )
    client.wait(lambda: rows[0].data[1] >= expected.times[-2], SLOW)
    client.wait(lambda: all("silent" in client.value("mapper", topic) for topic in kinds), SLOW)
    processes.running["mapper"].terminate()
    assert processes.running["mapper"].wait(SLOW) == 0

    live = load_log(processes.graph.directory / "log1.csv")
    assert (live.input_names, live.channel_names) == (expected.input_names, expected.channel_names)
    assert live.starts == expected.starts and live.input_axes == expected.input_axes
    for name in ("times", "inputs", "samples"):
        np.testing.assert_allclose(getattr(live, name), getattr(expected, name), rtol=0, atol=1e-9)

"""Pairing topics into rows, whatever their rates and their order of arrival."""

import math
import random

import numpy as np
import pytest
from drives import (
    START,
    TYPES,
    arc,
    assemble,
    assert_paired,
    assert_same,
    header,
    in_order,
    joints,
    lidar,
    light,
    motor,
    odometry,
    pose_stamped,
    scan,
    stream,
    wheels,
)

from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.topics.assembler import Assembler


def test_inputs_are_paired_with_samples_by_stamp():
    chain = assemble(in_order(motor(), lidar()))
    assert (len(chain), chain.starts, chain.notes, chain.commanded) == (100, (0,), (), False)
    assert chain.samples.dtype == np.float32
    assert_paired(chain)


@pytest.mark.parametrize("seed", range(4))
def test_order_of_arrival_between_topics_does_not_matter(seed):
    streams = [motor(), lidar(rate=3), stream("/light", 7, light), stream("/fast", 90, light)]
    settings = {"sensors": ["/scan", "/light", "/fast"], "patience": math.inf}
    turns = [k for k, events in enumerate(streams) for _ in events]
    turns = (
        [turns, turns[::-1]][seed] if seed < 2 else random.Random(seed).sample(turns, len(turns))
    )
    queues = [iter(events) for events in streams]
    shuffled = assemble([next(queues[k]) for k in turns], **settings)
    assert_same(shuffled, assemble(in_order(*streams), sensors=settings["sensors"]))


def test_a_row_comes_out_as_soon_as_every_topic_has_reached_it():
    assembler = Assembler(["/joints:right,left"], ["/scan", "/light"])
    assert assembler.waiting_for() == ["/joints", "/light", "/scan"]
    for t in range(1, 9):
        events = [
            ("/joints", joints(t, wheels(t))),
            ("/scan", scan(t, [1, 2])),
            ("/light", light(t, 1.0)),
        ]
        random.Random(t).shuffle(events)
        rows = [assembler.add(*event, t - (k == 0)) for k, event in enumerate(events)]
        assert [len(part) for part in rows] == [0, 0, 1]
        assert set(rows[2][0].samples) == {"/scan", "/light"}
    assert assembler.chain(rows[2]).input_names == ("right", "left")


def test_topics_at_different_rates_combine():
    slow, fast = (
        stream(topic, rate, light, phase=0.03) for topic, rate in (("/a", 1), ("/b", 200))
    )
    chain = assemble(in_order(motor(), lidar(), slow, fast), sensors=["/scan", "/a", "/b"])
    assert chain.channel_names[-2:] == ("a.illuminance", "b.illuminance")
    errors = np.abs(chain.samples[:, -2:] - (chain.times - START)[:, None])
    assert np.isfinite(errors[:, 0]).sum() == 10
    assert np.nanmax(errors[:, 0]) < 0.05
    assert errors[1:, 1].max() < 0.003


def test_a_slow_sensor_keeps_the_order_of_motions_between_its_samples():
    chain = assemble(in_order(motor(), lidar(rate=0.5)))
    assert np.diff(chain.times).max() <= 0.25
    assert (np.isfinite(chain.samples[:, 0]).sum(), chain.starts) == (5, (0,))
    assert_paired(chain)


def test_a_dead_topic_delays_rows_and_fills_no_memory():
    assembler = Assembler(["/joints"], ["/scan", "/dead"])
    events = in_order(motor(seconds=200), lidar(seconds=5))
    rows = [row for event in events for row in assembler.add(*event)]
    assert rows[-1].time > START + 199
    assert sum(row.starts_segment for row in rows) == 1
    assert len(assembler._pairing.inputs["left"].knots) < 20


def test_an_unusable_message_is_one_line():
    image = TYPES["Image"](header(START), 4, 4, "mono8", 0, 4, np.zeros(3, "u1"))
    with pytest.raises(InputError, match="cannot use the Image on /scan"):
        assemble([*motor(), ("/scan", image, START)])


def test_rclpy_messages_give_the_same_chain():
    serialization = pytest.importorskip("rclpy.serialization")
    from drives import STORE
    from geometry_msgs.msg import PoseStamped
    from nav_msgs.msg import Odometry
    from sensor_msgs.msg import Image, JointState, LaserScan

    kinds = {
        "/joints": JointState,
        "/odom": Odometry,
        "/scan": LaserScan,
        "/pose": PoseStamped,
        "/image": Image,
    }
    events = in_order(
        motor(),
        motor(lambda stamp, t: odometry(stamp, arc(t), (0.5, 0.8)), "/odom"),
        lidar(),
        stream("/pose", 10, lambda stamp, t: pose_stamped(stamp, *arc(t))),
        stream(
            "/image",
            5,
            lambda s, t: TYPES["Image"](header(s), 2, 2, "mono8", 0, 2, np.arange(4, dtype="u1")),
        ),
    )
    live = [
        (
            topic,
            serialization.deserialize_message(
                bytes(STORE.serialize_cdr(m, m.__msgtype__)), kinds[topic]
            ),
            at,
        )
        for topic, m, at in events
    ]
    topics = ["/joints", "/odom"], ["/scan", "/pose", "/image"]
    assert_same(assemble(live, *topics), assemble(events, *topics))

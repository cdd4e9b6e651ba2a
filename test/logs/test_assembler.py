import math
import random

import numpy as np
import pytest
from drives import (
    START,
    TYPES,
    arc,
    array,
    assemble,
    assert_paired,
    assert_same,
    header,
    in_order,
    joints,
    lidar,
    light,
    motor,
    mount,
    odometry,
    pose_stamped,
    scan,
    stream,
    twist,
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


def test_joints_match_by_name_whatever_their_order_or_publisher():
    def swapped(stamp, t):
        return joints(stamp, dict(sorted(wheels(t).items(), reverse=round(t * 50) % 3 == 0)))

    def only(name):
        return lambda stamp, t: joints(stamp, {name: wheels(t)[name]})

    clean = assemble(in_order(motor(), lidar()))
    assert_same(assemble(in_order(motor(swapped), lidar())), clean)
    assert_same(assemble(in_order(motor(only("right")), motor(only("left")), lidar())), clean)
    apart = in_order(motor(only("left")), motor(only("right"), "/other", 30), lidar())
    assert_paired(assemble(apart, inputs=["/joints", "/other"]))


@pytest.mark.parametrize(
    ("low", "period", "gain"),
    [
        (0, 2**16, 3000),
        (-(2**15), 2**16, 3000),
        (0, 2**32, 5000),
        (-(2**31), 2**32, 1e8),
        (0, 4096, 1000),
        (-math.pi, math.tau, 1),
        (0, math.tau, 1),
    ],
)
def test_counters_wrap_in_either_direction(low, period, gain):
    def wrapped(stamp, t):
        counts = {name: x if gain == 1 else round(gain * x) for name, x in wheels(t).items()}
        return joints(stamp, {name: (x - low) % period + low for name, x in counts.items()})

    chain = assemble(in_order(motor(wrapped, seconds=20), lidar(seconds=20)))
    clean = assemble(in_order(motor(seconds=20), lidar(seconds=20)))
    np.testing.assert_allclose(chain.inputs / gain, clean.inputs, atol=1e-3)
    assert chain.starts == (0,)
    assert "right wraps" in chain.notes[-1]


def test_a_driver_that_restarts_starts_a_segment():
    def restarting(stamp, t):
        return joints(stamp, {k: x - (t >= 6) * wheels(6)[k] for k, x in wheels(t).items()})

    chain = assemble(in_order(motor(restarting), lidar()))
    assert len(chain.starts) == 2
    assert_paired(chain)


@pytest.mark.parametrize("positions", [None, {"left": 0.0, "right": 0.0}])
def test_velocities_serve_where_positions_are_missing(positions):
    rates = motor(lambda stamp, t: joints(stamp, positions, {"left": 2.0, "right": -1.0}))
    chain = assemble(in_order(rates, lidar()))
    np.testing.assert_allclose(chain.inputs[3:], [[0.2, -0.1]] * (len(chain) - 3), atol=1e-6)


@pytest.mark.parametrize("filled", ["both", "pose", "twist"])
def test_odometry_gives_body_steps_and_drops_idle_components(filled):
    def make(stamp, t):
        place = (0, 0, 0) if filled == "twist" else arc(t)
        return odometry(stamp, place, (0, 0) if filled == "pose" else (0.5, 0.8))

    chain = assemble(in_order(motor(make, "/odom"), lidar()), ["/odom"])
    assert chain.input_axes == {"vx": "vx", "wz": "wz"}
    np.testing.assert_allclose(chain.inputs[3:], [[0.05, 0.08]] * (len(chain) - 3), atol=1e-6)


def test_odometry_in_straight_pieces_has_no_sideways_input_and_a_reset_breaks_it():
    headings = 0.04 * np.arange(500)
    places = (0.01 * np.exp(1j * headings)).cumsum()

    def make(stamp, t):
        k = round(t * 50) % 300
        return odometry(stamp, (places[k].real, places[k].imag, headings[k]), (0.5, 2.0))

    chain = assemble(in_order(motor(make, "/odom"), lidar()), ["/odom"])
    assert (chain.input_names, len(chain.starts)) == (("vx", "wz"), 2)
    assert np.abs(chain.inputs[:, 1]).max() == pytest.approx(0.2)


def test_commands_hold_until_the_next():
    commands = [
        ("/cmd_vel", twist(*rates), START + t) for t, *rates in [(0, 0.2, 0), (4, 0, 1), (6, 0, 0)]
    ]
    chain = assemble(in_order(commands, lidar()), ["/cmd_vel"])
    assert (chain.commanded, chain.input_names, chain.starts) == (True, ("vx", "wz"), (0,))
    np.testing.assert_allclose(chain.inputs.sum(axis=0), [0.2 * (4 - 0.013), 2])


def test_motion_is_unknown_after_a_stream_of_commands_breaks_off():
    commands = motor(lambda stamp, t: array([1, 2]), "/commands")
    chain = assemble(in_order(commands[:150], commands[350:], lidar()), ["/commands"])
    assert (chain.input_names, len(chain.starts)) == (("commands.0", "commands.1"), 2)
    assert not ((chain.times > START + 3.6) & (chain.times < START + 7)).any()


def test_a_steering_joint_is_a_continuous_level():
    def make(stamp, t):
        return joints(stamp, {"drive": t, "steer": 0.5 * np.sin(t) % math.tau})

    chain = assemble(in_order(motor(make), lidar()), steering="steer")
    assert (chain.input_names, chain.steering_name) == (("drive",), "steer")
    np.testing.assert_allclose(
        chain.steering[1:], 0.5 * np.sin(chain.times[1:] - START - 0.05), atol=0.006
    )


def test_scheduled_controls_and_blocked_steps():
    assembler = Assembler(["/joints"], ["/scan"])
    assembler.schedule(START + 1, {"left": 3.0, "right": -2.0})
    assembler.schedule(START + 3, {"left": 0.0, "right": 0.0})
    assembler.block(START + 2.95)
    chain = assembler.chain([r for e in in_order(motor(), lidar()) for r in assembler.add(*e)])
    np.testing.assert_allclose(chain.scheduled.sum(axis=0), [6, -4])
    assert np.flatnonzero(chain.blocked).tolist() == [30]


@pytest.mark.parametrize("nothing", [0.0, np.nan, 12.0, 13.0])
def test_every_spelling_of_no_return_gives_the_same_chain(nothing):
    def chain(spelling):
        return assemble(in_order(motor(), lidar(lambda s, t: scan(s, [1, 0.05, *[spelling] * 6]))))

    assert_same(chain(nothing), chain(np.inf))
    assert chain(nothing).samples[0, :3].tolist() == [1, -np.inf, np.inf]


def test_scans_of_changing_length_are_resampled_by_angle():
    def make(stamp, t):
        size, first = (
            (20, 0) if t < 0.05 else (355 + round(t * 70) % 11, -np.pi + 0.004 * np.sin(t))
        )
        return scan(stamp, 3 + np.sin(first + np.arange(size) * math.tau / size), first)

    chain = assemble(in_order(motor(), lidar(make)))
    (grid,) = chain.scans
    angles = grid.angle_min + grid.angle_increment * np.arange(len(grid.channels))
    assert len(angles) >= 355
    errors = np.abs(chain.samples[1:] - 3 - np.sin(angles))
    assert errors.max() < 0.01
    assert np.median(errors) < 1e-4


@pytest.mark.parametrize(
    ("turn", "expected"),
    [((0, 0, 1, 0), [False]), ((1, 0, 0, 0), [True]), (None, [None]), ((0, 1, 0, 1), [])],
)
def test_tf_says_which_way_up_the_scanner_is(turn, expected):
    links = (
        [mount("base_link", "plate", turn), mount("plate", "laser", (0, 0, 0, 1))] if turn else []
    )
    chain = assemble(
        [*(("/tf_static", link, START) for link in links), *in_order(motor(), lidar())]
    )
    assert [scan.upside_down for scan in chain.scans] == expected


def test_orientation_neither_flips_nor_jumps():
    poses = stream("/pose", 10, lambda s, t: pose_stamped(s, *arc(t), sign=(-1) ** round(t * 10)))
    chain = assemble(in_order(motor(), poses), sensors=["/pose"])
    assert chain.samples.shape == (100, 9)
    assert np.abs(np.diff(chain.samples, axis=0)).max() < 0.081


def sample_of(make):
    chain = assemble(
        in_order(motor(), stream("/s", 10, lambda stamp, t: make(stamp))), sensors=["/s"]
    )
    return dict(zip(chain.channel_names, chain.samples[5].tolist(), strict=True))


def test_any_message_with_numbers_is_a_sensor():
    field = TYPES["Vector3"](1.0, 2.0, 3.0)
    assert sample_of(lambda t: TYPES["MagneticField"](header(t), field, np.ones(9))) == {
        f"s.magnetic_field.{axis}": k + 1 for k, axis in enumerate("xyz")
    }
    assert sample_of(lambda t: array([4, 5])) == {"s.0": 4, "s.1": 5}
    assert sample_of(lambda t: TYPES["Pose2D"](1.0, 2.0, 0.0)) == {
        "s.x": 1,
        "s.y": 2,
        "s.cos": 1,
        "s.sin": 0,
    }


@pytest.mark.parametrize(
    ("encoding", "colours", "kind"),
    [("mono8", 1, "u1"), ("bgr8", 3, "u1"), ("16UC1", 1, "<u2"), ("32FC1", 1, "<f4")],
)
def test_images_become_a_small_grid(encoding, colours, kind):
    pixels = np.broadcast_to(np.arange(64)[:, None], (48, 64, colours)).astype(kind).copy()
    data = pixels.view("u1").ravel()
    sample = sample_of(
        lambda t: TYPES["Image"](header(t), 48, 64, encoding, 0, len(data) // 48, data)
    )
    assert (len(sample), sample["s.0.0"], sample["s.23.31"]) == (24 * 32, 0.5, 62.5)


def test_a_point_cloud_becomes_a_ring():
    fields = [TYPES["PointField"](name, 4 * k, 7, 1) for k, name in enumerate("xyz")]
    data = np.array([[2, 0.01, 0], [4, 0.01, 1], [np.nan] * 3], "<f4").view("u1").ravel()
    sample = sample_of(
        lambda t: TYPES["PointCloud2"](header(t), 1, 3, fields, False, 12, 36, data, False)
    )
    assert {k: round(x, 3) for k, x in sample.items() if x < np.inf} == {"s.36": 3}


def test_sonars_that_share_a_topic_are_separate_channels():
    def sonar(frame, value):
        return stream(
            "/sonar",
            10,
            lambda s, t: TYPES["Range"](header(s, frame), 0, 0.1, 0.1, 4.0, value, 0.0),
        )

    chain = assemble(in_order(motor(), sonar("a", 1.0), sonar("b", 4.0)), sensors=["/sonar"])
    assert chain.channel_names == ("sonar.range", "sonar.b.range")
    assert (chain.samples[1:] == [1, np.inf]).all()


def restamped(events, change):
    for _, message, received in events:
        message.header = header(change(received - 0.005), message.header.frame_id)
    return events


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda t: 0, "zero"),
        (lambda t: t - 990, "another clock"),
        (lambda t: t + 3, "another clock"),
        (lambda t: START, "erratic"),
    ],
)
@pytest.mark.parametrize("faulty", [0, 1])
def test_stamps_that_cannot_be_believed_give_way_to_receive_time(change, says, faulty):
    streams = [motor(), lidar()]
    restamped(streams[faulty], change)
    chain = assemble(in_order(*streams))
    assert any(says in note and "receive time is used" in note for note in chain.notes)
    assert len(chain) > 80
    assert_paired(chain, 0.05)


def test_a_clock_shared_by_all_topics_is_used_although_receive_time_differs():
    events = in_order(motor(), lidar())
    replayed = [(topic, message, 5e5 + received / 3) for topic, message, received in events]
    assert_same(assemble(replayed), assemble(events))


@pytest.mark.parametrize("step", [-4, 50])
@pytest.mark.parametrize("which", [[0], [1], [0, 1]])
def test_nothing_is_folded_across_a_clock_that_was_set(step, which):
    streams = [motor(), lidar()]
    for k in which:
        restamped(streams[k], lambda t: t + step * (t > START + 5))
    chain = assemble(in_order(*streams))
    assert len(chain.starts) > 1
    assert len(chain) > 95
    assert_paired(chain, 0.05)


def test_repeated_and_swapped_messages_double_no_step():
    feedback, scans = motor(), lidar()
    events = in_order(feedback, feedback[::7], scans, scans[::5])
    assert_same(assemble(events), assemble(in_order(feedback, scans)))
    events = in_order(feedback, scans)
    events[100], events[102] = events[102], events[100]
    assert assemble(events).starts == (0,)
    assert_paired(assemble(events))


@pytest.mark.parametrize(
    ("silent", "segments"), [(["/joints"], 2), (["/scan"], 1), (["/joints", "/scan"], 2)]
)
def test_a_gap_breaks_the_chain_only_where_motion_is_unknown(silent, segments):
    events = [
        e for e in in_order(motor(), lidar()) if not (e[0] in silent and 4 < e[2] - START < 7)
    ]
    chain = assemble(events)
    assert len(chain.starts) == segments
    assert_paired(chain)


def test_a_pause_in_the_recording_breaks_the_chain_although_the_wheels_seem_still():
    still = motor(lambda stamp, t: joints(stamp, wheels(min(t, 3))))
    assert (
        len(assemble([e for e in in_order(still, lidar()) if not 4 < e[2] - START < 7]).starts) == 2
    )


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


def test_an_axis_that_only_trembles_is_no_input():
    def make(stamp, t):
        message = odometry(stamp, arc(t), (0.5, 0.8))
        message.twist.twist.linear.z = 1e-5
        message.pose.pose.position.z = 1e-5 * np.sin(40 * t)
        return message

    assert assemble(in_order(motor(make, "/odom"), lidar()), ["/odom"]).input_names == ("vx", "wz")


def test_a_joint_that_was_announced_once_holds_nothing_up():
    once = [("/joints", joints(START, {"lift": 0.0}), START)]
    assembler = Assembler(["/joints"], ["/scan"])
    rows = [row for event in in_order(once, motor(), lidar()) for row in assembler.add(*event)]
    assert (len(rows) > 90, assembler.chain(rows).starts) == (True, (0,))


def test_a_glitch_in_a_counter_is_no_motion_but_lost_messages_are():
    def glitching(stamp, t):
        return joints(stamp, {name: x + 50 * (t == 4.02) for name, x in wheels(t).items()})

    chain = assemble(in_order(motor(glitching), lidar()))
    assert len(chain.starts) == 2
    assert_paired(chain)
    feedback = motor(rate=200)
    assert assemble(in_order(feedback[:1000], feedback[1060:], lidar())).starts == (0,)

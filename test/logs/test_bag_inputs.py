"""Finding the motor input of a bag, and the poses and clocks around it, with no options."""

import re
import shlex
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import tour
from drives import (
    START,
    STORE,
    TYPES,
    array,
    assert_same,
    fix,
    header,
    in_order,
    joints,
    mount,
    odometry,
    write_bag,
)
from rosbags.typesys import get_types_from_msg
from tour import ANGLES, BODY, PATH, RATES, SPEED, TURN, assert_inputs, at, topic

from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.load import load_log

BOARD = "std_msgs/Header header\nfloat32 volts\nint32 uptime\nint16 enc_a\nint16 enc_b\nint16 enc_c"
STORE.register(get_types_from_msg(BOARD, "maker/msg/Board"))
STATUS = "std_msgs/Header header\nfloat32 a\nfloat32 b\nfloat32 c\nfloat32 d"
STORE.register(get_types_from_msg(STATUS, "maker/msg/Status"))
FIELDS = "steering_angle", "steering_angle_velocity", "speed", "acceleration", "jerk"
DRIVE = "\n".join(f"float32 {name}" for name in FIELDS)
STORE.register(get_types_from_msg(DRIVE, "ackermann_msgs/msg/AckermannDrive"))

STEER = 0.5 * np.sin(1.1 * tour.TIMES)
CAR = tour.path(SPEED, SPEED * np.tan(STEER) / 0.3)


@pytest.fixture
def bag(tmp_path):
    def write(*streams, definitions=True, **how):
        path, file = write_bag(tmp_path / "bag", in_order(*streams), **how)
        if not definitions:
            with closing(sqlite3.connect(file)) as database, database:
                database.execute("DELETE FROM message_definitions")
        return path

    return write


def board():
    def make(stamp, t):
        ticks = (np.round(300 * at(ANGLES, t)).astype(int) + 2**15) % 2**16 - 2**15
        return STORE.types["maker/msg/Board"](header(stamp), 12 - t / 50, round(1e3 * t), *ticks, 0)

    return topic("/board", make)


def link(parent, child, place, stamp):
    x, y, yaw = place
    return mount(parent, child, (0, 0, np.sin(yaw / 2), np.cos(yaw / 2)), (x, y, 0.0), stamp)


def suggested(text):
    """The options that a message suggests, as keywords."""
    words = shlex.split(re.search(r"(?:give|try) (--.*?)\.?$", text)[1])
    return {key[2:].replace("-", "_"): x for key, x in zip(words[::2], words[1::2], strict=True)}


def test_the_counters_are_found_in_a_message_of_the_maker(bag):
    chain = load_log(bag(board(), tour.odom(), tour.scans(), tour.gyro()))
    assert chain.input_names == ("board.enc_a", "board.enc_b")
    assert [motors.name for motors in chain.other_motors] == ["/odom"]
    assert_inputs(chain, 300 * ANGLES)


@pytest.mark.parametrize(
    ("columns", "kept"),
    [
        (lambda t: [*at(RATES, t), *at(ANGLES, t)], "01 23"),
        (lambda t: [0, *at(RATES, t), 12 + np.sin(7 * t)], "12"),
        (lambda t: [t, *at(ANGLES, t)], "12"),
    ],
)
def test_an_array_under_any_name_gives_the_fields_that_drive(bag, columns, kept):
    chain = load_log(bag(topic("/data", lambda s, t: array(columns(t))), tour.gyro(), tour.scans()))
    assert "".join(name[-1] for name in chain.input_names) in kept.split()
    assert_inputs(chain, ANGLES)


@pytest.mark.parametrize("totals", [ANGLES, BODY], ids=["wheels", "body"])
def test_speeds_are_told_from_the_currents_beside_them(bag, totals):
    speeds = np.gradient(totals, tour.STEP, axis=0)
    currents = np.abs(RATES + np.gradient(RATES, tour.STEP, axis=0))

    def make(stamp, t):
        return STORE.types["maker/msg/Status"](header(stamp), *at(speeds, t), *at(currents, t))

    chain = load_log(bag(topic("/status", make), tour.scans(), tour.gyro()))
    assert (chain.input_names, chain.steering_name) == (("status.a", "status.b"), None)
    assert_inputs(chain, totals)


def test_wheels_that_share_a_topic_are_told_apart_by_their_frames(bag):
    def wheel(k, frame):
        def make(s, t):
            return TYPES["Vector3Stamped"](
                header(s, frame), TYPES["Vector3"](at(ANGLES, t)[k], 0, 0)
            )

        return topic("/wheel", make, phase=0.01 * k)

    chain = load_log(bag(wheel(0, "left"), wheel(1, "right"), tour.scans()))
    assert chain.input_names == ("wheel.right.vector.x", "wheel.vector.x")
    assert_inputs(chain, ANGLES[:, ::-1])


def car_sensor():
    degrees = CAR[:, 1::-1] / 111_000 + 1e-3
    return topic("/fix", lambda s, t: fix(s, *at(degrees, t)), 10)


@pytest.mark.parametrize("shape", ["point", "topics", "joints", "ackermann"])
def test_a_steering_level_is_found(bag, shape):
    def point(s, t):
        return TYPES["PointStamped"](header(s), TYPES["Point"](at(STEER, t), at(SPEED, t), 0.0))

    def command(s, t):
        return STORE.types["ackermann_msgs/msg/AckermannDrive"](at(STEER, t), 0, at(SPEED, t), 1, 0)

    def number(series):
        return lambda s, t: TYPES["Float64"](at(series, t))

    angles = np.column_stack([BODY[:, 0], BODY[:, 0], STEER])
    motors = {
        "point": lambda: topic("/vehicle", point),
        "topics": lambda: topic("/speed", number(SPEED)) + topic("/servo_speed", number(STEER)),
        "joints": lambda: tour.wheel_joints(angles, ("left_wheel", "right_wheel", "steering")),
        "ackermann": lambda: topic("/out", command),
    }
    path = bag(motors[shape](), car_sensor(), definitions=False)
    chain = load_log(path)
    given = load_log(path, steering=chain.steering_name.partition(".")[2] or chain.steering_name)
    np.testing.assert_array_equal(given.inputs, chain.inputs)
    assert_inputs(chain, angles[:, : 1 + (shape == "joints")])
    np.testing.assert_allclose(chain.steering, at(STEER, chain.times - START), atol=0.08)


@pytest.mark.parametrize(
    ("joint_states", "why"),
    [
        (lambda: tour.wheel_joints(np.abs(RATES).cumsum(axis=0) * tour.STEP), "counts up"),
        (lambda: tour.wheel_joints(np.sin(np.outer(tour.TIMES, [3, 5])), "ab"), "explains"),
        (lambda: tour.wheel_joints()[:100], "covers only"),
    ],
)
def test_a_broken_input_gives_way_to_the_next(bag, joint_states, why):
    chain = load_log(bag(joint_states(), tour.odom(), tour.scans()))
    assert chain.input_source == "/odom"
    assert any(why in note for note in chain.notes)
    assert_inputs(chain, BODY)


def test_wheels_are_kept_although_odometry_with_a_gyro_explains_more(bag):
    carried = TURN + 3 * np.sin(2 * tour.TIMES) * (tour.TIMES > 8)
    fused = tour.odom(places=tour.path(turn=carried))
    assert (
        load_log(bag(tour.wheel_joints(), fused, tour.gyro(carried))).input_source
        == "/joint_states"
    )


def test_zeros_from_a_second_publisher_are_left_out(bag):
    zeros = topic("/joint_states", lambda s, t: joints(s, {"left_wheel": 0, "right_wheel": 0}), 7)
    chain = load_log(bag(zeros, tour.wheel_joints(ANGLES + 500), tour.scans()))
    assert chain.starts == (0,)
    assert_inputs(chain, ANGLES, 1e-3)


def test_odometry_without_a_position_is_mended_from_its_twist(bag):
    def make(stamp, t):
        return odometry(stamp, (0, 0, at(PATH, t)[2]), (at(SPEED, t), 0))

    assert_inputs(load_log(bag(topic("/odom", make), tour.scans())), BODY)


@pytest.mark.parametrize(("lean", "axes"), [(0.05, "vx wz"), (1.0, "vx vy vz wx wy wz")])
def test_odometry_that_leans_a_little_is_on_the_ground(bag, lean, axes):
    def make(stamp, t):
        message = odometry(stamp, at(PATH, t), (0, 0))
        turn, roll = message.pose.pose.orientation, lean * np.sin(2 * t)
        pitch = lean * np.cos(3 * t)
        turn.x, turn.y = (roll * turn.w - pitch * turn.z) / 2, (roll * turn.z + pitch * turn.w) / 2
        return message

    assert load_log(bag(topic("/odom", make), tour.scans())).input_names == tuple(axes.split())


def test_tf_gives_the_odometry_and_a_localisers_pose(bag):
    def correction(t):
        return np.array([1 + t / 50, 2, np.pi / 2])

    path = bag(
        topic("/tf", lambda s, t: link("odom", "base_link", at(PATH, t), s)),
        topic("/tf", lambda s, t: link("map", "odom", correction(t), s + 0.5), phase=-0.001),
        topic("/tf", lambda s, t: link("base_link", "wheel", (0, 0.1, t), s)),
        tour.scans(),
    )
    chain = load_log(path)
    assert chain.input_source == "/tf/odom/base_link"
    assert_inputs(chain, BODY)
    assert [(s.name, s.kind) for s in chain.sensors[1:]] == [("/tf/map/base_link", "pose")]
    _, times, values = chain.sensors[1].readings
    x, y, _ = at(PATH, times - START).T
    expected = np.column_stack([1 + (times - START) / 50 - y, 2 + x])
    np.testing.assert_allclose(values[:, :2], expected, atol=1e-3)
    assert_same(load_log(path, inputs="/tf"), chain)


@pytest.mark.parametrize("shared", [False, True])
def test_visual_odometry_is_a_sensor(bag, shared):
    seen = tour.odom(
        "/odom" if shared else "/zed/odom",
        PATH + np.random.default_rng(0).normal(0, 1e-3, PATH.shape),
    )
    for _, message, _ in seen:
        message.child_frame_id = "camera_link"
    chain = load_log(bag(seen, tour.odom()))
    assert_inputs(chain, BODY)
    assert [(s.kind, s.frame) for s in chain.sensors] == [("pose", "camera_link")]


def test_another_robots_topics_are_left_out(bag):
    path = bag(
        *(
            part
            for name in "ab"
            for part in (tour.odom(f"/{name}/odom"), tour.scans(f"/{name}/scan", name))
        )
    )
    for name, options in ("a", {}), ("b", {"inputs": "/b/odom"}):
        chain = load_log(path, **options)
        assert ([s.name for s in chain.sensors], chain.other_motors) == ([f"/{name}/scan"], ())


@pytest.mark.parametrize(("ticks", "origin"), [(True, 5e5), (False, 5e5), (False, START)])
def test_commands_keep_the_time_of_a_slow_simulator(bag, ticks, origin):
    clock = topic("/clock", lambda s, t: TYPES["Clock"](header(s).stamp), 50 * ticks + 0.001)
    events = in_order(tour.commands(), tour.scans(), clock)
    slowly = 0.6 if origin != START else 0.95
    chain = load_log(bag([(*event, origin + (at - START) / slowly) for *event, at in events]))
    assert_inputs(chain, BODY)


@pytest.mark.parametrize(
    ("error", "options", "left"),
    [
        (lambda t: 1.9, {}, 1.9),
        (lambda t: -1.9, {}, -1.9),
        (lambda t: 0.01 * t, {}, 0),
        (lambda t: 4 + 0.01 * t, {}, 0),
        (lambda t: 4, {"time": "header"}, 4),
    ],
)
def test_a_small_offset_is_kept_and_a_large_or_drifting_one_removed(bag, error, options, left):
    readings = tour.gyro(tour.TIMES)
    for _, message, received in readings:
        stamp = received - 0.005
        message.header = header(stamp + error(stamp - START), "imu")
    chain = load_log(bag(tour.wheel_joints(), tour.scans(), readings), **options)
    _, times, values = chain.sensors[1].readings
    assert len(times) > 350
    np.testing.assert_allclose(times - START - values[:, 2], left, atol=0.006)


def test_a_type_that_the_bag_does_not_define_is_read_as_suggested(bag, tmp_path, monkeypatch):
    path = bag(board(), tour.scans(), definitions=False)
    with pytest.raises(InputError, match="no motor input") as caught:
        load_log(path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Board.msg").write_text(BOARD)
    assert_inputs(load_log(path, **suggested(str(caught.value))), 300 * ANGLES)
    (tmp_path / "Board.msg").write_text(BOARD.replace("int16 enc_c", "Extra[] more"))
    with pytest.raises(InputError, match=r"Extra\.msg is needed"):
        load_log(path, msg=tmp_path)
    (tmp_path / "Board.msg").write_text(BOARD + "\nfloat64[9] more")
    with pytest.raises(InputError, match="/board cannot be decoded"):
        load_log(path, msg=tmp_path, inputs="/board")


@pytest.mark.parametrize("fault", ["no sensor", "no input", "no shared time"])
def test_what_an_error_suggests_works(bag, fault):
    late = tour.scans()
    for _, message, received in late:
        message.header = header(received + 100)
    streams, options = {
        "no sensor": ([tour.commands(), tour.odom()], {}),
        "no input": ([topic("/a", lambda s, t: array(at(RATES, t))), tour.tracker()], {}),
        "no shared time": ([tour.odom(), late], {"time": "header"}),
    }[fault]
    path = bag(*streams)
    with pytest.raises(InputError) as caught:
        load_log(path, **options)
    assert_inputs(
        load_log(path, **suggested(str(caught.value))), ANGLES if fault == "no input" else BODY
    )


def test_what_a_note_suggests_works(bag):
    angles = np.column_stack([ANGLES, tour.TIMES])
    path = bag(tour.wheel_joints(angles, ("left_wheel", "right_wheel", "lift")), tour.scans())
    (note,) = (note for note in load_log(path).notes if "--" in note)
    assert_inputs(load_log(path, **suggested(note)), angles)


def test_a_scan_can_be_declared_in_a_bag(bag):
    beams = topic("/beams", lambda s, t: array(1e3 * tour.ranges(at(PATH, t))), 5)
    chain = load_log(bag(tour.odom(), beams, tour.gyro()), scan_angles=(-180, 176), scan_unit="mm")
    (scan,) = chain.scans
    assert (chain.sensors[0].kind, scan.angle_increment) == ("scan", pytest.approx(np.pi / 45))
    assert 1 < np.nanmedian(chain.samples[:, chain.columns(scan.channels)]) < 12


def test_the_only_odometry_is_the_wheels_whatever_its_name(bag):
    chain = load_log(bag(tour.odom("/aria/pose"), tour.commands(), tour.scans()))
    assert (chain.input_source, [s.name for s in chain.sensors]) == ("/aria/pose", ["/scan"])


def test_a_kind_that_is_given_leaves_the_other_accounts_as_they_are(bag):
    chain = load_log(bag(board(), tour.commands(), tour.scans()), input_kind="cumulative")
    assert_inputs(chain, 300 * ANGLES)
    assert_inputs(chain.driven_by(chain.other_motors[0]), BODY)


def test_motor_topics_without_messages_are_named(bag):
    weather = topic("/weather", lambda s, t: array([np.sin(3 * t), np.cos(5 * t)]))
    path = bag(tour.scans(), weather, silent={"/odom": "nav_msgs/msg/Odometry"})
    with pytest.raises(InputError, match="declares /odom, but holds no message"):
        load_log(path)

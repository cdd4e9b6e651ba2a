import sqlite3
from contextlib import closing

import numpy as np
import pytest
from drives import (
    START,
    STORE,
    TYPES,
    arc,
    array,
    assemble,
    assert_paired,
    assert_same,
    header,
    imu,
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
    write_bag,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.writer import CompressionType, IndexType, Writer
from rosbags.typesys import get_types_from_msg

from sm_bootstrap.errors import InputError
from sm_bootstrap.experiments.long_bag import write_long_bag
from sm_bootstrap.logs.bags import reader
from sm_bootstrap.logs.bags.storage import Bag
from sm_bootstrap.logs.load import list_contents, load_log

STORAGES = [
    ("sqlite3", None),
    ("mcap", None),
    ("mcap", "STORAGE"),
    ("ros1", None),
    ("ros1", "BZ2"),
    ("ros1", "LZ4"),
]


@pytest.fixture
def bag(tmp_path):
    return lambda *streams, **how: write_bag(tmp_path / "bag", in_order(*streams), **how)[0]


def odom():
    return motor(lambda stamp, t: odometry(stamp, arc(t), (0.5, 0.8)), "/odom")


def commands():
    return stream("/cmd_vel", 10, lambda stamp, t: twist(0.5, 0.8))


def roles(path, **options):
    return {entry.name: entry.role for entry in list_contents(path, **options)}


@pytest.mark.parametrize(
    ("storage", "compression"), [*STORAGES, ("sqlite3", "FILE"), ("sqlite3", "MESSAGE")]
)
def test_a_bag_gives_the_chain_of_its_live_topics(bag, storage, compression):
    chain = load_log(bag(motor(), lidar(), storage=storage, compression=compression))
    assert_same(chain, assemble(in_order(motor(), lidar())))
    assert chain.notes == (
        "Motor input: feedback from /joints (JointState), as left, right.",
        "Sensors: /scan (LaserScan).",
    )


@pytest.mark.parametrize(
    ("present", "chosen"),
    [
        ("joints odom commands", "/joints"),
        ("odom commands", "/odom"),
        ("idle odom", "/odom"),
        ("idle commands", "/dead_reckoning"),
    ],
)
def test_feedback_is_preferred_and_nothing_derived_from_it_is_a_sensor(bag, present, chosen):
    streams = {
        "joints": motor(),
        "idle": motor(lambda stamp, t: joints(stamp, {"left": 0.0, "right": 0.0})),
        "odom": odom(),
        "commands": commands(),
    }
    others = [
        stream("/tf", 10, lambda stamp, t: mount("odom", "base_link", (0, 0, t, 1))),
        stream("/dead_reckoning", 10, lambda s, t: pose_stamped(s, *arc(t), frame="odom")),
        stream("/wheel_speeds", 10, lambda stamp, t: array([0, 0])),
        stream("/light", 10, light),
    ]
    found = roles(bag(*(streams[name] for name in present.split()), lidar(), *others))
    used = {name: role for name, role in found.items() if not role.startswith("unused")}
    assert used == {chosen: "input", "/scan": "sensor", "/light": "sensor"}
    assert "read for mounts" in found["/tf"]


def test_a_pose_that_is_only_integrated_odometry_is_no_sensor(bag):
    rng = np.random.default_rng(0)
    angles = np.array([list(wheels(k / 50).values()) for k in range(500)])
    headings, travel = angles @ [-0.2, 0.2], np.diff(angles @ [0.03, 0.03], prepend=0)
    places = (travel * np.exp(1j * headings)).cumsum()

    def poses(topic, noise):
        def make(stamp, t):
            k = round(t * 50)
            return pose_stamped(
                stamp, *rng.normal([places[k].real, places[k].imag, headings[k]], noise)
            )

        return stream(topic, 25, make)

    found = roles(bag(motor(), poses("/pose", 0), poses("/tracked", 2e-4)))
    assert (found["/pose"], found["/tracked"]) == ("unused: only integrated odometry", "sensor")


def test_a_receiver_without_a_fix_gives_blanks(bag):
    def fix(stamp, t):
        status = STORE.types["sensor_msgs/msg/NavSatStatus"](-1 if t < 2 else 0, 1)
        place = (0.0, 0.0, 0.0) if t < 2 else (48 + t / 1e5, 11.0, 500.0)
        return STORE.types["sensor_msgs/msg/NavSatFix"](
            header(stamp), status, *place, np.zeros(9), 0
        )

    chain = load_log(bag(motor(), stream("/fix", 5, fix)))
    assert chain.channel_names == ("fix.latitude", "fix.longitude", "fix.altitude")
    assert np.nanmin(chain.samples[:, 0]) > 48 and np.isfinite(chain.samples[:, 0]).sum() >= 38


def test_a_bag_without_a_sensor_is_refused_but_can_be_listed(bag):
    path = bag(motor(), odom())
    with pytest.raises(InputError, match=r"no sensor of the world.*/odom \(Odometry\)"):
        load_log(path)
    assert list_contents(path)[0][:4] == (
        "/joints",
        "sensor_msgs/msg/JointState",
        500,
        pytest.approx(50, 0.01),
    )
    assert len(load_log(path, sensors="odom").channel_names) == 9


def test_casters_and_arms_are_not_wheels(bag):
    names = ["left_wheel", "right_wheel", "caster_wheel", "elbow", "steer"]
    path = bag(motor(lambda stamp, t: joints(stamp, dict.fromkeys(names, t))), lidar())
    chain = load_log(path)
    assert chain.input_names == ("left_wheel", "right_wheel")
    assert "caster_wheel, elbow, steer" in chain.notes[2]
    chain = load_log(path, inputs="/joints:elbow,left*", steering="steer")
    assert (chain.input_names, chain.steering_name) == (("elbow", "left_wheel"), "steer")
    for options in ({"inputs": "/joints:knee"}, {"steering": "knee"}):
        with pytest.raises(InputError, match="no joint or field 'knee'; there are: left_wheel"):
            load_log(path, **options)


def test_each_wheel_and_the_steering_may_have_a_topic_of_its_own(bag):
    def ticks(name):
        return motor(
            lambda stamp, t: TYPES["Int32"](round(1e4 * wheels(t)[name])), f"/{name}_ticks"
        )

    angle = stream("/steer", 20, lambda stamp, t: TYPES["Float64"](t / 20))
    chain = load_log(bag(ticks("left"), ticks("right"), angle, lidar()), steering="/steer")
    assert (chain.input_names, chain.commanded) == (("left_ticks", "right_ticks"), False)
    clean = assemble(in_order(motor(), lidar()))
    np.testing.assert_allclose(chain.inputs / 1e4, clean.inputs, atol=1e-3)
    np.testing.assert_allclose(chain.steering, (chain.times - START) / 20, atol=0.005)


@pytest.mark.parametrize("name", ["/silent", "/absent"])
@pytest.mark.parametrize("option", ["inputs", "sensors"])
def test_a_named_topic_without_messages_lists_those_there_are(bag, option, name):
    path = bag(motor(), lidar(), silent={"/silent": "sensor_msgs/msg/LaserScan"})
    with pytest.raises(
        InputError, match=f"no messages on {name}; the bag has: /joints .*/scan"
    ) as caught:
        load_log(path, **{option: name})
    assert "/silent (" not in str(caught.value)


def test_types_that_the_bag_does_not_define_are_skipped(bag):
    STORE.register(get_types_from_msg("float32 level", "custom/msg/Smell"))
    smell = stream("/smell", 10, lambda stamp, t: STORE.types["custom/msg/Smell"](t))
    path = bag(motor(), lidar(), smell)
    assert load_log(path).channel_names[-1] == "smell.level"
    with closing(sqlite3.connect(path / "bag.db3")) as database, database:
        database.execute("DELETE FROM message_definitions")
    chain = load_log(path)
    assert chain.notes[2].startswith("Not used (the bag does not define its type): /smell.")
    assert_same(chain, assemble(in_order(motor(), lidar())))


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
def test_a_bag_without_its_metadata_is_read(bag, storage, compression):
    path = bag(motor(), lidar(), storage=storage, compression=compression)
    whole = load_log(path)
    (path / "metadata.yaml").unlink()
    assert_same(load_log(path), whole)
    assert "The bag gave 600 messages, over 10.0 s." in load_log(path).notes


@pytest.mark.parametrize(("storage", "compression"), STORAGES)
def test_a_bag_cut_short_gives_what_is_whole(tmp_path, storage, compression):
    rng = np.random.default_rng(0)
    wide = lidar(lambda stamp, t: scan(stamp, [1 + t / 2, *rng.uniform(1, 9, 1500)]))
    path, file = write_bag(tmp_path / "bag", in_order(motor(), wide), storage, compression)
    whole = load_log(path)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 7 // 10])
    chain = load_log(path)
    assert 50 < len(chain) < 80
    assert_same(chain, whole.between(0, len(chain)))
    assert "cut short" in chain.notes[2]
    assert chain.notes[3].startswith("The bag gave")


@pytest.mark.parametrize("chunked", [False, True])
def test_an_mcap_stream_is_read_whole_although_padded_and_out_of_order(tmp_path, chunked):
    events = in_order(motor(), lidar())
    with (tmp_path / "log.mcap").open("wb") as file:
        writer = Writer(
            file, compression=CompressionType.NONE, index_types=IndexType.NONE, use_chunking=chunked
        )
        writer.start("ros2")
        channels = {}
        for k in range(len(events)):
            topic, message, received = events[k ^ 3]
            kind = message.__msgtype__
            if topic not in channels:
                schema = writer.register_schema(kind, "ros2msg", b"")
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            data = bytes(STORE.serialize_cdr(message, kind)) + bytes(k % 5)
            writer.add_message(channels[topic], round(received * 1e9), data, 0)
        writer.finish()
    chain = load_log(tmp_path / "log.mcap")
    assert_same(chain, assemble(events))
    assert len(chain.notes) == 2


def test_a_bag_split_over_files_is_one_chain(tmp_path):
    events, folder = in_order(motor(), lidar()), tmp_path / "split"
    folder.mkdir()
    for k in range(12):
        write_bag(tmp_path / f"part{k}", events[50 * k : 50 * k + 50], "mcap")[1].rename(
            folder / f"split_{k}.mcap"
        )
    assert_same(load_log(folder), assemble(events))


def test_receive_time_on_request(bag):
    chain = load_log(bag(motor(), lidar()), time="receive")
    assert chain.times[0] == pytest.approx(START + 0.018, abs=1e-6)
    assert_paired(chain)


def test_a_long_bag_is_thinned_without_losing_motion(tmp_path, monkeypatch):
    write_long_bag(tmp_path / "bag", seconds=10, beams=100)
    whole = load_log(tmp_path / "bag")
    monkeypatch.setattr(reader, "MOST_SAMPLE_BYTES", 100 * 100 * 4)
    thin = load_log(tmp_path / "bag")
    assert "one message in 4 of /scan" in thin.notes[-1]
    np.testing.assert_array_equal(thin.samples, whole.samples[::4])
    np.testing.assert_allclose(thin.inputs.cumsum(axis=0), whole.inputs.cumsum(axis=0)[::4])


def test_a_gyro_in_a_long_bag_loses_no_turn(bag, monkeypatch):
    monkeypatch.setattr(reader, "MOST_ROWS", 120)
    shaking = stream("/imu", 100, lambda stamp, t: imu(stamp, t + (round(100 * t) % 5 == 0), 0))
    chain = load_log(bag(motor(), shaking))
    (gyro,) = chain.sensors
    assert len(chain) < 130 and len(gyro.readings.times) <= 240
    np.testing.assert_allclose(gyro.readings.values[:, 2], gyro.readings.times - START + 0.2)


def test_a_compressed_file_that_is_cut_short_gives_what_is_whole(tmp_path):
    rng = np.random.default_rng(0)
    wide = lidar(lambda stamp, t: scan(stamp, [1 + t / 2, *rng.uniform(1, 9, 1500)]))
    _, file = write_bag(tmp_path / "bag", in_order(motor(), wide), "mcap", "FILE")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 7 // 10])
    chain = load_log(file)
    assert 30 < len(chain) < 80 and "cut short" in chain.notes[2]
    assert_paired(chain)


@pytest.mark.parametrize("storage", ["sqlite3", "mcap", "ros1"])
def test_damage_gives_one_line_or_a_chain(tmp_path, storage):
    events = in_order(motor(seconds=2), odom()[:50], lidar(seconds=2))
    file = write_bag(tmp_path / "bag", events, storage)[1]
    whole = file.read_bytes()

    @settings(max_examples=40)
    @given(st.randoms(use_true_random=True), st.booleans())
    def check(rng, cut):
        at = rng.randrange(len(whole))
        file.write_bytes(whole[:at] if cut else whole[:at] + rng.randbytes(9) + whole[at + 9 :])
        try:
            chain = load_log(file)
        except InputError as error:
            assert "\n" not in str(error)
        else:
            assert np.isfinite(chain.inputs).all()
            if cut:
                assert_paired(chain)

    check()


def test_a_neato_bag_gives_odometry_and_one_upright_scan(recordings):
    path = recordings / "bags" / "neato_teleop"
    chain = load_log(path)
    assert (chain.input_names, chain.starts) == (("vx", "wz"), (0,))
    assert [(s.name, len(s.channels), s.upside_down) for s in chain.scans] == [("scan", 361, False)]
    with Bag(path) as opened:
        events = [
            (t, m, at + 7e7) for t, at, m in opened.messages(["/odom", "/scan", "/tf_static"])
        ]
    assert_same(assemble(events, ["/odom"]), chain)


def test_the_mecanum_bag_gives_four_wheels_and_a_tracked_pose(recordings):
    chain = load_log(recordings / "bags" / "mecanum.bag")
    assert (len(chain.input_names), len(chain.channel_names), chain.starts) == (4, 9, (0,))


@pytest.mark.parametrize("step", [3.0, 3.007])
def test_a_recorder_whose_own_clock_stepped_back_shuffles_two_stretches(bag, step):
    def set_back(make):
        return lambda stamp, t: make(stamp - step * (t >= 6), t)

    events = in_order(
        motor(set_back(lambda stamp, t: joints(stamp, wheels(t)))),
        lidar(set_back(lambda stamp, t: scan(stamp, np.full(8, 1 + t / 2)))),
    )
    chain = load_log(bag([(topic, m, at - step * (at >= START + 6)) for topic, m, at in events]))
    assert len(chain) > 35
    assert_paired(chain)

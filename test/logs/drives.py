"""Small generated drives, as messages and as bags. An event is (topic, message, received)."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from sm_bootstrap.logs.topics.assembler import Assembler

START = 1000.0
STORE = get_typestore(Stores.ROS2_JAZZY)
TYPES = {name.rpartition("/")[2]: kind for name, kind in STORE.types.items()}
TYPES |= {name: STORE.types[f"geometry_msgs/msg/{name}"] for name in ("Pose", "Point", "Pose2D")}
EMPTY = np.empty(0)


def header(t, frame=""):
    return TYPES["Header"](TYPES["Time"](*divmod(round(t * 1e9), 10**9)), frame)


def joints(t, positions, velocities=None):
    names = list(positions or velocities)
    columns = (np.array(list((d or {}).values()), float) for d in (positions, velocities))
    return TYPES["JointState"](header(t), names, *columns, EMPTY)


def scan(t, ranges, first=-np.pi, step=None, frame="laser"):
    step = step or 2 * np.pi / len(ranges)
    geometry = first, first + step * (len(ranges) - 1), step, 0.0, 0.1, 0.1, 12.0
    arrays = np.array(ranges, "f4"), EMPTY.astype("f4")
    return TYPES["LaserScan"](header(t, frame), *geometry, *arrays)


def twist(vx=0.0, wz=0.0):
    return TYPES["Twist"](TYPES["Vector3"](vx, 0.0, 0.0), TYPES["Vector3"](0.0, 0.0, wz))


def pose(x, y, yaw, sign=1):
    turn = TYPES["Quaternion"](0.0, 0.0, sign * np.sin(yaw / 2), sign * np.cos(yaw / 2))
    return TYPES["Pose"](TYPES["Point"](x, y, 0.0), turn)


def pose_stamped(t, *place, frame="map", sign=1):
    return TYPES["PoseStamped"](header(t, frame), pose(*place, sign))


def odometry(t, place, rates):
    return TYPES["Odometry"](
        header(t, "odom"),
        "base_link",
        TYPES["PoseWithCovariance"](pose(*place), np.zeros(36)),
        TYPES["TwistWithCovariance"](twist(*rates), np.zeros(36)),
    )


def light(t, value):
    return TYPES["Illuminance"](header(t), value, 0.0)


def array(values):
    return TYPES["Float64MultiArray"](TYPES["MultiArrayLayout"]([], 0), np.array(values, float))


def imu(t, rate, yaw):
    turn, zeros = pose(0, 0, yaw).orientation, np.zeros(9)
    gyro, force = TYPES["Vector3"](0.0, 0.0, rate), TYPES["Vector3"](0.0, 0.0, 9.8)
    return TYPES["Imu"](header(t, "imu"), turn, zeros, gyro, zeros, force, zeros)


def fix(t, latitude, longitude):
    status = TYPES["NavSatStatus"](0, 1)
    return TYPES["NavSatFix"](header(t, "gps"), status, latitude, longitude, 0.0, np.zeros(9), 0)


def mount(parent, child, quaternion, shift=(0.0, 0.0, 0.0), t=START):
    link = TYPES["Transform"](TYPES["Vector3"](*shift), TYPES["Quaternion"](*quaternion))
    return TYPES["TFMessage"]([TYPES["TransformStamped"](header(t, parent), child, link)])


def wheels(t):
    """The true wheel angles, at ``t`` seconds into the drive."""
    return {"left": 3 * t + np.sin(t), "right": -2 * t + np.cos(t / 2)}


def arc(t):
    """The pose after ``t`` seconds at 0.5 m/s and 0.8 rad/s."""
    return 0.625 * np.sin(0.8 * t), 0.625 * (1 - np.cos(0.8 * t)), 0.8 * t


def stream(topic, rate, make, seconds=10, phase=0.0):
    """``make(stamp, t)`` at a steady rate, each received 5 ms after its stamp."""
    times = phase + np.arange(round(seconds * rate)) / rate
    return [(topic, make(START + t, t), START + t + 0.005) for t in times.tolist()]


def motor(make=lambda stamp, t: joints(stamp, wheels(t)), topic="/joints", rate=50, **settings):
    return stream(topic, rate, make, **settings)


def lidar(make=lambda stamp, t: scan(stamp, np.full(8, 1 + t / 2)), rate=10, **settings):
    """By default a scan from which the time that it was taken can be told."""
    return stream("/scan", rate, make, **{"phase": 0.013} | settings)


def in_order(*streams):
    return sorted((event for events in streams for event in events), key=lambda event: event[2])


def assemble(events, inputs=("/joints",), sensors=("/scan",), **settings):
    assembler = Assembler(inputs, sensors, **settings)
    rows = [row for event in events for row in assembler.add(*event)]
    return assembler.chain(rows + assembler.flush())


def assert_paired(chain, tolerance=1e-3):
    """Within each segment, the inputs add up to how far the wheels turned between the scans."""
    assert chain.input_names == ("left", "right")
    for rows in chain.segments:
        seen = np.isfinite(chain.samples[rows, 0])
        truth = np.column_stack(list(wheels(2 * (chain.samples[rows, 0][seen] - 1)).values()))
        totals = chain.steps[rows].cumsum(axis=0)[seen]
        np.testing.assert_allclose(totals - totals[:1], truth - truth[:1], atol=tolerance)
        assert (np.diff(chain.times[rows]) > 0).all()


def assert_same(one, other):
    for name in ("inputs", "samples", "times", "scheduled", "blocked", "steering"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name), err_msg=name)
    for name in ("input_names", "channel_names", "starts", "steering_name", "scans", "commanded"):
        assert getattr(one, name) == getattr(other, name), name
    assert one.input_axes == other.input_axes


def assert_same_sensors(one, other):
    assert len(one.sensors) == len(other.sensors) > 0
    for ours, theirs in zip(one.sensors, other.sensors, strict=True):
        assert vars(ours) | {"readings": 0} == vars(theirs) | {"readings": 0}
        for mine, yours in zip(ours.readings, theirs.readings, strict=True):
            np.testing.assert_array_equal(mine, yours, err_msg=ours.name)


def write_bag(path, events, storage="sqlite3", compression=None, silent=()):
    """``storage`` is sqlite3, mcap or ros1. Returns what to open, and the file with the data."""
    store, serialize = STORE, STORE.serialize_cdr
    if storage == "ros1":
        path, store = path.with_suffix(".bag"), get_typestore(Stores.ROS1_NOETIC)
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 10_000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])

        def serialize(message, kind):
            return STORE.cdr_to_ros1(STORE.serialize_cdr(message, kind), kind)
    else:
        writer = rosbag2.Writer(
            path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()]
        )
        if compression:
            writer.set_compression(
                rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD
            )
    with writer:
        kinds = {topic: message.__msgtype__ for topic, message, _ in events} | dict(silent)
        links = {t: writer.add_connection(t, kind, typestore=store) for t, kind in kinds.items()}
        for topic, message, received in events:
            writer.write(links[topic], round(received * 1e9), serialize(message, kinds[topic]))
    return path, path if storage == "ros1" else next(path.glob(f"{path.name}*"))

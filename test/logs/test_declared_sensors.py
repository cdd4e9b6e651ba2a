"""Sensors keep their rate, kind, frame and mount, from topics to the chain and through its file."""

from dataclasses import replace

import numpy as np
import pytest
from drives import (
    START,
    TYPES,
    arc,
    assemble,
    assert_same,
    assert_same_sensors,
    fix,
    header,
    imu,
    in_order,
    lidar,
    motor,
    mount,
    odometry,
    pose_stamped,
    scan,
    stream,
    twist,
)

from sm_bootstrap.chain import join
from sm_bootstrap.groups import SE2
from sm_bootstrap.logs.csv_writer import write_log
from sm_bootstrap.logs.journal import Journal
from sm_bootstrap.logs.load import load_log
from sm_bootstrap.logs.topics.assembler import Assembler
from sm_bootstrap.logs.topics.inputs import Inputs
from sm_bootstrap.report.tum import write_trajectory

SENSORS = ["/scan", "/imu", "/fix", "/pose"]
FLIP, NONE, QUARTER = (1, 0, 0, 0), (0, 0, 0, 1), (0, 0, 1, 1)


def events():
    return in_order(
        [("/tf_static", mount("base_link", "imu", QUARTER, (0.1, 0, 0.2)), START)],
        motor(),
        lidar(),
        stream("/imu", 100, lambda s, t: imu(s, np.sin(t), t / 4), phase=0.001),
        stream("/fix", 2, lambda s, t: fix(s, 1e-5 * t, 2e-5 * t), phase=0.2),
        stream("/pose", 30, lambda s, t: pose_stamped(s, *arc(t))),
        motor(lambda s, t: odometry(s, arc(t), (0.5, 0.8)), "/odom", seconds=6),
        stream("/cmd_vel", 10, lambda s, t: twist(0.5, 0.8)),
    )


@pytest.fixture(scope="module")
def chain():
    others = [Inputs(["/odom"]), Inputs(["/cmd_vel"])]
    return assemble(events(), sensors=SENSORS, others=others, vouched=["/pose"])


def test_each_sensor_keeps_its_own_readings(chain):
    found = {one.name: one for one in chain.sensors}
    assert {name: (one.kind, len(one.channels)) for name, one in found.items()} == {
        "/scan": ("scan", 8),
        "/imu": ("gyro", 3),
        "/imu:orientation": ("orientation", 6),
        "/fix": ("position", 3),
        "/pose": ("pose", 9),
    }
    rows, times, values = found["/imu"].readings
    assert len(rows) == 990 and np.abs(chain.times[rows] - times).max() <= 0.05
    np.testing.assert_allclose(values[:, 2], np.sin(times - START), atol=1e-6)
    assert found["/imu"].mount == pytest.approx((0.1, 0, 0.2, 0, 0, np.pi / 2))
    assert [one.name for one in chain.sensors if one.vouched] == ["/pose"]
    # At the equator, a degree is 111.32 km to the east and 110.57 km to the north.
    _, times, values = found["/fix"].readings
    expected = np.outer(times - times[0], [2.2264, 1.1057, 0])
    np.testing.assert_allclose(values, expected, atol=2e-3)


def test_a_gyro_that_is_too_fast_to_keep_is_averaged():
    shaking = stream("/imu", 100, lambda s, t: imu(s, t + (-1) ** round(100 * t), 0))
    chain = assemble(
        in_order(motor(), lidar(), shaking), sensors=SENSORS[:2], shortest_reading=0.035
    )
    _, times, values = chain.sensors[1].readings
    assert len(times) < 250
    np.testing.assert_allclose(values[:, 2], times - START, atol=1e-6)


def test_what_an_imu_does_not_provide_is_left_out():
    def make(stamp, t):
        message = imu(stamp, t, t)
        message.orientation_covariance = np.full(9, -1.0)
        return message

    chain = assemble(in_order(motor(), stream("/imu", 20, make)), sensors=["/imu"])
    assert [one.kind for one in chain.sensors] == ["gyro"]
    assert not any("orientation" in name for name in chain.channel_names)


def test_scanners_that_share_a_topic_keep_their_own_stamps():
    rear = lidar(lambda s, t: scan(s, np.full(5, 2.0), frame="rear"), phase=0.04)
    chain = assemble(in_order(motor(), lidar(), rear))
    assert [(s.name, len(s.channels)) for s in chain.scans] == [("scan", 8), ("scan.rear", 5)]
    rows, times, _ = chain.sensors[1].readings
    np.testing.assert_allclose(times[1:] - chain.times[rows[1:]], 0.027, atol=1e-6)


URDF = """<?xml version="1.0" encoding="utf-8"?><robot name="r"><gazebo/>
<link name="base_link"/><link name="mast"/><link name="laser"/>
<joint name="a" type="{}"><parent link="base_link"/><child link="mast"/>
  <origin xyz="1 0 0" rpy="0 0 1.5707963268"/></joint>
<joint name="b" type="fixed"><parent link="mast"/><child link="laser"/><origin xyz="1 0 0"/></joint>
</robot>"""


@pytest.mark.parametrize(
    ("links", "expected"),
    [
        (
            [
                ("base_link", "lidar_base_link", FLIP, (1, 0, 0)),
                ("lidar_base_link", "laser", NONE, (0, 1, 0)),
            ],
            (1, -1, 0, np.pi, 0, 0),
        ),
        (
            [
                ("base_footprint", "base_link", NONE, (0, 0, 1)),
                ("base_footprint", "laser", NONE, (1, 0, 3)),
            ],
            (1, 0, 2, 0, 0, 0),
        ),
        (
            [("odom", "body", NONE, (5, 0, 0)), ("body", "laser", NONE, (1, 0, 0))],
            (1, 0, 0, 0, 0, 0),
        ),
        (
            [("base_link", "laser", NONE, (1, 0, 0)), ("base_link", "laser", QUARTER, (1, 0, 0))],
            None,
        ),
        ([("base_link", "imu", NONE, (1, 0, 0))], None),
        ([URDF.format("fixed")], (1, 1, 0, 0, 0, np.pi / 2)),
        ([URDF.format("continuous")], None),
        ([URDF.format("continuous"), ("base_link", "mast", NONE, (0, 0, 0))], (1, 0, 0, 0, 0, 0)),
    ],
)
def test_a_mount_is_composed_over_the_rigid_links_of_the_tree(links, expected, capsys):
    told = [
        ("/robot_description", TYPES["String"](link), START)
        if isinstance(link, str)
        else ("/tf", mount(*link), START)
        for link in links
    ]
    (sensor,) = assemble([*told, *in_order(motor(seconds=1), lidar(seconds=1))]).sensors
    assert sensor.mount == (expected and pytest.approx(expected, abs=1e-9))
    assert not capsys.readouterr().err


def test_pixels_without_depth_are_left_out():
    pixels = np.full((64, 64), 2.0, "<f4")
    pixels[0, :2], pixels[1, 0], pixels[2:4, :2] = (0, np.inf), np.nan, 0
    data = pixels.view("u1").ravel()
    depth = stream("/d", 2, lambda s, t: TYPES["Image"](header(s), 64, 64, "32FC1", 0, 256, data))
    sample = assemble(in_order(motor(), depth), sensors=["/d"]).samples[0]
    assert np.flatnonzero(sample != 2).tolist() == [32] and np.isnan(sample[32])


def test_another_account_can_drive_the_chain(chain):
    odom, commands = chain.other_motors
    assert (odom.input_names, odom.commanded, commands.commanded) == (("vx", "wz"), False, True)
    driven = chain.driven_by(odom)
    assert (len(driven), driven.starts, driven.input_axes) == (60, (0,), odom.input_axes)
    np.testing.assert_allclose(driven.inputs[1:], [[0.05, 0.08]] * 59, atol=1e-6)
    assert [motors.name for motors in driven.other_motors] == ["/joints", "/cmd_vel"]
    assert_same_sensors(driven, chain.between(0, 60))
    back = driven.driven_by(driven.other_motors[0])
    np.testing.assert_array_equal(back.steps, chain.steps[:60])


def test_cutting_and_joining_keep_the_readings_on_their_rows(chain):
    joined = join([chain.between(0, 30), chain.between(30, 100)])
    assert_same_sensors(joined, chain)
    np.testing.assert_array_equal(joined.other_motors[0].inputs, chain.other_motors[0].inputs)
    gyro = chain.sensors[1]
    assert [one.name for one in chain.with_channels(gyro.channels).sensors] == ["/imu"]
    moved = replace(chain, sensors=(replace(gyro, mount=gyro.mount._replace(x=1.0)),))
    assert join([chain, moved]).sensors[-1].name == "/imu#2"


def test_a_written_log_holds_it_all(chain, tmp_path):
    write_log(chain, tmp_path / "log.csv")
    read = load_log(tmp_path / "log.csv")
    assert_same(read, chain)
    assert_same_sensors(read, chain)
    assert (read.notes, read.input_source) == (chain.notes, "/joints")
    for ours, theirs in zip(read.other_motors, chain.other_motors, strict=True):
        np.testing.assert_equal(vars(ours), vars(theirs))


def test_the_second_format_still_opens(chain, formats):
    read, kept = load_log(formats / "log_v2.csv"), chain.between(2, 8)
    assert [(s.name, s.kind, s.frame) for s in read.sensors] == [
        (s.name, s.kind, s.frame) for s in kept.sensors
    ]
    for ours, theirs in zip(read.sensors, kept.sensors, strict=True):
        np.testing.assert_allclose(ours.readings.values, theirs.readings.values, atol=1e-6)
        assert ours.mount == (theirs.mount and pytest.approx(theirs.mount))
    np.testing.assert_allclose(read.other_motors[0].inputs, kept.other_motors[0].inputs)


def test_the_journal_gives_the_sensors_of_the_live_chain(tmp_path):
    assembler, kept = Assembler(["/joints"], SENSORS), []
    journal = Journal(tmp_path / "log.csv")
    for event in events():
        for row in assembler.add(*event):
            if not assembler.waiting_for():
                journal.append(assembler.chain([row], whole=False), row.starts_segment)
                kept.append(row)
    journal.close()
    assert_same_sensors(load_log(tmp_path / "log.csv"), assembler.chain(kept))


def test_a_written_path_goes_on_across_a_gap(chain, tmp_path):
    broken = replace(chain, starts=(0, 40))
    twists = np.tile([0.05, 0, 0.08], (len(chain), 1))
    write_trajectory(tmp_path / "path", broken, SE2, SE2.fold(twists, broken.starts))
    twists[40] = 0
    expected = SE2.fold(twists)[:, :2]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "path")[:, 1:3], expected, atol=1e-6)

"""Calibration from a scan or a ring."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from sm_bootstrap import calibrate, describe, load_log, simulate
from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.bootstrap.drives import recognise
from sm_bootstrap.chain import join
from sm_bootstrap.sim.arrays import RingLidar
from sm_bootstrap.sim.drive import Drive
from sm_bootstrap.sim.nuisances import disturb
from sm_bootstrap.sim.robots import make_robot, mecanum, omnidirectional

MOUNT = (0.2, -0.05, 2.0)
TRUE = Drive().robot.matrix


@cache
def drive(reach=30.0, seed=1, **conditions):
    return Drive(**conditions).record(RingLidar(mount=MOUNT, reach=reach), seed)


def assert_right(model, matrix=TRUE, share=0.002):
    assert (model.verdict, model.scale, model.reasons) == ("determined", "scan", ())
    for rows in (slice(2), slice(2, 3)):
        size = np.abs(matrix[rows]).max()
        np.testing.assert_allclose(model.matrix[rows], matrix[rows], atol=share * size)
    np.testing.assert_allclose(model.lidar_pose, MOUNT, atol=0.005 + share)


def with_scan(chain, **changes):
    return replace(chain, scans=(replace(chain.scans[0], **changes),))


def test_a_minute_without_revisits_gives_radii_track_and_lidar_pose():
    model = calibrate(drive())
    wheels = recognise(model)
    assert wheels.span == pytest.approx(0.3, rel=0.002)
    assert [wheel.travel for wheel in wheels.wheels] == pytest.approx([0.05] * 2, rel=0.002)
    assert_right(model)
    assert model.mirror == "scan" and model.sensors["lidar"].used
    assert model.mount_known and not any(" 0.0 " in note for note in model.notes)


@pytest.mark.parametrize(
    ("conditions", "share"),
    [
        ({"people": 3}, 0.002),
        ({"corridor": True}, 0.002),
        ({"sweep": 0.1}, 0.001),
        ({"jitter": 0.05}, 0.003),
        ({"reach": 3.0}, 0.004),
        ({"lag": 0.33}, 0.003),
        ({"slip": 0.03}, 0.01),
    ],
    ids=str,
)
def test_hard_conditions_are_allowed_for(conditions, share):
    model = calibrate(drive(**conditions))
    assert_right(model, share=share)
    assert model.lag == pytest.approx(conditions.get("lag", 0), abs=0.02)
    assert (np.abs(model.matrix - TRUE)[[0, 2]] < 4 * model.matrix_std[[0, 2]]).all()


@pytest.mark.parametrize("robot", [mecanum(0.05, 0.3, 0.3), omnidirectional(0.05, 0.2)])
def test_bases_with_more_wheels_are_stated_along_their_wheels(robot):
    assert_right(calibrate(drive(robot=robot)), robot.matrix, 0.003)


@pytest.mark.parametrize("spelling", [0.0, np.nan, 3.5])
def test_every_spelling_of_no_return_gives_the_same_result(spelling):
    chain = drive(reach=3.0)
    respelled = replace(chain, samples=np.where(np.isinf(chain.samples), spelling, chain.samples))
    np.testing.assert_allclose(calibrate(respelled).matrix, calibrate(chain).matrix, atol=2e-5)


def test_an_upside_down_lidar_is_allowed_for_assumed_or_found_from_a_twist():
    flipped = with_scan(drive(), angle_increment=-drive().scans[0].angle_increment)
    assert_right(calibrate(with_scan(flipped, upside_down=True)))

    unknown = with_scan(flipped, upside_down=None)
    model = calibrate(unknown)
    np.testing.assert_allclose(model.matrix[2], -TRUE[2], rtol=0.002)
    assert "assumed to be upright" in str(describe(model))
    assert not model.mount_known

    axes = {"left": "vx", "right": "wz"}
    model = calibrate(replace(unknown, inputs=unknown.inputs @ TRUE[[0, 2]].T, input_axes=axes))
    assert_right(model, np.eye(3)[:, [0, 2]])
    assert model.mirror == "input"


def test_two_logs_are_never_matched_across_their_break():
    assert_right(calibrate(join([drive().between(0, 250), drive(seed=2).between(300, 600)])))


def test_driving_straight_is_partial():
    model = calibrate(drive(weave=0.0))
    assert (model.verdict, model.lidar_pose) == ("partial", None)
    assert "Turn left and right" in model.reasons[0]
    assert model.matrix[0].sum() == pytest.approx(0.05, rel=0.005)


def test_an_encoder_that_only_jitters_never_moved():
    chain = drive()
    jitter = 1e-3 * np.diff(np.random.default_rng(0).integers(0, 2, len(chain) + 1))
    more = replace(chain, inputs=np.c_[chain.inputs, jitter], input_names=("a", "b", "idle"))
    model = calibrate(more)
    assert model.verdict == "partial" and "idle never moved" in model.reasons[0]


def test_travel_along_a_bare_corridor_is_not_claimed():
    class Pacing(Drive):
        def _twists(self, rows, rng):
            phase = np.arange(rows) // 25 % 4
            return np.array([[0.03, 0, 0], [0.03, 0, 0], [0, 0, 0.05], [0, 0, -0.05]])[phase]

    model = calibrate(Pacing(corridor=True).record(RingLidar(mount=MOUNT)))
    assert model.verdict == "partial" and "corridor" in model.reasons[-1]
    np.testing.assert_allclose(model.matrix[2], TRUE[2], rtol=0.005)
    assert (np.abs(model.matrix[0] - TRUE[0]) < 2 * model.matrix_std[0]).all()


@pytest.mark.parametrize("group", ["R2", "SO2"])
def test_a_robot_on_a_subgroup_is_named(group):
    model = calibrate(drive(robot=make_robot(group)))
    assert (model.group, model.verdict, model.lidar_pose) == (group, "determined", None)


@pytest.mark.parametrize("uninterpreted", [False, True])
@pytest.mark.parametrize("fault", ["other inputs", "no inputs", "no returns", "noise", "3 rows"])
def test_samples_that_show_nothing_determine_nothing(fault, uninterpreted):
    chain = drive()
    noise = np.random.default_rng(0).uniform(1, 5, chain.samples.shape)
    broken = {
        "other inputs": replace(chain, inputs=drive(seed=2).inputs),
        "no inputs": replace(chain, inputs=0 * chain.inputs),
        "no returns": replace(chain, samples=noise * np.inf),
        "noise": replace(chain, samples=noise),
        "3 rows": chain.between(100, 103),
    }[fault]
    assert calibrate(broken, uninterpreted=uninterpreted).verdict == "undetermined"


@pytest.mark.parametrize("missing", [0, 5])
def test_an_unlabelled_ring_gives_the_turn_gains(missing):
    chain = drive().with_channels(drive().channel_names[missing:])
    model = calibrate(disturb(chain, ["shuffle", "warp", "flip"]))
    assert (model.verdict, model.scale, model.mirror) == ("determined", "assumed", "assumed")
    assert turn_error(model.matrix, TRUE) < 0.008


def test_uninterpreted_ignores_the_declared_geometry():
    wrong = with_scan(drive(), angle_increment=0.01)
    model = calibrate(wrong, uninterpreted=True)
    assert (model.scale, model.lidar_pose) == ("assumed", None)
    assert turn_error(model.matrix, TRUE) < 0.008


def test_the_span_of_an_undeclared_arc_is_found_from_its_shapes():
    chain = drive().with_channels(drive().channel_names[:250])
    model = calibrate(replace(chain, samples=1000 * chain.samples))
    assert (model.verdict, model.scale) == ("determined", "assumed")
    assert turn_error(model.matrix, TRUE) < 0.005 and re.search(
        "spans (248|249|250)°", model.notes[-1]
    )


def test_a_warped_arc_is_neither_a_ring_nor_a_scan():
    chain = disturb(drive().with_channels(drive().channel_names[:320]), ["warp"])
    assert calibrate(chain).verdict == "undetermined"


def test_an_arc_whose_ends_look_alike_is_not_taken_for_a_ring():
    ring = RingLidar(120, declared=False)
    chain = simulate(sensors=[ring], steps=150, seed=4, sensor_noise=0.02).chain
    assert calibrate(chain).verdict == "determined"
    arc = chain.with_channels(np.roll(chain.channel_names, 28).tolist()[14:])
    assert "ring" not in [fit.kind for fit in calibrate(arc).sensors.values()]


def test_a_steered_robot_gets_its_steering_and_metres_from_a_scan():
    ahead, _, turn = TRUE @ drive().inputs.T
    rolled, angle = np.hypot(ahead, 0.4 * turn), np.arctan2(0.4 * turn, ahead)
    steered = {"steering": angle / 0.8, "steering_name": "angle"}
    model = calibrate(replace(drive(), inputs=rolled[:, None], input_names=("u",), **steered))
    assert (model.steering.driven, model.verdict) == ("steered wheel", "determined")
    assert model.steering.gain == pytest.approx(0.8, rel=0.01)
    assert_right(model, np.array([[1, 0], [0, 0], [0, 2.5]]), 0.01)


def test_a_robot_that_is_told_to_climb_is_not_taken_for_planar():
    chain = drive()
    inputs = np.c_[chain.inputs @ TRUE[[0, 2]].T, 0.03 * np.sin(chain.times)]
    axes = {name: name for name in ("vx", "wz", "vz")}
    model = calibrate(replace(chain, inputs=inputs, input_names=tuple(axes), input_axes=axes))
    assert model.verdict == "undetermined" and not any(
        s.kind == "scan" for s in model.sensors.values()
    )


def test_the_neato_bags_agree_on_a_backwards_lidar(recordings):
    models = [calibrate(load_log(bag)) for bag in sorted(recordings.glob("bags/neato_*"))]
    assert len(models) == 3
    for model in models:
        x, y, yaw = model.lidar_pose
        assert np.hypot(x + 0.095, y) < 0.03 and abs(np.degrees(yaw) % 360 - 180) < 2
    assert np.ptp([model.matrix[2, 1] for model in models]) < 0.03


def test_mines1_is_near_its_nominal_gains(recordings):
    options = {"scan_angles": (-120, 120), "scan_unit": "mm", "no_return": "<20"}
    model = calibrate(load_log(recordings / "logs" / "mines1.csv", **options))
    np.testing.assert_allclose(model.matrix[[0, 2]], [[1.21e-4] * 2, [-7.33e-4, 7.33e-4]], 0.08)

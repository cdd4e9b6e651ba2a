"""Calibration from a scan or a ring, and how it is joined with the folding's result."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from sm_bootstrap import Model, calibrate, load_log, simulate
from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.bootstrap.drives import recognise
from sm_bootstrap.bootstrap.grounding import ground
from sm_bootstrap.bootstrap.model import Steering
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


def folded(chain, matrix=None, error=2e-5):
    """What the folding hands over: a determined model of that matrix, or nothing of use."""
    shape = 3, len(chain.input_names)
    if matrix is None:
        return Model("SE2", chain.input_names, np.ones(shape), np.eye(3 * shape[1]), "undetermined")
    return Model("SE2", chain.input_names, matrix, error**2 * np.eye(matrix.size), "determined")


def grounded(chain, **options):
    return ground(folded(chain), chain, **options)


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
    assert model.mirror == "scan" and any("laser's geometry" in note for note in model.notes)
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
    model = grounded(drive(**conditions))
    assert_right(model, share=share)
    assert model.lag == pytest.approx(conditions.get("lag", 0), abs=0.02)
    assert (np.abs(model.matrix - TRUE)[[0, 2]] < 4 * model.matrix_std[[0, 2]]).all()


@pytest.mark.parametrize("robot", [mecanum(0.05, 0.3, 0.3), omnidirectional(0.05, 0.2)])
def test_bases_with_more_wheels_are_stated_along_their_wheels(robot):
    assert_right(grounded(drive(robot=robot)), robot.matrix, 0.003)


@pytest.mark.parametrize("spelling", [0.0, np.nan, 3.5])
def test_every_spelling_of_no_return_gives_the_same_result(spelling):
    chain = drive(reach=3.0)
    respelled = replace(chain, samples=np.where(np.isinf(chain.samples), spelling, chain.samples))
    np.testing.assert_allclose(grounded(respelled).matrix, grounded(chain).matrix, atol=2e-5)


def test_an_upside_down_lidar_is_allowed_for_assumed_or_found_from_a_twist():
    flipped = with_scan(drive(), angle_increment=-drive().scans[0].angle_increment)
    assert_right(grounded(with_scan(flipped, upside_down=True)))

    unknown = with_scan(flipped, upside_down=None)
    model = grounded(unknown)
    np.testing.assert_allclose(model.matrix[2], -TRUE[2], rtol=0.002)
    assert any("assumed to be upright" in note for note in model.notes)
    assert not model.mount_known

    axes = {"left": "vx", "right": "wz"}
    model = grounded(replace(unknown, inputs=unknown.inputs @ TRUE[[0, 2]].T, input_axes=axes))
    assert_right(model, np.eye(3)[:, [0, 2]])
    assert model.mirror == "input"


def test_two_logs_are_never_matched_across_their_break():
    assert_right(grounded(join([drive().between(0, 250), drive(seed=2).between(300, 600)])))


def test_driving_straight_is_partial():
    model = grounded(drive(weave=0.0))
    assert (model.verdict, model.lidar_pose) == ("partial", None)
    assert "Turn left and right" in model.reasons[0]
    assert model.matrix[0].sum() == pytest.approx(0.05, rel=0.005)


def test_an_encoder_that_only_jitters_never_moved():
    chain = drive()
    jitter = 1e-3 * np.diff(np.random.default_rng(0).integers(0, 2, len(chain) + 1))
    more = replace(chain, inputs=np.c_[chain.inputs, jitter], input_names=("a", "b", "idle"))
    model = grounded(more)
    assert model.verdict == "partial" and "idle never moved" in model.reasons[0]


def test_travel_along_a_bare_corridor_is_not_claimed():
    class Pacing(Drive):
        def _twists(self, rows, rng):
            phase = np.arange(rows) // 25 % 4
            return np.array([[0.03, 0, 0], [0.03, 0, 0], [0, 0, 0.05], [0, 0, -0.05]])[phase]

    model = grounded(Pacing(corridor=True).record(RingLidar(mount=MOUNT)))
    assert model.verdict == "partial" and "corridor" in model.reasons[-1]
    np.testing.assert_allclose(model.matrix[2], TRUE[2], rtol=0.005)
    assert (np.abs(model.matrix[0] - TRUE[0]) < 2 * model.matrix_std[0]).all()


@pytest.mark.parametrize("group", ["R2", "SO2"])
def test_a_robot_on_a_subgroup_is_named(group):
    model = grounded(drive(robot=make_robot(group)))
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
    assert grounded(broken, uninterpreted=uninterpreted).verdict == "undetermined"


@pytest.mark.parametrize("missing", [0, 5])
def test_an_unlabelled_ring_gives_the_turn_gains(missing):
    chain = drive().with_channels(drive().channel_names[missing:])
    model = grounded(disturb(chain, ["shuffle", "warp", "flip"]))
    assert (model.verdict, model.scale, model.mirror) == ("determined", "assumed", "assumed")
    assert turn_error(model.matrix, TRUE) < 0.008


def test_uninterpreted_ignores_the_declared_geometry():
    wrong = with_scan(drive(), angle_increment=0.01)
    model = grounded(wrong, uninterpreted=True)
    assert (model.scale, model.lidar_pose) == ("assumed", None)
    assert turn_error(model.matrix, TRUE) < 0.008


def test_an_open_arc_is_not_taken_for_a_ring():
    chain = drive().with_channels(drive().channel_names[:320])
    model = grounded(chain)
    assert model.verdict == "undetermined" and "--scan-angles" in model.reasons[-1]


def test_an_arc_whose_ends_look_alike_is_not_taken_for_a_ring():
    ring = RingLidar(120, declared=False)
    chain = simulate(sensors=[ring], steps=150, seed=4, sensor_noise=0.02).chain
    assert grounded(chain).verdict == "determined"
    arc = chain.with_channels(np.roll(chain.channel_names, 28).tolist()[14:])
    assert grounded(arc).verdict == "undetermined"


def test_a_precise_folding_sharpens_the_turn_gains_in_either_mirror():
    chain = drive(slip=0.03)
    alone, joint = grounded(chain), ground(folded(chain, 7 * TRUE * [[1], [1], [-1 / 7]]), chain)
    assert_right(joint, share=0.01)
    assert turn_error(joint.matrix, TRUE) < turn_error(alone.matrix, TRUE) / 5
    assert (joint.matrix_std[2] < alone.matrix_std[2] / 2).all()


@pytest.mark.parametrize("uninterpreted", [False, True])
def test_disagreement_with_the_folding_is_said(uninterpreted):
    model = ground(folded(drive(), 1.2 * TRUE), drive(), uninterpreted=uninterpreted)
    assert model.verdict == "undetermined" and "differ by 17%" in model.reasons[0]


def test_a_steered_robot_gets_metres_once_its_steering_is_known():
    ahead, _, turn = TRUE @ drive().inputs.T
    rolled, angle = np.hypot(ahead, 0.4 * turn), np.arctan2(0.4 * turn, ahead)
    chain = replace(drive(), inputs=rolled[:, None], input_names=("u",), steering=angle)
    assert "steering is not determined" in grounded(chain).notes[-1]

    steering, matrix = (
        Steering("angle", "steered wheel", 1.0, 0.0),
        np.array([[1, 0], [0, 0], [0, 2.5]]),
    )
    names = steering.columns(chain.input_names)
    model = Model("SE2", names, matrix * [[3], [3], [1]], 1e-6 * np.eye(6), "determined")
    assert_right(ground(replace(model, steering=steering), chain), matrix)


def test_a_narrow_log_and_a_spatial_model_are_left_alone():
    narrow = drive().with_channels(drive().channel_names[:4])
    model = folded(narrow)
    assert ground(model, narrow) is model
    spatial = Model("SE3", model.inputs, np.ones((6, 2)), np.eye(12), "determined")
    assert ground(spatial, drive()) is spatial


def test_a_robot_that_is_told_to_climb_is_not_taken_for_planar():
    chain = drive()
    inputs = np.c_[chain.inputs @ TRUE[[0, 2]].T, 0.03 * np.sin(chain.times)]
    axes = {name: name for name in ("vx", "wz", "vz")}
    model = grounded(replace(chain, inputs=inputs, input_names=tuple(axes), input_axes=axes))
    assert model.verdict == "undetermined" and "leave the plane" in model.notes[-1]


def test_the_neato_bags_agree_on_a_backwards_lidar(recordings):
    models = [grounded(load_log(bag)) for bag in sorted(recordings.glob("bags/neato_*"))]
    assert len(models) == 3
    for model in models:
        x, y, yaw = model.lidar_pose
        assert np.hypot(x + 0.095, y) < 0.03 and abs(np.degrees(yaw) % 360 - 180) < 2
    assert np.ptp([model.matrix[2, 1] for model in models]) < 0.03


def test_mines1_is_near_its_nominal_gains(recordings):
    options = {"scan_angles": (-120, 120), "scan_unit": "mm", "no_return": "<20"}
    model = grounded(load_log(recordings / "logs" / "mines1.csv", **options))
    np.testing.assert_allclose(model.matrix[[0, 2]], [[1.21e-4] * 2, [-7.33e-4, 7.33e-4]], 0.08)

from dataclasses import replace

import numpy as np
import pytest

from sm_bootstrap import SE2, InputError, Model, calibrate
from sm_bootstrap.ros.control.helm import Odometer, Throttle, motor_velocity
from sm_bootstrap.ros.control.review import lidar_of, metric, mismatch, successor
from sm_bootstrap.ros.control.search import relative_error
from sm_bootstrap.ros.settings import PilotSettings
from sm_bootstrap.sim.arrays import RingLidar
from sm_bootstrap.sim.drive import Drive
from sm_bootstrap.sim.robots import differential, mecanum


def model_of(robot, **fields):
    covariance = 1e-12 * np.eye(robot.matrix.size)
    return Model(
        "SE2", robot.inputs, robot.matrix, covariance, **{"verdict": "determined"} | fields
    )


BASE = model_of(differential(0.05, 0.3))


@pytest.mark.parametrize(
    ("model", "given", "reason"),
    [
        (BASE, {}, "the scale is only assumed"),
        (BASE, {"track": 0.3}, "the mirror is only assumed"),
        (BASE, {"track": 0.3, "turns_left": "right"}, "the front is only assumed"),
        (replace(BASE, verdict="partial"), {"track": 0.3, "turns_left": "right"}, "partial"),
    ],
)
def test_what_is_assumed_is_not_driven_by(model, given, reason):
    with pytest.raises(InputError, match=reason):
        metric(model, PilotSettings(sensors=("scan",), **given))


def test_motor_velocities_give_the_twist_that_the_base_can_follow():
    np.testing.assert_allclose(motor_velocity(BASE, np.array([0.2, 0.5, 1.0])), [1, 7])
    sideways = model_of(mecanum(0.05))
    np.testing.assert_allclose(motor_velocity(sideways, np.array([0, 0.1, 0])), [-2, 2, 2, -2])


def test_the_noise_in_a_skid_steered_base_s_matrix_is_not_taken_for_a_way_to_go_sideways():
    matrix = np.tile(BASE.matrix, 2) / 2 + np.random.default_rng(0).normal(0, 1e-4, (3, 4))
    skid = Model("SE2", tuple("abcd"), matrix, np.eye(12), "determined")
    np.testing.assert_allclose(motor_velocity(skid, np.array([0.2, 0.2, 0])), 4, rtol=0.05)


def test_the_odometry_s_covariance_is_that_of_many_drives():
    rng, step = np.random.default_rng(0), np.array([0.9, 1.1])
    drift, spread = np.array([1e-6, 1e-7, 1e-5]), 2e-4
    model = replace(BASE, drift=drift, effort=np.eye(2), covariance=spread**2 * np.eye(6))
    odometer = Odometer(model)
    for _ in range(60):
        odometer.advance(step)
    ends = []
    for _ in range(1000):
        slip = rng.normal(0, np.sqrt(drift * np.linalg.norm(step)), (61, 3))
        x, y, cos, sin = SE2.fold(rng.normal(model.matrix, spread) @ step + slip)[-1]
        ends.append((x, y, np.arctan2(sin, cos)))
    stated, found = (
        odometer.pose_covariance()[np.ix_([0, 1, 5], [0, 1, 5])],
        np.cov(ends, rowvar=False),
    )
    np.testing.assert_allclose(stated, found, atol=0.12 * found.max())


def test_a_changed_robot_is_noticed_and_a_mirrored_model_is_not():
    assert "10% off" in mismatch(BASE, replace(BASE, matrix=1.1 * BASE.matrix), 0.05)
    assert not mismatch(BASE, replace(BASE, matrix=BASE.matrix * [[3], [3], [-1.01]]), 0.05)
    assert not mismatch(BASE, replace(BASE, matrix=2 * BASE.matrix, verdict="partial"), 0.05)


SCANNED = replace(BASE, scale="scan", mirror="scan", mount_known=True, lidar_pose=(0.1, 0.0, 0.0))
TOLD = PilotSettings(sensors=("scan",), wheel_radius=0.05, drives_forward="left")


def test_larger_wheels_are_adopted_without_the_old_measurement():
    recent = replace(SCANNED, matrix=SCANNED.matrix * [[1.2], [1], [1]])
    assert "the travel gains are 20% off" in mismatch(SCANNED, recent, 0.05)
    np.testing.assert_allclose(successor(SCANNED, recent, TOLD).matrix, recent.matrix)
    with pytest.raises(InputError, match="the scale is only assumed"):
        successor(BASE, replace(BASE, matrix=1.2 * BASE.matrix), TOLD)


@pytest.mark.parametrize("signs", [(1, 1, -1), (-1, 1, 1), (-1, 1, -1)], ids=str)
def test_a_rewired_robot_is_noticed_and_its_front_is_no_longer_known(signs):
    recent = replace(SCANNED, matrix=SCANNED.matrix * np.c_[list(signs)])
    assert "the other way" in mismatch(SCANNED, recent, 0.05)
    with pytest.raises(InputError, match="the front is only assumed"):
        successor(SCANNED, recent, TOLD)
    from_behind = replace(
        SCANNED, matrix=SCANNED.matrix * [[-1], [-1], [1]], lidar_pose=(-0.1, 0, 3.1)
    )
    assert not mismatch(SCANNED, from_behind, 0.05)


@pytest.mark.parametrize("flipped", [False, True])
def test_the_guard_is_told_which_way_up_a_lidar_is(flipped):
    chain = Drive(seconds=15).record(RingLidar())
    scan, beams = chain.scans[0], -1 if flipped else 1
    scan = replace(scan, upside_down=None, angle_increment=beams * scan.angle_increment)
    found = calibrate(replace(chain, scans=(scan,)))
    left, right = chain.input_names
    driven = metric(found, PilotSettings(sensors=("scan",), turns_left=right, drives_forward=left))
    assert lidar_of(found, driven)[3] == beams


def test_babbling_does_not_wait_for_a_length_unit_that_driving_cannot_improve():
    lengths = (BASE.matrix * [[1], [1], [0]]).ravel()
    assert relative_error(replace(BASE, covariance=1e-4 * np.outer(lengths, lengths))) < 1e-6
    turns = BASE.matrix.ravel() - lengths
    doubtful = replace(BASE, covariance=1e-4 * np.outer(turns, turns))
    assert relative_error(doubtful) == pytest.approx(0.01)


def test_an_interrupted_stream_counts_again_only_after_a_pause_while_ready():
    throttle, ahead = Throttle(0.3), np.ones(6)
    throttle.interrupt(0.0)
    for now in np.arange(0, 3, 0.1):
        throttle.ask(now, ahead)
        assert throttle.twist(now, ready=True) is None
    assert throttle.twist(9.0, ready=False) is None and throttle.interrupted
    assert throttle.twist(10.1, ready=True) is None
    throttle.ask(10.2, ahead)
    assert throttle.twist(10.3, ready=True) is ahead and throttle.twist(10.6, ready=True) is None


def test_a_lidar_that_may_be_upside_down_does_not_settle_the_mirror():
    chain = Drive(seconds=15).record(RingLidar())
    unsure = replace(chain, scans=(replace(chain.scans[0], upside_down=None),))
    settings = PilotSettings(sensors=("scan",), drives_forward=chain.input_names[0])
    assert metric(calibrate(chain), settings).scale == "scan"
    with pytest.raises(InputError, match="the mirror is only assumed"):
        metric(calibrate(unsure), settings)

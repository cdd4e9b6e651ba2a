from dataclasses import replace

import numpy as np
import pytest

from sm_bootstrap import SE2, InputError, Model, calibrate
from sm_bootstrap.ros.control.helm import Odometer, Throttle, metric, mismatch, motor_velocity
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
    settings = PilotSettings(sensors=("scan",))
    assert metric(calibrate(chain), settings).scale == "scan"
    with pytest.raises(InputError, match="the mirror is only assumed"):
        metric(calibrate(unsure), settings)

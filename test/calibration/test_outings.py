"""Real motors, floors and clocks, as a person drives a base about a room."""

from dataclasses import replace

import numpy as np
import pytest

from sm_bootstrap import calibrate, describe, load_calibration, save_calibration
from sm_bootstrap.bootstrap.actuator import Actuator
from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.experiments.benchmarks.coverage import honest_run
from sm_bootstrap.sim.instruments import (
    Beacons,
    Gyro,
    Lidar,
    Receiver,
    Ring,
    Sonars,
    Tracker,
    record,
)
from sm_bootstrap.sim.outing import Outing
from sm_bootstrap.sim.robots import Robot

TRUE = Outing().robot.matrix
FEATURES = {
    "time_constant": 0.4,
    "acceleration_limit": (8.0, 8.0),
    "deadband": (1.2, 1.2),
    "saturation": (8.0, 8.0),
}


def calibrated(*instruments, commanded=False, **conditions):
    return calibrate(record(Outing(**conditions), instruments, 1, 0.1, commanded)[0])


def found_features(model):
    return [name for name in FEATURES if getattr(model.actuator, name)]


def test_the_motors_respond_as_their_formulas_say():
    asked, seconds = np.full((40, 1), 0.2), np.full(40, 0.1)
    speeds = [
        Actuator(**feature).respond(asked, seconds)[:, 0] / 0.1
        for feature in ({"deadband": (0.5,)}, {"saturation": (1.2,)}, {"acceleration_limit": (1,)})
    ]
    assert speeds[0] == pytest.approx(1.5) and speeds[1] == pytest.approx(1.2)
    assert speeds[2] == pytest.approx((0.1 * np.arange(40) + 0.05).clip(max=2))
    gone = Actuator(time_constant=0.5).respond(asked, seconds).sum()
    assert gone == pytest.approx(2 * (4 - 0.5 * (1 - np.exp(-8))))


@pytest.mark.parametrize("feature", FEATURES)
def test_each_feature_of_the_motors_is_found_alone(feature):
    actuator = Actuator(**{feature: FEATURES[feature]})
    model = calibrated(Tracker(), commanded=True, actuator=actuator, lag=0.2, seconds=120)
    assert model.verdict == "determined" and found_features(model) == [feature]
    assert getattr(model.actuator, feature) == pytest.approx(FEATURES[feature], rel=0.1)
    assert model.lag == pytest.approx(0.2, abs=0.03)
    assert turn_error(model.matrix, TRUE) < 0.01


def test_plain_motors_get_no_feature():
    assert found_features(calibrated(Lidar(), commanded=True, lag=0.3)) == []


def test_a_saved_model_keeps_all_it_found_and_dead_reckons_through_its_motors(tmp_path):
    outing = Outing(actuator=Actuator(time_constant=0.3, deadband=(1.0, 1.0)), slip=0.002)
    log, trip = record(outing, [Tracker(), Gyro()], 1, 0.1, commanded=True)
    save_calibration(model := calibrate(log), tmp_path / "robot.yaml")
    loaded = load_calibration(tmp_path / "robot.yaml")
    assert (loaded.actuator, loaded.sensors) == (model.actuator, model.sensors)
    assert np.abs(loaded.trajectory(log)[:, :2] - trip.poses[::2, :2]).max() < 0.15


def test_each_sensor_gets_its_own_mount_and_clock_apart_from_the_motors():
    front = Lidar(name="front", mount=(0.25, 0.0, 0.3), late=0.05)
    rear = Lidar(name="rear", mount=(-0.2, 0.1, 3.0), late=1.5, beams=120)
    antenna = Receiver(mount=(-0.1, -0.2, 0.0), late=-0.3, noise=0.003, every=2)
    model = calibrated(front, rear, antenna)
    assert (model.verdict, model.lag) == ("determined", 0)
    for sensor in (front, rear, antenna):
        fit = model.sensors[sensor.topic]
        assert fit.used and fit.time_offset == pytest.approx(sensor.late, abs=0.015)
        assert fit.mount[:2] == pytest.approx(sensor.mount[:2], abs=0.01)
        assert fit.mount[2] is None
    assert model.sensors["rear"].mount[5] == pytest.approx(3.0, abs=0.01)
    assert model.sensors["receiver"].mount[5] is None


def test_a_drifting_clock_is_found():
    log, _ = record(Outing(seconds=120), [Tracker()], 1, 0.1)
    readings = log.sensors[0].readings
    fast = replace(log.sensors[0], readings=readings._replace(times=1.003 * readings.times))
    fit = calibrate(replace(log, sensors=(fast,))).sensors["tracker"]
    assert fit.clock_drift == pytest.approx(0.003, abs=3e-4)


def test_the_origin_is_midway_between_unequal_wheels():
    robot = Robot(Outing().robot.group, TRUE * [0.95, 1.05], ("left", "right"))
    model = calibrated(Lidar(), robot=robot, slip=0.002)
    assert model.matrix == pytest.approx(robot.matrix, rel=0.005, abs=1e-9)
    assert model.lidar_pose == pytest.approx(Lidar().mount, abs=0.003)


@pytest.mark.parametrize(("declared", "sweep"), [(0.1, -0.1), (0.0, 0.1)])
def test_a_wrong_sweep_is_overruled(declared, sweep):
    log, _ = record(Outing(), [Lidar(sweep=sweep)], 1, 0.1)
    model = calibrate(replace(log, scans=(replace(log.scans[0], time_increment=declared / 179),)))
    assert model.sensors["lidar"].sweep == pytest.approx(sweep, abs=0.02)
    assert turn_error(model.matrix, TRUE) < 0.006


def test_a_wrong_span_is_overruled_and_named():
    log, _ = record(Outing(), [Lidar(span=4.5)], 1)
    narrow = replace(log.scans[0], angle_min=-1.9, angle_increment=3.8 / 180)
    model = calibrate(replace(log, scans=(narrow,)))
    assert model.sensors["lidar"].angle_scale == pytest.approx(3.8 / 4.5, rel=0.01)
    assert turn_error(model.matrix, TRUE) < 0.01 and "angles" in " ".join(model.notes)


def test_beams_that_end_on_the_robot_are_masked():
    log, _ = record(Outing(), [Lidar()], 1)
    samples = log.samples.copy()
    samples[:, :70] = np.random.default_rng(0).normal(0.25, 0.004, samples[:, :70].shape)
    model = calibrate(replace(log, samples=samples))
    assert turn_error(model.matrix, TRUE) < 0.006 and "39% of the beams" in " ".join(model.notes)


@pytest.mark.parametrize("sensor", [Lidar(), Tracker()], ids=["lidar", "tracker"])
def test_time_spent_stuck_is_left_out_and_named(sensor):
    model = calibrated(sensor, ground=lambda t, pose, twists: twists * (0.1 if 20 < t < 32 else 1))
    assert model.verdict == "determined" and turn_error(model.matrix, TRUE) < 0.01
    (stretch,) = model.excluded
    # The wheels rest from 18 to 21 s, and there is a sample every 0.1 s.
    assert 15 < stretch.start < 21.1 and 31 < stretch.end < 35
    assert "stuck" in stretch.reason


def test_a_change_of_floor_is_reported_with_each_parts_gains():
    def ground(t, pose, twists):
        return twists * [1, 1, 0.9 if t > 60 else 1]

    model = calibrated(Tracker(), ground=ground, seconds=120)
    hard, soft = model.parts
    assert hard.end == pytest.approx(60, abs=6) and "gains change" in str(describe(model))
    assert hard.turn_gains == pytest.approx(TRUE[2], rel=0.01)
    assert soft.turn_gains == pytest.approx(0.9 * TRUE[2], rel=0.01)


def test_logs_of_two_robots_are_not_averaged():
    one, other = (record(Outing(), [Tracker()], seed)[0] for seed in (1, 2))
    model = calibrate([one, replace(other, inputs=1.06 * other.inputs)])
    assert model.verdict == "undetermined" and "two robots" in model.reasons[0]
    assert model.parts[0].turn / model.parts[1].turn == pytest.approx(1.06, abs=0.01)


@pytest.mark.parametrize("sensor", [Lidar(), Tracker(), Ring(), Receiver(noise=0.002)], ids=repr)
def test_the_wheels_noise_is_measured_on_every_route(sensor):
    outing = Outing(seconds=120, slip=0.02)
    log, trip = record(outing, [sensor], 1)
    model = calibrate(log)
    told = model.drift[2] * np.linalg.norm(log.steps @ model.effort.T, axis=1).sum()
    true = np.sum((np.diff(trip.poses[:, 2]) - trip.twists[1:, 2]) ** 2)
    assert model.verdict == "determined" and 0.4 < told / true < 2.5


def test_a_few_sonars_need_no_revisits():
    model = calibrated(Sonars(declared=False), seconds=200, floor=(8.0, 6.0))
    assert [fit.kind for fit in model.sensors.values()] == ["beams"]
    assert model.verdict == "determined" and turn_error(model.matrix, TRUE) < 0.01


def test_fields_are_not_taken_for_ranges_or_positions():
    model = calibrated(Beacons(declared=False), seconds=240)
    assert [fit.kind for fit in model.sensors.values()] == ["channels"]
    assert turn_error(model.matrix, TRUE) < 0.01


def test_the_speeds_that_a_twist_states_are_not_passed_off_as_measured():
    log, _ = record(Outing(), [Ring()], 1)
    axes = {"left": "vx", "right": "wz"}
    model = calibrate(replace(log, inputs=log.inputs @ TRUE[[0, 2]].T, input_axes=axes))
    assert model.scale == "input" and model.matrix_std[0, 0] > 0.03


def test_a_log_of_seconds_is_too_short():
    log, _ = record(Outing(), [Lidar()], 1, 0.1)
    model = calibrate(log.between(0, 50))
    assert model.verdict == "undetermined" and "too short" in model.reasons[-1]


def test_range_beams_whose_path_never_settles_give_way_to_revisits():
    # These four sonars' path creeps towards the truth, and is 16% short after one pass.
    run = honest_run(20919)
    assert run["verdict"] == "determined" and run["error"] < 0.01


def test_a_floor_that_skids_is_not_taken_for_a_deadband():
    def spins_badly(time, pose, twists):
        spin = abs(twists[:, 2:]) / (abs(twists[:, 2:]) + abs(twists[:, :1]) + 1e-9)
        return twists / (1 + (0.4 + 0.4 * spin) * [0, 0, 1])

    model = calibrated(Tracker(declared=False, noise=0.001), ground=spins_badly, slip=0.002)
    assert model.verdict != "undetermined" and not found_features(model)

"""Channels that only add the motion up are no evidence, and sensors check each other."""

from dataclasses import replace

import numpy as np
import pytest

from sm_bootstrap import SE2, Chain, calibrate, simulate
from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.sim.instruments import Compass, Firmware, Gyro, Lidar, Receiver, Tracker, record
from sm_bootstrap.sim.outing import Outing

TRUE = Outing().robot.matrix
NOMINAL = TRUE * [[1], [1], [1.06]]


@pytest.fixture(scope="module")
def walk():
    return simulate("differential", "S", 600, noise=0.01, seed=4)


def with_more(chain, **channels):
    samples = np.column_stack([chain.samples, *channels.values()])
    names = (*chain.channel_names, *channels)
    return Chain(chain.steps, samples, chain.input_names, names, chain.times)


def log_of(*instruments):
    return record(Outing(), instruments, seed=1)[0]


def unused(model):
    return [name for name, fit in model.sensors.items() if not fit.used]


@pytest.mark.parametrize("spelling", ["radians", "degrees", "quaternion", "matrix", "no heading"])
def test_odometry_does_not_overrule_revisits_however_it_is_spelt(walk, spelling):
    x, y, cos, sin = SE2.fold(walk.chain.steps @ (walk.matrix * [[1], [1], [1.1]]).T).T
    yaw = np.arctan2(sin, cos).round(3)
    pose = {"x": x.round(3), "y": y.round(3)} | {
        "radians": {"yaw": yaw},
        "degrees": {"yaw": np.degrees(yaw) % 360},
        "quaternion": {"qz": np.sin(yaw / 2), "qw": np.cos(yaw / 2)},
        "matrix": {"cos": np.cos(yaw), "sin": np.sin(yaw)},
        "no heading": {},
    }[spelling]
    model = calibrate(with_more(walk.chain, **pose))
    assert model.verdict == "determined" and turn_error(model.matrix, walk.matrix) < 0.01
    assert set(",".join(unused(model)).split(",")) == set(pose)


@pytest.mark.parametrize("declared", [True, False])
def test_odometry_alone_is_no_evidence_unless_the_user_vouches_as_advised(declared):
    log = log_of(Firmware(matrix=NOMINAL, declared=declared))
    model = calibrate(log)
    assert model.verdict == "undetermined" and "computed from them" in model.reasons[0]
    trusted = calibrate(log, trust=model.reasons[0].split("--trust ")[1].removesuffix("."))
    assert trusted.verdict == "determined" and turn_error(trusted.matrix, NOMINAL) < 1e-3


def test_a_tracker_outranks_the_odometry_beside_it():
    model = calibrate(log_of(Firmware(matrix=NOMINAL), Tracker()))
    assert model.verdict == "determined" and turn_error(model.matrix, TRUE) < 0.01
    assert unused(model) == ["firmware"]


def test_a_pose_of_wheels_and_gyro_counts_as_the_gyro_only():
    log, trip = record(Outing(), [Gyro()], seed=1)
    yaw = 1.03 * trip.poses[::4, 2]
    middle = yaw - np.diff(yaw, prepend=0) / 2
    place = (log.steps @ TRUE[0] * np.exp(1j * middle)).cumsum()
    fused = with_more(log.with_channels([]), x=place.real, y=place.imag, yaw=yaw)
    model = calibrate(fused)
    assert model.verdict == "partial" and "scale nothing checks" in model.reasons[0]


def test_a_wheels_own_magnet_is_no_compass():
    log = log_of(Gyro())
    angle = log.steps[:, 0].cumsum()
    x, y = np.random.default_rng(0).normal([np.cos(angle), np.sin(angle)], 0.02)
    assert calibrate(with_more(log.with_channels([]), mag_x=x, mag_y=y)).verdict == "undetermined"


def test_gyros_alone_are_never_determined_and_their_errors_allow_for_their_scale():
    model = calibrate(log_of(*(Gyro(name=name, scale=1.03) for name in "abc")))
    assert model.verdict == "partial"
    assert (np.abs(model.matrix[2] - TRUE[2]) < 2 * model.matrix_std[2]).all()


@pytest.mark.parametrize("scale", [1.04, 1.9])
def test_a_lidar_measures_a_gyros_scale_and_bias(scale):
    model = calibrate(log_of(Lidar(), Gyro(scale=scale, bias=0.01)))
    assert model.verdict == "determined" and turn_error(model.matrix, TRUE) < 0.01
    assert model.sensors["gyro"].scale == pytest.approx(scale, rel=0.003)
    assert model.sensors["gyro"].bias == pytest.approx(0.01, abs=0.001)


def stretched(log, name, factor):
    """With a sensor's positions in a wrong unit."""

    def changed(sensor):
        values = sensor.readings.values.copy()
        values[:, :3] *= factor
        return replace(sensor, readings=sensor.readings._replace(values=values))

    return replace(log, sensors=tuple(changed(s) if s.name == name else s for s in log.sensors))


def test_two_sensors_that_disagree_determine_nothing_and_a_third_decides():
    model = calibrate(stretched(log_of(Lidar(), Tracker()), "tracker", 1.1))
    assert model.verdict == "undetermined" and "disagree" in model.reasons[0]
    model = calibrate(stretched(log_of(Lidar(), Tracker(), Receiver()), "tracker", 1.1))
    assert model.verdict == "determined" and unused(model) == ["tracker"]
    assert model.matrix[0] == pytest.approx(TRUE[0], rel=0.01)


def test_a_gyro_and_a_tracker_outvote_a_mirrored_scan():
    log = log_of(Lidar(), Gyro(), Tracker())
    model = calibrate(replace(log, scans=(replace(log.scans[0], upside_down=True),)))
    assert model.matrix[2] == pytest.approx(TRUE[2], rel=0.01)
    assert [name for name, fit in model.sensors.items() if fit.mirrored] == ["lidar"]


def test_a_compass_gives_the_turn_gains_and_claims_no_metres():
    model = calibrate(record(Outing(seconds=120), [Compass()], seed=1)[0])
    assert (model.verdict, model.scale) == ("determined", "assumed")
    assert turn_error(model.matrix, TRUE) < 0.01


def test_a_slow_sensor_is_not_drowned_by_fast_ones_that_say_nothing():
    run = simulate("differential", "S", 500, seed=4)
    rng, fine = np.random.default_rng(0), np.full((4 * len(run.chain), 4), np.nan)
    fine[3::4] = run.chain.samples
    names = (*(f"slow.{k}" for k in range(4)), *(f"hum.{k}" for k in range(3)))
    samples = np.c_[fine, rng.normal(size=(len(fine), 3))]
    model = calibrate(Chain(run.chain.steps.repeat(4, axis=0) / 4, samples, ("l", "r"), names))
    assert model.verdict == "determined" and turn_error(model.matrix, run.matrix) < 0.01

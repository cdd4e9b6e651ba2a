"""Channels that only add the motion up must not overrule those that sense the world."""

import numpy as np
import pytest
from sm_bootstrap.sensing.reckoned import reckoned_channels

from sm_bootstrap import SE2, Chain, calibrate, simulate
from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.sensing.body import body_channels


@pytest.fixture(scope="module")
def walk():
    return simulate("differential", "S", 600, noise=0.01, seed=4)


def with_more(chain, **channels):
    samples = np.column_stack([chain.samples, *channels.values()])
    return Chain(chain.steps, samples, chain.input_names, (*chain.channel_names, *channels))


def odometry(walk, gain):
    """What a firmware reports whose turn gains are off, rounded as it would be."""
    x, y, cos, sin = SE2.fold(walk.chain.steps @ (walk.matrix * [[1], [1], [gain]]).T).T
    return {"x": x.round(3), "y": y.round(3), "yaw": np.arctan2(sin, cos).round(3)}


@pytest.mark.parametrize("spelling", ["radians", "degrees", "quaternion", "matrix"])
def test_odometry_is_suspected_however_its_heading_is_spelt(walk, spelling):
    pose = odometry(walk, 1.1)
    yaw = pose.pop("yaw")
    pose |= {
        "radians": {"yaw": yaw},
        "degrees": {"yaw": np.degrees(yaw) % 360},
        "quaternion": {"qz": np.sin(yaw / 2), "qw": np.cos(yaw / 2)},
        "matrix": {"cos": np.cos(yaw), "sin": np.sin(yaw)},
    }[spelling]
    assert reckoned_channels(with_more(walk.chain, **pose)) == tuple(pose)


def test_revisits_overrule_odometry_with_a_wrong_track(walk):
    model = calibrate(with_more(walk.chain, **odometry(walk, 1.1)))
    assert model.verdict == "determined" and turn_error(model.matrix, walk.matrix) < 0.01
    assert "x, y, yaw" in model.notes[-1] and "Left out" in model.notes[-1]


def test_a_true_tracker_is_kept_and_alone_it_comes_with_a_caveat(walk):
    chain = with_more(walk.chain, **dict(zip("abcd", walk.poses.T, strict=True)))
    assert not calibrate(chain).notes
    assert "Nothing else confirms a, b, c, d" in calibrate(chain.with_channels("abcd")).notes[-1]


def test_a_whole_pose_counts_for_more_than_a_heading_but_two_must_agree(walk):
    pose = {f"mocap.{name}": values for name, values in zip("xycs", walk.poses.T, strict=True)}
    wrong = odometry(walk, 1.06)
    chain = with_more(walk.chain, **pose, **{f"base.{k}": v for k, v in wrong.items()})
    model = calibrate(chain.with_channels([*pose, "base.yaw"]))
    assert model.verdict == "determined" and turn_error(model.matrix, walk.matrix) < 0.01
    model = calibrate(chain.with_channels(chain.channel_names[4:]))
    assert model.verdict == "undetermined" and "from mocap and from base" in model.reasons[0]


def test_a_slow_sensor_is_not_drowned_by_fast_ones_that_say_nothing():
    run = simulate("differential", "S", 500, seed=4)
    rng, fine = np.random.default_rng(0), np.full((4 * len(run.chain), 4), np.nan)
    fine[3::4] = run.chain.samples
    names = (*(f"slow.{k}" for k in range(4)), *(f"hum.{k}" for k in range(3)))
    samples = np.c_[fine, rng.normal(size=(len(fine), 3))]
    model = calibrate(Chain(run.chain.steps.repeat(4, axis=0) / 4, samples, ("l", "r"), names))
    assert model.verdict == "determined" and turn_error(model.matrix, run.matrix) < 0.01


def test_an_imu_s_rates_are_no_sense_of_place_and_its_tilt_is_no_witness(walk):
    noise, yaw = (
        np.random.default_rng(0).normal(size=(2, len(walk.chain))),
        odometry(walk, 1)["yaw"],
    )
    imu = {"imu.yaw": yaw, "imu.tilt": noise[0], "imu.linear_acceleration.x": noise[1]}
    chain = with_more(walk.chain, **imu)
    assert body_channels(chain) == ("imu.linear_acceleration.x",)
    assert reckoned_channels(chain) == tuple(imu)
    assert body_channels(chain.with_channels(["imu.linear_acceleration.x"])) == ()

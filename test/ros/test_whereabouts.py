"""Where the robot and its goals are, by TF and by a map from any sensor."""

from types import SimpleNamespace

import numpy as np
import pytest
from test_guard_sweep import tf

from sm_bootstrap import simulate
from sm_bootstrap.navigation.maps import build_map
from sm_bootstrap.ros.control.protocol import Sensed
from sm_bootstrap.ros.control.transforms import Transforms
from sm_bootstrap.ros.control.voyage import Voyage


def test_tf_is_followed_through_the_tree_and_between_its_stamps():
    tree = Transforms()
    for *frames, x in (
        ("base_link", "laser", 0.1),
        ("odom", "base_link", 10),
        ("odom", "base_link", 11),
    ):
        message = tf(*frames, x=x)
        message.transforms[0].header.stamp = SimpleNamespace(sec=int(x), nanosec=0)
        tree.hear(message, static="laser" in frames)
    assert tree.pose("laser", "odom", 10.25)[0] == pytest.approx(10.35)
    assert tree.pose("odom", "laser")[0] == pytest.approx(-11.1)
    assert tree.pose("laser", "base_link", 50.0)[0] == pytest.approx(0.1)
    assert tree.pose("laser", "odom", 50.0) is None and tree.pose("laser", "map") is None


def test_a_map_without_walls_gives_a_pose_once_it_has_a_hint():
    run = simulate(steps=30)
    chain, voyage = run.chain, Voyage(build_map(run.chain, run.group, run.matrix), None)
    wiring = chain.input_names[::-1], chain.channel_names
    assert voyage.locate(*wiring) is None
    hinted = voyage.locate(*wiring, hint=np.array(run.group.identity))
    voyage.observe(Sensed(5.0, 7.0, False, False, chain.inputs[1, ::-1], chain.samples[1]))
    fix = voyage.locate(*wiring)
    assert fix.stamp == 7 and fix.pose == pytest.approx(run.poses[1], abs=0.15)
    assert 0 < fix.covariance.trace() < hinted.covariance.trace()

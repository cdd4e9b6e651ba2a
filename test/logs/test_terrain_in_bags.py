"""Grounds are learned from a bag with no options, whatever else it holds."""

import numpy as np
from drives import imu, in_order, lidar, motor, stream, write_bag

from sm_bootstrap import learn_terrain, load_log


def test_an_imu_counts_at_its_own_rate_and_gives_the_turn_gains(tmp_path):
    rng = np.random.default_rng(0)

    def bag(name, gain, hum):
        def felt(stamp, t):
            difference = -5 - np.sin(t / 2) / 2 - np.cos(t)
            shake = np.sin(2 * np.pi * hum * t) + rng.normal()
            message = imu(stamp, gain * difference + 0.01 * rng.normal(), t)
            message.linear_acceleration.z += shake
            return message

        events = in_order(motor(), lidar(), stream("/imu", 100, felt))
        return load_log(write_bag(tmp_path / name, events)[0])

    found = learn_terrain({"ice": bag("ice", 0.25, 20), "loam": bag("loam", 0.2, 35)}, window=0.5)
    assert all("velocity" in name or "acceleration" in name for name in found.windows.channels)
    assert found.windows.samples == 50
    turns = found.turning.gains @ [3, -2]
    np.testing.assert_allclose(turns, [-1.25, -1.0], rtol=0.05)
    assert found.recognise(bag("new", 0.2, 35))[-20:].count("loam") > 17

"""Joints, counters, odometry and commands as inputs."""

import math

import numpy as np
import pytest
from drives import (
    START,
    arc,
    array,
    assemble,
    assert_paired,
    assert_same,
    in_order,
    joints,
    lidar,
    motor,
    odometry,
    twist,
    wheels,
)

from sm_bootstrap.logs.topics.assembler import Assembler


def test_joints_match_by_name_whatever_their_order_or_publisher():
    def swapped(stamp, t):
        return joints(stamp, dict(sorted(wheels(t).items(), reverse=round(t * 50) % 3 == 0)))

    def only(name):
        return lambda stamp, t: joints(stamp, {name: wheels(t)[name]})

    clean = assemble(in_order(motor(), lidar()))
    assert_same(assemble(in_order(motor(swapped), lidar())), clean)
    assert_same(assemble(in_order(motor(only("right")), motor(only("left")), lidar())), clean)
    apart = in_order(motor(only("left")), motor(only("right"), "/other", 30), lidar())
    assert_paired(assemble(apart, inputs=["/joints", "/other"]))


@pytest.mark.parametrize(
    ("low", "period", "gain"),
    [
        (0, 2**16, 3000),
        (-(2**15), 2**16, 3000),
        (0, 2**32, 5000),
        (-(2**31), 2**32, 1e8),
        (0, 4096, 1000),
        (-math.pi, math.tau, 1),
        (0, math.tau, 1),
        (-4 * math.pi, 8 * math.pi, 1),
    ],
)
def test_counters_wrap_in_either_direction(low, period, gain):
    def wrapped(stamp, t):
        counts = {name: x if gain == 1 else round(gain * x) for name, x in wheels(t).items()}
        return joints(stamp, {name: (x - low) % period + low for name, x in counts.items()})

    chain = assemble(in_order(motor(wrapped, seconds=20), lidar(seconds=20)))
    clean = assemble(in_order(motor(seconds=20), lidar(seconds=20)))
    np.testing.assert_allclose(chain.inputs / gain, clean.inputs, atol=1e-3)
    assert chain.starts == (0,)
    assert "right wraps" in chain.notes[-1]


def test_a_driver_that_restarts_starts_a_segment():
    def restarting(stamp, t):
        return joints(stamp, {k: x - (t >= 6) * wheels(6)[k] for k, x in wheels(t).items()})

    chain = assemble(in_order(motor(restarting), lidar()))
    assert len(chain.starts) == 2
    assert_paired(chain)


@pytest.mark.parametrize("positions", [None, {"left": 0.0, "right": 0.0}])
def test_velocities_serve_where_positions_are_missing(positions):
    rates = motor(lambda stamp, t: joints(stamp, positions, {"left": 2.0, "right": -1.0}))
    chain = assemble(in_order(rates, lidar()))
    np.testing.assert_allclose(chain.inputs[3:], [[0.2, -0.1]] * (len(chain) - 3), atol=1e-6)


@pytest.mark.parametrize("filled", ["both", "pose", "twist"])
def test_odometry_gives_body_steps_and_drops_idle_components(filled):
    def make(stamp, t):
        place = (0, 0, 0) if filled == "twist" else arc(t)
        return odometry(stamp, place, (0, 0) if filled == "pose" else (0.5, 0.8))

    chain = assemble(in_order(motor(make, "/odom"), lidar()), ["/odom"])
    assert chain.input_axes == {"vx": "vx", "wz": "wz"}
    np.testing.assert_allclose(chain.inputs[3:], [[0.05, 0.08]] * (len(chain) - 3), atol=1e-6)


def test_odometry_in_straight_pieces_has_no_sideways_input_and_a_reset_breaks_it():
    headings = 0.04 * np.arange(500)
    places = (0.01 * np.exp(1j * headings)).cumsum()

    def make(stamp, t):
        k = round(t * 50) % 300
        return odometry(stamp, (places[k].real, places[k].imag, headings[k]), (0.5, 2.0))

    chain = assemble(in_order(motor(make, "/odom"), lidar()), ["/odom"])
    assert (chain.input_names, len(chain.starts)) == (("vx", "wz"), 2)
    assert np.abs(chain.inputs[:, 1]).max() == pytest.approx(0.2)


def test_commands_hold_until_the_next():
    commands = [
        ("/cmd_vel", twist(*rates), START + t) for t, *rates in [(0, 0.2, 0), (4, 0, 1), (6, 0, 0)]
    ]
    chain = assemble(in_order(commands, lidar()), ["/cmd_vel"])
    assert (chain.commanded, chain.input_names, chain.starts) == (True, ("vx", "wz"), (0,))
    np.testing.assert_allclose(chain.inputs.sum(axis=0), [0.2 * (4 - 0.013), 2])


def test_motion_is_unknown_after_a_stream_of_commands_breaks_off():
    commands = motor(lambda stamp, t: array([1, 2]), "/commands")
    chain = assemble(in_order(commands[:150], commands[350:], lidar()), ["/commands"])
    assert (chain.input_names, len(chain.starts)) == (("commands.0", "commands.1"), 2)
    assert not ((chain.times > START + 3.6) & (chain.times < START + 7)).any()


def test_a_steering_joint_is_a_continuous_level():
    def make(stamp, t):
        return joints(stamp, {"drive": t, "steer": 0.5 * np.sin(t) % math.tau})

    chain = assemble(in_order(motor(make), lidar()), steering="steer")
    assert (chain.input_names, chain.steering_name) == (("drive",), "steer")
    np.testing.assert_allclose(
        chain.steering[1:], 0.5 * np.sin(chain.times[1:] - START - 0.05), atol=0.006
    )


def test_an_axis_that_only_trembles_is_no_input():
    def make(stamp, t):
        message = odometry(stamp, arc(t), (0.5, 0.8))
        message.twist.twist.linear.z = 1e-5
        message.pose.pose.position.z = 1e-5 * np.sin(40 * t)
        return message

    assert assemble(in_order(motor(make, "/odom"), lidar()), ["/odom"]).input_names == ("vx", "wz")


def test_a_joint_that_was_announced_once_holds_nothing_up():
    once = [("/joints", joints(START, {"lift": 0.0}), START)]
    assembler = Assembler(["/joints"], ["/scan"])
    rows = [row for event in in_order(once, motor(), lidar()) for row in assembler.add(*event)]
    assert (len(rows) > 90, assembler.chain(rows).starts) == (True, (0,))


def test_a_glitch_in_a_counter_is_no_motion_but_lost_messages_are():
    def glitching(stamp, t):
        return joints(stamp, {name: x + 50 * (t == 4.02) for name, x in wheels(t).items()})

    chain = assemble(in_order(motor(glitching), lidar()))
    assert len(chain.starts) == 2
    assert_paired(chain)
    feedback = motor(rate=200)
    assert assemble(in_order(feedback[:1000], feedback[1060:], lidar())).starts == (0,)

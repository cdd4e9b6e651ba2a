"""How the gate holds steering joints, and how the pilot sets them."""

from dataclasses import replace

import numpy as np
import pytest

from sm_bootstrap import InputError, Model
from sm_bootstrap.bootstrap.actuator import Knuckle
from sm_bootstrap.ros.control.interlock import Interlock
from sm_bootstrap.ros.control.protocol import Request
from sm_bootstrap.ros.control.steering import check_wiring, in_joint_order, linkage_of, steer
from sm_bootstrap.ros.settings import GateSettings
from sm_bootstrap.sim.robots import ackermann, differential, swerve, tricycle

SWERVE = swerve([0.05, 0.051, 0.049, 0.05], 0.3, 0.4, [0.1, 0, -0.1, 0.05])


def gate(motors=("drive",), steering=("steering",), limit=0.5):
    wiring = {"feedback": ("joints",), "sensors": ("scan",), "steering_topic": "levels"}
    lock = Interlock(
        GateSettings(
            motors=motors, steering=steering, max_steering=limit, max_command=(2.0,), **wiring
        )
    )
    cycle(lock, 1.0)
    return lock


def cycle(lock, now, velocity=None, levels=None):
    for topic in ("joints", "scan"):
        lock.data.hear(topic, now)
    lock.watch(now)
    if velocity:
        lock.request(Request("", "pilot", lock.permit, now, velocity, steering=levels))
    return lock.command()


def model_of(robot, **fields):
    names = [name for module in robot.modules for name in module.columns] or robot.inputs
    names = robot.steering.columns(names) if robot.steering else tuple(names)
    exact = np.zeros((robot.matrix.size,) * 2)
    return Model("SE2", names, robot.matrix, exact, "determined", steering=robot.steering, **fields)


def test_the_wheels_wait_for_the_steering_which_keeps_within_its_limit():
    lock = gate()
    assert not lock.steers
    lock.steering.hear(["steering"], [0.0])
    assert not cycle(lock, 1.05, [1.0], [3.0]).any()
    assert lock.steers and lock.steering.sent == [0.5] and "yet to reach 0.50" in lock.holding
    lock.steering.hear(["steering"], [0.48])
    assert cycle(lock, 1.1, [1.0], [3.0]) > 0
    lock.estop(True)
    assert not cycle(lock, 1.15, [1.0], [-0.5]).any() and not lock.steers


@pytest.mark.parametrize("levels", [None, [0.0, 0.0], [np.nan]])
def test_wheels_do_not_roll_without_a_level_for_each_joint(levels):
    lock = gate()
    assert not cycle(lock, 1.05, [1.0], levels).any() and "impossible" in lock.stopped


def test_after_a_bump_reversed_wheels_must_not_be_steered_into_the_obstacle():
    lock, joints = gate(SWERVE.inputs, SWERVE.joints, 2.0), SWERVE.joints
    lock.steering.hear(joints, [1.5] * 4)
    assert cycle(lock, 1.05, [1.0] * 4, [1.5] * 4).all()
    lock.guard.bump("bumper", True)
    for now in np.arange(1.1, 2, 0.05):
        assert not cycle(lock, now, [-1.0] * 4, [-1.5] * 4).any() and not lock.steers
    assert cycle(lock, 2.0, [-1.0] * 4, [1.5] * 4).all()


@pytest.mark.parametrize("robot", [ackermann(0.05, 0.3, -0.9, 0.05), tricycle(0.05, 0.3), SWERVE])
@pytest.mark.parametrize("twist", [(0.3, 0, 0.4), (-0.2, 0, 0.1), (0.1, 0, 0)])
def test_the_pilot_gets_the_twist_that_it_is_asked_for(robot, twist):
    twist = np.add(twist, [0, 0.2 * bool(robot.modules), 0])
    state = gate(robot.inputs[::-1], robot.joints, 2.0).report()
    speeds, levels, matrix = steer(model_of(robot), state, twist)
    made = robot.matrix @ robot.expand(speeds[None, ::-1], levels[None])[0]
    np.testing.assert_allclose([made, matrix @ speeds], [twist, twist], atol=1e-3)


def test_a_car_turns_as_tightly_as_it_can_and_not_on_the_spot():
    model, state = model_of(ackermann(0.05, 0.3)), gate().report()
    speeds, levels, _ = steer(model, state, np.array([0.1, 0, 5]))
    assert (*speeds, *levels) == pytest.approx((2, 0.5))
    assert not steer(model, state, np.array([0, 0, 1]))[0].any()


def test_knuckles_get_ackermanns_angles():
    knuckles = Knuckle("l", 1, 0, 2, 0.5), Knuckle("r", 1, 0, 2, -0.5)
    model = model_of(differential(0.05, 0.2), knuckles=knuckles)
    state = gate(("left", "right"), ("r", "l")).report()
    speeds, levels, _ = steer(model, state, np.array([0.1, 0, 0.1]))
    np.testing.assert_allclose([speeds, np.tan(levels)], [[1.8, 2.2], [0.4 / 1.1, 0.4 / 0.9]])


def test_a_module_does_not_swing_round_for_a_little_past_sideways():
    state = replace(gate(SWERVE.inputs, SWERVE.joints, 2.0).report(), levels=[1.5] * 4)
    assert (steer(model_of(SWERVE), state, np.array([-0.02, 0.2, 0]))[1] > 1.5).all()


def test_the_babbler_turns_a_swerve_base_whatever_the_order_of_its_joints():
    state = gate(SWERVE.inputs, SWERVE.joints[::-1], 2.0).report()
    control = in_joint_order(state, np.r_[linkage_of(state).split(np.array([0, 0, 1.0]))])
    made = swerve().matrix @ SWERVE.expand(control[None, :4], control[None, :3:-1])[0]
    assert made[:2] == pytest.approx([0, 0]) and made[2] > 1


def test_a_calibration_must_be_for_the_same_steering():
    with pytest.raises(InputError, match=r"steering to be \[steering\]"):
        check_wiring(model_of(ackermann()), ["drive"], [])
    with pytest.raises(InputError, match=r"steering to be \[\]"):
        check_wiring(model_of(differential()), ["left", "right"], ["steering"])

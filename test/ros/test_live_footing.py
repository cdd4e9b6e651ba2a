"""What the ground does to the calibration that the pilot drives by."""

from dataclasses import replace

import numpy as np
import pytest
from felt_grounds import CALIBRATION, GROUNDS, MATRIX, learned
from sensor_msgs.msg import Imu, JointState
from stand_in import TICK, stamp
from std_msgs.msg import Header

from sm_bootstrap import InputError
from sm_bootstrap.ros.control.footing import Footing
from sm_bootstrap.ros.control.helm import Odometer
from sm_bootstrap.ros.control.review import mismatch
from sm_bootstrap.ros.settings import Wiring

WIRING = Wiring(motors=("left", "right"), feedback=("/joints",), sensors=("/scan", "/imu"))


def drive(footing, shake, speed=2.0, first=0):
    rng = np.random.default_rng(0)
    for tick in range(first, first + 60):
        header = Header(stamp=stamp(now := 1000 + tick * TICK))
        felt = Imu(header=header)
        felt.linear_acceleration.z = rng.normal(9.8, shake)
        angles = [speed * TICK * (tick - first) + 2.0 * TICK * first, 0.0]
        joints = JointState(header=header, name=["left", "right"], position=angles)
        footing.on_message("/joints", joints, now)
        footing.on_message("/imu", felt, now)
    return footing.grip(CALIBRATION)


def test_commands_never_reckon_with_less_than_half_the_gain_even_with_the_gyro_upside_down():
    footing = Footing(learned(GROUNDS | {"snow": (1.0, 0.2)}, gyro_sign=-1), WIRING)
    grip = drive(footing, 1.0)
    assert footing.ground == "snow"
    np.testing.assert_allclose(grip.model.matrix, MATRIX * [[1], [1], [0.2]], atol=0.005)
    np.testing.assert_allclose(grip.commanding.matrix, MATRIX * [[1], [1], [0.5]], atol=0.005)
    drive(footing, 0.1, speed=0.0, first=60)
    assert footing.ground != "tile"


def test_an_unknown_ground_keeps_the_gains_and_widens_the_heading():
    footing, spreads = Footing(learned(), WIRING), []
    for first, shake in (0, 0.1), (60, 50.0):
        grip = drive(footing, shake, first=first)
        odometer = Odometer(grip.model)
        odometer.turn_drift = grip.turn_drift
        odometer.advance(np.array([1.0, 0]))
        spreads.append(odometer.pose_covariance()[5, 5])
    assert footing.ground == "unknown" and grip.commanding is CALIBRATION
    assert spreads[1] > 10 * spreads[0]


def test_a_change_that_the_grounds_explain_is_no_mismatch():
    leeway = Footing(learned(), WIRING).leeway(CALIBRATION)
    on_snow, changed = (replace(CALIBRATION, matrix=MATRIX * [[1], [1], [k]]) for k in (0.6, 0.3))
    assert mismatch(CALIBRATION, on_snow, 0.05) and not mismatch(CALIBRATION, on_snow, 0.05, leeway)
    assert mismatch(CALIBRATION, changed, 0.05, leeway)


def test_grounds_of_another_robot_are_not_driven_by():
    with pytest.raises(InputError, match="none of the sensors: /scan"):
        Footing(learned(), replace(WIRING, sensors=("/scan",)))
    footing, other = Footing(learned(), WIRING), replace(CALIBRATION, matrix=np.abs(MATRIX))
    drive(footing, 1.0)
    assert "do not fit" in footing.misfit(other) and footing.grip(other).commanding is other

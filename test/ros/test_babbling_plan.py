"""How the legs and the calibrations of a babbling run are chosen."""

import numpy as np
import pytest

from sm_bootstrap import Model
from sm_bootstrap.agents.loops import Loops
from sm_bootstrap.agents.strategy import Body, Observation
from sm_bootstrap.bootstrap.model import SensorFit
from sm_bootstrap.ros.control.schedule import Schedule

LIDAR = {"/scan": SensorFit("scan", True, mount=(0.0, 0.0, None, None, None, 0.0))}


def advised(veer_std, sensors=LIDAR, units=(1.0, 1.0)):
    covariance = np.diag(np.square([1e-3, 0, 0, 0, veer_std, 1e-3]))
    model = Model("SE2", ("vx", "wz"), np.eye(3)[:, [0, 2]], covariance, "partial", sensors=sensors)
    loops = Loops(Body(2, 1, 1.0), np.random.default_rng(0))
    loops.advise(model, np.array(units))
    return loops


def walk(loops, steps, is_blocked=lambda here: False):
    here, executed, blocked, path = np.zeros(2), np.zeros(2), False, []
    for _ in range(steps):
        control = loops.act(Observation(np.zeros(1), executed, blocked))
        blocked = is_blocked(here + control)
        executed = 0 * control if blocked else control
        path.append(here := here + executed)
    return np.array(path)


def test_the_legs_go_where_the_error_is_and_come_back_the_same_way():
    path = walk(advised(0.05), 30)
    assert abs(path[0, 0]) > 0.7
    assert path[1::3] == pytest.approx(-path[::3]) and path[2::3] == pytest.approx(0)


def test_the_error_counts_per_unit_of_input_and_not_of_control():
    loops = advised(0.005, units=(0.2, 1.0))
    assert (np.abs(walk(loops, 6)[::3]) > 0.1).tolist() == [[True, False]] * 2


def test_in_a_tight_place_the_legs_shrink_until_they_fit():
    path = walk(advised(0.05), 40, lambda here: abs(here[0]) > 0.3)
    assert (np.abs(np.diff(path[:, 0])) > 0.15).sum() > 15


def test_sensors_that_need_revisits_keep_their_loops():
    untold = Loops(Body(2, 1, 1.0), np.random.default_rng(0))
    assert walk(advised(0.05, {"s_*": SensorFit("channels", True)}), 20) == pytest.approx(
        walk(untold, 20)
    )


@pytest.mark.parametrize(
    ("calibrated", "error", "due"),
    [(0, np.inf, 6), (30, 0.0022, 36.3), (30, 0.01, 37.5), (150, np.inf, 180), (30, 0.00201, 32)],
)
def test_the_next_calibration_comes_when_the_precision_is_expected(calibrated, error, due):
    early, late = (Schedule(due + shift, calibrated, error) for shift in (-0.1, 0.1))
    assert late.is_due(0.002, 30) and not early.is_due(0.002, 30)

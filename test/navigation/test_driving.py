from dataclasses import replace

import numpy as np
import pytest

from sm_bootstrap.errors import InputError
from sm_bootstrap.experiments.benchmarks.maps import explored
from sm_bootstrap.experiments.buildings import LIMITS, PERIOD, Base
from sm_bootstrap.navigation.planar import from_xyyaw, heading, place
from sm_bootstrap.sim.world import Box, wall
from sm_bootstrap.slam.driver import Driver
from sm_bootstrap.slam.localiser import ScanLocaliser


def started(plan, world, pose=(0, 0, 0), hint=None):
    base = Base(world, np.random.default_rng(2), from_xyyaw(pose))
    driver = Driver(ScanLocaliser(plan.floor, hint), LIMITS)
    driver.observe(*base.move(np.zeros(2)), PERIOD)
    return base, driver


def test_a_flat_is_explored_and_then_driven_in():
    found = explored(0, goals=3)
    assert found["share mapped"] > 0.95 and found["least gap"] > 0.02
    assert found["goals within 5 cm and twice the time"] == 3


@pytest.mark.parametrize("hint", [None, from_xyyaw([-0.9, 0.2, 2.3]), from_xyyaw([2.5, 0, 0])])
def test_the_robot_is_found_with_a_rough_hint_a_wrong_one_or_none(plan, toured, hint):
    base, driver = started(plan, toured.world, (-1.2, -0.2, 2.0), hint)
    assert driver.localiser.found
    assert driver.localiser.pose == pytest.approx(base.pose, abs=0.03)


def test_a_robot_that_is_carried_off_is_found_again(plan, toured):
    base, driver = started(plan, toured.world)
    base.pose = from_xyyaw([-1.4, -0.3, 1.0])
    for _ in range(20):
        driver.observe(*base.move(np.zeros(2)), PERIOD)
    assert driver.localiser.found
    assert driver.localiser.pose == pytest.approx(base.pose, abs=0.03)


@pytest.mark.parametrize(("goal", "cause"), [(40j, "not on known"), (-1.93j, "does not fit")])
def test_a_goal_that_cannot_be_reached_moves_nothing(plan, toured, goal, cause):
    _, driver = started(plan, toured.world)
    with pytest.raises(InputError, match=cause):
        driver.go(goal)
    assert driver.twist() is None


@pytest.mark.parametrize(
    ("obstacle", "state"),
    [(Box((-0.8, 0, 0), (0.25, 0.25, 9)), "arrived"), (wall((-1.2, -2), (-1.2, 2)), "failed")],
)
def test_what_the_map_does_not_show_is_never_touched(plan, toured, obstacle, state):
    base, driver = started(plan, toured.world)
    base.world = replace(base.world, boxes=[*base.world.boxes, obstacle])
    driver.go(-1.6 + 0j, facing=1j)
    base.drive(driver.twist, driver.observe, most=120)
    assert driver.state == state
    assert base.world.clearance(np.array(base.poses)[:, :2]).min() > 0
    if state == "arrived":
        assert abs(place(base.pose) + 1.6) < 0.05 and abs(heading(base.pose) - 1j) < 0.1

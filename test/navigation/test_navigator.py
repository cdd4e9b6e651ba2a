from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2, SE3
from sm_bootstrap.navigation.localisation import Localiser
from sm_bootstrap.navigation.map_file import load_map, save_map
from sm_bootstrap.navigation.maps import build_map
from sm_bootstrap.navigation.navigator import Navigator
from sm_bootstrap.navigation.planning import Planner
from sm_bootstrap.navigation.steering import Steering
from sm_bootstrap.sim.robots import differential
from sm_bootstrap.sim.simulate import simulate
from sm_bootstrap.sim.simulator import Simulator
from sm_bootstrap.sim.world import Box

BEHIND_THE_BOX = np.array([4.2, 0.0])


def drive(navigator, robot):
    blocked = 0
    while (control := navigator.control()) is not None:
        assert np.linalg.norm(control) <= navigator.map.step + 1e-9
        share = robot.move(control)
        navigator.observe(share * control, robot.sense(), share < 1)
        blocked += share < 1
    return blocked


def body(world, robot="SE2", start=None):
    return Simulator(robot, world=world, actuator_noise=0.02, sensor_noise=0.01, start=start)


def driving(chart, matrix):
    return replace(
        chart,
        matrix=matrix,
        usage=np.eye(matrix.shape[1]),
        input_names=tuple(map(str, range(matrix.shape[1]))),
    )


@pytest.mark.parametrize(
    "matrix",
    [
        np.eye(3),
        differential().matrix,
        np.array([[1, 0], [0, 0.7], [0, 0.7]]),
        np.eye(6),
        np.eye(6)[:, [0, 3, 4, 5]],
    ],
)
def test_manoeuvres_are_executable_and_end_at_the_target(chart, matrix):
    group = SE2 if len(matrix) == 3 else SE3
    steering = Steering(replace(driving(chart, matrix), group=group))
    for target in group.exp(2 * np.random.default_rng(0).normal(size=(10, group.dimension))):
        controls = steering.controls(steering.manoeuvre(np.array(group.identity), target, True))
        end = group.fold(np.vstack([controls[:1], controls]) @ matrix.T)[-1]
        assert abs(group.log(group.between(end, target))).max() < 0.02
        assert np.linalg.norm(controls, axis=1).max() <= chart.step + 1e-5


def test_routes_are_straight_where_free_and_go_round_obstacles(chart, room):
    planner = Planner(chart)
    assert len(planner.route(np.array([-3.0, -3.0]), np.array([-1.0, 3.0]))) == 2
    corners = planner.route(np.zeros(2), BEHIND_THE_BOX)
    points = np.vstack([np.linspace(a, b, 20) for a, b in pairwise(corners)])
    assert room.clearance(points).min() > -0.2
    assert np.linalg.norm(np.diff(points, axis=0), axis=1).sum() < 11


def test_a_robot_finds_itself_and_again_after_it_is_carried_off(chart, room):
    localiser = Localiser(chart)
    assert not localiser.found
    for seed, start in enumerate(([-3.0, 2.0, 0.0, 1.0], [1.0, -3.5, -1.0, 0.0])):
        run = simulate("SE2", steps=40, noise=0.01, world=room, start=start, seed=seed)
        for executed, sample in zip(run.chain.steps, run.chain.samples, strict=True):
            localiser.update(executed, sample)
        assert localiser.found
        assert np.linalg.norm(localiser.pose[:2] - run.poses[-1, :2]) < 0.75


def test_standing_still_does_not_count_as_finding_oneself(chart, room):
    localiser, robot = Localiser(chart), body(room)
    for _ in range(30):
        localiser.update(np.zeros(3), robot.sense())
    assert not localiser.found


@pytest.mark.parametrize("matrix", [np.eye(3), differential(1.4, 2.0).matrix])
def test_a_goal_is_reached_from_an_unknown_start(chart, room, matrix):
    navigator = Navigator(driving(chart, matrix))
    robot = body(room, matrix, start=[-3.0, 1.0, 0.0, 1.0])
    navigator.go([*BEHIND_THE_BOX, 0.0, -1.0])
    assert navigator.state == "localising"
    drive(navigator, robot)
    assert navigator.state == "arrived"
    assert np.linalg.norm(robot.pose[:2] - BEHIND_THE_BOX) < 0.75
    assert robot.pose[3] < -0.9


def test_it_plans_again_around_an_obstacle_that_is_not_on_the_map(chart, room):
    start, goal = [-2.5, -3.5, 0.0, 1.0], np.array([-2.5, 3.0])
    cluttered = replace(room, boxes=[*room.boxes, Box((-2.5, 0.0, 0.0), (0.3, 0.3, 2.0))])
    robot, navigator = body(cluttered, start=start), Navigator(chart, start)
    navigator.go(goal)
    assert navigator.plan().poses[-1, :2] == pytest.approx(goal, abs=0.05)
    assert drive(navigator, robot) > 0
    assert navigator.state == "arrived"
    assert np.linalg.norm(robot.pose[:2] - goal) < 0.75


def test_it_gives_up_on_a_goal_inside_an_obstacle(chart, room):
    navigator = Navigator(chart, SE2.identity)
    navigator.go([7.5, 0.0])
    drive(navigator, body(room))
    assert navigator.state == "failed" and navigator.reason


def test_no_control_without_a_goal_or_after_cancelling(chart):
    navigator = Navigator(chart, SE2.identity)
    assert navigator.control() is None
    navigator.go("anchor 5")
    assert navigator.control() is not None
    navigator.cancel()
    assert navigator.state == "cancelled" and navigator.control() is None


@pytest.mark.parametrize(
    "goal",
    [
        "",
        "home",
        "anchor",
        "anchor -1",
        -1,
        10**30,
        "highest smell",
        [np.nan, 0],
        [0, 0, 0, 0],
        [1, 2, 3],
        [900, 0],
    ],
)
def test_a_bad_goal_is_refused_and_moves_nothing(chart, goal):
    navigator = Navigator(chart, SE2.identity)
    with pytest.raises(InputError):
        navigator.go(goal)
    assert navigator.control() is None


@pytest.mark.parametrize("robot", ["R", "R2", "SO2", "R3", "SE3"])
def test_every_group_gets_a_map_and_goes_home(room, robot, tmp_path):
    run = simulate(robot, steps=60, world=room)
    save_map(build_map(run.chain, run.group, run.matrix), tmp_path / "map.json")
    navigator = Navigator(load_map(tmp_path / "map.json"), run.poses[-1])
    navigator.go("start")
    drive(navigator, run.simulator)
    assert navigator.state == "arrived"
    assert np.linalg.norm(run.group.log(run.simulator.pose)) < 0.75

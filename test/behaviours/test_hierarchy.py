from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from sm_bootstrap.agents.hierarchy.control_laws import (
    ClosedLoopFollowing,
    Homing,
    Level,
    OpenLoopFollowing,
    State,
)
from sm_bootstrap.agents.hierarchy.graph import Gate, Place, PlaceGraph
from sm_bootstrap.agents.hierarchy.variables import Ring, Tracker, Variable
from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.errors import InputError
from sm_bootstrap.experiments import behaviour_trials as trials
from sm_bootstrap.experiments.floor_plans import STEP, figure_of_eight, room, scrambled_run, tee
from sm_bootstrap.mapping.anchors import AnchorMap
from sm_bootstrap.mapping.hypothesis import Hypothesis
from sm_bootstrap.sensing.structure import inspect
from sm_bootstrap.sim.arrays import RingLidar
from sm_bootstrap.sim.simulate import record, simulate

TEE = tee(np.random.default_rng(0))
ROOM = room(np.random.default_rng(0)).world


@pytest.fixture(scope="module")
def explored():
    return scrambled_run("places", TEE.world, 0, trials.MOST_STEPS)


@pytest.fixture(scope="module")
def models(explored):
    return explored.strategy.state.models


def state_with(models, *variables):
    return State(models, dict(enumerate(Variable(*each) for each in variables)), 0.0)


def test_a_minimum_is_found_between_unevenly_spaced_beams():
    angles = np.delete(np.arange(24) * np.pi / 12, 5)
    ring = Ring.of(np.arange(23), np.column_stack([np.cos(angles), np.sin(angles)]))
    ranges = 2 / np.abs(np.cos(angles - 1.2))
    found = sorted(ring.minima(ring.image(ranges)), key=lambda minimum: minimum.bearing)
    assert [minimum.bearing for minimum in found] == pytest.approx([1.2 - np.pi, 1.2], abs=0.02)
    assert [minimum.value for minimum in found] == pytest.approx([2, 2], rel=0.02)


def test_a_variable_keeps_its_number_round_the_ring_but_not_over_a_jump():
    tracker = Tracker()
    assert list(tracker.update([Variable(1, 3.1), Variable(2, 0)])) == [0, 1]
    assert list(tracker.update([Variable(2, -3.1), Variable(1, 1.5)])) == [2, 0]


def test_the_learned_actions_are_a_pure_turn_and_pure_travel(explored, models):
    (slide, _, turn), (travel, _, swerve) = models.motors @ explored.matrix.T
    metres = max(TEE.world.size)  # in one unit of this robot's ranges
    assert abs(turn) == pytest.approx(1, abs=0.03)
    assert abs(travel) == pytest.approx(metres, rel=0.05)
    assert abs(slide) < 0.02 and abs(swerve) / metres < 0.03
    assert models.gains == pytest.approx(-np.cos(models.contexts), abs=0.15)


def test_homing_applies_where_travel_changes_the_variable(models):
    homing = Homing(Level((0,), 0.1))
    ahead, behind, aside = (state_with(models, (0.2, at)) for at in (0, np.pi, np.pi / 2))
    assert homing.applicability(ahead) > 0.8 and homing.applicability(aside) < 0.3
    assert homing.output(ahead)[1] > 0 > homing.output(behind)[1]
    assert not homing.done(ahead) and homing.done(state_with(models, (0.102, 0)))


def test_following_applies_along_a_wall_and_ends_at_the_next(models):
    following = OpenLoopFollowing(Level((0,), 0.1))
    along = state_with(models, (0.1, np.pi / 2), (0.3, 0))
    assert following.applicability(along) > 0.7 and not following.done(along)
    assert following.applicability(state_with(models, (0.1, 0))) == 0
    assert following.done(state_with(models, (0.1, np.pi / 2), (0.09, 0)))
    assert following.done(state_with(models, (0.15, np.pi / 2)))
    assert following.done(state_with(models))


def test_the_steering_comes_from_the_models(models):
    following, far = ClosedLoopFollowing(Level((0,), 0.1)), (0.13, np.pi / 2)
    backwards = replace(models, gains=-models.gains)
    towards_the_wall = following.output(state_with(models, far))[0]
    assert towards_the_wall > 0 > following.output(state_with(backwards, far))[0]


@pytest.mark.parametrize("closed_loop", [True, False])
def test_wall_following_completes_a_lap(closed_loop):
    assert trials.completes_lap(trials.follow_walls(ROOM, 1, closed_loop))


def test_fast_turns_while_babbling_do_not_alias_the_turn_gain():
    run = scrambled_run("follow", ROOM, 1, 2300)
    assert np.linalg.norm(run.matrix[2]) * STEP > 0.4
    turn = run.matrix[2] @ run.strategy.state.models.motors[0]
    assert abs(turn) == pytest.approx(1, abs=0.03)


def test_babbling_is_no_lap():
    assert not trials.completes_lap(scrambled_run("S", ROOM, 1, 900))


def test_it_follows_at_the_asked_distance_with_a_short_lidar_on_four_wheels():
    sensors, settings = [RingLidar(120, reach=3.5, mount=(0, 0, 2))], {"clearance": 0.9}
    run = simulate(
        "mecanum", "follow", 2400, 0.4, seed=1, world=ROOM, sensors=sensors, settings=settings
    )
    assert np.isinf(run.chain.samples).any()
    lap = record(run.simulator, run.strategy, 400)
    assert trials.completes_lap(lap)
    assert np.median(lap.chain.samples.min(axis=1)) == pytest.approx(0.9, rel=0.05)


def test_a_tee_gives_four_places_on_two_paths(explored):
    graph = explored.strategy.graph
    assert trials.has_true_graph(explored, TEE)
    assert not trials.has_true_graph(explored, replace(TEE, links=frozenset()))
    assert sorted(len(place.exits) for place in graph.places) == [1, 1, 1, 3]
    assert sorted(map(len, graph.paths)) == [2, 3]


@pytest.mark.parametrize("seed", [33, 52], ids=["one wall out of sight", "touching a wall"])
def test_babbling_may_end_in_a_corner(seed):
    plan = tee(np.random.default_rng(seed))
    assert trials.has_true_graph(scrambled_run("places", plan.world, seed, trials.MOST_STEPS), plan)


def test_links_join_views_in_order_and_measure_the_way(explored):
    links = explored.strategy.graph.links
    assert [link.action for link in links] == ["turn", "travel"] * (len(links) // 2)
    assert all(a.after == b.before for a, b in pairwise(links))
    for link in links[1::2]:
        start, end = explored.poses[list(link.rows), :2]
        assert link.amount * max(TEE.world.size) == pytest.approx(np.linalg.norm(end - start), 0.25)


def test_places_are_tied_to_the_anchor_map(explored):
    anchor_map = AnchorMap.from_chain(explored.chain, Hypothesis(explored.group, explored.matrix))
    graph = explored.strategy.graph
    anchors = anchor_map.anchor_poses[graph.anchors(anchor_map.homes), :2]
    places = anchor_map.poses[[place.rows[0] for place in graph.places], :2]
    assert np.linalg.norm(anchors - places, axis=1).max() < 0.5


def test_places_that_look_alike_are_told_apart_and_loops_are_closed():
    plan = figure_of_eight(np.random.default_rng(2))
    assert trials.has_true_graph(scrambled_run("places", plan.world, 2, trials.MOST_STEPS), plan)


def test_the_next_exit_leads_to_the_nearest_unexplored_one():
    def corridor(x, exits):
        return Place(np.array([x, 0.0]), np.array(exits), 1.0, x, [0])

    graph = PlaceGraph()
    graph.arrive(corridor(0, [0, np.pi]), 0, None)
    assert graph.arrive(corridor(5, [np.pi]), 0, Gate(0, 0)) == Gate(1, 0)
    assert (graph.next_exit(1), graph.next_exit(0)) == (0, 1)
    graph.arrive(corridor(-5, [0]), np.pi, Gate(0, 1))
    assert graph.next_exit(2) is None


def test_calibrate_and_inspect_read_the_chain(explored):
    assert max(map(len, inspect(explored.chain).groups)) == 23
    assert turn_error(calibrate(explored.chain, "SE2").matrix, explored.matrix) < 0.03


def test_no_control_is_longer_than_a_step(explored):
    assert np.linalg.norm(explored.chain.scheduled, axis=1).max() <= STEP * (1 + 1e-9)


@pytest.mark.parametrize(
    ("sensors", "settings", "cause"),
    [
        (None, {}, "ring of at least 12"),
        (["camera"], {"babbling": 300}, "no full ring"),
        (["ring"], {"babbling": 2.5}, "babbling"),
        (["ring"], {"closed_loop": "false"}, "true or false"),
    ],
)
def test_what_cannot_work_is_refused_in_one_line(sensors, settings, cause):
    with pytest.raises(InputError, match=cause):
        simulate(pattern="follow", steps=3000, step=0.3, sensors=sensors, settings=settings)

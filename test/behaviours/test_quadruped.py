"""The quadruped, and the controllers that learn on it."""

import numpy as np
import pytest

from sm_bootstrap import SE2, InputError, calibrate, inspect, simulate
from sm_bootstrap.agents.gaits import GAITS, LEGS
from sm_bootstrap.agents.heading import Heading
from sm_bootstrap.agents.markov import WARM_UP, Markov
from sm_bootstrap.agents.strategy import Body, Observation
from sm_bootstrap.experiments.benchmarks.heading import gradient_error
from sm_bootstrap.experiments.published_terrain import epochs, ground_accuracy
from sm_bootstrap.sim.physics.quadruped import Bounding, Quadruped

pytest.importorskip("mujoco")


def speeds(gait, robot="quadruped"):
    """Forwards and anticlockwise, per second, once the gait has settled."""
    poses = simulate(robot, "gaits", 400, settings={"gait": gait}).poses[100::100]
    return SE2.log(SE2.between(poses[:-1], poses[1:])).mean(axis=0)[[0, 2]] / 2


def test_it_stands_level_on_four_feet_that_bear_its_weight():
    robot = Quadruped()
    for _ in range(50):
        robot.move(np.zeros(4))
    felt = dict(zip(robot.channels, robot.sense(), strict=True))
    feet = [felt[f"foot_{leg}"] for leg in LEGS]
    assert min(feet) > 1 and sum(feet) == pytest.approx(0.75 * 9.81, rel=0.02)
    assert felt["accel_z"] == pytest.approx(9.81, abs=0.1)


def test_the_gaits_do_what_they_are_called():
    found = {gait: speeds(gait) for gait in GAITS}
    assert len(found) == 9
    assert all(found[gait][0] > 0.05 for gait in ("bound", "pace", "walk", "crawl"))
    assert found["walk_back"][0] < -0.05
    turns = [found[g][1] for g in ("turn_right", "bound_right", "bound", "bound_left", "turn_left")]
    assert np.diff(turns).min() > 0.1


def test_bumps_push_a_straight_gait_off_its_line():
    def sway(ground):
        log = simulate(f"quadruped:{ground}", "gaits", 400, settings={"gait": "bound"}).chain
        return log.samples[:, log.channel_names.index("s_gyro_x")].std()

    assert sway("styrofoam") > 10 * sway("cardboard")


def test_it_falls_and_is_set_up_again():
    robot = Bounding("rubber")
    shares = [robot.move([0.4, 1.9]) for _ in range(8)]
    assert min(shares) < 1
    assert [robot.move([0, 0]) for _ in range(3)][-1] == 1
    assert robot.sense()[-1] == 0


def test_the_ground_has_no_edge():
    robot, poses = Bounding("styrofoam", start=SE2.identity), []
    for _ in range(25):
        robot.move([1.5, 1.5])
        poses.append(robot.pose[:2])
    assert np.linalg.norm(poses[-1]) > 5
    assert np.linalg.norm(np.diff(poses, axis=0), axis=1).max() < 0.6


def test_each_motor_informs_its_own_hip_most():
    found = inspect(simulate("quadruped", "S", 3000, sensor_noise=0.01).chain).information
    assert [found.names[k] for k in found.flow[:, :4].argmax(axis=0)] == [
        f"s_hip_{leg}" for leg in LEGS
    ]


def test_calibrate_finds_how_the_amplitudes_turn_it():
    run = simulate("bounding", "amplitudes", 250, sensor_noise=0.01)
    turns = SE2.log(SE2.between(run.poses[:-1], run.poses[1:]))[:, 2]
    true = np.linalg.lstsq(run.chain.inputs[1:], turns, rcond=None)[0]
    assert calibrate(run.chain).matrix[-1] == pytest.approx(true, rel=0.1)


def test_knowing_the_gait_helps_naive_bayes_tell_the_ground():
    grounds = "quadruped:foil", "quadruped:cardboard"
    runs = [epochs(simulate(robot, "gaits", 12_000, sensor_noise=0.02)) for robot in grounds]
    assert ground_accuracy(runs, 1) > ground_accuracy(runs, 0) + 0.15


def play(walker, count):
    """On a made-up body that is steady in gait 3 alone, and tumbles in gait 0."""
    rng, phases = np.random.default_rng(0), np.arange(100) * 2 * np.pi / 50
    gait = walker.choose(None)
    for _ in range(count):
        walker.played.append(gait)
        epoch = rng.normal(size=(100, 6)) * (0.05 if gait == 3 else 1)
        epoch[:, 0] += np.sin(phases)
        epoch[:, 4] += -9.8 if gait == 0 else 9.8
        gait = walker.choose(epoch)
    return np.array(walker.played)


@pytest.mark.parametrize(("generalise", "least"), [(False, 0.3), (True, 0.9)])
def test_the_markov_controller_finds_the_steady_gait(generalise, least):
    senses = {"knees": "0", "feet": "1", "accelerometer": "2,3,4", "speed": ""}
    walker = Markov(Body(4, 6, 1.0), np.random.default_rng(0), generalise=generalise, **senses)
    late = play(walker, 400)[200:]
    assert np.mean(late == 3) > least and np.mean(late == 0) < 0.06
    firsts = [
        counts
        for context, counts in walker.successors.items()
        if len(context) == 1 and isinstance(context[0], tuple)
    ]
    assert sum(counts.total() for counts in firsts) == 399


def test_the_markov_controller_stops_falling_on_rubber():
    values = simulate("quadruped:rubber", "markov", 20_001, sensor_noise=0.02).strategy.values
    assert np.mean(values[-80:]) > -0.08 > np.mean(values[:WARM_UP])


def test_the_action_gradient_matches_finite_differences():
    assert gradient_error(np.random.default_rng(0)) < 1e-7


@pytest.mark.parametrize(
    ("robot", "options", "target"),
    [("bounding", {}, 135), ("differential", {"sensors": ["compass"], "step": 0.3}, -60)],
)
def test_the_actor_critic_comes_to_hold_its_heading(robot, options, target):
    settings = {"target": target, "learning": 300} | ({"least": -1} if options else {})
    run = simulate(robot, "heading", 500, sensor_noise=0.05, settings=settings, **options)
    headings = (run.poses[-100:, 2] + 1j * run.poses[-100:, 3]) * np.exp(-1j * np.radians(target))
    assert np.degrees(np.abs(np.angle(headings))).mean() < 20


def test_without_a_compass_reading_the_actor_stands_still():
    actor = Heading(Body(2, 2, 1.0), np.random.default_rng(0), compass="0,1")
    assert not actor.act(Observation(np.array([np.nan, 1]), np.zeros(2))).any()


@pytest.mark.parametrize(
    ("robot", "pattern", "options", "cause"),
    [
        ("differential", "gaits", {}, "four hip motors"),
        ("mecanum", "markov", {}, "knees must name"),
        ("differential", "heading", {}, "compass must name"),
        ("quadruped", "gaits", {"settings": {"gait": "fly"}}, "unknown gait"),
        ("quadruped", "S", {"sensors": ["lidar"]}, "sensors are"),
        ("bounding", "heading", {"settings": {"least": 0.95}}, "most must be"),
    ],
)
def test_what_does_not_fit_is_refused(robot, pattern, options, cause):
    with pytest.raises(InputError, match=cause):
        simulate(robot, pattern, 5, **options)

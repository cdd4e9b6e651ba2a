import numpy as np
import pytest

from sm_bootstrap import SE2, InputError, Strategy, load_log, simulate
from sm_bootstrap.groups import SUBGROUPS
from sm_bootstrap.sim.robots import make_robot
from sm_bootstrap.sim.simulator import Simulator
from sm_bootstrap.sim.world import Box, World, published_world, wall

ROOM = World(boxes=[Box((6, 0, 0), (2, 2, 2))], lights=[(8, 0, 0), (3, 4, 0), (-5, 0, 0)])


class Forward(Strategy):
    def __init__(self, body, rng, until=3):
        super().__init__(body, rng)
        self.until = until

    def act(self, observation):
        self.until -= 1
        return None if self.until < 0 else np.ones(self.body.inputs)


def test_the_sensors_read_their_published_values():
    light, temperature, proximity, reach = Simulator("SE2", world=ROOM).sense()
    # The first light is hidden by the box and the third is behind the robot.
    assert light == pytest.approx(0.6 / 1.5)
    assert temperature == pytest.approx(0.5)
    assert proximity == pytest.approx(np.exp(-2 * 4.5))
    assert reach == pytest.approx(5 / 20)


def test_temperature_is_smooth_and_differs_between_worlds():
    line = np.linspace([-9, -7, 1], [9, 8, 3], 2000)
    first, second = (published_world(seed).temperature(line) for seed in (0, 1))
    assert np.abs(np.diff(first, 2)).max() < 1e-4
    assert np.abs(first - second).max() > 0.2


def test_rays_and_clearance_see_a_slanted_wall():
    world = World(boxes=[wall((0, 4), (4, 0), thickness=0.2)])
    diagonal = np.sqrt([0.5, 0.5])
    np.testing.assert_allclose(world.cast([0, 0], [diagonal, [-1, 0]]), [8**0.5 - 0.1, 10])
    np.testing.assert_allclose(world.clearance([[0, 0], [2, 2]]), [8**0.5 - 0.6, -0.6])


def test_a_step_stops_at_the_first_obstacle_even_if_it_would_end_beyond_it():
    simulator = Simulator("SE2", world=ROOM)
    assert simulator.move([9, 0, 0]) == pytest.approx(0.5)
    assert simulator.move([1, 0, 0]) == pytest.approx(0, abs=1e-7)
    assert simulator.move([0, 0.5, 0]) == simulator.move([0, 0, 7]) == 1


def test_an_arc_stops_where_it_first_touches():
    simulator = Simulator("SE2", world=World(size=(3, 20, 20)))
    # A circle of radius 2 reaches x = 1 after a twelfth of a turn.
    assert simulator.move([4 * np.pi, 0, 2 * np.pi]) == pytest.approx(1 / 12)


@pytest.mark.parametrize("robot", ["omnidirectional", "se2_holonomic_1:4", "se3_holonomic:1", "R3"])
def test_without_noise_the_chain_folds_onto_the_true_path(robot):
    run = simulate(robot, "S", seed=1)
    chain = run.chain
    np.testing.assert_allclose(run.group.fold(chain.steps @ run.matrix.T), run.poses, atol=1e-9)
    clearance = run.world.clearance(run.group.position(run.poses))
    assert clearance.min() > -1e-8
    assert clearance[chain.blocked].max() < 1e-6
    np.testing.assert_allclose(np.linalg.norm(chain.scheduled[1:], axis=1), 1.5)
    assert 0 <= chain.samples.min() < chain.samples.max() <= 1


@pytest.mark.parametrize("pattern", ["R", "RA"])
def test_returning_patterns_come_home_after_every_walk(pattern):
    run = simulate("SE2", pattern)
    assert len(run.chain) == 2001
    assert run.chain.blocked.any()
    np.testing.assert_allclose(run.poses[::100], [SE2.identity] * 21, atol=1e-8)
    assert (np.count_nonzero(run.chain.scheduled, axis=1).max() == 1) == (pattern == "RA")


@pytest.mark.parametrize("pieces", [1, 8])
def test_drift_does_not_depend_on_how_a_control_is_divided(pieces):
    simulator, ends = Simulator("R2", actuator_noise=0.1, world=World(size=(1e4,) * 3)), []
    for _ in range(1000):
        ends.append(simulator.pose[:2])
        for _ in range(pieces):
            simulator.move([4 / pieces, 0])
    np.testing.assert_allclose(np.diff(ends, axis=0).std(axis=0), 0.2, rtol=0.08)


def test_a_seed_repeats_and_batched_sensing_equals_stepping():
    run = simulate(steps=50, noise=0.1, seed=4)
    simulator = Simulator(actuator_noise=0.1, sensor_noise=0.1, seed=4)
    samples = [simulator.sense()]
    for control in run.chain.scheduled[1:]:
        simulator.move(control)
        samples.append(simulator.sense())
    np.testing.assert_allclose(samples, run.chain.samples, atol=1e-12)
    assert not np.allclose(simulate(steps=50, noise=0.1, seed=5).chain.samples, samples)


def test_the_drives_turn_and_travel_as_their_geometry_says(formats):
    np.testing.assert_allclose(make_robot("mecanum").matrix @ [1, 1, 1, 1], [0.5, 0, 0])
    np.testing.assert_allclose(make_robot("mecanum").matrix @ [-1, 1, 1, -1], [0, 0.5, 0])
    omni = make_robot("omnidirectional").matrix
    np.testing.assert_allclose(omni @ [1, 1, 1], [0, 0, 0.5 / 0.45], atol=1e-12)
    robot = make_robot(formats / "robot-v1.yaml")
    np.testing.assert_allclose(robot.matrix, [[0.15, 0.15], [0, 0], [-0.5, 0.5]])
    for name, (group, axes) in SUBGROUPS.items():
        assert make_robot(name).matrix.shape == (group.dimension, len(axes))


def test_a_user_strategy_is_loaded_by_name_and_may_stop():
    run = simulate(pattern=f"{__name__}:Forward", settings={"until": 5})
    np.testing.assert_allclose(run.poses[-1], [2.5, 0, 1, 0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"robot": "tank"}, "unknown robot"),
        ({"robot": "se3_holonomic:15"}, "se3_holonomic:14"),
        ({"robot": np.eye(4)}, "3 rows"),
        ({"pattern": "pathlib:Path"}, "not a subclass"),
        ({"pattern": "pathlib:Zigzag"}, "pathlib has no Zigzag"),
        ({"pattern": "zigzag.py:Zigzag"}, "without .py.*PYTHONPATH"),
        ({"robot": "tank.yaml"}, "tank.yaml: No such file"),
        ({"pattern": "zigzag"}, "unknown strategy"),
        ({"settings": {"speed": 1}}, "speed"),
        ({"settings": {"vary": "much"}}, "vary must be a finite number"),
        ({"pattern": "R", "settings": {"walk": 2.5}}, "walk must be a whole number"),
        ({"noise": np.nan}, "noise"),
        ({"step": 0}, "step"),
        ({"step": 1e9}, "less than"),
        ({"steps": 10**9}, "steps"),
        ({"seed": -1}, "seed"),
        ({"sensors": ["smell"]}, "unknown sensor"),
        ({"world": ROOM, "start": [6, 0, 1, 0]}, "inside an obstacle"),
    ],
)
def test_bad_settings_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**options)


def test_the_command_writes_the_chain_that_python_gives(cli):
    result = cli("simulate", "-o", "a.csv", "--robot", "mecanum", "--noise", 0.1, "--steps", 30)
    assert result.returncode == 0
    read, made = load_log("a.csv"), simulate("mecanum", steps=30, noise=0.1).chain
    assert read.input_names == made.input_names
    np.testing.assert_array_equal(read.samples, made.samples)
    np.testing.assert_array_equal(read.inputs, made.inputs)


@pytest.mark.parametrize(
    ("text", "cause"), [("track: 1", "a matrix, or a drive"), ("drive: Mecanum", "not 'Mecanum'")]
)
def test_a_robot_file_says_what_it_lacks(tmp_path, text, cause):
    (tmp_path / "robot.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        make_robot(tmp_path / "robot.yaml")


def test_the_command_does_not_write_over_its_robot(cli, tmp_path):
    (tmp_path / "robot.yaml").write_text("drive: mecanum")
    result = cli("simulate", "-o", "robot.yaml", "--robot", "./robot.yaml")
    assert result.returncode == 2 and "being read" in result.stderr
    assert (tmp_path / "robot.yaml").read_text() == "drive: mecanum"


def test_sensors_may_be_listed_with_commas(cli):
    cli("simulate", "-o", "a.csv", "--sensor", "light,range", "--steps", 3)
    assert load_log("a.csv").channel_names == ("s_light", "s_range")

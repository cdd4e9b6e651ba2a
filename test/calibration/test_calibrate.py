from dataclasses import replace

import numpy as np
import pytest

from sm_bootstrap import SE2, Chain, InputError, calibrate, simulate
from sm_bootstrap.bootstrap.actuator import Steering
from sm_bootstrap.bootstrap.compare import aligned_error, turn_error
from sm_bootstrap.calibration.landscape import landscape
from sm_bootstrap.errors import Cancelled
from sm_bootstrap.experiments.benchmarks.accuracy import random_matrix
from sm_bootstrap.experiments.benchmarks.coverage import DECOYS, decoy
from sm_bootstrap.sim.robots import differential
from sm_bootstrap.sim.simulator import Simulator

WHEELS = np.array([[0.25, 0.25], [0, 0], [-0.625, 0.625]])


def driven(controls, robot=WHEELS, seed=0):
    """The chain of a robot in the published world that is sent these controls."""
    simulator = Simulator(robot, seed=seed)
    controls = np.vstack([0 * controls[:1], controls])
    steps = [(simulator.move(control) * control, simulator.sense()) for control in controls]
    inputs, samples = map(np.array, zip(*steps, strict=True))
    names = tuple(f"u_{k}" for k in range(inputs.shape[1]))
    return Chain(inputs, samples, names, simulator.channels, np.arange(len(inputs)) / 10)


def tracked(twists, inputs, names, **more):
    """The chain of a robot whose sensor is a pose tracker in a frame and units of its own."""
    twists = twists + np.random.default_rng(1).normal(0, 0.01 * np.abs(twists).mean(), twists.shape)
    poses = SE2.compose(SE2.exp([3, 1, 0.7]), SE2.fold(twists))
    samples = poses * [100, 100, 2, 3] + np.random.default_rng(0).normal(0, 1e-4, poses.shape)
    return Chain(inputs, samples, names, tuple("abcd"), np.arange(len(inputs)) / 10, **more)


def waves(rows, *periods):
    return np.sin(2 * np.pi * np.arange(rows)[:, None] / periods)


@pytest.fixture(scope="module")
def walk():
    return simulate("differential", "S", 600, seed=4)


@pytest.fixture(scope="module")
def model(walk):
    return calibrate(walk.chain)


def test_a_differential_drive_comes_out_in_the_convention(walk, model):
    assert (model.group, model.verdict, model.reasons) == ("SE2", "determined", ())
    half = np.sqrt(0.5)
    assert model.matrix == pytest.approx(np.array([[half, half], [0, 0], walk.matrix[2]]), abs=3e-3)
    assert 0 < model.matrix_std[2].max() < 3e-3
    assert (model.scale, model.mirror) == ("assumed", "assumed")


def test_the_landscape_is_lowest_at_the_answer(walk, model):
    drawn = landscape(walk.chain, model)
    row, column = np.unravel_index(drawn.conflict.argmin(), drawn.conflict.shape)
    assert (drawn.x[column], drawn.y[row]) == pytest.approx(drawn.found)


@pytest.mark.parametrize("robot", ["omnidirectional", "mecanum"])
def test_other_robots(robot):
    run = simulate(robot, "S", seed=5)
    model = calibrate(run.chain)
    assert (model.group, model.verdict) == ("SE2", "determined")
    assert aligned_error(model.matrix, run.matrix) < 0.01


@pytest.mark.parametrize("robot", ["R2", "R3", "SO3", "SE3", "se3_nonholonomic:3"])
def test_the_group_is_found(robot):
    run = simulate(robot, "S", seed=6)
    model = calibrate(run.chain)
    assert model.group == robot[:3].upper()
    assert aligned_error(model.matrix, run.matrix) < 0.05


@pytest.mark.parametrize(
    "setting",
    [{"robot": differential(0.033, 0.29)}, {"sensors": ["ring"], "step": 0.4}],
    ids=["slight tilt", "screw"],
)
def test_a_planar_robot_is_not_lifted_out_of_the_plane(setting):
    run = simulate(**setting, seed=0)
    model = calibrate(run.chain)
    assert (model.group, model.verdict) == ("SE2", "determined")
    assert turn_error(model.matrix, run.matrix) < 0.03


def test_a_lift_is_noticed_although_the_plane_folds_convincingly():
    mixed = np.eye(6)[:, [0, 2, 5]] @ random_matrix(3, np.random.default_rng(2))
    assert calibrate(simulate(mixed, seed=2).chain).group == "SE3"


def test_a_short_babble_that_leans_backwards_keeps_its_front():
    run = simulate("differential", "S", 60, 1, seed=2, sensors=["lidar"], noise=0.01)
    model = calibrate(run.chain)
    assert model.verdict == "determined" and (model.matrix[0] > 0).all()


def test_steps_of_one_size_do_not_trap_the_search_on_a_lattice():
    run = simulate("differential", "SA", seed=0)
    model = calibrate(replace(run.chain, blocked=None, scheduled=None))
    assert model.group == "SE2" and turn_error(model.matrix, run.matrix) < 0.005


def test_logs_from_different_worlds_calibrate_together():
    runs = [simulate("differential", "S", 250, seed=seed) for seed in (7, 8, 9)]
    model = calibrate([run.chain for run in runs])
    assert model.verdict == "determined" and turn_error(model.matrix, runs[0].matrix) < 0.01


def test_constant_noisy_and_counting_channels_do_not_mislead(walk):
    rows = np.arange(len(walk.chain))
    noise = np.random.default_rng(0).normal(size=len(rows))
    samples = np.c_[walk.chain.samples, 0 * rows, noise, rows, rows % 97, rows + 5 * noise]
    names = (*walk.chain.channel_names, *"abcde")
    model = calibrate(replace(walk.chain, samples=samples, channel_names=names))
    assert model.verdict == "determined" and turn_error(model.matrix, walk.matrix) < 0.005


def test_channels_may_take_turns(walk):
    turn = np.arange(len(walk.chain))[:, None] % 2 == np.arange(4) % 2
    model = calibrate(replace(walk.chain, samples=np.where(turn, walk.chain.samples, np.nan)))
    assert model.verdict == "determined" and turn_error(model.matrix, walk.matrix) < 0.01


def test_a_lag_is_found():
    controls = np.repeat(np.random.default_rng(1).normal(0, 0.2, (350, 2)), 8, axis=0)
    model = calibrate(driven(controls).delayed(-0.3))
    assert model.lag == pytest.approx(0.3, abs=0.04)
    assert model.verdict == "determined" and turn_error(model.matrix, WHEELS) < 0.01


def test_a_twist_keeps_its_own_frame(walk):
    inputs = walk.chain.inputs @ walk.matrix[[0, 2]].T * [1, 1 / 1.1]
    chain = replace(walk.chain, inputs=inputs, scheduled=None, input_names=("v", "w"))
    model = calibrate(replace(chain, input_axes={"v": "vx", "w": "wz"}))
    assert model.matrix == pytest.approx(np.array([[1, 0], [0, 0], [0, 1.1]]), abs=5e-3)
    assert (model.scale, model.mirror) == ("input", "input")


def test_wheels_that_always_turn_together_need_not_slip(walk):
    doubled = np.tile(walk.chain.inputs, 2)
    model = calibrate(
        replace(walk.chain, inputs=doubled, scheduled=None, input_names=tuple("abcd"))
    )
    assert model.verdict == "determined" and model.known.shape == (2, 4)
    assert turn_error(model.matrix, np.tile(walk.matrix, 2) / 2) < 0.005


def test_an_input_that_never_moved_is_named(walk):
    inputs = np.c_[walk.chain.inputs, np.zeros(len(walk.chain))]
    model = calibrate(
        replace(walk.chain, inputs=inputs, scheduled=None, input_names=("a", "b", "c"))
    )
    assert model.verdict == "partial" and model.reasons[0].startswith("c never moved")
    assert model.known @ [0, 0, 1] == pytest.approx([0, 0])


def test_straight_driving_names_the_turns_that_are_missing():
    model = calibrate(driven(0.1 * np.tile(waves(600, 170), 2)))
    assert model.verdict != "determined" and "Turn left and right" in model.reasons[0]


@pytest.mark.parametrize("steps", [12, 300])
def test_a_robot_on_a_rail_is_not_told_to_steer(steps):
    reasons = " ".join(calibrate(simulate("R", steps=steps).chain).reasons)
    assert "one input (u_motor0)" in reasons
    assert "Turn left" not in reasons and "figures of eight" not in reasons


def test_a_tracker_needs_no_revisits():
    inputs = 0.1 + waves(900, 130, 210) * 0.04
    model = calibrate(tracked(inputs @ WHEELS.T, inputs, ("left", "right")))
    assert model.verdict == "determined" and turn_error(model.matrix, WHEELS) < 2e-3


@pytest.fixture(scope="module")
def tour():
    inputs = 0.1 + waves(900, 130, 610) * 0.06
    return tracked(inputs @ WHEELS.T, inputs, ("left", "right"))


@pytest.mark.parametrize("speed", [0.5, 2])
def test_a_quaternion_or_a_polariser_is_not_taken_for_a_compass(tour, speed):
    angle = speed * np.unwrap(np.arctan2(tour.samples[:, 3] / 3, tour.samples[:, 2] / 2))
    model = calibrate(
        replace(tour, samples=np.c_[tour.samples[:, :2], np.cos(angle), np.sin(angle)])
    )
    assert model.verdict == "determined" and turn_error(model.matrix, WHEELS) < 0.005


def test_an_ellipse_alone_may_go_round_any_number_of_times_a_turn(tour):
    model = calibrate(tour.with_channels("cd"))
    assert model.verdict != "determined" and turn_error(model.matrix, WHEELS) < 0.005


def test_so_may_an_orientation(tour):
    cos, sin = tour.samples[:, 2:].T
    columns = np.c_[cos, sin, -sin, cos] + np.random.default_rng(1).normal(0, 1e-4, (len(cos), 4))
    model = calibrate(replace(tour, samples=columns))
    assert model.verdict != "determined" and model.matrix_std[2, 0] > 0.3 * abs(WHEELS[2, 0])


def test_logs_of_different_robots_are_not_determined(tour):
    assert calibrate([tour, replace(tour, inputs=1.2 * tour.inputs)]).verdict != "determined"


def test_a_slow_sensor_may_be_copied_into_the_rows_between(tour):
    model = calibrate(replace(tour, samples=np.repeat(tour.samples[::5], 5, axis=0)))
    assert model.verdict == "determined" and turn_error(model.matrix, WHEELS) < 0.005


def test_sensors_may_start_late():
    run = simulate("differential", "S", seed=4)
    samples = np.where(np.arange(1001)[:, None] < 450, np.nan, run.chain.samples)
    assert turn_error(calibrate(replace(run.chain, samples=samples)).matrix, run.matrix) < 0.005


def test_a_path_in_place_of_a_log_is_refused():
    with pytest.raises(InputError, match="load_log"):
        calibrate("walk.csv")


@pytest.mark.parametrize(("kind", "reach"), [("steered wheel", 1.3), ("fixed axle", 0.7)])
def test_the_gain_and_offset_of_a_steered_wheel(kind, reach):
    level = 1000 * waves(1500, 310, 170).mean(axis=1)
    traction = 0.02 + 0.01 * waves(1500, 90)
    truth = Steering("wheel", kind, reach / 1000, 0.05)
    twists = truth.expand(traction, level) @ np.array([[1, 0], [0, 0], [0, 2.0]]).T
    model = calibrate(tracked(twists, traction, ("u",), steering=level, steering_name="wheel"))
    assert (model.verdict, model.steering.driven) == ("determined", kind)
    assert model.steering.gain == pytest.approx(truth.gain, rel=0.05)
    assert model.steering.offset == pytest.approx(0.05, abs=0.01)
    assert abs(model.matrix[2, 1]) == pytest.approx(2, rel=0.06)


def test_slight_steering_determines_the_turns_but_not_the_wheelbase():
    level, traction = 0.2 * waves(1500, 310, 170).mean(axis=1), 0.03 + 0.01 * waves(1500, 90)
    motion = Steering("wheel", "fixed axle", 1.0, 0.0).expand(traction, level)
    slips = np.random.default_rng(0).normal(1, 0.05, (1500, 3))
    twists = motion @ np.array([[1, 0], [0, 0], [0, 4.0]]).T * slips
    model = calibrate(tracked(twists, traction, ("u",), steering=level, steering_name="wheel"))
    assert model.verdict == "determined"
    assert abs(model.matrix[2, 1] * model.steering.gain) == pytest.approx(4, rel=0.02)
    assert model.matrix_std[2, 1] > 0.05 * abs(model.matrix[2, 1])


@pytest.mark.parametrize("kind", DECOYS)
def test_decoys_are_never_determined(kind):
    model = calibrate(decoy(kind, 0, 400))
    assert model.verdict == "undetermined" and "loops" in model.reasons[-1]


@pytest.mark.parametrize("seed", [7100, 7140])
def test_channels_along_one_retraced_curve_do_not_pass_for_a_tracker(seed):
    assert calibrate(decoy("retraced", seed)).verdict == "undetermined"


@pytest.mark.parametrize("seed", [1020, 1080])
def test_clocks_do_not_pass_for_a_robot_that_never_turns(seed):
    assert calibrate(decoy("clock", seed)).verdict == "undetermined"


@pytest.mark.parametrize("rows", [1, 2, 9, 25])
def test_a_short_log_says_so(walk, rows):
    model = calibrate(walk.chain.between(0, rows))
    assert model.verdict == "undetermined" and "loops" in model.reasons[-1]
    assert np.isfinite(model.matrix_std).all()


def test_dead_motors_and_dead_sensors_are_named(walk):
    chain = replace(walk.chain, blocked=None, scheduled=None)
    assert "never moved" in calibrate(replace(chain, inputs=0 * chain.inputs)).reasons[-1]
    assert "No channel" in calibrate(replace(chain, samples=0 * chain.samples)).reasons[-1]


def test_an_unknown_group_is_refused(walk):
    with pytest.raises(InputError, match="choose from auto, SE2, SE3"):
        calibrate(walk.chain, "SE4")


def test_progress_can_cancel(walk):
    def progress(stage, done):
        if done > 0.1:
            raise Cancelled

    with pytest.raises(Cancelled):
        calibrate(walk.chain, progress=progress)


def test_a_floor_is_not_taken_for_a_large_sphere():
    pytest.importorskip("mujoco")
    from sm_bootstrap.experiments.benchmarks.physics import _trial

    found = _trial("lidar", 1003)
    assert found["verdict"] == "determined" and found["turn_error"] < 0.01

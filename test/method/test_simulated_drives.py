import json

import numpy as np
import pytest
from click.testing import CliRunner

from sm_bootstrap import SE2, InputError, calibrate, load_log, simulate
from sm_bootstrap.bootstrap.drives import recognise
from sm_bootstrap.cli.simulate import command
from sm_bootstrap.sim.nuisances import disturb
from sm_bootstrap.sim.robots import make_robot
from sm_bootstrap.sim.simulator import Simulator


@pytest.fixture
def robot(tmp_path):
    def read(text):
        (tmp_path / "robot.yaml").write_text(text)
        return make_robot(tmp_path / "robot.yaml")

    return read


def travel(simulator, controls):
    return [(simulator.move(control), simulator.pose[0])[1] for control in controls]


@pytest.mark.parametrize(
    ("motors", "expected"),
    [
        ("delay: 1.25", [0, 0.75, 1.75, 2]),
        ("time_constant: 0.5", np.cumsum([0.567668, 0.941490, 0.424414, 0.057438])),
        ("acceleration_limit: 0.5", [0.25, 1, 1.75, 2]),
        ("deadband: 0.25", [0.75, 1.5, 1.5, 1.5]),
        ("saturation: [0.5]", [0.5, 1, 1, 1]),
    ],
)
def test_the_motors_response_to_two_seconds_of_driving(robot, motors, expected):
    simulator = Simulator(robot(f"matrix: [[1], [0], [0]]\nmotors: {{{motors}}}"))
    assert travel(simulator, [[1], [1], [0], [0]]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "text",
    ["motors: 3", "motors: {lag: 1}", "motors: {delay: -1}", "motors: {deadband: [1, 2, 3]}"],
)
def test_bad_motors_are_refused(robot, text):
    with pytest.raises(InputError):
        robot(f"drive: differential\n{text}")


def test_a_car_drives_the_circle_of_its_steering_angle(robot):
    car = Simulator(robot("{drive: ackermann, steering_gain: -2, steering_offset: 0.1}"))
    car.move([2, -0.2])
    assert SE2.log(car.pose) == pytest.approx([1, 0, np.tan(0.5)])


@pytest.mark.parametrize("name", ["ackermann", "tricycle", "swerve"])
def test_a_steered_robot_retraces_its_walk(name):
    run = simulate(name, "R", 20, settings={"walk": 10})
    assert np.abs(run.poses[10] - run.poses[0]).max() > 0.05
    assert run.poses[-1] == pytest.approx(run.poses[0], abs=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        "{drive: ackermann, steering_gain: 0.9, steering_offset: 0.05}",
        "{drive: tricycle, steering_gain: 0.9, steering_offset: 0.05}",
        "{drive: swerve, steering_offset: [0.05, 0, -0.1, 0]}",
        "{drive: skid_steer, motors: {delay: 0.3}}",
    ],
)
def test_simulated_drives_are_calibrated_and_named(robot, tmp_path, text):
    truth, log = robot(text), tmp_path / "log.csv"
    options = [
        "--sensor=lidar",
        "--steps=150",
        "--step=1",
        "--actuator-noise=0.005",
        "--json",
        "--robot",
    ]
    result = CliRunner().invoke(command, [*options, str(tmp_path / "robot.yaml"), "-o", str(log)])
    model = calibrate(load_log(log))
    drive, name = recognise(model), text.split()[1].strip(",")
    assert (model.verdict, list(model.inputs)) == (
        "determined",
        json.loads(result.stdout)["inputs"],
    )
    assert ("skid_steer" if drive.skids else drive.kind) == name
    assert drive.travel == pytest.approx(0.5, rel=0.01)
    assert model.lag == pytest.approx(truth.motors.delay, abs=0.05)
    if name == "swerve":
        assert [joint.zero for joint in drive.joints] == pytest.approx([-0.05, 0, 0.1, 0], abs=0.01)
    elif truth.steering:
        assert drive.effective_wheelbase == pytest.approx(1 / 0.9, rel=0.01)
        assert drive.joints[0].zero == pytest.approx(-0.05 / 0.9, abs=0.003)


def test_a_disguised_sensor_is_no_longer_declared(tmp_path):
    CliRunner().invoke(command, ["--sensor=lidar", "--steps=3", f"--output={tmp_path}/log.csv"])
    chain = load_log(tmp_path / "log.csv")
    assert chain.sensors and not disturb(chain, ["bias"]).sensors

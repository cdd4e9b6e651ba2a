import sys

import numpy as np
import pytest

from sm_bootstrap.errors import InputError
from sm_bootstrap.experiments.rolling import Roll, roll, roll_at_random
from sm_bootstrap.groups import SE2
from sm_bootstrap.sim.physics.sphere import GROUNDS, Sphere
from sm_bootstrap.sim.physics.wheeled import Wheeled
from sm_bootstrap.sim.simulate import simulate


@pytest.fixture
def mujoco():
    pytest.importorskip("mujoco")


def test_a_missing_mujoco_is_one_line(monkeypatch, cli):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    result = cli("simulate", "-o", "log.csv", "--robot", "sphere")
    assert result.returncode == 2
    assert "sm-bootstrap[physics]" in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.usefixtures("mujoco")
class TestSphere:
    def test_the_masses_go_where_they_are_sent(self):
        sphere = Sphere(sensors=["axes", "sliders"])
        sphere.period, samples = 0.1, []
        for _ in range(300):
            sphere.move([0.05, -0.3, 0])
            samples.append(sphere.sense())
        axes, sliders = np.hsplit(np.array(samples), 2)
        assert np.linalg.norm(axes, axis=1) == pytest.approx(1)
        assert sliders[100:].mean(axis=0) == pytest.approx([0.25, -0.5, 0], abs=0.03)
        assert sphere.executed == pytest.approx([0.05, -0.1, 0])

    def test_it_swings_in_a_basin_at_the_period_of_a_rolling_ball(self):
        sphere = Sphere("basin", start=[2, 0, 0, 0, 0, 0, 1])
        track = np.array([(sphere.move(np.zeros(3)), sphere.pose[0])[1] for _ in range(1000)])
        inertia = 0.4 * (0.3 + 3 / 49) / 3.3
        half_period = np.pi * np.sqrt((1 + inertia) / (9.81 * GROUNDS["basin"][0]))
        # The masses sag on their servos, which stiffens the swing a little and damps it.
        assert track.argmin() * sphere.period == pytest.approx(half_period, rel=0.15)

    def test_without_learning_it_settles_on_a_circle_and_with_it_does_not(self):
        fixed = roll("basin", 200, 1, 0, 0).last(30).radii
        learning = roll("basin", 60, 1, 0.3, 0.3).last(30).radii
        assert fixed.mean() > 1 and fixed.std() < 0.05 * fixed.mean()
        assert learning.std() > 0.1 * learning.mean()

    def test_without_learning_it_rolls_steadily_along_the_pipe(self):
        settled = roll("pipe", 80, 1, 0, 0).last(40)
        assert settled.periodicity > 0.9
        assert abs(settled.velocities[:, 1].mean()) > 0.8

    def test_random_commands_have_the_same_amplitude_and_no_cycle(self):
        controls = np.random.default_rng(0).uniform(0, 0.01, (3000, 3))
        random = roll_at_random(Roll(controls, controls, controls), 0.1, 0)
        assert np.square(random.controls).mean() == pytest.approx(np.square(controls).mean(), 0.1)
        assert random.periodicity < 0.3

    def test_reset_repeats_the_run(self):
        run = simulate("sphere:ellipse", "sox", 200, noise=0.01)
        run.simulator.reset()
        for control in run.chain.scheduled[1:]:
            run.simulator.move(control)
        assert run.simulator.pose == pytest.approx(run.poses[-1])
        assert run.chain.times[-1] == pytest.approx(2)

    @pytest.mark.parametrize("options", [{"ground": "moon"}, {"sensors": ["light"]}])
    def test_bad_options_are_refused(self, options):
        with pytest.raises(InputError):
            Sphere(**options)


@pytest.mark.usefixtures("mujoco")
class TestWheeled:
    def test_its_motion_is_near_a_matrix_but_is_not_one(self):
        run = simulate("wheeled", "S", 200)
        twists = SE2.log(SE2.between(run.poses[:-1], run.poses[1:]))
        fitted = np.linalg.lstsq(run.chain.inputs[1:], twists, rcond=None)[0].T
        assert 0.85 < fitted[2, 0] / run.matrix[2, 0] < 0.99
        assert fitted[0] == pytest.approx(run.matrix[0], rel=0.05)
        slip = np.std(twists[:, 2] - run.chain.inputs[1:] @ fitted[2]) / np.std(twists[:, 2])
        assert 0.005 < slip < 0.1

    def test_it_coasts_and_its_encoders_count_that(self):
        base = Wheeled()
        base.move([5, 5])
        assert base.executed[0] < 4.9
        base.move([0, 0])
        assert base.executed[0] > 0.1

    def test_small_periods_add_up_to_the_same_motion(self):
        whole, pieces = Wheeled(), Wheeled()
        whole.move([1, 3])
        pieces.period = 1 / 30
        for _ in range(30):
            pieces.move([1 / 30, 3 / 30])
        assert pieces.pose == pytest.approx(whole.pose, abs=1e-6)

    def test_it_stops_before_a_wall_and_can_back_away(self):
        base = Wheeled(start=[8, 0, 1, 0])
        assert [base.move([3, 3]) < 1 for _ in range(4)] == [False, True, True, True]
        assert -0.05 < base.world.clearance(base.pose[:2]) < 0.15
        assert base.move([-3, -3]) == 1 and base.pose[0] < 9

    @pytest.mark.parametrize("control", [[1.0], [np.nan, 0]])
    def test_a_bad_control_is_refused(self, control):
        with pytest.raises(InputError, match="2 finite numbers"):
            Wheeled().move(control)

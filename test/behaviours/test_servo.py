import numpy as np
import pytest

from sm_bootstrap.agents.learner import Learner
from sm_bootstrap.agents.strategy import Body, Observation
from sm_bootstrap.errors import InputError
from sm_bootstrap.experiments.behaviour_trials import servo_misses
from sm_bootstrap.experiments.floor_plans import room, scrambled_run
from sm_bootstrap.sim.nuisances import invertible
from sm_bootstrap.sim.simulate import simulate

ROOM = room(np.random.default_rng(0)).world


@pytest.mark.parametrize("drive", ["omnidirectional", "differential", "mecanum"])
def test_it_returns_to_within_a_tenth_of_a_step(drive):
    misses = servo_misses(scrambled_run("servo", ROOM, 0, 2000, drive))
    assert len(misses) >= 8
    assert np.mean(misses < 0.1) >= 0.9


def test_it_servos_on_a_camera():
    run = simulate("omnidirectional", "servo", 2000, 0.3, sensors=["camera"], noise=0.005)
    assert np.median(servo_misses(run)) < 0.1


def test_mixing_the_channels_leaves_the_commands_unchanged():
    mixing = invertible(29, np.random.default_rng(1)) * np.geomspace(0.01, 100, 29)
    plain, mixed = (scrambled_run("servo", ROOM, 1, 2000, mixing=m).chain for m in (None, mixing))
    assert not np.allclose(plain.samples, mixed.samples)
    assert mixed.scheduled == pytest.approx(plain.scheduled, abs=1e-8)


@pytest.mark.parametrize("sensors", [[], ["temperature"]])
def test_channels_that_say_nothing_are_refused(sensors):
    with pytest.raises(InputError, match="cannot servo"):
        simulate(pattern="servo", step=0.01, sensors=sensors, sensor_noise=1.0)


def test_a_learner_sees_only_finite_samples():
    class Idle(Learner):
        def plan(self):
            yield from ()

    learner = Idle(Body(1, 3, 1.0), np.random.default_rng(0))
    samples = [1, 5, np.inf], [3, 4, np.inf], [2, np.nan, 1], [np.inf, -np.inf, np.nan]
    seen = []
    for sample in samples:
        assert learner.act(Observation(np.array(sample), np.zeros(1))) is None
        seen.append(learner.seen.sample.tolist())
    assert seen == [[1, 5, 5], [3, 4, 5], [2, 4, 1], [3, 4, 1]]

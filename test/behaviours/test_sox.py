import numpy as np
import pytest

from sm_bootstrap.agents.sox import Sox
from sm_bootstrap.agents.strategy import Body, Observation
from sm_bootstrap.errors import InputError
from sm_bootstrap.experiments.time_loop import gradient_error


def run(sox, samples):
    return np.array([sox.act(Observation(x, np.zeros(sox.body.inputs))) for x in samples])


def make(inputs=3, channels=3, **settings):
    return Sox(Body(inputs, channels, 0.5), np.random.default_rng(0), **settings)


@pytest.mark.parametrize("shape", [(3, 3), (2, 5), (4, 2)])
@pytest.mark.parametrize("seed", range(3))
def test_the_update_descends_the_time_loop_error(seed, shape):
    assert gradient_error(np.random.default_rng(seed), *shape) < 1e-6


def test_the_gradient_check_notices_a_wrong_rule():
    assert gradient_error(np.random.default_rng(0), sense=0.9) > 1e-3


def test_rates_can_be_changed_while_it_runs():
    samples = np.random.default_rng(1).uniform(-1, 1, (30, 3))
    sox = make(model_rate=0, controller_rate=0)
    assert np.allclose(run(sox, samples), np.tanh(samples) * 0.5 / 3**0.5)
    sox.model_rate = 0.1
    run(sox, samples)
    assert not np.allclose(sox.A, np.eye(3))
    assert np.array_equal(sox.C, np.eye(3))
    sox.controller_rate = 0.1
    run(sox, samples)
    assert not np.allclose(sox.C, np.eye(3))


@pytest.mark.parametrize("rate", [-0.1, float("nan"), float("inf"), "fast", True])
def test_a_bad_rate_is_refused_and_changes_nothing(rate):
    sox = make()
    with pytest.raises(InputError, match="controller_rate"):
        sox.controller_rate = rate
    assert sox.controller_rate == 0.1


def test_the_model_learns_a_linear_body():
    rng = np.random.default_rng(2)
    sox, x = make(2, 2, controller_rate=0), np.zeros(2)
    response = np.array([[0.3, -0.5], [0.4, 0.2]])
    errors = []
    for _ in range(1500):
        y = sox.act(Observation(x, np.zeros(2))) * 2**0.5 / 0.5
        predicted = sox.A @ y + sox.S @ x + sox.b
        errors.append(np.linalg.norm(predicted - response @ y))
        x = response @ y + rng.uniform(-0.2, 0.2, 2)
    assert np.mean(errors[-100:]) < 0.4 * np.mean(errors[:10])


@pytest.mark.parametrize("logarithmic", [False, True])
def test_commands_stay_within_a_step_on_a_wide_sensor_with_gaps(logarithmic):
    rng = np.random.default_rng(3)
    samples = rng.uniform(0, 3000, (60, 720))
    samples[rng.random(samples.shape) < 0.1] = np.inf
    samples[rng.random(samples.shape) < 0.1] = np.nan
    sox = make(2, 720, controller_rate=10, creativity=0.5, harmony=0.1, logarithmic=logarithmic)
    assert np.linalg.norm(run(sox, samples), axis=1).max() <= 0.5 + 1e-12

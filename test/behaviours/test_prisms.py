"""The arm that learns to reach, and adapts to prisms."""

import numpy as np
import pytest

from sm_bootstrap import simulate
from sm_bootstrap.agents.online_process import OnlineProcess
from sm_bootstrap.experiments.prisms import PRISM, TESTED, experiment


@pytest.fixture(scope="module")
def found():
    """The published effects are means over repeats."""
    repeats = [experiment(seed) for seed in range(3)]
    return {
        feedback: {key: np.mean([each[feedback][key] for each in repeats], axis=0) for key in own}
        for feedback, own in repeats[0].items()
    }


def test_examples_added_one_by_one_count_like_those_given_at_once():
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-1, 1, (60, 2))
    outputs = np.sin(3 * inputs[:, :1]) + 0.02 * rng.normal(size=(60, 1))
    process = OnlineProcess(inputs[:30], outputs[:30], np.array([10.0]))
    for example in zip(inputs[30:], outputs[30:], strict=True):
        process.add(*example)
    online = process(np.array([0.3, 0]))
    process.rescale(process.lengths)
    assert process(np.array([0.3, 0])) == pytest.approx(online, abs=1e-8)
    assert online == pytest.approx(np.sin(0.9), abs=0.03)


def test_the_error_under_a_prism_dies_away(found):
    errors = found["terminal"]["errors"]
    assert errors[0] == pytest.approx(PRISM, abs=2.5)
    assert abs(np.mean(errors[7:])) < 1.5
    assert abs(found["concurrent"]["errors"][0]) < errors[0] / 2


def test_the_shifts_swap_with_the_feedback_and_add_up(found):
    assert found["terminal"]["visual"] > found["terminal"]["proprioceptive"]
    assert found["concurrent"]["visual"] < found["concurrent"]["proprioceptive"]
    for own in found.values():
        total = own["total"][TESTED.index(0)]
        assert total == pytest.approx(own["visual"] + own["proprioceptive"], abs=0.5)


def test_transfer_falls_with_the_length_scale_of_the_pose(found):
    assert (np.diff(np.mean(found["concurrent"]["transfer"], axis=1)) < 0).all()


def test_the_strategy_meets_the_prism_adapts_and_stays_within_its_span():
    run = simulate("arm:prism", "reach", 620, sensor_noise=0.005, settings={"concurrent": False})
    errors = np.degrees(run.strategy.errors)
    assert errors.max() > 8 and np.abs(errors[-5:]).mean() < 2
    assert np.abs(run.chain.inputs.cumsum(axis=0)).max() <= 2.5 * run.simulator.step + 1e-9

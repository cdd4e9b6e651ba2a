import numpy as np
import pytest

from sm_bootstrap.bootstrap.hypotheses import hypothesis_set
from sm_bootstrap.errors import InputError
from sm_bootstrap.sim.simulate import simulate


def test_the_tour_goes_home_and_then_to_the_warmest_place(room):
    settings = {"wander": 400}
    run = simulate("SE2", "tour", 700, noise=0.01, world=room, settings=settings)
    warmth = room.temperature(run.poses[:, :2])
    assert run.strategy.navigator.state == "arrived"
    assert np.linalg.norm(run.poses[run.strategy.departures[1], :2]) < 0.75
    assert warmth[-1] > warmth[:400].max() - 0.05


def test_active_runs_sum_to_far_more_input_than_random_controls():
    def summed(pattern):
        inputs = simulate("SE2", pattern, 120, noise=0.02).chain.inputs
        return np.linalg.norm(inputs[1:].reshape(20, 6, -1).sum(axis=1), axis=1).mean()

    assert summed("active") > 1.5 * summed("SA")


def test_active_stops_once_the_right_hypothesis_has_won():
    settings = {"hypotheses": "se2_holonomic_3"}
    run = simulate(hypothesis_set("se2_holonomic_3")[1], "active", 300, settings=settings)
    assert len(run.chain) < 200
    assert run.strategy.probabilities.argmax() == 1


@pytest.mark.parametrize(
    ("pattern", "settings"),
    [
        ("active", {"hypotheses": "se2_holonomic_3"}),
        ("active", {"warm_up": 0}),
        ("tour", {"channel": 4}),
    ],
)
def test_bad_settings_are_refused_before_the_robot_moves(pattern, settings):
    with pytest.raises(InputError):
        simulate("differential", pattern, 1, settings=settings)

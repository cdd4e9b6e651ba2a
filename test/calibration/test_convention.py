import numpy as np
import pytest

from sm_bootstrap import SE2, SE3
from sm_bootstrap.bootstrap import convention
from sm_bootstrap.bootstrap.compare import aligned_error

WHEELS = np.array([[1, 1], [0, 0], [-2, 2]]) / np.sqrt(2)


def stated(group, matrix, lean=0.0):
    steps = np.random.default_rng(0).normal(lean, size=(200, matrix.shape[1]))
    return convention.stated(group, matrix, (steps.mean(axis=0), steps.T @ steps / 200, 200))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("group", "inputs"), [(SE2, 2), (SE2, 4), (SE3, 3), (SE3, 6)])
def test_the_convention_picks_one_of_the_matrices_that_fold_alike(group, inputs, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(group.dimension, inputs))
    other = group.adjoint(group.exp(rng.normal(size=group.dimension))) @ matrix
    other *= np.array([[3], [-3], [-1]] if group is SE2 else [[-3]] * 3 + [[1]] * 3)
    assert aligned_error(stated(group, matrix), matrix) < 1e-6
    assert stated(group, other) == pytest.approx(stated(group, matrix), abs=1e-8)


@pytest.mark.parametrize("signs", [(1, 1), (1, -1)], ids=["wheels agree", "one is reversed"])
@pytest.mark.parametrize("end", [1, -1])
def test_after_babbling_the_front_is_not_left_to_chance(signs, end):
    found = stated(SE2, WHEELS * signs * [[end], [end], [1]], lean=-0.1)
    assert found[0] == pytest.approx(WHEELS[0] * signs)


def test_a_robot_that_was_driven_one_way_has_that_for_its_front():
    assert stated(SE2, WHEELS, lean=-2)[0] == pytest.approx(-WHEELS[0])

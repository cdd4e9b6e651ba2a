import numpy as np
import pytest

from sm_bootstrap import SE2, SE3
from sm_bootstrap.bootstrap.compare import aligned_error
from sm_bootstrap.bootstrap.convention import frame_changes, restate


def stated(group, matrix, covariance=None):
    steps = np.random.default_rng(0).normal(size=(200, matrix.shape[1]))
    exact = np.zeros((matrix.size, matrix.size))
    return restate(group, matrix, exact if covariance is None else covariance, steps)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("group", "inputs"), [(SE2, 2), (SE2, 4), (SE3, 3), (SE3, 6)])
def test_the_convention_picks_one_of_the_matrices_that_fold_alike(group, inputs, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(group.dimension, inputs))
    other = group.adjoint(group.exp(rng.normal(size=group.dimension))) @ matrix
    other *= np.array([[3], [-3], [-1]] if group is SE2 else [[-3]] * 3 + [[1]] * 3)
    assert aligned_error(stated(group, matrix)[0], matrix) < 1e-6
    assert stated(group, other)[0] == pytest.approx(stated(group, matrix)[0], abs=1e-8)


def test_doubt_about_the_frame_is_no_doubt_about_the_matrix():
    matrix = np.random.default_rng(1).normal(size=(3, 3))
    changes = frame_changes(SE2, matrix).reshape(3, -1)
    assert stated(SE2, matrix, changes.T @ changes)[1] == pytest.approx(0, abs=1e-6)

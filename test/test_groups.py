import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm

from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2, SE3

both = pytest.mark.parametrize("group", [SE2, SE3], ids=lambda group: group.name)
laws = settings(deadline=None, derandomize=True, max_examples=60)
seeds = st.integers(0, 2**32 - 1)
angles = st.one_of(
    st.floats(0, 3.14),
    st.floats(-20, -1).map(lambda power: 10**power),
    st.floats(-12, -1).map(lambda power: np.pi - 10**power),
)


def twist(group, seed, angle):
    values = np.random.default_rng(seed).normal(size=group.dimension)
    values[group.space :] *= angle / np.linalg.norm(values[group.space :])
    return values


@both
@laws
@given(seeds, angles)
def test_exp_is_the_matrix_exponential_and_log_undoes_it(group, seed, angle):
    xi = twist(group, seed, angle)
    assert group.as_matrix(group.exp(xi)) == pytest.approx(expm(group.hat(xi)), abs=1e-12)
    assert group.log(group.exp(xi)) == pytest.approx(xi, abs=1e-12)


@both
@laws
@given(seeds, angles)
def test_group_laws(group, seed, angle):
    a, b, c = (group.exp(twist(group, seed + k, angle)) for k in range(3))
    matrix = group.as_matrix
    assert matrix(group.compose(a, b)) == pytest.approx(matrix(a) @ matrix(b), abs=1e-12)
    assert group.compose(group.compose(a, b), c) == pytest.approx(
        group.compose(a, group.compose(b, c)), abs=1e-12
    )
    assert group.between(a, a) == pytest.approx(group.identity, abs=1e-12)
    assert group.compose(a, group.identity) == pytest.approx(a)


@both
@laws
@given(seeds, angles)
def test_adjoint_and_bracket_match_their_matrix_forms(group, seed, angle):
    xi, eta = twist(group, seed, angle), twist(group, seed + 1, 1.0)
    pose, x, y = group.exp(xi), group.hat(xi), group.hat(eta)
    moved = expm(x) @ y @ expm(-x)
    assert group.hat(group.adjoint(pose) @ eta) == pytest.approx(moved, abs=1e-10)
    assert group.hat(group.bracket(xi, eta)) == pytest.approx(x @ y - y @ x, abs=1e-12)


@both
def test_log_takes_the_short_way_round(group):
    pose = group.exp(twist(group, 0, 5.0))
    assert np.linalg.norm(group.log(pose)[group.space :]) == pytest.approx(2 * np.pi - 5)
    assert group.as_matrix(group.exp(group.log(pose))) == pytest.approx(group.as_matrix(pose))


@both
def test_fold_restarts_at_each_segment(group):
    twists = np.random.default_rng(0).normal(size=(5, group.dimension))
    poses = group.fold(twists, starts=(0, 3))
    assert poses[2] == pytest.approx(group.compose(*group.exp(twists[1:3])))
    assert poses[3] == pytest.approx(group.identity)
    assert poses[4] == pytest.approx(group.exp(twists[4]))


@both
def test_leading_axes_broadcast_and_wrong_widths_are_refused(group):
    poses = group.exp(np.ones((4, 1, group.dimension)))
    assert group.compose(poses, poses[:3, 0]).shape == (4, 3, group.width)
    with pytest.raises(InputError, match="needs"):
        group.exp(np.ones(5))

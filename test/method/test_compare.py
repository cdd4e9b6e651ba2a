import numpy as np
import pytest

from sm_bootstrap import SE2, SE3, InputError, hypothesis_set
from sm_bootstrap.bootstrap import compare


def disguise(group, rng):
    """A random automorphism: a change of frame, a signed scale and, in the plane, a mirror."""
    scale = np.ones(group.dimension)
    scale[: group.space] = rng.choice([-1, 1]) * np.exp(rng.uniform(-3, 3))
    if group is SE2 and rng.random() < 0.5:
        scale *= [1, -1, -1]
    return scale[:, None] * group.adjoint(group.exp(2 * rng.normal(size=group.dimension)))


@pytest.mark.parametrize("group", [SE2, SE3])
@pytest.mark.parametrize("columns", [1, 2, 4, 7])
def test_alignment_undoes_any_automorphism(group, columns):
    rng = np.random.default_rng(columns)
    for _ in range(4):
        truth = rng.normal(size=(group.dimension, columns))
        found = disguise(group, rng) @ truth
        np.testing.assert_allclose(compare.align(found, truth), truth, atol=1e-7)
        assert compare.turn_error(found, truth) < 1e-9
        assert compare.commutativity_delta(found, truth) < 1e-6
        assert compare.fold_alike(found, truth)


@pytest.mark.parametrize("group", [SE2, SE3])
def test_the_change_keeps_brackets_and_does_no_worse_than_the_true_one(group):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(group.dimension, 5))
    error = 0.05 * rng.normal(size=truth.shape)
    found = disguise(group, rng) @ (truth + error)
    change = compare.automorphism(found, truth)
    a, b = rng.normal(size=(2, group.dimension))
    np.testing.assert_allclose(change @ group.bracket(a, b), group.bracket(change @ a, change @ b))
    most = np.linalg.norm(error) / np.linalg.norm(truth)
    assert most / 2 < compare.aligned_error(found, truth) < most


def test_a_planar_robot_is_recognised_in_any_plane_of_space():
    rng = np.random.default_rng(1)
    for columns in (2, 3, 4):
        truth = rng.normal(size=(3, columns))
        assert compare.fold_alike(disguise(SE3, rng) @ compare.spatial(truth), truth)


def test_gains_count_only_where_they_can_be_learned():
    plane = np.array([[1.0, 0], [0, 1], [0, 0]])
    assert compare.fold_alike(plane, [[3, 1], [0, 0.2], [0, 0]])
    assert not compare.fold_alike(plane, [[1, 1], [0, 0], [0, 0]])
    assert not compare.fold_alike(np.eye(3), np.diag([1, 1.01, 1]))
    assert not compare.fold_alike(np.diag([1e-9, 1e-9, 1]), np.diag([1e-9, 2e-9, 1]))
    assert not compare.fold_alike([[0, 0], [0, 0], [0, 1]], [[1, 0], [0, 0], [0, 1]])
    assert compare.turn_error(np.diag([5, 5, -1.02]), np.eye(3)) == pytest.approx(0.02)


def test_the_delta_has_its_published_values():
    # Bracket norms (0, 1, 1) against (0, 1, 0): an eighth of a turn apart.
    assert compare.commutativity_delta(np.diag([1, 0, 1]), np.eye(3)) == pytest.approx(0.5)
    two = np.array([[1.0, 0], [0, 0], [0, 1]])
    assert compare.commutativity_delta(two * [3, 1], two, aligned=False) == pytest.approx(2)
    assert compare.commutativity_delta(two * [3, 1], two) == pytest.approx(0, abs=1e-12)


def test_the_three_robots_that_only_translate_are_one_class():
    matrices = [hypothesis.matrix for hypothesis in hypothesis_set("se2_nonholonomic_1")]
    assert compare.alike_classes(matrices) == [0, 1, 2, 3, 1, 5, 6, 1, 8]


def test_matrices_of_different_robots_are_refused():
    with pytest.raises(InputError, match="same number of columns"):
        compare.align(np.eye(3), np.ones((3, 2)))

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation

from sm_bootstrap import SE2, SE3, simulate
from sm_bootstrap.bootstrap.compare import spatial
from sm_bootstrap.chain import join
from sm_bootstrap.mapping.predictive import conflicts
from sm_bootstrap.mapping.predictive.hypotheses import neutral
from sm_bootstrap.mapping.predictive.kernel import PARAMETERS, Real
from sm_bootstrap.mapping.predictive.keyframes import select_keyframes
from sm_bootstrap.mapping.predictive.neighbours import find_neighbours
from sm_bootstrap.mapping.predictive.process import FREEDOM, entry_slopes, predict

KERNEL = np.array([[0.5, 0.4, 0.1, 0.05, 2.0, 0.8, 4.0]])
AXES = np.arange(6)


@pytest.fixture(scope="module")
def walk():
    return simulate("omnidirectional", "S", 200, seed=1)


class Spatial:
    """A short walk in small steps on SE(3), with the neighbours held as they are at the truth."""

    def __init__(self):
        run = simulate("SE3", "S", 150, 0.2, seed=2, sensors=["range"])
        self.keyframes = select_keyframes(run.chain)
        self.stream = self.keyframes.streams[0]
        self.matrix = neutral(self.keyframes, SE3, run.matrix)
        self.table, self.leverage = self.keyframes.course.fold(self.matrix, AXES)
        self.near = find_neighbours(self.table[self.stream.rows], self.stream.first, 100, 0.0, 4.0)

    def predict(self, matrix=None, kernel=KERNEL, drift=0.0):
        table = self.keyframes.course.fold(self.matrix if matrix is None else matrix, AXES)[0]
        own, values = table[self.stream.rows], self.stream.values
        return predict(own, self.near, values, kernel.astype(Real), drift, False)

    def loss(self, **changes):
        errors, variances, _, _ = self.predict(**changes)
        tails = (FREEDOM + 1) * np.log1p(errors**2 / (FREEDOM * variances))
        return (np.log(variances) + tails).sum() / 2


@pytest.fixture(scope="module")
def small():
    return Spatial()


def test_the_prediction_is_that_of_a_gaussian_process(small):
    def matern(r):
        return (1 + r / 4) ** -4 + r * (1 + r / 4) ** -5

    errors, variances, _, _ = small.predict()
    place, view, time, noise, length, angle, memory = KERNEL[0]
    for i in (3, 40, 120):
        members = np.r_[small.near[i][small.near[i] >= 0], i]
        rows = small.table[small.stream.rows[members]]
        distance = np.linalg.norm(rows[:, None, :3] - rows[:, :3], axis=2)
        turn = SE3.log(SE3.between(rows[:, None, :7], rows[:, :7]))[..., 3:]
        chord = 2 * np.sin(np.linalg.norm(turn, axis=2) / 2)
        covariance = matern(distance / length) * (place + view * matern(chord / angle))
        covariance += time * matern(abs(rows[:, None, 7] - rows[:, 7]) / memory)
        covariance += noise * np.eye(len(members))
        weights = np.linalg.solve(covariance[:-1, :-1], covariance[:-1, -1])
        values = small.stream.values[0, members]
        assert errors[0, i] == pytest.approx(values[-1] - weights @ values[:-1], abs=1e-4)
        expected = covariance[-1, -1] - weights @ covariance[:-1, -1]
        assert variances[0, i] == pytest.approx(expected, rel=1e-3)


def test_slopes_by_the_matrix_match_finite_differences(small):
    slopes = entry_slopes(small.predict()[3], small.near, small.stream.rows, small.leverage).sum(0)
    steps = 1e-3 * np.eye(36).reshape(-1, 6, 6)
    rises = [
        small.loss(matrix=small.matrix + s) - small.loss(matrix=small.matrix - s) for s in steps
    ]
    assert np.linalg.norm(np.array(rises) / 2e-3 - slopes) < 0.02 * np.linalg.norm(slopes)


def test_slopes_by_the_kernel_and_the_drift_match_finite_differences(small):
    def loss(logs):
        return small.loss(kernel=KERNEL * np.exp(logs[:-1]), drift=0.02 * np.exp(logs[-1]))

    rises = [loss(step) - loss(-step) for step in 0.02 * np.eye(PARAMETERS + 1)]
    slopes = small.predict(drift=0.02)[2][0].sum(axis=1)
    assert slopes == pytest.approx(np.array(rises) / 0.04, rel=0.01, abs=0.01)


def test_the_true_matrix_has_the_least_conflict(walk):
    gains = [(SE2, walk.matrix * [[1], [1], [gain]]) for gain in (1.0, 0.9, 1.1, 0.0)]
    assert conflicts(walk.chain, gains).sum(axis=1).argmin() == 0


def test_length_unit_mirror_and_lifting_to_space_change_nothing(walk):
    alike = [
        (SE2, walk.matrix),
        (SE2, walk.matrix * [[30], [-30], [-1]]),
        (SE3, spatial(walk.matrix)),
    ]
    first, *others = conflicts(walk.chain, alike).sum(axis=1)
    assert others == pytest.approx([first, first], abs=0.5)


def test_obstacles_alone_tell_matrices_apart():
    run = simulate("omnidirectional", "S", 600, seed=1, sensors=[])
    gains = [(SE2, run.matrix * [[1], [1], [gain]]) for gain in (1.0, 0.6, 1.4)]
    assert conflicts(run.chain, gains).sum(axis=1).argmin() == 0


def test_no_sample_is_predicted_from_another_segment(walk):
    keyframes = select_keyframes(join([walk.chain, walk.chain]))
    stream = keyframes.streams[0]
    table = keyframes.course.fold(neutral(keyframes, SE2, walk.matrix), AXES)[0]
    near = find_neighbours(table[stream.rows], stream.first, 2000, 0.0, 4.0)
    second = stream.chain_rows >= len(walk.chain)
    used = near[second]
    assert second.sum() > 150 and second[used[used >= 0]].all()


@pytest.mark.parametrize("horizon", [4, 70, 2000])
def test_without_drift_the_neighbours_are_the_nearest_within_the_horizon(horizon):
    rng = np.random.default_rng(0)
    table = np.zeros((200, 12))
    table[:, :3], table[:, 3:7] = rng.normal(size=(200, 3)), Rotation.random(200, rng).as_quat()
    table[:, 7] = 100 * np.arange(200)  # So far apart that none is on another's trail.
    near = find_neighbours(table, np.zeros(200, int), horizon, 0.0, 2.0)
    for row in range(10, 200):
        earlier = np.arange(max(row - horizon, 0), row - 2)
        squares = np.square(table[:, :3] - table[row, :3]).sum(axis=1)
        costs = squares + 8 * (1 - np.square(table[:, 3:7] @ table[row, 3:7]))
        by_place = earlier[squares[earlier].argsort()[:3]]
        by_view = np.sort(costs[np.setdiff1d(earlier, by_place)])[:3]
        places, views = (rows[rows >= 0] for rows in (near[row, 2:5], near[row, 5:]))
        assert near[row, :2].tolist() == [row - 1, row - 2]
        np.testing.assert_allclose(squares[places], squares[by_place], rtol=1e-3)
        np.testing.assert_allclose(costs[views], by_view, rtol=1e-3)


def test_drift_and_the_trail_just_driven_count_against_a_neighbour(walk):
    keyframes, drift = select_keyframes(walk.chain), 0.02
    stream = keyframes.streams[0]
    table = keyframes.course.fold(neutral(keyframes, SE2, walk.matrix), AXES)[0][stream.rows]
    near = find_neighbours(table, stream.first, 2000, drift, 1.0)
    for row in range(10, len(table)):
        squares = np.square(table[row::-1, :3] - table[row, :3]).sum(axis=1)
        travel = table[row, 7] - table[row::-1, 7]
        lever = cumulative_trapezoid(squares, travel, initial=0)
        costs = np.where(2 * squares > travel**2, 4, 1) * squares + 4 * drift * (travel + lever / 2)
        np.testing.assert_allclose(costs[row - near[row, 2:5]], np.sort(costs[3:])[:3], rtol=1e-3)


@pytest.mark.parametrize("spelling", [0.0, np.nan, 99.0])
def test_no_return_ranks_alike_however_it_is_spelled(spelling):
    chain = simulate("differential", "S", 300, 0.4, seed=3, sensors=["ring"]).chain
    far = chain.samples > np.quantile(chain.samples, 0.45)

    def features(code):
        spelled = replace(chain, samples=np.where(far, code, chain.samples), scans=())
        return select_keyframes(spelled).streams[0].values

    assert features(spelling) == pytest.approx(features(np.inf))

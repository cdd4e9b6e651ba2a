from dataclasses import replace

import numpy as np
import pytest

from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.chain import join
from sm_bootstrap.errors import InputError
from sm_bootstrap.experiments.navigation_truth import look_alike_run, position_error
from sm_bootstrap.groups import SE2, SE3
from sm_bootstrap.navigation.correction import correct, refine_matrix
from sm_bootstrap.navigation.features import Features
from sm_bootstrap.navigation.field import Field, recall
from sm_bootstrap.navigation.patches import FIRST_KERNEL, embed
from sm_bootstrap.navigation.readings import Readings
from sm_bootstrap.navigation.revisits import Revisits
from sm_bootstrap.navigation.tracking import Tracker
from sm_bootstrap.navigation.validation import borne_out
from sm_bootstrap.sim.simulate import simulate
from sm_bootstrap.sim.world import World


def reckoned(chain, group, matrix):
    return group.fold(chain.steps @ matrix.T, chain.starts)


def kernel(a, b, space):
    gaps = np.square(a[:, None] - b)
    distance, chord = gaps[..., :space].sum(-1), gaps[..., space:].sum(-1)
    terms = FIRST_KERNEL[:-1].reshape(2, 3)
    return sum(s / (1 + distance / length**2 + chord / angle**2) for length, angle, s in terms)


@pytest.mark.parametrize("group", [SE2, SE3])
def test_the_field_equals_the_textbook_gaussian_process(group):
    rng = np.random.default_rng(0)
    poses, values = group.exp(rng.normal(size=(40, group.dimension))), rng.normal(size=40)
    points = embed(group, poses)
    others, asked = points[1:], points[:1]
    weights = np.linalg.solve(kernel(others, others, group.space) + 0.1 * np.eye(39), values[1:])

    readings = Readings(group, values[1:, None], np.zeros((39, 1)), FIRST_KERNEL[None])
    field, near = Field(readings, poses[1:]), kernel(asked, others, group.space)
    spread = np.linalg.solve(kernel(others, others, group.space) + 0.1 * np.eye(39), near[0])
    mean, variance = field.predict(poses[:1])
    assert mean[0] == pytest.approx(near @ weights, abs=1e-4)
    assert variance[0] / field.tables.misfits == pytest.approx(1.5 - near @ spread, abs=1e-4)

    # More grains than the memory has slots, each asked for twice at once, and then once more.
    many = group.exp(rng.normal(size=(300_000 // group.dimension, group.dimension))).repeat(2, 0)
    memo, exact = field.memo(1e-3), np.hstack(field.predict(many))
    for _ in range(2):
        assert abs(recall(memo, 0, embed(group, many)) - exact).max() < 0.05


@pytest.mark.parametrize("group", [SE2, SE3])
def test_the_normal_equations_of_a_patch_equal_the_textbook_ones(group):
    rng, count, axes = np.random.default_rng(0), 39, group.dimension
    poses = group.exp(rng.normal(size=(count, axes)))
    points = embed(group, poses)
    values = 0.1 * np.sin(points.sum(axis=1))  # So smooth that every value is trusted in full.
    covariance = kernel(points, points, group.space) + 0.1 * np.eye(count)

    slopes = np.zeros((count, count, axes))
    for i, others in enumerate(~np.eye(count, dtype=bool)):
        nudged = embed(group, group.compose(poses[i], group.exp(1e-6 * np.eye(axes))))
        change = kernel(nudged, points[others], group.space) - covariance[i, others]
        slopes[i, i] = (
            change @ np.linalg.solve(covariance[others][:, others], values[others]) / 1e-6
        )
    slopes, precision = slopes.reshape(count, -1), np.linalg.inv(covariance)
    rigid = slopes @ group.adjoint(group.inverse(poses)).reshape(-1, axes)
    precision -= (
        precision @ rigid @ np.linalg.solve(rigid.T @ precision @ rigid, rigid.T @ precision)
    )

    readings = Readings(group, values[:, None], np.zeros((count, 1)), FIRST_KERNEL[None])
    revisits = Revisits(readings, poses, [(0, np.arange(count))], np.arange(count), 1.0)
    assert revisits.force == pytest.approx(slopes.T @ precision @ values, abs=1e-6)
    normal = revisits.times(np.eye(count * axes))
    assert normal == pytest.approx(slopes.T @ precision @ slopes, abs=1e-6)


def test_correction_removes_most_of_the_drift_and_measures_it(walk, correction):
    before = position_error(reckoned(walk.chain, SE2, walk.matrix), walk.poses)
    assert correction.accepted
    assert position_error(correction.poses, walk.poses) < before / 5
    assert correction.poses[0] == pytest.approx(SE2.identity)
    assert 0.03 < np.sqrt(correction.estimate.odometry.drift[2]) < 0.08


def test_correction_on_se3():
    class Beacons:
        names, scan = tuple("abcdef"), None

        def read(self, world, poses):
            return np.hstack([poses[:, :3], SE3.rotation(poses)[:, 0] + SE3.rotation(poses)[:, 1]])

    run = simulate(
        "SE3",
        steps=300,
        step=0.7,
        actuator_noise=0.03,
        sensor_noise=0.01,
        sensors=[Beacons()],
        world=World((5.0, 5.0, 5.0)),
    )
    found = correct(run.chain, SE3, run.matrix)

    def error(poses):
        return np.linalg.norm(poses[:, :3] - run.poses[:, :3], axis=1).mean()

    assert found.accepted
    assert error(found.poses) < error(reckoned(run.chain, SE3, run.matrix)) / 2


@pytest.mark.parametrize("seed", [0, 2], ids=["exact odometry", "a misled map that fits well"])
def test_look_alike_places_do_not_make_the_map_worse(seed):
    run = look_alike_run("holonomic", seed)
    found = correct(run.chain, SE2, run.matrix)
    assert not found.accepted
    assert np.array_equal(found.poses, reckoned(run.chain, SE2, run.matrix))


@pytest.mark.parametrize(
    "fault", ["noise", "blank", "infinite", "constant", "none", "still", "one row", "pieces"]
)
def test_a_chain_that_confirms_nothing_is_left_as_dead_reckoned(walk, fault):
    chain = walk.chain.between(0, 150)
    fill = {"blank": np.nan, "infinite": np.inf, "constant": 1.0}
    noise = np.random.default_rng(0).normal(size=chain.samples.shape)
    chain = {
        "noise": replace(chain, samples=noise),
        "none": chain.with_channels([]),
        "still": replace(chain, inputs=0 * chain.inputs),
        "one row": chain.between(0, 1),
        "pieces": replace(chain, starts=tuple(range(0, 150, 2))),
    }.get(fault) or replace(chain, samples=np.full(noise.shape, fill[fault]))
    found = correct(chain, SE2, walk.matrix)
    assert not found.accepted
    assert np.array_equal(found.poses, reckoned(chain, SE2, walk.matrix))


def test_a_later_segment_is_placed_on_the_map_despite_gaps_in_its_samples(walk):
    samples = walk.chain.samples.copy()
    samples[np.random.default_rng(0).random(samples.shape) < 0.1] = np.nan
    samples[::50, 3] = np.inf
    whole = replace(walk.chain, samples=samples)
    found = correct(join([whole.between(300, 700), whole.between(0, 200)]), SE2, walk.matrix)
    assert not found.frames.any()
    assert position_error(found.poses, np.vstack([walk.poses[300:700], walk.poses[:200]])) < 0.5


def test_a_stretch_is_recognised_however_far_it_has_drifted(room):
    run = simulate("SE2", steps=1500, noise=0.04, world=room, seed=1)
    right = correct(run.chain, SE2, run.matrix, cross_check=False).estimate
    nodes = np.arange(len(right.poses))
    # The nodes next to the map have no samples, so the filter cannot just follow the robot.
    readings = right.readings.only((nodes < 600) | (nodes > 800))
    partial = replace(right, known=nodes < 600, readings=readings)
    found = Tracker(partial, np.random.default_rng(0)).recognise(range(len(nodes)))
    later = found.known & (nodes > 800)
    assert later.sum() > 80
    assert np.median(np.linalg.norm(found.poses - right.poses, axis=1)[later]) < 0.4


def test_a_stretch_in_the_wrong_place_strains_the_chain_and_is_not_borne_out(correction):
    right, nodes = correction.estimate, np.arange(320, 420)
    wrong = right.placed(nodes, SE2.compose(SE2.exp([1.5, 0, 1.5]), right.poses[nodes]))
    assert max(right.strains[[320, 420]]) < 1 < min(wrong.strains[[320, 420]])
    assert borne_out(right)[nodes].mean() > 0.8
    assert borne_out(wrong)[nodes].mean() < 0.2


def test_refining_mends_a_wrong_turn_gain_and_keeps_the_scale(walk):
    wrong = walk.matrix + np.array([[0, 0, 0], [0, 0, 0], [0.05, -0.03, 0.05]])
    refined = refine_matrix(walk.chain, SE2, wrong)
    assert turn_error(refined, walk.matrix) < turn_error(wrong, walk.matrix) / 2
    assert np.linalg.norm(refined[:2]) == pytest.approx(np.sqrt(2), rel=0.01)


def test_a_wide_sensor_is_reduced_and_restored():
    turn = np.random.default_rng(0).uniform(0, 7, (300, 1))
    samples = 3 + np.cos(turn + np.linspace(0, 6, 90))
    samples[samples > 3.98] = np.inf
    features = Features.fit(samples)
    values = features.encode(samples)
    assert values.shape == (300, 12)
    assert abs(features.decode(values, 0 * values)[0] - samples.clip(0, 3.98)).mean() < 0.02


def test_constant_channels_score_zero_whatever_their_value():
    samples = np.tile(np.random.default_rng(0).random(50), (30, 1))
    assert not Features.fit(samples).scores.any()


@pytest.mark.parametrize("matrix", [np.eye(2), np.full((3, 3), np.nan)])
def test_an_unusable_matrix_is_refused(walk, matrix):
    with pytest.raises(InputError):
        correct(walk.chain, SE2, matrix)


def test_a_group_s_name_is_not_taken_for_the_group(walk):
    with pytest.raises(InputError, match=r"model\.parent"):
        correct(walk.chain, "SE2", walk.matrix)

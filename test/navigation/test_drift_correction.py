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
from sm_bootstrap.navigation.field import Field, Readings
from sm_bootstrap.navigation.loops import Match, closed, surest
from sm_bootstrap.navigation.patches import FIRST_KERNEL, Patch, embed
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
def test_field_and_slopes_equal_the_textbook_gaussian_process(group):
    rng = np.random.default_rng(0)
    poses, values = group.exp(rng.normal(size=(40, group.dimension))), rng.normal(size=40)
    points = embed(group, poses)
    others, asked = points[1:], points[:1]
    weights = np.linalg.solve(kernel(others, others, group.space) + 0.1 * np.eye(39), values[1:])

    readings = Readings(group, values[1:, None], np.zeros((39, 1)), FIRST_KERNEL[None])
    mean = Field(readings, poses[1:]).predict(poses[:1])[0]
    assert mean[0] == pytest.approx(kernel(asked, others, group.space) @ weights, abs=1e-4)

    nudged = kernel(asked + 1e-6 * np.eye(points.shape[1]), others, group.space)
    slope = (nudged - kernel(asked, others, group.space)) @ weights / 1e-6
    patch = Patch(points, group.space, values, np.zeros(40), FIRST_KERNEL)
    assert patch.slopes()[0] == pytest.approx(slope, abs=1e-4)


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
    found = correct(join([whole.between(0, 400), whole.between(500, 650)]), SE2, walk.matrix)
    assert not found.frames.any()
    assert position_error(found.poses, np.vstack([walk.poses[:400], walk.poses[500:650]])) < 0.5


def test_a_loop_needs_matches_that_agree_and_drift_that_allows_it(correction):
    estimate = correction.estimate

    def match(old, new, shift):
        return Match(old, new, estimate.poses[new] + [shift, 0, 0, 0], 0.6)

    assert surest(estimate, [match(10, 400, 3)]) is None
    assert surest(estimate, [match(10, 400, 3), match(10, 430, -3)]) is None
    assert surest(estimate, [match(395, 400, 3), match(425, 430, 3)]) is None
    loop = surest(estimate, [match(10, 400, 3), match(10, 430, 3)])
    poses = closed(estimate, loop).poses
    wanted = SE2.between(estimate.poses[10], loop.pose)
    assert SE2.between(poses[10], poses[loop.new]) == pytest.approx(wanted, abs=0.05)


def test_refining_mends_a_wrong_turn_gain_and_keeps_the_scale(walk):
    wrong = walk.matrix + np.array([[0, 0, 0], [0, 0, 0], [0.03, -0.02, 0.03]])
    refined = refine_matrix(walk.chain.between(0, 450), SE2, wrong)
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


@pytest.mark.parametrize("matrix", [np.eye(2), np.full((3, 3), np.nan)])
def test_an_unusable_matrix_is_refused(walk, matrix):
    with pytest.raises(InputError):
        correct(walk.chain, SE2, matrix)

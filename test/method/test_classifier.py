import json
from dataclasses import replace

import numpy as np
import pytest

from sm_bootstrap import InputError, classify, hypothesis_set, simulate
from sm_bootstrap.bootstrap.classifier import Classifier
from sm_bootstrap.bootstrap.compare import commutativity_delta
from sm_bootstrap.bootstrap.hypotheses import published_sets
from sm_bootstrap.bootstrap.swarm import BOX, TOP_SPEED, minimise, swarm
from sm_bootstrap.chain import join
from sm_bootstrap.errors import Cancelled

CONFLICTS = ["predictive", "nw", "rbfn"]


@pytest.mark.parametrize("conflict", CONFLICTS)
@pytest.mark.parametrize("name", ["se2_holonomic_2", "se3_nonholonomic"])
def test_the_true_hypothesis_wins(name, conflict):
    result = classify(simulate(f"{name}:3", "S", 600).chain, hypothesis_set(name), conflict)
    assert (result.best, result.ties) == (3, (3,))
    assert result.probabilities[3] > 0.9
    assert result.probabilities.sum() == pytest.approx(1)


@pytest.mark.parametrize("conflict", CONFLICTS)
def test_hypotheses_that_fold_alike_tie(conflict):
    result = classify(simulate("R2", steps=400).chain, "se2_nonholonomic_1", conflict)
    assert result.ties == (1, 4, 7)
    assert len(set(result.probabilities[[1, 4, 7]])) == 1
    assert "1, 4, 7 tie" in str(result)


@pytest.mark.parametrize("conflict", CONFLICTS)
@pytest.mark.parametrize("rows", [1, 2, 60])
def test_a_robot_that_stands_still_decides_nothing(conflict, rows):
    chain = simulate("SE2", steps=60, sensor_noise=0.1).chain.between(0, rows)
    still = replace(chain, inputs=0 * chain.inputs, scheduled=None, blocked=None)
    result = classify(still, "se2_holonomic_3", conflict)
    np.testing.assert_allclose(result.probabilities, 1 / 3)
    assert "cannot tell" in str(result)


def test_samples_of_pure_noise_give_no_confidence():
    for seed in range(10):
        chain = simulate("SE2", steps=300, sensor_noise=100, seed=seed).chain
        assert classify(chain, "se2_holonomic_1", "nw").confidence < 0.9


@pytest.mark.parametrize("conflict", ["predictive", "nw"])
def test_online_updates_give_the_result_of_the_whole_log(conflict):
    parts = [simulate("SE2", steps=80, seed=seed).chain for seed in (0, 1)]
    chain, online = join(parts), Classifier("se2_holonomic_3", conflict, step=1.5)
    for row in range(len(chain)):
        online.update(chain.between(row, row + 1), new_segment=row in chain.starts)
        if row in (30, 80, 120):
            online.result()
    whole = classify(parts, "se2_holonomic_3", conflict)
    np.testing.assert_allclose(online.result().conflicts, whole.conflicts)


@pytest.mark.parametrize("conflict", ["predictive", "nw"])
def test_a_file_may_mix_groups_and_name_its_columns(cli, formats, conflict):
    cli("simulate", "-o", "walk.csv", "--steps", 500)
    options = "--hypotheses", formats / "hypotheses-v1.yaml", "--conflict", conflict
    record = json.loads(cli("classify", "walk.csv", *options, "--json").stdout)
    assert (record["best"], len(record["conflicts"])) == (1, 4)
    assert "Hypothesis 1 (as drawn) fits best" in cli("classify", "walk.csv", *options).stdout


def test_named_columns_are_matched_to_the_log(tmp_path):
    matrix = "[[0.25, 0.1], [0, 0], [-0.6, 0.3]]"
    file = tmp_path / "sets.yaml"
    entries = (
        f"{{matrix: {matrix}, inputs: [{names}]}}" for names in ("motor0, motor1", "motor1, motor0")
    )
    file.write_text(f"other: {{}}\nwirings:\n  matrices: [{', '.join(entries)}]")
    chain = simulate([[0.1, 0.25], [0, 0], [0.3, -0.6]], steps=500).chain
    assert classify(chain, f"{file}:wirings", "nw").ties == (1,)
    with pytest.raises(InputError, match="is for motor0, motor1, but the log has u_left"):
        classify(simulate(steps=5).chain, f"{file}:wirings")
    with pytest.raises(InputError, match="has 3 motors, but the log has 2"):
        classify(chain, "se2_holonomic_1")


def test_all_published_sets_are_there():
    assert [len(hypothesis_set(name)) for name in published_sets()] == [14, 5, 3, 9, 9, 5, 15, 8]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "key: value"),
        ("matrices: [[[1], [0]", "not valid YAML"),
        ("matrices: !!bool x", "not valid YAML"),
        ("matrices: !!python/name:len", "not valid YAML"),
        ("matrices: &a [*a]", "anchor around an alias"),
        ("matrices: []\nmatrices: []", "line 2 repeats"),
        ("version: 2", "version 1"),
        ("matrixes: []", "unknown key"),
        ("matrices: [[[1], [0], [.nan]]]", "hypothesis 0: nan is not a finite"),
        ("matrices: [[[1], [0], [0,5]]]", "decimal mark"),
        ("matrices: [[[1], [0]]]", "3 rows"),
        ("group: SE3\nmatrices: [[[1], [0], [0]]]", "6 rows"),
        ("controls: 2\nmatrices: [[[1], [0], [0]]]", "controls"),
        ("a: {}\nb: {}", "FILE:NAME"),
    ],
)
def test_a_bad_file_is_refused_in_one_line(tmp_path, text, cause):
    file = tmp_path / "set.yaml"
    file.write_text(text)
    with pytest.raises(InputError, match=cause) as error:
        hypothesis_set(file)
    assert "\n" not in str(error.value)


def test_the_swarm_finds_a_rotation():
    run = simulate("se2_holonomic_3:1", steps=500)
    result = swarm(run.chain)
    assert commutativity_delta(result.hypothesis.matrix, run.matrix) < 0.02
    np.testing.assert_allclose(
        result.hypothesis.basis @ result.hypothesis.basis.T, np.eye(3), atol=1e-9
    )


@pytest.mark.parametrize(("group", "algebra"), [("SE2", "gl"), ("SE3", "so")])
def test_the_swarm_improves_and_repeats(group, algebra):
    chain = simulate(pattern="S", steps=60).chain
    first, second = (swarm(chain, group, algebra, 4, 8).history for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert first[-1] < first[0]


def test_the_swarm_survives_the_badly_conditioned_matrices_of_gl6():
    result = swarm(simulate(pattern="S", steps=60).chain, "SE3", "gl", 4, 3)
    assert np.linalg.cond(result.hypothesis.basis) > 100
    assert np.isfinite(result.history).all()


def test_particles_keep_to_their_box_and_speed_and_can_be_cancelled():
    seen = []

    def outwards(positions):
        seen.append(positions)
        return -positions.sum(axis=1)

    def cancel(stage, done):
        if done >= 0.9:
            raise Cancelled

    with pytest.raises(Cancelled):
        minimise(outwards, (10, 3), 100, np.random.default_rng(0), cancel)
    assert len(seen) == 91
    assert BOX - 0.01 < np.abs(seen).max() <= BOX
    assert np.linalg.norm(np.diff(seen, axis=0), axis=2).max() == pytest.approx(TOP_SPEED)

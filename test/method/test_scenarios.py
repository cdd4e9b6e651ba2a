import csv
import json
from pathlib import Path

import numpy as np
import pytest

from sm_bootstrap import hypothesis_set, simulate
from sm_bootstrap.experiments.scenarios import tables, trials
from sm_bootstrap.experiments.scenarios.conditions import (
    CONFIGS,
    Condition,
    load_experiments,
    published_figures,
)


def test_a_configuration_gives_tables_and_figures(cli, formats):
    options = "--config", formats / "scenario-v1.yaml", "--jobs", 1, "-o", "out", "--json"
    record = json.loads(cli("evaluate", "V", *options).stdout)
    results = record["results"]
    assert [row["published"] for row in results["short"]] == [0.56, 1.0]
    assert results["short"][0]["accuracy"] < results["short"][1]["accuracy"] == 1
    assert results["short-settles"] == [{"steps": 500, "published": 500}]
    assert results["baseline"][0]["accuracy"] == 1
    assert 0 < results["swarm"][0]["delta"] < 1
    assert all(Path("out", name).stat().st_size for name in record["files"])
    assert json.loads(Path("out/results.json").read_text()) == record
    rows = list(csv.DictReader(Path("out/short-confusion.csv").read_text().splitlines()))
    confusion = [[float(row[f"chosen_{k}"]) for k in range(5)] for row in rows[5:]]
    np.testing.assert_array_equal(confusion, 2 * np.eye(5))


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("name", [*(f"scenario-{k}" for k in range(2, 7)), "published"])
def test_every_shipped_condition_has_its_published_figure(name, quick):
    for experiment in load_experiments(CONFIGS / f"{name}.yaml", quick):
        assert all(condition in published_figures() for condition, _ in experiment.grid)


def test_scenario_one_shows_conflict_rising_with_displacement(cli):
    output = cli("evaluate", "scenario-1", "--quick", "--json", "--jobs", 1, "--seeds", 1).stdout
    rows = {(r["conflict"], r["width"]): r for r in json.loads(output)["results"]["displacement"]}
    for chosen in rows["nw", 0.3], rows["rbfn", 1.0]:
        assert chosen["displaced"] > 1.5 * chosen["in_place"]
    assert rows["nw", 2.0]["displaced"] < 1.1 * rows["nw", 2.0]["in_place"]


def test_the_baseline_of_the_truth_is_the_sensor_noise():
    truth = hypothesis_set("se2_holonomic_2")[1]
    clean, noisy = (simulate(truth, sensor_noise=level) for level in (0, 0.5))
    assert trials.baseline(noisy, truth) - trials.baseline(clean, truth) == pytest.approx(
        1, rel=0.06
    )
    assert trials.baseline(clean, truth) < 0.01


def test_equal_conflicts_share_a_run_and_folding_alike_is_right():
    conflicts = np.array([[[2.0, 1, 3], [1, 1, 1], [np.inf, np.inf, np.inf]]])
    expected = [[1, 0, 0], [0, 2 / 3, 1 / 3], [1 / 3, 1 / 3, 1 / 3]]
    np.testing.assert_allclose(tables.choices(conflicts, [0, 0, 2])[0], expected)
    np.testing.assert_allclose(tables.normalised(conflicts)[0], [[0.5, 0, 1], [0, 0, 0], [1, 1, 1]])


def test_agreement_allows_for_sampling_error_and_no_more():
    condition = Condition(steps=50)
    runs = (np.arange(20 * 14).reshape(20, 14) % 2).astype(float)
    assert tables.beside_published(condition, "accuracy", runs)["agrees"]
    assert not tables.beside_published(condition, "accuracy", 0 * runs + 0.7)["agrees"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("experiments: {a: {stepz: 3}}", "unknown key"),
        ("experiments: {a: {steps: many}}", "whole number"),
        ("experiments: {a: {conflict: best}}", "unknown conflict"),
        ("experiments: {a: {set: nothing}}", "neither a file"),
        ("experiments: {a/b: {steps: 3}}", "names files"),
        ("seeds: 3", "experiments"),
    ],
)
def test_a_bad_configuration_ends_in_one_line(cli, text, cause):
    Path("bad.yaml").write_text(text)
    result = cli("evaluate", "scenario-2", "--config", "bad.yaml")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr


def test_no_name_lists_and_a_wrong_name_is_refused(cli):
    assert "scenario-6" in cli("evaluate").stdout
    assert cli("evaluate", "nothing").returncode == 2

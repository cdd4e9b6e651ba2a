"""Run the experiments of a configuration file, and write their tables and figures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.compare import alike_classes
from sm_bootstrap.bootstrap.hypotheses import hypothesis_set
from sm_bootstrap.common import Array
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.scenarios import pictures, tables, trials
from sm_bootstrap.experiments.scenarios.conditions import CONFIGS, Experiment, load_experiments
from sm_bootstrap.mapping.published import METHODS

Row = dict[str, Any]
_SIZES = ("anchors", "sample_memberships", "occupancy_memberships")


def run_scenario(name: str, evaluation: Evaluation) -> dict[str, list[Row]]:
    """One table per experiment, with a row for each condition."""
    results = {}
    for experiment in _experiments(name, evaluation):
        if experiment.grid[0][0].algebra == "none":
            measure, (rows, details) = "accuracy", _classify(experiment, evaluation)
        else:
            measure, (rows, details) = "delta", _optimise(experiment, evaluation)
        results[experiment.name] = rows
        seeds = {"seeds": len(_seeds(experiment, evaluation))}
        parts = zip(experiment.grid, rows, details, strict=True)
        whole = [row | more | seeds | asdict(condition) for (condition, _), row, more in parts]
        evaluation.write_table(experiment.name, whole)
        by_set = defaultdict(list)
        for (condition, _), label, row in zip(
            experiment.grid, _labels(experiment), rows, strict=True
        ):
            by_set[Path(condition.set).name].append((label, row))
        evaluation.write_figure(experiment.name, pictures.comparison(by_set, measure))
        if measure == "accuracy" and "steps" in _varied(experiment):
            others = [key for key in _varied(experiment) if key != "steps"]
            results[f"{experiment.name}-settles"] = tables.settling(rows, others)
    return results


def run_displacement(name: str, evaluation: Evaluation) -> dict[str, list[Row]]:
    """Scenario I: how the conflict rises as data points leave their places."""
    results = {}
    for experiment in _experiments(name, evaluation):
        seeds = _seeds(experiment, evaluation)
        jobs = [(condition, seed) for condition, _ in experiment.grid for seed in seeds]
        conflicts = np.array(evaluation.map(trials.displacement, jobs))
        per_condition = conflicts.reshape(len(experiment.grid), len(seeds), -1)
        sheets: dict[str, dict[float, Array]] = defaultdict(dict)
        rows, stages = [], []
        parts = zip(experiment.grid, _labels(experiment, "width"), per_condition, strict=True)
        for (condition, given), label, runs in parts:
            sheets[label][condition.width or METHODS[condition.conflict][1]] = runs
            mean = runs.mean(axis=0)
            rise = {"in_place": mean[0], "displaced": mean[-1]}
            rows.append(given | rise | {"rising_stages": np.mean(np.diff(mean) > 0)})
            stages += [
                given | {"displacement": k / trials.STAGES, "mean": each.mean(), "std": each.std()}
                for k, each in enumerate(runs.T)
            ]
        evaluation.write_table(experiment.name, stages)
        evaluation.write_figure(experiment.name, pictures.displacements(sheets))
        results[experiment.name] = rows
    return results


def _classify(experiment: Experiment, evaluation: Evaluation) -> tuple[list[Row], list[Row]]:
    seeds, sets = _seeds(experiment, evaluation), _sets(experiment)
    jobs = [(each, sets[each.set], seed) for each, _ in experiment.grid for seed in seeds]
    outcomes = iter(evaluation.map(trials.classification, jobs))
    rows, details = [], []
    confusion: list[Row] = []
    composite: list[Row] = []
    sheets = defaultdict(list)
    for (condition, given), label in zip(experiment.grid, _labels(experiment), strict=True):
        runs = [next(outcomes) for _ in seeds]
        conflicts = np.array([run["conflicts"] for run in runs])
        classes = alike_classes([hypothesis.matrix for hypothesis in sets[condition.set]])
        shares, scaled = tables.choices(conflicts, classes), tables.normalised(conflicts)
        right = shares.diagonal(axis1=1, axis2=2)
        rows.append(given | tables.beside_published(condition, "accuracy", right))
        sizes = np.mean([run["sizes"] for run in runs], axis=(0, 1))
        spread = {"conflict_mean": scaled.mean(), "conflict_std": scaled.std()}
        honesty = tables.honesty(np.array([run["claims"] for run in runs]), right)
        details.append(spread | dict(zip(_SIZES, sizes, strict=True)) | honesty)
        confusion += _cells(given, "chosen", shares.sum(axis=0))
        for seed, matrix in zip(seeds, scaled, strict=True):
            composite += _cells(given | {"seed": seed}, "conflict", matrix)
        sheets[Path(condition.set).name].append((label, shares, scaled))
    evaluation.write_table(f"{experiment.name}-confusion", confusion)
    evaluation.write_table(f"{experiment.name}-composite", composite)
    for title, conditions in sheets.items():
        for first in range(0, len(conditions), pictures.PER_SHEET):
            figure = pictures.matrices(title, conditions[first : first + pictures.PER_SHEET])
            evaluation.write_figure(
                f"{experiment.name}-{title}{f'-{first}' if first else ''}", figure
            )
    return rows, details


def _optimise(experiment: Experiment, evaluation: Evaluation) -> tuple[list[Row], list[Row]]:
    seeds, sets = _seeds(experiment, evaluation), _sets(experiment)
    jobs = [
        (each, truth, seed)
        for each, _ in experiment.grid
        for seed in seeds
        for truth in sets[each.set]
    ]
    outcomes = iter(evaluation.map(trials.optimisation, jobs))
    rows, details, every_run = [], [], []
    for condition, given in experiment.grid:
        robots = range(len(sets[condition.set]))
        runs = [{"seed": seed, "true": k} | next(outcomes) for seed in seeds for k in robots]
        deltas = np.reshape([run["delta"] for run in runs], (len(seeds), -1))
        figures = tables.beside_published(condition, "delta", deltas)
        rows.append(given | {"median": np.median(deltas)} | figures)
        details.append(
            {k: np.mean([run[k] for run in runs]) for k in ("aligned_delta", "turn_error")}
        )
        every_run += [given | run for run in runs]
    evaluation.write_table(f"{experiment.name}-runs", every_run)
    return rows, details


def _experiments(name: str, evaluation: Evaluation) -> list[Experiment]:
    return load_experiments(evaluation.config or CONFIGS / f"{name}.yaml", evaluation.quick)


def _seeds(experiment: Experiment, evaluation: Evaluation) -> range:
    return evaluation.seeds(experiment.seeds, experiment.seeds)


def _sets(experiment: Experiment) -> dict[str, Any]:
    return {name: hypothesis_set(name) for name in {each.set for each, _ in experiment.grid}}


def _varied(experiment: Experiment) -> list[str]:
    settings = [given for _, given in experiment.grid]
    return [key for key in settings[0] if len({given[key] for given in settings}) > 1]


def _labels(experiment: Experiment, *without: str) -> Sequence[str]:
    """Each condition in a few words: what sets it apart, other than its set of hypotheses."""
    keys = _varied(experiment)
    keys = [key for key in keys if key not in ("set", *without)] or [
        key for key in experiment.grid[0][1] if key not in ("set", *without)
    ]
    return [", ".join(f"{key} {given[key]}" for key in keys) for _, given in experiment.grid]


def _cells(given: Row, prefix: str, matrix: Array) -> Iterator[Row]:
    for true, values in enumerate(matrix.round(6)):
        yield given | {"true": true} | {f"{prefix}_{k}": value for k, value in enumerate(values)}

"""The default method on the published tasks and on harder ones, beside the published figures."""

from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.classifier import classify
from sm_bootstrap.bootstrap.compare import (
    aligned_error,
    commutativity_delta,
    fold_alike,
    turn_error,
)
from sm_bootstrap.bootstrap.hypotheses import hypothesis_set
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.common import Array
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.sim.robots import make_robot
from sm_bootstrap.sim.simulate import simulate

_PLANAR = ("se2_holonomic_1", "se2_holonomic_2", "se2_nonholonomic_1", "se2_nonholonomic_2")
_GROUPS = ("R2", "SE2", "R3", "SO3", "SE3")


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds = evaluation.seeds(full=20, quick=1)
    rows = _classification(evaluation, seeds) + _calibration(evaluation, seeds)
    evaluation.write_table("accuracy", rows)
    return {"tasks": rows}


def _classification(evaluation: Evaluation, seeds: range) -> list[dict[str, Any]]:
    def accuracy(name: str, truths: int, *conditions: Any) -> tuple[float, int]:
        """Each seed takes ``truths`` of the set's hypotheses as the truth, all of them in turn."""
        count = len(hypothesis_set(name))
        turns = range(1 if evaluation.quick else min(truths, count))
        jobs = [
            (name, (seed * truths + k) % count, seed, *conditions) for seed in seeds for k in turns
        ]
        return float(np.mean(evaluation.map(classified, jobs))), len(jobs)

    rows = []
    for name, published in zip(_PLANAR, (0.49, 0.56, 0.71, 0.49), strict=True):
        rows.append(_row(f"accuracy, 50 steps, {name}", published, *accuracy(name, 14, 50, 0.0)))
    for noise, published in ((0.25, 0.62), (0.5, 0.30)):
        shares, runs = np.transpose([accuracy(name, 3, 1000, noise) for name in _PLANAR])
        rows.append(_row(f"accuracy, noise {noise}", published, shares.mean(), runs.sum()))
    spatial = accuracy("se3_holonomic", 2, 1000, 0.0, "S", 0.5)
    return [*rows, _row("accuracy, se3_holonomic, step 0.5", 0.56, *spatial)]


def _calibration(evaluation: Evaluation, seeds: range) -> list[dict[str, Any]]:
    def runs(robot: str, steps: int = 1000, noise: float = 0.0) -> list[dict[str, Any]]:
        return evaluation.map(calibrated, [(robot, seed, steps, noise) for seed in seeds])

    def mean(results: list[dict[str, Any]], key: str) -> tuple[float, int]:
        return float(np.mean([result[key] for result in results])), len(results)

    def under(results: list[dict[str, Any]], bound: float) -> tuple[float, int]:
        return float(np.mean([result["aligned"] < bound for result in results])), len(results)

    clean, planar = runs("se2_holonomic_3"), runs("SE2")
    spatial = runs("SE3", 1000 if evaluation.quick else 5000)
    rows = [
        _row("mean delta, se2_holonomic_3", 0.238, *mean(clean, "delta")),
        _row("worst turn-gain error there", None, max(r["turn"] for r in clean), len(clean)),
        _row("mean delta, noise 0.1", 0.029, *mean(runs("se2_holonomic_3", noise=0.1), "delta")),
        _row("random 3x3 within 1%", None, *under(planar, 0.01)),
        _row("mecanum within 1%", None, *under(runs("mecanum"), 0.01)),
        _row("random 6x6 within 5%", None, *under(spatial, 0.05)),
    ]
    for group in _GROUPS:
        results = {"SE2": planar, "SE3": spatial}.get(group) or runs(group)
        right = np.mean([result["group"] == group for result in results])
        rows.append(_row(f"group found, {group}", None, right, len(results)))
    return rows


def classified(
    name: str,
    truth: int,
    seed: int,
    steps: int,
    noise: float,
    pattern: str = "SA",
    step: float = 1.5,
) -> bool:
    hypotheses = hypothesis_set(name)
    walk = simulate(hypotheses[truth], pattern, steps, step, noise=noise, seed=100 * seed + truth)
    return fold_alike(hypotheses[classify(walk.chain, hypotheses).best].matrix, walk.matrix)


def calibrated(robot: str, seed: int, steps: int, noise: float) -> dict[str, Any]:
    """``robot`` is a group, for a random robot on it, a hypothesis set or a built-in robot."""
    truth: Any = f"{robot}:{seed % 3}" if robot == "se2_holonomic_3" else robot
    if robot in _GROUPS:
        axes = make_robot(robot).matrix
        truth = axes @ random_matrix(axes.shape[1], np.random.default_rng(seed))
    walk = simulate(truth, "SA", steps, noise=noise, seed=seed)
    model = calibrate(walk.chain)
    return {
        "group": model.group,
        "delta": commutativity_delta(model.matrix, walk.matrix),
        "turn": turn_error(model.matrix, walk.matrix),
        "aligned": aligned_error(model.matrix, walk.matrix),
    }


def random_matrix(size: int, rng: np.random.Generator) -> Array:
    """With singular values from 0.5 to 1.5."""
    left, right = (np.linalg.qr(rng.normal(size=(size, size)))[0] for _ in range(2))
    return left * rng.uniform(0.5, 1.5, size) @ right


def _row(task: str, published: float | None, ours: float, runs: int) -> dict[str, Any]:
    return {"task": task, "published": published, "ours": float(ours), "runs": int(runs)}

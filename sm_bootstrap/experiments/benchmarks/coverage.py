"""Whether calibrate's error bars cover the truth, and whether it is ever sure and wrong."""

from dataclasses import replace
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.compare import align, aligned_error, turn_error
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.chain import Chain
from sm_bootstrap.experiments.benchmarks.accuracy import random_matrix
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.sim.simulate import simulate

_ROBOTS = ("differential", "omnidirectional", "mecanum", "random")
_NOISES = (0.0, 0.01, 0.02, 0.05, 0.1)
_STEPS = (200, 500, 1000, 2000)
DECOYS = ("retraced", "noise", "clock", "another stretch")


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds = evaluation.seeds(full=200, quick=12)
    runs = evaluation.map(honest_run, [(seed,) for seed in seeds])
    decoys = evaluation.map(decoy_run, [(kind, seed) for kind in DECOYS for seed in seeds[::10]])
    evaluation.write_table("coverage", runs)
    sure = [each for each in runs if each["verdict"] == "determined"]
    return {
        "runs": len(runs),
        "determined": len(sure),
        "coverage": _mean(runs, "covered"),
        "coverage_of_determined": _mean(sure, "covered"),
        "coverage_of_turn_gains": _mean(runs, "turn_covered"),
        "worst_determined_error": max((each["error"] for each in sure), default=None),
        "sure_and_wrong": sum(each["error"] > 0.05 for each in sure),
        "decoys": len(decoys),
        "decoys_determined": decoys.count("determined"),
    }


def honest_run(seed: int) -> dict[str, Any]:
    """A random robot, noise, length and pattern. ``covered`` is a share of the entries."""
    rng = np.random.default_rng(seed)
    name, pattern = _ROBOTS[seed % len(_ROBOTS)], str(rng.choice(["S", "SA"]))
    noise, steps = float(rng.choice(_NOISES)), int(rng.choice(_STEPS))
    robot = random_matrix(3, rng) if name == "random" else name
    walk = simulate(robot, pattern, steps, noise=noise, seed=seed)
    model = calibrate(walk.chain)
    covered = np.zeros(walk.matrix.shape, bool)
    if model.matrix.shape == walk.matrix.shape:
        miss = np.abs(align(walk.matrix, model.matrix) - model.matrix)
        covered = miss <= 1.96 * model.matrix_std + 1e-9
    # Entries that the convention sets, such as a differential's sideways slip, cannot be wrong.
    free = model.matrix_std > 1e-7 if covered.shape == model.matrix.shape else ~covered
    return {
        "robot": name,
        "pattern": pattern,
        "noise": noise,
        "steps": steps,
        "verdict": model.verdict,
        "error": max(error(model.matrix, walk.matrix) for error in (turn_error, aligned_error)),
        "covered": float(covered[free].mean()),
        "turn_covered": float(covered[-1].mean()),
    }


def decoy(kind: str, seed: int, steps: int = 1000) -> Chain:
    """A log from which nothing can be learned, though it may look as if something could."""
    rng = np.random.default_rng(seed)
    robot, noise = _ROBOTS[seed // 10 % 3], 0.01 * (seed // 10 % 2)
    if kind == "retraced":
        # Gentle arcs that never come near each other, driven out and back again and again.
        out = simulate(robot, "S", 1, seed=seed)
        ahead = np.linalg.pinv(out.matrix) @ [0.1, 0, 0]
        bends = 0.05 * np.sin(np.arange(50) / 6 + rng.uniform(0, 6))
        arc = ahead + np.outer(bends, np.linalg.pinv(out.matrix) @ [0, 0, 1])
        controls = np.tile(np.vstack([arc, -arc[::-1]]), (steps // 100, 1))
        body = out.simulator
        body.reset()
        rows = [(body.move(u) * u, body.sense()) for u in np.vstack([0 * ahead, controls])]
        inputs, seen = map(np.array, zip(*rows, strict=True))
        seen += noise * rng.normal(size=seen.shape)
        return Chain(inputs, seen, out.chain.input_names, out.chain.channel_names)
    chain = simulate(robot, "S", 2 * steps, noise=noise, seed=seed).chain
    first = replace(chain.between(0, steps), scheduled=None, blocked=None)
    ticks = np.arange(steps)[:, None]
    samples = {
        "noise": rng.normal(size=first.samples.shape),
        "clock": np.hstack([ticks, ticks % 60, ticks + rng.normal(size=ticks.shape), ticks // 7]),
        "another stretch": chain.samples[steps : 2 * steps],
    }[kind]
    return replace(first, samples=np.asarray(samples, float))


def decoy_run(kind: str, seed: int) -> str:
    return calibrate(decoy(kind, seed)).verdict


def _mean(runs: list[dict[str, Any]], key: str) -> float | None:
    return float(np.mean([each[key] for each in runs])) if runs else None

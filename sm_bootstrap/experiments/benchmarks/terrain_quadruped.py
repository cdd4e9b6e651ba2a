"""Telling the quadruped's grounds apart, as published and by ``learn_terrain`` (MuJoCo)."""

from typing import Any

import numpy as np

from sm_bootstrap.agents.gaits import Gaits
from sm_bootstrap.agents.strategy import Body
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.published_terrain import (
    EPOCH,
    ends,
    epochs,
    gait_accuracy,
    ground_accuracy,
)
from sm_bootstrap.experiments.terrain_scores import accuracies, clustering, named, tally
from sm_bootstrap.report.style import BLUE, FAINT, RED, drawing
from sm_bootstrap.report.terrain import draw_confusion
from sm_bootstrap.sim.physics.quadruped import GROUNDS, Ground, Quadruped
from sm_bootstrap.sim.simulate import Run, record
from sm_bootstrap.terrain.recogniser import UNKNOWN, learn_terrain

NOISE = 0.02
#: The published sensors. Both methods get these and no others.
SENSES = ("knees", "feet", "accelerometer")
#: By the number of actions known, in the published simulation.
PUBLISHED, PUBLISHED_GAIT = (0.431, 0.629, 0.706), 0.816
#: The seconds that two actions last.
WINDOW = 4.0
UNLEARNED = {"ice": Ground(0.1), "rubble": Ground(0.74, bumps=0.12)}


def run(evaluation: Evaluation) -> dict[str, Any]:
    length = 400 if evaluation.quick else 2400
    trials = evaluation.map(_trial, [(seed, length) for seed in evaluation.seeds(full=2, quick=1)])
    bayes = np.mean([trial["bayes"] for trial in trials], axis=0)
    counts = np.sum([trial["counts"] for trial in trials], axis=0)
    ours = accuracies(counts)
    names = "sensors only", "one action", "two actions"
    with drawing(11, 4.4) as figure:
        bars, square = figure.subplots(1, 2)
        bars.bar(
            np.arange(3) - 0.2, np.multiply(PUBLISHED, 100), 0.4, color=FAINT, label="published"
        )
        bars.bar(np.arange(3) + 0.2, 100 * bayes, 0.4, color=RED, label="their method here")
        bars.bar(3, 100 * ours["accuracy"], 0.4, color=BLUE, label="learn_terrain")
        bars.set_xticks(range(4), [*names, f"{WINDOW:g} s"])
        bars.set(ylabel="grounds named rightly (%)", ylim=(0, 112))
        bars.legend(ncols=3, loc="upper left")
        draw_confusion(square, counts / counts.sum(axis=1)[:, None], list(GROUNDS), "learn_terrain")
        evaluation.write_figure("terrain-quadruped", figure)
    return {
        "naive_bayes": [
            {"knowing": name, "published": theirs, "accuracy": here}
            for name, theirs, here in zip(names, PUBLISHED, bayes, strict=True)
        ],
        "gait": {"published": PUBLISHED_GAIT, "accuracy": np.mean([t["gait"] for t in trials])},
        "ours": ours | {"error_ratio": (1 - ours["accuracy"]) / (1 - bayes.max())},
        "unknown": {name: np.mean([t["unknown"][name] for t in trials]) for name in UNLEARNED},
        "clustering_adjusted_rand": np.mean([trial["clustering"] for trial in trials]),
        "seeds": len(trials),
    }


def _walk(ground: Ground, length: int, seed: int) -> Run:
    robot = Quadruped(ground, sensors=SENSES, sensor_noise=NOISE, seed=seed)
    gaits = Gaits(Body(4, len(robot.channels), robot.step), np.random.default_rng(seed))
    return record(robot, gaits, length * EPOCH)


def _trial(seed: int, length: int) -> dict[str, Any]:
    """Ours learns from the first half of each run, and is scored on the second."""
    runs = {g: _walk(GROUNDS[g], length, 10 * seed + k) for k, g in enumerate(GROUNDS)}
    walked = [epochs(each) for each in runs.values()]
    half = length // 2
    learned = {name: each.chain.between(0, half * EPOCH) for name, each in runs.items()}
    recogniser = learn_terrain(learned, WINDOW)
    names = {}
    for (name, each), own in zip(runs.items(), walked, strict=True):
        last = ends(own, 2)
        names[name] = recogniser.recognise(each.chain, EPOCH * (last[last > half + 1] + 1))
    strange = {
        name: named(recogniser, [_walk(ground, length // 12, seed).chain], WINDOW)
        for name, ground in UNLEARNED.items()
    }
    brief = {name: [log.between(0, 200 * EPOCH)] for name, log in learned.items()}
    return {
        "bayes": [ground_accuracy(walked, actions) for actions in range(3)],
        "gait": gait_accuracy(walked),
        "counts": tally(names),
        "unknown": {name: own.count(UNKNOWN) / len(own) for name, own in strange.items()},
        "clustering": clustering(brief, len(brief))["adjusted_rand"],
    }

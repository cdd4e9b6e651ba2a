"""How much each change of representation moves the result of calibrate."""

from dataclasses import replace
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.compare import aligned_error
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.sim.arrays import RingLidar
from sm_bootstrap.sim.drive import Drive
from sm_bootstrap.sim.nuisances import NUISANCES, disturb, invertible, map_commands
from sm_bootstrap.sim.simulate import simulate


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds, results = evaluation.seeds(full=6, quick=1), {}
    for log in ("babbling", "ring"):
        runs = evaluation.map(_effects, [(log, seed) for seed in seeds])
        results[log] = [
            {
                "change": change,
                "determined": np.mean([run[change][0] for run in runs]),
                "largest effect": max((r[change][1] for r in runs if r[change][0]), default=None),
            }
            for change in runs[0]
        ]
    return results


def _effects(log: str, seed: int) -> dict[str, tuple[bool, float]]:
    """For each change: whether both verdicts are ``determined``, and how far the matrix moves."""
    if log == "ring":
        chain = Drive().record(RingLidar(declared=False), seed)
    else:
        chain = simulate(noise=0.01, seed=seed).chain
    plain = calibrate(chain)

    def effect(changed: Chain, undo: Array | None = None) -> tuple[bool, float]:
        model = calibrate(changed)
        sure = model.verdict == plain.verdict == "determined"
        return sure, aligned_error(
            model.matrix if undo is None else model.matrix @ undo, plain.matrix
        )

    commands = invertible(2, np.random.default_rng(seed))
    folded = np.abs(chain.samples - np.median(chain.samples, axis=0))
    names = [name for name in NUISANCES if log == "ring" or name != "respace"]
    return {
        **{name: effect(disturb(chain, [name], seed)) for name in names},
        "fold about the median": effect(replace(chain, samples=folded)),
        "linear map of the commands": effect(map_commands(chain, commands), commands),
    }

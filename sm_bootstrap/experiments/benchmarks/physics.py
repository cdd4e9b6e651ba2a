"""Calibrating a wheeled base with inertia and slip, against a fit to its true poses (MuJoCo)."""

from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.calibrate import calibrate
from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.groups import SE2
from sm_bootstrap.sim.simulate import simulate

STEPS, SENSOR_NOISE = 1000, 0.01


def run(evaluation: Evaluation) -> dict[str, Any]:
    rows = evaluation.map(_trial, [(seed,) for seed in evaluation.seeds(full=20, quick=2)])
    evaluation.write_table("seeds", rows)
    errors = np.array([row["turn_error"] for row in rows])
    return {
        "turn_error": errors.mean(),
        "worst_turn_error": errors.max(),
        "within_one_percent": np.mean(errors < 0.01),
        "determined_rate": np.mean([row["verdict"] == "determined" for row in rows]),
        "nominal_turn_error": np.mean([row["nominal_turn_error"] for row in rows]),
        "slip": np.mean([row["slip"] for row in rows]),
        "seeds": len(rows),
    }


def _trial(seed: int) -> dict[str, Any]:
    babbled = simulate(
        "wheeled", "S", STEPS, sensor_noise=SENSOR_NOISE, seed=seed, settings={"vary": 0.5}
    )
    twists = SE2.log(SE2.between(babbled.poses[:-1], babbled.poses[1:]))
    encoders = babbled.chain.inputs[1:]
    fitted = np.linalg.lstsq(encoders, twists, rcond=None)[0].T
    model = calibrate(babbled.chain)
    return {
        "seed": seed,
        "verdict": model.verdict,
        "turn_error": turn_error(model.matrix, fitted),
        "nominal_turn_error": turn_error(babbled.matrix, fitted),
        # The share of the turning that no matrix explains.
        "slip": np.std(twists[:, 2] - encoders @ fitted[2]) / np.std(twists[:, 2]),
    }

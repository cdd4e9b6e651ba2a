"""Calibrating a wheeled base with inertia and slip, against a fit to its true poses (MuJoCo)."""

from typing import Any

import numpy as np

from sm_bootstrap.agents.patterns import Simple
from sm_bootstrap.agents.strategy import Body
from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.groups import SE2
from sm_bootstrap.sim.arrays import RingLidar
from sm_bootstrap.sim.physics.wheeled import Wheeled
from sm_bootstrap.sim.simulate import record

STEPS, SENSOR_NOISE = 1000, 0.01
#: Lidar beams (none means the four published sensors) and friction. The first is the headline.
CASES = {
    "lidar": (180, 0.8),
    "four sensors": (0, 0.8),
    "lidar, slippery floor": (180, 0.4),
}


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds = evaluation.seeds(full=20, quick=2)
    cases = list(CASES)[:1] if evaluation.quick else list(CASES)
    rows = evaluation.map(_trial, [(case, seed) for case in cases for seed in seeds])
    evaluation.write_table("seeds", rows)
    summaries = [_summary([row for row in rows if row["case"] == case]) for case in cases]
    return {"turn_error": summaries[0]["turn_error"], "cases": summaries, "seeds": len(seeds)}


def _summary(rows: list[dict[str, Any]]) -> dict[str, Any]:
    errors = np.array([row["turn_error"] for row in rows])
    return {
        "case": rows[0]["case"],
        "turn_error": errors.mean(),
        "worst": errors.max(),
        "within_1%": np.mean(errors < 0.01),
        "determined": np.mean([row["verdict"] == "determined" for row in rows]),
        "nominal_error": np.mean([row["nominal_error"] for row in rows]),
        "slip": np.mean([row["slip"] for row in rows]),
    }


def _trial(case: str, seed: int) -> dict[str, Any]:
    beams, friction = CASES[case]
    sensors = [RingLidar(beams)] if beams else None
    base = Wheeled(friction=friction, sensors=sensors, sensor_noise=SENSOR_NOISE, seed=seed)
    body = Body(len(base.robot.inputs), len(base.channels), base.step)
    babbled = record(base, Simple(body, np.random.default_rng(seed), vary=0.5), STEPS)
    twists = SE2.log(SE2.between(babbled.poses[:-1], babbled.poses[1:]))
    encoders = babbled.chain.inputs[1:]
    fitted = np.linalg.lstsq(encoders, twists, rcond=None)[0].T
    model = calibrate(babbled.chain)
    return {
        "case": case,
        "seed": seed,
        "verdict": model.verdict,
        "turn_error": turn_error(model.matrix, fitted),
        "nominal_error": turn_error(babbled.matrix, fitted),
        # The share of the turning that no matrix explains.
        "slip": np.std(twists[:, 2] - encoders @ fitted[2]) / np.std(twists[:, 2]),
    }

"""The quadruped's gaits, its body schema, and the calibration of its turns (MuJoCo)."""

from typing import Any

import numpy as np

from sm_bootstrap.agents.gaits import GAITS, LEGS, STRIDE
from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.groups import SE2
from sm_bootstrap.report.style import drawing
from sm_bootstrap.sensing.structure import inspect
from sm_bootstrap.sim.simulate import simulate

NOISE = 0.01
#: Controls of babbling with the hips, epochs of random amplitudes, and strides of each gait.
BABBLING, BOUNDS, STRIDES = 3000, 400, 12


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds = evaluation.seeds(full=10, quick=2)
    schemas = evaluation.map(_schema, [(seed,) for seed in seeds])
    turns = evaluation.map(_turning, [(seed,) for seed in seeds])
    evaluation.write_table("turning", turns)
    with drawing(12, 3.6) as figure:
        flows, paths = figure.subplots(1, 2, width_ratios=[3, 2])
        figure.colorbar(flows.imshow(schemas[0]["flow"], cmap="Blues"), shrink=0.4)
        flows.set_xticks(
            range(len(schemas[0]["names"])), schemas[0]["names"], rotation=60, ha="right"
        )
        flows.set_yticks(range(len(LEGS)), LEGS)
        flows.set_title("transfer entropy from each motor")
        for gait in GAITS:
            walk = simulate(
                "quadruped", "gaits", STRIDES * STRIDE, start=SE2.identity, settings={"gait": gait}
            )
            paths.plot(*walk.poses[::10, :2].T, label=gait)
        paths.set(title=f"{STRIDES} s of each gait on cardboard", xlabel="m", ylabel="m", aspect=1)
        figure.legend(loc="outside right center")
        evaluation.write_figure("quadruped", figure)
    return {
        "own_hip_strongest": np.mean([schema["own"] for schema in schemas]),
        "turning": turns,
        "turn_error": np.mean([row["turn_error"] for row in turns]),
        "seeds": len(seeds),
    }


def _schema(seed: int) -> dict[str, Any]:
    found = inspect(
        simulate("quadruped", "S", BABBLING, sensor_noise=NOISE, seed=seed).chain
    ).information
    assert found is not None
    names, flow = found.names[len(LEGS) :], found.flow[len(LEGS) :, : len(LEGS)].T
    own = [names[row.argmax()] == f"s_hip_{leg}" for leg, row in zip(LEGS, flow, strict=True)]
    return {"own": own, "names": [name.removeprefix("s_") for name in names], "flow": flow}


def _turning(seed: int) -> dict[str, Any]:
    """The truth is a fit to the true poses, of which no matrix explains all."""
    walk = simulate("bounding", "amplitudes", BOUNDS, sensor_noise=NOISE, seed=seed)
    twists = SE2.log(SE2.between(walk.poses[:-1], walk.poses[1:]))
    fitted = np.linalg.lstsq(walk.chain.inputs[1:], twists, rcond=None)[0].T
    model = calibrate(walk.chain)
    return {
        "seed": seed,
        "verdict": model.verdict,
        "true_gains": fitted[2],
        "gains": model.matrix[-1],
        "stated_error": np.linalg.norm(model.matrix_std[-1]) / np.linalg.norm(fitted[2]),
        "turn_error": turn_error(model.matrix, fitted),
    }

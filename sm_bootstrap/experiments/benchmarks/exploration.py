"""How many steps active exploration needs to find the turn gains, against pattern SA."""

from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.classifier import classify
from sm_bootstrap.bootstrap.compare import turn_error
from sm_bootstrap.bootstrap.hypotheses import hypothesis_set
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.common import Array
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.navigation_truth import ROBOTS, STEP
from sm_bootstrap.sim.simulate import simulate

NOISE, TARGET = 0.05, 0.01
#: The lengths at which each pattern's chain is calibrated.
_LENGTHS = {"active": (100, 200, 400), "SA": (200, 400, 800, 1600)}
_SET, _SHORT, _LOUD = "se2_holonomic_2", 40, 0.1


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds, results = evaluation.seeds(full=20, quick=2), {}
    for pattern, lengths in _LENGTHS.items():
        lengths = lengths[:2] if evaluation.quick else lengths
        found = np.array(evaluation.map(turn_errors, [(seed, pattern, lengths) for seed in seeds]))
        medians = np.median(found, axis=0)
        rows = [
            {"seed": s, **dict(zip(map(str, lengths), e, strict=True))}
            for s, e in zip(seeds, found, strict=True)
        ]
        evaluation.write_table(f"turn_errors_{pattern}", rows)
        right = evaluation.map(classified, [(seed, pattern) for seed in seeds])
        results[pattern] = {
            "median turn error by steps": dict(zip(map(str, lengths), medians, strict=True)),
            "steps to 1%": steps_to_target(lengths, medians),
            f"accuracy on {_SET} after {_SHORT} steps": np.mean(right),
        }
    ratio = results["active"]["steps to 1%"] / results["SA"]["steps to 1%"]
    return {**results, "ratio of steps": ratio}


def turn_errors(seed: int, pattern: str, lengths: list[int]) -> list[float]:
    """The error of ``calibrate`` on the first steps of one run, for each count of steps."""
    babble = simulate(
        [*ROBOTS.values()][seed % 2], pattern, lengths[-1], STEP, noise=NOISE, seed=seed
    )
    models = (calibrate(babble.chain.between(0, steps + 1), "SE2") for steps in lengths)
    return [turn_error(model.matrix, babble.matrix) for model in models]


def classified(seed: int, pattern: str) -> bool:
    hypotheses = hypothesis_set(_SET)
    true = seed % len(hypotheses)
    settings = {"hypotheses": hypotheses} if pattern == "active" else {}
    chain = simulate(
        hypotheses[true], pattern, _SHORT, STEP, noise=_LOUD, seed=seed, settings=settings
    ).chain
    return classify(chain, hypotheses).best == true


def steps_to_target(lengths: tuple[int, ...], errors: Array) -> float:
    """Where the error falls below the target for good, read off log-log axes.

    The first length if it is below from the start, and NaN if it never gets there.
    """
    above = np.flatnonzero(errors > TARGET)
    if not len(above):
        return lengths[0]
    if (k := above[-1]) == len(errors) - 1:
        return np.nan
    share = np.log(errors[k] / TARGET) / np.log(errors[k] / errors[k + 1])
    return float(lengths[k] * (lengths[k + 1] / lengths[k]) ** share)

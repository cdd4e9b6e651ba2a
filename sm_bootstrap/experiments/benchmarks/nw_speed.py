"""Time of the published Nadaraya-Watson conflict, and of adding a row to a growing map."""

import time
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.classifier import classify
from sm_bootstrap.bootstrap.hypotheses import hypothesis_set, published_sets
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.mapping.anchors import AnchorMap
from sm_bootstrap.mapping.hypothesis import Hypothesis
from sm_bootstrap.sim.simulate import simulate

TARGET_MS = {"SE2": 2.0, "SE3": 6.0}


def run(evaluation: Evaluation) -> dict[str, Any]:
    """Everything runs in this process, so that one timing does not slow another."""
    names, rows = published_sets(), []
    for done, name in enumerate(names):
        evaluation.progress(name, done / len(names))
        rows.append(_classifying(name, evaluation.seeds(full=3, quick=1)))
    evaluation.write_table("nw-speed", rows)
    return {"per_hypothesis": rows, "add_row_us": _growing(20_000 if evaluation.quick else 200_000)}


def _classifying(name: str, seeds: range) -> dict[str, Any]:
    """A whole call of ``classify`` on 1000 steps, divided by the number of hypotheses."""
    hypotheses = hypothesis_set(name)
    group = hypotheses[0].group.name
    pattern = "SA" if group == "SE2" else "S"
    chains = [simulate(truth, pattern, seed=seed).chain for truth in hypotheses for seed in seeds]
    classify(chains[0], hypotheses, "nw")
    start = np.array([time.perf_counter(), time.process_time()])
    for chain in chains:
        classify(chain, hypotheses, "nw")
    spent = [time.perf_counter(), time.process_time()] - start
    wall, cpu = 1e3 * spent / (len(chains) * len(hypotheses))
    return {"set": name, "wall_ms": wall, "cpu_ms": cpu, "target_ms": TARGET_MS[group]}


def _growing(steps: int) -> dict[str, float]:
    """CPU time per row in the first and the last tenth of a long walk."""
    walk = simulate(steps=steps, noise=0.05, sensors=[])
    anchor_map, chain = AnchorMap(Hypothesis(walk.group, walk.matrix), 1.5), walk.chain
    anchor_map.add(chain.inputs[0])
    times = []
    for tenth in np.array_split(chain.inputs[1:], 10):
        start = time.process_time()
        for row in tenth:
            anchor_map.add(row)
        times.append(1e6 * (time.process_time() - start) / len(tenth))
    return {"first_tenth": times[0], "last_tenth": times[-1]}

"""The time from each cause of a stop to a zero at the driver: the worst of 20 trials."""

from typing import Any

from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.ros_trial import run_trial


def run(evaluation: Evaluation) -> dict[str, Any]:
    return run_trial("stops", len(evaluation.seeds(20, 1)))

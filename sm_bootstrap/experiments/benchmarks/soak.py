"""The nodes killed and restarted at random: steps lost or doubled, and leaks."""

from typing import Any

from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.ros_trial import run_trial


def run(evaluation: Evaluation) -> dict[str, Any]:
    return run_trial("soak", 6 if evaluation.quick else 60, evaluation.seeds(1, 1)[0])

"""The mapper node's load over an hour of a 1080-beam lidar at 40 Hz and feedback at 100 Hz."""

from typing import Any

from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.ros_trial import run_trial


def run(evaluation: Evaluation) -> dict[str, Any]:
    return run_trial("throughput", 120 if evaluation.quick else 3600)

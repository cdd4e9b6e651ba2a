"""Published scenario V: chain length, subsets, noise and sensors."""

from functools import partial

from sm_bootstrap.experiments.scenarios.runner import run_scenario

CONFIGURABLE = True
run = partial(run_scenario, "scenario-5")

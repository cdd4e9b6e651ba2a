"""Published scenario II: patterns and step sizes on SE(2)."""

from functools import partial

from sm_bootstrap.experiments.scenarios.runner import run_scenario

CONFIGURABLE = True
run = partial(run_scenario, "scenario-2")

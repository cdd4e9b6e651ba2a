"""Published scenario VI: the particle swarm."""

from functools import partial

from sm_bootstrap.experiments.scenarios.runner import run_scenario

CONFIGURABLE = True
run = partial(run_scenario, "scenario-6")

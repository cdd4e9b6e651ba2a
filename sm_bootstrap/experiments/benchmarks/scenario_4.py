"""Published scenario IV: the baseline against a ground-truth map."""

from functools import partial

from sm_bootstrap.experiments.scenarios.runner import run_scenario

CONFIGURABLE = True
run = partial(run_scenario, "scenario-4")

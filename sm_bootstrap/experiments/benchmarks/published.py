"""The headline figures of the published method, beside ours."""

from functools import partial

from sm_bootstrap.experiments.scenarios.runner import run_scenario

CONFIGURABLE = True
run = partial(run_scenario, "published")

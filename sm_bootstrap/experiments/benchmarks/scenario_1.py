"""Published scenario I: conflict against displacement and kernel width."""

from functools import partial

from sm_bootstrap.experiments.scenarios.runner import run_displacement

CONFIGURABLE = True
run = partial(run_displacement, "scenario-1")

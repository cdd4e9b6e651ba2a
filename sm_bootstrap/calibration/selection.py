"""The simplest model of the motors and the clocks that fits as well as any."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sm_bootstrap.calibration.comparison import is_better
from sm_bootstrap.calibration.problem import MOTORS, Key, Parameter, Problem
from sm_bootstrap.calibration.solver import Fit, solve

#: Steps that a richer model gets to show a gain, and then to settle.
_TRIAL, _SETTLE = 2, 8
_TIME_CONSTANT = 0.2


def simplest(fit: Fit) -> Fit:
    """Add the feature that gains most, for as long as one wins clearly."""
    while True:
        trials = [solve(problem, _TRIAL) for problem in _richer(fit.problem)]
        promising = sorted((t for t in trials if t.loss < fit.loss - 2), key=lambda t: t.loss)
        settled = [solve(trial.problem, _SETTLE) for trial in promising[:2]]
        winners = [t for t in settled if is_better(fit.block_losses - t.block_losses, fit.count)]
        if not winners:
            return fit
        fit = solve(min(winners, key=lambda trial: trial.loss).problem)


def _richer(problem: Problem) -> Iterator[Problem]:
    """The problem with each feature that it lacks, started where that has an effect."""
    timeline, chain = problem.timeline, problem.timeline.chain
    if not timeline.timed:
        return
    seconds = np.ptp(timeline.clock)
    offsets = {key: each for key, each in problem.parameters.items() if key[1] == "time_offset"}
    options: dict[Key, Parameter] = {
        (owner, "clock_drift"): Parameter.free(0, 1 / seconds) for owner, _ in offsets
    }
    if may_be_commands(problem):
        options |= {(MOTORS, name): each for name, each in _motor_features(problem).items()}
    for key, parameter in options.items():
        if key in problem.parameters or (key[1] == "clock_drift" and len(chain.starts) > 1):
            continue
        richer = problem.changed({key: parameter})
        # A slower response stands in for part of the delay.
        late = _delay_of(richer) - _delay_of(problem)
        yield richer.changed({k: replace(p, value=p.value - late) for k, p in offsets.items()})


def may_be_commands(problem: Problem) -> bool:
    """A topic's type says whether it is feedback. A column does not."""
    chain = problem.timeline.chain
    from_topics = any(sensor.frame or sensor.kind != "scan" for sensor in chain.sensors)
    return chain.commanded or not from_topics


def _motor_features(problem: Problem) -> dict[str, Parameter]:
    timeline = problem.timeline
    seconds = timeline.durations.clip(timeline.period / 2)[:, None]
    rates = timeline.steps / seconds
    fast = np.array([np.quantile(abs(r[r != 0]), 0.9) if r.any() else 1.0 for r in rates.T])
    return {
        "time_constant": Parameter.free(_TIME_CONSTANT, 0.5, least=1e-3),
        "acceleration_limit": Parameter.free(2 * fast, 2 * fast, least=fast / 20),
        "deadband": Parameter.free(0.03 * fast, 0.3 * fast, least=0.0),
        "saturation": Parameter.free(0.92 * fast, 0.3 * fast, least=fast / 10),
    }


def _delay_of(problem: Problem) -> float:
    """The seconds by which the motors' response trails their inputs on average."""
    asked = problem.timeline.inputs
    behind = (asked - problem.inputs).cumsum(axis=0)
    changes = np.diff(
        asked / problem.timeline.durations.clip(problem.timeline.period / 2)[:, None], axis=0
    )
    if not {"time_constant", "acceleration_limit"} & problem.own(MOTORS).keys():
        return 0.0
    span = max(round(2 / problem.timeline.period), 1)
    speeds = changes.cumsum(axis=0)
    lost, sped = behind[1 + span :] - behind[1:-span], speeds[span:] - speeds[:-span]
    return float(np.sum(lost * sped) / (np.sum(sped**2) + 1e-300))

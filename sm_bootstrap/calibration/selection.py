"""The simplest model of the motors and the clocks that fits as well as any."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import expit

from sm_bootstrap.calibration.comparison import is_better
from sm_bootstrap.calibration.problem import MATRIX, MOTORS, SKID, STEERING, Key, Parameter, Problem
from sm_bootstrap.calibration.solver import Fit, solve
from sm_bootstrap.calibration.thresholds import AMPLE_GAIN
from sm_bootstrap.common import Array

#: Steps that a richer model gets to show a gain, and then to settle.
_TRIAL, _SETTLE = 2, 8
_TIME_CONSTANT = 0.2
_STATIC = ("deadband", "saturation")


def simplest(fit: Fit) -> tuple[Fit, list[Array]]:
    """Add the feature that gains most, for as long as one wins clearly.

    Also gives the doubts that close comparisons leave, as shares of what they do to the matrix.
    """
    doubts: list[Array] = []
    while True:
        trials = {name: solve(problem, _TRIAL) for name, problem in _richer(fit.problem)}
        for name in sorted(trials, key=lambda name: trials[name].loss)[:2]:
            if trials[name].loss < fit.loss + 1:
                trials[name] = solve(trials[name].problem, _SETTLE)
        clear = [
            n for n, t in trials.items() if is_better(fit.block_losses - t.block_losses, fit.count)
        ]
        winners = [n for n in clear if _gain(fit, trials[n]) > _needed(fit.problem, n[1])]
        winners = [n for n in winners if n[1] not in _STATIC or _beats_skidding(fit, trials[n])]
        winners = winners or [n for n, t in trials.items() if _explains_the_delay(fit, t, n[1])]
        if not winners:
            return fit, doubts + [_doubt(fit, t, n[1], n in clear) for n, t in trials.items()]
        best = solve(min((trials[name] for name in winners), key=lambda trial: trial.loss).problem)
        # A feature that explains little may stand in for another.
        doubts.append(0.7 * np.exp(-_gain(fit, best) / AMPLE_GAIN) * shift(fit, best))
        fit = best


def _gain(fit: Fit, richer: Fit) -> float:
    return (fit.loss - richer.loss) / fit.count


def _needed(problem: Problem, feature: str) -> float:
    """A floor that skids looks a little like a deadband, and that would rescale every gain."""
    if feature not in _STATIC or problem.timeline.chain.commanded:
        return 0.0
    return np.inf if all(term.device.smoothed for term in problem.terms) else AMPLE_GAIN


def _beats_skidding(fit: Fit, richer: Fit) -> bool:
    skidding = fit.problem.changed({SKID: Parameter.free(0, 0.5)})
    return richer.loss < solve(skidding, _SETTLE).loss


def _explains_the_delay(fit: Fit, richer: Fit, feature: str) -> bool:
    """Motors that are late are mostly slow as well. So that needs no proof, only a better fit."""
    parameters = fit.problem.parameters.items()
    delay = min(each.value[0] for key, each in parameters if key[1] == "time_offset")
    return feature == "time_constant" and delay > _TIME_CONSTANT / 2 and richer.loss < fit.loss - 1


def _doubt(fit: Fit, richer: Fit, feature: str, is_clear: bool) -> Array:
    """The error of the matrix that a feature leaves open when it is not taken."""
    problem = fit.problem
    if feature in _STATIC:
        # The gains are then a mean, and another weighing of the speeds would give another.
        ours, theirs = (each.inputs @ each.matrix[3:].T for each in (problem, richer.problem))
        share = np.linalg.norm(theirs - ours) / (np.linalg.norm(ours) or 1)
        return is_clear * min(float(share), 0.1) / 4 * problem.turn_rows
    added = len(richer.problem.spreads) - len(problem.spreads)
    surprise = (1 + added / 2) * np.log(fit.count + 1)
    return np.sqrt(expit(fit.loss - richer.loss - surprise)) * shift(fit, richer)


def shift(fit: Fit, other: Fit) -> Array:
    return other.problem.parameters[MATRIX].value - fit.problem.parameters[MATRIX].value


def _richer(problem: Problem) -> Iterator[tuple[Key, Problem]]:
    """The problem with each feature that it lacks, started where that has an effect."""
    timeline, chain = problem.timeline, problem.timeline.chain
    if not timeline.timed:
        return
    seconds = np.ptp(timeline.clock)
    offsets = {key: each for key, each in problem.parameters.items() if key[1] == "time_offset"}
    options: dict[Key, Parameter] = {
        (owner, "clock_drift"): Parameter.free(0, 1 / seconds) for owner, _ in offsets
    }
    if timeline.steering:
        options[STEERING, "aside"] = Parameter.free(0, 0.5)
    if may_be_commands(problem):
        options |= {(MOTORS, name): each for name, each in _motor_features(problem).items()}
    for key, parameter in options.items():
        if key in problem.parameters or (key[1] == "clock_drift" and len(chain.starts) > 1):
            continue
        richer = problem.changed({key: parameter})
        # A slower response stands in for part of the delay.
        late = _delay_of(richer) - _delay_of(problem)
        yield key, richer.changed({k: replace(p, value=p.value - late) for k, p in offsets.items()})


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
    """The seconds by which the motors' response trails a change of their inputs, on average."""
    timeline, span = problem.timeline, max(round(2 / problem.timeline.period), 1)
    instant = replace(problem.actuator, time_constant=None, acceleration_limit=None)
    asked = instant.respond(timeline.steps, timeline.durations)
    behind = (asked - problem.actuator.respond(timeline.steps, timeline.durations)).cumsum(axis=0)
    speeds = asked / timeline.durations.clip(timeline.period / 2)[:, None]
    lost, sped = behind[span:] - behind[:-span], speeds[span:] - speeds[:-span]
    return float(np.sum(lost * sped) / (np.sum(sped**2) + 1e-300))

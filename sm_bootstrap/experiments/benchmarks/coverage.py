"""Whether calibrate's error bars cover the truth, and whether it is ever sure and wrong."""

from dataclasses import replace
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.random_logs import RandomLog, random_log
from sm_bootstrap.sim.outing import TICK
from sm_bootstrap.sim.simulate import simulate

_ROBOTS = ("differential", "omnidirectional", "mecanum")
DECOYS = ("retraced", "noise", "clock", "another stretch")
#: A gain is wrong if it is off by this share of the largest, and by so many standard errors.
_OFF, _SIGMAS = 0.02, 3.0
#: Where no matrix is exact, the true gains are those that fit the heading best over these seconds.
_WINDOW = 5.0


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds = evaluation.seeds(full=1400, quick=24)
    runs = evaluation.map(honest_run, [(seed,) for seed in seeds])
    decoys = evaluation.map(decoy_run, [(kind, seed) for kind in DECOYS for seed in seeds[::130]])
    evaluation.write_table("coverage", runs)
    groups = {"all": runs}
    for each in runs:
        for term in each["terms"].split("+") if each["terms"] else ():
            groups.setdefault(term, []).append(each)
    return {
        "by_term": [{"term": term, **_summary(some)} for term, some in groups.items()],
        "decoys": len(decoys),
        "decoys_determined": decoys.count("determined"),
    }


def _summary(runs: list[dict[str, Any]]) -> dict[str, Any]:
    sure = [each for each in runs if each["verdict"] == "determined"]
    partial = [each for each in runs if each["verdict"] == "partial"]
    return {
        "runs": len(runs),
        "determined": len(sure),
        "wrong": sum(each["wrong"] for each in sure),
        "coverage": _mean(sure, "covered"),
        "median_error": float(np.median([each["error"] for each in sure])) if sure else None,
        "worst_error": max((each["error"] for each in sure), default=None),
        "partial": len(partial),
        "partial_wrong": sum(each["wrong"] for each in partial),
        "partial_coverage": _mean(partial, "covered"),
    }


def honest_run(seed: int) -> dict[str, Any]:
    """``covered`` is the share of the turn gains whose 95% interval holds the truth."""
    log = random_log(seed)
    model = calibrate(log.chain)
    terms = "+".join(sorted({fit.kind for fit in model.sensors.values() if fit.used}))
    found = {"seed": seed, **log.labels, "terms": terms, "verdict": model.verdict}
    if model.parent.space == 3:
        return found | {"error": 1.0, "sigmas": 1e9, "covered": 0.0, "wrong": True}
    truths, gains, errors = _true_turns(log, model), model.matrix[2], model.matrix_std[2]
    signs = (1, -1) if model.mirror == "assumed" else (1,)
    misses = min((np.abs(s * gains - each) for s in signs for each in truths), key=np.linalg.norm)
    shares, sigmas = misses / np.abs(truths[0]).max(), misses / (errors + 1e-300)
    free = slice(len(gains) // 2 if model.steering else 0, None)  # The others are held at zero.
    return found | {
        "error": float(shares[free].max()),
        "sigmas": float(sigmas[free].max()),
        "covered": float(np.mean(sigmas[free] < 1.96)),
        "wrong": bool(((shares > _OFF) & (sigmas > _SIGMAS))[free].any()),
    }


def _true_turns(log: RandomLog, model: Model) -> list[Array]:
    """The robot's own gains if the model has all its features, and else those that fit best.

    A model that left out the moments at which the motors fell short may have the own gains still.
    """
    if log.outing is None or log.trip is None or not model.matrix.any():
        return [log.matrix[2]]
    outing, steering = log.outing, model.steering
    lacks = any(value and not vars(model.actuator)[k] for k, value in vars(outing.actuator).items())
    unlike = steering and outing.steering and steering.driven != outing.steering.driven
    if not (lacks or unlike or outing.ground):
        return [log.matrix[2]]
    times, inputs = np.asarray(log.chain.times), model.drive(log.chain).cumsum(axis=0)
    span, heading = round(_WINDOW / times[1]), log.trip.twists[:, 2].cumsum()

    def fit(shift: float) -> tuple[Array, Array]:
        true = np.interp(times + shift, log.trip.times, heading) if log.trip else times
        sums = inputs[span:] - inputs[:-span], true[span:] - true[:-span]
        gains = np.linalg.lstsq(*sums, rcond=1e-6)[0]
        return gains, sums[1] - sums[0] @ gains

    best = min(map(fit, np.arange(-2, 2, TICK / 2)), key=lambda pair: pair[1] @ pair[1])[0]
    return [best] if outing.ground or unlike else [best, log.matrix[2]]


def decoy(kind: str, seed: int, steps: int = 1000) -> Chain:
    """A log from which nothing can be learned, though it may look as if something could."""
    rng = np.random.default_rng(seed)
    robot, noise = _ROBOTS[seed // 10 % len(_ROBOTS)], 0.01 * (seed // 10 % 2)
    if kind == "retraced":
        # Gentle arcs that never come near each other, driven out and back again and again.
        out = simulate(robot, "S", 1, seed=seed)
        ahead = np.linalg.pinv(out.matrix) @ [0.1, 0, 0]
        bends = 0.05 * np.sin(np.arange(50) / 6 + rng.uniform(0, 6))
        arc = ahead + np.outer(bends, np.linalg.pinv(out.matrix) @ [0, 0, 1])
        controls = np.tile(np.vstack([arc, -arc[::-1]]), (steps // 100, 1))
        body = out.simulator
        body.reset()
        rows = [(body.move(u) * u, body.sense()) for u in np.vstack([0 * ahead, controls])]
        inputs, seen = map(np.array, zip(*rows, strict=True))
        seen += noise * rng.normal(size=seen.shape)
        return Chain(inputs, seen, out.chain.input_names, out.chain.channel_names)
    chain = simulate(robot, "S", 2 * steps, noise=noise, seed=seed).chain
    first = replace(chain.between(0, steps), scheduled=None, blocked=None)
    ticks = np.arange(steps)[:, None]
    samples = {
        "noise": rng.normal(size=first.samples.shape),
        "clock": np.hstack([ticks, ticks % 60, ticks + rng.normal(size=ticks.shape), ticks // 7]),
        "another stretch": chain.samples[steps : 2 * steps],
    }[kind]
    return replace(first, samples=np.asarray(samples, float))


def decoy_run(kind: str, seed: int) -> str:
    return calibrate(decoy(kind, seed)).verdict


def _mean(runs: list[dict[str, Any]], key: str) -> float | None:
    return float(np.mean([each[key] for each in runs])) if runs else None

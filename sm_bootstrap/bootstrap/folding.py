"""A model from how the chain folds, with no knowledge of what its sensors are."""

from dataclasses import replace

import numpy as np

from sm_bootstrap.bootstrap import convention
from sm_bootstrap.bootstrap.evidence import CONVINCING, weigh
from sm_bootstrap.bootstrap.precision import refine
from sm_bootstrap.bootstrap.search.descent import descend
from sm_bootstrap.mapping.predictive.likelihood import TRUE_DRIFT
from sm_bootstrap.bootstrap.model import Model, Steering
from sm_bootstrap.bootstrap.search import nuisance
from sm_bootstrap.bootstrap.search.finding import Finding, by_revisits, by_trend, on_subgroup
from sm_bootstrap.bootstrap.verdict import LOOPS, judged, undriven_reasons
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Progress
from sm_bootstrap.groups import SE3, group_named
from sm_bootstrap.mapping.predictive.hypotheses import rows_of
from sm_bootstrap.mapping.predictive.keyframes import Keyframes, select_keyframes
from sm_bootstrap.mapping.trend import Trend

_FEWEST_KEYFRAMES = 30
_RANK = {"determined": 0, "partial": 1, "undetermined": 2}


def fold_model(chain: Chain, group: str, progress: Progress) -> Model:
    progress("choosing keyframes", 0.0)
    keyframes = select_keyframes(_with_driven_columns(chain))
    if lack := _lack(chain, keyframes):
        return _nothing_known(chain, keyframes, group, lack)
    rng = np.random.default_rng(0)
    variants = _variants(chain, keyframes)

    progress("looking for channels that follow the pose", 0.1)
    trends = [found for frames in variants if group != "SE3" and (found := by_trend(frames, rng))]
    trend = min(trends, key=lambda found: found.fit.loss, default=None)
    models = [_concluded(trend, chain)] if trend else []
    if models and models[0].verdict == "determined" and models[0].settings["conflict"] == "dial":
        return models[0]

    progress("searching for loops that close", 0.25)
    hints = [trend.fit] if trend else []
    found = [by_revisits(frames, group, hints, rng) for frames in variants]
    finding = min(found, key=lambda found: found.fit.loss)
    progress("weighing the evidence", 0.7)
    if group == "auto" and chain.steering is None and (smaller := on_subgroup(finding)):
        model = _concluded(smaller, chain)
        if model.verdict != "undetermined":
            return model
    # Revisits assume the least about the sensors, so they decide between equal verdicts.
    model = _concluded(finding, chain)
    if models and model.verdict != "determined" and models[0].settings["conflict"] == "dial":
        return models[0]
    return min([model, *models], key=lambda model: _RANK[model.verdict])


def _with_driven_columns(chain: Chain) -> Chain:
    if chain.steering is None:
        return chain
    steering = nuisance.steering_guesses(chain)[0]
    inputs, names = nuisance.drive(chain, steering), steering.columns(chain.input_names)
    return replace(chain, inputs=inputs, input_names=names, scheduled=None)


def _variants(chain: Chain, keyframes: Keyframes) -> list[Keyframes]:
    if chain.steering is None:
        return [keyframes]
    return [
        keyframes.with_steps(nuisance.drive(chain, s)) for s in nuisance.steering_guesses(chain)
    ]


def _concluded(finding: Finding, chain: Chain) -> Model:
    """Refine a finding, weigh it, and state it for the inputs as logged."""
    steering: Steering | None = None
    if chain.steering is not None:
        finding, steering = nuisance.fit_steering(finding, chain)
    finding, lag = nuisance.fit_lag(finding, chain, steering)
    finding = replace(finding, fit=descend(finding.quick, finding.fit, 20))
    evidence = weigh(finding)
    found, covariance = refine(finding, evidence.strength >= CONVINCING)

    keyframes, parent = finding.conflict.keyframes, group_named(finding.group)
    rows = np.eye(SE3.dimension)[rows_of(parent.axes)]
    as_logged = np.kron(rows, keyframes.effort.T)
    inputs = steering.columns(chain.input_names) if steering else chain.input_names
    claim = convention.claimed(parent, inputs, chain.input_axes)
    matrix, covariance = convention.restate(
        parent,
        rows @ found @ keyframes.effort,
        as_logged @ covariance @ as_logged.T,
        np.diff(keyframes.totals[::3], axis=0) @ keyframes.driven.T,
        claim,
    )
    step = np.linalg.norm(matrix[: parent.space] @ keyframes.driven) ** 2 / keyframes.rank
    drift = np.where(np.arange(parent.dimension) < parent.space, step, 1.0)
    conflict = finding.conflict
    model = Model(
        finding.group,
        inputs,
        matrix,
        covariance,
        "undetermined",
        scale="assumed" if claim is None else "input",
        mirror="input" if claim is not None and claim[parent.space :].any() else "assumed",
        lag=lag,
        steering=steering,
        drift=None
        if isinstance(conflict, Trend)
        else TRUE_DRIFT * finding.fit.tuning.drift * drift,
        effort=keyframes.effort,
        settings={
            "conflict": "predictive"
            if not isinstance(conflict, Trend)
            else "trend"
            if conflict.dial_turn is None
            else "dial",
            "keyframes": round(keyframes.travel[-1]),
            "margin": round(min(evidence.margin, 99), 1),
            "revisits": round(min(evidence.revisits, 99), 1),
        },
    )
    return judged(model, evidence, keyframes.driven)


def _lack(chain: Chain, keyframes: Keyframes) -> str | None:
    if keyframes.rank == 0:
        return f"The motors never moved. {LOOPS}"
    if sum(len(stream.rows) for stream in keyframes.streams) >= _FEWEST_KEYFRAMES:
        return None
    if keyframes.travel[-1] < 2 * _FEWEST_KEYFRAMES:
        return f"The log is too short. {LOOPS}"
    return "No channel senses the world while the robot moves. Record a sensor that depends on where it is."


def _nothing_known(chain: Chain, keyframes: Keyframes, group: str, reason: str) -> Model:
    parent = group_named("SE2" if group == "auto" else group)
    names = _with_driven_columns(chain).input_names
    matrix = np.zeros((parent.dimension, len(names)))
    # Up to half a turn per step, and as much travel, is all that can be said.
    step = np.abs(nuisance.drive(_with_driven_columns(chain), None)).max(axis=0)
    covariance = np.diag(np.tile(np.pi / np.where(step > 0, step, 1), parent.dimension) ** 2)
    steering = None if chain.steering is None else nuisance.steering_guesses(chain)[0]
    model = Model(parent.name, names, matrix, covariance, "undetermined", steering=steering)
    undriven = undriven_reasons(model, keyframes.driven) if keyframes.rank else ()
    return replace(model, reasons=(*undriven, reason))

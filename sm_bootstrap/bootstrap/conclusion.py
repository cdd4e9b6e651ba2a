"""From the units of the search to a model of the robot as it was logged."""

from dataclasses import replace

import numpy as np

from sm_bootstrap.bootstrap import convention
from sm_bootstrap.bootstrap.evidence import Case
from sm_bootstrap.bootstrap.model import Model, Steering
from sm_bootstrap.bootstrap.precision import refine
from sm_bootstrap.bootstrap.search.nuisance import steering_guesses
from sm_bootstrap.bootstrap.verdict import judged, lacking
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE3, SUBGROUPS, Group, group_named, rows_of
from sm_bootstrap.mapping.predictive.keyframes import Keyframes
from sm_bootstrap.mapping.predictive.likelihood import TRUE_DRIFT


def conclude(case: Case, chain: Chain) -> Model:
    """Refine a finding, state it in the convention, and judge it."""
    finding, keyframes = case.finding, case.finding.conflict.keyframes
    found, covariance = refine(case)

    parent, used = SUBGROUPS[finding.group]
    rows = np.eye(SE3.dimension)[rows_of(parent.axes)] * np.isin(parent.axes, used)[:, None]
    as_logged = np.kron(rows, keyframes.effort.T)
    inputs = case.steering.columns(chain.input_names) if case.steering else chain.input_names
    claim = convention.claimed(parent, inputs, chain.input_axes)
    matrix, covariance = restated(
        parent, keyframes, rows @ found, as_logged @ covariance @ as_logged.T, claim
    )

    square_step = np.square(matrix[: parent.space] @ keyframes.driven).sum() / keyframes.rank
    units = np.where(np.arange(parent.dimension) < parent.space, square_step, 1.0)
    model = Model(
        finding.group,
        inputs,
        matrix,
        covariance,
        "undetermined",
        scale="assumed" if claim is None else "input",
        mirror="input" if claim is not None and claim[parent.space :].any() else "assumed",
        lag=case.lag,
        steering=case.steering and _with_offset_error(case.steering, matrix, covariance),
        drift=TRUE_DRIFT * finding.fit.tuning.drift * units if case.kind == "predictive" else None,
        effort=keyframes.effort,
        settings={
            "conflict": case.kind,
            "keyframes": round(keyframes.travel[-1]),
            "evidence": round(min(case.strength, 99.0), 1),
        },
    )
    return judged(model, case, keyframes.driven, twist=bool(chain.input_axes))


def restated(
    group: Group, keyframes: Keyframes, matrix: Array, covariance: Array, claim: Array | None
) -> tuple[Array, Array]:
    """A matrix on the steps of the course, as one on the logged inputs and in the convention."""
    steps = np.diff(keyframes.totals[::3], axis=0) @ keyframes.driven.T
    return convention.restate(group, matrix @ keyframes.effort, covariance, steps, claim)


def _with_offset_error(steering: Steering, matrix: Array, covariance: Array) -> Steering:
    """The offset is as uncertain as the turn with the wheel at zero, against that of a radian."""
    straight = np.diag(covariance)[-matrix.shape[1] :].reshape(2, -1)[0].sum()
    steered = np.square(matrix[-1].reshape(2, -1)[1]).sum()
    return replace(steering, offset_std=float(np.sqrt(straight / (steered + straight + 1e-300))))


def nothing_known(chain: Chain, keyframes: Keyframes, group: str) -> Model:
    """The model of a log with too little in it to search."""
    parent = group_named("SE2" if group == "auto" else group)
    steering = None if chain.steering is None else steering_guesses(chain)[0]
    inputs = steering.columns(chain.input_names) if steering else chain.input_names
    # Under half a turn per step, and as much travel, is all that can be said.
    step = np.abs(steering.drive(chain) if steering else chain.steps).max(axis=0)
    spread = np.tile(np.pi / np.where(step > 0, step, 1), parent.dimension)
    matrix = np.zeros((parent.dimension, len(inputs)))
    model = Model(
        parent.name, inputs, matrix, np.diag(spread**2), "undetermined", steering=steering
    )
    return replace(model, reasons=lacking(model, keyframes))

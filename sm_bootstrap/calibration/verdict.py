"""The one verdict: what the evidence amounts to, and how to get the rest."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import null_space, orth
from scipy.special import chdtri

from sm_bootstrap.bootstrap.convention import frame_free
from sm_bootstrap.bootstrap.model import Model, Verdict
from sm_bootstrap.bootstrap.swerve import modules_in
from sm_bootstrap.calibration.problem import Device
from sm_bootstrap.calibration.thresholds import OFF, RISK, SEARCH_RISK, USABLE
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SUBGROUPS

LOOPS = (
    "Drive several closed loops that cross each other, turning both ways, such as figures of eight."
)


@dataclass(frozen=True, eq=False)
class Evidence:
    #: The columns span the inputs that were driven, each by a typical step.
    driven: Array
    #: Of the matrix, for the motion as it was driven.
    covariance: Array
    #: Whether the inputs name their axes, so that the robot can be driven along the others too.
    twist: bool
    #: The sensors that the answer rests on.
    devices: tuple[Device, ...]
    #: Whatever leaves no answer at all, in sentences.
    objections: tuple[str, ...] = ()

    @property
    def risk(self) -> float:
        return SEARCH_RISK if all(device.kind == "channels" for device in self.devices) else RISK

    @property
    def precise(self) -> float:
        """The relative standard error of a known matrix, for an error of one degree of freedom."""
        return float(OFF / np.sqrt(chdtri(1, self.risk)))

    @property
    def only_gyros(self) -> bool:
        return all(device.yields for device in self.devices)


def judged(model: Model, evidence: Evidence) -> Model:
    """The model with its verdict, its reasons and what is known. Nothing else sets these."""
    driven, space = evidence.driven, model.parent.space
    undriven = _undriven(model, driven, evidence.twist) if driven.size else ()
    known = orth(driven).T if 0 < driven.shape[1] < len(driven) else None

    def ruled(verdict: Verdict, *reasons: str, sure: Array | None = known) -> Model:
        return replace(model, verdict=verdict, reasons=(*undriven, *reasons), known=sure)

    if evidence.objections:
        return ruled("undetermined", *evidence.objections, sure=None)
    travel, turn = (_error(model, evidence, rows) for rows in (slice(space), slice(space, None)))
    precise = 0.0 if evidence.only_gyros else evidence.precise
    if max(travel, turn) <= precise:
        return ruled("partial" if undriven else "determined")
    if turn <= precise and model.matrix[space:].any():
        return ruled("partial", f"The turn gains are known. {_for_travel(travel, evidence)}")
    advice = _for_turns(max(turn, travel if not turn else 0), model, evidence)
    if 0 < turn <= USABLE:
        return ruled("partial", f"The turn gains are known only to {turn:.1%}. {advice}")
    sure = _sure_combinations(model, evidence)
    if 0 < len(sure) < driven.shape[1]:
        names = " and ".join(combination(row, model.inputs) for row in sure)
        return ruled("partial", f"Only the effect of {names} is known. {advice}", sure=sure)
    if travel <= precise and model.scale in ("scan", "sensor"):
        return ruled("partial", f"The travel is known, but not the turn gains. {advice}")
    reason = f"The gains are known only to {min(max(travel, turn), 1):.0%}. {advice}"
    return ruled("undetermined", reason, sure=None)


def loops(inputs: int, twist: bool) -> str:
    """One input cannot drive a figure of eight."""
    return LOOPS if inputs > 1 or twist else "If the robot can go right round, let it do so often."


def _for_travel(error: float, evidence: Evidence) -> str:
    if all(device.sees == "heading" for device in evidence.devices):
        return "Nothing measures the travel: record a sensor of place as well."
    known = f"The travel is known only to {min(error, 1):.1%}."
    if any(device.kind == "scan" for device in evidence.devices):
        return f"{known} Drive where the lidar sees corners, and not only a bare corridor."
    return f"{known} Drive {_times(error, evidence)}, and straight in every way that the robot can."


def _for_turns(error: float, model: Model, evidence: Evidence) -> str:
    names = " and ".join(device.name for device in evidence.devices)
    if evidence.only_gyros:
        return (
            f"They rest on {names}, whose own scale nothing checks. Record a sensor of the world "
            "as well, such as a lidar, a tracker or GPS."
        )
    if all(device.kind == "channels" for device in evidence.devices):
        return f"Drive {_times(error, evidence)}, in small closed loops, and without slipping."
    if model.parts:
        return "They change in the course of the log; calibrate each part by --start and --end."
    return (
        f"Drive {_times(error, evidence)}, turning both ways between stretches of going straight."
    )


def _times(error: float, evidence: Evidence) -> str:
    return f"about {min(np.ceil(1.5 * (error / evidence.precise) ** 2), 10):.0f} times as long"


def _undriven(model: Model, driven: Array, twist: bool = False) -> tuple[str, ...]:
    """What the log cannot show because it was never tried."""
    names, rank = model.inputs, driven.shape[1]
    idle = [name for name, row in zip(names, driven, strict=True) if not row.any()]
    reasons = [f"{name} never moved. Drive it as well." for name in idle]
    moving = len(names) - len(idle)
    if len(names) == rank == 1 and model.group != "SO2" and not twist:
        reasons.append(
            f"The log has one input ({names[0]}), so the robot keeps to one line or curve. "
            "If it has other motors or axes, drive and record those as well."
        )
    elif rank == 1 and (moving > 1 or model.group != "SO2" or twist):
        how = combination(driven[:, 0], names)
        reasons.append(
            f"The robot was only ever driven one way ({how}), straight or along one curve. "
            "Turn left and right as well, and go straight in between."
        )
    elif rank > 1 and model.group == "SO2":
        reasons.append("The sensors show turns but no travel. Record one that depends on place.")
    elif rank > 1 and model.group == "R":
        reasons.append(
            "The sensors show motion along one line only. Turn left and right as well, record a "
            "sensor that depends on place, and calibrate logs of different robots apart."
        )
    elif rank == 2 and not model.steering and modules_in(names):
        reasons.append(
            "The modules moved the robot in two ways only. Drive ahead, sideways and round."
        )
    elif 1 < rank < min(moving, len(SUBGROUPS[model.group][1])) and not _ganged(driven):
        used = driven.any(axis=1)
        unused = null_space(driven[used].T).T
        how = " or ".join(combination(row, tuple(np.array(names)[used])) for row in unused)
        reasons.append(f"The inputs were never driven apart. Drive {how} as well.")
    return tuple(reasons)


def combination(weights: Array, names: tuple[str, ...]) -> str:
    """A combination of inputs as text, such as ``u_left - 0.5 u_right``."""
    weights = weights / np.abs(weights).max()
    weights *= np.sign(weights[np.abs(weights) > 0.005][0])
    pairs = [(round(float(w), 2), name) for w, name in zip(weights, names, strict=True)]
    terms = [
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g} '}{name}"
        for weight, name in pairs
        if weight
    ]
    return " ".join(terms).removeprefix("+ ")


def _ganged(driven: Array) -> bool:
    """Whether the spare inputs only repeat others, as the wheels on one side of a skid steer do."""
    rows = driven[driven.any(axis=1)]
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    repeats = np.triu(np.abs(rows @ rows.T) > 0.998, 1).any(axis=0)
    return bool((~repeats).sum() == driven.shape[1])


def _error(model: Model, evidence: Evidence, rows: slice) -> float:
    """The relative error of some rows, input by input or as driven, whichever is worse.

    An error spread over many entries strays less far from its mean, and is discounted for that.
    """
    errors, covariance = [0.0], _covariance(model, evidence, rows)
    for inputs in (np.diag(np.linalg.norm(evidence.driven, axis=1)), evidence.driven):
        blocks = np.einsum("ac,iajb,bd->icjd", inputs, covariance, inputs)
        if size := np.linalg.norm(model.matrix[rows] @ inputs):
            variance = np.einsum("icic", blocks)
            freedom = max(variance**2 / (np.square(blocks).sum() + 1e-300), 1)
            discount = chdtri(freedom, evidence.risk) / (freedom * chdtri(1, evidence.risk))
            errors.append(np.sqrt(max(variance, 0) * discount) / size)
    return float(max(errors))


def _covariance(model: Model, evidence: Evidence, rows: slice) -> Array:
    """Of some rows, by row, column, row and column."""
    covariance = evidence.covariance
    if model.scale not in ("scan", "sensor"):  # A measured length unit has an error that counts.
        covariance = frame_free(model.parent, model.matrix, covariance)
    return covariance.reshape(2 * model.matrix.shape)[rows, :, rows]


def _sure_combinations(model: Model, evidence: Evidence) -> Array:
    turning, basis = slice(model.parent.space, None), orth(evidence.driven)
    by_column = np.einsum("iaib->ab", _covariance(model, evidence, turning))
    variances, directions = np.linalg.eigh(basis.T @ by_column @ basis)
    sure = variances < (evidence.precise * np.linalg.norm(model.matrix[turning]) / 3) ** 2
    return (basis @ directions[:, sure]).T

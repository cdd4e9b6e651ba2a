"""What the evidence amounts to, and how to drive to get the rest."""

from dataclasses import replace

import numpy as np
from scipy.linalg import null_space, orth
from scipy.special import chdtri

from sm_bootstrap.bootstrap.convention import frame_free
from sm_bootstrap.bootstrap.evidence import CONVINCING, Case
from sm_bootstrap.bootstrap.model import Model, Verdict
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SUBGROUPS
from sm_bootstrap.mapping.predictive.keyframes import Keyframes

#: A matrix is known if the chance that it is more than 5% off is under one in 500. For an error
#: with one degree of freedom, that is this relative standard error.
_RISK = 0.002
PRECISE = 0.05 / np.sqrt(chdtri(1, _RISK))

LOOPS = (
    "Drive several closed loops that cross each other, turning both ways, such as figures of eight."
)


def judged(model: Model, case: Case, driven: Array, twist: bool) -> Model:
    """The model with its verdict.

    The columns of ``driven`` span the inputs that were driven. ``twist`` says that the inputs name
    their axes, so that the robot can be driven along the others too.
    """
    if case.convincing and case.heading_only:
        reason = (
            "Two channels go round like a compass, and the turn gains assume that they do so once "
            f"per turn. Nothing shows the travel: record a sensor of place as well. {LOOPS}"
        )
        return replace(model, verdict="partial", reasons=(*_undriven(model, driven, twist), reason))
    if case.convincing:
        return by_precision(model, driven, twist)
    reasons = (*_undriven(model, driven, twist), _doubt(case, _advice(model, twist)))
    return replace(model, verdict="undetermined", reasons=reasons)


def by_precision(model: Model, driven: Array, twist: bool) -> Model:
    """The verdict on a matrix that has no rival: it rests on the error bars alone."""
    undriven = _undriven(model, driven, twist)
    space = model.parent.space
    travel, turn = (_error(model, driven, rows) for rows in (slice(space), slice(space, None)))
    known = orth(driven).T if driven.shape[1] < len(driven) else None
    if max(travel, turn) <= PRECISE:
        verdict: Verdict = "partial" if undriven else "determined"
        return replace(model, verdict=verdict, reasons=undriven, known=known)

    if turn <= PRECISE and model.matrix[space:].any():
        reason = f"The turn gains are known, but the travel only to {travel:.1%}. {_longer(travel)}"
        return replace(model, verdict="partial", reasons=(*undriven, reason), known=known)
    sure = _sure_combinations(model, driven)
    if 0 < len(sure) < driven.shape[1]:
        names = " and ".join(combination(row, model.inputs) for row in sure)
        reason = f"Only the effect of {names} is known; the rest to {min(turn, 1):.1%}. {LOOPS}"
        return replace(model, verdict="partial", reasons=(*undriven, reason), known=sure)
    error = max(travel, turn)
    reason = f"The gains are known only to {min(error, 1):.1%}. {_longer(error)}"
    return replace(model, verdict="undetermined", reasons=(*undriven, reason))


def with_steering_doubt(model: Model, chain: Chain) -> Model:
    """The matrix' errors, widened by how it would change with the steering's gain.

    At small angles a larger gain and a longer wheelbase make the same turns.
    """
    if (steering := model.steering) is None or not model.matrix.any():
        return model
    other = replace(steering, gain=steering.gain - min(steering.gain_std, steering.gain / 2))
    drive = other.drive(chain)
    missed = (steering.drive(chain) - drive) @ model.matrix.T
    change = np.linalg.lstsq(drive, missed, rcond=None)[0].T
    model = replace(model, covariance=model.covariance + np.outer(change, change))
    error = np.linalg.norm(change[-1]) / (np.linalg.norm(model.matrix[-1]) or np.inf)
    if model.verdict != "determined" or error <= PRECISE:
        return model
    reason = (
        f"The turns as driven are known, but the steering's gain is {steering.gain:.3g} ± "
        f"{steering.gain_std:.2g}, which leaves the wheelbase open by {error:.0%}. Drive longer, "
        "at slight, middling and full lock."
    )
    return replace(model, verdict="partial", reasons=(reason,))


def lacking(model: Model, keyframes: Keyframes) -> tuple[str, ...]:
    """Why a log could not be searched at all."""
    if not keyframes.rank:
        return (f"The motors never moved. {LOOPS}",)
    reason = f"The log is too short. {_advice(model)}"
    if keyframes.travel[-1] > 100 and not keyframes.streams:
        reason = "No channel senses the world. Record a sensor that depends on where the robot is."
    return (*_undriven(model, keyframes.driven), reason)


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
            "The sensors show motion along one line only, which may be a heading. Record one that "
            "depends on place, and calibrate logs of different robots apart."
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


def _advice(model: Model, twist: bool = False) -> str:
    """One input cannot drive a figure of eight."""
    if len(model.inputs) > 1 or twist:
        return LOOPS
    return "If the robot can go right round, let it do so several times."


def _doubt(case: Case, advice: str) -> str:
    if case.revisits < CONVINCING:
        return (
            "The log shows no revisits: the robot never came back to a place that it had seen, or "
            f"its sensors do not tell places apart. {advice}"
        )
    return (
        "Other turn gains fit the log about as well. That happens when it is short, when the "
        f"robot only retraces its path, and when it laps a single loop. {advice}"
    )


def _error(model: Model, driven: Array, rows: slice) -> float:
    """The relative error of some rows, per unit of input or as driven, whichever is worse.

    An error spread over many entries strays less far from its mean, and is discounted for that.
    """
    errors = [0.0]
    for inputs in (np.eye(len(driven)), driven):
        blocks = np.einsum("ac,iajb,bd->icjd", inputs, _covariance(model, rows), inputs)
        if size := np.linalg.norm(model.matrix[rows] @ inputs):
            variance = np.einsum("icic", blocks)
            freedom = max(variance**2 / (np.square(blocks).sum() + 1e-300), 1)
            discount = chdtri(freedom, _RISK) / (freedom * chdtri(1, _RISK))
            errors.append(np.sqrt(max(variance, 0) * discount) / size)
    return float(max(errors))


def _covariance(model: Model, rows: slice) -> Array:
    """Of some rows, by row, column, row and column."""
    covariance = model.covariance
    if model.scale != "scan":  # A scan measures the length unit, so there its error counts.
        covariance = frame_free(model.parent, model.matrix, covariance)
    return covariance.reshape(2 * model.matrix.shape)[rows, :, rows]


def _sure_combinations(model: Model, driven: Array) -> Array:
    turning, basis = slice(model.parent.space, None), orth(driven)
    by_column = np.einsum("iaib->ab", _covariance(model, turning))
    variances, directions = np.linalg.eigh(basis.T @ by_column @ basis)
    sure = variances < (PRECISE * np.linalg.norm(model.matrix[turning]) / 3) ** 2
    return (basis @ directions[:, sure]).T


def _longer(error: float) -> str:
    times = min(np.ceil(1.5 * (error / PRECISE) ** 2), 10)
    return f"Drive about {times:.0f} times as long, in small closed loops, and without slipping."

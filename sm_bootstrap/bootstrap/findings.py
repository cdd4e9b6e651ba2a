"""What a calibration found beside its matrix, in sentences: motors, sensors and stretches."""

import math
from collections.abc import Iterator

import numpy as np

from sm_bootstrap.bootstrap.model import Account, Model, SensorFit

#: A figure is worth a sentence from this many standard errors.
_NOTABLE = 3.0
#: A longer list of stretches is cut short; the calibration file has them all.
_MOST_LISTED = 6
_FEATURES = {
    "deadband": "A deadband swallows the first {} per second.",
    "saturation": "The motors top out at {} per second.",
    "acceleration_limit": "Their speed changes by at most {} per second squared.",
}


def findings(model: Model, figures: bool = True) -> Iterator[str]:
    """Without ``figures`` it leaves out what the table of ``quantities`` shows."""
    if model.lag and figures:
        yield f"Motion {'lags' if model.lag > 0 else 'leads'} the input by {abs(model.lag):.2g} s."
    yield from _motors(model)
    for name, fit in model.sensors.items():
        if fit.clock_drift:
            yield f"The clock of {name} drifts by {1000 * fit.clock_drift:.2g} ms per second."
        yield from _sensor(name, fit) if figures else ()
    yield from filter(None, map(_account, model.accounts))
    for stretch in model.excluded[:_MOST_LISTED]:
        yield f"Left out {stretch.start:.1f} to {stretch.end:.1f} s: {stretch.reason}."
    if len(model.excluded) > _MOST_LISTED:
        yield f"{len(model.excluded) - _MOST_LISTED} more stretches were left out."
    if model.parts:
        yield "The gains change with the floor, the battery or the robot; the matrix is their mean."
    for part in model.parts[:_MOST_LISTED]:
        travel = "" if part.travel is None else f" and travels {part.travel:.3f}"
        yield (
            f"From {part.start:.1f} to {part.end:.1f} s the robot turns {part.turn:.3f}{travel} "
            "times as much as the matrix says."
        )


def _motors(model: Model) -> Iterator[str]:
    if seconds := model.actuator.time_constant:
        yield f"The motors get up to speed with a time constant of {seconds:.2g} s."
    for feature, sentence in _FEATURES.items():
        values, errors = (getattr(model.actuator, feature + end) or () for end in ("", "_std"))
        rows = zip(model.logged_inputs, values, errors, strict=False)
        if known := [
            f"{value:.3g} of `{name}`" for name, value, error in rows if value > 2 * error
        ]:
            yield sentence.format(" and ".join(known))


def _sensor(name: str, fit: SensorFit) -> Iterator[str]:
    def notable(value: float | None, error: float | None, usual: float, least: float) -> float:
        off = 0.0 if value is None else value - usual
        return off if abs(off) > max(_NOTABLE * (error or 0), least) else 0.0

    if late := notable(fit.time_offset, fit.time_offset_std, 0, 0.005):
        yield f"The stamps of {name} are {abs(late):.2g} s {'late' if late > 0 else 'early'}."
    if off := notable(fit.scale, fit.scale_std, 1, 0.003):
        yield f"{name} reads {1 + off:.4g} times the true value."
    if bias := notable(fit.bias, fit.bias_std, 0, 0):
        yield f"{name} has a bias of {bias:.2g} per second."
    if fit.mount and fit.kind != "scan" and None not in fit.mount[:2]:
        facing = "" if fit.mount[5] is None else f", facing {math.degrees(fit.mount[5]):.1f}°"
        yield f"{name} is at x = {fit.mount[0]:.3f} m, y = {fit.mount[1]:.3f} m{facing}."
    elif fit.mount and fit.kind == "camera" and fit.mount[5] is not None:
        yield f"{name} has a yaw of {math.degrees(fit.mount[5]):.1f}°; its place is not known."
    if fit.mount and (roll := fit.mount[3]) is not None and (pitch := fit.mount[4]) is not None:
        roll, pitch = math.degrees(roll), math.degrees(pitch)
        yield f"{name} has a roll of {roll:.1f}° and a pitch of {pitch:.1f}°."
    if fit.hard_iron and fit.soft_iron:
        offset = ", ".join(f"{value:.3g}" for value in fit.hard_iron)
        stretch = np.linalg.cond(fit.soft_iron) - 1
        yield f"Iron shifts the field at {name} by ({offset}), and stretches it by {stretch:.0%}."


def _account(account: Account) -> str:
    ratios = {"turns": account.turn, "travel": account.travel}
    offs = [
        f"{'over' if ratio > 1 else 'under'}states {what} by {abs(ratio - 1):.1%}"
        for what, ratio in ratios.items()
        if ratio is not None and ratio > 0
    ]
    return f"{account.name} {' and '.join(offs)}." if offs else ""

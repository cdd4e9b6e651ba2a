"""A calibration as the figures that a roboticist would measure: radii, track, mounts and delays."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.bootstrap import drives
from sm_bootstrap.bootstrap.actuator import Knuckle, Steering
from sm_bootstrap.bootstrap.drives import Drive
from sm_bootstrap.bootstrap.model import Model, SensorFit
from sm_bootstrap.bootstrap.units import in_radians, is_metric, radians_per_unit, twist_axes

_DEGREES = math.degrees(1)


@dataclass(frozen=True)
class Quantity:
    name: str
    #: None if nothing measured it.
    value: float | None
    std: float | None = None
    unit: str = ""
    #: What TF or the robot's description says.
    declared: float | None = None
    #: For what the matrix does not hold: the least change that matters. None if none does.
    least: float | None = None


def quantities(model: Model) -> list[Quantity]:
    """No more than the verdict supports."""
    if model.verdict == "undetermined":
        return []
    delay = [Quantity("command delay", model.lag, None, "s", least=0.1)] if model.lag else []
    sensors = (each for name, fit in model.sensors.items() for each in _sensor(name, fit))
    return [*motion_quantities(model), *delay, *sensors]


def motion_quantities(model: Model) -> list[Quantity]:
    drive = drives.recognise(model) if model.verdict == "determined" else None
    if drive is not None:
        return list(_wheeled(model, drive))
    return list(_twist(model) if twist_axes(model) else _gains(model))


def measure(model: Model, drive: Drive, figure: Callable[[Drive], float]) -> tuple[float, float]:
    """A figure of the drive, and its standard error."""
    slopes = drives.gradient(model, lambda nearby: figure(drives.recognise(nearby) or drive))
    used = np.flatnonzero(slopes)
    variance = slopes[used] @ model.covariance[np.ix_(used, used)] @ slopes[used]
    return figure(drive), math.sqrt(max(variance, 0))


def _wheeled(model: Model, drive: Drive) -> Iterator[Quantity]:
    def of(name: str, figure: Callable[[Drive], float], unit: str = "") -> Quantity:
        if unit.startswith("m") and not is_metric(model):
            return Quantity(name, None, unit=unit)
        return Quantity(name, *measure(model, drive, figure), unit)

    angles = "ticks_per_turn" in model.settings or in_radians(drive)
    size, unit = ("radius", "m") if angles else ("travel", "m per unit")
    per = radians_per_unit(model, drive) if angles else 1.0
    wheels = {
        f"{wheel.place} wheel" if wheel.place else wheel.input: k
        for k, wheel in enumerate(drive.wheels)
    }
    for name, k in wheels.items() if is_metric(model) else [("wheel", 0)]:
        yield of(f"{name} {size}", lambda d, k=k: d.wheels[k].travel / per, unit)  # type: ignore[misc]
    if drive.ratio_only:
        yield Quantity(drive.span_name, None, unit="m")
    else:
        yield of(drive.span_name, lambda d: d.span, "m")
    if not (is_metric(model) or drive.ratio_only):
        yield of(f"{drive.span_name} / wheel {size}", lambda d: d.span / d.travel * per)
    if drive.axle:
        yield of("track", lambda d: d.axle or 0.0, "m")
    if drive.kind == "differential" or drive.axle:
        yield of("right wheel / left wheel", lambda d: d.travel_at("right") / d.travel_at("left"))
    yield from _steering(model)


def _steering(model: Model) -> Iterator[Quantity]:
    joints: list[Steering | Knuckle] = [*filter(None, [model.steering]), *model.knuckles]
    for each in joints:
        # A loose gain drags the offset along, and the errors of both then say little of the ratio.
        std = abs(each.offset_std / each.gain) if each.gain_std < 0.1 * abs(each.gain) else None
        yield Quantity(f"{each.input} when going straight", -each.offset / each.gain, std)
    if model.steering and is_metric(model):
        ahead, across = drives.steered_columns(model)
        bend = across[2] * model.steering.gain / (ahead[0] or math.inf)
        yield Quantity(f"curvature per unit of {model.steering.input}", bend, None, "rad per m")


def _twist(model: Model) -> Iterator[Quantity]:
    matrix, errors = model.matrix, model.matrix_std
    for column, axis in enumerate(twist_axes(model)):
        row, turn = model.parent.axes.index(axis), model.parent.axes.index("wz")
        name = f"true / logged {axis}"
        if row < model.parent.space and not is_metric(model):
            yield Quantity(name, None)
        else:
            yield Quantity(name, matrix[row, column], errors[row, column])
        if row < model.parent.space:
            veer = matrix[turn, column], errors[turn, column]
            yield Quantity(f"veer to the left under {axis}", *veer, "rad per m")


def _gains(model: Model) -> Iterator[Quantity]:
    if model.parent.space == 3 or model.known is not None:
        return
    columns = len(model.logged_inputs)
    for name, gains, errors in zip(
        model.inputs[:columns], model.matrix.T, model.matrix_std.T, strict=False
    ):
        if is_metric(model):
            yield Quantity(f"travel under {name}", gains[0], errors[0], "m per unit")
        if model.steering is None and model.matrix[2].any():
            yield Quantity(f"turn under {name}", gains[2], errors[2], "rad per unit")
    yield from _steering(model)


def _sensor(name: str, fit: SensorFit) -> Iterator[Quantity]:
    axes = [(axis, k, "m", 1.0, 0.005) for k, axis in enumerate("xy")]
    axes += [(axis, k, "°", _DEGREES, 0.3) for k, axis in enumerate(("roll", "pitch", "yaw"), 3)]
    for axis, k, unit, factor, least in axes if fit.mount else ():
        value, std, declared = (
            None if not values or values[k] is None else factor * float(values[k] or 0)
            for values in (fit.mount, fit.mount_std, fit.declared_mount)
        )
        if value is not None or (unit == "m" and fit.kind != "gyro"):
            yield Quantity(f"{name} {axis}", value, std, unit, declared, least)
    if fit.time_offset is not None and fit.kind != "channels":
        offset = fit.time_offset, fit.time_offset_std
        yield Quantity(f"{name} time offset", *offset, "s", least=0.02)
    if fit.scale is not None:
        yield Quantity(f"{name} scale", fit.scale, fit.scale_std, least=0.005 * abs(fit.scale))
    if fit.bias is not None:
        # It is another one each time that a gyro is switched on.
        yield Quantity(f"{name} bias", fit.bias, fit.bias_std, "per s")

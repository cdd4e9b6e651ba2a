"""One measured length and one known turn direction put a model in SI units.

A turn direction settles the mirror, but not which end of the robot is its front. Forward stays
where calibration put it, along the main direction of travel, unless the user says otherwise.
So a mirror swaps left and right.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.drives import Drive, gradient, misnamed, recognise, steered_columns
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.swerve import modules_in
from sm_bootstrap.errors import InputError

#: A wheeled base spans this many of its wheels' radii. Outside it, inputs cannot be radians.
_PLAUSIBLE_SPANS = (1.0, 50.0)


@dataclass(frozen=True)
class Measurements:
    """What the user knows about the robot. Lengths are in metres."""

    #: From the left wheels to the right ones; on an omni base, across the wheels' circle.
    track: float | None = None
    #: From the front axle to the rear one. A mecanum base needs it together with the track.
    wheelbase: float | None = None
    #: The mean radius of the driven wheels.
    wheel_radius: float | None = None
    #: An input, and how far one unit of it moves the robot.
    moves: tuple[str, float] | None = None
    #: Units of input per turn of a wheel, where they are not radians.
    ticks_per_turn: float | None = None
    #: An input that turns the robot anticlockwise, seen from above, when it is positive.
    turns_left: str | None = None
    #: An input that drives the robot forward when it is positive.
    drives_forward: str | None = None
    #: ``"mecanum"`` or ``"omni"``: four wheels of either kind move alike.
    wheels: str | None = None

    def __post_init__(self) -> None:
        numbers = {
            "--track": self.track,
            "--wheelbase": self.wheelbase,
            "--wheel-radius": self.wheel_radius,
            "--moves": self.moves and self.moves[1],
            "--ticks-per-turn": self.ticks_per_turn,
        }
        for option, value in numbers.items():
            if value is not None and not (isinstance(value, int | float) and 1e-9 < value < 1e12):
                raise InputError(f"{option} must be a positive number, not {value}")
        if sum(map(bool, (self.track or self.wheelbase, self.wheel_radius, self.moves))) > 1:
            raise InputError("one length fixes the scale: give --track, --wheel-radius or --moves")
        if self.wheels not in (None, "mecanum", "omni"):
            raise InputError(f"--wheels must be mecanum or omni, not {self.wheels}")

    @property
    def fixes_scale(self) -> bool:
        return bool(self.track or self.wheelbase or self.wheel_radius or self.moves)

    def check_names(self, inputs: tuple[str, ...], steering: str | None) -> None:
        """Refuse a name that is none of the inputs, which can be done before calibrating."""
        if self.turns_left is not None:
            _find("--turns-left", self.turns_left, inputs if steering is None else (steering,))
        if self.drives_forward is not None:
            _find("--drives-forward", self.drives_forward, inputs)
        if self.moves is not None:
            _find("--moves", self.moves[0], inputs)

    def apply(self, model: Model) -> Model:
        given = {name: value for name, value in vars(self).items() if value is not None}
        if given and model.verdict != "determined":
            note = "The measurements given were not applied, as the motion is not determined."
            return model.noted(note)
        model = replace(model, settings={**model.settings, **given})
        if self.drives_forward is not None:
            model = sided_as_named(_driving_forward(model, self.drives_forward))
        if self.turns_left is not None:
            model = _turning_left(model, self.turns_left)
        return _rescaled(model, self._ruler(model)) if self.fixes_scale else model

    def _ruler(self, model: Model) -> Callable[[Model], float]:
        """A function from a model to the metres in its length unit."""
        if self.moves is not None:
            return _ruler_by_input(model, *self.moves)
        drive = recognise(model)
        if drive is None:
            raise InputError(
                "these inputs are not the wheels of a known drive, so a wheel measurement cannot "
                "fix the scale; give --moves INPUT METRES"
            )
        if self.wheel_radius is not None:
            travel = self.wheel_radius * radians_per_unit(model, drive)
            return lambda nearby: travel / (recognise(nearby) or drive).travel
        if drive.axle and (track := self.track):
            return lambda nearby: track / ((recognise(nearby) or drive).axle or track)
        needed = [name for name in ("track", "wheelbase") if name in drive.span_name]
        lengths = {name: getattr(self, name) for name in needed or ["track"]}
        if None in lengths.values():
            options = " with ".join(f"--{name}" for name in lengths)
            raise InputError(f"this {drive.kind} drive takes {options}, or else --wheel-radius")
        return lambda nearby: sum(lengths.values()) / (recognise(nearby) or drive).span


def to_si(model: Model, **measurements: Any) -> Model:
    """The model in metres and with the right mirror. The keywords are those of ``Measurements``."""
    return Measurements(**measurements).apply(model)


def radians_per_unit(model: Model, drive: Drive) -> float:
    """How far a wheel turns per unit of input: one radian, unless the user said otherwise."""
    if ticks := model.settings.get("ticks_per_turn"):
        return 2 * math.pi / ticks
    if not in_radians(drive):
        raise InputError(
            f"the inputs are not radians of the wheels (the {drive.span_name} would be "
            f"{drive.span / drive.travel:.3g} wheel radii); give --ticks-per-turn"
        )
    return 1.0


def in_radians(drive: Drive) -> bool:
    """Whether the wheels would have a believable size if the inputs were radians."""
    least, most = _PLAUSIBLE_SPANS
    return least <= drive.span / drive.travel <= most


def is_metric(model: Model) -> bool:
    """Whether a sensor or the user has measured the length unit."""
    return model.scale not in ("assumed", "input")


def twist_axes(model: Model) -> tuple[str, ...]:
    """The axis that each input states, if they are a Twist's or an Odometry's."""
    axes = tuple(name.removeprefix("u_") for name in model.inputs)
    return axes if set(axes) <= set(model.parent.axes) else ()


def mount_assumed(model: Model) -> bool:
    """Whether the mirror rests on a lidar that may as well be upside down."""
    return model.mirror == "scan" and not model.mount_known


def mirrored(model: Model) -> Model:
    """A planar model with left and right swapped. It folds every chain alike."""
    parts = tuple(replace(p, turn_gains=tuple(-g for g in p.turn_gains)) for p in model.parts)
    return _remounted(replace(_signed(model, 1, -1, -1), parts=parts), 1, -1, lambda yaw: -yaw)


def sided_as_named(model: Model) -> Model:
    """Where the mirror is open anyway, assume the one that agrees with the inputs' names."""
    if model.mirror != "assumed" or (drive := recognise(model)) is None:
        return model
    other = recognise(image := mirrored(model))
    return image if other and len(misnamed(other)) < len(misnamed(drive)) else model


def turned_round(model: Model) -> Model:
    return _remounted(_signed(model, -1, -1, 1), -1, -1, lambda yaw: yaw + math.pi)


def _remounted(model: Model, x: float, y: float, turned: Callable[[float], float]) -> Model:
    """With every sensor's place multiplied by these factors, and its yaw turned."""

    def moved(mount: Any) -> Any:
        if mount is None:
            return None
        place = (at and factor * at for at, factor in zip(mount, (x, y), strict=False))
        yaw = None if mount[-1] is None else math.remainder(turned(mount[-1]), math.tau)
        return (*place, *mount[2:-1], yaw)

    def widened(std: Any) -> Any:
        return std and (*(error and abs(x) * error for error in std[:2]), *std[2:])

    sensors = {
        name: replace(fit, mount=moved(fit.mount), mount_std=widened(fit.mount_std))
        for name, fit in model.sensors.items()
    }
    return replace(model, lidar_pose=moved(model.lidar_pose), sensors=sensors)


def _signed(model: Model, *rows: int) -> Model:
    signs = np.repeat(rows, len(model.inputs))
    # Adding zero keeps -0.0 out of the files.
    matrix = model.matrix * signs.reshape(model.matrix.shape) + 0.0
    return replace(model, matrix=matrix, covariance=model.covariance * np.outer(signs, signs) + 0.0)


def _driving_forward(model: Model, name: str) -> Model:
    column = _column("--drives-forward", name, model)
    speed = model.matrix[0, column]
    if model.parent.space == 3 or abs(speed) <= 3 * model.matrix_std[0, column]:
        raise InputError(f"--drives-forward: {name} does not drive along the x axis of a plane")
    return replace(model if speed > 0 else turned_round(model), front="user")


def _turning_left(model: Model, name: str) -> Model:
    if model.parent.space == 3:
        raise InputError("--turns-left needs a robot that moves in a plane")
    if model.steering is not None:
        _find("--turns-left", name, (model.steering.input,))
        turn = steered_columns(model)[1][2] * model.steering.gain
    else:
        column = _find("--turns-left", name, model.inputs)
        turn = model.matrix[2, column]
        if abs(turn) <= 3 * model.matrix_std[2, column]:
            raise InputError(f"--turns-left: {name} does not measurably turn the robot")
    if turn < 0 and model.mirror != "assumed":
        model = model.noted(
            f"By the {model.mirror}, {name} turned the robot right. That was overruled."
        )
    return replace(mirrored(model) if turn < 0 else model, mirror="user")


def _ruler_by_input(model: Model, name: str, metres: float) -> Callable[[Model], float]:
    entries = slice(model.parent.space), _column("--moves", name, model)
    if np.linalg.norm(model.matrix[entries]) <= 3 * np.linalg.norm(model.matrix_std[entries]):
        raise InputError(f"--moves: {name} does not measurably move the robot")
    return lambda nearby: metres / float(np.linalg.norm(nearby.matrix[entries]))


def _rescaled(model: Model, ruler: Callable[[Model], float]) -> Model:
    factor, lengths = ruler(model), np.arange(model.parent.dimension) < model.parent.space
    scales = np.where(lengths, factor, 1.0)
    # The factor is read off the matrix too, so the measured length is left without any error.
    translation = (model.matrix * lengths[:, None]).ravel()
    jacobian = np.diag(scales.repeat(len(model.inputs)))
    jacobian += np.outer(translation, gradient(model, ruler))
    if model.scale != "assumed":
        model = model.noted(
            f"The length given changed the {model.scale}'s scale by {factor - 1:+.1%}."
        )
    return replace(
        _remounted(model, factor, factor, float),
        scale="user",
        matrix=model.matrix * scales[:, None],
        covariance=jacobian @ model.covariance @ jacobian.T,
        drift=None if model.drift is None else model.drift * scales**2,
    )


def _column(option: str, name: str, model: Model) -> int:
    """The column of a logged input; on a steered robot, its column for going straight."""
    if model.steering is not None and (drive := recognise(model)):
        return _find(option, name, tuple(wheel.input for wheel in drive.wheels))
    return _find(option, name, model.inputs)


def _find(option: str, name: str, names: tuple[str, ...]) -> int:
    if name in names:
        return names.index(name)
    # A swerve module's wheel stands for its column at a steering angle of zero.
    names = tuple({m.columns[0]: m.wheel for m in modules_in(names)}.get(n, n) for n in names)
    # As with the options of a log, the case need not match.
    alike = [k for k, other in enumerate(names) if other.lower() == str(name).lower()]
    if len(alike) != 1:
        raise InputError(f"{option} must name one of {', '.join(names)}, not {name!r}")
    return alike[0]

"""The kind of drive, in words, with what those words rest on."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.bootstrap import drives
from sm_bootstrap.bootstrap.drives import Drive
from sm_bootstrap.bootstrap.findings import findings
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.quantities import measure
from sm_bootstrap.bootstrap.units import in_radians, mount_assumed, radians_per_unit, twist_axes

_GROUPS = {
    "R": ("line", "The robot moves along one line and never turns."),
    "SO2": ("turntable", "The robot only turns about one point."),
    "R2": ("planar translation", "The robot slides in a plane and never turns."),
    "R3": ("spatial translation", "The robot moves through space and never turns."),
    "SO3": ("spatial rotation", "The robot only turns about one point, around several axes."),
    "SE3": ("spatial", "The robot moves and turns in space."),
}

_TITLES = {
    "differential": "Differential drive",
    "mecanum": "Mecanum drive",
    "omni": "Omni-wheel drive",
    "ackermann": "Ackermann drive",
    "tricycle": "Tricycle drive",
    "swerve": "Swerve drive",
}

_LENGTH_OPTIONS = {
    "differential": "--track or --wheel-radius",
    "mecanum": "--wheel-radius, or --track with --wheelbase,",
    "omni": "--track or --wheel-radius",
    "ackermann": "--wheelbase or --wheel-radius",
    "tricycle": "--wheelbase or --wheel-radius",
    "swerve": "--wheel-radius, or --track with --wheelbase,",
}


@dataclass(frozen=True)
class Description:
    #: A kind of ``Drive``, ``"twist"``, ``"general"``, a word for the group, or ``"unknown"``.
    kind: str
    findings: tuple[str, ...]
    #: What the findings rest on, and the option that would settle it.
    assumptions: tuple[str, ...] = ()

    @property
    def sentences(self) -> tuple[str, ...]:
        return self.findings + self.assumptions

    def __str__(self) -> str:
        return " ".join(self.sentences)


def describe(model: Model, figures: bool = True) -> Description:
    """Say how a robot moves, but no more than the verdict supports.

    Without ``figures`` it leaves out what the table of ``quantities`` shows.
    """
    if model.verdict != "determined":
        unnamed = "Too little of the motion is known to name the drive."
        known = model.verdict == "partial" or model.parts
        return Description("unknown", (unnamed, *(findings(model, figures) if known else ())))
    drive = drives.recognise(model)
    kind: str
    if drive is not None:
        kind, sentences = drive.kind, list(_wheeled(model, drive, figures))
    elif model.group == "SE2":
        kind, sentences = _planar(model)
        sentences = sentences if figures or not twist_axes(model) else []
    else:
        kind, sentences = _GROUPS[model.group][0], list(_other_group(model))
    return Description(
        kind, (*sentences, *_asides(model, drive, figures)), tuple(_assumptions(model, drive))
    )


def _wheeled(model: Model, drive: Drive, figures: bool) -> Iterator[str]:
    title = "Skid-steer drive" if drive.skids else _TITLES[drive.kind]
    if model.steering is not None:
        driven = _listed(f"`{wheel.input}`" for wheel in drive.wheels)
        yield f"{title}: the {model.steering.driven} is driven by {driven}."
    elif drive.kind == "swerve":
        yield f"{title} with {len(drive.joints)} modules."
    else:
        places = (f"`{wheel.input}` is {_place(drive, wheel)}" for wheel in drive.wheels)
        yield f"{title}: {_listed(places)}."
    yield from _modules(model, drive) if drive.kind == "swerve" else _steering(model, drive)
    if model.mirror != "assumed" and (wrong := drives.misnamed(drive)):
        names = _listed(f"`{wheel.input}`" for wheel in wrong)
        yield f"Wheels are swapped: the name is that of the other side for {names}."
    how = "against the other wheels" if drive.kind == "omni" else "backwards"
    for wheel in drive.wheels:
        if wheel.reversed:
            yield f"`{wheel.input}` is reversed: a positive input rolls it {how}."
    if drive.kind == "differential" or drive.axle:
        yield _imbalance(model, drive)
    elif drive.kind in ("mecanum", "omni"):
        yield _spread(model, drive)
    if figures:
        yield _sizes(model, drive)
    elif in_radians(drive) and "ticks_per_turn" not in model.settings:
        yield "The inputs are taken to be radians of the wheels."
    if drive.axle and figures:
        yield f"The track of the fixed axle is {_length(model, drive.axle)}."
    if drive.skids:
        yield from _centre_of_turning(model)


def _place(drive: Drive, wheel: drives.Wheel) -> str:
    if not wheel.place:
        return f"the wheel at {round(math.degrees(wheel.bearing)) % 360}°"
    alone = sum(other.place == wheel.place for other in drive.wheels) == 1
    return f"{'the' if alone else 'a'} {wheel.place} wheel"


def _imbalance(model: Model, drive: Drive) -> str:
    def excess(drive: Drive) -> float:
        return math.log(drive.travel_at("right") / drive.travel_at("left"))

    value, error = measure(model, drive, excess)
    if abs(value) <= 2 * error or abs(value) < 5e-5:
        return f"The wheels are the same size to within {_percent(abs(value) + 2 * error)}."
    larger, other = ("right", "left") if value > 0 else ("left", "right")
    veer, per = 2 * math.tanh(abs(value) / 2), "track width"
    if model.scale != "assumed":
        veer, per = veer / (drive.axle or drive.span), "metre"
    return (
        f"The {larger} wheel is {_percent(math.expm1(abs(value)))} larger, so at equal wheel "
        f"speeds the robot veers {other} by {veer:.2g} rad per {per}."
    )


def _spread(model: Model, drive: Drive) -> str:
    order = np.argsort([wheel.travel for wheel in drive.wheels])
    small, large = order[0], order[-1]
    value, error = measure(model, drive, lambda d: d.wheels[large].travel / d.wheels[small].travel)
    # Three standard errors, since this is the widest of several gaps.
    if value - 1 <= 3 * error or value - 1 < 5e-5:
        return f"The wheels are the same size to within {_percent(value - 1 + 2 * error)}."
    names = drive.wheels[large].input, drive.wheels[small].input
    return f"The largest wheel, `{names[0]}`, is {_percent(value - 1)} larger than `{names[1]}`."


def _sizes(model: Model, drive: Drive) -> str:
    if drive.ratio_only:
        return f"A wheel rolls {_length(model, drive.travel)} per unit of input."
    ticks = "ticks_per_turn" in model.settings
    if not ticks and not in_radians(drive):
        if model.scale == "assumed":
            units = drive.span / drive.travel
            return f"A wheel rolls as far as the {drive.span_name} in {units:.4g} units of input."
        rolls = f"a wheel rolls {drive.travel:.4g} m per unit of input"
        return f"The {drive.span_name} is {drive.span:.4g} m, and {rolls}."
    radius = drive.travel / radians_per_unit(model, drive)
    lead = "The" if ticks else "If the inputs are radians, the"
    if model.scale == "assumed":
        return f"{lead} {drive.span_name} is {drive.span / radius:.4g} wheel radii."
    return (
        f"{lead} mean wheel radius is {radius:.4g} m. The {drive.span_name} is {drive.span:.4g} m."
    )


def _steering(model: Model, drive: Drive) -> Iterator[str]:
    for joint in drive.joints:
        side, gain = "left" if joint.gain > 0 else "right", abs(joint.gain)
        effect = f"by {gain:.4g} rad per unit"
        if drive.ratio_only:
            wheelbase = joint.position[0] if joint.position else drive.span
            per = "length unit" if model.scale == "assumed" else "metre"
            effect = f"by {gain / wheelbase:.4g} rad per {per} of travel for each unit"
        straight = f"the robot goes straight where it is {joint.zero + 0.0:.3g}"
        yield f"`{joint.input}` steers {side} {effect}, and {straight}."
    if drive.ratio_only:
        yield (
            "That is the steering gain over the wheelbase. Only turns near full lock would tell "
            "the two apart."
        )
        if model.steering and abs(abs(model.steering.gain) - 1) < 3 * model.steering.gain_std:
            wheelbase = drive.effective_wheelbase
            yield f"If the steering is in radians, the wheelbase is {_length(model, wheelbase)}."


def _modules(model: Model, drive: Drive) -> Iterator[str]:
    for wheel, joint in zip(drive.wheels, drive.joints, strict=False):
        x, y = (_length(model, round(value, 4) + 0.0) for value in joint.position or (0, 0))
        zero = f"`{joint.input}` is {round(joint.zero, 4) + 0.0:.4f}"
        yield (
            f"`{wheel.input}` is at x = {x}, y = {y}, rolls {_length(model, wheel.travel)} per "
            f"unit, and points forward where {zero}."
        )
        if joint.gain < 0 and model.mirror != "assumed":
            yield f"`{joint.input}` counts clockwise."


def _centre_of_turning(model: Model) -> Iterator[str]:
    if centre := drives.centre_of_turning(model):
        name, x, y = centre
        yield (
            f"If {name} is where it is declared, the robot turns about x = {x:.3f} m, "
            f"y = {y:.3f} m of base_link."
        )


def _length(model: Model, value: float) -> str:
    return f"{value:.4g} {'length units' if model.scale == 'assumed' else 'm'}"


def _planar(model: Model) -> tuple[str, list[str]]:
    """A robot whose inputs are no wheels."""
    active = np.flatnonzero(drives.moving(model)).tolist()
    speeds, turns = np.hypot(*model.matrix[:2]), np.abs(model.matrix[2])
    turner = int(turns.argmax())
    others = [k for k in active if k != turner]
    # In a twist one input turns on the spot, and the others go far for each radian that they turn.
    twist = "input" in (model.scale, model.mirror) or all(
        turns[k] < turns[turner] / 5 and speeds[turner] * turns[k] < speeds[k] * turns[turner] / 4
        for k in others
    )
    if twist and others and model.steering is None:
        turning = f"`{model.inputs[turner]}` turns {_turn(model, turner)}."
        driving = [_driving(model, k) for k in others]
        return "twist", ["The inputs act as a body twist.", *driving, turning]
    ahead, across = drives.straight_reach(model.matrix)
    can = "can" if across > 3 * np.linalg.norm(model.matrix_std[:2]) + 1e-9 * ahead else "cannot"
    effects = (
        f"`{model.inputs[k]}` turns it {_turn(model, k)}."
        if abs(model.matrix[2, k]) > 3 * model.matrix_std[2, k]
        else f"`{model.inputs[k]}` drives it straight."
        for k in active
    )
    first = f"The robot moves in a plane and {can} move sideways, but is no standard drive."
    return "general", [first, *effects]


def _driving(model: Model, column: int) -> str:
    vx, vy, turn = model.matrix[:, column]
    speed, angle = math.hypot(vx, vy), round(math.degrees(math.atan2(vy, vx))) % 360
    ways = {0: "forward", 1: "left", 2: "backward", 3: "right"}
    way = ways[round(angle / 90) % 4] if (angle + 5) % 90 <= 10 else f"toward {angle}°"
    text, per = f"`{model.inputs[column]}` drives {way}", "unit"
    significant = abs(turn) > 3 * model.matrix_std[2, column]
    if model.scale != "assumed" and speed > 0:
        text, turn, per = f"{text} by {speed:.4g} m per unit", turn / speed, "metre"
    if not significant:
        return f"{text}, with no measurable veer."
    return f"{text}, and veers {'left' if turn > 0 else 'right'} by {abs(turn):.2g} rad per {per}."


def _turn(model: Model, column: int) -> str:
    turn = model.matrix[2, column]
    return f"{'left' if turn > 0 else 'right'} by {abs(turn):.4g} rad per unit"


def _other_group(model: Model) -> Iterator[str]:
    yield _GROUPS[model.group][1]
    space = model.parent.space
    turns = np.linalg.norm(model.matrix[space:], axis=0)
    turning = turns > 3 * np.linalg.norm(model.matrix_std[space:], axis=0)
    rates = [f"{turns[k]:.4g} for `{model.inputs[k]}`" for k in np.flatnonzero(turning)]
    if rates:
        yield f"In radians per unit, it turns by {_listed(rates)}."
    if model.group in ("R", "R2", "R3"):
        yield "Without turns, a log cannot show how far each independent input moves it."


def _asides(model: Model, drive: Drive | None, figures: bool) -> Iterator[str]:
    idle = [f"`{model.inputs[k]}`" for k in np.flatnonzero(~drives.moving(model))]
    if idle and not (model.steering or (drive and drive.joints)):
        yield f"No effect was found for {_listed(idle)}."
    if model.lidar_pose is not None and figures:
        yield _lidar(model.lidar_pose, drive)
    yield from findings(model, figures)


def _lidar(pose: tuple[float, float, float], drive: Drive | None) -> str:
    # Unequal wheels put the origin of the matrix to one side of where a ruler would start.
    x, y = np.subtract(pose[:2], (drive and drive.centre) or 0).round(3) + 0.0
    origin = ""
    if drive and drive.centre:
        part = "middle of the modules" if drive.kind == "swerve" else "middle of the axle"
        origin = f" from the {'centre of turning' if drive.skids else part}"
    yaw = round(math.degrees(pose[2]), 1) + 0.0
    return f"The lidar is at x = {x:.3f} m, y = {y:.3f} m{origin}, facing {yaw:.1f}°."


def _assumptions(model: Model, drive: Drive | None) -> Iterator[str]:
    if drive is not None and len(drive.wheels) == 4 and drive.kind in ("omni", "mecanum"):
        other = "omni" if drive.kind == "mecanum" else "mecanum"
        if "wheels" not in model.settings:
            yield f"Four {other} wheels would move the same way (--wheels {other})."
    if drive and drive.kind == "ackermann" and len(drive.joints) == 1 and not drive.steered_wheels:
        slight = ", and at slight angles any other," * drive.ratio_only
        yield f"A tricycle that is driven on its fixed axle{slight} would move the same way."
    if drive and drive.axle and not drive.ratio_only:
        yield "The steering is taken to be in radians; only its gain over the wheelbase shows."
    if drive and drive.kind == "swerve" and model.known is not None:
        yield (
            "Each module's figures take it to roll without slipping. Where a controller or the "
            "babbler makes modules scrub, the layout is the one that it assumed, and only its "
            "size and the mean radius are measured."
        )
    if drive is not None and abs(drive.forward) > 0.05:
        yield f"Forward is taken to be {math.degrees(drive.forward):.0f}° from the x axis."
    elif model.group == "SE2" and not _knows_forward(model):
        yield "Forward is taken to be the x axis, the main direction of travel if there is one."
        if drive and drive.kind == "differential" and any(w.reversed for w in drive.wheels):
            yield (
                "If the front is the other end, the sides swap and so do the reversed wheels; "
                "--drives-forward settles that."
            )
    if model.scale == "assumed" and model.group not in ("SO2", "SO3"):
        option = _LENGTH_OPTIONS[drive.kind] if drive else "--moves"
        yield f"The length unit is assumed, and is not metres; {option} fixes it."
    elif model.scale == "input":
        yield "Lengths are metres only as far as the input's own speeds are right."
    if mount_assumed(model):
        yield (
            "The log does not say how the lidar is mounted, so it is assumed to be upright. If it "
            "is upside down, left and right are swapped; --scan-mount settles that."
        )
    if model.mirror == "assumed" and model.group in ("SE2", "SO2"):
        yield "Left and right are assumed, and may be the other way round; --turns-left fixes them."
    elif model.mirror == "assumed" and model.parent.space == 3:
        yield "The body's axes and their handedness are assumed."


def _knows_forward(model: Model) -> bool:
    return model.front != "assumed"


def _percent(share: float) -> str:
    return f"{float(f'{100 * max(share, 1e-4):.2g}'):g}%"


def _listed(items: Iterable[str]) -> str:
    *rest, last = items
    return f"{', '.join(rest)} and {last}" if rest else last

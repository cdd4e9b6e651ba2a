"""Reading the wheels of a known kind of drive off a planar matrix.

The origin of the body frame is a convention, so nothing here depends on it: wheels are placed by
the points that the robot turns about and by the lines along which they push.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sm_bootstrap.bootstrap import swerve
from sm_bootstrap.bootstrap.actuator import Steering
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array

Kind = Literal["differential", "mecanum", "omni", "ackermann", "tricycle", "swerve"]

CORNERS = ("front left", "rear left", "rear right", "front right")

#: A drive is still named when its wheels are out of place or size by this share.
_TOLERANCE = 0.25
#: A steering gain with a larger relative standard error is not told apart from the wheelbase.
_LOOSE_GAIN = 0.03


@dataclass(frozen=True)
class Joint:
    """A steering input. Its wheel points ``gain * (level - zero)`` radians left of forward."""

    input: str
    gain: float
    zero: float
    gain_std: float = 0.0
    #: Where it stands, forward and to the left of the drive's centre, if the log shows that.
    position: tuple[float, float] | None = None


@dataclass(frozen=True)
class Wheel:
    input: str
    #: ``"left"``, ``"right"``, one of ``CORNERS``, or empty.
    place: str
    #: How far it rolls per unit of input. With inputs in radians, that is its radius.
    travel: float
    #: A positive input rolls it backwards or, on an omni base, against the other wheels.
    reversed: bool
    #: On an omni base: where it stands, in radians anticlockwise from forward.
    bearing: float = 0.0


@dataclass(frozen=True)
class Drive:
    kind: Kind
    wheels: tuple[Wheel, ...]
    #: The one length that the kinematics depend on; ``span_name`` says which.
    span: float
    #: The direction that counts as forward, in radians from the x axis of the matrix.
    forward: float = 0.0
    #: The largest departure from equal, evenly spaced wheels, as a share or in radians.
    irregularity: float = 0.0
    #: The middle of the axle or of the swerve modules, in the frame of the matrix.
    centre: tuple[float, float] | None = None
    #: The steering inputs. On a swerve drive, each turns the wheel of the same index.
    joints: tuple[Joint, ...] = ()
    #: On a car whose fixed wheels show it: the distance between those.
    axle: float | None = None
    #: On a car or tricycle: whether the wheels that are logged are the steered ones.
    steered_wheels: bool = False

    @property
    def skids(self) -> bool:
        """Several fixed wheels to a side have to slip in every turn."""
        return self.kind == "differential" and len(self.wheels) > 3

    @property
    def effective_wheelbase(self) -> float:
        """A car's wheelbase over its steering gain: that of a car whose steering is in radians."""
        reaches = [joint.position[0] if joint.position else self.span for joint in self.joints]
        return float(np.mean(np.abs(reaches / np.array([joint.gain for joint in self.joints]))))

    @property
    def ratio_only(self) -> bool:
        """Whether only the steering gain over the wheelbase is known, and neither by itself."""
        return any(joint.gain_std > _LOOSE_GAIN * abs(joint.gain) for joint in self.joints)

    @property
    def span_name(self) -> str:
        return {
            "differential": "effective track" if self.skids else "track",
            "mecanum": "track plus wheelbase",
            "omni": "diameter of the wheels' circle",
            "ackermann": "wheelbase",
            "tricycle": "wheelbase",
            "swerve": "track plus wheelbase",
        }[self.kind]

    @property
    def travel(self) -> float:
        return float(np.mean([wheel.travel for wheel in self.wheels]))

    def travel_at(self, place: str) -> float:
        return next(wheel.travel for wheel in self.wheels if wheel.place == place)


def recognise(model: Model) -> Drive | None:
    """The wheeled drive that moves as the model does, if there is one. The verdict is not asked."""
    if model.group != "SE2":
        return None
    if model.steering is not None:
        return _steered(model, model.steering)
    if swerve.modules_in(model.inputs):
        return _swerve(model)
    active = moving(model)
    matrix, names = model.matrix[:, active], np.array(model.inputs)[active].tolist()
    # A Twist's components are no wheels, and every wheel turns the robot about as much as the next.
    turns = np.abs(matrix[2])
    if "input" in (model.scale, model.mirror) or len(names) < 2 or turns.min() <= turns.max() / 2:
        return None
    ahead, across = straight_reach(matrix)
    if across <= _TOLERANCE * ahead:
        axle = _differential(matrix, names)
        return _car(model, axle) if axle and model.knuckles else axle
    basis = np.eye(len(names)) if model.known is None else model.known[:, active]
    ring = _omni(basis.T @ np.linalg.pinv(matrix @ basis.T), matrix[2] > 0, names)
    if ring is None or len(names) != 4:
        return ring
    # Four omni wheels and four mecanum wheels move alike. Only the custom of their signs differs.
    usual = "omni" if abs(np.sign(matrix[2]).sum()) == 4 else "mecanum"
    return ring if model.settings.get("wheels", usual) == "omni" else _mecanum(ring, matrix[2] > 0)


def centre_of_turning(model: Model) -> tuple[str, float, float] | None:
    """The origin of the matrix in ``base_link``, after the sensor whose declared mount tells it."""
    for name, fit in model.sensors.items():
        ends = [*(fit.declared_mount or [None])[:2], *(fit.mount or [None])[:2]]
        if None not in ends and model.front != "assumed":
            x, y = np.subtract(*np.array(ends, float).reshape(2, 2)).round(4) + 0.0
            return name, float(x), float(y)
    return None


def moving(model: Model) -> Array:
    """Which inputs have an effect that stands out from its standard error."""
    sizes = np.abs(model.matrix)
    return np.asarray((sizes > 3 * model.matrix_std + 1e-12 * sizes.max(initial=0)).any(axis=0))


def straight_reach(matrix: Array) -> Array:
    """How far a unit of input can move the robot without turning: at best, and across that."""
    straight = matrix[:2] - matrix[:2] @ np.linalg.pinv(matrix[2:]) @ matrix[2:]
    return np.append(np.linalg.svd(straight, compute_uv=False), 0)[:2]


def named_side(name: str) -> str | None:
    """``"left"`` or ``"right"`` where an input's name says so."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    left = words & {"left", "l", "fl", "rl", "bl", "lf", "lr", "lb"}
    right = words & {"right", "r", "fr", "rr", "br", "rf", "rb"}
    return None if bool(left) == bool(right) else "left" if left else "right"


def misnamed(drive: Drive) -> list[Wheel]:
    """The wheels that stand on the other side than their names say."""
    placed = (wheel for wheel in drive.wheels if wheel.place and named_side(wheel.input))
    return [wheel for wheel in placed if named_side(wheel.input) != wheel.place.split()[-1]]


def gradient(model: Model, measure: Callable[[Model], float]) -> Array:
    """How a figure that is read off a model changes with each entry of ``matrix.ravel()``."""
    space, value = model.parent.space, measure(model)
    steps = np.empty_like(model.matrix)
    for rows in (slice(space), slice(space, None)):
        steps[rows] = 1e-7 * (np.abs(model.matrix[rows]).max() or 1)
    # An entry that is known exactly adds nothing, and nudging it could wake an idle input.
    slopes = np.zeros(model.matrix.size)
    for k in np.flatnonzero((model.matrix_std > 0) & moving(model)):
        nudged = model.matrix.copy()
        nudged.flat[k] += steps.flat[k]
        slopes[k] = (measure(replace(model, matrix=nudged)) - value) / steps.flat[k]
    return slopes


def _differential(matrix: Array, names: list[str]) -> Drive | None:
    """Each wheel alone turns the robot about the other side. A side may have several wheels."""
    pivots = np.array([-matrix[1], matrix[0]]) / matrix[2]
    left = pivots[1] < (pivots[1].min() + pivots[1].max()) / 2
    if not left.any():
        return None
    left_end, right_end = pivots[:, ~left].mean(axis=1), pivots[:, left].mean(axis=1)
    axle, (x, y) = left_end - right_end, ((left_end + right_end) / 2).tolist()
    track = float(np.hypot(*axle))
    if max(np.ptp(pivots[:, side], axis=1).max() for side in (left, ~left)) > track / 10:
        return None
    wheels = (
        Wheel(
            name,
            "left" if on_left else "right",
            track * float(np.abs(matrix[2, left == on_left]).sum()),
            reversed=bool(on_left == (turn > 0)),
        )
        for name, on_left, turn in zip(names, left, matrix[2], strict=True)
    )
    forward = float(np.arctan2(-axle[0], axle[1]))
    return Drive("differential", tuple(wheels), track, forward, centre=(x, y))


def _omni(inverse: Array, turns_left: Array, names: list[str]) -> Drive | None:
    """A row of the inverse kinematics is the line along which a wheel rolls, over its travel."""
    pushes = np.hypot(inverse[:, 0], inverse[:, 1])
    if pushes.min() <= 0:
        return None
    along_x, along_y, moment = inverse.T * np.where(turns_left, 1, -1) / pushes
    # The centre is the point that lies equally far from all the lines.
    design = np.column_stack([along_y, -along_x, np.ones(len(names))])
    radius = float(np.linalg.lstsq(design, moment, rcond=None)[0][2])
    bearings = np.arctan2(-along_x, along_y)
    gaps = np.diff(np.sort(bearings), append=bearings.min() + 2 * np.pi)
    irregularity = max(
        np.abs(gaps - 2 * np.pi / len(names)).max() / 2, np.abs(pushes / pushes.mean() - 1).max()
    )
    if radius <= 0 or irregularity > _TOLERANCE:
        return None
    against = turns_left != (turns_left.mean() > 0.5)
    columns = names, (1 / pushes).tolist(), against.tolist(), bearings.tolist()
    wheels = (Wheel(name, "", *rest) for name, *rest in zip(*columns, strict=True))
    return Drive("omni", tuple(wheels), 2 * radius, irregularity=float(irregularity))


def _mecanum(ring: Drive, turns_left: Array) -> Drive:
    """Rollers at 45 degrees make a mecanum base an omni base that is smaller by the root of two."""
    bearings = np.array([wheel.bearing for wheel in ring.wheels])
    between = np.angle(-np.exp(4j * bearings).sum()) / 4 + np.pi / 2 * np.arange(-2, 2)

    def facing(forward: float) -> Drive:
        corners = np.argsort(np.argsort((bearings - forward) % (2 * np.pi)))
        wheels = (
            Wheel(wheel.input, CORNERS[corner], wheel.travel * 2**0.5, bool((corner < 2) == left))
            for wheel, corner, left in zip(ring.wheels, corners, turns_left, strict=True)
        )
        angle = float(np.angle(np.exp(1j * forward)))
        return Drive("mecanum", tuple(wheels), ring.span * 2**0.5, angle, ring.irregularity)

    # The base moves alike in four directions. Forward is the one that needs fewest wheels reversed.
    return min(
        map(facing, between),
        key=lambda drive: (sum(wheel.reversed for wheel in drive.wheels), abs(drive.forward)),
    )


def _car(model: Model, axle: Drive) -> Drive:
    """A fixed axle, with the steering joints that follow its turns."""
    left = 1 if axle.wheels[0].place == "left" else -1
    joints = (
        Joint(
            each.input,
            float(each.gain * left * np.sign(each.reach)),
            -each.offset / each.gain,
            each.gain_std,
            (abs(each.reach) * axle.span, left * each.aside * axle.span),
        )
        for each in model.knuckles
    )
    wheelbase = axle.span * float(np.mean([abs(each.reach) for each in model.knuckles]))
    return replace(axle, kind="ackermann", span=wheelbase, joints=tuple(joints), axle=axle.span)


def _swerve(model: Model) -> Drive | None:
    modules = swerve.modules_in(model.inputs)
    motions = np.eye(len(model.inputs)) if model.known is None else model.known
    twists, is_rigid = motions @ model.matrix.T, len(motions) <= 3
    if len(modules) < 2 or np.linalg.matrix_rank(twists) < 2 or not twists[:, 2].any():
        return None
    if is_rigid:
        places, gains, senses = swerve.rigid_geometry(swerve.rolled(model.inputs, motions), twists)
    elif len(motions) == 2 * len(modules):
        places, gains, senses = swerve.contested_geometry(swerve.rolled(model.inputs, model.matrix))
    else:
        return None
    # Unless something else tells the front, it is where the wheels point at zero.
    along = np.angle(np.sum(gains**2)) / 2
    along += np.pi * ((gains * np.exp(-1j * along)).real.sum() < 0)
    forward = swerve.layout_axis(places, float(along) if model.front == "assumed" else 0.0)
    centre, unturn = places.mean(), np.exp(-1j * forward)
    places, gains = (places - centre) * unturn, gains * unturn

    wheels, joints = [], []
    for module, place, gain, sense in zip(modules, places, gains, senses, strict=True):
        end, side = "front" if place.real > 0 else "rear", "left" if place.imag > 0 else "right"
        corner = f"{end} {side}" if len(modules) == 4 else ""
        wheels.append(Wheel(module.wheel, corner, float(abs(gain)), bool(gain.real < 0)))
        zero, position = -sense * np.angle(gain**2) / 2, (float(place.real), float(place.imag))
        joints.append(Joint(module.joint, float(sense), float(zero), position=position))
    ahead = (twists[:, :2] @ [1, 1j] * unturn).real
    for name, steps in zip(model.inputs, motions.T, strict=True):
        if not any(name in module.columns for module in modules):
            travel = np.linalg.lstsq(np.column_stack([steps, twists[:, 2]]), ahead, rcond=None)[0][
                0
            ]
            wheels.append(Wheel(name, "", abs(float(travel)), bool(travel < 0)))
    span, middle = np.ptp(places.real) + np.ptp(places.imag), (centre.real, centre.imag)
    return Drive("swerve", tuple(wheels), float(span), forward, centre=middle, joints=tuple(joints))


def _steered(model: Model, steering: Steering) -> Drive | None:
    ahead, across = steered_columns(model)
    travel = float(np.hypot(*ahead[:2]))
    if travel == 0 or across[2] == 0:
        return None
    first = slice(len(model.inputs) // 2)
    wheels = (
        Wheel(name.rsplit("*cos(", 1)[0], "", travel, bool(speed < 0))
        for name, speed in zip(model.inputs[first], model.matrix[0, first], strict=True)
    )
    zero = (-np.arctan(ahead[2] / across[2]) - steering.offset) / steering.gain
    gain = float(steering.gain * np.sign(across[2]))
    steered = steering.driven == "steered wheel"
    return Drive(
        "tricycle" if steered and len(model.inputs) == 2 else "ackermann",
        tuple(wheels),
        travel / abs(float(across[2])),
        joints=(Joint(steering.input, gain, float(zero), steering.gain_std),),
        steered_wheels=steered,
    )


def steered_columns(model: Model) -> tuple[Array, Array]:
    """The twists that the two terms of the steering angle scale, as all wheels roll forward."""
    ahead, across = np.hsplit(model.matrix, 2)
    senses = np.where(ahead[0] < 0, -1, 1)
    return ahead @ senses, across @ senses

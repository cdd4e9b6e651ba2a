"""Reading the wheels of a known kind of drive off a planar matrix.

The origin of the body frame is a convention, so nothing here depends on it: wheels are placed by
the points that the robot turns about and by the lines along which they push.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array

Kind = Literal["differential", "mecanum", "omni", "steered"]

CORNERS = ("front left", "rear left", "rear right", "front right")

#: A drive is still named when its wheels are out of place or size by this share.
_TOLERANCE = 0.25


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
    #: On a differential drive: the middle of the axle, in the frame of the matrix.
    centre: tuple[float, float] | None = None

    @property
    def span_name(self) -> str:
        return {
            "differential": "track",
            "mecanum": "track plus wheelbase",
            "omni": "diameter of the wheels' circle",
            "steered": "wheelbase",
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
        return _steered(model)
    active = moving(model)
    matrix, names = model.matrix[:, active], np.array(model.inputs)[active].tolist()
    # A Twist's components are no wheels, and every wheel turns the robot about as much as the next.
    turns = np.abs(matrix[2])
    if "input" in (model.scale, model.mirror) or len(names) < 2 or turns.min() <= turns.max() / 2:
        return None
    ahead, across = straight_reach(matrix)
    if across <= _TOLERANCE * ahead:
        return _differential(matrix, names)
    basis = np.eye(len(names)) if model.known is None else model.known[:, active]
    ring = _omni(basis.T @ np.linalg.pinv(matrix @ basis.T), matrix[2] > 0, names)
    if ring is None or len(names) != 4:
        return ring
    # Four omni wheels and four mecanum wheels move alike. Only the custom of their signs differs.
    usual = "omni" if abs(np.sign(matrix[2]).sum()) == 4 else "mecanum"
    return ring if model.settings.get("wheels", usual) == "omni" else _mecanum(ring, matrix[2] > 0)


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


def _steered(model: Model) -> Drive | None:
    ahead, across = steered_columns(model)
    travel = float(np.hypot(*ahead[:2]))
    if travel == 0 or across[2] == 0:
        return None
    first = slice(len(model.inputs) // 2)
    wheels = (
        Wheel(name.rsplit("*cos(", 1)[0], "", travel, bool(speed < 0))
        for name, speed in zip(model.inputs[first], model.matrix[0, first], strict=True)
    )
    return Drive("steered", tuple(wheels), travel / abs(float(across[2])))


def steered_columns(model: Model) -> tuple[Array, Array]:
    """The twists that the two terms of the steering angle scale, as all wheels roll forward."""
    ahead, across = np.hsplit(model.matrix, 2)
    senses = np.where(ahead[0] < 0, -1, 1)
    return ahead @ senses, across @ senses

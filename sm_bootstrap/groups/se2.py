"""Motion in the plane. A pose is ``(x, y, cos, sin)`` and a twist is ``(vx, vy, wz)``."""

import math

from sm_bootstrap.common import compiled

Values = tuple[float, ...]


@compiled
def exp(twist: Values) -> Values:
    vx, vy, turn = twist
    # Half angles avoid the cancellation in 1 - cos, so small turns need no series.
    cos, sin = math.cos(turn / 2), math.sin(turn / 2)
    chord = 2 * sin / turn if abs(turn) > 1e-12 else 1.0
    x, y = chord * (cos * vx - sin * vy), chord * (sin * vx + cos * vy)
    return x, y, 1 - 2 * sin * sin, 2 * sin * cos


@compiled
def log(pose: Values) -> Values:
    x, y, cos, sin = pose
    half = math.atan2(sin, cos) / 2
    # half * cot(half), from whichever half-angle identity does not cancel.
    if cos < 0:
        along = half * sin / (1 - cos)
    else:
        along = half * (1 + cos) / sin if abs(sin) > 1e-12 else 1.0
    return along * x + half * y, along * y - half * x, 2 * half


@compiled
def compose(a: Values, b: Values) -> Values:
    x, y, cos, sin = a
    return (
        x + cos * b[0] - sin * b[1],
        y + sin * b[0] + cos * b[1],
        cos * b[2] - sin * b[3],
        sin * b[2] + cos * b[3],
    )


@compiled
def inverse(pose: Values) -> Values:
    x, y, cos, sin = pose
    return -cos * x - sin * y, sin * x - cos * y, cos, -sin


@compiled
def transport(pose: Values, twist: Values) -> Values:
    x, y, cos, sin = pose
    vx, vy, turn = twist
    return cos * vx - sin * vy + y * turn, sin * vx + cos * vy - x * turn, turn

"""Motion in space. A pose is ``(x, y, z, qx, qy, qz, qw)``; a twist is ``v``, then ``w``."""

import math

from sm_bootstrap.common import compiled
from sm_bootstrap.groups.se2 import Values

#: Below this angle the closed forms cancel, and their series are exact to rounding.
_SMALL = 1e-2


@compiled
def _cross(a: Values, b: Values) -> Values:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def twirl(axis: Values, v: Values, first: float, second: float) -> Values:
    """``v + first * axis x v + second * axis x (axis x v)``: rotations and their Jacobians."""
    once = _cross(axis, v)
    twice = _cross(axis, once)
    return (
        v[0] + first * once[0] + second * twice[0],
        v[1] + first * once[1] + second * twice[1],
        v[2] + first * once[2] + second * twice[2],
    )


@compiled
def _rotate(pose: Values, v: Values) -> Values:
    return twirl(pose[3:6], v, 2 * pose[6], 2.0)


@compiled
def exp(twist: Values) -> Values:
    wx, wy, wz = twist[3:]
    square = wx * wx + wy * wy + wz * wz
    angle = math.sqrt(square)
    cos = math.cos(angle / 2)
    if angle < _SMALL:
        sinc = 1 / 2 - square / 48 + square * square / 3840
        second = 1 / 6 - square / 120 + square * square / 5040
    else:
        sinc = math.sin(angle / 2) / angle
        second = (1 - 2 * sinc * cos) / square
    x, y, z = twirl(twist[3:], twist[:3], 2 * sinc * sinc, second)
    return x, y, z, sinc * wx, sinc * wy, sinc * wz, cos


@compiled
def log(pose: Values) -> Values:
    qx, qy, qz, qw = pose[3:]
    sin = math.sqrt(qx * qx + qy * qy + qz * qz)
    angle = 2 * math.atan2(sin, abs(qw))
    gain = math.copysign(angle / sin if sin > 1e-12 else 2.0, qw)
    square = angle * angle
    if angle < _SMALL:
        second = 1 / 12 + square / 720 + square * square / 30240
    else:
        second = (1 - angle * abs(qw) / (2 * sin)) / square
    turn = gain * qx, gain * qy, gain * qz
    return twirl(turn, pose[:3], -0.5, second) + turn


@compiled
def compose(a: Values, b: Values) -> Values:
    x, y, z = _rotate(a, b[:3])
    cx, cy, cz = _cross(a[3:6], b[3:6])
    return (
        a[0] + x,
        a[1] + y,
        a[2] + z,
        a[6] * b[3] + b[6] * a[3] + cx,
        a[6] * b[4] + b[6] * a[4] + cy,
        a[6] * b[5] + b[6] * a[5] + cz,
        a[6] * b[6] - a[3] * b[3] - a[4] * b[4] - a[5] * b[5],
    )


@compiled
def inverse(pose: Values) -> Values:
    x, y, z = twirl(pose[3:6], pose[:3], -2 * pose[6], 2.0)
    return -x, -y, -z, -pose[3], -pose[4], -pose[5], pose[6]


@compiled
def transport(pose: Values, twist: Values) -> Values:
    vx, vy, vz = _rotate(pose, twist[:3])
    wx, wy, wz = _rotate(pose, twist[3:])
    lx, ly, lz = _cross(pose[:3], (wx, wy, wz))
    return vx + lx, vy + ly, vz + lz, wx, wy, wz

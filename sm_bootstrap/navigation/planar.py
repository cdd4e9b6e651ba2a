"""Poses on SE(2) as ``x y yaw``, and points of the plane as complex numbers."""

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.common import Array


def from_xyyaw(rows: ArrayLike) -> Array:
    x, y, yaw = np.moveaxis(np.asarray(rows, float), -1, 0)
    return np.stack([x, y, np.cos(yaw), np.sin(yaw)], axis=-1)


def as_xyyaw(poses: Array) -> Array:
    return np.stack([poses[..., 0], poses[..., 1], np.angle(heading(poses))], axis=-1)


def place(poses: Array) -> Array:
    return poses[..., 0] + 1j * poses[..., 1]


def heading(poses: Array) -> Array:
    """As a complex number of length one."""
    return poses[..., 2] + 1j * poses[..., 3]


def as_xy(points: ArrayLike) -> Array:
    points = np.asarray(points)
    return np.stack([points.real, points.imag], axis=-1)


def carried(poses: Array, points: Array) -> Array:
    """Points that are seen from ``poses``, in the world. Each pose has a row of them."""
    return place(poses)[..., None] + heading(poses)[..., None] * points

"""Models of robots whose geometry is known, built from the inverse kinematics of textbooks."""

import numpy as np

from sm_bootstrap import Model


def model_of(matrix, inputs, error=1e-5, **fields):
    matrix = np.array(matrix, float)
    errors = error * np.abs(matrix).max() * np.ones(matrix.size)
    defaults = {"group": "SE2", "verdict": "determined", "covariance": np.diag(errors**2)}
    return Model(inputs=tuple(inputs), matrix=matrix, **defaults | fields)


def differential(left=0.05, right=0.05, track=0.3):
    return np.array([[left / 2, right / 2], [0, 0], [-left / track, right / track]])


def mecanum(radius=0.07, lever=0.37):
    """Front left, front right, rear right, rear left. The lever is half of track plus wheelbase."""
    wheels = [[1, -1, -lever], [1, 1, lever], [1, -1, lever], [1, 1, -lever]]
    return np.linalg.pinv(np.array(wheels) / radius)


def omni(degrees=(60, 180, 300), radius=0.05, ring=0.2):
    angles = np.radians(degrees)
    wheels = np.column_stack([np.sin(angles), -np.cos(angles), np.full(len(angles), -ring)])
    return np.linalg.pinv(wheels / radius)


def reframed(matrix, scale=1.0, mirror=False, angle=0.0, shift=(0.0, 0.0)):
    """The same robot in another of the frames that a log cannot tell apart."""
    cos, sin = np.cos(angle), np.sin(angle)
    change = np.array([[cos, -sin, shift[1]], [sin, cos, -shift[0]], [0, 0, 1]])
    sign = -1 if mirror else 1
    return np.diag([scale, scale * sign, sign]) @ change @ matrix

"""The Gaussian kernel between all pairs of a neighbourhood: the published conflicts' hot loop.

Calls to ``atan2`` and ``exp`` would keep the loop from being vectorised, so polynomials that are
exact to 1e-12 stand in for them. Planar poses are taken as spatial ones, so there is one loop.
"""

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.groups import rows_of, se3
from sm_bootstrap.mapping.hypothesis import Hypothesis

#: Rows are padded to a multiple of this, which spares the loop its slow remainder.
_LANES = 8
_TERMS = 17


def _coefficients() -> tuple[Array, Array]:
    """The two factors in the logarithm of SE(3), as polynomials in ``2 cos(angle / 2) - 1``."""
    cos = (np.cos(np.pi * (np.arange(_TERMS) + 0.5) / _TERMS) + 1) / 2
    gain = 2 * np.arccos(cos) / np.sqrt(1 - cos**2)
    second = (1 - gain * cos / 2) / (2 * np.arccos(cos)) ** 2
    fits = (Chebyshev.fit(2 * cos - 1, f, _TERMS - 1, [-1, 1]) for f in (gain, second))
    first, last = (fit.convert(kind=Polynomial).coef[::-1].copy() for fit in fits)
    return first, last


_GAIN, _SECOND = _coefficients()


def kernel_metric(hypothesis: Hypothesis, sigma: float) -> Array:
    """The upper triangular matrix that measures a twist of SE(3) in kernel widths."""
    metric = np.zeros((len(hypothesis.inverse) + 6, 6))
    metric[6:, rows_of(hypothesis.group.axes)] = hypothesis.inverse
    return np.ascontiguousarray(np.linalg.qr(metric / sigma, mode="r"))


@compiled
def _decay(x: float) -> float:
    """``exp(-x)`` by Taylor's series and squaring. Its floor keeps a sum of weights above zero."""
    small = (x if x < 650.0 else 650.0) / 4096
    value = 1.0
    for order in range(9, 0, -1):
        value = 1 - value * small * (1 / order)
    for _ in range(12):
        value *= value
    return value


@compiled
def kernel_matrix(points: Array, inside: Array, metric: Array) -> Array:
    """``exp(-|metric @ log(a^-1 b)|^2 / 2)`` between poses of SE(3), with zeros on the diagonal.

    Each row ends in some padding, which is finite.
    """
    size = len(inside)
    padded = (size + _LANES - 1) // _LANES * _LANES
    p, weights = np.zeros((7, padded)), np.zeros((size, padded))
    for i in range(size):
        for k in range(7):
            p[k, i] = points[inside[i], k]
    for i in range(size):
        ax, ay, az, aw = p[3, i], p[4, i], p[5, i], p[6, i]
        for j in range((i + _LANES - 1) // _LANES * _LANES):
            # Written out, because a call that is not inlined stops the vectoriser.
            offset = p[0, j] - p[0, i], p[1, j] - p[1, i], p[2, j] - p[2, i]
            position = se3.twirl((ax, ay, az), offset, -2 * aw, 2.0)
            qx = aw * p[3, j] - ax * p[6, j] - ay * p[5, j] + az * p[4, j]
            qy = aw * p[4, j] - ay * p[6, j] - az * p[3, j] + ax * p[5, j]
            qz = aw * p[5, j] - az * p[6, j] - ax * p[4, j] + ay * p[3, j]
            qw = aw * p[6, j] + ax * p[3, j] + ay * p[4, j] + az * p[5, j]
            x, gain, second = 2 * abs(qw) - 1, 0.0, 0.0
            for k in range(_TERMS):
                gain, second = gain * x + _GAIN[k], second * x + _SECOND[k]
            gain = gain if qw >= 0 else -gain
            turn = gain * qx, gain * qy, gain * qz
            twist = se3.twirl(turn, position, -0.5, second) + turn
            square = 0.0
            for row in range(6):
                entry = 0.0
                for axis in range(row, 6):
                    entry += metric[row, axis] * twist[axis]
                square += entry * entry
            weights[i, j] = _decay(square / 2)
        weights[i, i] = 0.0
        for j in range(i):
            weights[j, i] = weights[i, j]
    return weights

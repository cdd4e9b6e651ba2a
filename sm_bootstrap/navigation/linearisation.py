"""The work on each patch of ``Revisits``: its precision, and its values' slopes and pulls."""

import numpy as np

from sm_bootstrap.common import Array, compiled, dot
from sm_bootstrap.navigation.patches import covariances

#: Beyond this many standard deviations, a value's pull falls off as in a Cauchy loss.
_OUTLIER = 2.5


@compiled
def linearise(
    cells: tuple[Array, ...],
    geometry: tuple[Array, ...],
    kernel: tuple[Array, ...],
    values: Array,
    out: tuple[Array, ...],
) -> None:
    """Fill in ``out``. The cells part the values at ``ends``, and ``own`` is each one's pose."""
    ends, features, own = cells
    points, tangents, rigid = geometry
    sharpness, kernels = kernel
    excess, slopes, pulls, precisions = out
    axes = slopes.shape[1]
    for cell in range(len(features)):
        first, count, feature = ends[cell], ends[cell + 1] - ends[cell], features[cell]
        rows = slice(first, first + count)
        coordinates, precision = np.empty((points.shape[1], count)), np.zeros((count, count))
        for i in range(count):
            precision[i, i] = kernels[feature, 6] + excess[first + i]
            for axis in range(len(coordinates)):
                coordinates[axis, i] = points[own[first + i], axis] - points[own[first], axis]
        parts = covariances(coordinates, sharpness[feature], kernels[feature], precision)
        _invert(precision)
        weights = _product(precision, values[rows])
        trust = _trust(precision, weights, parts[0], excess[rows])
        gradients = _gradients(
            coordinates, sharpness[feature], kernels[feature], parts, precision, weights
        )
        wholes = np.zeros((axes, count))
        for i in range(count):
            pulls[first + i] = trust[i] * weights[i]
            for a in range(axes):
                slope = 0.0
                for axis in range(len(coordinates)):
                    slope += trust[i] * tangents[own[first + i], a, axis] * gradients[i, axis]
                slopes[first + i, a] = slope
                for b in range(axes):
                    wholes[b, i] += slope * rigid[own[first + i], a, b]
        _release(precision, pulls[rows], wholes)
        for i in range(count):
            for j in range(count):
                precisions[cell, i, j] = precision[i, j]


@compiled
def _trust(precision: Array, weights: Array, fine: Array, excess: Array) -> Array:
    """How far to trust each value, by the residuals around it. It also updates ``excess``.

    Near an edge or a light, no smooth function fits, and bending the chain is not the cure.
    """
    count = len(weights)
    squares, trust = np.empty(count), np.empty(count)
    for i in range(count):
        residual, variance = weights[i] / precision[i, i], 1 / precision[i, i] - excess[i]
        squares[i] = min(max(residual**2 / variance, 0.0), 25.0)
        excess[i] = max((residual / _OUTLIER) ** 2 - variance, 0.0)
    for i in range(count):
        expected = found = fine[i, i]
        for j in range(count):
            expected += fine[i, j]
            found += fine[i, j] * squares[j]
        trust[i] = min(expected / found, 1.0)
    return trust


@compiled
def _gradients(
    coordinates: Array,
    sharpness: Array,
    kernel: Array,
    parts: Array,
    precision: Array,
    weights: Array,
) -> Array:
    """The gradient of the mean at each point, without that point's own value.

    A slope that had seen the value's noise would correlate with its residual and bias the pose.
    """
    axes, count = coordinates.shape
    out, pull = np.zeros((count, axes)), np.empty(count)
    for term in range(2):
        for i in range(count):
            residual = weights[i] / precision[i, i]
            for j in range(count):
                pull[j] = parts[term, i, j] ** 2 * (weights[j] - residual * precision[i, j])
            for axis in range(axes):
                here, total = coordinates[axis, i], 0.0
                for j in range(count):
                    total += pull[j] * (coordinates[axis, j] - here)
                out[i, axis] += 2 * sharpness[term, axis] / kernel[3 * term + 2] * total
    return out


@compiled
def _release(precision: Array, pulls: Array, wholes: Array) -> None:
    """Take out what resists a motion of the whole patch, since its function moves along."""
    count = len(pulls)
    for whole in wholes:
        resisting, stiffness, pull, scale = _product(precision, whole), 0.0, 0.0, 0.0
        for i in range(count):
            stiffness += whole[i] * resisting[i]
            pull += whole[i] * pulls[i]
            scale += whole[i] ** 2 * precision[i, i]
        if stiffness > 1e-12 * scale:
            for i in range(count):
                share = resisting[i] / stiffness
                pulls[i] -= share * pull
                for j in range(count):
                    precision[i, j] -= share * resisting[j]


@compiled
def _product(matrix: Array, vector: Array) -> Array:
    out = np.empty(len(vector))
    for i in range(len(vector)):
        out[i] = dot(matrix[i], vector)
    return out


@compiled
def _invert(matrix: Array) -> None:
    """Gauss-Jordan elimination of a positive definite matrix in place, four pivots to a pass.

    At the size of a patch this is several times faster than LAPACK.
    """
    count = len(matrix)
    panel, factors = np.zeros((4, count)), np.zeros(4)
    for first in range(0, count, 4):
        size = min(4, count - first)
        for k in range(size):
            pivot, matrix[first + k, first + k] = 1 / matrix[first + k, first + k], 1.0
            for j in range(count):
                panel[k, j] = matrix[first + k, j] * pivot
            for i in range(size):
                row = panel[i] if i < k else matrix[first + i]
                if i != k:
                    factor, row[first + k] = row[first + k], 0.0
                    for j in range(count):
                        row[j] -= factor * panel[k, j]
        for i in range(count):
            if first <= i < first + size:
                for j in range(count):
                    matrix[i, j] = panel[i - first, j]
                continue
            for k in range(4):
                factors[k] = matrix[i, first + k] if k < size else 0.0
            for k in range(size):
                matrix[i, first + k] = 0.0
            a, b, c, d = factors[0], factors[1], factors[2], factors[3]
            for j in range(count):
                matrix[i, j] -= (
                    a * panel[0, j] + b * panel[1, j] + c * panel[2, j] + d * panel[3, j]
                )

"""Compiled cross-validation within neighbourhoods, for the published conflicts.

Both loops add each squared error to ``errors[point, channel]`` and count it in ``counts``. A point
takes part in a channel where its value is finite. Points are poses of SE(3).
"""

import math

import numpy as np

from sm_bootstrap.common import Array, compiled, dot
from sm_bootstrap.mapping.kernel import kernel_matrix

#: Added to the normal equations of the network's weights. The thesis gives no value; this one
#: comes nearest to its accuracies.
RIDGE = 1e-4


@compiled
def nadaraya_watson(
    points: Array,
    values: Array,
    offsets: Array,
    members: Array,
    metric: Array,
    errors: Array,
    counts: Array,
) -> None:
    """Predict each point by the weighted mean of the others (equations 6.24 to 6.27)."""
    for anchor in range(len(offsets) - 1):
        inside = members[offsets[anchor] : offsets[anchor + 1]]
        weights = kernel_matrix(points, inside, metric)
        own, present = np.zeros(weights.shape[1]), np.zeros(weights.shape[1])
        for c in range(values.shape[1]):
            for i in range(len(inside)):
                present[i] = math.isfinite(values[inside[i], c])
                own[i] = values[inside[i], c] if present[i] else 0.0
            for i in range(len(inside)):
                total = weight = 0.0
                for j in range(len(own)):
                    total += weights[i, j] * own[j]
                    weight += weights[i, j] * present[j]
                if present[i] and weight > 0:
                    errors[inside[i], c] += (own[i] - total / weight) ** 2
                    counts[inside[i], c] += 1


@compiled
def radial_basis(
    points: Array,
    values: Array,
    offsets: Array,
    members: Array,
    metric: Array,
    errors: Array,
    counts: Array,
) -> None:
    """Train a network on the first half of each neighbourhood and test it on the second (6.32)."""
    for anchor in range(len(offsets) - 1):
        inside = members[offsets[anchor] : offsets[anchor + 1]]
        used = np.empty(len(inside), np.int64)
        size = half = 0
        design = factor = np.empty((0, 0))
        for c in range(values.shape[1]):
            # Channels that are present at the same points share one factorisation.
            before, size, same = size, 0, True
            for point in inside:
                if math.isfinite(values[point, c]):
                    same = same and size < before and used[size] == point
                    used[size] = point
                    size += 1
            if not same or size != before:
                half = (size + 1) // 2
                design = kernel_matrix(points, used[:size], metric)
                for i in range(half):
                    design[i, i] = 1.0
                factor = _factorise(design, half)
            weights = np.zeros(half)
            for i in range(half):
                for j in range(half):
                    weights[j] += design[i, j] * values[used[i], c]
            _substitute(factor, weights)
            for i in range(half, size):
                error = values[used[i], c] - dot(weights, design[i])
                errors[used[i], c] += error * error
                counts[used[i], c] += 1


@compiled
def _factorise(design: Array, size: int) -> Array:
    """The Cholesky factor of the normal equations. The design's first rows are symmetric."""
    factor = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            rest = dot(design[i, :size], design[j]) - dot(factor[i, :j], factor[j])
            factor[i, j] = math.sqrt(rest + RIDGE) if i == j else rest / factor[j, j]
    return factor


@compiled
def _substitute(factor: Array, vector: Array) -> None:
    """Solve ``factor @ factor.T @ x = vector`` in place."""
    for i in range(len(vector)):
        vector[i] = (vector[i] - dot(factor[i, :i], vector)) / factor[i, i]
    for i in range(len(vector) - 1, -1, -1):
        vector[i] /= factor[i, i]
        for j in range(i):
            vector[j] -= factor[i, j] * vector[i]

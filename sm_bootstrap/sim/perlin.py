"""Improved gradient noise (Perlin, "Improving Noise", 2002)."""

import math
from itertools import product

import numpy as np

from sm_bootstrap.common import Array, compiled

#: The twelve directions from a cube's centre to the middles of its edges.
_GRADIENTS = np.array([g for g in product((-1.0, 0.0, 1.0), repeat=3) if np.abs(g).sum() == 2])


@compiled
def noise(points: Array, permutation: Array) -> Array:
    """A smooth field of about -1 to 1 at ``(n, 3)`` points; a permutation of 0..255 picks it."""
    values = np.zeros(len(points))
    for i in range(len(points)):
        for corner in range(8):
            code, weight = 0, 1.0
            for axis in range(3):
                node = math.floor(points[i, axis]) + (corner >> axis & 1)
                code = permutation[(code + node) & 255]
                near = 1 - abs(points[i, axis] - node)
                weight *= near**3 * (near * (6 * near - 15) + 10)
            for axis in range(3):
                offset = points[i, axis] - math.floor(points[i, axis]) - (corner >> axis & 1)
                values[i] += weight * _GRADIENTS[code % 12, axis] * offset
    return values

"""Exact Gaussian processes on small patches of one feature, and the tuning of their kernel.

The kernel is the sum of a fine and a broad term, each ``signal / (1 + distance^2 / length^2 +
chord^2 / angle^2)``, where the chord is that of the rotation between two poses. The broad term
carries trends into new ground, where it serves as a compass. A kernel is stored as ``(length,
angle, signal)`` of each term, then the noise; signal and noise are variances.
"""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.groups import Group, se3

FIRST_KERNEL = np.array([1.5, 2.0, 0.4, 6.0, 3.0, 1.0, 0.1])
LOWEST = np.array([0.1, 0.2, 1e-4, 1.0, 0.5, 0.01, 3e-4])
HIGHEST = np.array([30.0, 100.0, 10.0, 100.0, 100.0, 30.0, 2.0])


def embed(group: Group, poses: Array) -> Array:
    """Positions, then coordinates in which the distance between two rotations is their chord."""
    rows = np.ascontiguousarray(poses, float).reshape(-1, group.width)
    return embedded(rows).reshape(*poses.shape[:-1], len(_WIDTH_OF[group.space]))


@compiled
def embedded(poses: Array) -> Array:
    """``embed`` for rows of poses. Those of SE(2) are their own embedding."""
    if poses.shape[1] == 4:
        return poses
    points, unit = np.empty((len(poses), 12)), np.sqrt(0.5)
    for i in range(len(poses)):
        pose = 0.0, 0.0, 0.0, poses[i, 3], poses[i, 4], poses[i, 5], poses[i, 6]
        for a in range(3):
            axis = unit * (a == 0), unit * (a == 1), unit * (a == 2), 0.0, 0.0, 0.0
            points[i, a], turned = poses[i, a], se3.transport(pose, axis)
            for b in range(3):
                points[i, 3 + 3 * b + a] = turned[b]
    return points


def widths(space: int, terms: Array) -> Array:
    """A term's width on each coordinate of the embedding; of a whole kernel, the fine term's."""
    return terms[..., _WIDTH_OF[space]]


_WIDTH_OF = {2: np.repeat([0, 1], [2, 2]), 3: np.repeat([0, 1], [3, 9])}


def split(points: Array, size: int, rng: np.random.Generator) -> list[Array]:
    """Compact groups of at most ``size`` points: the leaves of a k-d tree, turned at random."""
    turn = np.linalg.qr(rng.normal(size=(points.shape[1],) * 2))[0]
    order = KDTree(points @ turn, leafsize=size).indices
    ends = np.linspace(0, len(order), 2 ** ((len(order) - 1) // size).bit_length() + 1, dtype=int)
    return [order[a:b] for a, b in pairwise(ends)]


class Patch:
    """The Gaussian process through some values of one feature, at embedded poses.

    ``excess`` is each value's noise variance beyond the kernel's, which unweights outliers.
    """

    def __init__(self, points: Array, space: int, values: Array, excess: Array, kernel: Array):
        self.points, self.space, self.values = points, space, values
        self.excess, self.kernel = excess, kernel
        self._terms = kernel[:-1].reshape(2, 3)
        coordinates, covariance = (points - points[0]).T.copy(), np.diag(kernel[-1] + excess)
        sharpness = np.ascontiguousarray(widths(space, self._terms) ** -2)
        self._parts = covariances(coordinates, sharpness, kernel, covariance)
        factor = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)[0]
        #: The lower triangle whose square, ``root.T @ root``, is the precision of the values.
        self.root: Array = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        self.whitened = self.root @ values

    @cached_property
    def precision(self) -> Array:
        return self.root.T @ self.root

    @cached_property
    def weights(self) -> Array:
        return self.whitened @ self.root

    def misfit(self, count: int) -> float:
        """How many times too large the squared residuals of the first ``count`` values are."""
        variance = 1 / np.square(self.root[:, :count]).sum(axis=0)
        squares = np.square(self.weights[:count] * variance) / (variance - self.excess[:count])
        return float((squares.clip(0, 25).sum() + 8) / (count + 8))

    def scoring(self) -> tuple[Array, Array]:
        """The likelihood's gradient and average information, by the logarithms of the kernel."""
        distances, chords = (
            cdist(half, half, "sqeuclidean") for half in np.hsplit(self.points, [self.space])
        )
        changes = []
        for (length, angle, signal), part in zip(self._terms, self._parts, strict=True):
            steep = 2 / signal * np.square(part)
            changes += [steep * distances / length**2, steep * chords / angle**2, part]
        changes.append(self.kernel[-1] * np.eye(len(self.values)))
        moved = np.array([change @ self.weights for change in changes])
        traces = np.array([np.vdot(change, self.precision) for change in changes])
        return (moved @ self.weights - traces) / 2, moved @ self.precision @ moved.T / 2


def tuned(patches: list[Patch]) -> Array:
    """The patches' kernel after one damped Fisher-scoring step towards the likeliest."""
    kernel = patches[0].kernel
    gradients, informations = zip(*(patch.scoring() for patch in patches), strict=True)
    gradient = sum(gradients) - 0.2 * np.log(kernel / FIRST_KERNEL)
    step = np.linalg.solve(sum(informations) + 2 * np.eye(len(kernel)), gradient)
    return (kernel * np.exp(step.clip(-0.8, 0.8))).clip(LOWEST, HIGHEST)


def blurred(kernels: Array, by: float) -> Array:
    """Kernels for poses that may be ``by`` off: wider and lower, with the rest left as noise."""
    length, angle, signal = kernels[:, :-1].reshape(-1, 2, 3).transpose(2, 0, 1)
    longer, wider = np.hypot(length, by), np.hypot(angle, by / 2)
    kept = signal * (length / longer) ** 2 * angle / wider
    noise = kernels[:, -1] + (signal - kept).sum(axis=1)
    return np.column_stack([np.stack([longer, wider, kept], axis=2).reshape(-1, 6), noise])


@compiled
def density(residual: Any, variance: Any) -> Any:
    """That of Student's t with 5 degrees of freedom, up to a factor. It takes arrays too."""
    tail = variance / (variance + residual * residual / 4)
    return tail * tail * tail / np.sqrt(variance)


@compiled
def covariances(coordinates: Array, sharpness: Array, kernel: Array, total: Array) -> Array:
    """Each term's covariance between some points, which is also added to ``total``."""
    axes, count = coordinates.shape
    parts = np.empty((2, count, count))
    for term in range(2):
        signal = kernel[3 * term + 2]
        for i in range(count):
            row = parts[term, i]
            for j in range(count):
                row[j] = 1
            for axis in range(axes):
                here, factor = coordinates[axis, i], sharpness[term, axis]
                for j in range(count):
                    row[j] += factor * (coordinates[axis, j] - here) ** 2
            for j in range(count):
                row[j] = signal / row[j]
                total[i, j] += row[j]
    return parts

"""Exact Gaussian processes on small patches of one feature, and the tuning of their kernel.

The kernel is the sum of a fine and a broad term, each ``signal / (1 + distance^2 / length^2 +
chord^2 / angle^2)``, where the chord is that of the rotation between two poses. The broad term
carries trends into new ground, where it serves as a compass. A kernel is stored as ``(length,
angle, signal)`` of each term, then the noise; signal and noise are variances.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.groups import Group

FIRST_KERNEL = np.array([1.5, 2.0, 0.4, 6.0, 3.0, 1.0, 0.1])
LOWEST = np.array([0.1, 0.2, 1e-4, 1.0, 0.5, 0.01, 3e-4])
HIGHEST = np.array([30.0, 100.0, 10.0, 100.0, 100.0, 30.0, 2.0])


def embed(group: Group, poses: Array) -> Array:
    """Positions, then coordinates in which the distance between two rotations is their chord."""
    if group.space == 2:
        return poses
    rotations = group.rotation(poses).reshape(*poses.shape[:-1], 9)
    return np.concatenate([group.position(poses), rotations / np.sqrt(2)], axis=-1)


def widths(space: int, terms: Array) -> Array:
    """A term's width on each coordinate of the embedding; of a whole kernel, the fine term's."""
    return terms[..., _WIDTH_OF[space]]


_WIDTH_OF = {2: np.repeat([0, 1], [2, 2]), 3: np.repeat([0, 1], [3, 9])}


def split(points: Array, size: int, rng: np.random.Generator) -> list[Array]:
    """Compact groups of at most ``size`` points, cut across their long axes with some chance."""
    pending, cells = [np.arange(len(points))], []
    while pending:
        members = pending.pop()
        parts = -(-len(members) // size)
        if parts <= 1:
            cells.append(members)
            continue
        centred = points[members] - points[members].mean(axis=0)
        scatter = centred.T @ centred
        order = members[np.argsort(centred @ (scatter @ scatter @ rng.normal(size=len(scatter))))]
        cut = len(members) * ((parts + (rng.random() < 0.5)) // 2) // parts
        pending += [order[:cut], order[cut:]]
    return cells


class Patch:
    """The Gaussian process through some values of one feature, at embedded poses.

    ``excess`` is each value's noise variance beyond the kernel's, which unweights outliers.
    """

    def __init__(self, points: Array, space: int, values: Array, excess: Array, kernel: Array):
        self.points, self.space, self.values = points, space, values
        self.excess, self.kernel = excess, kernel
        self._terms = kernel[:-1].reshape(2, 3)
        self._coordinates = np.ascontiguousarray((points - points[0]).T)
        self._sharpness = np.ascontiguousarray(widths(space, self._terms) ** -2)
        self._parts, covariance = (
            np.empty((2, len(values), len(values))),
            np.diag(kernel[-1] + excess),
        )
        _covariances(self._coordinates, self._sharpness, self._terms, self._parts, covariance)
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

    def left_out(self) -> tuple[Array, Array]:
        """Each value's residual against all the others, and the variance that it should have."""
        variance = 1 / self.precision.diagonal()
        return self.weights * variance, variance - self.excess

    def misfit(self, count: int) -> float:
        """How many times too large the squared residuals of the first ``count`` values are."""
        variance = 1 / np.square(self.root[:, :count]).sum(axis=0)
        squares = np.square(self.weights[:count] * variance) / (variance - self.excess[:count])
        return float((squares.clip(0, 25).sum() + 8) / (count + 8))

    def local_misfit(self) -> Array:
        """How many times too large the squared residuals are around each point; at least 1.

        Near an edge or a light, no smooth function fits, and bending the chain is not the cure.
        """
        residual, variance = self.left_out()
        squares, near = (
            (np.square(residual) / variance).clip(0, 25),
            self._parts[0] / self.kernel[2],
        )
        return ((near @ squares + 1) / (near.sum(axis=1) + 1)).clip(1)

    def slopes(self) -> Array:
        """The gradient of the mean at each point, without that point's own value.

        A slope that had seen the value's noise would correlate with its residual and bias the pose.
        """
        slopes, steepness = np.zeros(self.points.shape), 2 * self._sharpness / self._terms[:, 2:]
        _slopes(self._coordinates, steepness, self._parts, self.precision, self.weights, slopes)
        return slopes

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


def surprise(residual: Array, variance: Array | float) -> Array:
    """The negative log density of Student's t with 5 degrees of freedom, less a constant."""
    return np.log(variance) / 2 + 3 * np.log1p(np.square(residual) / (4 * variance))


@compiled
def _covariances(
    coordinates: Array, sharpness: Array, terms: Array, parts: Array, total: Array
) -> None:
    """Fill in each term's covariance, and add it to ``total``."""
    axes, count = coordinates.shape
    for term in range(2):
        signal = terms[term, 2]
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


@compiled
def _slopes(
    coordinates: Array, steepness: Array, parts: Array, precision: Array, weights: Array, out: Array
) -> None:
    axes, count = coordinates.shape
    pull = np.empty(count)
    for term in range(2):
        for i in range(count):
            residual = weights[i] / precision[i, i]
            for j in range(count):
                pull[j] = parts[term, i, j] ** 2 * (weights[j] - residual * precision[i, j])
            for axis in range(axes):
                here, total = coordinates[axis, i], 0.0
                for j in range(count):
                    total += pull[j] * (coordinates[axis, j] - here)
                out[i, axis] += steepness[term, axis] * total

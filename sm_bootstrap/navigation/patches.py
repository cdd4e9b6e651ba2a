"""Exact Gaussian processes on small patches of one feature, and the tuning of their kernel.

The kernel is the sum of a fine and a broad term, each ``signal / (1 + distance^2 / length^2 +
chord^2 / angle^2)``, where the chord is that of the rotation between two poses. The broad term
carries trends into new ground, where it serves as a compass. A kernel is stored as ``(length,
angle, signal)`` of each term, then the noise; signal and noise are variances.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from sm_bootstrap.common import Array
from sm_bootstrap.groups import Group

FIRST_KERNEL = np.array([1.5, 2.0, 0.4, 6.0, 3.0, 1.0, 0.1])
_LOWEST = np.array([0.1, 0.2, 1e-4, 1.0, 0.5, 0.01, 3e-4])
_HIGHEST = np.array([30.0, 100.0, 10.0, 100.0, 100.0, 30.0, 2.0])


def embed(group: Group, poses: Array) -> Array:
    """Positions, then coordinates in which the distance between two rotations is their chord."""
    if group.space == 2:
        return poses
    rotations = group.rotation(poses).reshape(*poses.shape[:-1], 9)
    return np.concatenate([group.position(poses), rotations / np.sqrt(2)], axis=-1)


def widths(group: Group, kernels: Array) -> Array:
    """The fine term's width on each coordinate of the embedding, which decides what is near."""
    return np.repeat(kernels[..., :2], (group.space, 2 if group.space == 2 else 9), axis=-1)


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
        axis = np.linalg.matrix_power(centred.T @ centred, 2) @ rng.normal(size=points.shape[1])
        order = members[np.argsort(centred @ axis)]
        cut = len(members) * ((parts + rng.integers(2)) // 2) // parts
        pending += [order[:cut], order[cut:]]
    return cells


@dataclass(frozen=True, eq=False)
class Patch:
    """The Gaussian process through some values of one feature."""

    #: Embedded poses, of which the first ``space`` coordinates are the position.
    points: Array
    space: int
    values: Array
    #: Noise variance beyond the kernel's, which takes the weight off outliers.
    excess: Array
    kernel: Array

    @cached_property
    def gaps(self) -> tuple[Array, Array]:
        """The squared distances and the squared chords between all points."""
        distances = _square_distances(self.points[:, : self.space])
        return distances, _square_distances(self.points[:, self.space :])

    @cached_property
    def terms(self) -> list[tuple[float, float, float, Array]]:
        """Length, angle, signal and the covariance of the points, for each term."""
        distances, chords = self.gaps
        return [
            (length, angle, signal, signal / (1 + distances * length**-2 + chords * angle**-2))
            for length, angle, signal in self.kernel[:-1].reshape(2, 3)
        ]

    @cached_property
    def root(self) -> Array:
        """The lower triangle whose square, ``root.T @ root``, is the precision of the values."""
        covariance = self.terms[0][-1] + self.terms[1][-1]
        covariance.flat[:: len(covariance) + 1] += self.kernel[-1] + self.excess
        factor = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)[0]
        return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]

    @cached_property
    def precision(self) -> Array:
        return self.root.T @ self.root

    @cached_property
    def weights(self) -> Array:
        return self.root.T @ (self.root @ self.values)

    def left_out(self) -> tuple[Array, Array]:
        """Each value's residual against all the others, and the variance that it should have."""
        variance = 1 / self.precision.diagonal()
        return self.weights * variance, variance - self.excess

    def slopes(self) -> Array:
        """The gradient of the mean at each point, without that point's own value.

        A slope that had seen the value's noise would correlate with its residual and bias the pose.
        """
        weights = self.weights - self.left_out()[0][:, None] * self.precision
        slopes = np.zeros(self.points.shape)
        for length, angle, signal, covariance in self.terms:
            pull = np.square(covariance) * weights
            slope = pull @ self.points - pull.sum(axis=1, keepdims=True) * self.points
            slopes[:, : self.space] += 2 / signal / length**2 * slope[:, : self.space]
            slopes[:, self.space :] += 2 / signal / angle**2 * slope[:, self.space :]
        return slopes

    def scoring(self) -> tuple[Array, Array]:
        """The likelihood's gradient and average information, by the logarithms of the kernel."""
        changes = []
        for length, angle, signal, covariance in self.terms:
            steep = 2 / signal * np.square(covariance)
            changes += [
                steep * self.gaps[0] / length**2,
                steep * self.gaps[1] / angle**2,
                covariance,
            ]
        changes.append(self.kernel[-1] * np.eye(len(self.values)))
        moved = np.array([change @ self.weights for change in changes])
        traces = np.array([np.vdot(change, self.precision) for change in changes])
        return (moved @ self.weights - traces) / 2, moved @ self.precision @ moved.T / 2


def tuned(patches: list[Patch]) -> Array:
    """The patches' kernel after one damped Fisher-scoring step towards the likeliest."""
    kernel = patches[0].kernel
    gradient, information = map(sum, zip(*(patch.scoring() for patch in patches), strict=True))
    gradient -= 0.2 * np.log(kernel / FIRST_KERNEL)
    step = np.linalg.solve(information + 2 * np.eye(len(kernel)), gradient)
    return (kernel * np.exp(step.clip(-0.8, 0.8))).clip(_LOWEST, _HIGHEST)


def blurred(kernels: Array, by: float) -> Array:
    """Kernels for poses that may be ``by`` off: wider and lower, with the rest left as noise."""
    terms = kernels[:, :-1].reshape(-1, 2, 3)
    length, angle, signal = terms.transpose(2, 0, 1)
    longer, wider = np.hypot(length, by), np.hypot(angle, by / 2)
    kept = signal * (length / longer) ** 2 * angle / wider
    noise = kernels[:, -1] + (signal - kept).sum(axis=1)
    return np.column_stack([np.stack([longer, wider, kept], axis=2).reshape(-1, 6), noise])


def surprise(residual: Array, variance: Array) -> Array:
    """The negative log density of Student's t with 5 degrees of freedom, less a constant."""
    return np.log(variance) / 2 + 3 * np.log1p(np.square(residual) / (4 * variance))


def _square_distances(points: Array) -> Array:
    centred = points - points[0]
    squares = np.square(centred).sum(axis=1, keepdims=True)
    ones = np.ones_like(squares)
    return np.hstack([-2 * centred, squares, ones]) @ np.hstack([centred, ones, squares]).T

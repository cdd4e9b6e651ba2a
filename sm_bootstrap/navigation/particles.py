"""A particle filter over poses, which weighs them by a field."""

import numpy as np
from scipy.spatial.distance import cdist

from sm_bootstrap.common import Array
from sm_bootstrap.navigation.field import Field
from sm_bootstrap.navigation.patches import embed, surprise

#: One sample leaves at least this many particles effective, or else a tenth of them.
_SURVIVORS = 30


def foresight(values: Array, mean: Array, variance: Array) -> Array:
    """The nats by which a prediction of feature values beats a blind guess."""
    return surprise(values, 1.0) - surprise(values - mean, variance)


class Particles:
    """Equally likely poses."""

    def __init__(self, field: Field, poses: Array, rng: np.random.Generator) -> None:
        self.field, self.group, self.poses, self.rng = field, field.group, poses, rng

    def move(self, step: Array, spread: Array) -> None:
        """Take a step, with noise of this standard deviation on each axis."""
        noise = self.rng.standard_normal((len(self.poses), self.group.dimension)) * spread
        self.poses = self.group.compose(self.group.compose(self.poses, step), self.group.exp(noise))

    def update(self, values: Array, count: int = 0) -> float:
        """Weigh by feature values, any of which may be NaN, and resample to ``count`` particles.

        Returns the ``foresight`` of the particles as a whole, which is their evidence.
        """
        features = np.flatnonzero(values == values)
        if not len(features):
            return 0.0
        mean, variance = self.field.predict(self.poses, features)
        gains = foresight(values[features], mean, variance).sum(axis=1)
        weights = np.exp(gains - gains.max())
        evidence = gains.max() + np.log(weights.mean())
        while weights.sum() ** 2 < min(0.1 * len(weights), _SURVIVORS) * (weights @ weights):
            gains = 0.7 * gains
            weights = np.exp(gains - gains.max())
        total, count = weights.cumsum(), count or len(weights)
        marks = (np.arange(count) + self.rng.random()) * (total[-1] / count)
        self.poses = self.poses[total[:-1].searchsorted(marks)]
        return float(evidence)

    def centre(self, among: Array | slice = slice(None)) -> Array:
        """The mean of particles that form one cluster."""
        poses = self.poses[among]
        around = self.group.log(self.group.between(poses[0], poses))
        return self.group.compose(poses[0], self.group.exp(around.mean(axis=0)))

    def mode(self, radius: float) -> tuple[Array, float]:
        """The centre of the densest cluster, and the share of particles within ``radius`` of it."""
        points = embed(self.group, self.poses)
        near = cdist(points[:: 1 + len(points) // 64], points) < radius
        densest = near[near.sum(axis=1).argmax()]
        inside = cdist(points[densest].mean(axis=0)[None], points)[0] < radius
        return self.centre(inside | densest), float(inside.mean())


def scattered(field: Field, places: Array, count: int, rng: np.random.Generator) -> Particles:
    """Particles spread evenly over the ground around these poses, facing any way."""
    group = field.group
    _, cell, crowd = np.unique(
        np.floor(group.position(places)), axis=0, return_inverse=True, return_counts=True
    )
    weights = 1 / crowd[cell.ravel()]
    poses = places[rng.choice(len(places), count, p=weights / weights.sum())]
    poses[:, : group.space] += rng.normal(0, 0.4, (count, group.space))
    # A normalised Gaussian is uniform both as (cos, sin) and as a quaternion. The rest keep near a
    # recorded heading, which is where a robot with many degrees of freedom can be recognised.
    turns = poses[:, group.space :] + rng.normal(
        size=(count, group.width - group.space)
    ) * rng.choice([0.15, 100], (count, 1))
    poses[:, group.space :] = turns / np.linalg.norm(turns, axis=1, keepdims=True)
    return Particles(field, poses, rng)

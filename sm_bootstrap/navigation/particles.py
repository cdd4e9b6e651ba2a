"""A particle filter over poses, which weighs them by a field."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.groups import Group, ops
from sm_bootstrap.groups.se2 import Values
from sm_bootstrap.navigation.field import Memo, recall
from sm_bootstrap.navigation.patches import density, embed, embedded

#: One sample leaves at least this many particles effective, or else a tenth of them.
_SURVIVORS = 30


@dataclass(frozen=True, eq=False)
class Trail:
    """What the particles made of each step that they took."""

    #: The nats by which they predicted the values better than a blind guess does.
    evidence: Array
    #: Their mean, and the root mean square distance of their poses from it.
    poses: Array
    spreads: Array


class Particles:
    """Equally likely poses."""

    def __init__(self, group: Group, poses: Array, rng: np.random.Generator) -> None:
        self.group, self.poses, self.rng = group, poses, rng

    def run(
        self,
        field: Memo,
        steps: Array,
        spreads: Array,
        values: Array,
        counts: Array,
        bar: float = 0.0,
        patience: float = np.inf,
    ) -> Trail:
        """For each row: step with noise, weigh by the values that are not NaN, and resample.

        It gives up once the sum of the evidence beyond ``bar`` has fallen by ``patience``.
        """
        trail = np.empty((len(steps), self.group.width + 2))
        self.poses, done = _run(
            field,
            self.poses,
            (steps, spreads, values, counts),
            (bar, patience),
            self.rng,
            trail,
            self.group.identity,
        )
        poses = normalised(self.group, trail[:done, 2:])
        return Trail(trail[:done, 0], poses, np.sqrt(trail[:done, 1].clip(0)))

    def mode(self, radius: float) -> tuple[Array, float]:
        """The centre of the densest cluster, and the share of particles within ``radius`` of it."""
        group, poses = self.group, self.poses[:: 1 + len(self.poses) // 1000]
        points = embed(group, poses)
        near = cdist(points[:: 1 + len(points) // 64], points) < radius
        densest = near[near.sum(axis=1).argmax()]
        inside = cdist(points[densest].mean(axis=0)[None], points)[0] < radius
        poses = poses[inside | densest]
        around = group.log(group.between(poses[0], poses))
        return group.compose(poses[0], group.exp(around.mean(axis=0))), float(inside.mean())


def normalised(group: Group, poses: Array) -> Array:
    """Poses from rows of numbers whose rotations may have any length."""
    turns = poses[:, group.space :]
    turns = turns / np.linalg.norm(turns, axis=1, keepdims=True).clip(1e-300)
    return np.hstack([group.position(poses), turns])


def scattered(group: Group, places: Array, count: int, rng: np.random.Generator) -> Array:
    """Poses spread evenly over the ground around these, facing any way."""
    _, cell, crowd = np.unique(
        np.floor(group.position(places)), axis=0, return_inverse=True, return_counts=True
    )
    weights = 1 / crowd[cell.ravel()]
    poses = places[rng.choice(len(places), count, p=weights / weights.sum())]
    poses[:, : group.space] += rng.normal(0, 0.4, (count, group.space))
    # A normalised Gaussian is uniform both as (cos, sin) and as a quaternion. The rest keep near a
    # recorded heading, which is where a robot with many degrees of freedom can be recognised.
    turns = rng.normal(size=(count, group.width - group.space))
    poses[:, group.space :] += turns * rng.choice([0.15, 100], (count, 1))
    return normalised(group, poses)


@compiled
def _run(
    field: Memo,
    poses: Array,
    rows: tuple[Array, ...],
    stop: tuple[float, float],
    rng: np.random.Generator,
    trail: Array,
    identity: Values,
) -> tuple[Array, int]:
    (steps, spreads, values, counts), (bar, patience) = rows, stop
    slip, fallen = np.empty((1, spreads.shape[1])), 0.0
    for row in range(len(steps)):
        moved, step = np.empty_like(poses), ops.pose_at(steps, row, identity)
        for i in range(len(poses)):
            for axis in range(slip.shape[1]):
                slip[0, axis] = spreads[row, axis] * rng.standard_normal()
            noisy = ops.compose(step, ops.exp(ops.twist_at(slip, 0, identity)))
            ops.store(moved, i, ops.compose(ops.pose_at(poses, i, identity), noisy))
        points, weights = embedded(moved), np.ones(len(moved))
        for feature in range(values.shape[1]):
            value = values[row, feature]
            if value == value:
                answers, blind = recall(field, feature, points), density(value, 1.0)
                for i in range(len(weights)):
                    weights[i] *= 1e-4 + density(value - answers[i, 0], answers[i, 1]) / blind
        trail[row] = 0
        trail[row, 0] = np.log(weights.mean())
        poses = _resampled(moved, weights, counts[row], rng.random())
        for i in range(len(poses)):
            for k in range(poses.shape[1]):
                trail[row, 2 + k] += poses[i, k] / len(poses)
        for i in range(len(poses)):
            for k in range(poses.shape[1]):
                trail[row, 1] += (poses[i, k] - trail[row, 2 + k]) ** 2 / len(poses)
        fallen = max(fallen + bar - trail[row, 0], 0.0)
        if fallen > patience:
            return poses, row + 1
    return poses, len(steps)


@compiled
def _resampled(poses: Array, weights: Array, count: int, offset: float) -> Array:
    """Systematic resampling, with weights that are flattened until enough particles survive."""
    while True:
        total, squares = 0.0, 0.0
        for weight in weights:
            total, squares = total + weight, squares + weight * weight
        if not total * total < min(0.1 * len(weights), _SURVIVORS) * squares:
            break
        for i in range(len(weights)):
            weights[i] = np.sqrt(weights[i] * np.sqrt(weights[i]))
    chosen, i, reached = np.empty((count, poses.shape[1])), 0, weights[0]
    for j in range(count):
        while reached < (j + offset) * total / count and i < len(weights) - 1:
            i += 1
            reached += weights[i]
        for k in range(poses.shape[1]):
            chosen[j, k] = poses[i, k]
    return chosen

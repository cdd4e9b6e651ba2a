"""Dead reckoning between the rows of a chain whose poses the correction solves for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.groups import Group

#: The motion between two nodes. Closer samples repeat each other's errors.
_SPACING = 0.25
_FEWEST_NODES, _MOST_NODES = 400, 20_000


def natural_length(group: Group, twists: Array) -> float:
    """The distance that the robot covered per radian that it turned, within sane bounds.

    In this unit, distance and turn weigh alike, and the unknown scale of the matrix drops out.
    """
    distance = np.linalg.norm(twists[:, : group.space], axis=1).sum()
    turn = np.linalg.norm(twists[:, group.space :], axis=1).sum()
    return float(distance / max(turn, min(len(twists), 200) / 4)) or 1.0


def rescaled(group: Group, rows: Array, factor: float) -> Array:
    """Poses or twists with their lengths multiplied by ``factor``."""
    return rows * np.where(np.arange(np.shape(rows)[-1]) < group.space, factor, 1)


def blended(group: Group, poses: Array, others: Array, shares: Array) -> Array:
    """Each pose, moved by its share of the way to the other."""
    misses = group.log(group.between(poses, others))
    return group.compose(poses, group.exp(shares[:, None] * misses))


def choose_nodes(twists: Array, starts: Array, seen: Array) -> tuple[Array, Array]:
    """The rows to solve for, and which of the features ``seen`` in them to use.

    Each feature gives its first value in every stretch of motion, so channels may take turns.
    """
    motion = np.linalg.norm(twists, axis=1)
    total = max(motion.sum(), 1e-12)
    spacing = max(min(_SPACING, total / _FEWEST_NODES), total / _MOST_NODES)
    motion[starts] = 2 * spacing
    stretch = motion.cumsum() // spacing
    used = np.zeros(seen.shape, bool)
    for column, out in zip(seen.T, used.T, strict=True):
        rows = np.flatnonzero(column)
        out[rows[np.diff(stretch[rows], prepend=-1) > 0]] = True
    nodes = np.union1d(np.flatnonzero(used.any(axis=1)), starts)
    return nodes, used[nodes]


@dataclass(frozen=True, eq=False)
class Odometry:
    """A chain's motion from node to node. Lengths are in units of ``natural_length``."""

    group: Group
    matrix: Array
    #: What the matrix multiplies in each row.
    drive: Array
    #: The rows that start a segment, and the rows that are nodes, which include them.
    starts: Array
    nodes: Array
    #: The variance that each axis of the body gains per unit of motion.
    drift: Array
    #: How far the matrix may be off, as a share of the motion that each input causes.
    doubt: float
    #: What has been added to the matrix since it was given, along the ``freedoms``.
    change: Array

    @cached_property
    def freedoms(self) -> Array:
        """One column per way in which the matrix may change, the size of its standard deviation.

        Scale and body frame are held. Motion does not determine them, so they would go wherever
        the errors look smallest.
        """
        group, columns = self.group, self.matrix.T
        sizes = self.doubt * np.tile(np.linalg.norm(columns, axis=1), group.dimension)
        reframed = group.bracket(np.eye(group.dimension)[:, None], columns)
        held = np.vstack([reframed, [columns - rescaled(group, columns, 0)]]).swapaxes(1, 2)
        held = held.reshape(len(held), -1) / sizes.clip(1e-100)
        return sizes[:, None] * (np.eye(len(sizes)) - np.linalg.pinv(held, 0.05) @ held)

    @cached_property
    def refined(self) -> Array:
        return self.matrix + (self.freedoms @ self.change).reshape(self.matrix.shape)

    @cached_property
    def twists(self) -> Array:
        return self.drive @ self.refined.T

    @cached_property
    def reckoned(self) -> Array:
        """The dead-reckoned pose in every row."""
        return self.group.fold(self.twists, self.starts)

    @cached_property
    def joined(self) -> Array:
        """Whether each node follows on from the one before."""
        return ~np.isin(self.nodes, self.starts)

    @cached_property
    def steps(self) -> Array:
        """Each node as seen from the one before."""
        poses = self.reckoned[self.nodes]
        return self.group.between(np.roll(poses, 1, axis=0), poses)

    @cached_property
    def travelled(self) -> Array:
        return np.linalg.norm(self.twists, axis=1).cumsum()

    @cached_property
    def spreads(self) -> Array:
        """The standard deviation of each step, on each axis."""
        motion = np.diff(self.travelled[self.nodes], prepend=0)
        return np.sqrt((motion[:, None] + 0.01 * motion.mean() + 1e-9) * self.drift)

    @cached_property
    def weights(self) -> Array:
        return self.joined[:, None] / self.spreads

    def carry(self, pose: Array, node: int, nodes: Array) -> Array:
        """The dead-reckoned poses of some nodes, if ``node`` is at ``pose``."""
        origin, others = self.reckoned[self.nodes[node]], self.reckoned[self.nodes[nodes]]
        return self.group.compose(pose, self.group.between(origin, others))

    def effects(self, nodes: Array) -> Array:
        """``(nodes, axes, freedoms)``: how the steps to some nodes move as the matrix changes."""
        group, poses, last = self.group, self.reckoned, self.nodes[nodes]
        # The rows of a step are those after one node, up to and including the next.
        counts = last - self.nodes[nodes - 1]
        step = np.arange(len(nodes)).repeat(counts)
        rows = np.arange(len(step)) + (last + 1 - counts.cumsum())[step]
        ends = group.between(poses[last][step], poses[rows])
        # Two Gauss points average the body's frame over each row, even one that turns far.
        points = (group.compose(ends, group.exp(-t * self.twists[rows])) for t in (0.211, 0.789))
        frames = np.mean([group.adjoint(point) for point in points], axis=0)
        summed = np.add.reduceat(
            frames[..., None] * self.drive[rows, None, None], counts.cumsum() - counts
        )
        shape = len(nodes), group.dimension, self.matrix.size
        return (summed.reshape(-1, shape[2]) @ self.freedoms).reshape(shape)

    def fill(self, poses: Array) -> Array:
        """A pose for every row, with each step's correction shared out over the motion in it."""
        group, nodes = self.group, self.nodes
        before = np.searchsorted(nodes, np.arange(len(self.drive)), "right") - 1
        after = np.where(np.r_[self.joined[1:], False][before], before + 1, before)
        ahead, behind = (
            group.compose(poses[k], group.between(self.reckoned[nodes[k]], self.reckoned))
            for k in (before, after)
        )
        first, last = self.travelled[nodes[before]], self.travelled[nodes[after]]
        share = ((self.travelled - first) / (last - first).clip(1e-12)).clip(0, 1)
        return blended(group, ahead, behind, share)

"""A pose graph on SE(2): sparse, robust Gauss-Newton, and samples of what it leaves open."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import SuperLU, splu

from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.navigation.planar import as_xyyaw, from_xyyaw, heading

#: Beyond this many standard deviations, an edge's pull falls off as in a Cauchy loss.
_OUTLIER = 3.0
_SAMPLES = 24
#: Metres and radians: a step this small ends the descent.
_SETTLED = 2e-3


class Edges(NamedTuple):
    """Each says where the second node of a pair is, as seen from the first."""

    pairs: Array
    poses: Array
    #: ``roots @ error`` is standard normal, for an error ``x y yaw`` in the first node's frame.
    roots: Array

    def only(self, chosen: Array) -> "Edges":
        return Edges(*(part[chosen] for part in self))

    def plus(self, other: "Edges") -> "Edges":
        return Edges(*map(np.concatenate, zip(self, other, strict=True)))

    def errors(self, poses: Array) -> Array:
        seen = SE2.between(*poses[self.pairs.T])
        turns = np.angle(heading(seen) / heading(self.poses))
        errors = np.column_stack([seen[:, :2] - self.poses[:, :2], turns])
        return np.einsum("nij,nj->ni", self.roots, errors)


class Graph:
    """Nodes that edges connect share a frame, in which the first of them is held still."""

    def __init__(self, poses: Array, edges: Edges) -> None:
        self.poses, self.edges = poses, edges

    @property
    def frames(self) -> Array:
        links = sparse.coo_matrix(
            (np.ones(len(self.edges.pairs)), self.edges.pairs.T), (len(self.poses),) * 2
        )
        return connected_components(links, directed=False)[1]

    def add(self, edges: Edges) -> Array:
        """Bend the graph to these edges too. Returns which were kept, as they fit the rest."""
        old, self.edges = len(self.edges.pairs), self.edges.plus(edges)
        # A loop starts as far off as an outlier, so it is believed until the graph has given way.
        self._descend(believed=np.arange(len(self.edges.pairs)) >= old, steps=2)
        self._descend(believed=False, steps=8)
        kept = np.linalg.norm(edges.errors(self.poses), axis=1) < 2 * _OUTLIER
        self.edges = self.edges.only(np.r_[np.ones(old, bool), kept])
        return kept

    def samples(self, rng: np.random.Generator) -> Array:
        """``(samples, nodes, 3)``: errors ``x y yaw`` that the poses may have, in the world."""
        jacobian, errors, factor = self._linearised(False)
        shifts = factor.solve(jacobian.T @ rng.normal(size=(len(errors), _SAMPLES)))
        return shifts.T.reshape(_SAMPLES, -1, 3)

    def _descend(self, believed: Array | bool, steps: int) -> None:
        for _ in range(steps):
            jacobian, errors, factor = self._linearised(believed)
            step = factor.solve(-jacobian.T @ errors).reshape(-1, 3)
            self.poses = from_xyyaw(as_xyyaw(self.poses) + step)
            if np.abs(step).max() < _SETTLED:
                break

    def _linearised(self, believed: Array | bool) -> tuple[sparse.csr_matrix, Array, SuperLU]:
        pairs, count = self.edges.pairs, len(self.poses)
        errors, first = self.edges.errors(self.poses), self.poses[pairs[:, 0]]
        trust = np.where(believed, 1, (1 + np.square(errors / _OUTLIER).sum(axis=1)) ** -0.5)
        seen = SE2.between(first, self.poses[pairs[:, 1]])
        blocks = np.zeros((len(pairs), 2, 3, 3))
        blocks[:, 1, :2, :2], blocks[:, 1, 2, 2] = SE2.rotation(first).swapaxes(1, 2), 1
        blocks[:, 0] = -blocks[:, 1]
        blocks[:, 0, 0, 2], blocks[:, 0, 1, 2] = seen[:, 1], -seen[:, 0]
        blocks = (trust[:, None, None] * self.edges.roots)[:, None] @ blocks
        parts = blocks.reshape(-1, 3, 3), pairs.ravel(), 2 * np.arange(len(pairs) + 1)
        jacobian = sparse.bsr_matrix(parts, (errors.size, 3 * count)).tocsr()
        held = np.full((count, 3), 1e-6)
        held[np.unique(self.frames, return_index=True)[1]] = 1e8
        normal = (jacobian.T @ jacobian + sparse.diags(held.ravel())).tocsc()
        factor = splu(normal, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        return jacobian, (trust[:, None] * errors).ravel(), factor

"""Closing a loop whose ends have drifted too far apart to attract each other."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from sm_bootstrap.common import Array
from sm_bootstrap.navigation.adjustment import Estimate, step_springs

#: Matches that agree must together have this much evidence. One alone may be a look-alike place.
_CERTAIN = 0.9
#: The drift that a loop may ask for, in standard deviations.
_STRAIN = 5.0
#: How tightly a match holds, as one over its standard deviation.
_GRIP = 10.0


@dataclass(frozen=True, eq=False)
class Match:
    """The stretch up to node ``new`` fits the map with that node at ``pose``, near ``old``."""

    old: int
    new: int
    pose: Array
    #: As a share of what a stretch of the settled map has.
    evidence: float


def surest(estimate: Estimate, matches: list[Match]) -> Match | None:
    """The best of the matches that others bear out and that drift can account for."""
    group, poses = estimate.odometry.group, estimate.poses
    matches = [match for match in matches if _strain(estimate, match) < _STRAIN]
    if len(matches) < 2:
        return None
    here, there = poses[[match.new for match in matches]], np.array([m.pose for m in matches])
    # Row k: where every stretch would end if the chain moved rigidly as match k wants.
    carried = group.compose(there[:, None], group.between(here[:, None], here))
    jumps = np.linalg.norm(there - here, axis=1)
    agree = np.linalg.norm(carried - there, axis=2) < 0.7 + 0.3 * jumps
    evidence = np.array([match.evidence for match in matches])
    support = (agree @ evidence) * (agree.sum(axis=1) > 1) * (jumps > 1.5)
    best = np.argmax(np.where(support > _CERTAIN, support + evidence, 0))
    return matches[best] if support[best] > _CERTAIN else None


def closed(estimate: Estimate, match: Match) -> Estimate:
    """The chain, bent between the two nodes of a match where its steps give most."""
    group, poses, old, new = estimate.odometry.group, estimate.poses, match.old, match.new
    axes, seen = group.dimension, group.between(poses[old], match.pose)
    # In four equal parts, since the bend is too large to be linear.
    for share in (1 / 4, 1 / 3, 1 / 2, 1):
        springs = step_springs(replace(estimate, poses=poses), 0)[0]
        miss = group.log(group.between(poses[new], group.compose(poses[old], seen)))
        row = np.zeros((axes, len(poses), axes))
        row[:, new] = np.eye(axes)
        row[:, old] = -group.adjoint(group.between(poses[new], poses[old]))
        link = sparse.csr_array(_GRIP * row.reshape(axes, -1))
        normal = springs.T @ springs + link.T @ link + 1e-5 * sparse.eye(springs.shape[1])
        twists = spsolve(normal.tocsc(), link.T @ (_GRIP * share * miss))
        poses = group.compose(poses, group.exp(twists.reshape(-1, axes)))
    return replace(estimate, poses=poses)


def _strain(estimate: Estimate, match: Match) -> float:
    """In standard deviations, how far the chain must have drifted for a match to be right."""
    odometry, loop = estimate.odometry, slice(match.old + 1, match.new + 1)
    if not odometry.joined[loop].all():
        return np.inf
    group, here = odometry.group, estimate.poses[match.new]
    levers = group.adjoint(group.between(here, estimate.poses[loop])) * odometry.spreads[loop, None]
    miss = group.log(group.between(here, match.pose))
    return float(np.sqrt(miss @ np.linalg.solve(np.einsum("nij,nkj->ik", levers, levers), miss)))

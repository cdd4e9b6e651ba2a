"""Trajectories in the TUM format: ``time x y z qx qy qz qw``, one line per row of the log."""

from pathlib import Path

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.files import replacing
from sm_bootstrap.groups import Group


def write_trajectory(path: str | Path, chain: Chain, group: Group, poses: Array) -> None:
    """A log without times is stamped with its row numbers."""
    times = np.arange(len(chain)) if chain.times is None else chain.times
    poses = _continued(chain, group, poses)
    with replacing(path) as stream:
        rows = np.column_stack([times, group.as_spatial(poses)])
        np.savetxt(stream, rows, fmt=["%.6f"] + ["%.9g"] * 7)


def _continued(chain: Chain, group: Group, poses: Array) -> Array:
    """A segment that nothing has placed starts at the origin; let it go on from the one before."""
    poses, origin = poses.copy(), group.exp(np.zeros(group.dimension))
    for rows in chain.segments[1:]:
        if np.allclose(poses[rows.start], origin, rtol=0, atol=1e-12):
            poses[rows] = group.compose(poses[rows.start - 1], poses[rows])
    return poses

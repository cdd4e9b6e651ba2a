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
    with replacing(path) as stream:
        rows = np.column_stack([times, group.as_spatial(poses)])
        np.savetxt(stream, rows, fmt=["%.6f"] + ["%.9g"] * 7)

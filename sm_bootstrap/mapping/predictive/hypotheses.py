"""The predictive conflict of given matrices."""

from collections.abc import Sequence

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array, Progress, in_parallel, silent
from sm_bootstrap.groups import SE3, Group
from sm_bootstrap.mapping.predictive.course import NO_AXES
from sm_bootstrap.mapping.predictive.keyframes import Keyframes, select_keyframes
from sm_bootstrap.mapping.predictive.likelihood import Predictive, Tuning

_TUNING_STEPS = 14


def conflicts(
    chain: Chain, hypotheses: Sequence[tuple[Group, Array]], progress: Progress = silent
) -> Array:
    """The negative log density of each row's sample, ``(hypotheses, rows)``.

    Every hypothesis gets the kernels and the drift that suit it best. Rows that are no keyframes
    hold zero.
    """
    keyframes = select_keyframes(chain)

    def conflict(hypothesis: tuple[Group, Array]) -> Array:
        matrix, tuning = neutral(keyframes, *hypothesis), Tuning()
        for _ in range(_TUNING_STEPS):
            result = Predictive(keyframes).score(matrix, NO_AXES, tuning)
            tuning = result.retuned
        return np.bincount(keyframes.chain_rows, result.losses, len(chain))

    return np.array(in_parallel(conflict, hypotheses, lambda done: progress("classifying", done)))


def rows_of(axes: Sequence[str]) -> Array:
    """Where named axes stand among the six of SE(3)."""
    return np.array([SE3.axes.index(axis) for axis in axes], np.int64)


def neutral(keyframes: Keyframes, group: Group, matrix: Array) -> Array:
    """A matrix on the inputs as logged, as one of six rows on the steps of the course."""
    full = np.zeros((6, keyframes.rank))
    full[rows_of(group.axes)] = matrix @ keyframes.driven
    return unit_steps(full)


def unit_steps(matrix: Array) -> Array:
    """The matrix in the length unit that makes a typical step 1 long, so that scale cannot cheat."""
    size = np.linalg.norm(matrix[:3]) / np.sqrt(max(matrix.shape[1], 1))
    return np.vstack([matrix[:3] / (size if size > 1e-9 else 1), matrix[3:]])

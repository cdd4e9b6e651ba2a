"""The predictive conflict of given matrices."""

from collections.abc import Sequence

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array, Progress, in_parallel, silent
from sm_bootstrap.groups import Group, rows_of
from sm_bootstrap.mapping.predictive.course import NO_AXES
from sm_bootstrap.mapping.predictive.keyframes import Keyframes, select_keyframes
from sm_bootstrap.mapping.predictive.likelihood import Predictive, Tuning

_HORIZON = 100
_SHARED_STEPS = 6
#: Each hypothesis then takes steps of its own over about this many samples in all.
_OWN_SAMPLES = 4000


def conflicts(
    chain: Chain, hypotheses: Sequence[tuple[Group, Array]], progress: Progress = silent
) -> Array:
    """The negative log density of each row's sample, ``(hypotheses, rows)``.

    Every hypothesis gets the kernels and the drift that suit it best. Rows that are no keyframes
    hold zero.
    """
    keyframes = select_keyframes(chain)
    predictive = Predictive(keyframes, _HORIZON)
    matrices = [neutral(keyframes, *hypothesis) for hypothesis in hypotheses]
    # What the kernels owe to the sensors is learned once, so that less luck goes with each fit.
    shared = Tuning(1e-2)
    for k in np.linspace(0, len(matrices) - 1, _SHARED_STEPS).astype(int):
        shared = predictive.score(matrices[k], NO_AXES, shared).retuned

    def conflict(matrix: Array) -> Array:
        tuning = shared
        for _ in range(np.clip(_OWN_SAMPLES // len(chain), 6, 20)):
            result = predictive.score(matrix, NO_AXES, tuning)
            tuning = result.retuned
        return np.bincount(keyframes.chain_rows, result.losses, len(chain))

    return np.array(in_parallel(conflict, matrices, lambda done: progress("classifying", done)))


def neutral(keyframes: Keyframes, group: Group, matrix: Array) -> Array:
    """A matrix on the inputs as logged, as one of six rows on the steps of the course."""
    full = np.zeros((6, keyframes.rank))
    full[rows_of(group.axes)] = matrix @ keyframes.driven
    return unit_steps(full)


def unit_steps(matrix: Array) -> Array:
    """The matrix scaled so that a typical step is 1 long, so that scale cannot cheat."""
    size = np.linalg.norm(matrix[:3]) / np.sqrt(max(matrix.shape[1], 1))
    return np.vstack([matrix[:3] / (size if size > 1e-9 else 1), matrix[3:]])

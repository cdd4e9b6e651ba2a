"""The one covariance: how far the answer moves when a stretch of the log is left out.

For each run of blocks ``b``, with the gradient ``g`` and curvature ``H`` of the whole loss,

    d_b = (H - H_b)^-1 g_b        covariance = c * sum(d_b d_b') + H^-1 prior H^-1

This is a moving-block jackknife (Kuensch, 1989), by one Newton step. All sensors share the blocks,
so a slip that several of them saw counts once. The second part carries the floors of the priors.
"""

import numpy as np

from sm_bootstrap.calibration.solver import Fit
from sm_bootstrap.calibration.thresholds import CAUTION
from sm_bootstrap.calibration.timeline import BLOCKS
from sm_bootstrap.common import Array

#: The blocks in a run: a twelfth of the log, which outlasts any one comparison.
RUN = 4
#: Stretches can agree by chance. No direction gets less than this share of the variance that the
#: terms' own noise implies.
_LEAST_SHARE = 0.5


def error_root(fit: Fit) -> Array:
    """A square root of the parameters' covariance, with one row for each."""
    problem, spreads = fit.problem, fit.problem.spreads
    curvature, prior = fit.totals(fit.scores)[1], fit.prior[2]
    slopes = np.sum([fit.by_block(score, score.slopes) for score in fit.scores], axis=0) * spreads
    slopes = slopes - slopes.mean(axis=0)
    blocks = np.zeros((BLOCKS, *curvature.shape))
    for score in fit.scores:
        block_of = problem.timeline.block_of(score.times)
        for block in np.unique(block_of):
            roots = score.roots[block_of == block].reshape(-1, len(spreads)) * spreads
            blocks[block] += roots.T @ roots
    moves = np.linalg.solve(curvature - in_runs(blocks), in_runs(slopes)[..., None])[..., 0]

    # In these units the covariance that the noise implies is the identity.
    lower = np.linalg.cholesky(curvature)
    white, back = moves @ lower, np.linalg.inv(lower).T
    scatter = CAUTION**2 * (1 - RUN / BLOCKS) / RUN * white.T @ white + back.T @ prior @ back
    variances, directions = np.linalg.eigh(scatter)
    return spreads[:, None] * (back @ directions) * np.sqrt(variances.clip(_LEAST_SHARE))


def in_runs(values: Array) -> Array:
    """The sums over every run of blocks, wrapping round so that each block is in as many."""
    return sum((np.roll(values, -k, axis=0) for k in range(1, RUN)), values)

"""The one covariance: how far the answer moves when a stretch of the log is left out.

For each run of blocks ``b``, with the gradient ``g`` and curvature ``H`` of the whole loss,

    d_b = (H - H_b)^-1 g_b        covariance = c * sum(d_b d_b') + H^-1 prior H^-1

This is a moving-block jackknife (Kuensch, 1989), by one Newton step. All sensors share the blocks,
so a slip that several of them saw counts once. The second part carries the floors of the priors.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import circulant

from sm_bootstrap.calibration.problem import MATRIX
from sm_bootstrap.calibration.solver import Fit
from sm_bootstrap.calibration.thresholds import CAUTION, LEAST_SCATTER
from sm_bootstrap.calibration.timeline import BLOCKS
from sm_bootstrap.common import Array

#: How much of each block a run leaves out. It is a twelfth of the log, which outlasts any one
#: comparison, and fades at its ends: an error of timing cancels between neighbours, unless a cut
#: falls between them (Paparoditis and Politis, 2001).
_TAPER = np.array([0.25, 0.75, 1, 1, 0.75, 0.25])
RUN = float(_TAPER @ _TAPER)


def error_root(fit: Fit, doubts: Sequence[Array] = ()) -> Array:
    """A square root of the parameters' covariance. ``doubts`` are more errors of the matrix."""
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
    scatter = (
        CAUTION**2 * (1 - _TAPER.sum() / BLOCKS) / RUN * white.T @ white + back.T @ prior @ back
    )
    variances, directions = np.linalg.eigh(scatter)
    root = spreads[:, None] * (back @ directions) * np.sqrt(variances.clip(LEAST_SCATTER))

    leeway = max(term.leeway for term in problem.terms)
    more = np.zeros((len(spreads), len(doubts) + 1))
    more[problem.columns[MATRIX]] = np.column_stack([*doubts, leeway * problem.turn_rows])
    return np.hstack([max(term.caution for term in problem.terms) * root, more])


def in_runs(values: Array) -> Array:
    """The sums over every run of blocks, wrapping round so that each block is in as many."""
    weights = np.zeros(BLOCKS)
    weights[: len(_TAPER)] = _TAPER
    return np.tensordot(circulant(weights), values, 1)

"""Normal scores: the form of a channel that its units, offset and any rising warp leave alone."""

import numpy as np
from scipy.special import ndtri

from sm_bootstrap.common import Array


def normal_scores(samples: Array) -> Array:
    """Each column by the normal quantiles of its ranks. Ties share a score and NaN stays NaN."""
    columns = np.ascontiguousarray(samples.T)
    scores = np.full(columns.shape, np.nan)
    for column, order, out in zip(columns, np.argsort(columns, axis=1), scores, strict=True):
        order = order[: np.count_nonzero(column == column)]  # NaN sorts last
        if len(order):
            values = column[order]
            edges = np.flatnonzero(np.r_[True, values[1:] != values[:-1], True])
            middles = (edges[:-1] + edges[1:]) / (2 * len(order))
            out[order] = np.repeat(ndtri(middles), np.diff(edges))
    return scores.T

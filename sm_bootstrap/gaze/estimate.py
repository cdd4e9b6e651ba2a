"""A figure with its standard error."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.common import Array


class Estimate(NamedTuple):
    value: float
    #: NaN where there is too little to tell.
    std: float

    def __str__(self) -> str:
        if np.isnan(self.value):
            return "-"
        return f"{self.value:.4g}" + ("" if np.isnan(self.std) else f" +- {self.std:.2g}")


def mean_of(values: ArrayLike) -> Estimate:
    """Of independent values, such as one for each subject. NaN is left out."""
    given = np.asarray(values, float)
    known = given[np.isfinite(given)]
    if len(known) < 2:
        return Estimate(float(known[0]) if len(known) else np.nan, np.nan)
    return Estimate(float(known.mean()), float(known.std(ddof=1) / np.sqrt(len(known))))


def clustered_errors(curvature: Array, scores: Array, clusters: Array) -> Array:
    """Standard errors of a fit whose rows share their errors within a cluster.

    ``scores`` has each row's gradient. Few clusters cannot show their spread, so no error is less
    than that of independent rows.
    """
    inverse, count = np.linalg.pinv(curvature, hermitian=True), clusters.max() + 1
    sums = np.zeros((count, scores.shape[1]))
    np.add.at(sums, clusters, scores)
    together = np.square(sums @ inverse).sum(axis=0) * count / max(count - 1, 1)
    return np.sqrt(np.maximum(together, np.square(scores @ inverse).sum(axis=0)))

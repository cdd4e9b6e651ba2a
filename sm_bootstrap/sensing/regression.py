"""Inputs made fit for a regression, whatever their units and however they were driven."""

import numpy as np

from sm_bootstrap.common import Array


def input_basis(moves: Array) -> Array:
    """A matrix such that ``moves @ basis.T`` is white, with a row per combination that occurred."""
    units = np.sqrt(np.mean(moves**2, axis=0))
    weights = np.divide(1, units, out=np.zeros(len(units)), where=units > 1e-12 * units.max())
    _, sizes, directions = np.linalg.svd(moves * weights, full_matrices=False)
    live = sizes > 1e-4 * sizes.max()
    return np.sqrt(len(moves)) * directions[live] / sizes[live, None] * weights

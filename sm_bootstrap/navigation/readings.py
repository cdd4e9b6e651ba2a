"""Feature values along a chain, and the kernels that say how they vary with pose."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from sm_bootstrap.common import Array
from sm_bootstrap.groups import Group
from sm_bootstrap.navigation.patches import Patch, blurred, embed, split, tuned, widths

_TUNING_PATCHES, _TUNING_SIZE = 8, 96


@dataclass(frozen=True, eq=False)
class Readings:
    """Feature values along a chain, and what is known of how they vary with pose."""

    group: Group
    #: ``(poses, features)``, NaN where there is none.
    values: Array
    #: The extra noise variance of each value; see ``Patch``.
    excess: Array
    #: ``(features, 7)``.
    kernels: Array

    def rows(self, feature: int) -> Array:
        """Which poses have a value of this feature."""
        return np.flatnonzero(~np.isnan(self.values[:, feature]))

    def only(self, chosen: Array) -> "Readings":
        """With the values at all other poses blanked."""
        return replace(self, values=np.where(chosen[:, None], self.values, np.nan))

    def scaled(self, feature: int, points: Array) -> Array:
        return points / widths(self.group.space, self.kernels[feature])

    def patch(self, feature: int, points: Array, rows: Array) -> Patch:
        values, excess = self.values[rows, feature], self.excess[rows, feature]
        return Patch(points[rows], self.group.space, values, excess, self.kernels[feature])

    def cells(
        self, feature: int, points: Array, size: int, rng: np.random.Generator
    ) -> list[Array]:
        """The rows of a feature in groups of nearby poses."""
        rows = self.rows(feature)
        cells = split(self.scaled(feature, points[rows]), size, rng) if len(rows) else []
        return [rows[cell] for cell in cells]

    def around(self, feature: int, points: Array, rows: Array, targets: Array, size: int) -> Array:
        """The ``size`` of these rows whose points are nearest to any of the target points."""
        if len(rows) <= size:
            return rows
        gaps = cdist(
            self.scaled(feature, targets), self.scaled(feature, points[rows]), "sqeuclidean"
        )
        return rows[np.argpartition(gaps.min(axis=0), size)[:size]]

    def blurred(self, by: float) -> "Readings":
        return replace(self, kernels=blurred(self.kernels, by))

    def tuned(self, poses: Array, rng: np.random.Generator, window: int = 0) -> "Readings":
        """With better kernels, judged on nearby poses or else on runs of ``window`` values."""
        points, kernels = embed(self.group, poses), self.kernels.copy()
        for feature in range(len(kernels)):
            if window:
                rows = self.rows(feature)
                cells = np.split(rows, np.arange(window, len(rows), window))
            else:
                cells = self.cells(feature, points, _TUNING_SIZE, rng)
            chosen = rng.permutation(len(cells))[: _TUNING_PATCHES * (3 if window else 1)]
            patches = [self.patch(feature, points, cells[k]) for k in chosen if len(cells[k]) > 3]
            if patches:
                kernels[feature] = tuned(patches)
        return replace(self, kernels=kernels)

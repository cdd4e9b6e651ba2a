"""The features as functions of pose: learned from values at poses, and quick to ask."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.groups import Group
from sm_bootstrap.navigation.patches import Patch, blurred, embed, split, tuned, widths

#: How many values a patch holds. It answers only for the cell that the inner 40% of them fill.
_REACH = 96
_TUNING_PATCHES = 8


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

    def rows(self, feature: int, count: int) -> Array:
        """Which of the first ``count`` poses have a value of this feature."""
        return np.flatnonzero(~np.isnan(self.values[:count, feature]))

    def scaled(self, feature: int, points: Array) -> Array:
        return points / widths(self.group.space, self.kernels[feature])

    def patch(self, feature: int, points: Array, rows: Array) -> Patch:
        values, excess = self.values[rows, feature], self.excess[rows, feature]
        return Patch(points[rows], self.group.space, values, excess, self.kernels[feature])

    def cells(
        self, feature: int, points: Array, size: int, rng: np.random.Generator
    ) -> list[Array]:
        """The rows of a feature in groups of nearby poses."""
        rows = self.rows(feature, len(points))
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
                rows = self.rows(feature, len(poses))
                cells = np.split(rows, np.arange(window, len(rows), window))
            else:
                cells = self.cells(feature, points, _REACH, rng)
            chosen = rng.permutation(len(cells))[: _TUNING_PATCHES * (3 if window else 1)]
            patches = [self.patch(feature, points, cells[k]) for k in chosen if len(cells[k]) > 3]
            if patches:
                kernels[feature] = tuned(patches)
        return replace(self, kernels=kernels)


class Field:
    """Predicts every feature at any pose, from the readings at ``poses``."""

    def __init__(self, readings: Readings, poses: Array, reach: int = _REACH) -> None:
        self.group, self.kernels = readings.group, readings.kernels
        points, rng = embed(self.group, poses), np.random.default_rng(0)
        patches, centres, firsts = [], [], [0]
        for feature in range(len(self.kernels)):
            rows = readings.rows(feature, len(poses))
            scaled = readings.scaled(feature, points)
            size = reach * 2 // 5 if len(rows) > reach else reach
            own = [points[cell].mean(axis=0) for cell in readings.cells(feature, points, size, rng)]
            if own:
                nearest = KDTree(scaled[rows]).query(
                    readings.scaled(feature, np.array(own)), range(1, min(reach, len(rows)) + 1)
                )[1]
                patches += [(feature, rows[members]) for members in nearest]
            centres += own
            firsts.append(len(centres))

        self._firsts = np.array(firsts)
        self._centres = np.reshape(centres, (-1, points.shape[1]))
        # Single precision doubles the speed, and is enough about a patch's own centre.
        self._points = np.zeros((len(patches), points.shape[1], reach), np.float32)
        self._roots = np.zeros((len(patches), reach, reach), np.float32)
        self._whitened = np.zeros((len(patches), reach), np.float32)
        self._misfits = np.ones(len(patches) + 1)
        for k, (feature, rows) in enumerate(patches):
            patch, size = readings.patch(feature, points, rows), len(rows)
            self._points[k, :, :size] = (patch.points - self._centres[k]).T
            self._roots[k, :size, :size] = patch.root
            self._whitened[k, :size] = patch.whitened
            self._misfits[k] = patch.misfit(size // 2)
        terms = self.kernels[:, :-1].reshape(-1, 2, 3)
        self._sharpness = (widths(self.group.space, terms) ** -2).astype(np.float32)
        self._signals = terms[..., 2].astype(np.float32)

    def predict(self, poses: Array, features: Array | None = None) -> tuple[Array, Array]:
        """Mean and variance of a new value, ``(poses, features)``, by default of all features."""
        features = np.arange(len(self.kernels)) if features is None else features
        points = np.ascontiguousarray(embed(self.group, poses))
        mean, explained = np.zeros((2, len(poses), len(features)))
        tables = self._firsts, self._centres, self._points, self._roots, self._whitened
        chosen = np.empty(mean.shape, int)
        _predict(points, features, self._sharpness, self._signals, *tables, chosen, mean, explained)
        signal, noise = self._signals[features].sum(axis=1), self.kernels[features, -1]
        return mean, ((signal - explained).clip(0) + noise) * self._misfits[chosen]


@compiled
def _predict(
    queries: Array,
    features: Array,
    sharpness: Array,
    signals: Array,
    firsts: Array,
    centres: Array,
    points: Array,
    roots: Array,
    whitened: Array,
    chosen: Array,
    mean: Array,
    explained: Array,
) -> None:
    axes, reach = points.shape[1:]
    covariance, broad = np.empty(reach, np.float32), np.empty(reach, np.float32)
    for column in range(len(features)):
        feature = features[column]
        for i in range(len(queries)):
            patch, least = -1, np.inf
            for k in range(firsts[feature], firsts[feature + 1]):
                distance = 0.0
                for axis in range(axes):
                    gap = centres[k, axis] - queries[i, axis]
                    distance += gap * gap * sharpness[feature, 0, axis]
                if distance < least:
                    patch, least = k, distance
            chosen[i, column] = patch
            if patch < 0:
                continue
            for j in range(reach):
                covariance[j] = broad[j] = 1
            for axis in range(axes):
                offset = np.float32(queries[i, axis] - centres[patch, axis])
                for j in range(reach):
                    apart = points[patch, axis, j] - offset
                    covariance[j] += apart * apart * sharpness[feature, 0, axis]
                    broad[j] += apart * apart * sharpness[feature, 1, axis]
            for j in range(reach):
                covariance[j] = signals[feature, 0] / covariance[j] + signals[feature, 1] / broad[j]
            value = share = np.float32(0)
            for k in range(reach):
                part = np.float32(0)
                for j in range(reach):
                    part += roots[patch, k, j] * covariance[j]
                value += part * whitened[patch, k]
                share += part * part
            mean[i, column], explained[i, column] = value, share

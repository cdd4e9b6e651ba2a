"""The features as functions of pose: learned from values at poses, and quick to ask."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.navigation.patches import density, embed, widths
from sm_bootstrap.navigation.readings import Readings

#: How many values a patch holds, a multiple of four. It answers for the inner half or so of them.
_REACH = 128
#: The same for a field that is built often and need not be sharp.
COARSE = 48
#: The logarithm to base two of the number of answers that are remembered.
_MEMORY = 19
_SCRAMBLE = 0x2545F4914F6CDD1D


class Tables(NamedTuple):
    """A field as compiled code takes it. Single precision is enough about a patch's own centre."""

    #: For each feature: its first patch, and its kernel.
    firsts: Array
    sharpness: Array
    signals: Array
    noises: Array
    #: For each patch: the axis comes first in ``centres``, and before the value in ``points``.
    centres: Array
    points: Array
    roots: Array
    whitened: Array
    misfits: Array


class Memo(NamedTuple):
    """A field that remembers one answer for each grain of pose. It is for one thread's use."""

    tables: Tables
    #: For each feature, the grains to a unit of each coordinate.
    grains: Array
    #: A hash table of ``(tag, mean, variance)``, in which a new answer displaces an old one.
    slots: Array


class Field:
    """Predicts every feature at any pose, from the readings at ``poses``."""

    def __init__(self, readings: Readings, poses: Array, reach: int = _REACH) -> None:
        self.group, kernels = readings.group, readings.kernels
        points, rng = embed(self.group, poses), np.random.default_rng(0)
        patches, centres, firsts = [], [], [0]
        for feature in range(len(kernels)):
            rows = readings.rows(feature)
            size = reach * 3 // 5 if len(rows) > reach else reach
            own = [points[cell].mean(axis=0) for cell in readings.cells(feature, points, size, rng)]
            if own:
                nearest = KDTree(readings.scaled(feature, points[rows])).query(
                    readings.scaled(feature, np.array(own)), range(1, min(reach, len(rows)) + 1)
                )[1]
                patches += [(feature, rows[members]) for members in nearest]
            centres += own
            firsts.append(len(centres))

        terms, axes = kernels[:, :-1].reshape(-1, 2, 3), points.shape[1]
        self.tables = tables = Tables(
            firsts=np.array(firsts),
            sharpness=np.ascontiguousarray(widths(self.group.space, terms) ** -2, np.float32),
            signals=terms[..., 2].astype(np.float32),
            noises=kernels[:, -1].copy(),
            centres=np.reshape(centres, (-1, axes)).T.copy(),
            points=np.zeros((len(patches), axes, reach), np.float32),
            roots=np.zeros((len(patches), reach, reach), np.float32),
            whitened=np.zeros((len(patches), reach), np.float32),
            misfits=np.ones(len(patches)),
        )
        for k, (feature, rows) in enumerate(patches):
            patch, size = readings.patch(feature, points, rows), len(rows)
            tables.points[k, :, :size] = (patch.points - centres[k]).T
            tables.roots[k, :size, :size] = patch.root.T
            tables.whitened[k, :size] = patch.whitened
            tables.misfits[k] = patch.misfit(size // 2)

    def predict(self, poses: Array, features: Array | None = None) -> tuple[Array, Array]:
        """Mean and variance of a new value, ``(poses, features)``, by default of all features."""
        features = np.arange(len(self.tables.noises)) if features is None else features
        points, answers = embed(self.group, poses), np.empty((len(poses), len(features), 2))
        for column, feature in enumerate(features):
            answers[:, column] = _predict(self.tables, int(feature), points)
        return answers[..., 0], answers[..., 1]

    def memo(self, grain: float) -> Memo:
        """With grains of this share of each kernel's width."""
        grains = np.sqrt(self.tables.sharpness[:, 0], dtype=float) / grain
        return Memo(self.tables, grains, np.zeros((2**_MEMORY, 3), np.float32))

    def gains(self, poses: Array, values: Array) -> Array:
        """The nats by which each value is predicted better than by a blind guess."""
        mean, variance = self.predict(poses)
        return np.log(density(values - mean, variance) / density(values, 1.0))


@compiled
def recall(memo: Memo, feature: int, points: Array) -> Array:
    """The mean and variance at the middle of the grain that each point is in."""
    grains, slots = memo.grains[feature], memo.slots
    count, axes = points.shape
    answers, middles = np.empty((count, 2)), np.empty((count, axes))
    fresh, missed = np.empty(count, np.int64), 0
    for i in range(count):
        key = feature + 1
        for axis in range(axes):
            grain = np.rint(points[i, axis] * grains[axis])
            middles[missed, axis] = grain / grains[axis]
            key = (key ^ (key >> 29)) * _SCRAMBLE + int(grain)
        key *= _SCRAMBLE
        slot, tag = (key >> (64 - _MEMORY)) & (2**_MEMORY - 1), ((key >> 20) & (2**23 - 1)) + 1
        if slots[slot, 0] != tag:
            # A negative variance marks an answer that is still to come, and the mean says which.
            slots[slot, 0], slots[slot, 1], slots[slot, 2], fresh[missed] = tag, missed, -1, slot
            missed += 1
        answers[i, 0], answers[i, 1] = slots[slot, 1], slots[slot, 2]
    found = _predict(memo.tables, feature, middles[:missed])
    for k in range(missed):
        slots[fresh[k], 1], slots[fresh[k], 2] = found[k, 0], found[k, 1]
    for i in range(count):
        if answers[i, 1] < 0:
            k = int(answers[i, 0])
            answers[i, 0], answers[i, 1] = found[k, 0], found[k, 1]
    return answers


@compiled
def _predict(tables: Tables, feature: int, queries: Array) -> Array:
    """Each query's mean and variance, by the patch whose centre is nearest."""
    first, last = tables.firsts[feature], tables.firsts[feature + 1]
    sharpness, signals = tables.sharpness[feature], tables.signals[feature]
    centres, points, roots = tables.centres, tables.points, tables.roots
    axes, reach = points.shape[1:]
    answers, gaps = np.zeros((len(queries), 2)), np.empty(last - first)
    fine, broad, parts = np.empty((3, reach), np.float32)
    for i in range(len(queries)):
        answers[i, 1] = signals[0] + signals[1] + tables.noises[feature]
        if first == last:
            continue
        gaps[:] = 0
        for axis in range(axes):
            along, here, factor = centres[axis, first:last], queries[i, axis], sharpness[0, axis]
            for k in range(len(gaps)):
                gaps[k] += factor * (along[k] - here) ** 2
        patch, least = first, gaps[0]
        for k in range(len(gaps)):
            if gaps[k] < least:
                patch, least = first + k, gaps[k]
        for j in range(reach):
            fine[j], broad[j], parts[j] = 1, 1, 0
        for axis in range(axes):
            offset = np.float32(queries[i, axis] - centres[axis, patch])
            near, far = sharpness[0, axis], sharpness[1, axis]
            for j in range(reach):
                apart = points[patch, axis, j] - offset
                fine[j] += apart * apart * near
                broad[j] += apart * apart * far
        for j in range(reach):
            fine[j] = signals[0] / fine[j] + signals[1] / broad[j]
        # Four rows at a time, since each pass over ``parts`` costs as much as the arithmetic.
        root = roots[patch]
        for k in range(0, reach, 4):
            a, b, c, d = fine[k], fine[k + 1], fine[k + 2], fine[k + 3]
            for j in range(reach):
                parts[j] += (
                    a * root[k, j] + b * root[k + 1, j] + c * root[k + 2, j] + d * root[k + 3, j]
                )
        mean = explained = np.float32(0)
        for j in range(reach):
            mean += parts[j] * tables.whitened[patch, j]
            explained += parts[j] * parts[j]
        answers[i, 0] = mean
        answers[i, 1] = (
            max(answers[i, 1] - explained, tables.noises[feature]) * tables.misfits[patch]
        )
    return answers

"""A small Gaussian process for every sample: its prediction error, and what would lower it."""

from typing import Any

import numpy as np

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.mapping.predictive.course import ATTITUDE, INERTIA, MOMENT, TRAVEL
from sm_bootstrap.mapping.predictive.kernel import (
    LANES,
    NOISE,
    ONE,
    PAIR,
    PARAMETERS,
    PLACE,
    SLOPES,
    TIME,
    VIEW,
    Real,
    covariance,
    lanes,
    pull_back,
)
from sm_bootstrap.mapping.predictive.neighbours import NEIGHBOURS

#: The degrees of freedom of the Student-t errors.
FREEDOM = 4.0

#: The predicted sample comes last, after its neighbours.
_TARGET, _POINTS = NEIGHBOURS, NEIGHBOURS + 1
#: A missing neighbour stands so far away that it correlates with nothing.
_FAR = 1e6
#: A larger derivative comes of a factorisation that broke down, and is left out.
_WILD = 1e6

_POINT = lanes(float, "x", "y", "z", "qx", "qy", "qz", "qw", "travel", "lever", "mx", "my", "mz")
_WRENCH = lanes(float, "fx", "fy", "fz", "tx", "ty", "tz")


@compiled
def predict(
    table: Array, near: Array, values: Array, kernels: Array, drift: float, binary: bool
) -> tuple[Array, Array, Array, Array]:
    """Predict ``values``, ``(channels, samples)``, each from its neighbours ``near``.

    Returns the errors and their variances, shaped like ``values``; the loss' derivatives by each
    kernel's parameters and the drift, ``(channels, 8, samples)``; and its derivatives by a twist
    of each neighbour in the world frame, ``(samples, neighbours, 6)``.
    """
    channels, count = values.shape
    errors, variances = np.empty((channels, count)), np.empty((channels, count))
    slopes = np.empty((channels, PARAMETERS + 1, count))
    pulls = np.empty((count, NEIGHBOURS, 6))
    points, wrenches = np.empty(_POINTS, _POINT), np.empty(_POINTS, _WRENCH)
    # A record does not keep its array alive, so each is taken from a named array where it is used.
    pairs, slope = np.empty(_POINTS * _POINTS, PAIR), np.empty(1, SLOPES)
    lower, solved = np.empty((_POINTS, _POINTS, LANES), Real), np.empty((3, _POINTS, LANES), Real)
    for start in range(0, count, LANES):
        used = min(LANES, count - start)
        _gather(table, near, start, points)
        for a in range(_POINTS):
            for b in range(a):
                _measure(points[a], points[b], drift, pairs[a * _POINTS + b])
        for c in range(channels):
            solved[0] = 0.0
            for n in range(used):
                solved[0, _TARGET, n] = values[c, start + n]
                for a in range(NEIGHBOURS):
                    if near[start + n, a] >= 0:
                        solved[0, a, n] = values[c, near[start + n, a]]
            _factorise(pairs, kernels[c], lower, solved)
            _differentiate(pairs, kernels[c], lower, solved, binary, slope[0])
            for n in range(used):
                spread = 1 / lower[_TARGET, _TARGET, n]
                errors[c, start + n] = solved[0, _TARGET, n] * spread
                variances[c, start + n] = spread * spread
                for k in range(PARAMETERS + 1):
                    found = slope[0].of[k, n]
                    slopes[c, k, start + n] = found if abs(found) < _WILD else 0.0
        _scatter(table, points, pairs, wrenches, start, pulls)
    return errors, variances, slopes, pulls


@compiled
def _gather(table: Array, near: Array, start: int, points: Array) -> None:
    """The neighbours of ``LANES`` samples, with positions and running sums relative to each."""
    for a in range(_POINTS):
        point = points[a]
        for n in range(LANES):
            i = min(start + n, len(near) - 1)
            j = i if a == _TARGET or near[i, a] < 0 else near[i, a]
            away = _FAR * (a + 1) if j == i and a != _TARGET else 0.0
            x, y, z = table[i, 0], table[i, 1], table[i, 2]
            travel = table[i, TRAVEL] - table[j, TRAVEL]
            point.x[n], point.y[n] = table[j, 0] - x + away, table[j, 1] - y
            point.z[n], point.travel[n] = table[j, 2] - z, travel + away
            point.qx[n], point.qy[n] = table[j, ATTITUDE], table[j, ATTITUDE + 1]
            point.qz[n], point.qw[n] = table[j, ATTITUDE + 2], table[j, ATTITUDE + 3]
            point.lever[n] = _lever(table, j, i)
            point.mx[n] = table[i, MOMENT] - table[j, MOMENT] - x * travel
            point.my[n] = table[i, MOMENT + 1] - table[j, MOMENT + 1] - y * travel
            point.mz[n] = table[i, MOMENT + 2] - table[j, MOMENT + 2] - z * travel


@compiled
def _lever(table: Array, j: int, i: int) -> float:
    """The squared distance from row ``i``, summed over the way from row ``j`` to it.

    A heading error anywhere on that way moves the two rows apart by that distance.
    """
    total: float = table[i, INERTIA] - table[j, INERTIA]
    travel = table[i, TRAVEL] - table[j, TRAVEL]
    for k in range(3):
        moment = table[i, MOMENT + k] - table[j, MOMENT + k]
        total += table[i, k] * (table[i, k] * travel - 2 * moment)
    return total


@compiled
def _measure(a: Any, b: Any, drift: float, pair: Any) -> None:
    for n in range(LANES):
        dx, dy, dz = a.x[n] - b.x[n], a.y[n] - b.y[n], a.z[n] - b.z[n]
        dot = a.qx[n] * b.qx[n] + a.qy[n] * b.qy[n] + a.qz[n] * b.qz[n] + a.qw[n] * b.qw[n]
        travel = a.travel[n] - b.travel[n]
        # The lever of the way between the two, about their midpoint.
        x, y, z = a.x[n] + b.x[n], a.y[n] + b.y[n], a.z[n] + b.z[n]
        moment = x * (a.mx[n] - b.mx[n]) + y * (a.my[n] - b.my[n]) + z * (a.mz[n] - b.mz[n])
        arm = a.lever[n] - b.lever[n] - moment + (x * x + y * y + z * z) * travel / 4
        pair.distance[n] = np.sqrt(dx * dx + dy * dy + dz * dz)
        pair.chord[n] = 2 * np.sqrt(abs(1 - dot * dot))
        pair.travel[n] = abs(travel)
        pair.heading_drift[n] = drift * abs(travel)
        pair.position_drift[n] = drift * (abs(travel) + abs(arm) / 2)
        pair.by_distance[n] = pair.by_chord[n] = 0.0


@compiled
def _factorise(pairs: Array, kernel: Array, lower: Array, solved: Array) -> None:
    """The Cholesky factor, with its diagonal inverted, and the values solved against it."""
    noise = kernel[NOISE]
    for a in range(_POINTS):
        for n in range(LANES):
            lower[a, a, n] = kernel[PLACE] + kernel[VIEW] + kernel[TIME] + noise
        for b in range(a):
            covariance(pairs[a * _POINTS + b], kernel, lower[a, b])
            for c in range(b):
                for n in range(LANES):
                    lower[a, b, n] -= lower[a, c, n] * lower[b, c, n]
            for n in range(LANES):
                lower[a, b, n] *= lower[b, b, n]
            for n in range(LANES):
                lower[a, a, n] -= lower[a, b, n] ** 2
                solved[0, a, n] -= lower[a, b, n] * solved[0, b, n]
        for n in range(LANES):
            # The widened kernel is only nearly positive definite; noise bounds a true pivot.
            lower[a, a, n] = ONE / np.sqrt(lower[a, a, n] if lower[a, a, n] > noise else noise)
            solved[0, a, n] *= lower[a, a, n]


@compiled
def _differentiate(
    pairs: Array, kernel: Array, lower: Array, solved: Array, binary: bool, slope: Any
) -> None:
    """The loss' derivative by the covariance matrix is ``outer(left, right)``; pull it back."""
    values, left, right = solved[0], solved[1], solved[2]
    for n in range(LANES):
        z, spread = values[_TARGET, n], 1 / lower[_TARGET, _TARGET, n]
        by_error = z * spread if binary else (FREEDOM + 1) * z / ((FREEDOM + z * z) * spread)
        for a in range(NEIGHBOURS):
            left[a, n], right[a, n] = -by_error * values[a, n], 0.0
        left[_TARGET, n] = 0.0 if binary else (1 / spread - by_error * z) / 2
        right[_TARGET, n] = spread
    for side in (1, 2):
        for a in range(_TARGET, -1, -1):
            for n in range(LANES):
                solved[side, a, n] *= lower[a, a, n]
            for b in range(a):
                for n in range(LANES):
                    solved[side, b, n] -= lower[a, b, n] * solved[side, a, n]

    for n in range(LANES):
        diagonal = Real(0)
        for a in range(_POINTS):
            diagonal += left[a, n] * right[a, n]
        for k in range(PARAMETERS + 1):
            slope.of[k, n] = diagonal * kernel[k] if k <= NOISE else 0.0
    for a in range(_POINTS):
        for b in range(a):
            pair = pairs[a * _POINTS + b]
            for n in range(LANES):
                pair.weight[n] = left[a, n] * right[b, n] + left[b, n] * right[a, n]
            pull_back(pair, kernel, slope)


@compiled
def _scatter(
    table: Array, points: Array, pairs: Array, wrenches: Array, start: int, pulls: Array
) -> None:
    """Turn the derivatives by squared distance and chord into a wrench on each neighbour."""
    for a in range(NEIGHBOURS):
        p, total = points[a], wrenches[a]
        for n in range(LANES):
            total.fx[n] = total.fy[n] = total.fz[n] = total.tx[n] = total.ty[n] = total.tz[n] = 0.0
        for b in range(_POINTS):
            if b == a:
                continue
            q, pair = points[b], pairs[max(a, b) * _POINTS + min(a, b)]
            for n in range(LANES):
                force = 2 * pair.by_distance[n]
                total.fx[n] += force * (p.x[n] - q.x[n])
                total.fy[n] += force * (p.y[n] - q.y[n])
                total.fz[n] += force * (p.z[n] - q.z[n])
                px, py, pz, pw = p.qx[n], p.qy[n], p.qz[n], p.qw[n]
                qx, qy, qz, qw = q.qx[n], q.qy[n], q.qz[n], q.qw[n]
                torque = -4 * pair.by_chord[n] * (px * qx + py * qy + pz * qz + pw * qw)
                total.tx[n] += torque * (pw * qx - qw * px + py * qz - pz * qy)
                total.ty[n] += torque * (pw * qy - qw * py + pz * qx - px * qz)
                total.tz[n] += torque * (pw * qz - qw * pz + px * qy - py * qx)
        for n in range(min(LANES, len(pulls) - start)):
            i, fx, fy, fz = start + n, total.fx[n], total.fy[n], total.fz[n]
            x, y, z = table[i, 0] + p.x[n], table[i, 1] + p.y[n], table[i, 2] + p.z[n]
            pulls[i, a, 0], pulls[i, a, 1], pulls[i, a, 2] = fx, fy, fz
            pulls[i, a, 3] = total.tx[n] + y * fz - z * fy
            pulls[i, a, 4] = total.ty[n] + z * fx - x * fz
            pulls[i, a, 5] = total.tz[n] + x * fy - y * fx


@compiled
def entry_slopes(pulls: Array, near: Array, rows: Array, leverage: Array) -> Array:
    """The derivative of each sample's loss by the entries of the matrix."""
    slopes = np.zeros((len(near), leverage.shape[2]))
    for i in range(len(near)):
        own = rows[i]
        for a in range(NEIGHBOURS):
            if near[i, a] < 0:
                continue
            other = rows[near[i, a]]
            for k in range(6):
                pull = pulls[i, a, k]
                if 0 < abs(pull) < _WILD:  # In the plane, half of them are zero.
                    for e in range(leverage.shape[2]):
                        slopes[i, e] += pull * (leverage[other, k, e] - leverage[own, k, e])
    return slopes


@compiled
def slip_slopes(pulls: Array, near: Array, rows: Array, leverage: Array, edges: Array) -> Array:
    """Like ``entry_slopes``, for entries that act only between two rows of ``edges``.

    The result is ``(samples, stretches, entries)``.
    """
    slopes = np.zeros((len(near), len(edges) - 1, leverage.shape[2]))
    for i in range(len(near)):
        own = rows[i]
        for a in range(NEIGHBOURS):
            if near[i, a] < 0:
                continue
            other = rows[near[i, a]]
            for s in range(len(edges) - 1):
                first, last = max(edges[s], other), min(edges[s + 1], own)
                if first >= last:
                    continue
                for k in range(6):
                    pull = pulls[i, a, k]
                    if 0 < abs(pull) < _WILD:
                        for e in range(leverage.shape[2]):
                            slopes[i, s, e] += pull * (leverage[first, k, e] - leverage[last, k, e])
    return slopes

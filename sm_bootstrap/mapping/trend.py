"""The conflict for channels that follow a planar pose itself: a tracker, a compass, GPS.

Such a channel is some warp of a linear function of ``x, y, cos, sin``. That holds everywhere at
once, so it pins the matrix down on a drive that never returns to a place. The warp is a spline,
found together with the linear function as their canonical correlation. Both are compared by their
changes over a few keyframes, so that drift does not count.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import BSpline

from sm_bootstrap.common import Array
from sm_bootstrap.mapping.dial import Dial, agree, find_dial, tolerant, turn_row
from sm_bootstrap.mapping.predictive.course import ATTITUDE, NO_AXES
from sm_bootstrap.mapping.predictive.keyframes import Keyframes
from sm_bootstrap.mapping.predictive.likelihood import Score, Tuning

#: Changes are taken over this many samples.
SPAN = 4
#: A window is short enough for heading not to drift far within it.
_WINDOW, _SHORTEST, _MOST_WINDOWS = 320, 60, 8
#: With the turn row known, it drifts less, and a window has to span turns to compare the inputs.
_WINDOW_WITH_DIAL = 4 * _WINDOW
_KNOTS = 4
#: A channel follows the pose if no more than this share of its changes is left unexplained.
_UNEXPLAINED = 0.05


@dataclass(frozen=True, eq=False)
class Window:
    """A stretch of one stream."""

    rows: Array
    #: The channels as logged, ``(channels, samples)``.
    values: Array
    #: For each channel, the changes of every warp that it may have, ``(changes, warps)``.
    warps: tuple[Array, ...]


@dataclass(frozen=True, eq=False)
class Trend:
    keyframes: Keyframes
    windows: tuple[Window, ...]
    dials: tuple[Dial, ...]

    @classmethod
    def over(cls, keyframes: Keyframes) -> "Trend":
        parts, dials = [], []
        for rows, raw in _smooth_stretches(keyframes):
            if dial := find_dial(keyframes, rows, raw):
                dials.append(dial)
                raw = np.delete(raw, dial.pair, axis=0)
            longest = _WINDOW_WITH_DIAL if dial else _WINDOW
            cuts = np.array_split(np.arange(len(rows)), -(-len(rows) // longest))
            parts += [(rows[cut], raw[:, cut][_varied(raw[:, cut])]) for cut in cuts]
        parts = [part for part in parts if len(part[1])]
        parts = parts[:: len(parts) // _MOST_WINDOWS + 1]
        windows = tuple(Window(rows, raw, tuple(map(_warps, raw))) for rows, raw in parts)
        return cls(keyframes, windows, tuple(dials) if agree(dials, keyframes) else ())

    @cached_property
    def dial_turn(self) -> Array | None:
        """The turn row according to the dials, if there are any."""
        return turn_row(list(self.dials), self.keyframes)[0] if self.dials else None

    def geared(self, ratio: float) -> "Trend":
        """With the robot turning ``ratio`` times for each time that its dials go round."""
        return replace(self, dials=tuple(replace(dial, ratio=ratio) for dial in self.dials))

    def _folded(self, matrix: Array, axes: Array) -> tuple[Array, Array]:
        """A dial knows the heading far better than the other channels, so they get to follow it."""
        if (turn := self.dial_turn) is not None:
            matrix = np.vstack([matrix[:5], turn * np.copysign(1, turn @ matrix[5])])
        return self.keyframes.course.fold(matrix, axes)

    def following(self, matrix: Array) -> "Trend":
        """Only the channels that do follow the pose under ``matrix``."""
        table, _ = self._folded(matrix, NO_AXES)
        windows = []
        for window in self.windows:
            changes = _changes(_features(table[window.rows]))
            good = [k for k, w in enumerate(window.warps) if _fit(w, changes)[2] < _UNEXPLAINED]
            warps = tuple(window.warps[k] for k in good)
            if good:
                windows.append(replace(window, values=window.values[good], warps=warps))
        # A matrix that serves some logs and not others is no answer: they are of different robots.
        segment = (self.keyframes.course.parents < 0).cumsum()
        served, given = ({segment[w.rows[0]] for w in some} for some in (windows, self.windows))
        return replace(self, windows=tuple(windows) if served == given or self.dials else ())

    def sees_travel(self, matrix: Array) -> bool:
        """Whether some channel follows more than the heading. An orientation holds that twice."""
        table, _ = self._folded(matrix, NO_AXES)
        return any(
            _fit(warps, _changes(_features(table[window.rows])[:, 2:]))[2] >= _UNEXPLAINED
            for window in self.windows
            for warps in window.warps
        )

    def score(self, matrix: Array, axes: Array, tuning: Tuning) -> Score:
        table, leverage = self._folded(matrix, axes)
        told = np.repeat(axes == 5, matrix.shape[1]) & (self.dial_turn is not None)
        losses, slopes = np.zeros(len(table)), np.zeros((len(table), leverage.shape[2]))
        curvature = np.zeros((leverage.shape[2], leverage.shape[2]))

        def add(rows: Array, errors: Array, moved: Array, variance: float) -> None:
            span = len(rows) - len(errors)  # Overlapping changes count each step this many times.
            losses[rows[span:]] += (np.log(variance) + errors**2 / variance) / (2 * span)
            slopes[rows[span:]] -= errors[:, None] * moved / (variance * span)
            curvature[...] += moved.T @ moved / (variance * span)

        for window in self.windows:
            features, levers = _features(table[window.rows]), leverage[window.rows]
            changes, (x, y, cos, sin) = _changes(features), features.T[:, :, None]
            for warps in window.warps:
                errors, weights, variance, (a, b, c, d) = _fit(warps, changes)
                torque = b * x - a * y + d * cos - c * sin
                moved = _changes(a * levers[:, 0] + b * levers[:, 1] + torque * levers[:, 5])
                moved *= weights[:, None] * ~told
                # What another warp or linear function can make up for does not count.
                free = _span(np.hstack([warps, changes]) * weights[:, None])
                along = np.outer(errors, errors @ moved) / (errors @ errors)
                add(window.rows, errors, moved - free @ (free.T @ moved) + along, variance)
        for dial in self.dials:
            inputs, seen = dial.changes(self.keyframes)
            seen = seen * np.copysign(1, seen @ inputs @ matrix[5])
            turn = np.copysign(1, self.dial_turn @ matrix[5]) * np.asarray(self.dial_turn)
            weights = tolerant(seen - inputs @ turn)
            weights = weights / dial.ratio  # In the dial's own angle, so that ratios compare.
            errors = (seen - inputs @ matrix[5]) * weights
            moved = np.kron(axes == 5, inputs * weights[:, None])
            add(dial.rows, errors, moved, np.mean(errors**2) + 1e-8)
        return Score(losses, slopes, curvature, tuning)


def _smooth_stretches(keyframes: Keyframes) -> Iterator[tuple[Array, Array]]:
    """For each segment of each narrow stream, its rows and the channels that vary smoothly."""
    for stream in keyframes.streams:
        for first, count in zip(*np.unique(stream.first, return_counts=True), strict=True):
            if stream.raw is not None and count >= _SHORTEST:
                raw = stream.raw[:, first : first + count]
                yield stream.rows[first : first + count], raw[_varied(raw)]


def _varied(raw: Array) -> Array:
    levels = np.count_nonzero(np.diff(np.sort(np.nan_to_num(raw, posinf=0, neginf=0))), axis=1)
    return np.isfinite(raw).all(axis=1) & (levels > min(raw.shape[1] // 8, 40))


def _features(poses: Array) -> Array:
    sin, cos = poses[:, ATTITUDE + 2], poses[:, ATTITUDE + 3]  # of half the heading
    return np.column_stack([poses[:, :2], cos * cos - sin * sin, 2 * sin * cos])


def _changes(values: Array) -> Array:
    return values[SPAN:] - values[:-SPAN]


def _warps(values: Array) -> Array:
    inner = np.unique(np.quantile(values, np.linspace(0, 1, _KNOTS + 2)))
    knots = np.r_[[inner[0]] * 3, inner, [inner[-1]] * 3]
    return _span(_changes(BSpline.design_matrix(values, knots, 3).toarray()))


def _span(columns: Array) -> Array:
    return columns @ _orthonormaliser(columns)


def _orthonormaliser(columns: Array) -> Array:
    power, directions = np.linalg.eigh(columns.T @ columns)
    kept = power > 1e-12 * power[-1]
    return directions[:, kept] / np.sqrt(power[kept])


def _fit(warps: Array, changes: Array) -> tuple[Array, Array, float, Array]:
    """The weighted errors, the weights, the share left unexplained, and the linear function."""
    weights = np.ones(len(changes))
    for again in (True, False):
        pose = changes * weights[:, None]
        to_basis, warped = _orthonormaliser(pose), _span(warps * weights[:, None])
        overlap = to_basis.T @ (pose.T @ warped)
        best = np.linalg.eigh(overlap.T @ overlap)[1][:, -1] * np.sqrt(len(changes))
        linear = to_basis @ overlap @ best
        errors = warped @ best - pose @ linear
        weights = tolerant(errors) if again else weights
    return errors + 1e-12, weights, float(errors @ errors) / len(errors) + 1e-8, linear

"""The conflict for channels that follow a planar pose itself: a tracker, a compass, GPS.

Such a channel is some warp of a linear function of ``x, y, cos, sin``. That holds everywhere at
once, so it pins the matrix down on a drive that never returns to a place. The warp is a spline, found
together with the linear function as their canonical correlation. Both are compared by their changes
over a few keyframes, so that drift does not count.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import BSpline

from sm_bootstrap.common import Array
from sm_bootstrap.mapping.dial import find_dial
from sm_bootstrap.mapping.predictive.course import ATTITUDE, NO_AXES
from sm_bootstrap.mapping.predictive.keyframes import Keyframes, Stream
from sm_bootstrap.mapping.predictive.likelihood import Score, Tuning

#: Changes are taken over this many samples; those of a dial over more, as drift cannot turn them.
SPAN, _DIAL_SPAN = 4, 16
#: A window is short enough for heading not to drift far within it.
_WINDOW, _SHORTEST, _MOST_WINDOWS = 320, 60, 8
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
    #: The heading up to its sign, where two further channels show it on a dial.
    heading: Array | None = None


@dataclass(frozen=True, eq=False)
class Trend:
    keyframes: Keyframes
    windows: tuple[Window, ...]

    @classmethod
    def over(cls, keyframes: Keyframes) -> "Trend":
        parts = [
            (stream, part)
            for stream in keyframes.streams
            for first, count in zip(*np.unique(stream.first, return_counts=True), strict=True)
            for part in np.array_split(first + np.arange(count), -(-count // _WINDOW))
            if stream.raw is not None and len(part) >= _SHORTEST
        ]
        windows = (_window(keyframes, *part) for part in parts[:: len(parts) // _MOST_WINDOWS + 1])
        return cls(keyframes, tuple(w for w in windows if w.warps or w.heading is not None))

    @cached_property
    def dial_turn(self) -> Array | None:
        """The turn row according to the dials, if there are any."""
        dials = [(w.rows, w.heading) for w in self.windows if w.heading is not None]
        if not dials:
            return None
        turns = np.array([_regress(self.keyframes, *dial)[0] for dial in dials])
        return np.copysign(1, turns @ turns[0]) @ turns / len(turns)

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
            if good or window.heading is not None:
                windows.append(replace(window, values=window.values[good], warps=warps))
        return Trend(self.keyframes, tuple(windows))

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
            if window.heading is not None:
                seen = _changes(window.heading, _DIAL_SPAN)
                turned = _changes(self.keyframes.totals[window.rows], _DIAL_SPAN) @ matrix[5]
                errors = np.copysign(1, seen @ turned) * seen - turned
                variance = np.mean(errors**2) + 1e-8
                add(window.rows, errors, _changes(levers[:, 5], _DIAL_SPAN), variance)
        return Score(losses, slopes, curvature, tuning)


def _window(keyframes: Keyframes, stream: Stream, part: Array) -> Window:
    raw = np.asarray(stream.raw)[:, part]
    smooth = [
        np.isfinite(values).all() and len(np.unique(values)) > len(part) // 8 for values in raw
    ]
    raw, heading, rows = raw[smooth], None, stream.rows[part]
    if (dial := find_dial(raw)) and _regress(keyframes, rows, dial[0])[1] < _UNEXPLAINED:
        raw, heading = np.delete(raw, dial[1], axis=0), dial[0]
    return Window(rows, raw, tuple(map(_warps, raw)), heading)


def _regress(keyframes: Keyframes, rows: Array, heading: Array) -> tuple[Array, float]:
    """The turn row that explains a heading best, and the share that it leaves unexplained."""
    inputs, seen = _changes(keyframes.totals[rows], _DIAL_SPAN), _changes(heading, _DIAL_SPAN)
    turn = np.linalg.lstsq(inputs, seen, rcond=None)[0]
    return turn, float(np.square(seen - inputs @ turn).sum() / (seen @ seen))


def _features(poses: Array) -> Array:
    sin, cos = poses[:, ATTITUDE + 2], poses[:, ATTITUDE + 3]  # of half the heading
    return np.column_stack([poses[:, :2], cos * cos - sin * sin, 2 * sin * cos])


def _changes(values: Array, span: int = SPAN) -> Array:
    return values[span:] - values[:-span]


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
        if again:  # Trackers drop out and angles wrap.
            weights = 1 / np.sqrt(1 + errors**2 / (50 * np.median(errors**2) + 1e-12))
    return errors + 1e-12, weights, float(errors @ errors) / len(errors) + 1e-8, linear

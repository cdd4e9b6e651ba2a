"""The channels of a chain, in sets that were sampled together and are small enough to predict."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import svds

from sm_bootstrap.common import Array
from sm_bootstrap.mapping.predictive.driving import spaced
from sm_bootstrap.sensing.scores import normal_scores

#: A sensor with more channels than ``_WIDE`` is reduced to components and quantiles.
_WIDE, _COMPONENTS, _QUANTILES = 12, 8, (0.1, 0.3, 0.5, 0.7, 0.9)
#: With more patterns of blanks than this, blanks are scattered through one wide sensor.
_MOST_SETS = 24
_FEWEST_SAMPLES = 8
#: A wide sensor is thinned to so many cells before it is ranked, but not below so many rows.
_MOST_CELLS, _ENOUGH_ROWS = 3_000_000, 3000
#: A value at the end of its range is a code if more than this share of the samples has it.
_CODE = 0.02
#: The share of their variance by which the samples may change from one keyframe to the next.
_CHANGE = 0.1


@dataclass(frozen=True, eq=False)
class Readings:
    #: The rows of the chain that they were taken in, while the robot moved.
    rows: Array
    #: ``(rows, channels)``.
    values: Array
    #: False for the features of a wide sensor.
    as_logged: bool


def readings_of(samples: Array, travel: Array, finest: float) -> list[Readings]:
    """Every set of channels, with at most one sample in each ``finest`` of travel."""
    sets = []
    for columns, rows in sampled_together(samples):
        rows = fresh(samples[:, columns[:_WIDE]], rows)
        most = max(_MOST_CELLS // len(columns), _ENOUGH_ROWS)
        rows = rows[spaced(travel[rows], max(finest, travel[-1] / most))]
        values = samples[np.ix_(rows, columns)].astype(float)
        values = values[:, _tell_places(values)]
        if len(rows) >= _FEWEST_SAMPLES and values.size:
            wide = min(values.shape) > _WIDE
            sets.append(Readings(rows, _features(values) if wide else values, not wide))
    return sets


def steadiness(sets: list[Readings], travel: Array, lags: Array) -> float:
    """The longest of ``lags`` over which the samples change little; zero if none is that short."""
    change = np.zeros(len(lags))
    for readings in sets:
        scores, at = np.nan_to_num(normal_scores(readings.values)), travel[readings.rows]
        some = np.arange(0, len(at), len(at) // 2000 + 1)
        later = np.searchsorted(at, at[some] + lags[:, None]).clip(max=len(at) - 1)
        change += np.square(scores[later] - scores[some]).sum(axis=2).mean(axis=1) / 2
    channels = sum(readings.values.shape[1] for readings in sets)
    return float(lags[change < _CHANGE * channels].max(initial=0))


def sampled_together(samples: Array) -> list[tuple[Array, Array]]:
    """The columns that have their blanks in the same rows, and the rows in which they have none."""
    taken = samples == samples
    patterns: dict[bytes, list[int]] = {}
    for column, pattern in enumerate(np.packbits(taken, axis=0).T):
        patterns.setdefault(pattern.tobytes(), []).append(column)
    sets = [np.array(patterns[pattern]) for pattern in sorted(patterns)]
    if len(sets) > _MOST_SETS:
        return [(np.arange(samples.shape[1]), np.flatnonzero(taken.any(axis=1)))]
    return [(columns, np.flatnonzero(taken[:, columns[0]])) for columns in sets]


def fresh(samples: Array, rows: Array) -> Array:
    """Without the repeats, if a slow sensor's last sample was copied into the rows in between."""
    changed = np.r_[True, (samples[rows[1:]] != samples[rows[:-1]]).any(axis=1)][: len(rows)]
    gaps = np.diff(np.flatnonzero(changed))
    held = (
        len(gaps) > 50 and np.median(gaps) > 1 and np.mean(abs(gaps - np.median(gaps)) <= 1) > 0.8
    )
    return rows[changed] if held else rows


def _tell_places(values: Array) -> Array:
    """A channel that is constant, or only ever rises or falls as a clock does, never repeats."""
    filled = np.where(values == values, values, np.inf)
    rises, falls = filled[1:] > filled[:-1], filled[1:] < filled[:-1]
    return np.asarray(rises.any(axis=0) & falls.any(axis=0))


def _with_no_returns_placed(values: Array) -> Array:
    """Move a channel's "no reading" to the end of its range that it borders on in time.

    It may be spelled as a blank, as zero or as the largest value, and all then rank alike.
    """
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    codes = [
        values != values,
        *((values == end) & ((values == end).mean(axis=0) > _CODE) for end in (low, high)),
    ]
    special = np.any(codes, axis=0)
    scores = np.nan_to_num(normal_scores(np.where(special, np.nan, values)))
    placed = values.copy()
    for code, usual in zip(codes, (1e-9, -1e-9, 1e-9), strict=True):
        bordering = (scores[1:] * code[:-1] + scores[:-1] * code[1:]).sum(axis=0) + usual
        placed = np.where(code, np.copysign(np.inf, bordering), placed)
    return placed


def _features(values: Array) -> Array:
    scores = normal_scores(_with_no_returns_placed(values))
    start = np.random.default_rng(0).normal(size=len(scores))
    start = start if len(scores) < scores.shape[1] else start @ scores
    components, strength, loadings = svds(scores - scores.mean(axis=0), _COMPONENTS, v0=start)
    # The spread of values across a sensor changes little as the robot turns, so it knows a place
    # from any side. Channels that fall where the others rise are turned over for it.
    aligned = scores * np.sign(loadings[strength.argmax()])
    real = strength > 1e-6 * strength.max()
    return np.c_[components[:, real], np.quantile(aligned, _QUANTILES, axis=1).T]

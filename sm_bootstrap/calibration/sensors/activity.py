"""When uninterpreted channels change, against when the motors move."""

from collections.abc import Sequence

import numpy as np

from sm_bootstrap.calibration.thresholds import LARGEST_OFFSET
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array
from sm_bootstrap.mapping.predictive.readings import fresh, sampled_together
from sm_bootstrap.sensing.canonical import percentiles
from sm_bootstrap.sensing.rows import thinned

_MOST_CHANNELS, _MOST_PAIRS = 64, 3000
#: The motors are idle below this many steps a second, and have stopped after so many seconds.
_IDLE, _SETTLED = 0.02, 0.6
#: The median change of the channels' percentiles in a robot that was moved. At random it is 0.29.
_MOVED = 0.08


def activity(timeline: Timeline, names: Sequence[str]) -> tuple[Array, Array]:
    """The stamps of the fullest sensor, and its samples as percentiles."""
    chain = timeline.chain
    samples = chain.samples[:, thinned(chain.columns(names), _MOST_CHANNELS)]
    columns, rows = max(sampled_together(samples), key=lambda set_: len(set_[0]) * len(set_[1]))
    rows = fresh(samples[:, columns], rows)
    return timeline.clock[rows], np.nan_to_num(percentiles(samples[np.ix_(rows, columns)]), nan=0.5)


def carried(timeline: Timeline, names: Sequence[str], offset: float) -> Array:
    """``(n, 2)`` stamps between which most channels changed, although the motors stood still."""
    stamps, levels = activity(timeline, names)
    idle = np.diff(timeline.travel_at(stamps - offset)) < _IDLE * np.diff(stamps)
    idle &= np.diff(timeline.segment_at(stamps)) == 0
    first, last = np.flatnonzero(np.diff(np.r_[0, idle, 0])).reshape(-1, 2).T
    settled = np.searchsorted(stamps, stamps[first] + _SETTLED).clip(max=last)
    moved = np.median(np.abs(levels[last] - levels[settled]), axis=1) > _MOVED
    return stamps[np.column_stack([first, last])[moved & timeline.timed]]


def activity_offset(timeline: Timeline, names: Sequence[str]) -> float:
    """The delay at which the motors' speeds best explain how fast the samples change."""
    stamps, levels = activity(timeline, names)
    pairs = thinned(np.flatnonzero(np.diff(stamps) < 1), _MOST_PAIRS)
    if not timeline.timed or len(pairs) < 100:
        return 0.0
    change = np.sqrt(np.abs(np.diff(levels, axis=0)[pairs])).mean(axis=1)
    totals, ends = timeline.totals(timeline.inputs[:, :3]), stamps[[pairs, pairs + 1]]
    ways = np.random.default_rng(0).normal(size=(min(timeline.rank, 3), 6 * timeline.rank))

    def misfit(offset: float) -> float:
        moves = np.diff(totals.at(ends - offset), axis=0)[0]
        design = np.column_stack([np.sqrt(np.abs(moves @ ways)), np.ones(len(pairs))])
        return float(np.var(change - design @ np.linalg.lstsq(design, change, rcond=None)[0]))

    offsets = np.arange(-LARGEST_OFFSET, LARGEST_OFFSET + 1e-9, 0.1)
    misfits = np.array([misfit(offset) for offset in offsets])
    # Speeds hardly differ on some drives, and then any delay fits as well as none.
    clear = misfits.min() < (1 - 30 / len(pairs)) * misfit(0.0)
    return float(offsets[misfits.argmin()]) if clear else 0.0

"""Which samples of a sensor to compare, in order to see the robot move."""

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.regression import Flow, input_basis
from sm_bootstrap.sensing.rows import in_runs, transitions
from sm_bootstrap.sensing.timeline import Timeline

#: Fewer comparisons than this leave no way to tell how good they are.
FEWEST_PAIRS = 12


def short_pairs(chain: Chain, timeline: Timeline, rows: Array) -> Array:
    """Rows a fraction of a second apart, drawn so that rare motions are well represented."""
    if timeline.dense and len(rows) > 1:
        rows = rows[:: max(int(0.25 / np.median(np.diff(timeline.clock[rows])).clip(1e-3)), 1)]
    pairs = transitions(chain, rows)
    moves = timeline.sums(pairs, 0.0)
    if not moves.any():
        return pairs[:0]
    leverage = np.square(moves @ input_basis(moves).T).sum(axis=1)
    weights = np.minimum(leverage, 10 * leverage.mean()).cumsum()
    return pairs[np.unique(np.searchsorted(weights, np.linspace(0, weights[-1], 82)[1:-1]))]


def wide_pairs(
    chain: Chain, timeline: Timeline, rows: Array, flow: Flow, width: float, most: int
) -> Array:
    """Pairs of rows between which the view changes by about ``width``.

    Up to three overlap, and as a rule each starts where another ends.
    """
    twists = np.diff(timeline.total(rows, flow.lag), axis=0) @ flow.matrix.T
    travel = np.r_[0, np.linalg.norm(twists / [flow.depth, flow.depth, 1], axis=1).cumsum()]
    width = min(width, travel[-1] / 15) + 1e-9
    keys = np.flatnonzero(np.diff(travel // (width / 3), append=np.inf))
    travel, firsts = travel[keys], np.arange(len(keys))
    seconds = np.searchsorted(travel, travel + 0.85 * width).clip(max=len(keys) - 1)
    pairs = rows[keys[np.column_stack([firsts, seconds])]]
    together = np.diff(chain.segment_of(pairs), axis=1)[:, 0] == 0
    return in_runs(pairs[together & (seconds > firsts)], most, 15)

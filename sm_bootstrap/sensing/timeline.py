"""A chain's inputs between any two instants, for a motion that lags them."""

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2

#: Longer than any lag, so that no input reaches from one segment into another.
_PAUSE = 100.0


class Timeline:
    """Like ``Chain.delayed``, but at a cost that depends only on the rows asked for."""

    def __init__(self, chain: Chain) -> None:
        times = np.arange(len(chain)) if chain.times is None else chain.times
        gaps = np.diff(times, prepend=times[0]).astype(float)
        #: The usual time from one row to the next.
        self.period = max(float(np.median(gaps)), 1e-3)
        #: Whether rows come so often that the speed between them is known.
        self.dense = chain.times is not None and self.period < 0.5
        #: Whether a lag is worth looking for.
        self.may_lag = self.dense or (chain.times is not None and chain.commanded)
        gaps[list(chain.starts)] = _PAUSE
        self.clock = gaps.cumsum()
        self._totals = np.ascontiguousarray(chain.steps.cumsum(axis=0).T)

    def total(self, rows: Array, lag: float) -> Array:
        """The sum of the inputs that have taken effect by each row, on a new last axis."""
        instants = self.clock[rows] - lag
        return np.stack([np.interp(instants, self.clock, total) for total in self._totals], -1)

    def sums(self, pairs: Array, lag: float) -> Array:
        return np.diff(self.total(pairs, lag), axis=1)[:, 0]

    def rates(self, rows: Array, lag: float) -> Array:
        """The inputs per second around each row."""
        half = float(np.clip(self.period / 2, 0.03, 0.1))
        return (self.total(rows, lag - half) - self.total(rows, lag + half)) / (2 * half)

    def motions(self, pairs: Array, matrices: Array, lag: float) -> Array:
        """Dead reckoning on SE(2) across each pair of rows: ``(matrices, pairs, 4)``."""
        sizes = pairs[:, 1] - pairs[:, 0] + 1
        ends = sizes.cumsum()
        rows = np.arange(ends[-1]) + np.repeat(pairs[:, 1] + 1 - ends, sizes)
        steps = np.diff(self.total(rows, lag), axis=0, prepend=0)
        return np.array([SE2.fold(steps @ m.T, ends - sizes)[ends - 1] for m in matrices])

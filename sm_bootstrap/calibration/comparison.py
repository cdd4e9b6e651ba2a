"""The one comparison of two models, for actuators, clocks and groups alike."""

import numpy as np

from sm_bootstrap.calibration.thresholds import CLEAR, LEAST_GAIN
from sm_bootstrap.common import Array

#: The log is cut into this many parts, to see whether they agree.
PARTS = 24


def lead(gains: Array) -> float:
    """By how many standard errors a model wins, from the nats it gains in each row or block."""
    gains = by_part(gains)
    # No few parts may carry the decision, nor spoil it by agreeing more strongly than the rest.
    limit = np.quantile(np.abs(gains), 0.75)
    gains = gains.clip(-limit, limit)
    # However consistent it is, a gain of G nats is worth at most sqrt(2 G) standard errors.
    return float(gains.sum() / np.sqrt(PARTS * gains.var(ddof=1) + abs(gains.sum()) / 2 + 1e-9))


def is_better(gains: Array, samples: float) -> bool:
    """Whether a richer model wins clearly, and by enough to matter."""
    return lead(gains) > CLEAR and gains.sum() > LEAST_GAIN * samples


def by_part(values: Array) -> Array:
    """The sums over consecutive parts of the log that hold as many scored rows."""
    scored = values[values != 0]
    return np.bincount(np.arange(len(scored)) * PARTS // max(len(scored), 1), scored, PARTS)

"""Which channels sense the body, as an encoder or a gyro does, and so say nothing about place."""

import re
from itertools import permutations

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.canonical import filled, percentiles
from sm_bootstrap.sensing.regression import input_basis
from sm_bootstrap.sensing.rows import thinned

#: The stretches of rows, counted back from a sample, whose inputs a body channel may follow.
_RECENT = ((0, 1), (1, 2), (2, 3), (3, 4), (0, 2), (0, 4), (2, 6), (0, 8), (4, 12))
#: A channel that follows this stretch even better adds the motion up, as a sense of place does.
_LONG = (0, 40)
#: The rank correlation from which a channel is called a body channel. It is high, since dropping a
#: channel that senses the world loses information, while keeping the other kind only adds noise.
_SURE = 0.9
#: Fields of an ``Imu``. They are mostly vibration, and come so often that they drown other sensors.
_INERTIAL = re.compile(r"\.(angular_velocity|linear_acceleration)\.[xyz]$")
_FEWEST_SAMPLES, _MOST_ROWS = 40, 600


def body_channels(chain: Chain, sure: float = _SURE) -> tuple[str, ...]:
    """An IMU's rates, and the channels that the latest motor inputs all but determine."""
    body = {name for name in chain.channel_names if _INERTIAL.search(name)}
    # With nothing else to go by, gravity is a sense of attitude.
    body = set() if len(body) == len(chain.channel_names) else body
    body.update(_following_inputs(chain, sure))
    return tuple(name for name in chain.channel_names if name in body)


def _following_inputs(chain: Chain, sure: float) -> tuple[str, ...]:
    beams = {name for scan in chain.scans for name in scan.channels}
    names = [name for name in chain.channel_names if name not in beams]
    rows = np.arange(len(chain))
    since = rows - np.array(chain.starts)[chain.segment_of(rows)]
    rows = thinned(rows[since > _RECENT[-1][1]], _MOST_ROWS)
    if not names or len(rows) < _FEWEST_SAMPLES or not chain.steps.any():
        return ()
    levels = percentiles(chain.samples[np.ix_(rows, chain.columns(names))])
    totals = chain.steps.cumsum(axis=0)
    clock = np.arange(len(chain)) if chain.times is None else chain.times

    def fit(stretch: tuple[int, int]) -> Array:
        last, first = (rows - np.minimum(back, since[rows]) for back in stretch)
        spans = (clock[last] - clock[first]).clip(1e-9)
        return _fit((totals[last] - totals[first]) / spans[:, None], levels)

    best = np.max([fit(stretch) for stretch in _RECENT], axis=0)
    return tuple(np.array(names, object)[(best > sure) & (best > fit(_LONG))])


def _fit(rates: Array, levels: Array) -> Array:
    """Each channel's rank correlation with its best linear prediction from the rates and speed."""
    if not rates.any():
        return np.zeros(levels.shape[1])
    white = rates @ input_basis(rates).T
    design = np.column_stack([white, np.linalg.norm(white, axis=1), np.ones(len(rates))])
    taken, centred, size = levels == levels, filled(levels), design.shape[1]
    products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
    # Each half of a channel is predicted from the other, since a brief, smooth one fits anything.
    early = taken.cumsum(axis=0) <= taken.sum(axis=0) / 2
    predicted = np.full(levels.shape, np.nan)
    for known, unknown in permutations([taken & early, taken & ~early]):
        normal = (known.T @ products).reshape(-1, size, size) + 1e-6 * np.eye(size)
        gains = np.linalg.solve(normal, ((centred * known).T @ design)[..., None])[..., 0]
        predicted = np.where(unknown, design @ gains.T, predicted)

    fits = _correlation(filled(predicted), centred) * (taken.sum(axis=0) >= _FEWEST_SAMPLES)
    close = fits > 0.7  # Ranking is the slow part, and could not lift the others far enough.
    ranked = _correlation(filled(percentiles(predicted[:, close])), centred[:, close])
    fits[close] = np.maximum(fits[close], ranked)
    return fits


def _correlation(a: Array, b: Array) -> Array:
    return np.sum(a * b, axis=0) / (np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0) + 1e-12)

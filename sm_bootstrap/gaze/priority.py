"""Whether going back serves a viewer's priorities better than going on would have.

A scanpath A B A C ... F G gives two of one length: A B A C ... F returns, and A B C ... F G
explores. Drawn from a priority map, the first is ``p(A) / (2 p(G))`` times as likely.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sm_bootstrap.gaze.estimate import Estimate, mean_of
from sm_bootstrap.gaze.fixations import Scanpath

#: The blur of a priority map has a full width of one degree at half its height.
_BLUR = 1 / np.sqrt(8 * np.log(2))
#: A place that nobody fixated gets this share of the peak that one fixation makes.
_FLOOR = 0.01


class Priority(NamedTuple):
    #: The scanpaths with a return, on an image that others viewed without one.
    trials: int
    #: The log of how much likelier returning is, by those others' fixations and by a flat map.
    log_ratio: Estimate
    flat_log_ratio: float
    #: The share of the trials in which returning is the likelier.
    favoured: float


def compare_priorities(scanpaths: Sequence[Scanpath]) -> Priority:
    returns = [path.returns() for path in scanpaths]
    plain = defaultdict(list)
    for path, visits in zip(scanpaths, returns, strict=True):
        if not len(visits):
            plain[path.image].append(path)
    ratios = defaultdict(list)
    for path, visits in zip(scanpaths, returns, strict=True):
        others = [other.places for other in plain[path.image] if other.subject != path.subject]
        # A return that ends its scanpath leaves no further place to compare it with.
        if others and len(visits) and visits[0, 1] < len(path.places) - 1:
            apart = np.abs(np.concatenate(others) - path.places[[visits[0, 0], -1], None])
            back, onward = np.exp(-(apart**2) / (2 * _BLUR**2)).sum(axis=1) + _FLOOR
            ratios[path.subject].append(np.log(back / (2 * onward)))
    every = np.concatenate([[], *ratios.values()])
    means = [np.mean(own) for own in ratios.values()]
    favoured = float(np.mean(every > 0)) if len(every) else np.nan
    return Priority(len(every), mean_of(means), -float(np.log(2)), favoured)

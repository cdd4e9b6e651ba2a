"""Canonical forms of a sample stream, each blind to one group of representation nuisances.

After Censi and Murray, "Uncertain semantics, representation nuisances, and necessary invariance
properties of bootstrapping agents", table II. Samples are ``(rows, channels)``.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import ndtr

from sm_bootstrap.common import Array
from sm_bootstrap.sensing.scores import normal_scores


def remove_bias(samples: Array) -> Array:
    """Undo an offset per channel. Values that are not finite stay as they are."""
    finite = np.isfinite(samples)
    return samples - np.where(finite, samples, 0).sum(axis=0) / finite.sum(axis=0).clip(1)


def filled(samples: Array) -> Array:
    """The samples without their bias, and with zeros where they are not finite."""
    return np.nan_to_num(remove_bias(samples), posinf=0, neginf=0)


def whiten(samples: Array) -> Array:
    """Undo an invertible linear mix of the channels, up to a rotation or reflection."""
    centred = filled(samples)
    left, sizes, right = np.linalg.svd(centred, full_matrices=False)
    live = sizes > 1e-12 * sizes.max(initial=0)
    return np.sqrt(len(samples)) * left[:, live] @ right[live]


def percentiles(samples: Array) -> Array:
    """Undo a rising warp per channel. A falling warp turns ``p`` into ``1 - p``."""
    return ndtr(normal_scores(samples))


def ring_spacing(samples: Array) -> Array:
    """Angles for the sensels of a ring, given in order, that make the gradient alike all round.

    This undoes an uneven spacing, up to a rotation or reflection, if the world looks the same in
    all directions and is smooth from one sensel to the next.
    """
    gaps = filled(np.roll(samples, -1, axis=1) - samples).std(axis=0) + 1e-12
    return 2 * np.pi * (gaps.cumsum() - gaps) / gaps.sum()


def average_over(
    group: Iterable[Callable[[Array], Array]], rule: Callable[[Array], Array]
) -> Callable[[Array], Array]:
    """A rule made invariant to a finite group, which is given as the actions of all its members."""
    actions = list(group)
    return lambda samples: np.mean([rule(act(samples)) for act in actions], axis=0)

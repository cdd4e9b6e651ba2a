"""Telling a measured pose from one that was only integrated from the motor input."""

import math
from itertools import islice

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.logs.bags.storage import Bag
from sm_bootstrap.logs.topics.assembler import Assembler

#: Wheels slip and trackers jitter by far more than this share of a step. Arithmetic does not.
_EXACT = 1e-3
_MESSAGES = 30_000
_FEWEST_STEPS = 20


def is_integrated(bag: Bag, assembler: Assembler) -> bool:
    """Whether the assembler's sensor is a pose whose steps are exactly linear in its inputs.

    Such a pose would confirm whatever matrix its publisher assumed.
    """
    topics = assembler.waiting_for()
    rows = []
    for name, received, message in islice(bag.messages(topics), _MESSAGES):
        rows += assembler.add(name, message, received)
    rows = [*rows, *assembler.flush()]
    if len(rows) < _FEWEST_STEPS:
        return False
    chain = assembler.chain(rows)
    poses = _planar_poses(dict(zip(chain.channel_names, chain.samples.T, strict=True)))
    seen = np.isfinite(poses).all(axis=0)
    place, facing = poses[:, seen]
    steps = np.diff(chain.steps.cumsum(axis=0)[seen], axis=0)
    turns = np.angle(facing[1:] * facing[:-1].conj())
    # The chord of an arc, seen from half way round it, is its length times this sinc.
    halfway = np.exp(-1j * (np.angle(facing[:-1]) + turns / 2))
    travels = (np.diff(place) * halfway).real / np.sinc(turns / math.tau)
    moving = steps.any(axis=1)
    return moving.sum() >= _FEWEST_STEPS and all(
        _is_linear(steps[moving], values[moving]) for values in (travels, turns)
    )


def _planar_poses(channels: dict[str, Array]) -> Array:
    """Position and heading as two rows of complex numbers."""

    def ending(*suffixes: str) -> Array:
        return next(values for name, values in channels.items() if name.endswith(suffixes))

    place = ending(".x") + 1j * ending(".y")
    return np.array([place, ending("x_axis.x", ".cos") + 1j * ending("x_axis.y", ".sin")])


def _is_linear(steps: Array, values: Array) -> bool:
    """For most rows, that is: where the speed changes, a difference in stamps leaves a residue."""
    best = np.ones(len(values), bool)
    for _ in range(5):
        gains = np.linalg.lstsq(steps[best], values[best], rcond=None)[0]
        errors = np.abs(steps @ gains - values)
        best = errors <= np.percentile(errors, 70)
    return bool(np.percentile(errors, 60) <= _EXACT * np.abs(values).mean() + 1e-12)

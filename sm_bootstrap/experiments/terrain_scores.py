"""Scoring the names that a recogniser gives to windows."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from sklearn.metrics import adjusted_rand_score

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.terrain.clustering import cluster_terrain
from sm_bootstrap.terrain.recogniser import UNKNOWN, Recogniser


def named(recogniser: Recogniser, logs: Iterable[Chain], hop: float) -> list[str]:
    """The names of a window every ``hop`` seconds."""
    names = (recogniser.recognise(log, recogniser.windows.every(log, hop)) for log in logs)
    return [name for own in names for name in own if name is not None]


def tally(names: Mapping[str, Sequence[str | None]]) -> Array:
    """How often each ground's windows got each name, with unknown last."""
    return np.array([[own.count(name) for name in (*names, UNKNOWN)] for own in names.values()])


def accuracies(counts: Array) -> dict[str, float]:
    """Of all windows, and with every ground counting alike. Unknown counts as wrong."""
    return {
        "accuracy": counts.trace() / counts.sum(),
        "balanced": np.mean(counts.diagonal() / counts.sum(axis=1)),
        "unknown": counts[:, -1].sum() / counts.sum(),
    }


def clustering(logs: Mapping[str, Sequence[Chain]], count: int | None) -> dict[str, float]:
    """How many grounds are found without labels, and their agreement with the labels."""
    recogniser = cluster_terrain([log for own in logs.values() for log in own], count=count)
    names = [named(recogniser, own, recogniser.windows.seconds) for own in logs.values()]
    truth = np.repeat(np.arange(len(names)), [len(own) for own in names])
    agreement = adjusted_rand_score(truth, np.concatenate(names))
    return {"grounds": len(recogniser.grounds), "adjusted_rand": agreement}

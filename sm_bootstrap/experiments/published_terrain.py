"""Ground recognition by naive Bayes on epochs of walking, as Hoffmann and others (2012) did it."""

from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from sm_bootstrap.agents.epochs import Senses
from sm_bootstrap.agents.gaits import STRIDE, STRIDES, Walking
from sm_bootstrap.common import Array
from sm_bootstrap.sim.simulate import Run

EPOCH = STRIDE * STRIDES
_FOLDS = 10


class Epochs(NamedTuple):
    """A row for each epoch of a run."""

    gaits: Array
    features: Array
    #: False for a tumble, and for the two epochs after one.
    kept: Array


def epochs(run: Run) -> Epochs:
    assert isinstance(run.strategy, Walking) and run.chain.blocked is not None
    names = run.simulator.channels
    senses = Senses(
        *([k for k, n in enumerate(names) if part in n] for part in ("knee", "foot", "accel"))
    )
    samples = run.chain.samples[1:].reshape(-1, EPOCH, len(names))
    tumbled = run.chain.blocked[1:].reshape(-1, EPOCH).any(axis=1)
    return Epochs(
        np.array(run.strategy.played),
        np.array([senses.features(epoch) for epoch in samples]),
        np.convolve(tumbled, np.ones(3))[: len(samples)] == 0,
    )


def ends(run: Epochs, length: int) -> Array:
    """The epochs that end so many kept ones in a row."""
    return np.flatnonzero(np.convolve(run.kept, np.ones(length))[: len(run.kept)] == length)


def ground_accuracy(runs: list[Epochs], actions: int) -> float:
    """With a run on each ground: the mean over a classifier for each sequence of so many gaits."""
    length = max(actions, 1)
    spans = [ends(run, length)[:, None] - np.arange(length) for run in runs]
    features = np.vstack(
        [r.features[s].reshape(len(s), -1) for r, s in zip(runs, spans, strict=True)]
    )
    gaits = np.vstack([run.gaits[span] for run, span in zip(runs, spans, strict=True)])
    grounds = np.repeat(np.arange(len(runs)), [len(span) for span in spans])
    sequences = gaits[:, :actions] @ (gaits.max() + 1) ** np.arange(actions)
    groups = (sequences == each for each in np.unique(sequences))
    return float(np.nanmean([_accuracy(features[own], grounds[own]) for own in groups]))


def gait_accuracy(runs: list[Epochs]) -> float:
    features = np.vstack([run.features[run.kept] for run in runs])
    return _accuracy(features, np.concatenate([run.gaits[run.kept] for run in runs]))


def _accuracy(features: Array, labels: Array) -> float:
    """A ground on which a sequence is too rare to give a variance in each fold is left out."""
    usable = np.bincount(labels)[labels] >= 4
    features, labels = features[usable], labels[usable]
    counts = np.unique(labels, return_counts=True)[1]
    if len(counts) < 2:
        return np.nan
    folds = StratifiedKFold(min(_FOLDS, counts.min()), shuffle=True, random_state=0)
    return float(np.mean(cross_val_predict(GaussianNB(), features, labels, cv=folds) == labels))

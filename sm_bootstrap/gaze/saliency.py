"""Which features draw the eyes: logistic regression of fixations against places fixated elsewhere.

Control places come from the other images, so a liking for the middle explains nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from sm_bootstrap.common import Array, Progress, silent
from sm_bootstrap.errors import InputError
from sm_bootstrap.gaze.estimate import Estimate, clustered_errors, mean_of
from sm_bootstrap.gaze.fixations import Scanpath
from sm_bootstrap.gaze.images import Stimulus
from sm_bootstrap.gaze.maps import feature_maps
from sm_bootstrap.logs.options import Selection, select

#: Subjects are held out one at a time, or in this many groups if they are more.
_FOLDS = 10
_FEWEST, _MOST = 50, 100_000


@dataclass(frozen=True, eq=False)
class Saliency:
    #: The log odds of a fixation, per standard deviation of each feature map.
    weights: dict[str, Estimate]
    #: The area under the ROC curve for held-out subjects: at places of return, and at the others.
    auc_returns: Estimate
    auc_ordinary: Estimate

    def map(self, stimulus: Stimulus) -> Array:
        maps = feature_maps(stimulus.pixels, stimulus.pixels_per_degree)
        return np.sum([weight.value * maps[name] for name, weight in self.weights.items()], axis=0)


def fit_saliency(
    scanpaths: Sequence[Scanpath],
    stimulus: Callable[[str], Stimulus],
    rng: np.random.Generator,
    features: Selection = None,
    progress: Progress = silent,
) -> Saliency:
    """``stimulus`` gives an image by its name. ``features`` are names or patterns of maps."""
    sizes = [len(path.places) for path in scanpaths]
    places = np.concatenate([path.places for path in scanpaths])
    names, images = np.unique(np.repeat([p.image for p in scanpaths], sizes), return_inverse=True)
    subjects = np.unique(np.repeat([p.subject for p in scanpaths], sizes), return_inverse=True)[1]
    returns = np.concatenate([np.isin(np.arange(len(p.places)), p.returns()) for p in scanpaths])
    if len(names) < 2:
        raise InputError("saliency needs fixations on two images or more")
    used = rng.random(len(places)) < _MOST / len(places)
    values, rows, fixated, shown = [], [], [], []
    for image, name in enumerate(names):
        progress("measuring images", image / len(names))
        picture = stimulus(name)
        maps = feature_maps(picture.pixels, picture.pixels_per_degree)
        chosen = select(features or "*", list(maps), "feature")
        own = np.flatnonzero((images == image) & used)
        both = np.r_[own, rng.choice(np.flatnonzero(images != image), len(own))]
        inside, cells = picture.cells(places[both])
        values.append(np.column_stack([maps[feature].ravel()[cells] for feature in chosen]))
        rows.append(both[inside])
        fixated.append(images[rows[-1]] == image)
        shown.append(np.full(len(cells), image))
    table, (row, hit, on) = (
        np.vstack(values).astype(float),
        map(np.concatenate, (rows, fixated, shown)),
    )
    if min(hit.sum(), (~hit).sum()) < max(_FEWEST, used.sum() / 2):
        raise InputError(
            f"only {hit.sum()} of {used.sum()} fixations are on their images, and saliency needs "
            f"half of them and at least {_FEWEST}; x and y are pixels from the top left"
        )
    weights = dict(zip(chosen, _weights(table, hit, on), strict=True))
    return Saliency(weights, *_held_out(table, hit, subjects[row] % _FOLDS, returns[row]))


def _regression(table: Any, hit: Array) -> LogisticRegression:
    return LogisticRegression(solver="newton-cholesky").fit(table, hit)


def _weights(table: Array, hit: Array, images: Array) -> list[Estimate]:
    """Each image has a constant of its own, since its fixations are shared out over it alone."""
    constants = sparse.csr_array((np.ones(len(hit)), (np.arange(len(hit)), images)))
    design = sparse.hstack([sparse.csr_array(table), constants], format="csr")
    fit = _regression(design, hit)
    chances = fit.predict_proba(design)[:, 1]
    spread = chances * (1 - chances)
    means = constants.T @ (table * spread[:, None]) / (constants.T @ spread + 1e-12)[:, None]
    within = table - means[images]
    curvature = (within.T * spread) @ within + np.eye(table.shape[1])
    errors = clustered_errors(curvature, within * (hit - chances)[:, None], images)
    return list(map(Estimate, fit.coef_[0].tolist(), errors.tolist()))


def _held_out(table: Array, hit: Array, folds: Array, returns: Array) -> tuple[Estimate, Estimate]:
    areas = np.full((2, _FOLDS), np.nan)
    for fold in np.unique(folds):
        held = folds == fold
        if len(set(hit[~held])) < 2:
            continue
        scores = _regression(table[~held], hit[~held]).decision_function(table)
        for kind, wanted in enumerate([returns, ~returns]):
            scored = held & (wanted | ~hit)
            if len(set(hit[scored])) == 2:
                areas[kind, fold] = roc_auc_score(hit[scored], scores[scored])
    return mean_of(areas[0]), mean_of(areas[1])

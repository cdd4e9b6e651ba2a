"""Finding the grounds in logs that have no labels.

What the motors do changes a window more than the ground does. So what they explain is taken out
first, and of the rest only what lasts is kept: a robot stays on a ground for many windows.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array, Progress, silent
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.options import Selection
from sm_bootstrap.terrain.recogniser import Recogniser, Survey, as_logs, survey
from sm_bootstrap.terrain.windows import Windows

MOST_GROUNDS = 8
#: A feature lasts if it has this correlation with itself so many windows later.
_LASTING, _LATER = 0.5, 3
#: Independent windows for each direction that is looked at, and the most directions.
_WINDOWS_EACH, _DIRECTIONS = 10, 100


def cluster_terrain(
    logs: Chain | Sequence[Chain],
    window: float = 1.7,
    count: int | None = None,
    *,
    channels: Selection = None,
    progress: Progress = silent,
) -> Recogniser:
    """A recogniser of ``ground_1``, ``ground_2`` and so on, in the order in which they are met.

    Without a ``count``, there are as many as separate best. See ``learn_terrain`` for the rest.
    """
    if count is not None and count not in range(2, MOST_GROUNDS + 1):
        raise InputError(f"the number of grounds must be from 2 to {MOST_GROUNDS}, not {count!r}")
    every = as_logs(logs, "clustering")
    seen = survey(every, Windows.suiting(every, window, channels), progress)
    if len(seen.features) < 3 * _WINDOWS_EACH * seen.overlap:
        needed = (3 * _WINDOWS_EACH + 1) * window
        raise InputError(f"there is too little driving to find grounds in: it takes {needed:.3g} s")
    progress("clustering", 0.6)
    points = _lasting(seen, _unexplained(seen), least=(count or 1) - 1)
    if not points.size:
        raise InputError("the logs seem to be all of one ground; if not, say how many there are")
    counts = [count] if count else range(2, MOST_GROUNDS + 1)
    splits = [KMeans(k, n_init=4, random_state=0).fit_predict(points) for k in counts]
    some = slice(None, None, len(points) // 2000 + 1)
    best = max(splits, key=lambda split: silhouette_score(points[some], split[some]))
    order = np.argsort(np.argsort(np.unique(best, return_index=True)[1]))
    return seen.recogniser(tuple(f"ground_{k + 1}" for k in range(len(order))), order[best])


def _unexplained(seen: Survey) -> Array:
    """The standardised features, less a smooth function of those that describe the motors."""
    standard = (seen.features - seen.features.mean(axis=0)) / (seen.features.std(axis=0) + 1e-3)
    motors = ~seen.windows.kinds.felt
    action = standard[:, motors].clip(-4, 4).astype(float)
    design = np.column_stack([action, np.ones(len(action))])
    felt = standard[:, ~motors].clip(-4, 4)
    ridge = 0.01 * len(design) * np.eye(design.shape[1])
    return felt - design @ np.linalg.solve(design.T @ design + ridge, design.T @ felt)


def _lasting(seen: Survey, features: Array, least: int) -> Array:
    """Slow feature analysis, scaled so that what does not last has a spread of one."""
    most = int(len(features) / seen.overlap / _WINDOWS_EACH)
    size = min(most, _DIRECTIONS, features.shape[1])
    white = PCA(size, whiten=True, svd_solver="full").fit_transform(features)
    lag = round(_LATER * seen.overlap)
    same = seen.logs[lag:] == seen.logs[:-lag]
    if same.sum() < len(same) / 4:
        needed = 2 * (_LATER + 1) * seen.windows.seconds
        raise InputError(f"the logs are too short to find grounds in: each takes {needed:.3g} s")
    changes = (white[lag:] - white[:-lag])[same]
    passing, directions = np.linalg.eigh(changes.T @ changes / (2 * len(changes)))
    kept = min(max(int(np.sum(passing < 1 - _LASTING)), least), MOST_GROUNDS - 1)
    points = white @ directions[:, :kept] / np.sqrt(passing[:kept].clip(1e-6))
    parts = np.split(points, np.flatnonzero(np.diff(seen.logs)) + 1)
    return np.vstack([uniform_filter1d(part, lag, axis=0) for part in parts]) if kept else points

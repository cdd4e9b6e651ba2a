"""The conflict around a calibration, for people to look at."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.search.descent import Fit, descend, entries_of
from sm_bootstrap.calibration.search.explore import sketched
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array, Progress, in_parallel, silent
from sm_bootstrap.groups import rows_of
from sm_bootstrap.mapping.predictive.hypotheses import neutral
from sm_bootstrap.mapping.predictive.keyframes import select_keyframes
from sm_bootstrap.mapping.predictive.likelihood import Tuning

_POINTS = 25
#: A basin as narrow as an exact log's would fall between the grid's points, so it is drawn wider.
_LEAST_DRIFT = 1e-3


@dataclass(frozen=True)
class Landscape:
    labels: tuple[str, str]
    x: Array
    y: Array
    #: ``(len(y), len(x))``, in nats per keyframe above the lowest.
    conflict: Array
    found: tuple[float, float]


def landscape(chain: Chain, model: Model, progress: Progress = silent) -> Landscape:
    """The conflict against the two turn gains that matter most, with all else as calibrated."""
    drive, parent = model.drive(chain), model.parent
    plain = replace(chain, inputs=drive, input_names=model.inputs, scheduled=None)
    keyframes = select_keyframes(plain)
    step = np.linalg.norm(keyframes.driven, axis=1)
    effect = np.abs(model.matrix[parent.space :]) * step
    columns = np.argsort(-effect.max(axis=0), kind="stable")[:2]
    entries = [(parent.space + int(effect[:, column].argmax()), column) for column in columns]
    offsets = np.linspace(-0.6, 0.6, _POINTS) * (np.linalg.norm(effect) or 0.5)
    axes = [model.matrix[entry] + offsets / (step[entry[1]] or 1) for entry in entries]
    labels = [f"{parent.axes[row]} per {model.inputs[column]} (rad)" for row, column in entries]
    found = [float(model.matrix[entry]) for entry in entries]
    if len(entries) == 1:
        axes, labels, found = [*axes, np.zeros(1)], [*labels, ""], [*found, 0.0]

    values = np.zeros((len(axes[1]), len(axes[0])))
    if keyframes.rank and keyframes.streams:
        matrix = neutral(keyframes, parent, model.matrix)
        conflict = sketched(keyframes, 400)
        fit = Fit(matrix, rows_of(parent.axes), Tuning())
        tuning = descend(conflict, fit, 10, entries_of(fit, fit.axes)).tuning
        tuning = replace(tuning, drift=max(tuning.drift, _LEAST_DRIFT))

        def at(gains: tuple[float, float]) -> float:
            changed = model.matrix.copy()
            for entry, gain in zip(entries, gains[::-1], strict=False):
                changed[entry] = gain
            return float(
                conflict.score(neutral(keyframes, parent, changed), fit.axes, tuning).losses.sum()
            )

        grid = list(product(axes[1], axes[0]))
        values.flat[:] = in_parallel(at, grid, lambda done: progress("drawing the landscape", done))
        values = (values - values.min()) / conflict.keyframes.travel[-1]
    return Landscape((labels[0], labels[1]), axes[0], axes[1], values, (found[0], found[1]))

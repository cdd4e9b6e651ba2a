"""From one guess to the nearest minimum of a conflict, and whether one minimum beats another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sm_bootstrap.calibration import comparison
from sm_bootstrap.common import Array, in_parallel
from sm_bootstrap.mapping.predictive.hypotheses import unit_steps
from sm_bootstrap.mapping.predictive.likelihood import Predictive, Tuning

#: No step is longer than this, in keyframe steps and radians per keyframe.
_LONGEST_STEP = 0.5
DAMPING = 4.0


@dataclass(frozen=True, eq=False)
class Fit:
    """A matrix in the units of the course, with what was last measured at it."""

    matrix: Array
    #: The rows of the matrix that are free; the others are zero.
    axes: Array
    tuning: Tuning
    losses: Array = field(default_factory=lambda: np.zeros(1))
    slopes: Array = field(default_factory=lambda: np.zeros((1, 0)))
    curvature: Array = field(default_factory=lambda: np.zeros((0, 0)))

    @property
    def loss(self) -> float:
        return float(self.losses.sum())

    def moved(self, step: Array) -> "Fit":
        matrix = self.matrix.copy()
        matrix[self.axes] += step.reshape(len(self.axes), -1)
        return replace(self, matrix=unit_steps(matrix))

    def on(self, axes: Array) -> "Fit":
        """The nearest matrix that uses only these rows."""
        matrix = self.matrix * np.isin(np.arange(6), axes)[:, None]
        return Fit(unit_steps(matrix), axes, self.tuning)


def descend(
    conflict: Predictive, fit: Fit, steps: int, held: Array | None = None, retune: bool = True
) -> Fit:
    """Move matrix and tuning downhill together, but not along the directions ``held``.

    The drift is fitted too, and that anneals the search: far from the answer it is large, so only
    short loops count, and as they close it shrinks and longer ones come into play.
    """
    trial = replace(fit, matrix=unit_steps(fit.matrix))
    stride, step, losses = 1.0, np.zeros(fit.matrix[fit.axes].size), [np.inf, np.inf]
    for _ in range(steps):
        result = conflict.score(trial.matrix, fit.axes, trial.tuning)
        fit = replace(trial, losses=result.losses, slopes=result.slopes, curvature=result.curvature)
        free = free_directions(fit, held)
        gradient = free @ fit.slopes.sum(axis=0)
        damping = (DAMPING + 1e-13 * fit.curvature.trace()) * np.eye(len(free))
        newton = -np.linalg.solve(free @ fit.curvature @ free + damping, gradient)
        if -gradient @ newton < 0.05 and abs(losses[-2] - fit.loss) < 1e-3 * len(fit.losses):
            break
        # Far from a minimum the curvature is overstated, so steps grow for as long as they agree.
        stride = min(1.6 * stride, 10) if gradient @ step < 0 else max(stride / 2.5, 0.4)
        step = newton * min(stride, _LONGEST_STEP / (np.linalg.norm(newton) + 1e-12))
        trial = replace(fit.moved(step), tuning=result.retuned if retune else fit.tuning)
        losses.append(fit.loss)
    return fit


def descend_all(conflict: Predictive, fits: Sequence[Fit], steps: int) -> list[Fit]:
    """Descend from each guess; the best comes first."""
    return sorted(
        in_parallel(lambda fit: descend(conflict, fit, steps), fits), key=lambda f: f.loss
    )


def free_directions(fit: Fit, held: Array | None = None) -> Array:
    """The projector that takes the length unit, and ``held``, out of a change of the free rows."""
    free = np.eye(fit.matrix[fit.axes].size)
    for direction in (fit.matrix * (np.arange(6) < 3)[:, None], *(() if held is None else held)):
        fixed = free @ direction[fit.axes].ravel()
        if fixed @ fixed > 1e-12:
            free -= np.outer(fixed, fixed) / (fixed @ fixed)
    return free


def entries_of(fit: Fit, rows: Iterable[int]) -> Array:
    """One direction for each entry of some rows of the matrix."""
    entries = np.eye(fit.matrix.size).reshape(*fit.matrix.shape, *fit.matrix.shape)
    return entries[np.intersect1d(list(rows), fit.axes)].reshape(-1, *fit.matrix.shape)


def lead(fit: Fit, rival: Fit) -> float:
    """By how many standard errors ``fit`` beats ``rival``."""
    return comparison.lead(rival.losses - fit.losses)

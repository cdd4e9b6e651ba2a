"""Whether one set of gains holds throughout, or the floor, the battery or the robot changed."""

from dataclasses import dataclass

import numpy as np

from sm_bootstrap.bootstrap.model import Part
from sm_bootstrap.calibration.problem import MATRIX
from sm_bootstrap.calibration.solver import Fit
from sm_bootstrap.calibration.thresholds import BEYOND_CHANCE, CHANGE
from sm_bootstrap.calibration.timeline import BLOCKS
from sm_bootstrap.common import Array

_FEWEST_BLOCKS = 2


@dataclass(frozen=True)
class Changes:
    parts: tuple[Part, ...] = ()
    #: Whether the gains change only where one recording ends and another begins.
    between_logs: bool = False


def changes(fit: Fit) -> Changes:
    """Cut the log where its turn or travel gains change clearly, by optimal partitioning."""
    timeline = fit.problem.timeline
    cells = timeline.block_of(timeline.clock) + BLOCKS * timeline.segment_at(timeline.clock)
    edges = np.r_[0, np.flatnonzero(np.diff(cells)) + 1, len(cells)]
    pulls, holds = _evidence(fit, timeline.clock[edges[:-1]])
    cuts = _partition(pulls, holds)
    pull, hold = (np.add.reduceat(values, cuts[:-1]) for values in (pulls, holds))
    gains, errors = 1 + pull / (hold + 1e-9), 1 / np.sqrt(hold + 1e-9)
    known = errors < CHANGE
    if not any(np.ptp(gains[some, k]) > CHANGE for k, some in enumerate(known.T) if some.any()):
        return Changes()
    firsts, stops = edges[cuts[:-1]], edges[cuts[1:]]
    spans = timeline.times[np.column_stack([firsts, stops - 1])].tolist()
    rows = zip(spans, gains.tolist(), errors.tolist(), known, strict=True)
    parts = tuple(
        Part(start, end, gain[0], error[0], *((gain[1], error[1]) if sure[1] else (None, None)))
        for (start, end), gain, error, sure in rows
    )
    # A cut may be a block out, where the robot hardly turned next to the gap.
    starts = timeline.travel[list(timeline.chain.starts)]
    apart = np.abs(timeline.travel[firsts, None] - starts).min(axis=1)
    return Changes(parts, bool((apart <= 1.5 * timeline.travel[-1] / BLOCKS).all()))


def _evidence(fit: Fit, starts: Array) -> tuple[Array, Array]:
    """For each cell, the pull on a factor of the turn and travel rows, and its precision."""
    problem = fit.problem
    directions = np.zeros((len(problem.spreads), 2))
    rows = np.array([problem.axes >= 3, problem.axes < 3])[:, :, None]
    directions[problem.columns[MATRIX]] = (rows * problem.matrix[problem.axes]).reshape(2, -1).T
    pulls, holds = np.zeros((len(starts), 2)), np.zeros((len(starts), 2, 2))
    for score in fit.scores:
        cells = (np.searchsorted(starts, score.times, "right") - 1).clip(0)
        roots = score.roots @ directions
        np.add.at(pulls, cells, -score.slopes @ directions)
        np.add.at(holds, cells, roots.swapaxes(1, 2) @ roots)
    # Each factor is fitted with the other free, since a lever arm ties them together.
    shifts = np.linalg.solve(holds + np.eye(2), pulls[..., None])[..., 0]
    precision = 1 / np.einsum("cii->ci", np.linalg.inv(holds + np.eye(2)))
    # Neighbouring cells show how much more the shifts scatter than the noise would have it.
    jumps = np.diff(shifts, axis=0) ** 2 / (1 / precision[1:] + 1 / precision[:-1])
    excess = np.maximum(np.median(jumps, axis=0) / 0.45, 1) if len(jumps) else 1
    return shifts * precision / excess, precision / excess


def _partition(pulls: Array, holds: Array) -> list[int]:
    """The cuts that minimise the squared misfit plus a price for each (Jackson et al., 2005)."""
    pull, hold = (np.vstack([[0, 0], values.cumsum(axis=0)]) for values in (pulls, holds))
    best, before = np.full(len(pull), np.inf), np.zeros(len(pull), int)
    best[0] = 0
    for end in range(_FEWEST_BLOCKS, len(pull)):
        firsts = slice(end - _FEWEST_BLOCKS + 1)
        explained = (pull[end] - pull[firsts]) ** 2 / (hold[end] - hold[firsts] + 1e-9)
        costs = best[firsts] - explained.sum(axis=1) + 1.5 * BEYOND_CHANCE**2
        best[end], before[end] = costs.min(), costs.argmin()
    cuts = [len(pull) - 1]
    while cuts[0]:
        cuts.insert(0, int(before[cuts[0]]))
    return cuts

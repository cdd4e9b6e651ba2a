"""Revisits: samples that were taken at one pose are alike, whatever the sensor is.

The loss is the predictive conflict of ``mapping.predictive``. Hundreds of samples may share the
error of one long loop, so each stretch of the chain may slip by a twist of its own, at a price set
by the drift. A loop then counts once, and the error bars include the drift.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sm_bootstrap.calibration.problem import (
    BODY,
    MATRIX,
    MOTORS,
    PLANAR,
    STEERING,
    Misfits,
    Parameter,
    Problem,
    Score,
    Term,
)
from sm_bootstrap.calibration.solver import solve
from sm_bootstrap.calibration.thresholds import NEARBY
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.mapping.predictive.course import Course
from sm_bootstrap.mapping.predictive.hypotheses import unit_steps
from sm_bootstrap.mapping.predictive.keyframes import Keyframes
from sm_bootstrap.mapping.predictive.likelihood import TRUE_DRIFT, Predictive, Tuning
from sm_bootstrap.mapping.predictive.process import entry_slopes, slip_slopes
from sm_bootstrap.navigation.correction import refine_matrix

#: How many slips the chain may bend by, over all stretches and axes.
_SLIPS = 120
#: In square radians per keyframe: the drift from which the whole map is worth its time.
_BLURRED = 4e-3


@dataclass(frozen=True, eq=False)
class Revisits(Term):
    keyframes: Keyframes
    tuning: Tuning
    #: The rows of SE(3) that the search found the robot to use.
    axes: Array
    #: The variance that dead reckoning gains per keyframe, which prices the slips.
    slip: float
    #: Why the search may have ended in the wrong minimum.
    doubts: tuple[str, ...] = ()
    #: ``(n, 2)``: stamps between which the robot was moved, where the course starts anew.
    lost: Array = field(default_factory=lambda: np.empty((0, 2)))

    @property
    def objections(self) -> tuple[str, ...]:
        return self.doubts

    def parameters(self) -> dict[str, Parameter]:
        stretches = len(self._edges) - 1
        spread = float(np.sqrt(self.slip * stretches / self.keyframes.travel[-1]))
        return {"slips": Parameter.near(0, spread, stretches * len(self.axes))}

    def score(self, problem: Problem) -> Score:
        name, size, axes = self.device.name, len(problem.spreads), self.axes
        matrix, steps = self._matrix(problem), self._steps(problem)
        of_matrix = [*problem.nudged(BODY), *problem.nudged(name, ("place",))]
        of_steps = [*problem.nudged(MOTORS), *problem.nudged(STEERING)]
        of_steps += problem.nudged(name, ("time_offset", "clock_drift"))
        by_matrix = np.array([(self._matrix(p) - matrix)[axes] / h for _, h, p in of_matrix])
        signals = np.hstack([steps, *((self._steps(p) - steps) / h for _, h, p in of_steps)])

        lengths = np.linalg.norm(steps, axis=1)
        slips = np.zeros((len(self._edges) - 1, 6))
        slips[:, axes] = problem.own(name)["slips"].reshape(len(slips), -1)
        stretch = (np.searchsorted(self._edges, np.arange(len(steps))) - 1).clip(0)
        course = Course(steps, self.keyframes.course.parents, lengths[:, None] * slips[stretch])
        table, leverage = course.fold(matrix, axes, signals)
        by_slip = course.fold(matrix, axes, lengths[:, None])[1]

        def carry(pulls: Array, near: Array, rows: Array) -> Array:
            entries = entry_slopes(pulls, near, rows, leverage)
            entries = entries.reshape(len(rows), len(axes), -1, steps.shape[1])
            slopes = np.zeros((len(rows), size))
            slopes[:, [c for c, _, _ in of_matrix]] = np.tensordot(
                entries[:, :, 0], by_matrix, ((1, 2), (1, 2))
            )
            slopes[:, [c for c, _, _ in of_steps]] = np.einsum(
                "najr,ar->nj", entries[:, :, 1:], matrix[axes]
            )
            bent = slip_slopes(pulls, near, rows, by_slip, self._edges)
            slopes[:, problem.columns[name, "slips"]] = bent.reshape(len(rows), -1)
            return slopes

        found = Predictive(self.keyframes).score_fold(table, self.tuning, carry, size)
        rows = np.flatnonzero(found.losses)
        times, slopes = problem.timeline.clock[self.keyframes.chain_rows[rows]], found.slopes[rows]
        retuned = replace(self, tuning=found.retuned)
        return Score(times, found.losses[rows], slopes, slopes[:, None], len(rows), retuned)

    def polished(self, problem: Problem) -> Problem:
        """Where revisits are all there is. The error bars stay those of the bent chain.

        Slips absorb the noise in real inputs along with some of the gain, while drift scatters the
        answer of a stiff chain. Their errors differ, so the two are averaged.
        """
        if len(problem.terms) > 1 or problem.group not in ("SE2", "SE3") or self.leeway > NEARBY:
            return problem
        if self.slip > _BLURRED and problem.group == "SE2" and problem.timeline.rank > 1:
            return self._on_the_map(problem)
        key, matrix = (self.device.name, "slips"), problem.parameters[MATRIX]
        slips = problem.parameters[key]
        stiff = problem.changed({key: Parameter(0 * slips.value, slips.spread / 100, 0.0)})
        mean = (matrix.value + solve(stiff, 8).problem.parameters[MATRIX].value) / 2
        return problem.changed({MATRIX: replace(matrix, value=mean)})

    def _on_the_map(self, problem: Problem) -> Problem:
        """Under strong drift, eight earlier samples predict far worse than the whole map does."""
        timeline = problem.timeline
        totals = timeline.totals(problem.inputs).at(
            problem.true_times(self.device.name, timeline.clock)
        )
        chain = timeline.as_chain(np.diff(totals, axis=0, prepend=0), list(self.device.channels))
        refined = refine_matrix(chain, SE2, problem.matrix[PLANAR], chain.steps)
        if refined is None:
            return problem
        return problem.changed({MATRIX: replace(problem.parameters[MATRIX], value=refined.ravel())})

    def misfits(self, problem: Problem) -> Misfits | None:
        spans = problem.true_times(self.device.name, self.lost)
        return (
            Misfits(spans, np.ones(len(spans), bool), np.full(len(spans), np.nan))
            if len(spans)
            else None
        )

    def drift(self, problem: Problem) -> Array:
        keyframes, matrix = self.keyframes, problem.matrix[:3]
        square_step = np.square(matrix @ keyframes.driven).sum() / keyframes.rank
        per_step = keyframes.travel[-1] / problem.timeline.travel[-1]
        return self.slip * per_step * np.array([square_step, 1.0])

    @cached_property
    def _edges(self) -> Array:
        """The rows of the course between which one slip holds."""
        travel = self.keyframes.travel
        marks = np.linspace(0, travel[-1], _SLIPS // len(self.axes) + 1)
        return np.unique(np.r_[0, np.searchsorted(travel, marks[1:-1]), len(travel) - 1])

    def _matrix(self, problem: Problem) -> Array:
        """In the units of the course, at the place from which the sensors look."""
        matrix = problem.matrix @ self.keyframes.driven
        x, y = problem.own(self.device.name).get("place", (0, 0))
        matrix[:2] += np.outer([-y, x], matrix[5])
        return unit_steps(matrix)

    def _steps(self, problem: Problem) -> Array:
        timeline, keyframes = problem.timeline, self.keyframes
        times = problem.true_times(self.device.name, timeline.clock[keyframes.chain_rows])
        return keyframes.steps_to(timeline.totals(problem.inputs).at(times))


def slip_of(tuning: Tuning) -> float:
    return TRUE_DRIFT * tuning.drift

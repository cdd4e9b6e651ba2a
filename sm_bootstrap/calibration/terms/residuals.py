"""Terms that compare measured motion with dead reckoning, over spans of several lengths.

The errors ``e`` of a span have Student-t tails, and a covariance ``C = fixed + sum(s_k G_k)`` whose
sizes ``s`` are fitted for each length: the sensor's noise, its timing, and the wheels' slip.

    loss = (log det C + (tails + n) log(1 + e' C^-1 e / tails)) / 2
"""

from abc import abstractmethod
from dataclasses import dataclass, field, replace

import numpy as np

from sm_bootstrap.calibration.problem import Misfits, Problem, Score, Term
from sm_bootstrap.calibration.thresholds import GROSS, GROSS_SHARE
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.rows import in_runs

#: In steps. Short spans bear slip and show timing; long ones rise above a sensor's noise.
_LENGTHS = (1.0, 3.0, 9.0)
#: A span covers at most this share of the log, so that it ends within a run of blocks.
_LONGEST = 1 / 12
_MOST_SPANS, FEWEST_SPANS = 1500, 8
#: Heavy tails find the motion among gross errors. Once those are left out, light ones give the
#: mean of a floor that varies, where heavy ones would give that of its larger part.
_ROBUST, _SOUND = 4.0, 16.0


@dataclass(frozen=True, eq=False)
class Spans:
    #: ``(spans, samples)``: the samples that each one compares.
    ends: Array
    #: The number of its length, from 0 for the shortest.
    family: Array
    #: Its length in steps, and how much of that no other span of its family covers.
    lengths: Array
    shares: Array

    @classmethod
    def over(cls, travel: Array, runs: Array, legs: int = 1) -> "Spans":
        """Spans of so many equal legs between samples of one run, by the steps up to each."""
        longest = _LONGEST * (travel[-1] - travel[0]) * (2.4 if legs > 1 else 1)
        lengths = [n for n in _LENGTHS if 1.7 * n * legs < longest]
        lengths.append(min(longest / legs, 3 * lengths[-1] if lengths else _LENGTHS[0]))
        families: list[tuple[Array, Array]] = []
        for length in lengths:
            ends = [np.flatnonzero(np.diff(travel // (length / 3 + 1e-300), prepend=-1))]
            for _ in range(legs):
                before = ends[-1].clip(max=len(travel) - 1)
                ends.append(np.searchsorted(travel, travel[before] + 0.8 * length, "right"))
            fresh = np.diff(travel[ends[0]], append=travel[-1])
            table = np.column_stack(ends)
            whole = np.flatnonzero(table[:, -1] < len(travel))
            whole = whole[(runs[table[whole, 0]] == runs[table[whole, -1]])]
            whole = in_runs(whole[runs[table[whole, 0]] >= 0], _MOST_SPANS, 30)
            if not families or len(whole) >= FEWEST_SPANS:
                families.append((table[whole], fresh[whole]))
        table, fresh = map(np.concatenate, zip(*families, strict=True))
        family = np.repeat(np.arange(len(families)), [len(each) for each, _ in families])
        covered = travel[table[:, 1]] - travel[table[:, 0]]
        return cls(table, family, covered, (fresh / (covered + 1e-300)).clip(max=1))

    def sums(self, values: Array) -> Array:
        """Over each family, along the last axis."""
        return values @ (self.family[:, None] == np.arange(self.family[-1] + 1))


@dataclass(frozen=True, eq=False)
class Residuals(Term):
    #: Of the sensor's samples, on the timeline's clock.
    stamps: Array
    spans: Spans
    #: ``(spans, n)``, with an angle last.
    measured: Array
    #: ``G`` and ``fixed`` above: ``(sources, spans, n, n)`` and ``(spans, n, n)``.
    noises: Array
    fixed: Array
    #: ``(n, 2)``: stamps between which the sensor lost track.
    lost: Array = field(default_factory=lambda: np.empty((0, 2)), kw_only=True)
    #: ``s`` above, ``(sources, families)``, once fitted.
    sizes: Array | None = field(default=None, kw_only=True)
    #: The spans that count, once the gross errors are known.
    sound: Array | None = field(default=None, kw_only=True)
    weights: Array | None = field(default=None, kw_only=True)

    @abstractmethod
    def errors(self, problem: Problem) -> Array:
        """Measured less predicted, shaped like ``measured``."""

    def score(self, problem: Problem) -> Score:
        errors = self.errors(problem)
        term = self if self.sizes is not None else self._tuned_to(errors)
        jacobian = np.zeros((*errors.shape, len(problem.spreads)))
        for column, step, other in (*problem.nudged_motions, *problem.nudged(self.device.name)):
            jacobian[..., column] = (self.errors(other) - errors) / step

        whiten = term._whitening()
        white, jacobian = (whiten @ errors[..., None])[..., 0], whiten @ jacobian
        squares, shape = np.square(white).sum(axis=1), self._tails + errors.shape[1]
        weights = self._shares * np.asarray(term.weights)[self.spans.family]
        spread = -np.log(np.diagonal(whiten, axis1=1, axis2=2)).sum(axis=1)
        losses = weights * (spread + shape / 2 * np.log1p(squares / self._tails))
        pulls = weights * shape / (self._tails + squares)
        slopes = pulls[:, None] * np.einsum("si,sip->sp", white, jacobian)
        # The expected curvature of Student's t is this much below that of the reweighted squares.
        roots = np.sqrt(pulls * shape / (shape + 2))[:, None, None] * jacobian
        times = self._intervals(problem).mean(axis=1)
        return Score(times, losses, slopes, roots, weights.sum(), term._retuned(errors, whiten))

    def misfits(self, problem: Problem) -> Misfits:
        errors, short = self.errors(problem), self.spans.family == 0
        gross = self._gross(errors, self._whitening())
        seen, told = (
            self._sizes_of(motion[short]) for motion in (self.measured, self.measured - errors)
        )
        lost = problem.true_times(self.device.name, self.lost)
        return Misfits(
            np.vstack([self._intervals(problem)[short], lost]),
            np.r_[gross[short], np.ones(len(lost), bool)],
            np.r_[seen / (told + 1e-300), np.full(len(lost), np.nan)],
        )

    def without(self, stretches: Array) -> "Residuals":
        first, last = (self.stamps[self.spans.ends[:, k], None] - self.offset for k in (0, -1))
        touched = (last > stretches[:, 0] + 1e-3) & (first < stretches[:, 1] - 1e-3)
        return replace(self, sound=touched.sum(axis=1) == 0, sizes=None)

    def drift(self, problem: Problem) -> Array:
        """From the longest spans, in which the sensor's own noise counts least."""
        family = self.spans.family
        longest = (family == family[self._shares > 0].max(initial=0)) & (self._shares > 0)
        errors = self.errors(problem)
        angle = np.sum(errors[longest, -1] ** 2) / (self.spans.lengths[longest].sum() + 1e-300)
        short = (family == 0) & (self._shares > 0)
        place = np.sum(errors[short, :-1] ** 2) / (self.spans.lengths[short].sum() + 1e-300)
        unit = problem.own(self.device.name).get("length_scale", np.ones(1))[0]
        return np.array([place / unit**2 / 2 if errors.shape[1] > 1 else np.nan, angle])

    @property
    def _tails(self) -> float:
        return _ROBUST if self.sound is None else _SOUND

    @property
    def _shares(self) -> Array:
        return self.spans.shares if self.sound is None else self.spans.shares * self.sound

    def _intervals(self, problem: Problem) -> Array:
        return problem.true_times(self.device.name, self.stamps[self.spans.ends[:, [0, -1]]])

    def _sizes_of(self, motions: Array) -> Array:
        """In units of a usual short span's length and angle."""
        short = self.measured[self.spans.family == 0]
        length = np.quantile(np.linalg.norm(short[:, :-1], axis=1), 0.75) + 1e-12
        angle = max(float(np.quantile(np.abs(short[:, -1]), 0.85)), 0.15)
        return np.hypot(np.linalg.norm(motions[:, :-1], axis=1) / length, motions[:, -1] / angle)

    def _gross(self, errors: Array, whiten: Array) -> Array:
        far = np.linalg.norm((whiten @ errors[..., None])[..., 0], axis=1) > GROSS
        return far & (self._sizes_of(errors) > GROSS_SHARE)

    def _whitening(self) -> Array:
        sizes = np.asarray(self.sizes)[:, self.spans.family]
        covariance = self.fixed + np.einsum("ks,ksij->sij", sizes, self.noises)
        diagonal = np.einsum("sii->si", covariance)
        diagonal += 1e-9 * diagonal + 1e-14
        return np.linalg.inv(np.linalg.cholesky(covariance))

    def _tuned_to(self, errors: Array) -> "Residuals":
        """Noise that explains the smaller errors, so that gross ones stand out from the start."""
        sizes = np.ones((len(self.noises), self.spans.family[-1] + 1))
        for family, column in enumerate(sizes.T):
            own = self.spans.family == family
            typical = np.quantile(errors[own] ** 2, 0.4, axis=0) + 1e-14
            unit = np.einsum("ksii->ki", self.noises[:, own]) / own.sum()
            column[:] = (typical / (unit + 1e-300)).min(axis=1).clip(max=1e12)
        term = replace(self, sizes=sizes, weights=np.ones(sizes.shape[1]))
        for _ in range(5):
            term = term._retuned(errors, term._whitening())
        return replace(term, weights=term._family_weights())

    def _retuned(self, errors: Array, whiten: Array) -> "Residuals":
        """One step of ``s_k *= sum(w e' P G_k P e) / sum(trace(P G_k))``, with ``P = C^-1``."""
        precision = whiten.swapaxes(1, 2) @ whiten
        pulled = (precision @ errors[..., None])[..., 0]
        robust = (self._tails + errors.shape[1]) / (self._tails + (pulled * errors).sum(axis=1))
        shares = self._shares * ~self._gross(errors, whiten)
        seen = np.einsum("ksij,sij->ks", self.noises, pulled[:, :, None] * pulled[:, None])
        expected = np.einsum("ksij,sij->ks", self.noises, precision)
        factors = (self.spans.sums(shares * robust * seen) + 1e-300) / (
            self.spans.sums(shares * expected) + 1e-300
        )
        return replace(self, sizes=self.sizes * factors.clip(1e-3, 1e3))

    def _family_weights(self) -> Array:
        """All lengths see the same drive, so together they count as much as the best one.

        None counts for over twice the next longer. Errors that persist, and a localiser that
        repeats the odometry between its corrections, make short spans look better than they are.
        """
        turns = self._whitening()[:, -1, -1] * self.measured[:, -1]
        knowledge = self.spans.sums(self._shares * turns**2) + 1e-300
        capped = knowledge.copy()
        for family in reversed(range(len(capped) - 1)):
            capped[family] = min(capped[family], 2 * capped[family + 1])
        return capped / knowledge * capped.max() / capped.sum()

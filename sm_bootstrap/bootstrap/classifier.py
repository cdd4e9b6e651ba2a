"""Choosing among given hypotheses: the one with the least conflict wins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.bootstrap.compare import alike_classes
from sm_bootstrap.bootstrap.hypotheses import hypothesis_set, parse_hypothesis
from sm_bootstrap.chain import Chain, join
from sm_bootstrap.common import Array, Progress, in_parallel, silent
from sm_bootstrap.errors import InputError
from sm_bootstrap.mapping import predictive
from sm_bootstrap.mapping.anchors import AnchorMap, typical_step
from sm_bootstrap.mapping.hypothesis import Hypothesis
from sm_bootstrap.mapping.published import METHODS, Conflict

Hypotheses = str | Path | Sequence[Hypothesis | ArrayLike]

#: Below this probability the winner is reported as a guess.
SURE = 0.95
#: The least of many noisy conflicts looks better than it is. Widening their scatter by this much
#: makes the probabilities match how often the winner is right in simulation.
_CAUTION = 1.5
_DRAWS = 2000


@dataclass(frozen=True, eq=False)
class Classification:
    hypotheses: tuple[Hypothesis, ...]
    #: One number per hypothesis; infinite where its fold lets nothing be tested.
    conflicts: Array
    #: How often each hypothesis wins when stretches of the log are weighted at random. Tied ones
    #: share their probability. It says nothing about a hypothesis that is not in the set.
    probabilities: Array
    #: The best and all that fold like it or have the same conflict.
    ties: tuple[int, ...]

    @property
    def best(self) -> int:
        return int(np.argmin(self.conflicts))

    @property
    def confidence(self) -> float:
        """The probability of the best and its ties together."""
        return float(self.probabilities[list(self.ties)].sum())

    def __str__(self) -> str:
        names = (self.hypotheses[k].name for k in self.ties)
        labels = [f"{k} ({n})" if n else str(k) for k, n in zip(self.ties, names, strict=True)]
        chance = self.confidence
        if len(self.ties) == len(self.hypotheses) > 1:
            return "This log cannot tell any of the hypotheses apart."
        if len(self.ties) > 1:
            text = f"Hypotheses {', '.join(labels)} tie for the best fit; together"
        else:
            text = f"Hypothesis {labels[0]} fits best;"
        text += f" the probability is {'over 0.99' if chance > 0.99 else f'{chance:.2f}'}."
        return text if chance >= SURE else f"{text} That is a guess: record more loops."


def classify(
    log: Chain | Sequence[Chain],
    hypotheses: Hypotheses,
    conflict: str | Conflict = "predictive",
    *,
    step: float | None = None,
    progress: Progress = silent,
) -> Classification:
    """Rank hypotheses, of one group or of both, by ``"predictive"``, ``"nw"`` or ``"rbfn"``.

    ``step`` sets the size of the published conflicts' neighbourhoods and kernels. Its default is
    the median norm of the scheduled controls.
    """
    return Classifier(hypotheses, conflict, step).result(join(log), progress)


class Classifier:
    """A classifier that is updated online. Its result is that of ``classify`` on all rows so far.

    With a published conflict it keeps one map per hypothesis and adds only the new rows. The
    predictive conflict ranks samples over the whole log, so it is computed afresh.
    """

    def __init__(
        self,
        hypotheses: Hypotheses,
        conflict: str | Conflict = "predictive",
        step: float | None = None,
    ) -> None:
        if isinstance(hypotheses, str | Path):
            hypotheses = hypothesis_set(hypotheses)
        self.hypotheses = tuple(
            each if isinstance(each, Hypothesis) else parse_hypothesis({"matrix": each})
            for each in hypotheses
        )
        if not self.hypotheses:
            raise InputError("there is no hypothesis to choose from")
        self._conflict, self._step = published_conflict(conflict), step
        self._maps: list[AnchorMap] = []
        self._pieces: list[Chain] = []
        self._rows = 0
        self._starts: list[int] = []

    def update(self, rows: Chain, new_segment: bool = False) -> None:
        """Append one row or many, which go on from the last unless they start a new segment."""
        starts = rows.starts if new_segment or not self._rows else rows.starts[1:]
        self._starts += [self._rows + start for start in starts]
        self._rows += len(rows)
        self._pieces.append(rows)

    def result(self, rows: Chain | None = None, progress: Progress = silent) -> Classification:
        """The classification so far, after appending ``rows`` if there are any."""
        if rows is not None:
            self.update(rows)
        if not self._pieces:
            raise InputError("the classifier has no rows yet")
        chain = replace(join(self._pieces), starts=tuple(self._starts))
        self._pieces = [chain]
        fitted = [_matched(k, each, chain) for k, each in enumerate(self.hypotheses)]
        if self._conflict is None:
            terms = predictive_terms(chain, fitted, progress)
        else:
            terms = self._published_terms(chain, fitted, self._conflict, progress)
        conflicts = terms.mean(axis=1)
        classes = np.array(alike_classes([each.matrix for each in fitted]))
        for a, b in np.argwhere(np.triu(equal_conflicts(conflicts[:, None], conflicts), 1)):
            classes[classes == classes[b]] = classes[a]
        ties = tuple(np.flatnonzero(classes == classes[conflicts.argmin()]).tolist())
        return Classification(self.hypotheses, conflicts, _probabilities(terms, classes), ties)

    def _published_terms(
        self, chain: Chain, hypotheses: list[Hypothesis], conflict: Conflict, progress: Progress
    ) -> Array:
        step = typical_step(chain) if self._step is None else self._step
        if not self._maps or self._maps[0].step != step:
            self._maps = [AnchorMap(hypothesis, step) for hypothesis in hypotheses]

        def terms(anchor_map: AnchorMap) -> Array:
            anchor_map.follow(chain)
            return conflict.by_row(anchor_map, chain.samples)

        return np.array(in_parallel(terms, self._maps, lambda done: progress("classifying", done)))


def equal_conflicts(a: Array, b: Array) -> Array:
    """Where two conflicts differ by rounding alone."""
    return np.isclose(a, b, rtol=1e-9, atol=1e-15)


def published_conflict(conflict: str | Conflict) -> Conflict | None:
    """The published conflict of that name, or None for the predictive one."""
    if isinstance(conflict, Conflict):
        return conflict
    if conflict not in ("predictive", *METHODS):
        raise InputError(
            f"unknown conflict {conflict!r}; choose predictive, {' or '.join(METHODS)}"
        )
    return None if conflict == "predictive" else Conflict(conflict)


def predictive_terms(chain: Chain, hypotheses: Sequence[Hypothesis], progress: Progress) -> Array:
    """The predictive conflict of each hypothesis in each row that is scored."""
    losses = predictive.conflicts(chain, [(h.group, h.matrix) for h in hypotheses], progress)
    scored = losses.any(axis=0)
    return losses[:, scored] if scored.any() else np.full((len(hypotheses), 1), np.inf)


def _matched(index: int, hypothesis: Hypothesis, chain: Chain) -> Hypothesis:
    """The hypothesis with its columns in the order of the log's inputs."""
    names = chain.input_names
    if chain.steering is not None:
        raise InputError("no fixed matrix describes a steered robot; use calibrate")
    if hypothesis.controls != len(names):
        raise InputError(
            f"hypothesis {index} has {hypothesis.controls} motors, "
            f"but the log has {len(names)} inputs: {', '.join(names)}"
        )
    if hypothesis.inputs is None:
        return hypothesis
    theirs = [name if name in names else f"u_{name}" for name in hypothesis.inputs]
    if set(theirs) != set(names):
        wanted = ", ".join(hypothesis.inputs)
        raise InputError(f"hypothesis {index} is for {wanted}, but the log has {', '.join(names)}")
    order = [theirs.index(name) for name in names]
    return replace(hypothesis, matrix=hypothesis.matrix[:, order], inputs=names)


def _probabilities(terms: Array, classes: Array) -> Array:
    """The chance that each class has the least conflict, given how the rows' terms scatter.

    Neighbouring rows share their luck, so the scatter is that of whole blocks.
    """
    conflicts, blocks = terms.mean(axis=1), round(terms.shape[1] ** (1 / 2))
    wins: Array = np.ones(len(terms))
    if blocks > 1 and np.isfinite(conflicts).any():
        centred = np.nan_to_num(terms, posinf=0) - np.nan_to_num(conflicts, posinf=0)[:, None]
        edges = np.arange(blocks) * terms.shape[1] // blocks
        scatter = np.add.reduceat(centred, edges, axis=1) / terms.shape[1]
        winners = (conflicts + _CAUTION * _luck(blocks) @ scatter.T).argmin(axis=1)
        # No finite number of draws can show that a probability is zero.
        wins = np.bincount(winners, minlength=len(terms)) + 1 / len(terms)
    shared = np.bincount(classes, wins)[classes] / np.bincount(classes)[classes]
    return shared / shared.sum()


@lru_cache(maxsize=8)
def _luck(blocks: int) -> Array:
    """Random weights of the blocks. Few blocks measure the scatter roughly, hence Student's t."""
    rng = np.random.default_rng(0)
    spread = np.sqrt(blocks / rng.chisquare(blocks - 1, (_DRAWS, 1)))
    return spread * rng.standard_normal((_DRAWS, blocks))

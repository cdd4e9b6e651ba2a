"""The whole search: the best matrix on each group."""

from dataclasses import dataclass, replace

import numpy as np

from sm_bootstrap.bootstrap.convention import origin_part
from sm_bootstrap.calibration.search.descent import (
    Fit,
    descend,
    descend_all,
    entries_of,
    lead,
)
from sm_bootstrap.calibration.search.explore import (
    SPATIAL,
    explore_plane,
    explore_space,
    explore_translations,
    is_babbling,
    sketched,
)
from sm_bootstrap.calibration.thresholds import CLEAR, LINE_OF_SIGHT, SLOW_TURN, TILT
from sm_bootstrap.common import Array, in_parallel
from sm_bootstrap.groups import SE3, SUBGROUPS, rows_of
from sm_bootstrap.mapping.predictive.keyframes import Keyframes
from sm_bootstrap.mapping.predictive.likelihood import Predictive

#: A drift that hides narrow minima.
_BLUR = 2e-3
_SMALLER = {"SE3": ("SE2", "R3", "SO3"), "SE2": ("R2", "SO2"), "R3": ("R2",), "R2": ("R",)}


@dataclass(frozen=True, eq=False)
class Finding:
    """The best fit on one group, and the other minima that the search came across."""

    group: str
    conflict: Predictive
    fit: Fit
    rivals: tuple[Fit, ...] = ()

    @property
    def quick(self) -> Predictive:
        """The conflict on as much of the log as comparisons need."""
        return Predictive(self.conflict.keyframes.head(2000).lighter(1500), 400)

    @property
    def barely_turns(self) -> bool:
        """Whether a step of babbling turns the robot by no more than a few degrees."""
        slow = np.linalg.norm(self.fit.matrix[3:]) < SLOW_TURN
        return bool(slow and is_babbling(self.conflict.keyframes))

    @property
    def tilts(self) -> bool:
        """Whether it turns about a second axis to speak of."""
        turns = np.linalg.svd(self.fit.matrix[3:], compute_uv=False)
        return bool(np.linalg.norm(turns[1:]) > TILT * turns[0])

    @property
    def leaves_the_plane(self) -> bool:
        """Whether it turns about a second axis or travels along the first, other than as a screw.

        A slight tilt or a screw can fit a planar robot's samples better than the truth does, since
        height then tells the kernels something about heading or time.
        """
        matrix = self.fit.matrix - origin_part(SE3, self.fit.matrix)
        axes, _, inputs = np.linalg.svd(matrix[3:])
        climb = axes[:, 0] @ matrix[:3]
        travel = np.linalg.norm(matrix[:3] @ inputs[1:].T)
        climbs = np.linalg.norm(inputs[1:] @ climb) > TILT * travel
        return bool(self.barely_turns or climbs or self.tilts)

    def settled(self) -> "Finding":
        """With the fit converged and measured on ``quick``, ready to be compared."""
        return replace(self, fit=descend(self.quick, self.fit, 20))


def in_plane(
    keyframes: Keyframes, hints: Array, rng: np.random.Generator, thorough: bool = False
) -> Finding:
    return finding_among(
        "SE2", Predictive(keyframes), explore_plane(keyframes, hints, thorough, rng)
    )


def rises(flat: Finding, rng: np.random.Generator) -> bool:
    """Whether a planar fit gains by leaving the plane, once it is free to."""
    conflict = sketched(flat.conflict.keyframes, 500)
    fit = descend(conflict, flat.fit, 4)
    nudges = 0.1 * rng.normal(size=(2, *fit.matrix.shape)) * ~np.isin(SPATIAL, fit.axes)[:, None]
    starts = [Fit(fit.matrix + nudge, SPATIAL, fit.tuning) for nudge in nudges]
    return any(
        lead(free, fit) > CLEAR - 0.5 and replace(flat, fit=free).leaves_the_plane
        for free in descend_all(conflict, starts, 14)
    )


def in_space(flat: Finding, rng: np.random.Generator) -> Finding:
    return finding_among(
        "SE3", flat.conflict, explore_space(flat.conflict.keyframes, flat.fit, rng)
    )


def without_turning(finding: Finding, rng: np.random.Generator) -> Finding:
    """The best robot that only travels: in the plane, unless space fits clearly better."""
    keyframes = finding.conflict.keyframes
    flat = Finding("R2", finding.conflict, _restricted(finding.fit, "R2")[0][0]).settled()
    if keyframes.rank < 3:
        return flat
    spatial = finding_among("R3", finding.conflict, explore_translations(keyframes, rng))
    return spatial if lead(spatial.fit, flat.fit) > CLEAR else flat


def on_subgroup(finding: Finding) -> Finding | None:
    """The finding on the smallest subgroup that does as well, if one does."""
    conflict, quick = sketched(finding.conflict.keyframes, 400), finding.quick
    larger = descend(conflict, finding.fit, 4)
    for name in _SMALLER.get(finding.group, ()):
        guesses, held = _restricted(finding.fit, name)
        smaller = min(
            (descend(conflict, fit, 5, held) for fit in guesses), key=lambda fit: fit.loss
        )
        if lead(larger, smaller) > 2 * CLEAR:
            continue
        smaller = descend(conflict, smaller, 12, held)
        if lead(descend(conflict, larger, 12), smaller) >= CLEAR:
            continue
        smaller = descend(quick, smaller, 12, held)
        gain = (smaller.loss - finding.fit.loss) / quick.keyframes.travel[-1]
        if lead(finding.fit, smaller) < CLEAR or (name == "SO3" and gain < LINE_OF_SIGHT):
            reduced = Finding(name, finding.conflict, smaller)
            return on_subgroup(reduced) or reduced
    return None


def _restricted(fit: Fit, name: str) -> tuple[list[Fit], Array | None]:
    """The nearest fits on a subgroup, and the directions that would lead off it again."""
    axes = rows_of(SUBGROUPS[name][1])
    if axes[0] >= 3:
        # Turning on the spot still swings the sensors round, so that much travel stays.
        travel = origin_part(SE3, fit.matrix)[:3]
        options = (np.vstack([share * travel, fit.matrix[3:]]) for share in (1, 0))
        return [replace(fit, matrix=matrix) for matrix in options], entries_of(fit, range(3))
    if name == "SE2":
        frame = np.linalg.svd(fit.matrix[3:])[0].T[::-1]  # The main axis of rotation comes last.
    else:
        frame = np.linalg.svd(fit.matrix[:3])[0].T
    frame = frame * np.linalg.det(frame)
    return [replace(fit, matrix=np.kron(np.eye(2), frame) @ fit.matrix).on(axes)], None


def finding_among(group: str, conflict: Predictive, fits: list[Fit]) -> Finding:
    """Exact samples and steps of one size give narrow false minima close to the true one.

    So the best fit is also shaken loose, by a spell under a drift that blurs them, on either side.
    """
    finding = Finding(group, conflict, fits[0], tuple(fits[1:4]))
    quick, best = finding.quick, fits[0]

    def shaken(factor: float | None) -> Fit:
        fit = best
        if factor is not None:
            matrix = best.matrix * np.repeat([1, factor], 3)[:, None]
            fit = Fit(matrix, best.axes, replace(best.tuning, drift=_BLUR))
            fit = descend(quick, fit, 5, retune=False)
        return descend(quick, fit, 16)

    exact = best.tuning.drift < _BLUR / 10
    tries = in_parallel(shaken, [None, 0.95, 1.05] if exact and best.matrix[3:].any() else [None])
    return replace(finding, fit=min(tries, key=lambda fit: fit.loss))

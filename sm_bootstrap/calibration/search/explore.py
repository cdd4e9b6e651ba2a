"""Many starts, of which fewer and fewer are followed further and further."""

from dataclasses import replace

import numpy as np

from sm_bootstrap.calibration.search.descent import Fit, descend, descend_all, entries_of
from sm_bootstrap.calibration.search.turns import closing, looking, scan
from sm_bootstrap.common import Array, in_parallel
from sm_bootstrap.groups import SE2, rows_of
from sm_bootstrap.mapping.predictive.keyframes import Keyframes
from sm_bootstrap.mapping.predictive.likelihood import Predictive, Tuning

PLANAR, SPATIAL = rows_of(SE2.axes), np.arange(6)

#: The drift that a random start begins with, and one whose turn row came from the scan.
_LOST, _NEAR = 5e-2, 3e-3
#: In keyframes.
_LONG_LOOP = 100
_HOPS = 24


def is_babbling(keyframes: Keyframes) -> bool:
    """Whether the inputs change so often that every short stretch has loops in it."""
    rows = np.unique(np.floor(keyframes.travel / 2), return_index=True)[1]
    steps = np.diff(keyframes.course.steps.cumsum(axis=0)[rows], axis=0)
    return bool((steps[1:] * steps[:-1]).sum() < 0.3 * np.square(steps).sum())


def sketched(keyframes: Keyframes, babbled: int) -> Predictive:
    """The conflict on enough of the log to tell the basins apart."""
    if is_babbling(keyframes):
        return Predictive(keyframes.head(babbled).lighter(babbled), 60)
    return Predictive(keyframes.head(1500).lighter(1200), 300)


def explore_plane(
    keyframes: Keyframes, hints: Array, thorough: bool, rng: np.random.Generator
) -> list[Fit]:
    """Distinct minima on SE(2), the best first. ``hints`` are turn rows to try as well."""
    conflict, rank = sketched(keyframes, 900 if thorough else 350), keyframes.rank
    babbling = is_babbling(keyframes)
    turns = np.geomspace(0.03, 3, 16)[:, None] if rank == 1 else np.empty((0, rank))
    if rank > 1 and (merit := closing(keyframes.head(conflict.keyframes.travel[-1]))):
        tries = 1500 if babbling else 6000 if rank == 2 else 20_000
        turns = scan(merit, rank, tries, 2 if babbling else 6, rng)
    starts = _settled(conflict, _from_turns(np.vstack([turns, hints])))
    starts += _random_starts(conflict, PLANAR, 12 if babbling or thorough else 6, rng)
    fits = _evolve(conflict, starts, 2, rng)
    return fits if babbling else [_hop(conflict, fits[0], rng), *fits[1:]]


def explore_space(keyframes: Keyframes, flat: Fit, rng: np.random.Generator) -> list[Fit]:
    """Distinct minima on SE(3), the best first; ``flat`` is the best in the plane."""
    rank = keyframes.rank
    conflict = sketched(keyframes, 800 if rank > 3 else 500)
    starts = _random_starts(conflict, SPATIAL, 3 * rank if rank > 3 else 6, rng)
    starts += [_mutant(conflict, replace(flat, axes=SPATIAL), rng) for _ in range(2)]
    if rank <= 3:
        starts += _turning_starts(keyframes.head(800).lighter(1), rng)
    return _evolve(conflict, starts, rank + 1, rng)


def explore_translations(keyframes: Keyframes, rng: np.random.Generator) -> list[Fit]:
    """Minima for a robot that moves through space without turning."""
    matrices = [
        np.eye(6, keyframes.rank),
        *rng.normal(size=(keyframes.rank - 3, 6, keyframes.rank)),
    ]
    starts = [Fit(matrix, SPATIAL, Tuning()).on(SPATIAL[:3]) for matrix in matrices]
    return descend_all(sketched(keyframes, 800), starts, 12)[:1]


def _settled(conflict: Predictive, starts: list[Fit]) -> list[Fit]:
    """Tune to each start before its turn row may move, or badly tuned kernels would lead it off."""
    return in_parallel(lambda fit: descend(conflict, fit, 5, entries_of(fit, [5])), starts)


def _evolve(
    conflict: Predictive, starts: list[Fit], rounds: int, rng: np.random.Generator
) -> list[Fit]:
    fits = descend_all(conflict, starts, 7)
    fits = distinct(descend_all(conflict, fits[: len(fits) // 2 + 1], 10))
    for _ in range(rounds):
        mutants = [_mutant(conflict, fits[0], rng) for _ in range(2)]
        mutants += _completed(fits[0], rng)
        before = fits[0]
        fits = descend_all(conflict, [*mutants, fits[0]], 10) + fits[1:]
        fits = distinct(sorted(fits, key=lambda fit: fit.loss))
        if alike(before, fits[0]) and len(fits[0].axes) < 6:
            break
    # Steps of one size cannot tell turns a full circle apart, so the smallest is taken.
    return [fit for fit in fits if _within_half_a_turn(conflict.keyframes, fit)] or fits


def _hop(conflict: Predictive, fit: Fit, rng: np.random.Generator) -> Fit:
    """The best of the minima next to this one, which close the short loops but miss long ones."""
    keyframes = conflict.keyframes
    ahead = np.searchsorted(keyframes.travel, keyframes.travel + _LONG_LOOP)
    sums = keyframes.totals[ahead.clip(max=len(ahead) - 1)] - keyframes.totals
    # Changes of the turn row that swing the end of such a loop round by a radian. Basins are
    # narrowest along the first, so that one is tried all the way and the others at random.
    _, reach, directions = np.linalg.svd(sums / np.sqrt(len(sums)), full_matrices=False)
    swings = directions / (reach[:, None] + 1)
    for _ in range(3):
        angles = rng.uniform(-0.4, 0.4, (_HOPS, keyframes.rank))
        angles[:, 0] = np.linspace(-2, 2, _HOPS)
        turns = fit.matrix[5] + angles @ swings
        tuning = replace(fit.tuning, drift=float(np.clip(fit.tuning.drift / 3, 1e-4, _NEAR)))
        starts = [Fit(np.vstack([fit.matrix[:5], turn]), fit.axes, tuning) for turn in turns]
        before, fit = fit, descend_all(conflict, [fit, *descend_all(conflict, starts, 3)[:3]], 8)[0]
        if fit.loss > before.loss - 10:
            break
    return fit


def _random_starts(
    conflict: Predictive, axes: Array, count: int, rng: np.random.Generator
) -> list[Fit]:
    """Each robot has false minima of its own, so the starts set out in different ways."""
    matrices = rng.normal(size=(count, 6, conflict.keyframes.rank))
    spatial = len(axes) == 6
    matrices[:, 3:] *= np.geomspace(0.15, 0.7 if spatial else 1.0, count)[:, None, None]
    shortest = replace(conflict, horizon=4 if is_babbling(conflict.keyframes) else 20)

    def set_out(k: int) -> Fit:
        fit = Fit(matrices[k], SPATIAL, Tuning(_LOST)).on(axes)
        if k % 3 or spatial:
            fit = descend(shortest, fit, 2 * len(axes), retune=k % 3 == 2)
        # In space a fit that never turns settles first, so all must get far before any is dropped.
        return descend(replace(conflict, horizon=10), fit, 18) if spatial else fit

    return in_parallel(set_out, range(count))


def _turning_starts(keyframes: Keyframes, rng: np.random.Generator) -> list[Fit]:
    """A robot that only turns swings its sensors' line of sight round, which acts as a position."""
    turns = scan(looking(keyframes), 3 * keyframes.rank, 1000, 3, rng, wide=True)
    turns = np.r_[turns, rng.normal(0, 1.1, (9, turns.shape[1]))].reshape(-1, 3, keyframes.rank)
    swings = np.cross(turns, [1, 0, 0], axisa=1, axisc=1)
    starts = [Fit(matrix, SPATIAL, Tuning(_LOST)) for matrix in np.concatenate([swings, turns], 1)]
    return descend_all(Predictive(keyframes, 30), starts, 24)[:4]


def _completed(fit: Fit, rng: np.random.Generator) -> list[Fit]:
    """The fit with a turn, either way, for the input that does least.

    A roll about the sensors' line of sight shows only later, so descent leaves it at zero.
    """
    idle = np.linalg.svd(fit.matrix)[2][-1]
    axis = np.linalg.svd(fit.matrix[3:])[0][:, -1] if len(fit.axes) == 6 else np.eye(3)[2]
    turn = np.outer(np.r_[0, 0, 0, axis], idle) * np.linalg.norm(fit.matrix[3:], 2)
    tuning = replace(fit.tuning, drift=max(fit.tuning.drift, _NEAR))
    sides = (1, -1) if len(fit.axes) == 6 else rng.choice((1, -1), 1)
    return [Fit(fit.matrix + side * turn, fit.axes, tuning) for side in sides]


def _from_turns(turns: Array) -> list[Fit]:
    """For each turn row, the robots whose other inputs travel at right angles, in either hand."""
    starts = []
    for turn in turns:
        others = np.linalg.svd(turn[None])[2][1:3]
        for hand in (1, -1)[: max(len(others), 1)]:
            matrix = np.zeros((6, len(turn)))
            matrix[: len(others)], matrix[5] = others, hand * turn
            starts.append(Fit(matrix, PLANAR, Tuning(_NEAR)))
    return starts


def _mutant(conflict: Predictive, fit: Fit, rng: np.random.Generator) -> Fit:
    """The fit with another effect for one of the controls: most false minima have one wrong."""
    steps = conflict.keyframes.course.steps
    size = np.linalg.norm(steps, axis=1)
    control = rng.choice(steps, p=size / size.sum())
    control = control / np.linalg.norm(control)
    effect = fit.matrix @ control
    change = rng.normal(size=6) * 0.3 * np.sqrt(np.mean(np.square(fit.matrix[fit.axes])))
    change -= 2 * effect * np.repeat(rng.permutation([1, 0]), 3) if rng.random() < 0.7 else effect
    tuning = replace(fit.tuning, drift=max(fit.tuning.drift, _NEAR))
    return Fit(fit.matrix + np.outer(change, control), SPATIAL, tuning).on(fit.axes)


def _within_half_a_turn(keyframes: Keyframes, fit: Fit) -> bool:
    turns = np.linalg.norm(keyframes.course.steps @ fit.matrix[3:].T, axis=1)
    return bool(np.mean(turns > np.pi) < 0.1)


def turn_gap(a: Fit, b: Fit) -> float:
    """The relative difference in how much the inputs turn, which no change of frame alters."""
    turning, other = (fit.matrix[3:].T @ fit.matrix[3:] for fit in (a, b))
    size = max(float(np.linalg.norm(turning)), float(np.linalg.norm(other)), 1e-5)
    return float(np.linalg.norm(turning - other)) / (2 * size)


def alike(a: Fit, b: Fit) -> bool:
    return turn_gap(a, b) < 0.1


def distinct(fits: list[Fit]) -> list[Fit]:
    return [fit for k, fit in enumerate(fits) if not any(alike(fit, f) for f in fits[:k])]

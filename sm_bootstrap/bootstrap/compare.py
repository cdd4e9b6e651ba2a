"""Comparing two matrices in what can be learned about them.

Matrices that differ by an automorphism of the Lie algebra fold every chain alike, so every measure
here removes that difference first. A planar matrix is lifted to SE(3) to meet a spatial one.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2, SE3, rows_of
from sm_bootstrap.mapping.hypothesis import group_of


def automorphism(found: ArrayLike, truth: ArrayLike) -> Array:
    """The matrix ``A`` that brings ``A @ found`` nearest to ``truth`` in the Frobenius norm.

    It is a scale, rotation, origin and mirror on SE(2), and a rigid change of frame with a signed
    scale on SE(3). If the truth never turns, it is any linear map of the translations. The
    covariance of ``found.ravel()`` is carried along by ``np.kron(A, np.eye(columns))``.
    """
    found, truth = _paired(found, truth)
    space = group_of(truth).space
    if np.linalg.norm(truth[space:]) <= 1e-12 * np.linalg.norm(truth):
        change = np.eye(len(truth))
        change[:space, :space] += (truth - found)[:space] @ np.linalg.pinv(found[:space], 1e-12)
        return change
    if space == 2:
        changes = [_planar(found, truth, mirror) for mirror in (1, -1)]
    else:
        changes = _spatial(found, truth)
    return min(changes, key=lambda change: round(_relative(change @ found, truth), 12))


def align(found: ArrayLike, truth: ArrayLike) -> Array:
    """``found``, stated in the frame and length unit that bring it nearest to ``truth``."""
    found, truth = _paired(found, truth)
    return automorphism(found, truth) @ found


def aligned_error(found: ArrayLike, truth: ArrayLike) -> float:
    """What is left after alignment, relative to ``truth``, in the Frobenius norm."""
    found, truth = _paired(found, truth)
    return _relative(align(found, truth), truth)


def turn_error(found: ArrayLike, truth: ArrayLike) -> float:
    """The relative error of the rotation rows, up to the mirror on SE(2) or a rotation on SE(3).

    Where the truth never turns, it is the norm of the rows that were found.
    """
    ours, theirs = (spatial(matrix)[3:] for matrix in _paired(found, truth))
    return _relative(_best_rotation(ours, theirs) @ ours, theirs)


def commutativity_delta(found: ArrayLike, truth: ArrayLike, aligned: bool = True) -> float:
    """The published measure, from the norms of the brackets of all pairs of motors.

    With two motors it is the difference of the two norms. With more it is the angle between the
    two vectors of norms, scaled to at most 1, which ignores a common factor in the turn gains.
    """
    found, truth = _paired(found, truth)
    ours, theirs = map(_bracket_norms, (align(found, truth) if aligned else found, truth))
    if len(ours) < 2:
        return float(np.abs(ours - theirs).sum())
    ours, theirs = (norms / (np.linalg.norm(norms) or 1) for norms in (ours, theirs))
    return float(4 / np.pi * np.arctan2(*np.linalg.norm([ours - theirs, ours + theirs], axis=1)))


def fold_alike(a: ArrayLike, b: ArrayLike) -> bool:
    """Whether the two differ by an automorphism only, so that no chain can tell them apart."""
    a, b = map(_balanced, _paired(a, b))
    # Both ways round, since an alignment may shrink a translation to nothing.
    pairs = (a, b), (b, a)
    return all(error(*pair) <= 1e-6 for error in (turn_error, aligned_error) for pair in pairs)


def alike_classes(matrices: Sequence[Array]) -> list[int]:
    """For each matrix, the index of the first that folds like it."""
    # No automorphism changes these two forms, except by the second's sign and scale. That rules
    # out most pairs without an alignment.
    lifted = np.array([spatial(_balanced(matrix)) for matrix in matrices])
    travel, turns = lifted[:, :3], lifted[:, 3:]
    grams, pitches = turns.swapaxes(1, 2) @ turns, travel.swapaxes(1, 2) @ turns
    pitches = (pitches + pitches.swapaxes(1, 2)).reshape(len(lifted), -1)
    products, slack = pitches @ pitches.T, 1e-4 * grams.max()
    sizes = np.sqrt(products.diagonal())
    classes: list[int] = []
    for index, matrix in enumerate(matrices):
        possible = np.abs(grams - grams[index]).max(axis=(1, 2)) <= slack
        possible &= sizes * sizes[index] - np.abs(products[index]) <= slack * grams.max()
        possible &= np.minimum(sizes, sizes[index]) >= 1e-8 * (
            np.maximum(sizes, sizes[index]) - slack
        )
        firsts = (k for k in dict.fromkeys(classes) if possible[k])
        classes.append(next((k for k in firsts if fold_alike(matrices[k], matrix)), index))
    return classes


def spatial(matrix: Array) -> Array:
    """A matrix of either group with the rows of SE(3)."""
    lifted = np.zeros((SE3.dimension, matrix.shape[1]))
    lifted[rows_of(group_of(matrix).axes)] = matrix
    return lifted


def _paired(found: ArrayLike, truth: ArrayLike) -> tuple[Array, Array]:
    a, b = np.asarray(found, float), np.asarray(truth, float)
    if a.ndim != 2 or a.shape[1:] != b.shape[1:] or not np.isfinite(np.r_[a, b]).all():
        raise InputError("only finite matrices with the same number of columns can be compared")
    return (a, b) if group_of(a) == group_of(b) else (spatial(a), spatial(b))


def _relative(found: Array, truth: Array) -> float:
    return float(np.linalg.norm(found - truth) / (np.linalg.norm(truth) or 1))


def _balanced(matrix: Array) -> Array:
    """The matrix in the length unit that makes its translations as large as its turns."""
    travel, turns = np.split(matrix, [group_of(matrix).space])
    scale = (np.linalg.norm(turns) or 1) / (np.linalg.norm(travel) or 1)
    return np.vstack([scale * travel, turns])


def _bracket_norms(matrix: Array) -> Array:
    hats = group_of(matrix).hat(matrix.T)
    return np.array([np.linalg.norm(a @ b - b @ a) for a, b in combinations(hats, 2)])


def _planar(found: Array, truth: Array, mirror: int) -> Array:
    """With translations as complex numbers, scale, rotation and origin are a linear fit."""
    travel = found[0] + 1j * mirror * found[1]
    design = np.column_stack([travel, found[2]])
    # Solving for the change from the identity leaves alone whatever the data do not fix.
    gain, origin = np.linalg.lstsq(design, truth[0] + 1j * truth[1] - travel, rcond=1e-12)[0]
    gain += 1
    change = np.diag([0.0, 0.0, mirror])
    columns = np.array([gain, 1j * mirror * gain, origin])
    change[: SE2.space] = columns.real, columns.imag
    return change


def _spatial(found: Array, truth: Array) -> list[Array]:
    """Locally best changes of frame. Only the rotation needs a search; the rest is linear."""

    def change(rotation: Array) -> Array:
        travel, turns = rotation @ found[:3], rotation @ found[3:]
        design = np.column_stack([travel.ravel(), (_CROSS @ turns).reshape(3, -1).T])
        fit = np.linalg.lstsq(design, (truth[:3] - travel).ravel(), rcond=1e-12)[0]
        matrix = np.kron(np.diag([1 + fit[0], 1]), rotation)
        matrix[:3, 3:] = np.tensordot(fit[1:], _CROSS, 1) @ rotation
        return matrix

    def misfit(turn: Array, start: Array) -> Array:
        return (change(Rotation.from_rotvec(turn).as_matrix() @ start) @ found - truth).ravel()

    def refined(start: Array) -> Array:
        turn = least_squares(misfit, np.zeros(3), method="lm", args=(start,), ftol=1e-12).x
        return change(Rotation.from_rotvec(turn).as_matrix() @ start)

    # Turns about a single axis leave the angle about that axis open, so try a ring of them.
    axis = np.linalg.svd(truth[3:])[0][:, 0]
    ring = Rotation.from_rotvec(np.outer(np.arange(12) * np.pi / 6, axis)).as_matrix()
    starts = list(ring @ _best_rotation(found[3:], truth[3:]))
    starts += [_best_rotation(sign * found[:3], truth[:3]) for sign in (1, -1)]
    starts.sort(key=lambda start: float(np.linalg.norm(misfit(np.zeros(3), start))))
    return [refined(start) for start in starts[:3]]


def _best_rotation(ours: Array, theirs: Array) -> Array:
    """The rotation that takes one set of columns nearest to another (Kabsch)."""
    left, _, right = np.linalg.svd(theirs @ ours.T)
    return left * [1, 1, np.linalg.det(left @ right)] @ right


#: The matrices of the cross product with each axis.
_CROSS = SE3.hat(np.eye(6)[3:])[:, :3, :3]

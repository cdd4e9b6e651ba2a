"""One frame and length unit to state a matrix in, out of all that fold a chain alike.

The origin is where the inputs translate least, which is midway between two equal wheels. The x axis
is the main direction of travel or, where none stands out, that of the first input that translates.
The translation rows have norm 1, and the last input that turns, turns left. Inputs that name their
own axes, as those of a Twist do, get the frame closest to what they claim instead.
"""

from collections.abc import Mapping

import numpy as np

from sm_bootstrap.bootstrap.compare import automorphism
from sm_bootstrap.common import Array
from sm_bootstrap.groups import Group

#: A direction stands out if it has this many times the mean square travel of the next.
_STANDS_OUT = 3.0
#: An input counts as translating or turning from this share of the one that does so most.
_NOTABLE = 0.4
#: The share of a direction that has to be new for it to become an axis.
_NEW = 0.05


def claimed(group: Group, inputs: tuple[str, ...], axes: Mapping[str, str]) -> Array | None:
    """The matrix that the inputs claim to be, if they all name an axis and one of them travels."""
    matrix = np.array([[float(axes.get(name) == axis) for name in inputs] for axis in group.axes])
    return matrix if matrix.any(axis=0).all() and matrix[: group.space].any() else None


def stated(
    group: Group, matrix: Array, moments: tuple[Array, Array, int], claim: Array | None = None
) -> Array:
    """The matrix in the convention.

    ``moments`` are the mean, the second moment and the number of the steps that were driven.
    """
    if claim is not None:
        return automorphism(matrix, claim) @ matrix
    return _conventional(group, matrix, *moments)


def back_and_forth(mean: float, mean_square: float, steps: int) -> bool:
    """Whether steps along an axis cancel so nearly that they leave the front to chance."""
    return bool(abs(mean) < np.sqrt(mean_square) * np.clip(3 / np.sqrt(steps), 0.25, 0.5))


def positive_end(gains: Array) -> float:
    """The end of an axis, 1 or -1, that all inputs drive to together, or else the first does.

    ``gains`` is the travel along it, where the translation rows have norm 1.
    """
    return float(np.sign(gains.sum() if abs(gains.sum()) > 0.2 else _notable(gains[None])[0, 0]))


def origin_part(group: Group, matrix: Array) -> Array:
    """The part of the translation rows that another origin would remove."""
    return _part_along(frame_changes(group, matrix)[: group.space], matrix, 1e-2)


def frame_free(group: Group, matrix: Array, covariance: Array) -> Array:
    """The covariance of what is left after the best alignment with the truth."""
    changes = list(frame_changes(group, matrix))
    space, rows = group.space, np.eye(group.dimension)
    if matrix[space:].any():
        changes.append(rows[:, :space] @ matrix[:space])
    else:  # Without turning, any linear map of the plane or of space folds alike.
        changes += [np.outer(to, row) for to in rows[:space] for row in matrix[:space]]
    free = np.eye(matrix.size) - _part_along(np.array(changes), np.eye(matrix.size), 1e-9)
    return free @ covariance @ free.T


def frame_changes(group: Group, matrix: Array) -> Array:
    """How the matrix changes as the frame moves along each axis."""
    return np.array([group.bracket(axis, matrix.T).T for axis in np.eye(group.dimension)])


def _part_along(directions: Array, values: Array, cutoff: float) -> Array:
    basis = directions.reshape(len(directions), -1).T
    part = basis @ np.linalg.pinv(basis, cutoff) @ values.reshape(len(basis), -1)
    return part.reshape(values.shape)


def _conventional(group: Group, matrix: Array, mean: Array, moment: Array, steps: int) -> Array:
    space = group.space
    matrix = matrix - origin_part(group, matrix)
    travel, turn = matrix[:space], matrix[space:]
    size = np.linalg.norm(travel)
    travel = travel / size if size > 1e-9 * np.linalg.norm(turn) else 0 * travel

    ahead = _ahead(travel, mean, moment, steps)
    others = [*_notable(travel).T, *((*travel.T, *_notable(turn).T) if space == 3 else ())]
    frame = _frame([*ahead, *others, *np.eye(space)])
    if space == 3:
        # Turns are axial vectors: a mirrored frame is a rotated one with a negative length unit.
        return np.vstack([frame @ travel, np.linalg.det(frame) * frame @ turn])
    hand = np.sign(_notable(turn)[0, -1]) if turn.any() else np.linalg.det(frame)
    frame[1] *= np.linalg.det(frame) * hand
    return np.vstack([frame @ travel, hand * turn])


def _ahead(travel: Array, mean: Array, moment: Array, steps: int) -> list[Array]:
    """The main direction of travel, if one stands out."""
    power, directions = np.linalg.eigh(travel @ moment @ travel.T)
    if not power[-1] > _STANDS_OUT * abs(power[-2]):
        return []
    ahead = directions[:, -1]
    # Forward is where the robot mostly went or, if it babbled, where positive inputs take it.
    net, gains = ahead @ travel @ mean, ahead @ travel
    babbled = back_and_forth(net, power[-1], steps)
    return [ahead * (positive_end(gains) if babbled else np.sign(net))]


def _notable(rows: Array) -> Array:
    size = np.linalg.norm(rows, axis=0)
    return rows[:, size > _NOTABLE * size.max()]


def _frame(directions: list[Array]) -> Array:
    """Orthonormal rows, from each direction in turn that adds something new."""
    rows = np.empty((0, len(directions[0])))
    for direction in directions:
        new = direction - rows.T @ (rows @ direction)
        if np.linalg.norm(new) > _NEW * np.linalg.norm(direction):
            rows = np.vstack([rows, new / np.linalg.norm(new)])
    return rows

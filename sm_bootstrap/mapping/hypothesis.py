"""A guess at how a robot moves, and the distance that it implies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import SE2, SE3, Group


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """``pose' = pose * exp(matrix @ control)`` on a group."""

    group: Group
    #: One row per axis of the group and one column per motor.
    matrix: Array
    #: Further columns for the directions that no motor drives. They only set distances. Without
    #: them, those directions count like an average motor.
    completion: Array | None = None
    name: str = ""
    #: The inputs that the columns stand for; without names they go in the log's order.
    inputs: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        rows = self.group.dimension
        if self.matrix.ndim != 2 or len(self.matrix) != rows or not self.matrix.size:
            axes = " ".join(self.group.axes)
            raise InputError(f"a matrix on {self.group.name} needs {rows} rows ({axes})")
        if not np.isfinite(self.matrix).all():
            raise InputError("a matrix must be finite")

    @property
    def controls(self) -> int:
        return self.matrix.shape[1]

    @cached_property
    def basis(self) -> Array:
        """The motors' columns, and after them enough others to span the algebra."""
        given = self.matrix
        if self.completion is not None:
            given = np.hstack([given, self.completion])
        left, gains, _ = np.linalg.svd(given)
        gains = gains[gains > 1e-12 * gains[0]]
        typical = np.sqrt(np.mean(gains**2)) if len(gains) else 1.0
        return np.hstack([given, typical * left[:, len(gains) :]])

    @cached_property
    def inverse(self) -> Array:
        """From a twist to the least control that gives it, padded like ``basis``."""
        return np.ascontiguousarray(np.linalg.pinv(self.basis))

    @cached_property
    def speed(self) -> float:
        """The farthest that a padded control of norm one moves the body."""
        return float(np.linalg.norm(self.basis[: self.group.space], 2))


def group_of(matrix: Array) -> Group:
    """SE(2) or SE(3), by the number of rows."""
    for group in (SE2, SE3):
        if len(matrix) == group.dimension:
            return group
    raise InputError(f"a matrix needs 3 rows (SE2) or 6 rows (SE3), not {len(matrix)}")

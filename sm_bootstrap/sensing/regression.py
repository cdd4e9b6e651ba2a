"""Error bars for fits to a drive, whose errors stay alike for seconds at a time."""

from dataclasses import dataclass, replace

import numpy as np

from sm_bootstrap.common import Array

_BLOCKS = 12


@dataclass(frozen=True, eq=False)
class Flow:
    """Body motion per unit of input, as measured from one sensor's successive samples."""

    #: Rows ``vx vy wz`` in the sensor's frame. Zero for input combinations that never occurred.
    matrix: Array
    #: The covariance of ``matrix.ravel()``.
    covariance: Array
    #: The inputs between the samples that were compared, ``(comparisons, inputs)``.
    moves: Array
    #: The length at which a turn and a shift look equally large.
    depth: float = 1.0
    lag: float = 0.0

    def less_sure(self, travel: float = 0.0, turn: float = 0.0) -> "Flow":
        """With relative errors added that the scatter of the data cannot show."""
        entries = self.matrix.size
        columns = np.tile(np.square(self.matrix[:2]).sum(axis=0), 3)
        loose = np.diag(travel**2 / 2 * columns * (np.arange(entries) < 2 * entries // 3))
        scaled = (self.matrix * [[0], [0], [turn]]).ravel()
        return replace(self, covariance=self.covariance + loose + np.outer(scaled, scaled))


def input_basis(moves: Array) -> Array:
    """A matrix such that ``moves @ basis.T`` is white, with a row per combination that occurred."""
    units = np.sqrt(np.mean(moves**2, axis=0))
    weights = np.divide(1, units, out=np.zeros(len(units)), where=units > 1e-12 * units.max())
    _, sizes, directions = np.linalg.svd(moves * weights, full_matrices=False)
    live = sizes > 1e-4 * sizes.max()
    return np.sqrt(len(moves)) * directions[live] / sizes[live, None] * weights


def typical_moves(moves: Array) -> Array:
    """The inverse of ``input_basis``: for each of its rows, a column of inputs as driven."""
    return moves.T @ moves @ input_basis(moves).T / len(moves)


def block_covariance(inverse: Array, gradients: Array) -> Array:
    """The sandwich covariance, from the inverse Hessian and each comparison's gradient in turn."""
    blocks = np.array([part.sum(axis=0) for part in np.array_split(gradients, _BLOCKS)])
    return inverse @ blocks.T @ blocks @ inverse * _BLOCKS / (_BLOCKS - 1)

"""The matrix and lag whose dead reckoning best fits a set of scan matches.

The model is that of Censi, Franchi, Marchionni and Oriolo, "Simultaneous calibration of odometry
and sensor parameters for mobile robots" (2013), for any drive: the matrix is fitted in the frame
of the scanner, so the scanner's pose needs no parameters of its own.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize

from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.sensing.clouds import Matches
from sm_bootstrap.sensing.regression import Flow, block_covariance, input_basis, typical_moves
from sm_bootstrap.sensing.timeline import Timeline

#: Degrees of freedom of the Student-t errors: wrong matches and spinning wheels are common.
_TAILS = 4.0
#: The true curvature of that likelihood, as a share of the reweighted Hessian.
_CURVATURE = 0.7
#: The lags tried at first. Feedback may also be stamped later than the scan that shows it.
_LAGS = np.arange(-6, 21) * 0.05
_LAG_STEP = 0.02


def rough_fit(matches: Matches, timeline: Timeline, depth: float, timed: bool) -> Flow:
    """A start, from matches of which many may be wrong: robust linear fits at each lag."""
    twists, units = SE2.log(matches.poses), np.array([1 / depth, 1 / depth, 1])
    # Errors count alike in every direction that the scans hold.
    lengths = np.linalg.norm(matches.whitening / units, axis=2, keepdims=True)
    held = matches.whitening / (lengths + 0.1 * lengths.max(axis=1, keepdims=True) + 1e-300)
    seen = np.einsum("pij,pj->pi", held, twists)
    size = np.median(np.linalg.norm(seen, axis=1)) + 1e-9
    basis = input_basis(timeline.sums(matches.pairs, 0.0))

    def fit(lag: float) -> tuple[float, Flow]:
        moves = timeline.sums(matches.pairs, lag)
        design = (held[..., None] * (moves @ basis.T)[:, None, None]).reshape(len(moves), 3, -1)
        squares = np.square(seen).sum(axis=1)
        for scale in size * np.geomspace(3, 0.1, 8):
            solution, _ = _solve(design, seen, 1 / (scale**2 + squares))
            squares = np.square(seen - design @ solution).sum(axis=1)
        matrix = solution.reshape(3, -1) @ basis
        cost = np.log(squares + (0.1 * size) ** 2).sum() + abs(lag)
        return cost, Flow(matrix, np.zeros((matrix.size,) * 2), moves, depth, lag)

    return min(map(fit, _LAGS if timed else [0.0]), key=lambda fitted: fitted[0])[1]


def fine_fit(matches: Matches, timeline: Timeline, start: Flow, timed: bool) -> Flow:
    """Maximum likelihood from a start, by Gauss-Newton. The lag is free only if ``timed``."""
    pairs, lag = matches.pairs, start.lag
    moves = timeline.sums(pairs, lag)
    basis = input_basis(moves)
    to_matrix = np.kron(np.eye(3), basis.T)
    matrix = start.matrix @ typical_moves(moves) @ basis
    nudges = 1e-6 * np.vstack([np.zeros(matrix.size), to_matrix.T]).reshape(-1, *matrix.shape)

    for step in range(6):
        errors, *nudged = map(matches.errors, timeline.motions(pairs, matrix + nudges, lag))
        slopes = [(errors - other) / 1e-6 for other in nudged]
        if timed:
            early, late = (
                matches.errors(timeline.motions(pairs, matrix[None], lag + change)[0])
                for change in (-_LAG_STEP, _LAG_STEP)
            )
            slopes.append((early - late) / (2 * _LAG_STEP))
        if step in (0, 3):
            whitening = _noise_model(matches, errors, start.depth)
        design, white = whitening @ np.stack(slopes, -1), np.einsum("pij,pj->pi", whitening, errors)
        weights = (_TAILS + 3) / (_TAILS + np.square(white).sum(axis=1))
        change, inverse = _solve(design, white, weights)
        matrix = matrix + (to_matrix @ change[: 3 * len(basis)]).reshape(matrix.shape)
        lag += float(np.clip(change[-1], -0.1, 0.1)) if timed else 0.0

    # The likelihood's own covariance misses errors that persist, and the sandwich misses those of
    # a motion that was made only once. Each direction gets the larger of the two.
    gradients = np.einsum("p,pik,pi->pk", weights, design, white)
    modelled = _overlap(pairs) * inverse
    ratios, directions = eigh(block_covariance(inverse, gradients) / _CURVATURE**2, modelled)
    directions = modelled @ directions
    covariance = directions * ratios.clip(1) @ directions.T
    covariance = to_matrix @ covariance[: 3 * len(basis), : 3 * len(basis)] @ to_matrix.T
    return Flow(matrix, covariance, timeline.sums(pairs, lag), start.depth, lag)


def _overlap(pairs: Array) -> float:
    """How many pairs share each step that they cover, and so its error."""
    fresh = pairs[:, 1] - np.maximum(pairs[:, 0], np.r_[0, pairs[:-1, 1]])
    return float(np.diff(pairs).sum() / fresh.clip(0).sum())


def _solve(design: Array, targets: Array, weights: Array) -> tuple[Array, Array]:
    """Weighted least squares over ``(pairs, 3)`` targets, and the inverse of its Hessian."""
    weighted = (design * weights[:, None, None]).reshape(targets.size, -1)
    hessian = weighted.T @ design.reshape(targets.size, -1)
    inverse = np.linalg.inv(hessian + (1e-9 * np.trace(hessian) + 1e-9) * np.eye(len(hessian)))
    return inverse @ (weighted.T @ targets.ravel()), inverse


def _noise_model(matches: Matches, errors: Array, depth: float) -> Array:
    """Whitening for the errors of matcher and wheels together, with their sizes fitted.

    The wheels err in position, in heading, and in heading in proportion to the turn.
    """
    own = matches.whitening
    white = np.einsum("pij,pj->pi", own, errors)
    held = own.any(axis=2)
    turns = np.arctan2(matches.poses[:, 3], matches.poses[:, 2])
    shift, heading = (own[..., k] @ own[..., k].swapaxes(1, 2) for k in (slice(2), slice(2, 3)))
    parts = np.array(
        [
            held[..., None] * np.eye(3),
            shift * depth**2,
            heading,
            heading * turns[:, None, None] ** 2,
        ]
    )
    unheld = ~held[..., None] * np.eye(3)

    def cost(logs: Array) -> tuple[float, Array]:
        covariance = np.tensordot(np.exp(logs), parts, 1) + unheld
        precision = np.linalg.inv(covariance)
        scaled = np.einsum("pij,pj->pi", precision, white)
        squares, shape = np.sum(scaled * white, axis=1), _TAILS + held.sum(axis=1)
        value = np.linalg.slogdet(covariance)[1] + shape * np.log1p(squares / _TAILS)
        outer = (shape / (_TAILS + squares))[:, None, None] * scaled[..., None] * scaled[:, None]
        return value.mean(), np.exp(logs) * np.tensordot(parts, precision - outer, 3) / len(white)

    spread = np.log(np.median(errors[:, 2] ** 2) + 1e-10)
    bounds = [(-3, 8), *[(-25, 0)] * 3]
    start = [0, spread, spread, spread + 1]
    logs = minimize(cost, start, jac=True, bounds=bounds, options={"maxiter": 15, "ftol": 1e-4}).x
    return np.linalg.solve(np.linalg.cholesky(np.tensordot(np.exp(logs), parts, 1) + unheld), own)

"""The matrix and lag whose dead reckoning best fits a set of scan matches.

The model is that of Censi, Franchi, Marchionni and Oriolo, "Simultaneous calibration of odometry
and sensor parameters for mobile robots" (2013), for any drive: the matrix is fitted in the frame
of the scanner, so the scanner's pose needs no parameters of its own.
"""

import numpy as np
from scipy.linalg import eigh

from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.sensing.clouds import Matches
from sm_bootstrap.sensing.noise import CURVATURE, Noise
from sm_bootstrap.sensing.regression import Flow, block_covariance, input_basis, typical_moves
from sm_bootstrap.sensing.timeline import Timeline

#: The lags tried at first. Feedback may also be stamped later than the scan that shows it.
_LAGS = np.arange(-6, 21) * 0.05
#: In seconds. Beyond it, a straight line no longer describes what a wrong stamp does.
_MOST_JITTER = 0.15
_LEAST_SEEN = 0.005


def rough_fit(matches: Matches, timeline: Timeline, depth: float) -> Flow:
    """A start, from matches of which many may be wrong: robust linear fits at each lag."""
    twists = SE2.log(matches.poses)
    held = _held(matches, depth)
    seen = np.einsum("pij,pj->pi", held, twists)
    size = np.median(np.linalg.norm(seen, axis=1)) + 1e-9
    basis = input_basis(timeline.sums(matches.pairs, 0.0))

    def fit(lag: float) -> tuple[float, Flow]:
        moves = timeline.sums(matches.pairs, lag)
        design = (held[..., None] * (moves @ basis.T)[:, None, None]).reshape(len(moves), 3, -1)
        squares = np.square(seen).sum(axis=1)
        for scale in size * np.geomspace(3, 0.1, 8):
            roots = 1 / np.sqrt(scale**2 + squares)[:, None]
            rows = (design * roots[..., None]).reshape(seen.size, -1)
            solution = np.linalg.lstsq(rows, (seen * roots).ravel(), 1e-4)[0]
            squares = np.square(seen - design @ solution).sum(axis=1)
        matrix = solution.reshape(3, -1) @ basis
        cost = np.log(squares + (0.1 * size) ** 2).sum() + abs(lag)
        return cost, Flow(matrix, np.zeros((matrix.size,) * 2), moves, depth, lag)

    return min(map(fit, _LAGS if timeline.may_lag else [0.0]), key=lambda fitted: fitted[0])[1]


def fine_fit(matches: Matches, timeline: Timeline, start: Flow, steps: int) -> Flow:
    """Maximum likelihood from a start, by Gauss-Newton.

    Besides the lag that all share, each scan may have been taken a little off its stamp. Such an
    error cancels between one pair and the next, so it must not be mistaken for slip.
    """
    pairs, lag = matches.pairs, start.lag
    moves = timeline.sums(pairs, lag)
    basis = input_basis(moves)
    to_matrix, size = np.kron(np.eye(3), basis.T), 3 * len(basis)
    matrix = start.matrix @ typical_moves(moves) @ basis
    nudges = 1e-6 * np.vstack([np.zeros(matrix.size), to_matrix.T]).reshape(-1, *matrix.shape)
    noise, jitter = None, min(timeline.period / 3, 0.05) * timeline.dense

    for _ in range(steps):
        predicted = timeline.motions(pairs, matrix + nudges, lag)
        errors, *nudged = map(matches.errors, predicted)
        rates = timeline.rates(pairs, lag) @ matrix.T * timeline.may_lag
        by_time = _time_slopes(predicted[0], rates)
        slopes = np.stack([*((errors - other) / 1e-6 for other in nudged), -by_time.sum(2)], -1)
        if noise is None:
            noise = Noise.fitted(matches, errors, start.depth)
            weights = noise.weights(errors)

        design, stamps = noise.whitening @ slopes, jitter * noise.whitening @ by_time
        white = np.einsum("pij,pj->pi", noise.whitening, errors)
        change, inverse, offsets, doubts = _solve_with_stamps(pairs, design, stamps, white, weights)
        matrix = matrix + (to_matrix @ change[:size]).reshape(matrix.shape)
        lag += float(np.clip(change[size], -0.1, 0.1))

        # Expectation and maximisation for the sizes of the errors.
        errors = errors - slopes @ change - jitter * np.einsum("pik,pk->pi", by_time, offsets)
        unsure = jitter**2 * by_time @ doubts @ by_time.swapaxes(1, 2)
        white = np.einsum("pij,pj->pi", noise.whitening, errors)
        gradients = np.einsum("p,pik,pi->pk", weights, design, white)
        noise = Noise.fitted(matches, errors, start.depth, unsure, noise)
        weights = noise.weights(errors, unsure)
        measured = np.sum(1 - doubts[:, [0, 1], [0, 1]])
        jitter = min(jitter * np.sqrt(np.sum(offsets**2) / max(measured, 1e-9)), _MOST_JITTER)

    # The likelihood's own covariance misses errors that persist, and the sandwich misses those of
    # a motion that was made only once. Each direction gets the larger of the two.
    modelled = _overlap(pairs) * inverse[:size, :size]
    scattered = block_covariance(inverse, gradients)[:size, :size] / CURVATURE**2
    ratios, directions = eigh(scattered, modelled)
    directions = modelled @ directions
    blind = _blind_directions(matches, slopes[..., :size], start.depth)
    spread = to_matrix @ np.hstack([directions * np.sqrt(ratios.clip(1)), blind])
    covariance = spread @ spread.T
    return Flow(matrix, covariance, timeline.sums(pairs, lag), start.depth, lag)


def _held(matches: Matches, depth: float) -> Array:
    """A whitening under which errors count about alike in every direction that the scans hold."""
    lengths = np.linalg.norm(matches.whitening * [depth, depth, 1], axis=2, keepdims=True)
    return matches.whitening / (lengths + 0.1 * lengths.max(axis=1, keepdims=True) + 1e-300)


def _blind_directions(matches: Matches, slopes: Array, depth: float) -> Array:
    """Changes of the parameters that the scans all but miss, each as large as the view itself.

    Along a bare corridor the matcher returns its guess. The slightest error in the direction of
    the walls then makes that guess look confirmed.
    """
    parts = _held(matches, depth) @ slopes, slopes / np.array([[depth], [depth], [1]])
    seen, moved = (np.einsum("pia,pib->ab", part, part) / len(part) for part in parts)
    shares, directions = eigh(seen, moved + 1e-12 * np.eye(len(moved)))
    return directions[:, shares < _LEAST_SEEN]


def _time_slopes(poses: Array, rates: Array) -> Array:
    """How each relative pose changes if its first or second scan is later: ``(pairs, 3, 2)``."""
    x, y, cos, sin = poses.T
    (ax, ay, a_turn), (bx, by, b_turn) = rates.transpose(1, 2, 0)
    first = [y * a_turn - ax, -x * a_turn - ay, -a_turn]
    second = [cos * bx - sin * by, sin * bx + cos * by, b_turn]
    return np.transpose([first, second])


def _solve_with_stamps(
    pairs: Array, design: Array, stamps: Array, targets: Array, weights: Array
) -> tuple[Array, Array, Array, Array]:
    """Least squares with one more unknown per scan, of unit prior variance, which pairs share.

    Returns the solution and its covariance, and for each pair its two unknowns and theirs.
    """
    size = design.shape[2]
    places = size + np.unique(pairs, return_inverse=True)[1].reshape(-1, 2)
    columns = np.hstack([np.tile(np.arange(size), (len(pairs), 1)), places])
    both = np.concatenate([design, stamps], axis=2)
    weighted = (both * weights[:, None, None]).swapaxes(1, 2)
    hessian, gradient = np.eye(places.max() + 1), np.zeros(places.max() + 1)
    hessian[:size, :size] *= 1e-6
    np.add.at(hessian, (columns[..., None], columns[:, None]), weighted @ both)
    np.add.at(gradient, columns, (weighted @ targets[..., None])[..., 0])
    inverse = np.linalg.inv(hessian)
    solution = inverse @ gradient
    doubts = inverse[places[..., None], places[:, None]]
    return solution[:size], inverse[:size, :size], solution[places], doubts


def _overlap(pairs: Array) -> float:
    """How many pairs share each step that they cover, and so its error."""
    fresh = pairs[:, 1] - np.maximum(pairs[:, 0], np.r_[0, pairs[:-1, 1]])
    return float(np.diff(pairs).sum() / fresh.clip(0).sum())

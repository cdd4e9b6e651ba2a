"""Positions from distances. ``links`` is ``(count, 2)`` and ``lengths`` has one entry for each."""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import eigsh

from sm_bootstrap.common import Array
from sm_bootstrap.sensing.rows import thinned

#: How hard unfolding pulls, against the mean squared relative error of the squared lengths.
_PULL = 0.2


def classical_scaling(distances: Array, dimensions: int) -> Array:
    """The points whose inner products best fit a full matrix of distances."""
    squares = np.square(distances)
    products = squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares - squares.mean()
    values, vectors = np.linalg.eigh(products / 2)
    points = (vectors * np.sqrt(values.clip(0)))[:, ::-1][:, :dimensions]
    return np.pad(points, ((0, 0), (0, dimensions - points.shape[1])))


def metric_scaling(start: Array, links: Array, lengths: Array) -> Array:
    """The points near ``start`` with the least stress, the summed squared error of the lengths."""
    differences = _differences(links, len(start))

    def stress(flat: Array) -> tuple[float, Array]:
        spans = differences @ flat.reshape(start.shape)
        found = np.linalg.norm(spans, axis=1) + 1e-12
        errors = found - lengths
        return errors @ errors / 2, (differences.T @ (spans * (errors / found)[:, None])).ravel()

    best = minimize(stress, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 60})
    return best.x.reshape(start.shape)


def _smooth_modes(links: Array, lengths: Array, points: int, count: int) -> Array:
    """The slowest eigenvectors of a connected graph's Laplacian, without the constant one."""
    differences = _differences(links, points)
    stiffness = np.median(lengths) / lengths.clip(np.median(lengths) / 2)
    laplacian = (differences.T @ differences.multiply(stiffness[:, None] ** 2)).tocsc()
    start = np.random.default_rng(0).normal(size=points)
    values, vectors = eigsh(laplacian, min(count + 1, points - 1), sigma=-1e-6, v0=start)
    return vectors[:, np.argsort(values)[1:]]


def unfold(links: Array, lengths: Array, points: int) -> Array:
    """Fast maximum variance unfolding (Weinberger, Sha, Zhu and Saul, 2007), widest axis first.

    The points are sums of the graph's smooth modes. Their Gram matrix is optimised through its
    factor, and the logarithm of the variance makes the balance with the links free of units.
    """
    modes = _smooth_modes(links, lengths, points, 12)
    spans = _differences(links, points) @ modes
    # Coefficients are in units that stretch the links alike, or the search would crawl.
    units = 1 / np.sqrt(np.mean(spans**2, axis=0))
    spans, targets = spans * units, lengths**2 / np.mean(lengths**2)
    # From a crumpled start, a long line would take thousands of steps to straighten.
    start = modes.T @ _along_paths(links, np.sqrt(targets), points) / units[:, None]

    def cost(flat: Array) -> tuple[float, Array]:
        factor = flat.reshape(start.shape)
        vectors, weighted = spans @ factor, units[:, None] ** 2 * factor
        errors, variance = np.square(vectors).sum(axis=1) - targets, np.sum(weighted * factor)
        gradient = 4 * spans.T @ (vectors * errors[:, None]) / len(errors)
        gradient -= 2 * _PULL * weighted / variance
        return np.mean(errors**2) - _PULL * np.log(variance), gradient.ravel()

    best = minimize(cost, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 100})
    return principal_axes(modes * units @ best.x.reshape(start.shape)) * np.sqrt(
        np.mean(lengths**2)
    )


def principal_axes(points: Array) -> Array:
    """The points centred and turned so that their variance falls from each axis to the next."""
    centred = points - points.mean(axis=0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]


def _along_paths(links: Array, lengths: Array, points: int) -> Array:
    """Points in space, placed by their shortest paths to a few landmarks."""
    landmarks = thinned(np.arange(points), 100)
    graph = csr_matrix((lengths, tuple(links.T)), (points, points))
    paths = dijkstra(graph, directed=False, indices=landmarks)
    frame = classical_scaling(paths[:, landmarks], 3)
    return -np.square(paths).T @ np.linalg.pinv(frame, 1e-4).T / 2


def _differences(links: Array, points: int) -> csr_matrix:
    """The matrix that takes points to the vectors along the links."""
    signs = np.tile([1.0, -1.0], len(links))
    return csr_matrix((signs, links.ravel(), 2 * np.arange(len(links) + 1)), (len(links), points))

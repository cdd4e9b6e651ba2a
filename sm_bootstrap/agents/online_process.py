"""Gaussian-process regression that takes one example at a time, and lets old ones fade."""

import warnings

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.spatial.distance import cdist

from sm_bootstrap.common import Array

#: The most examples that the length scales are fitted to, and the most that are kept.
_FITTED, _KEPT = 150, 2000


class OnlineProcess:
    """A squared-exponential kernel. The last inputs have the length scales ``given``.

    The other length scales and the noise maximise the marginal likelihood of the first examples.
    """

    def __init__(self, inputs: Array, outputs: Array, given: Array) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.gaussian_process import GaussianProcessRegressor
        from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

        free = inputs[-_FITTED:, : -len(given)]
        spreads = free.std(axis=0) + 1e-12
        # From long length scales, the search can end at a fit that is all noise.
        kernel = ConstantKernel() * RBF(np.ones(len(spreads))) + WhiteKernel(0.1, (1e-6, 1))
        with warnings.catch_warnings():
            # An input that does not matter runs into the bound of its length scale.
            warnings.simplefilter("ignore", ConvergenceWarning)
            regressor = GaussianProcessRegressor(kernel, normalize_y=True)
            fitted = regressor.fit(free / spreads, outputs[-_FITTED:]).kernel_
        self._noise = fitted.k2.noise_level / fitted.k1.k1.constant_value + 1e-9
        self._mean = outputs.mean(axis=0)
        self._inputs, self._outputs = inputs, outputs - self._mean
        self.rescale(np.r_[fitted.k1.k2.length_scale * spreads, given])

    def rescale(self, lengths: Array) -> None:
        """Weigh the same examples by other length scales."""
        self.lengths = lengths
        noise = self._noise * np.eye(len(self._inputs))
        self._root = cholesky(self._kernel(self._inputs) + noise, lower=True)
        self._weights: Array | None = None

    def add(self, point: Array, output: Array) -> None:
        row = solve_triangular(
            self._root, self._kernel(point[None])[0], lower=True, check_finite=False
        )
        self._root = np.pad(self._root, (0, 1))
        self._root[-1] = np.r_[row, np.sqrt(max(1 + self._noise - row @ row, self._noise))]
        self._inputs = np.vstack([self._inputs, point])
        self._outputs = np.vstack([self._outputs, output - self._mean])
        self._weights = None
        if len(self._inputs) > _KEPT:
            self._inputs, self._outputs = self._inputs[_KEPT // 4 :], self._outputs[_KEPT // 4 :]
            self.rescale(self.lengths)

    def __call__(self, point: Array) -> Array:
        if self._weights is None:
            self._weights = cho_solve((self._root, True), self._outputs, check_finite=False)
        return self._mean + self._kernel(point[None])[0] @ self._weights

    def _kernel(self, points: Array) -> Array:
        return np.exp(-cdist(points / self.lengths, self._inputs / self.lengths, "sqeuclidean") / 2)

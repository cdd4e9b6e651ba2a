"""The errors of scan matcher and wheels together, with their sizes fitted to a drive."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from sm_bootstrap.common import Array
from sm_bootstrap.sensing.clouds import Matches

#: Degrees of freedom of the Student-t errors: wrong matches and spinning wheels are common.
_TAILS = 4.0
#: The true curvature of that likelihood, as a share of the reweighted Hessian.
CURVATURE = 0.7


@dataclass(frozen=True, eq=False)
class Noise:
    #: As in ``Matches``, but for all errors together.
    whitening: Array
    #: The logarithms of four variances: the matcher's, as a multiple of what it claims, and the
    #: wheels' in position, in heading, and in heading per unit of turn.
    sizes: Array

    @classmethod
    def fitted(
        cls,
        matches: Matches,
        errors: Array,
        depth: float,
        unsure: Array | None = None,
        earlier: "Noise | None" = None,
    ) -> "Noise":
        """The most likely noise for errors that are themselves known only up to ``unsure``."""
        own = matches.whitening
        held = np.count_nonzero(own, axis=2) > 0
        moments = _moments(own, errors, unsure)
        turns = np.arctan2(matches.poses[:, 3], matches.poses[:, 2])[:, None, None]
        shift, heading = (own[..., k] @ own[..., k].swapaxes(1, 2) for k in (slice(2), slice(2, 3)))
        matcher, unheld = (mask[..., None] * np.eye(3) for mask in (held, ~held))
        parts = np.array([matcher, shift * depth**2, heading, heading * turns**2])
        shape = _TAILS + held.sum(axis=1)

        def covariance(sizes: Array) -> Array:
            return np.tensordot(np.exp(sizes), parts, 1) + unheld

        def cost(sizes: Array) -> tuple[float, Array]:
            precision = np.linalg.inv(covariance(sizes))
            squares = np.sum(precision * moments, axis=(1, 2))
            values = shape * np.log1p(squares / _TAILS) - np.linalg.slogdet(precision)[1]
            pull = (shape / (_TAILS + squares))[:, None, None] * precision @ moments @ precision
            return values.mean(), np.exp(sizes) * np.tensordot(parts, precision - pull, 3) / len(
                own
            )

        spread = np.log(np.median(errors[:, 2] ** 2) + 1e-10)
        start = np.array([0, spread, spread, spread + 1]) if earlier is None else earlier.sizes
        bounds, options = (
            [(-3, 8), *[(-25, 0)] * 3],
            {"maxiter": 12 if earlier is None else 4, "ftol": 1e-4},
        )
        sizes = minimize(cost, start, jac=True, bounds=bounds, options=options).x
        if earlier is not None:  # Expectation and maximisation creeps, so go a little further.
            sizes += 0.7 * (sizes - start).clip(-0.3, 0.3)
        return cls(np.linalg.solve(np.linalg.cholesky(covariance(sizes)), own), sizes)

    def weights(self, errors: Array, unsure: Array | None = None) -> Array:
        """How much each pair counts in the next round of least squares."""
        squares = np.trace(_moments(self.whitening, errors, unsure), axis1=1, axis2=2)
        return (_TAILS + 3) / (_TAILS + squares)


def _moments(whitening: Array, errors: Array, unsure: Array | None) -> Array:
    plain = errors[..., None] * errors[:, None] + (0 if unsure is None else unsure)
    return whitening @ plain @ whitening.swapaxes(1, 2)

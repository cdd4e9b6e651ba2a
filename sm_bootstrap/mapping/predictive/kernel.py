"""The covariance between two samples of a channel, and its derivatives.

    place * P + view * P * H + time * T + noise * (same sample)

``P`` falls with distance, ``H`` with the difference in heading and ``T`` with travel between them.
``T`` lets a clock or a drifting channel explain itself, so that it does not count against revisits.
Drift between two samples widens ``P`` and ``H`` and lowers their peaks, as averaging over it would.

Each loop handles ``LANES`` samples at once. The records give the compiler fixed offsets, which is
what lets it vectorise them.
"""

from typing import Any

import numpy as np

from sm_bootstrap.common import Array, compiled

LANES = 64

#: Single precision doubles the speed. A plain literal would widen it again, hence these names.
Real = np.float32
ONE, TWO, HALF, _QUARTER, _SLOPE = (Real(value) for value in (1, 2, 1 / 2, 1 / 4, 5 / 8))

#: A channel's kernel is these seven numbers. Derivatives are with respect to their logarithms.
PLACE, VIEW, TIME, NOISE, LENGTH, ANGLE, MEMORY, PARAMETERS = range(8)
#: The derivative with respect to the logarithm of the drift follows them.
DRIFT = PARAMETERS


def lanes(kind: type, *fields: str) -> np.dtype[Any]:
    return np.dtype([(field, kind, (LANES,)) for field in fields])


#: What is known about one pair of points in each lane.
PAIR = lanes(
    Real,
    *("distance", "chord", "travel", "position_drift", "heading_drift"),  # geometry
    *("p", "h", "t", "p_slope", "h_slope", "t_slope", "p_narrow", "h_narrow"),  # kernel factors
    *("weight", "by_distance", "by_chord"),  # derivatives of the loss
)
SLOPES = np.dtype([("of", Real, (PARAMETERS + 1, LANES))])


@compiled
def _matern(r: Real) -> tuple[Real, Real]:
    """A mixture of Matern 3/2 kernels that needs no ``exp``, and minus its slope in ``r**2``."""
    t = ONE / (ONE + _QUARTER * r)
    t4 = (t * t) * (t * t)
    return t4 * (ONE + r * t), _SLOPE * t4 * t * t


@compiled
def covariance(pair: Any, kernel: Array, out: Array) -> None:
    """Fill in the factors of ``pair``, and write its covariance to ``out``."""
    place, view, time = kernel[PLACE], kernel[VIEW], kernel[TIME]
    length, angle, forgetting = kernel[LENGTH], kernel[ANGLE], ONE / kernel[MEMORY]
    for n in range(LANES):
        narrow = ONE / (length * length + pair.position_drift[n])
        value, slope = _matern(pair.distance[n] * np.sqrt(narrow))
        peak = length * length * narrow
        pair.p[n], pair.p_slope[n], pair.p_narrow[n] = peak * value, peak * slope * narrow, narrow

        narrow = ONE / (angle * angle + pair.heading_drift[n])
        root = np.sqrt(narrow)
        value, slope = _matern(pair.chord[n] * root)
        peak = angle * root
        pair.h[n], pair.h_slope[n], pair.h_narrow[n] = peak * value, peak * slope * narrow, narrow

        r = pair.travel[n] * forgetting
        value, slope = _matern(r)
        pair.t[n], pair.t_slope[n] = value, TWO * slope * r * r
    for n in range(LANES):
        out[n] = pair.p[n] * (place + view * pair.h[n]) + time * pair.t[n]


@compiled
def pull_back(pair: Any, kernel: Array, slopes: Any) -> None:
    """Carry ``pair.weight``, the loss' derivative by the covariance, on to what that rests on."""
    place, view, time = kernel[PLACE], kernel[VIEW], kernel[TIME]
    length2, angle2 = kernel[LENGTH] ** 2, kernel[ANGLE] ** 2
    for n in range(LANES):
        weight, p, h = pair.weight[n], pair.p[n], pair.h[n]
        by_p, by_h = weight * (place + view * h), weight * view * p
        # The derivatives of P and H by their squared widths, to which drift adds.
        p_width = (pair.p_slope[n] * pair.distance[n] ** 2 - p) * pair.p_narrow[n]
        h_width = (pair.h_slope[n] * pair.chord[n] ** 2 - HALF * h) * pair.h_narrow[n]
        slopes.of[PLACE, n] += weight * place * p
        slopes.of[VIEW, n] += by_h * h
        slopes.of[TIME, n] += weight * time * pair.t[n]
        slopes.of[LENGTH, n] += TWO * by_p * (p + length2 * p_width)
        slopes.of[ANGLE, n] += by_h * (h + TWO * angle2 * h_width)
        slopes.of[MEMORY, n] += weight * time * pair.t_slope[n]
        slopes.of[DRIFT, n] += (
            by_p * p_width * pair.position_drift[n] + by_h * h_width * pair.heading_drift[n]
        )
        pair.by_distance[n] -= by_p * pair.p_slope[n]
        pair.by_chord[n] -= by_h * pair.h_slope[n]

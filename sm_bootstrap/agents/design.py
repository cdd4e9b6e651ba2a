"""Choosing the legs that most shrink what a calibration still leaves open."""

import numpy as np

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array

_CANDIDATES = 64


class Design:
    """Greedy A-optimal design: a leg measures the matrix along itself."""

    def __init__(self, model: Model, legs_so_far: int, units: Array) -> None:
        """``units`` is how much of each input a control of 1 gives."""
        self.doubt = _doubt(model) * np.outer(units, units)
        self._units, self._legs = units, max(legs_so_far, 1)

    def leg(self, rng: np.random.Generator) -> Array:
        """With its busiest motor at 1. What it will show is taken off the doubt."""
        weighed = self.doubt / np.outer(self._units, self._units)
        legs = rng.normal(size=(_CANDIDATES, len(weighed))) @ (weighed + _even(weighed))
        legs = np.vstack([legs, np.diag(rng.choice([-1.0, 1.0], len(weighed)))])
        legs /= np.abs(legs).max(axis=1, keepdims=True)
        # The motors take as long as the busiest, so the others might as well go fast.
        legs = np.vstack([legs, (2 * legs).clip(-1, 1)])
        along = np.einsum("ci,ij,cj->c", legs, self.doubt, legs)
        # Wheels slip as they roll. Like legs so far left this doubt, which gives the noise of one.
        noise = np.trace(self.doubt) / len(self.doubt) * self._legs * np.abs(legs).mean(axis=1) / 2
        gains = np.square(legs @ self.doubt / self._units).sum(axis=1)
        best = np.argmax(gains / (along + noise))
        pull = self.doubt @ legs[best]
        self.doubt = self.doubt - np.outer(pull, pull) / (along + noise)[best]
        self._legs += 2
        return legs[best]


def _doubt(model: Model) -> Array:
    """The relative covariance of the matrix' columns, summed over its rows."""
    inputs, space = len(model.inputs), model.parent.space
    covariance, doubt = np.nan_to_num(model.covariance, posinf=0), np.zeros((inputs, inputs))
    for entries, has_unit in ((slice(space * inputs), True), (slice(space * inputs, None), False)):
        gains = model.matrix.ravel()[entries]
        if size := gains @ gains:
            # No driving lessens the error of the length unit.
            free = np.eye(len(gains)) - has_unit * np.outer(gains, gains) / size
            block = free @ covariance[entries, entries] @ free / size
            doubt += np.einsum("aiaj->ij", block.reshape(2 * (len(gains) // inputs, inputs)))
    doubt /= np.trace(doubt) or 1
    never = 0 if model.known is None else np.eye(inputs) - model.known.T @ model.known
    return doubt + 10 * never + 1e-3 * np.eye(inputs)


def _even(doubt: Array) -> Array:
    return np.eye(len(doubt)) * np.trace(doubt) / len(doubt) / 4

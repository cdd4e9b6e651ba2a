"""An echo-state network as the critic of an actor-critic design.

After Schmidt, Baumgartner and Pfeifer, "Actor-critic design using echo state networks in a
simulated quadruped robot" (2014). With ``u = [s; a]``, the reservoir is
``x = tanh(W_in u + W_res x')`` and the expected return is ``J = W_out [u; x]``.
"""

import numpy as np

from sm_bootstrap.common import Array

NEURONS, SPECTRAL_RADIUS, INPUT_DENSITY = 100, 0.7, 0.2


class Critic:
    """Only the readout learns, by recursive least squares. A state should hold a constant."""

    def __init__(
        self,
        states: int,
        actions: int,
        rng: np.random.Generator,
        density: float = INPUT_DENSITY,
        radius: float = SPECTRAL_RADIUS,
    ) -> None:
        shape = NEURONS, states + actions
        self.inward = rng.standard_normal(shape) * (rng.random(shape) < density)
        self.inward /= np.sqrt(density * shape[1])
        reservoir = rng.standard_normal((NEURONS, NEURONS))
        self.reservoir = reservoir * radius / np.abs(np.linalg.eigvals(reservoir)).max()
        self.readout = np.zeros(sum(shape))
        self._doubt = np.eye(sum(shape))
        self._states = states
        self._echo = np.zeros(NEURONS)

    def features(self, state: Array, actions: Array) -> Array:
        """``[u; x]`` if the next step were this, for one action or for a row of each of several."""
        drive = self.inward[:, : self._states] @ state + self._echo
        neurons = np.tanh(drive + actions @ self.inward[:, self._states :].T)
        states = np.broadcast_to(state, (*actions.shape[:-1], len(state)))
        return np.concatenate([states, actions, neurons], axis=-1)

    def value(self, state: Array, actions: Array) -> Array:
        return self.features(state, actions) @ self.readout

    def gradient(self, state: Array, action: Array) -> Array:
        """Of the value by the action."""
        acting = self.inward[:, self._states :]
        neurons = np.tanh(self.inward @ np.concatenate([state, action]) + self._echo)
        direct = self.readout[self._states : -NEURONS]
        return (self.readout[-NEURONS:] * (1 - neurons * neurons)) @ acting + direct

    def advance(self, state: Array, action: Array) -> Array:
        """Take a step. Returns its features."""
        features = self.features(state, action)
        self._echo = self.reservoir @ features[-NEURONS:]
        return features

    def learn(self, features: Array, target: float) -> None:
        """Move the value of a step towards ``target``."""
        spread = self._doubt @ features
        gain = spread / (1 + features @ spread)
        self.readout += gain * (target - features @ self.readout)
        self._doubt -= np.outer(gain, spread)

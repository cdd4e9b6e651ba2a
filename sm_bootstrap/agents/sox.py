"""Homeokinesis: the Sox controller of Der and Martius (The Playful Machine, 2011).

A controller ``y = tanh(C x + h)`` and a forward model ``x' = A y + S x + b`` learn together. The
model descends its prediction error. The controller descends the time-loop error ``|v|^2``, where
``v`` is the shift of ``x`` that would have explained that error. This favours motion that is both
predictable and sensitive, so the robot neither comes to rest nor turns chaotic.
"""

import numpy as np

from sm_bootstrap.agents.settings import number, switch
from sm_bootstrap.agents.strategy import Body, Observation, Strategy
from sm_bootstrap.common import Array

#: Each step inverts a square matrix of this many channels; wider sensors are thinned evenly.
MAX_CHANNELS = 32
#: The rule is made for channels within 1, give or take noise. Louder ones are scaled down to this.
_LOUDEST = 2.0
#: Steps before learning begins.
WARM_UP = 10
#: The most that one step may change an entry of the model, and of the controller.
MODEL_CLIP, CONTROLLER_CLIP = 0.1, 0.05


class Sox(Strategy):
    """Self-organised motion. The two learning rates may be assigned to while it runs."""

    live = ("model_rate", "controller_rate")

    def __init__(
        self,
        body: Body,
        rng: np.random.Generator,
        *,
        model_rate: float = 0.1,
        controller_rate: float = 0.1,
        sense: float = 1.0,
        cause_aware: float = 0.01,
        damping: float = 1e-5,
        creativity: float = 0.0,
        harmony: float = 0.0,
        logarithmic: bool = False,
    ) -> None:
        super().__init__(body, rng)
        self.model_rate, self.controller_rate = model_rate, controller_rate
        self.sense = number("sense", sense)
        self.cause_aware = number("cause_aware", cause_aware)
        self.damping = number("damping", damping)
        self.creativity = number("creativity", creativity)
        self.harmony = number("harmony", harmony)
        self.logarithmic = switch("logarithmic", logarithmic)

        n, m = min(body.channels, MAX_CHANNELS), body.inputs
        self._channels = np.linspace(0, body.channels, n, endpoint=False).astype(int)
        self._identity = np.eye(n, m)
        self.A, self.S, self.b = np.eye(n, m), 0.05 * np.eye(n), np.zeros(n)
        self.C, self.h = np.eye(m, n), np.zeros(m)
        self._mean_shift = np.zeros(n)
        self._x, self._y = np.zeros(n), np.zeros(m)
        self._scale = np.ones(n)
        self._steps = 0

    @property
    def model_rate(self) -> float:
        """The learning rate of the forward model, epsilon A."""
        return self._model_rate

    @model_rate.setter
    def model_rate(self, rate: float) -> None:
        self._model_rate = number("model_rate", rate)

    @property
    def controller_rate(self) -> float:
        """The learning rate of the controller, epsilon C."""
        return self._controller_rate

    @controller_rate.setter
    def controller_rate(self, rate: float) -> None:
        self._controller_rate = number("controller_rate", rate)

    def act(self, observation: Observation) -> Array:
        x = self._sensed(observation.sample)
        y = np.tanh(self.C @ (x + self.creativity * self._mean_shift) + self.h)
        if self._steps > WARM_UP and (self.model_rate or self.controller_rate):
            self.learn(self._x, x - self.A @ self._y - self.S @ self._x - self.b)
        self._x, self._y = x, y
        self._steps += 1
        return y * (self.body.step / len(y) ** 0.5)

    def learn(self, x: Array, error: Array) -> None:
        """One update, from the sensor values ``x`` and the error of the prediction made there."""
        y = np.tanh(self.C @ x + self.h)
        response = self.A * (1 - y * y)
        inverse = np.linalg.pinv(response @ self.C + self.S)
        shift = inverse @ error
        mu = shift @ inverse @ response
        saturation = 2 * self.sense * mu * (self.C @ shift) * y
        self._mean_shift += 0.1 * (shift - self._mean_shift)

        if rate := self.model_rate:
            # Crediting some of the error to the motors keeps S from explaining all that they do.
            cause = y + self.cause_aware * np.linalg.lstsq(self.A, error, rcond=None)[0]
            step = rate * error
            _add(self.A, step[:, None] * cause, MODEL_CLIP)
            _add(self.A, self.damping * (self._identity - self.A) ** 3, MODEL_CLIP)
            _add(self.S, step[:, None] * x - 10 * self.damping * self.S, MODEL_CLIP)
            _add(self.b, step - self.damping * self.b, MODEL_CLIP)
        if rate := self.controller_rate:
            if self.logarithmic:
                rate *= 0.1 / (shift @ shift + 0.001)
            bias = rate * (self.harmony * mu - saturation)
            _add(self.C, rate * mu[:, None] * shift + bias[:, None] * x, CONTROLLER_CLIP)
            _add(self.C, self.damping * (1.2 * self._identity.T - self.C) ** 3, CONTROLLER_CLIP)
            _add(self.h, bias, CONTROLLER_CLIP)

    def _sensed(self, sample: Array) -> Array:
        """The sample at the size that the rule expects. A gap keeps the last value."""
        values = sample[self._channels]
        np.maximum(
            self._scale, np.abs(values) / _LOUDEST, out=self._scale, where=np.isfinite(values)
        )
        return np.where(np.isfinite(values), values / self._scale, self._x)


def _add(weights: Array, change: Array, limit: float) -> None:
    weights += np.minimum(np.maximum(change, -limit), limit)

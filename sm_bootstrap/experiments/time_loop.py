"""Sox's learning rule against a numerical gradient of the error that it claims to descend."""

import numpy as np

from sm_bootstrap.agents.sox import Sox
from sm_bootstrap.agents.strategy import Body
from sm_bootstrap.common import Array


def gradient_error(
    rng: np.random.Generator, inputs: int = 3, channels: int = 3, sense: float = 1.0
) -> float:
    """The relative difference between one update of ``C`` and ``h`` and central differences."""
    rate = 1e-3  # small enough that nothing is clipped
    body = Body(inputs, channels, 1.0)
    sox = Sox(body, rng, model_rate=0, controller_rate=rate, damping=0, sense=sense)
    sox.S += 0.5 * np.eye(channels)
    for weights in sox.A, sox.S, sox.C, sox.h:
        weights += rng.normal(0, 0.1, weights.shape)
    x, error = rng.uniform(-0.7, 0.7, channels), rng.normal(0, 0.1, channels)

    def time_loop_error(controller: Array) -> float:
        gains, bias = controller[:, :-1], controller[:, -1]
        jacobian = sox.A @ np.diag(np.cosh(gains @ x + bias) ** -2) @ gains + sox.S
        return float(np.square(np.linalg.solve(jacobian, error)).sum())

    before = np.column_stack([sox.C, sox.h])
    nudges = 1e-5 * np.eye(before.size).reshape(-1, *before.shape)
    slopes = [(time_loop_error(before + d) - time_loop_error(before - d)) / 2e-5 for d in nudges]
    expected = -rate / 2 * np.reshape(slopes, before.shape)
    sox.learn(x, error)
    update = np.column_stack([sox.C, sox.h]) - before
    return float(np.linalg.norm(update - expected) / np.linalg.norm(expected))

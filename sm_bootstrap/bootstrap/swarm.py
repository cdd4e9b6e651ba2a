"""The published search: a particle swarm over the exponentials of so(n) or gl(n).

From Rachuy's thesis on sensorimotor maps, section 6.3.2.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm

from sm_bootstrap.bootstrap.classifier import predictive_terms, published_conflict
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array, Progress, in_parallel, silent
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import group_named
from sm_bootstrap.mapping.anchors import AnchorMap, typical_step
from sm_bootstrap.mapping.hypothesis import Hypothesis
from sm_bootstrap.mapping.published import Conflict

BOX, TOP_SPEED, INERTIA, ATTRACTION = 3.0, 0.3, 1.0, 2.0


@dataclass(frozen=True, eq=False)
class SwarmResult:
    hypothesis: Hypothesis
    #: The least conflict at the start and after each iteration.
    history: Array

    @property
    def conflict(self) -> float:
        return float(self.history[-1])


def swarm(
    chain: Chain,
    group: str = "SE2",
    algebra: str = "so",
    particles: int = 20,
    iterations: int = 50,
    *,
    conflict: str | Conflict = "nw",
    step: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> SwarmResult:
    """The matrix of least conflict among rotations (``"so"``) or invertible ones (``"gl"``)."""
    parent, motors = group_named(group), len(chain.input_names)
    if motors > parent.dimension:
        raise InputError(f"the swarm takes at most {parent.dimension} inputs on {parent.name}")
    if particles < 1 or iterations < 0:
        raise InputError("the swarm needs at least one particle, and no fewer than zero iterations")
    generators, published = _generators(algebra, parent.dimension), published_conflict(conflict)
    step = typical_step(chain) if step is None else step

    def hypothesis_at(position: Array) -> Hypothesis:
        matrix = expm(np.tensordot(position, generators, 1))
        return Hypothesis(parent, matrix[:, :motors], matrix[:, motors:])

    def conflicts(positions: Array) -> Array:
        hypotheses = [hypothesis_at(position) for position in positions]
        if published is None:
            return predictive_terms(chain, hypotheses, silent).mean(axis=1)

        def one(hypothesis: Hypothesis) -> float:
            return published(AnchorMap.from_chain(chain, hypothesis, step), chain.samples)

        return np.array(in_parallel(one, hypotheses))

    shape, rng = (particles, len(generators)), np.random.default_rng([seed, 4])
    position, history = minimise(conflicts, shape, iterations, rng, progress)
    return SwarmResult(hypothesis_at(position), history)


def minimise(
    costs: Callable[[Array], Array],
    shape: tuple[int, int],
    iterations: int,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> tuple[Array, Array]:
    """The best position that ``(particles, dimensions)`` find, and the least cost over time."""
    positions = rng.uniform(-BOX, BOX, shape)
    velocities = rng.uniform(-TOP_SPEED, TOP_SPEED, shape)
    best, least = positions.copy(), costs(positions)
    history = [least.min()]
    for iteration in range(iterations):
        progress("swarming", iteration / iterations)
        own, common = ATTRACTION * rng.random((2, *shape))
        pull = own * (best - positions) + common * (best[least.argmin()] - positions)
        velocities = INERTIA * velocities + pull
        speeds = np.linalg.norm(velocities, axis=1, keepdims=True)
        velocities *= TOP_SPEED / np.maximum(speeds, TOP_SPEED)
        positions = positions + velocities
        # A particle that leaves the box is reflected and stopped.
        inside = positions.clip(-BOX, BOX)
        velocities[(inside != positions).any(axis=1)] = 0
        positions = 2 * inside - positions
        current = costs(positions)
        better = current < least
        best[better], least[better] = positions[better], current[better]
        history.append(least.min())
    progress("swarming", 1.0)
    return best[least.argmin()], np.array(history)


def _generators(algebra: str, size: int) -> Array:
    units = np.eye(size * size).reshape(size, size, size, size)
    if algebra == "gl":
        return units.reshape(-1, size, size)
    if algebra == "so":
        return (units - units.swapaxes(2, 3))[np.tril_indices(size, -1)]
    raise InputError(f"unknown algebra {algebra!r}; choose so or gl")

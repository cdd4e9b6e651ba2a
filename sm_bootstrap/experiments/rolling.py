"""Runs of the sphere robot, and the measures taken on them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.agents.sox import Sox
from sm_bootstrap.agents.strategy import Body, Observation
from sm_bootstrap.common import Array
from sm_bootstrap.sim.physics.engine import TICK
from sm_bootstrap.sim.physics.sphere import Sphere

NOISE = 0.1


@dataclass(frozen=True, eq=False)
class Roll:
    """A row for each tick: the true position and velocity in the plane, and the control."""

    positions: Array
    velocities: Array
    controls: Array

    def last(self, seconds: float) -> "Roll":
        rows = slice(-round(seconds / TICK), None)
        return Roll(self.positions[rows], self.velocities[rows], self.controls[rows])

    @property
    def area(self) -> int:
        """The square metres of floor, in cells as wide as the sphere, that its centre crossed."""
        return len(np.unique(np.floor(self.positions), axis=0))

    @property
    def radii(self) -> Array:
        return np.linalg.norm(self.positions, axis=1)

    @property
    def periodicity(self) -> float:
        """The highest correlation of the controls with themselves a cycle or more later."""
        waves = self.controls - self.controls.mean(axis=0)
        power = np.square(np.abs(np.fft.rfft(waves, 2 * len(waves), axis=0))).sum(axis=1)
        lags = np.arange(len(waves) // 4)
        echoes = np.fft.irfft(power)[lags] / (len(waves) - lags)
        return float(echoes[np.argmax(echoes < 0) :].max() / echoes[0]) if echoes.min() < 0 else 0.0


def roll(ground: str, seconds: float, seed: int, model_rate: float, controller_rate: float) -> Roll:
    """The sphere under Sox."""
    sphere = Sphere(ground, sensor_noise=NOISE, seed=seed)
    body, rng = Body(3, 3, sphere.step), np.random.default_rng(seed)
    sox = Sox(body, rng, model_rate=model_rate, controller_rate=controller_rate)
    ticks = range(round(seconds / TICK))
    return _trace(sphere, (sox.act(Observation(sphere.sense(), sphere.executed)) for _ in ticks))


def roll_at_random(like: Roll, hold: float, seed: int) -> Roll:
    """The sphere on a flat floor, with values drawn from another run's controls and each held."""
    sphere, rng = Sphere(seed=seed), np.random.default_rng(seed)
    ticks = round(hold / TICK)
    drawn = rng.choice(like.controls.ravel(), (len(like.controls) // ticks + 1, 3))
    controls = np.repeat(drawn * rng.choice([-1, 1], drawn.shape), ticks, axis=0)
    return _trace(sphere, controls[: len(like.controls)])


def _trace(sphere: Sphere, controls: Iterable[Array]) -> Roll:
    rows = []
    for control in controls:
        sphere.move(control)
        rows.append((sphere.pose[:2], sphere.velocity[:2], control))
    return Roll(*map(np.array, zip(*rows, strict=True)))

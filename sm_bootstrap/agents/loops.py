"""Babbling for a real robot: loops that stay near the start, without knowing how it moves."""

import numpy as np

from sm_bootstrap.agents.design import Design
from sm_bootstrap.agents.settings import count
from sm_bootstrap.agents.strategy import Body, Observation, Strategy
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array


class Loops(Strategy):
    """Drive a few random legs, undo them in another order, and then retrace all of it.

    Undoing in another order restores the heading and passes close to earlier poses, by a margin
    that depends on the matrix: that is the evidence. Retracing teaches nothing, but it is the one
    way home under every matrix, so the robot is never more than ``2 * legs`` steps from its start.

    Once it is told of a calibration whose sensors measure motion, it needs no loops. It then drives
    to either side and back, along the legs that the calibration's covariance leaves most open.

    Routes are points in the space of summed inputs, so that errors of execution do not add up.
    """

    def __init__(self, body: Body, rng: np.random.Generator, legs: int = 3) -> None:
        super().__init__(body, rng)
        self.legs = count("legs", legs, least=2)
        self._here = np.zeros(body.inputs)
        self._ahead: list[Array] = []
        self._home: list[Array] = []
        self._design: Design | None = None
        #: What is left of a chosen swing, up to its start, which gets a second try.
        self._swing: list[Array] = []
        #: The share of a full leg that there is room for.
        self._room, self._steps = 1.0, 0

    def advise(self, model: Model, units: Array) -> None:
        measured = any(fit.used and fit.mount for fit in model.sensors.values())
        fits = measured and len(model.inputs) == self.body.inputs
        self._design = Design(model, self._steps, units) if fits else None

    def act(self, observation: Observation) -> Array:
        self._here, self._steps = self._here + observation.executed, self._steps + 1
        self._room = max(self._room / 2, 0.2) if observation.blocked else min(1.1 * self._room, 1)
        if observation.blocked or self._design:
            self._ahead.clear()
        if observation.blocked:
            del self._swing[:-2]
        while self._swing:
            if np.linalg.norm(way := self._swing.pop(0) - self._here) > 0.1 * self.body.step:
                return way
        # A step that was blocked and undone leaves a point that the robot has not left.
        while self._home and np.linalg.norm(self._home[-1] - self._here) < 0.1 * self.body.step:
            self._home.pop()
        # A chosen leg is as long as two others at most, which keeps within the same bound.
        if self._design and len(self._home) <= 2 * self.legs - 2:
            leg = self._design.leg(self.rng)
            size = self._room * self.body.step * self.rng.uniform(0.8, 1.0)
            leg = size * leg / max(np.linalg.norm(leg) / 2, 1.0)
            self._swing = [self._here - leg, self._here, self._here]
            return leg
        if not self._ahead and not self._home:
            self._ahead = self._loop()
        if self._ahead:
            self._home.append(self._here)
            return self._ahead.pop(0) - self._here
        control = self._home[-1] - self._here
        length = np.linalg.norm(control) / self.body.step
        if length < 1.2 or observation.blocked:
            self._home.pop()
        return control if length < 1.2 else control / length

    def _loop(self) -> list[Array]:
        legs = self.rng.integers(2, self.legs + 1)
        out = self.rng.standard_normal((legs, self.body.inputs))
        # Steps of one size would not tell apart turn gains that differ by a full turn per step.
        sizes = self.body.step * self.rng.uniform(0.4, 1.0, (legs, 1))
        out *= sizes / np.linalg.norm(out, axis=1, keepdims=True)
        # The last leg out is never the first one back, which would only retrace it.
        back = -np.roll(out, -self.rng.integers(legs - 1), axis=0)
        return list(self._here + np.cumsum([*out, *back], axis=0))

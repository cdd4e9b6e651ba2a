"""Learning to hold a compass heading, with the critic of ``echo_state`` and nothing else known."""

import math

import numpy as np

from sm_bootstrap.agents.echo_state import Critic
from sm_bootstrap.agents.settings import channels, count, number, shares, switch
from sm_bootstrap.agents.strategy import Body, Observation, Strategy
from sm_bootstrap.common import Array

#: The published final values: the discount, the share of random actions, and the actor's ascent.
DISCOUNT, RANDOM_SHARE, ASCENT_RATE, ASCENT_STEPS = 0.5, 0.05, 0.1, 50
_FIRST_RANDOM_SHARE = 0.8
#: Random actions that the actor compares before it ascends, and the steps that it then needs.
_CANDIDATES, _POLISH = 32, 5


class Heading(Strategy):
    """Every motor is driven by a share from ``least`` to ``most`` of its part of a step.

    The reward is minus the heading error over pi, less 1 for a tumble or an obstacle. ``target``
    is in degrees anticlockwise from north. Over the first ``learning`` steps, the share of random
    actions falls and the discount rises.
    """

    def __init__(
        self,
        body: Body,
        rng: np.random.Generator,
        *,
        target: float = 135.0,
        learning: int = 600,
        least: float = 0.2,
        most: float = 0.9,
        compass: str = "*compass*,*magnetic*",
        tumbled: str = "*tumbled*",
        published: bool = False,
    ) -> None:
        super().__init__(body, rng)
        self.target = math.radians(number("target", target, -360))
        self.learning = count("learning", learning, least=1)
        self.least, self.most = shares(least, most)
        self.published = switch("published", published)
        self._compass = channels("compass", compass, body, 2)[:3]
        self._tumbled = channels("tumbled", tumbled, body, 0)
        #: With a fifth of the inputs each, few neurons see both the heading and an action.
        wiring = {} if published else {"density": 1.0, "radius": 0.3}
        self.critic = Critic(len(self._compass) + 1, body.inputs, rng, **wiring)
        #: For each step, the heading error that the compass showed after it, in radians.
        self.errors: list[float] = []
        self._action = np.zeros(body.inputs)
        self._features: Array | None = None

    def act(self, observation: Observation) -> Array:
        north = observation.sample[self._compass]
        if not (np.isfinite(north).all() and north[:2].any()):
            self._features = None
            return np.zeros(self.body.inputs)
        state = np.r_[north / np.linalg.norm(north), 1]
        error = abs(math.remainder(-math.atan2(north[1], north[0]) - self.target, 2 * math.pi))
        tumbled = bool((observation.sample[self._tumbled] > 0.5).any())
        learned = min(len(self.errors) / self.learning, 1)
        random = _FIRST_RANDOM_SHARE + learned * (RANDOM_SHARE - _FIRST_RANDOM_SHARE)
        best = self._best(state)
        self._action = self.rng.uniform(-1, 1, len(best)) if self.rng.random() < random else best
        if self._features is not None:
            self.errors.append(error)
            reward = -error / math.pi - (tumbled or observation.blocked)
            # Unless as published, a random action's outcome is not held against the step before.
            future = float(self.critic.value(state, self._action if self.published else best))
            self.critic.learn(self._features, reward + DISCOUNT * learned * future)
        if observation.blocked and not tumbled:
            # Its own actions may all lead forwards, into the obstacle.
            self._features = None
            return self._control(-self.most * self.rng.random(self.body.inputs))
        self._features = self.critic.advance(state, self._action)
        return self._control(self.least + (self.most - self.least) * (self._action + 1) / 2)

    def _best(self, state: Array) -> Array:
        """Gradient ascent: as published from the last action, or else from the best of several."""
        action = self._action
        if not self.published:
            others = np.vstack([action, self.rng.uniform(-1, 1, (_CANDIDATES, len(action)))])
            action = others[self.critic.value(state, others).argmax()]
        for _ in range(ASCENT_STEPS if self.published else _POLISH):
            action = action + ASCENT_RATE * self.critic.gradient(state, action)
            action = np.minimum(np.maximum(action, -1), 1)
        return action

    def _control(self, parts: Array) -> Array:
        return parts * self.body.step / math.sqrt(self.body.inputs)

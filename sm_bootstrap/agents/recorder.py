"""A strategy that keeps the chain of all that it has done, to calibrate or map it as it goes."""

from dataclasses import replace

import numpy as np

from sm_bootstrap.agents.learner import Learner
from sm_bootstrap.agents.strategy import Body, Observation
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array


class Recorder(Learner):
    """``observations`` are as they came, with gaps and infinities. Names are numbers."""

    def __init__(self, body: Body, rng: np.random.Generator) -> None:
        super().__init__(body, rng)
        self.observations: list[Observation] = []
        self._scheduled = [np.zeros(body.inputs)]

    def act(self, observation: Observation) -> Array | None:
        self.observations.append(observation)
        control = super().act(observation)
        self._scheduled.append(np.zeros(self.body.inputs) if control is None else control)
        return control

    def chain(self) -> Chain:
        seen = self.observations
        return replace(
            self.as_chain(seen),
            scheduled=np.array(self._scheduled[: len(seen)]),
            blocked=np.array([observation.blocked for observation in seen]),
        )

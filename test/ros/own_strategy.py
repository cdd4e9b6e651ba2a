"""A user's own strategies, which the babbler loads by name."""

from pathlib import Path

import numpy as np

from sm_bootstrap import Strategy


class Shuttle(Strategy):
    """Back and forth, until the file ``trap`` exists."""

    def __init__(self, body, rng, trap=""):
        super().__init__(body, rng)
        self.trap, self.sign = trap, 1

    def act(self, observation):
        if self.trap and Path(self.trap).exists():
            raise ZeroDivisionError("a bug in the strategy")
        self.sign = -self.sign
        return self.sign * self.body.step * np.eye(self.body.inputs)[0]

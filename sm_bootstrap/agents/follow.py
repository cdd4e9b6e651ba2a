"""Wall following by a robot that was never told what a wall, a range or a wheel is."""

from collections.abc import Iterator

import numpy as np

from sm_bootstrap.agents.hierarchy.control_laws import ClosedLoopFollowing, Level, OpenLoopFollowing
from sm_bootstrap.agents.hierarchy.explorer import Explorer
from sm_bootstrap.agents.settings import number, switch
from sm_bootstrap.agents.strategy import Body
from sm_bootstrap.common import Array


class Follow(Explorer):
    """Babble, then keep the nearest obstacle on one side for as long as the caller goes on.

    ``clearance`` is in the sensor's units; at zero, the babbling sets it.
    """

    def __init__(
        self,
        body: Body,
        rng: np.random.Generator,
        *,
        babbling: int = 1000,
        clearance: float = 0.0,
        closed_loop: bool = True,
    ) -> None:
        super().__init__(body, rng, babbling=babbling)
        self.clearance = number("clearance", clearance)
        closed_loop = switch("closed_loop", closed_loop)
        self._following = ClosedLoopFollowing if closed_loop else OpenLoopFollowing

    def plan(self) -> Iterator[Array]:
        yield from self.learn()
        models = self.state.models
        side, wall = models.neutral_bearings()[0], None
        while True:
            start = self.row
            wall = next(iter(self.state.variables)) if wall is None else wall
            following = self._following(Level((wall,), self.clearance or models.clearance))
            yield from self.home(following.level)
            if wall in self.state.variables:
                yield from self.turn(self.state.variables[wall].bearing - side)
            yield from self.perform(following)
            wall = following.newcomer(self.state)
            if self.seen.blocked or self.row == start:
                yield from self.shake_off()
                wall = None

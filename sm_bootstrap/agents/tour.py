"""The published story: wander, find the warmest place, return to the start, go straight there."""

from collections.abc import Iterator

import numpy as np

from sm_bootstrap.agents.patterns import SimpleAligned
from sm_bootstrap.agents.recorder import Recorder
from sm_bootstrap.agents.settings import count
from sm_bootstrap.agents.strategy import Body
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.navigation.correction import correct
from sm_bootstrap.navigation.maps import build_map
from sm_bootstrap.navigation.navigator import Navigator


class Tour(Recorder):
    """Babbles ``wander`` steps, goes home, and goes to where channel number ``channel`` is highest.

    The default channel is the temperature of the published world.
    """

    def __init__(
        self, body: Body, rng: np.random.Generator, wander: int = 800, channel: int = 1
    ) -> None:
        super().__init__(body, rng)
        self.wander, self.channel = count("wander", wander, 1), count("channel", channel)
        if self.channel >= body.channels:
            raise InputError(f"channel must be below {body.channels}, the number of channels")
        #: The row at which the robot set out for each goal.
        self.departures: list[int] = []
        self.navigator: Navigator | None = None

    def plan(self) -> Iterator[Array]:
        babbler = SimpleAligned(self.body, self.rng)
        for _ in range(self.wander):
            yield babbler.act(self.seen)

        chain = self.chain()
        model = calibrate(chain)
        if model.verdict != "determined":
            raise InputError(f"{self.wander} steps did not show how the robot moves; wander longer")
        correction = correct(chain, model.parent, model.matrix)
        chart = build_map(chain, model.parent, model.matrix, correction)
        navigator = self.navigator = Navigator(chart, start=correction.poses[-1])

        for goal in ("start", f"highest {self.channel}"):
            self.departures.append(self.row)
            navigator.go(goal)
            while (control := navigator.control()) is not None:
                yield control
                seen = self.observations[-1]
                navigator.observe(seen.executed, seen.sample, seen.blocked)
            if navigator.state == "failed":
                raise InputError(f"the tour stopped, since {navigator.reason}")

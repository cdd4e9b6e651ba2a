"""Reaching for what a camera sees, and adapting when the camera is turned.

After Kootstra, Wilming, Schmidt, Djurfeldt, Kragic and Koenig, "Learning and adaptation of
sensorimotor contingencies: prism-adaptation, a case study" (2012). Three things learn: a forward
model from joints to hand, an inverse model from a wanted shift of the hand to a control, and a
rotation of all that is seen.
"""

import math
from collections.abc import Iterator

import numpy as np

from sm_bootstrap.agents.learner import Doing, Learner
from sm_bootstrap.agents.online_process import OnlineProcess
from sm_bootstrap.agents.settings import channels, count, number, switch
from sm_bootstrap.agents.strategy import Body
from sm_bootstrap.common import Array

WAYPOINTS = 5
#: The share of a reach's angular error that the rotation takes up.
SHIFT_RATE = 0.35
#: The length scales of the arm's height, which is 0 or 1, and of time, in controls.
POSE_SCALE, MEMORY = 2.0, 1000.0


class Reach(Learner):
    """Babble, then reach for the target and come back, again and again.

    With ``concurrent`` feedback the hand is watched all the way, and otherwise only at the end.
    The hand and the target are seen from an origin that the camera may turn about. No motor goes
    more than ``span`` steps from where it began.
    """

    def __init__(
        self,
        body: Body,
        rng: np.random.Generator,
        *,
        concurrent: bool = True,
        babbling: int = 300,
        span: float = 2.5,
        joints: str = "*joint*",
        hand: str = "*hand*",
        target: str = "*target*",
    ) -> None:
        super().__init__(body, rng)
        self.concurrent = switch("concurrent", concurrent)
        self.babbling = count("babbling", babbling, least=20)
        self._span = number("span", span, 1) * body.step
        self._joints = channels("joints", joints, body)
        self._hand = channels("hand", hand, body, 2)[:2]
        self._target = channels("target", target, body, 2)[:2]
        #: The rotation of what is seen, in radians, and whether the arm is held high.
        self.shift, self.height = 0.0, 0.0
        #: The angle from the target to the hand after each reach that it learned from.
        self.errors: list[float] = []
        #: The sum of the controls so far.
        self.offset = np.zeros(body.inputs)
        self._time = 0

    def plan(self) -> Iterator[Array]:
        yield from self.explore()
        while True:
            while np.linalg.norm(self.offset) > 0.05 * self.body.step:
                yield from self._move(-self.offset)
            yield from self.reach()

    def explore(self, heights: int = 1) -> Doing[None]:
        """Random movements, to which both models are first fitted."""
        forward, inverse, hands, controls = [], [], [], []
        for _ in range(self.babbling):
            self.height, self._time = float(self.rng.integers(heights)), self._time + 1
            joints, hand = self._felt(), self._seen(self._hand)
            # Heading for a random place covers the span more evenly than a random walk does.
            way = self.rng.uniform(-self._span, self._span, self.body.inputs) - self.offset
            yield from self._move(way * self.rng.random())
            hands.append(self._seen(self._hand))
            controls.append(self.seen.executed)
            forward.append(self._in_context(self._felt()))
            inverse.append(self._in_context(joints, hands[-1] - hand))
        given = np.array([POSE_SCALE, MEMORY])
        self.forward = OnlineProcess(np.array(forward), np.array(hands), given)
        self.inverse = OnlineProcess(np.array(inverse), np.array(controls), given)

    def reach(self) -> Doing[None]:
        """One reach for the target, from which all three parts learn."""
        goal = self._seen(self._target)
        joints, hands, controls = yield from self.point(goal, self.concurrent)
        end = self._seen(self._hand)
        if not self.concurrent:
            hands = np.linspace(hands[0], end, WAYPOINTS + 1)
        for k, control in enumerate(controls):
            self._time += 1
            self.forward.add(self._in_context(joints[k + 1]), hands[k + 1])
            self.inverse.add(self._in_context(joints[k], hands[k + 1] - hands[k]), control)
        self.errors.append(math.remainder(_angle(end) - _angle(goal), 2 * math.pi))
        self.shift -= SHIFT_RATE * self.errors[-1]

    def point(self, goal: Array | None = None, sighted: bool = False) -> Doing[tuple[Array, ...]]:
        """Move to a place in its own coordinates, by default the target's, and learn nothing.

        Returns the joints and the believed hand, from the start on, and the controls.
        """

        def believed() -> Array:
            return (
                self._seen(self._hand) if sighted else self.forward(self._in_context(self._felt()))
            )

        joints, hands, controls = [self._felt()], [believed()], []
        goal = self._seen(self._target) if goal is None else goal
        for waypoint in np.linspace(hands[0], goal, WAYPOINTS + 1)[1:]:
            yield from self._move(self.inverse(self._in_context(joints[-1], waypoint - hands[-1])))
            joints.append(self._felt())
            hands.append(believed())
            controls.append(self.seen.executed)
        return np.array(joints), np.array(hands), np.array(controls)

    def _move(self, control: Array) -> Doing[None]:
        control = (self.offset + control).clip(-self._span, self._span) - self.offset
        yield control / max(float(np.linalg.norm(control)) / self.body.step, 1)
        self.offset = self.offset + self.seen.executed

    def _felt(self) -> Array:
        return self.seen.sample[self._joints]

    def _seen(self, point: list[int]) -> Array:
        x, y = self.seen.sample[point]
        cos, sin = math.cos(self.shift), math.sin(self.shift)
        return np.array([cos * x - sin * y, sin * x + cos * y])

    def _in_context(self, *parts: Array) -> Array:
        return np.concatenate([*parts, (self.height, self._time)])


def _angle(point: Array) -> float:
    return math.atan2(point[1], point[0])

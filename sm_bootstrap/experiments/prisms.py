"""The prism experiment of Redding and Wallace, as Kootstra and others (2012) ran it on an arm."""

import math
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from sm_bootstrap.agents.reach import POSE_SCALE, Reach
from sm_bootstrap.agents.strategy import Body, Observation
from sm_bootstrap.common import Array
from sm_bootstrap.sim.mounted import Arm

PRISM, EXPOSURES = 11.4, 12
#: Of the joints in radians, and of what is seen in metres.
NOISE = 0.005
PRACTISED, TESTED = (-15, 0, 15), tuple(range(-20, 21, 5))
POSE_SCALES = (4.0, 2.0, 1.0, 0.5)
FEEDBACKS = ("concurrent", "terminal")


class Subject:
    """An arm with its controller, in the hands of an experimenter. Angles are in degrees."""

    def __init__(self, seed: int) -> None:
        self.arm = Arm(sensor_noise=NOISE, seed=seed)
        body = Body(2, len(self.arm.channels), self.arm.step, self.arm.channels)
        self.mind = Reach(body, np.random.default_rng(seed))
        self._perform(self.mind.explore(heights=2))
        for target in PRACTISED * 4:
            for distal in False, True:
                self.reach(target, distal)

    def reach(self, target: float, distal: bool) -> float:
        """Reach and learn. Returns the true error."""
        self._place(target, distal)
        self._perform(self.mind.reach())
        return self._pointing() - target

    def point(self, target: float, distal: bool, imagined: bool = False) -> float:
        """Point blindly, at a target that is seen or only imagined. Returns the direction."""
        self._place(target, distal)
        self._perform(self.mind.point(Arm.ahead(target) if imagined else None))
        return self._pointing()

    def tests(self) -> dict[str, Array]:
        """Every test, signed so that a shift against the prism is positive."""
        noise, self.arm.sensor_noise = self.arm.sensor_noise, 0.0
        found: dict[str, Any] = {
            "visual": -math.degrees(self.mind.shift),
            "proprioceptive": -self.point(0, distal=False, imagined=True),
            "total": [-self.point(target, distal=False) for target in TESTED],
            "recalibration": [-self.point(target, distal=True) for target in TESTED],
        }
        self.arm.sensor_noise = noise
        return {name: np.array(value) for name, value in found.items()}

    def at_pose_scale(self, scale: float) -> "Subject":
        """A copy that finds the high and the low pose more or less alike."""
        twin = self.copy()
        for model in twin.mind.forward, twin.mind.inverse:
            model.rescale(np.r_[model.lengths[:-2], scale, model.lengths[-1]])
        return twin

    def copy(self) -> "Subject":
        # Its own plan, which an experimenter never starts, cannot be copied.
        return deepcopy(self, {id(self.mind._controls): None})

    def _place(self, target: float, distal: bool) -> None:
        """At the origin and low, or halfway to straight ahead and high."""
        self.arm.target, self.mind.height = Arm.ahead(target), float(distal)
        self.arm.joints = Arm.joints_at(Arm.ahead(0) * distal / 2)
        self.mind.offset = self.arm.joints - self.arm.home

    def _perform(self, controls: Iterator[Array]) -> None:
        self.mind.seen = Observation(self.arm.sense(), np.zeros(2))
        for control in controls:
            self.arm.move(control)
            self.mind.seen = Observation(self.arm.sense(), self.arm.executed)

    def _pointing(self) -> float:
        return math.degrees(math.atan2(*self.arm.hand[::-1]))


def experiment(seed: int, pose_scales: tuple[float, ...] = POSE_SCALES) -> dict[str, Any]:
    """For each kind of feedback: the error of each exposed reach, and every aftereffect."""
    trained, results = Subject(seed), {}
    before = {scale: trained.at_pose_scale(scale).tests() for scale in pose_scales}
    for feedback in FEEDBACKS:
        subject = trained.copy()
        subject.mind.concurrent, subject.arm.prism = feedback == "concurrent", PRISM
        errors = [subject.reach(0, distal=True) for _ in range(EXPOSURES)]
        subject.arm.prism = 0.0
        after = {scale: subject.at_pose_scale(scale).tests() for scale in pose_scales}
        effects = {s: {k: after[s][k] - before[s][k] for k in after[s]} for s in pose_scales}
        transfer = [effects[scale]["total"] for scale in pose_scales]
        results[feedback] = {"errors": errors, "transfer": transfer, **effects[POSE_SCALE]}
    return results

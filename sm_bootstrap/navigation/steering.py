"""Controls that take a robot to a pose: turn until it can drive there, drive, and turn again.

Any motion that the motors span splits into drives, which do not rotate, and turns. That holds for
holonomic and nonholonomic robots on either group, wherever the body's origin is.
"""

from dataclasses import dataclass

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.navigation.maps import Map

#: Motion weaker than this share of the strongest is an error of calibration, not an ability.
_WEAK = 0.08
#: A turn below this angle is made while driving.
_GENTLE = 0.3


@dataclass(frozen=True, eq=False)
class Manoeuvre:
    """Three twists in natural units, and by how far they miss the target position."""

    turn: Array
    drive: Array
    final_turn: Array
    miss: float


class Steering:
    def __init__(self, chart: Map) -> None:
        self.map, self.group = chart, chart.group
        power, axes = np.linalg.eigh(chart.usage)
        driven = axes * np.sqrt(power.clip(0))
        span, gains, inputs = np.linalg.svd(chart.natural((chart.matrix @ driven).T).T, False)
        able = gains > _WEAK * gains[0]
        self._inverse = driven @ (inputs[able].T / gains[able]) @ span[:, able].T
        _, angles, mixes = np.linalg.svd(span[self.group.space :, able])
        twists, turns = mixes @ span[:, able].T, np.count_nonzero(angles > 2 * _WEAK)
        #: Rows: twists that turn by one radian about orthogonal axes, and unit drives.
        self._turns, self._drives = twists[:turns] / angles[:turns, None], twists[turns:]

    def manoeuvre(self, pose: Array, target: Array, oriented: bool) -> Manoeuvre:
        """The way to a target pose, or only to its position, that turns and strays least."""
        seen = self.map.natural(self.group.between(pose, target))
        count = len(self._turns)
        angles = np.vstack([np.zeros(count), *(a * np.eye(count) for a in (-2.4, -1.2, 1.2, 2.4))])
        nudges = np.vstack([np.zeros(count), 1e-6 * np.eye(count)])
        for _ in range(12):
            misses = self._rest(seen, angles[:, None] + nudges, oriented)[-1]
            if abs(misses[0, 0]).max() < 1e-4 and abs(angles[0]).sum() < 1:
                break
            slopes = (misses[:, 1:] - misses[:, :1]) / 1e-6
            normal = slopes @ slopes.swapaxes(1, 2) + 1e-4 * np.eye(count)
            angles -= np.linalg.solve(normal, slopes @ misses[:, 0, :, None])[..., 0].clip(
                -0.8, 0.8
            )
        drives, finals, misses = self._rest(seen, angles, oriented)
        twists = np.stack([angles @ self._turns, drives, finals], axis=1)
        miss = np.linalg.norm(misses, axis=1)
        best = np.argmin(np.linalg.norm(twists, axis=2).sum(axis=1) + 30 * miss)
        return Manoeuvre(*twists[best], float(miss[best]) * self.map.length)  # type: ignore[call-arg]

    def controls(self, manoeuvre: Manoeuvre) -> Array:
        """A whole manoeuvre in controls no larger than the map's step."""
        wholes = np.array([manoeuvre.turn, manoeuvre.drive, manoeuvre.final_turn]) @ self._inverse.T
        counts = np.ceil(np.linalg.norm(wholes, axis=1) / self.map.step - 1e-6).astype(int)
        return np.repeat(wholes / counts.clip(1)[:, None], counts, axis=0)

    def first_control(self, manoeuvre: Manoeuvre, limit: float) -> Array:
        """How to begin, with a control of at most this norm. The rest is steered afresh."""
        turn = self._limited(manoeuvre.turn, limit)
        if np.linalg.norm(manoeuvre.turn) > _GENTLE:
            return turn
        both = turn + self._limited(manoeuvre.drive, limit)
        return both / max(1.0, float(np.linalg.norm(both)) / limit)

    def turning(self, pose: Array, target: Array, limit: float) -> tuple[Array, float]:
        """A control that turns towards the target's rotation, and the angle that can be turned."""
        angles = self._angles(self.group.between(pose, target))
        return self._limited(angles @ self._turns, limit), float(np.linalg.norm(angles))

    def random_control(self, rng: np.random.Generator, drives: bool = True) -> Array:
        """A full-sized control among those that the robot can execute, or among its turns."""
        twists = np.vstack([self._turns, self._drives[: len(self._drives) * drives]])
        return self._limited(1e6 * rng.normal(size=len(twists)) @ twists, self.map.step)

    def _limited(self, twist: Array, limit: float) -> Array:
        control = self._inverse @ twist
        return control / max(1.0, float(np.linalg.norm(control)) / limit)

    def _angles(self, poses: Array) -> Array:
        space = self.group.space
        return self.group.log(poses)[..., space:] @ self._turns[:, space:].T

    def _rest(self, seen: Array, angles: Array, oriented: bool) -> tuple[Array, Array, Array]:
        """After a first turn by ``angles``: the drive, the final turn, and what is then missed."""
        group = self.group
        ahead = group.compose(group.exp(-angles @ self._turns), seen)
        final = np.zeros((*angles.shape[:-1], group.dimension))
        if oriented:
            final = self._angles(ahead) @ self._turns
            ahead = group.compose(ahead, group.exp(-final))
        directions = self._drives[:, : group.space]
        amounts = group.position(ahead) @ directions.T / np.square(directions).sum(axis=1)
        return amounts @ self._drives, final, group.position(ahead) - amounts @ directions

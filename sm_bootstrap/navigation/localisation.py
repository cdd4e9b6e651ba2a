"""Finding the robot on a map, from samples and motor inputs alone."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.navigation.field import Memo
from sm_bootstrap.navigation.maps import Map, checked_poses
from sm_bootstrap.navigation.odometry import rescaled
from sm_bootstrap.navigation.particles import Particles, scattered

#: The particles at the start of a search, the share that each step leaves, and the fewest.
_SEARCHING, _THINNING, _FOLLOWING = 60_000, 0.8, 1500
#: A feature is used again only after this much motion, so that standing still proves nothing.
_FRESH = 0.15
#: The robot is found when this share of the particles agrees and samples have spoken for them.
_AGREED, _PROOF = 0.9, 8.0
#: It is lost when samples have spoken against them by this many nats since they last did well.
_DOUBT = 15.0
#: The spread of a pose that is given roughly, in natural units.
_ROUGHLY = 0.15
#: The motion over which ``steady`` averages the corrections of its position and of its rotation.
_STEADYING = 4.0, 1.0


class Localiser:
    """A particle filter that starts anywhere on the map, or at ``start`` if that is known."""

    def __init__(self, chart: Map, start: ArrayLike | None = None, seed: int = 0) -> None:
        self.map, self._rng = chart, np.random.default_rng(seed)
        # Each axis' own drift is only roughly known, and the map has small errors to follow too.
        halves = np.split(chart.drift, [chart.group.space])
        self._drift = np.concatenate([np.full(len(half), half.max()) for half in halves]) + 0.015**2
        self._sharp = chart.field.memo(0.1)
        #: The share of the particles that agree with ``pose``.
        self.confidence = 0.0
        self.reset(start)

    def reset(self, start: ArrayLike | None = None, roughly: bool = False) -> None:
        """Forget where the robot is, or take it to be at ``start``, or ``roughly`` there."""
        chart = self.map
        if start is None:
            poses = scattered(chart.group, chart.natural(chart.poses), _SEARCHING, self._rng)
        else:
            poses = np.tile(chart.natural(checked_poses(chart.group, start)), (_FOLLOWING, 1))
        if roughly:
            poses = chart.group.compose(
                poses,
                chart.group.exp(self._rng.normal(0, _ROUGHLY, (len(poses), chart.group.dimension))),
            )
        self._particles = Particles(chart.group, poses, self._rng)
        self._support = 0.0 if start is None else _PROOF
        self._doubt, self._idle = 0.0, np.full(len(chart.kernels), _FRESH)
        #: Whether ``pose`` can be relied on.
        self.found = False
        self._conclude()
        #: Like ``pose``, but without the swings that local errors of the map cause.
        self.steady, self._steadied = self.pose, 0.0

    def update(self, executed: ArrayLike, sample: ArrayLike | None = None) -> Array:
        """The pose after an input, executed since the last call, and the sample that followed."""
        chart = self.map
        executed = _row("input", executed, chart.input_names)
        if not (abs(executed) < 1e30).all():
            raise InputError("an executed input must be finite")
        values = np.full(len(self._idle), np.nan)
        if sample is not None:
            values = chart.features.encode(_row("sample", sample, chart.channel_names)[None])[0]
        twist = chart.natural(chart.matrix @ executed)
        motion = np.linalg.norm(twist)
        self._idle += motion
        values[self._idle < _FRESH] = np.nan
        self._idle[values == values] = 0
        count, agreed = len(self._particles.poses), self.confidence > 0.5
        if not np.isnan(values).all():
            count = max(_FOLLOWING, int(count * _THINNING * (0.5 if agreed else 1)))
        [evidence] = self._particles.run(
            self._sharp if agreed and count == _FOLLOWING else self._rough,
            chart.group.exp(twist)[None],
            np.sqrt(motion * self._drift)[None],
            values[None],
            np.array([count]),
        ).evidence
        self._support, self._doubt = self._support + evidence, max(self._doubt - evidence, 0.0)
        if self._doubt > _DOUBT * np.sqrt(max(len(values) / 4, 1)):
            self.reset()
        else:
            self._conclude()
            self._steady(chart.matrix @ executed, float(motion))
        return self.pose

    @property
    def spread(self) -> float:
        """The root mean square distance of the particles from their mean."""
        positions = self.map.group.position(self._particles.poses)
        return self.map.length * float(np.sqrt(positions.var(axis=0).sum()))

    @property
    def covariance(self) -> Array:
        """Of the particles' shifts and turns from ``pose``, on the map's axes."""
        group, poses = (
            self.map.group,
            rescaled(self.map.group, self._particles.poses, self.map.length),
        )
        turn = self.pose * (np.arange(group.width) >= group.space)
        errors = group.transport(turn, group.log(group.between(self.pose, poses)))
        return errors.T @ errors / len(errors)

    @cached_property
    def _rough(self) -> Memo:
        return self.map.rough_field.memo(0.4)

    def _steady(self, twist: Array, motion: float) -> None:
        group = self.map.group
        ahead = group.compose(self.steady, group.exp(twist))
        miss = group.log(group.between(ahead, self.pose))
        holds = self.found and np.linalg.norm(self.map.natural(miss)) < 1
        self._steadied = self._steadied * holds + motion
        spans = np.repeat(_STEADYING, [group.space, group.dimension - group.space])
        shares = (motion / spans.clip(None, self._steadied + 1e-12)).clip(0, 1)
        self.steady = group.compose(ahead, group.exp(shares * miss)) if holds else self.pose

    def _conclude(self) -> None:
        radius = max(1.0, self.map.occupancy.stride / self.map.length)
        centre, self.confidence = self._particles.mode(radius)
        #: The best guess at the robot's pose.
        self.pose: Array = rescaled(self.map.group, centre, self.map.length)
        self.found = self.confidence > (0.3 if self.found else _AGREED) and (
            self.found or self._support >= _PROOF
        )


def _row(what: str, values: ArrayLike, names: tuple[str, ...]) -> Array:
    row = np.array(values, float)
    if row.shape != (len(names),):
        raise InputError(f"this map needs {len(names)} numbers in each {what}, not {row.size}")
    return row

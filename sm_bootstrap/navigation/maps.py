"""A finished map: what the robot will sense and where it will be stopped, at any pose."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array, Progress, silent
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import Group
from sm_bootstrap.mapping.anchors import AnchorMap, typical_step
from sm_bootstrap.mapping.hypothesis import Hypothesis
from sm_bootstrap.navigation.correction import Correction, correct
from sm_bootstrap.navigation.features import Features
from sm_bootstrap.navigation.field import Field
from sm_bootstrap.navigation.floor import Floor
from sm_bootstrap.navigation.occupancy import Grid, Occupancy
from sm_bootstrap.navigation.odometry import rescaled
from sm_bootstrap.navigation.readings import Readings

#: The blur of the field in which a lost robot is sought.
_ROUGH = 0.3


@dataclass(frozen=True, eq=False)
class Prediction:
    """What to expect at some poses. Channels are in their own units; NaN if never sampled."""

    sample: Array
    sample_std: Array
    obstruction: Array
    obstruction_std: Array


@dataclass(frozen=True, eq=False)
class Map:
    """Poses are in the matrix' unit of length, as seen from where the recording began."""

    group: Group
    input_names: tuple[str, ...]
    channel_names: tuple[str, ...]
    matrix: Array
    #: The second moments of the recorded inputs, which say how the robot is known to drive.
    usage: Array
    #: The norm of a full-sized control.
    step: float
    #: The unit of length of ``drift`` and ``kernels``; see ``odometry.natural_length``.
    length: float
    drift: Array
    features: Features
    #: The poses at which the features were recorded, and the ``Readings`` there.
    poses: Array
    values: Array
    excess: Array
    kernels: Array
    occupancy: Occupancy
    #: The pose of each anchor. The first is where the recording began.
    anchors: Array
    #: The maps of segments whose place on this one is unknown, each in a frame of its own.
    others: tuple["Map", ...] = ()
    #: Whether lengths are known to be metres.
    metric: bool = False
    #: The walls and the free floor, where a scanner saw them.
    floor: Floor | None = None

    def grid(self, resolution: float | None = None) -> Grid:
        """The floor's grid, in the cells that it was made with, or else that of ``occupancy``."""
        return self.floor.grid if self.floor else self.occupancy.grid(resolution)

    @cached_property
    def field(self) -> Field:
        """The features as functions of ``natural`` poses."""
        return Field(self._readings, self.natural(self.poses))

    @cached_property
    def rough_field(self) -> Field:
        """The same, quicker to ask and blurred, so that a pose which is nearly right fits too."""
        return Field(self._readings.blurred(_ROUGH), self.natural(self.poses), reach=64)

    @property
    def _readings(self) -> Readings:
        return Readings(self.group, self.values, self.excess, self.kernels)

    def natural(self, rows: Array) -> Array:
        """Poses or twists in units of ``length``."""
        return rescaled(self.group, rows, 1 / self.length)

    def predict(self, poses: ArrayLike) -> Prediction:
        """The sample and the chance of an obstruction at one pose or many."""
        poses = checked_poses(self.group, poses)
        mean, variance = self.field.predict(self.natural(poses.reshape(-1, self.group.width)))
        shape = (*poses.shape[:-1], len(self.channel_names))
        sample, spread = (part.reshape(shape) for part in self.features.decode(mean, variance))
        return Prediction(sample, spread, *self.occupancy.chance(self.group.position(poses)))

    def highest(self, channel: str) -> Array:
        """The recorded pose at which a channel is highest once its noise is averaged out."""
        names = [name for name in (channel, f"s_{channel}") if name in self.channel_names]
        if not names:
            known = ", ".join(self.channel_names[:12]) + ", ..." * (len(self.channel_names) > 12)
            raise InputError(f"the map has no channel {channel!r}; it has {known or 'none'}")
        mix = self.features.mix[self.channel_names.index(names[0])]
        used = np.flatnonzero(mix)
        places = self.poses[~np.isnan(self.values[:, used]).all(axis=1)]
        if not len(places):
            raise InputError(f"channel {channel!r} has too few different values to be on the map")
        mean = self.field.predict(self.natural(places), used)[0]
        return places[np.argmax(mean @ (mix[used] / np.square(self.features.mix[:, used]).sum(0)))]


def checked_poses(group: Group, poses: ArrayLike) -> Array:
    """Poses from a user, with their rotations normalised."""
    poses = np.array(poses, float)
    if poses.shape[-1:] != (group.width,) or not (abs(poses) < 1e30).all():
        raise InputError(f"a pose on {group.name} needs {group.width} finite numbers")
    size = np.linalg.norm(poses[..., group.space :], axis=-1, keepdims=True)
    if (size < 1e-6).any():
        raise InputError("a pose's rotation must not be all zeros")
    poses[..., group.space :] /= size
    return poses


def build_map(
    chain: Chain,
    group: Group,
    matrix: Array,
    correction: Correction | None = None,
    progress: Progress = silent,
) -> Map:
    """The map of a chain, after ``correct`` unless its result is given.

    Of segments that do not recognise each other, the map is of those with the most rows, and
    holds the rest as ``others``.
    """
    if chain.steering is not None:
        raise InputError("a steered robot's map needs its whole model; use map_log")
    correction = correction or correct(chain, group, matrix, progress=progress)
    if not (frames := mapped_frames(correction)):
        raise InputError("a map needs a robot that has moved")
    first, *others = (_map_of(chain, group, correction, correction.frames == f) for f in frames)
    return replace(first, others=tuple(others))


def mapped_frames(correction: Correction) -> list[int]:
    """The frames in which the robot moved, those with the most rows first."""
    moved, sizes = correction.estimate.odometry.twists.any(axis=1), np.bincount(correction.frames)
    return sorted(np.unique(correction.frames[moved]).tolist(), key=lambda frame: -sizes[frame])


def _map_of(chain: Chain, group: Group, correction: Correction, rows: Array) -> Map:
    """The map of some rows that share a frame."""
    estimate, matrix, steps = correction.estimate, correction.matrix, chain.steps
    nodes = rows[estimate.odometry.nodes]
    motion = np.linalg.norm(estimate.odometry.twists, axis=1).sum()
    if not motion:
        raise InputError("a map needs a robot that has moved")
    # A log at full rate has tiny rows. Half a unit of motion is then a step.
    step = max(typical_step(chain), np.linalg.norm(steps, axis=1).sum() / motion / 2)
    hypothesis = Hypothesis(group, matrix)
    stride = step * float(np.linalg.norm(matrix[: group.space], 2)) or correction.length

    poses, stopped = correction.poses[rows], np.zeros(steps.shape)
    if chain.blocked is not None:
        stopped = (steps if chain.scheduled is None else chain.scheduled) * chain.blocked[:, None]
    twists = steps[rows] @ matrix.T, stopped[rows] @ matrix.T
    anchors = AnchorMap(hypothesis, step)
    anchors.extend(steps[rows], poses=poses)

    old, places = estimate.readings, correction.poses[estimate.odometry.nodes[nodes]]
    readings = replace(old, values=old.values[nodes], excess=old.excess[nodes])
    rng = np.random.default_rng(0)
    for _ in range(2):
        readings = readings.tuned(rescaled(group, places, 1 / correction.length), rng)
    return Map(
        group=group,
        input_names=chain.input_names,
        channel_names=chain.channel_names,
        matrix=matrix,
        usage=steps.T @ steps / len(steps),
        step=float(step),
        length=correction.length,
        drift=estimate.odometry.drift,
        features=correction.features,
        poses=places,
        values=readings.values,
        excess=readings.excess,
        kernels=readings.kernels,
        occupancy=Occupancy.along(group, poses, *twists, stride),
        anchors=anchors.anchor_poses.copy(),
    )

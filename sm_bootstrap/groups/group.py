"""One interface to SE(2) and SE(3)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import batched


@dataclass(frozen=True)
class Group:
    """A group of rigid motions. Every method broadcasts over leading axes.

    A pose is a position followed by ``(cos, sin)`` on SE(2), or by a quaternion ``(x, y, z, w)`` on
    SE(3). A twist holds the ``space`` translation entries first, then the rotation entries.
    """

    name: str
    space: int
    axes: tuple[str, ...]
    identity: tuple[float, ...]

    @property
    def dimension(self) -> int:
        """The length of a twist."""
        return len(self.axes)

    @property
    def width(self) -> int:
        """The length of a pose."""
        return len(self.identity)

    def exp(self, twists: ArrayLike) -> Array:
        return self._apply(batched.exp, self.width, (twists, self.dimension))

    def log(self, poses: ArrayLike) -> Array:
        """The principal logarithm, which turns by at most pi."""
        return self._apply(batched.log, self.dimension, (poses, self.width))

    def compose(self, a: ArrayLike, b: ArrayLike) -> Array:
        return self._apply(batched.compose, self.width, (a, self.width), (b, self.width))

    def inverse(self, poses: ArrayLike) -> Array:
        return self._apply(batched.inverse, self.width, (poses, self.width))

    def between(self, a: ArrayLike, b: ArrayLike) -> Array:
        """Pose ``b`` as seen from pose ``a``."""
        return self.compose(self.inverse(a), b)

    def transport(self, poses: ArrayLike, twists: ArrayLike) -> Array:
        """Twists in the frames of ``poses``, as seen from the world."""
        operands = (poses, self.width), (twists, self.dimension)
        return self._apply(batched.transport, self.dimension, *operands)

    def adjoint(self, poses: ArrayLike) -> Array:
        """The matrices of ``transport``."""
        columns = self.transport(np.asarray(poses)[..., None, :], np.eye(self.dimension))
        return columns.swapaxes(-1, -2)

    def bracket(self, a: ArrayLike, b: ArrayLike) -> Array:
        """The Lie bracket of two twists."""
        product = self.hat(a) @ self.hat(b) - self.hat(b) @ self.hat(a)
        norms = np.square(self._generators).sum(axis=(1, 2))
        return np.einsum("...ij,kij->...k", product, self._generators) / norms

    def hat(self, twists: ArrayLike) -> Array:
        """Twists as matrices of the Lie algebra."""
        return np.tensordot(np.asarray(twists, float), self._generators, 1)

    def fold(self, twists: ArrayLike, starts: Sequence[int] | Array = (0,)) -> Array:
        """Dead reckoning: one pose per row of ``twists``, back at the identity at each start."""
        steps = np.ascontiguousarray(twists, float).reshape(-1, self.dimension)
        parents = np.arange(-1, len(steps) - 1)
        parents[np.asarray(starts, int)] = -1
        poses = np.empty((len(steps), self.width))
        batched.fold(steps, parents, poses, self.identity)
        return poses

    def position(self, poses: ArrayLike) -> Array:
        return np.asarray(poses)[..., : self.space]

    def rotation(self, poses: ArrayLike) -> Array:
        """Rotation matrices, ``space`` by ``space``."""
        return self.adjoint(poses)[..., : self.space, : self.space]

    def as_matrix(self, poses: ArrayLike) -> Array:
        """Homogeneous matrices."""
        matrices = np.zeros((*np.shape(poses)[:-1], self.space + 1, self.space + 1))
        matrices[..., :-1, :-1] = self.rotation(poses)
        matrices[..., :-1, -1] = self.position(poses)
        matrices[..., -1, -1] = 1
        return matrices

    def as_spatial(self, poses: ArrayLike) -> Array:
        """Poses as ``x y z qx qy qz qw``, the order of ROS messages and TUM files."""
        poses = np.asarray(poses, float)
        if self.space == 3:
            return poses
        half = np.arctan2(poses[..., 3], poses[..., 2]) / 2
        zero = np.zeros_like(half)
        parts = poses[..., 0], poses[..., 1], zero, zero, zero, np.sin(half), np.cos(half)
        return np.stack(parts, axis=-1)

    @cached_property
    def _generators(self) -> Array:
        generators = np.zeros((self.dimension, self.space + 1, self.space + 1))
        for generator, (kind, letter) in zip(generators, map(tuple, self.axes), strict=True):
            axis = "xyz".index(letter)
            if kind == "v":
                generator[axis, -1] = 1
            else:
                i, j = (axis + 1) % 3, (axis + 2) % 3
                generator[j, i], generator[i, j] = 1, -1
        return generators

    def _apply(
        self, loop: Callable[..., None], width: int, *operands: tuple[ArrayLike, int]
    ) -> Array:
        """Run a compiled loop over broadcast operands, each given with the width it must have."""
        arrays = [np.asarray(operand, float) for operand, _ in operands]
        batch = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
        rows = []
        for array, (_, size) in zip(arrays, operands, strict=True):
            if array.shape[-1:] != (size,):
                raise InputError(f"{self.name} needs {size} numbers here, not shape {array.shape}")
            copy = np.empty((*batch, size))
            copy[...] = array
            rows.append(copy.reshape(-1, size))
        out = np.empty((*batch, width))
        loop(*rows, out.reshape(-1, width), self.identity)
        return out


SE2 = Group("SE2", 2, ("vx", "vy", "wz"), (0.0, 0.0, 1.0, 0.0))
SE3 = Group("SE3", 3, ("vx", "vy", "vz", "wx", "wy", "wz"), (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0))

#: Every group that a robot can be found to move on: its parent, and the axes that it uses.
SUBGROUPS: dict[str, tuple[Group, tuple[str, ...]]] = {
    "R": (SE2, ("vx",)),
    "SO2": (SE2, ("wz",)),
    "R2": (SE2, ("vx", "vy")),
    "SE2": (SE2, SE2.axes),
    "R3": (SE3, ("vx", "vy", "vz")),
    "SO3": (SE3, ("wx", "wy", "wz")),
    "SE3": (SE3, SE3.axes),
}


def rows_of(axes: Sequence[str]) -> Array:
    """Where named axes stand among the six of SE(3)."""
    return np.array([SE3.axes.index(axis) for axis in axes], np.int64)


def group_named(name: str) -> Group:
    """SE(2) or SE(3), whichever holds the group of that name."""
    if name not in SUBGROUPS:
        raise InputError(f"unknown group {name!r}; choose from {', '.join(SUBGROUPS)}")
    return SUBGROUPS[name][0]

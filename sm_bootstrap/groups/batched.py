"""The group operations over the rows of arrays. ``Group`` gives them their shapes."""

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.groups import ops
from sm_bootstrap.groups.ops import pose_at, store, twist_at
from sm_bootstrap.groups.se2 import Values


@compiled
def exp(twists: Array, out: Array, identity: Values) -> None:
    for i in range(len(out)):
        store(out, i, ops.exp(twist_at(twists, i, identity)))


@compiled
def log(poses: Array, out: Array, identity: Values) -> None:
    for i in range(len(out)):
        store(out, i, ops.log(pose_at(poses, i, identity)))


@compiled
def compose(a: Array, b: Array, out: Array, identity: Values) -> None:
    for i in range(len(out)):
        store(out, i, ops.compose(pose_at(a, i, identity), pose_at(b, i, identity)))


@compiled
def inverse(poses: Array, out: Array, identity: Values) -> None:
    for i in range(len(out)):
        store(out, i, ops.inverse(pose_at(poses, i, identity)))


@compiled
def transport(poses: Array, twists: Array, out: Array, identity: Values) -> None:
    for i in range(len(out)):
        store(out, i, ops.transport(pose_at(poses, i, identity), twist_at(twists, i, identity)))


@compiled
def fold(twists: Array, parents: Array, out: Array, identity: Values) -> None:
    """Row ``i`` is one step on from row ``parents[i]``, or the identity where that is negative."""
    for i in range(len(out)):
        pose = identity
        if parents[i] >= 0:
            step = ops.exp(twist_at(twists, i, identity))
            pose = ops.compose(pose_at(out, parents[i], identity), step)
        store(out, i, pose)

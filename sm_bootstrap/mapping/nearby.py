"""Compiled loops of the anchor map: which anchors lie within a radius of a pose.

Anchors are hashed by position. A control as long as the radius moves the body by at most ``reach``,
so with cells twice that wide a search needs only the two nearest cells along each axis.
"""

import math
from typing import NamedTuple

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.groups import ops
from sm_bootstrap.groups.ops import pose_at
from sm_bootstrap.groups.se2 import Values


class Index(NamedTuple):
    """A hash table of anchors with chained buckets. All arrays have room to grow."""

    #: Per anchor: its pose, its row of the chain, its cell's key and the next one in its bucket.
    poses: Array
    rows: Array
    keys: Array
    following: Array
    #: Per bucket: its first anchor, or -1. The length is a power of two.
    heads: Array
    #: From a twist to a control.
    inverse: Array
    radius: float
    reach: float


@compiled
def _square_distance(index: Index, anchor: int, pose: Values) -> float:
    """``|T^-1 log(anchor^-1 pose)|^2``"""
    twist = ops.log(ops.compose(ops.inverse(pose_at(index.poses, anchor, pose)), pose))
    total = 0.0
    for row in range(len(index.inverse)):
        entry = 0.0
        for axis in range(len(twist)):
            entry += index.inverse[row, axis] * twist[axis]
        total += entry * entry
    return total


@compiled
def _key(pose: Values, segment: int, reach: float, shift: float, corner: int) -> int:
    key = segment
    for axis in range(len(pose) // 2):
        cell = math.floor(pose[axis] / (2 * reach) - shift) + (corner >> axis & 1)
        key = key * 2654435761 + cell
    return key


@compiled
def _search(index: Index, pose: Values, segment: int, found: Array, enough: int) -> int:
    """List up to ``enough`` anchors within the radius in ``found``. Returns their count."""
    count, space = 0, len(pose) // 2
    for corner in range(1 << space):
        key = _key(pose, segment, index.reach, 0.5, corner)
        anchor = index.heads[key & len(index.heads) - 1]
        while anchor >= 0 and count < enough:
            apart = 0.0
            for axis in range(space):
                apart += (index.poses[anchor, axis] - pose[axis]) ** 2
            if apart <= index.reach**2 and index.keys[anchor] == key:
                found[count] = anchor
                count += _square_distance(index, anchor, pose) <= index.radius**2
            anchor = index.following[anchor]
    return count


@compiled
def link(index: Index, first: int, stop: int) -> None:
    """Put these anchors into their buckets."""
    for anchor in range(first, stop):
        bucket = index.keys[anchor] & len(index.heads) - 1
        index.following[anchor] = index.heads[bucket]
        index.heads[bucket] = anchor


@compiled
def place(
    index: Index,
    count: int,
    poses: Array,
    segments: Array,
    first: int,
    every_pose: bool,
    scratch: Array,
    identity: Values,
) -> int:
    """Make an anchor of each row from ``first`` on that is near none. Returns their new count."""
    near = -1
    for row in range(first, len(poses)):
        pose = pose_at(poses, row, identity)
        if not every_pose:
            # The anchor that covered the row before most often covers this one too.
            same = near >= 0 and segments[row] == segments[row - 1]
            if same and _square_distance(index, near, pose) <= index.radius**2:
                continue
            if _search(index, pose, segments[row], scratch, 1):
                near = scratch[0]
                continue
        ops.store(index.poses, count, pose)
        index.rows[count] = row
        index.keys[count] = _key(pose, segments[row], index.reach, 0.0, 0)
        link(index, count, count + 1)
        near = count
        count += 1
    return count


@compiled
def find_homes(
    index: Index,
    poses: Array,
    segments: Array,
    first: int,
    homes: Array,
    scratch: Array,
    identity: Values,
) -> None:
    """For each row from ``first`` on, the nearest of the anchors that there were by then."""
    for row in range(first, len(poses)):
        pose = pose_at(poses, row, identity)
        nearest, least = -1, math.inf
        for k in range(_search(index, pose, segments[row], scratch, len(scratch))):
            # The slight preference for older anchors keeps rounding from deciding a tie.
            square = _square_distance(index, scratch[k], pose) * (1 + 1e-11 * scratch[k])
            if index.rows[scratch[k]] <= row and square < least:
                nearest, least = scratch[k], square
        homes[row - first] = nearest


@compiled
def memberships(
    index: Index, points: Array, segments: Array, out: Array, scratch: Array, identity: Values
) -> int:
    """Write a row ``anchor, point`` for each such pair within the radius.

    Returns their count, or -1 if ``out`` is too short.
    """
    total = 0
    for point in range(len(points)):
        pose = pose_at(points, point, identity)
        count = _search(index, pose, segments[point], scratch, len(scratch))
        if total + count > len(out):
            return -1
        for k in range(count):
            out[total + k, 0], out[total + k, 1] = scratch[k], point
        total += count
    return total


@compiled
def by_anchor(pairs: Array, offsets: Array, members: Array) -> None:
    """A counting sort of those pairs. ``offsets`` comes in as zeros."""
    for k in range(len(pairs)):
        offsets[pairs[k, 0]] += 1
    for anchor in range(1, len(offsets)):
        offsets[anchor] += offsets[anchor - 1]
    for k in range(len(pairs) - 1, -1, -1):
        offsets[pairs[k, 0]] -= 1
        members[offsets[pairs[k, 0]]] = pairs[k, 1]

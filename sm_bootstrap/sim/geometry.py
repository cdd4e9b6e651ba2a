"""Compiled geometry of a room with boxes in it. ``World`` gives these loops their arguments.

A room is its half-extents about the origin. A box is a row: its centre, its half-extents, and the
cosine and sine of its yaw. Poses are those of SE(3), whichever group the robot moves on.
"""

import math

from sm_bootstrap.common import Array, compiled
from sm_bootstrap.groups import se3
from sm_bootstrap.groups.se2 import Values

#: Rounding may leave a robot this far inside a wall that it touches, and it must still get away.
_CONTACT = 1e-9


@compiled
def _in_box_frame(boxes: Array, k: int, x: float, y: float, z: float) -> Values:
    cos, sin = boxes[k, 6], boxes[k, 7]
    return cos * x + sin * y, cos * y - sin * x, z


@compiled
def _distance(room: Array, boxes: Array, x: float, y: float, z: float) -> float:
    nearest = min(room[0] - abs(x), room[1] - abs(y), room[2] - abs(z))
    for k in range(len(boxes)):
        local = _in_box_frame(boxes, k, x - boxes[k, 0], y - boxes[k, 1], z - boxes[k, 2])
        outside, deepest = 0.0, -math.inf
        for axis in range(3):
            gap = abs(local[axis]) - boxes[k, 3 + axis]
            outside += max(gap, 0.0) ** 2
            deepest = max(deepest, gap)
        nearest = min(nearest, math.sqrt(outside) + min(deepest, 0.0))
    return nearest


@compiled
def distances(room: Array, boxes: Array, points: Array, out: Array) -> None:
    """The signed distance from each point to the nearest surface."""
    for i in range(len(out)):
        out[i] = _distance(room, boxes, points[i, 0], points[i, 1], points[i, 2])


@compiled
def cast(room: Array, boxes: Array, origins: Array, directions: Array, out: Array) -> None:
    """How far each ray goes, by the slab method."""
    for i in range(len(out)):
        reach = math.inf
        for axis in range(3):
            if directions[i, axis] != 0:
                wall = math.copysign(room[axis], directions[i, axis])
                reach = min(reach, (wall - origins[i, axis]) / directions[i, axis])
        x, y, z = origins[i, 0], origins[i, 1], origins[i, 2]
        for k in range(len(boxes)):
            start = _in_box_frame(boxes, k, x - boxes[k, 0], y - boxes[k, 1], z - boxes[k, 2])
            ray = _in_box_frame(boxes, k, directions[i, 0], directions[i, 1], directions[i, 2])
            enter, leave = 0.0, reach
            for axis in range(3):
                if ray[axis] != 0:
                    half = math.copysign(boxes[k, 3 + axis], ray[axis])
                    enter = max(enter, (-half - start[axis]) / ray[axis])
                    leave = min(leave, (half - start[axis]) / ray[axis])
                elif abs(start[axis]) > boxes[k, 3 + axis]:
                    leave = -1.0
            if enter <= leave:
                reach = enter
        out[i] = max(reach, 0.0)


@compiled
def _along(pose: Array, twist: Array, share: float) -> Values:
    v = share * twist[0], share * twist[1], share * twist[2]
    w = share * twist[3], share * twist[4], share * twist[5]
    start = pose[0], pose[1], pose[2], pose[3], pose[4], pose[5], pose[6]
    return se3.compose(start, se3.exp(v + w))


@compiled
def _clearance(room: Array, boxes: Array, radius: float, pose: Values) -> float:
    return _distance(room, boxes, pose[0], pose[1], pose[2]) - radius


@compiled
def sweep(room: Array, boxes: Array, radius: float, pose: Array, twist: Array, out: Array) -> float:
    """Move a ball along ``pose * exp(share * twist)`` up to the first obstacle; return the share.

    The ball can safely go as far as its clearance. Beside a wall that would never end, so it goes
    at least a fiftieth of its radius, and bisection then finds the point of contact.
    """
    speed = math.sqrt(twist[0] ** 2 + twist[1] ** 2 + twist[2] ** 2)
    share = 0.0 if speed > 0 else 1.0
    clearance = _distance(room, boxes, pose[0], pose[1], pose[2]) - radius
    while share < 1:
        ahead = min(share + max(clearance, radius / 50) / speed, 1.0)
        clearance = _clearance(room, boxes, radius, _along(pose, twist, ahead))
        if clearance < -_CONTACT:
            for _ in range(30):
                middle = (share + ahead) / 2
                if _clearance(room, boxes, radius, _along(pose, twist, middle)) < 0:
                    ahead = middle
                else:
                    share = middle
            break
        share = ahead
    end = _along(pose, twist, share)
    norm = math.sqrt(end[3] ** 2 + end[4] ** 2 + end[5] ** 2 + end[6] ** 2)
    for k in range(7):
        out[k] = end[k] if k < 3 else end[k] / norm
    return share

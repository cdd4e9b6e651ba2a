"""Where each frame is on the robot, from TF and from the robot's description."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from transforms3d import affines, euler, quaternions

from sm_bootstrap.chain import Mount
from sm_bootstrap.common import Array
from sm_bootstrap.logs.topics.messages import Place, child_frame, frame_of, place_of

#: Names of the robot's own frame (REP 105, REP 120), best first, under any namespace.
_BASES = ("base_link", "base_footprint", "base", "chassis")
_FIXED_FRAME = re.compile("odom|map|world|earth|utm")
#: A link whose position in metres, or quaternion, changes by more than this is a moving joint.
_RIGID = 1e-3


@dataclass
class Link:
    parent: str
    place: Place
    moves: bool = False


class Frames:
    """The tree of frames. TF outranks the description, and a later static link an earlier one."""

    def __init__(self) -> None:
        self.links: dict[str, Link] = {}
        #: The text of the robot's URDF, if there is one.
        self.description = ""
        self._described: set[str] = set()
        self._mounts: dict[str, Mount | None] = {}

    def add_transforms(self, message: Any, static: bool) -> None:
        for transform in message.transforms:
            child, parent, place = child_frame(transform), frame_of(transform), place_of(transform)
            if not math.isfinite(sum(place[0]) + sum(place[1])):
                continue
            link = self.links.get(child)
            if link is None or static or child in self._described:
                self._described.discard(child)
                self.put(child, Link(parent, place))
            elif not link.moves and link.parent == parent and _differ(link.place, place):
                self.put(child, Link(parent, place, moves=True))

    def add_description(self, urdf: str) -> None:
        # Imported late, as few logs have a description.
        from urdf_parser_py.urdf import Robot
        from urdf_parser_py.xml_reflection import core

        core.on_error = lambda _: None  # it would print a line for each of Gazebo's tags
        try:
            joints = Robot.from_xml_string(urdf.encode()).joints
        except Exception as error:  # the parser raises plain Exception
            raise ValueError("it is not URDF") from error
        self.description = urdf
        for joint in joints:
            if joint.child not in self.links:
                x, y, z = getattr(joint.origin, "xyz", None) or (0.0, 0.0, 0.0)
                w, *turn = euler.euler2quat(*getattr(joint.origin, "rpy", None) or (0, 0, 0))
                place = (x, y, z), (turn[0], turn[1], turn[2], w)
                self._described.add(joint.child)
                self.put(joint.child, Link(joint.parent, place, joint.type != "fixed"))

    def lineage(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root."""
        frames = [frame]
        while (link := self.links.get(frames[-1])) and link.parent not in frames:
            frames.append(link.parent)
        return frames

    def is_fixed(self, frame: str) -> bool:
        """Whether a frame belongs to the world: named so, as are all above it."""
        return all(_FIXED_FRAME.search(name.lower()) for name in self.lineage(frame))

    def mount(self, frame: str) -> Mount | None:
        """The frame's pose in the base, if rigid links join the two."""
        if frame not in self._mounts:
            base = min(self._bases(frame), default=None)
            self._mounts[frame] = None if base is None else self._pose(frame, base[-1])
        return self._mounts[frame]

    def height(self, frame: str) -> float | None:
        """Above the floor. ``base_link`` may be at any height; ``base_footprint`` is on it."""
        floors = [name for _, _, name in self._bases(frame) if name.endswith("base_footprint")]
        pose = self._pose(frame, floors[0]) if floors else None
        return pose.z if pose else None

    def put(self, child: str, link: Link) -> None:
        self.links[child] = link
        self._mounts.clear()

    def _bases(self, frame: str) -> Iterator[tuple[int, int, str]]:
        """The frames that may be the base of the robot that carries ``frame``, with their rank."""
        top = self._top(frame)
        for other in {top, *self.links}:
            lineage, name = self.lineage(other), other.rpartition("/")[2]
            if self._top(other) != top:
                continue
            if name in _BASES:
                yield _BASES.index(name), len(lineage), other
            elif other == top and (len(lineage) > 1 or (name.endswith(_BASES) and top != frame)):
                yield len(_BASES), 0, other

    def _top(self, frame: str) -> str:
        """The highest frame above this one that still travels with the robot."""
        on_robot = [name for name in self.lineage(frame)[1:] if not self.is_fixed(name)]
        return on_robot[-1] if on_robot else frame

    def _pose(self, frame: str, base: str) -> Mount | None:
        lineages = self.lineage(frame), self.lineage(base)
        shared = set(lineages[0]) & set(lineages[1])
        ours, theirs = ([self.links[f] for f in line if f not in shared] for line in lineages)
        if any(link.moves for link in (*ours, *theirs)):
            return None
        pose = np.linalg.inv(_composed(theirs)) @ _composed(ours)
        return Mount(*pose[:3, 3].tolist(), *euler.mat2euler(pose[:3, :3]))


def is_base(frame: str) -> bool:
    return frame.rpartition("/")[2] in _BASES


def _differ(one: Place, other: Place) -> bool:
    opposite = [-x for x in other[1]]
    turn = min(math.dist(one[1], other[1]), math.dist(one[1], opposite))
    return max(turn, math.dist(one[0], other[0])) > _RIGID


def _composed(links: list[Link]) -> Array:
    """The pose of the first link's child in the last one's parent."""
    pose = np.eye(4)
    for link in links:
        shift, (x, y, z, w) = link.place
        pose = affines.compose(shift, quaternions.quat2mat((w, x, y, z)), np.ones(3)) @ pose
    return pose

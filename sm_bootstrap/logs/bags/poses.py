"""The frames of a bag, and the poses that are hidden in TF or share a topic, as topics."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count, pairwise
from typing import Any

import numpy as np
from transforms3d.quaternions import qmult

from sm_bootstrap.logs.bags.storage import Bag, Extract, Topic
from sm_bootstrap.logs.topics.frames import Frames, is_base
from sm_bootstrap.logs.topics.messages import child_frame, frame_of, place_of, rotated

#: TF's first messages are all read, and about as many again from the rest of the bag.
_SURVEYED = 1000
_TRANSFORM = "geometry_msgs/msg/TransformStamped"


def read_frames(bag: Bag) -> Frames:
    """Also adds a topic such as ``/tf/odom/base_link`` for each pose of something that travels."""
    frames = Frames()
    sightings: dict[str, Counter[str]] = {}
    for topic in list(bag.topics.values()):
        if topic.is_tf:
            is_static = topic.name.endswith("_static")
            stride = 1 if is_static else topic.count // _SURVEYED | 1
            for k, (_, _, message) in enumerate(bag.messages([topic.name], _sampler(stride))):
                frames.add_transforms(message, is_static)
                for link in message.transforms:
                    seen = sightings.setdefault(child_frame(link), Counter())
                    seen[topic.name] += 1 if k < _SURVEYED else stride
        elif topic.name.endswith("robot_description") and topic.kind == "String":
            for message in bag.head(topic.name, 1):
                try:
                    frames.add_description(message.data)
                except ValueError:
                    bag.notes.append(f"{topic.name} is not URDF, and was left out.")
        elif topic.kind == "Odometry":
            _split(bag, topic)
    for child, link in frames.links.items():
        if link.moves and child in sightings and _travels(frames, child):
            ((source, messages),) = sightings[child].most_common(1)
            lineage = frames.lineage(child)
            _add(bag, source, lineage[:2], messages)
            if any(frames.links[frame].moves for frame in lineage[1:-1]):
                _add(bag, source, lineage, messages)
    return frames


def _sampler(stride: int) -> Callable[[str], bool]:
    numbers = count()
    return lambda _: (k := next(numbers)) < _SURVEYED or k % stride == 0


def _travels(frames: Frames, child: str) -> bool:
    """Whether a link joins the world to a body, rather than two parts of either."""
    above = frames.lineage(child)[1:]
    from_world = frames.is_fixed(above[0]) or (is_base(child) and not any(map(is_base, above)))
    return from_world and not frames.is_fixed(child)


def _add(bag: Bag, source: str, lineage: list[str], messages: int) -> None:
    name = f"{source}/{lineage[-1]}/{lineage[0]}"
    bag.topics[name] = Topic(name, _TRANSFORM, "", messages, (source, partial(_follower, lineage)))


def _follower(lineage: list[str]) -> Extract:
    """The first frame's pose in the last, at the first one's stamps and with the latest links."""
    latest: dict[str, Any] = {}
    parents = dict(pairwise(lineage))

    def extract(message: Any) -> Any:
        news = {
            child_frame(link): link
            for link in message.transforms
            if parents.get(child_frame(link)) == frame_of(link)
        }
        latest.update(news)
        if lineage[0] not in news or lineage[1] not in (*latest, lineage[-1]):
            return None
        pose = news[lineage[0]]
        for frame in lineage[1:-1]:
            # A link that TF never sends here is static, and only shifts the fixed frame.
            pose = _composed(latest[frame], pose) if frame in latest else pose
        return replace(pose, header=replace(pose.header, frame_id=lineage[-1]))

    return extract


def _composed(outer: Any, inner: Any) -> Any:
    (shift, turn), (position, orientation) = place_of(outer), place_of(inner)
    moved = np.add(shift, rotated(turn, position))
    w, x, y, z = (
        qmult(np.roll(turn, 1), np.roll(orientation, 1)) if math.isfinite(turn[0]) else [0] * 4
    )
    old = inner.transform
    translation, rotation = type(old.translation)(*moved), type(old.rotation)(x, y, z, w)
    return replace(inner, transform=type(old)(translation, rotation))


def _split(bag: Bag, topic: Topic) -> None:
    """Give each publisher that shares an Odometry topic a topic of its own."""
    head = bag.head(topic.name, 100)
    publishers = Counter((frame_of(message), child_frame(message)) for message in head)
    for pair, messages in publishers.items() if 1 < len(publishers) < 5 else ():
        name, share = "/".join([topic.name, *pair]), topic.count * messages // len(head)
        bag.topics[name] = Topic(name, topic.type, "", share, (topic.name, partial(_only, pair)))


def _only(pair: tuple[str, str]) -> Extract:
    return lambda message: message if (frame_of(message), child_frame(message)) == pair else None

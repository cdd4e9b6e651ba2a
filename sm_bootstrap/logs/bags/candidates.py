"""The accounts of the motion that a bag offers, as their types and names suggest them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto

from sm_bootstrap.bootstrap.swerve import Module
from sm_bootstrap.logs import names
from sm_bootstrap.logs.bags.joints import joints_of, steered_wheels
from sm_bootstrap.logs.bags.storage import Bag, Topic
from sm_bootstrap.logs.options import fits
from sm_bootstrap.logs.topics.inputs import Inputs
from sm_bootstrap.logs.topics.messages import POSE_TYPES, child_frame, frame_of, numbers
from sm_bootstrap.logs.topics.motors import MotorReader

#: Types that hold any numbers that their publisher likes.
_PLAIN = re.compile(r"((Float|U?Int)\d+(MultiArray)?|Vector3|Point)(Stamped)?$")
_STANDARD = re.compile(
    "(sensor|geometry|nav|nav2|std|tf2?|diagnostic|visualization|rosgraph|action|actionlib"
    "|trajectory|map|statistics|lifecycle|rcl|rosbag2|dynamic|bond)(_[a-z]+)?/"
)
_MOST_FIELDS = 32


class Rank(IntEnum):
    """Feedback before commands, and the wheels before what is computed from them."""

    JOINTS = auto()
    ODOMETRY = auto()
    FUSED_ODOMETRY = auto()
    POSES = auto()
    WHEEL_NUMBERS = auto()
    TWIST = auto()
    TWIST_COMMANDS = auto()
    JOINT_COMMANDS = auto()
    COMMAND_NUMBERS = auto()
    #: These two are sensors wherever there is another candidate.
    OBSERVED_POSES = auto()
    ANY_NUMBERS = auto()


@dataclass(frozen=True)
class Candidate:
    """One reading of some topics as the motor input, in the terms of the assembler."""

    specs: tuple[str, ...]
    rank: Rank
    kind: str | None = None
    steering: str | None = None
    steering_topic: str | None = None
    #: The type does not say which numbers drive the robot, or whether they are counts or rates.
    is_plain: bool = False
    #: Joints that may steer, and others that were not taken for wheels.
    left_out: tuple[str, ...] = ()
    modules: tuple[Module, ...] = ()
    knuckles: tuple[str, ...] = ()

    @property
    def topics(self) -> list[str]:
        return list(dict.fromkeys(spec.partition(":")[0] for spec in self.specs))

    @property
    def name(self) -> str:
        return ",".join(self.topics)

    def inputs(self) -> Inputs:
        steering = self.steering, self.steering_topic
        return Inputs(self.specs, self.kind, *steering, "", self.modules, self.knuckles)


def propose(bag: Bag, topics: Iterable[Topic], kind: str | None) -> list[Candidate]:
    """Those that show motion, best first; if none does, the best one."""
    ranked = [(r, topic) for topic in topics if topic.count > 1 and (r := rank_of(bag, topic))]
    ranked.sort(key=lambda pair: (pair[0], len(pair[1].name), pair[1].name))
    found: list[Candidate] = []
    for rank, topic in ranked:
        taken = {name for candidate in found for name in candidate.topics}
        # TF repeats the odometry, and is costly to read.
        is_copy = rank == Rank.POSES and any(c.rank < rank and c.rank != Rank.JOINTS for c in found)
        if topic.name not in taken and not is_copy and _moves(bag, topic.name, kind):
            peers = [peer for r, peer in ranked if r == rank and peer.name not in taken]
            found.append(candidate_of(bag, _with_other_wheels(bag, topic, peers), rank))
    return found or [candidate_of(bag, [topic.name], rank) for rank, topic in ranked[:1]]


def candidate_of(bag: Bag, specs: list[str], rank: Rank) -> Candidate:
    """Leaves out the casters, arms and heads that share a JointState topic with the wheels."""
    kinds = [bag.topics[spec.partition(":")[0]].kind for spec in specs]
    if len(specs) == 1 and kinds[0].startswith("AckermannDrive") and ":" not in specs[0]:
        return Candidate((f"{specs[0]}:speed",), rank, "rate", "steering_angle")
    if set(kinds) == {"JointState"} and (steered := _steered(bag, specs, rank)):
        return steered
    narrowed, left_out = [], []
    for spec, kind in zip(specs, kinds, strict=True):
        joints = joints_of(bag, spec) if kind == "JointState" and ":" not in spec else []
        active = [joint for joint in joints if not names.PASSIVE.search(joint)] or joints
        wheels = [joint for joint in active if "wheel" in joint.lower()] or active
        left_out += [joint for joint in joints if joint not in wheels]
        narrowed.append(spec if wheels == joints else f"{spec}:{','.join(sorted(wheels))}")
    is_typed = any(kind in ("JointState", *POSE_TYPES) or "Twist" in kind for kind in kinds)
    return Candidate(tuple(narrowed), rank, is_plain=not is_typed, left_out=tuple(left_out))


def with_joints(bag: Bag, candidate: Candidate, patterns: list[str]) -> Candidate:
    """The candidate with the steering joints that the user names, where those are several."""
    topics = [topic for topic in candidate.topics if bag.topics[topic].kind == "JointState"]
    joints = [j for word in patterns for t in topics for j in joints_of(bag, t) if fits(j, word)]
    steered = _steered(bag, list(candidate.specs), candidate.rank, joints) if joints[1:] else None
    return steered or replace(candidate, modules=(), knuckles=())


def _steered(bag: Bag, specs: list[str], rank: Rank, given: Sequence[str] = ()) -> Candidate | None:
    if not (found := steered_wheels(bag, specs, given)):
        return None
    held = {topic: joints_of(bag, topic) for topic in (spec.partition(":")[0] for spec in specs)}
    own = {topic: [j for j in found.wheels if j in joints] for topic, joints in held.items()}
    used = {*found.wheels, *(module.joint for module in found.modules)}
    return Candidate(
        tuple(f"{topic}:{','.join(wheels)}" for topic, wheels in own.items() if wheels),
        rank,
        steering=found.knuckles[0] if found.knuckles and (found.are_steered or given) else None,
        left_out=tuple(joint for joints in held.values() for joint in joints if joint not in used),
        modules=found.modules,
        knuckles=found.knuckles,
    )


def rank_of(bag: Bag, topic: Topic) -> Rank | None:
    is_command = bool(names.COMMAND.search(topic.name))
    if topic.kind == "JointState":
        return Rank.JOINT_COMMANDS if is_command else Rank.JOINTS
    if topic.kind.startswith("Twist"):
        is_seen = names.INERTIAL.search(topic.name) or names.OBSERVED.search(topic.name)
        return Rank.TWIST_COMMANDS if is_command else None if is_seen else Rank.TWIST
    if topic.kind in POSE_TYPES:
        return _pose_rank(bag, topic)
    is_plain = bool(_PLAIN.match(topic.kind))
    if _STANDARD.match(topic.type) and not is_plain:
        return None
    try:
        fields = [path for message in bag.head(topic.name, 1) for path in numbers(message)]
    except ValueError:
        return None
    if not 0 < len(fields) <= _MOST_FIELDS:
        return None
    if names.INERTIAL.search(f"{topic.name} {topic.kind}"):
        return None
    # One field called "count" or "speed" makes no motor of a sensor.
    named = [field for field in fields if names.MOTOR.search(field)]
    if len(named) < 2 and not names.MOTOR.search(f"{topic.name} {topic.kind}"):
        return Rank.ANY_NUMBERS
    is_command |= topic.kind.startswith("AckermannDrive")
    return Rank.COMMAND_NUMBERS if is_command else Rank.WHEEL_NUMBERS


def _pose_rank(bag: Bag, topic: Topic) -> Rank | None:
    frames = " ".join(f"{frame_of(m)} {child_frame(m)}" for m in bag.head(topic.name, 1))
    words = f"{topic.name} {frames}"
    if not frames or names.PLAN.search(topic.name) or names.TRUTH.search(topic.name):
        return None
    if topic.kind == "Odometry":
        others = (t for t in bag.topics.values() if t.kind == "Odometry" and t.count)
        is_second = not names.WHEEL_ODOMETRY.search(topic.name) and any(
            names.WHEEL_ODOMETRY.search(t.name) and not _is_observed(bag, t) for t in others
        )
        if is_second or _is_observed(bag, topic):
            return Rank.OBSERVED_POSES
        return Rank.FUSED_ODOMETRY if names.FUSED.search(topic.name) else Rank.ODOMETRY
    if "odom" in words and not names.OBSERVED.search(words):
        return Rank.POSES
    return Rank.OBSERVED_POSES if topic.within else None


def _is_observed(bag: Bag, odometry: Topic) -> bool:
    """Not by its fixed frame, which a simulator's wheel odometry may well call "world"."""
    children = [child_frame(message) for message in bag.head(odometry.name, 1)]
    return bool(names.OBSERVED.search(" ".join([odometry.name, *children])))


def _moves(bag: Bag, topic: str, kind: str | None) -> bool:
    """A joint_state_publisher without a source sends zeros for ever, and is no feedback."""
    reader, is_joints = None, bag.topics[topic].kind == "JointState"
    for _, _, message in bag.messages([topic]):
        reader = reader or MotorReader(topic, message, kind)
        steps = reader.read(message, 1.0).items()
        if any(abs(x) > 0 and not (is_joints and names.PASSIVE.search(n)) for n, x in steps):
            return True
    return False


def _with_other_wheels(bag: Bag, topic: Topic, peers: list[Topic]) -> list[str]:
    """Some drivers give each wheel, and the steering, a topic of its own."""
    if topic.kind == "JointState":
        joints = {peer.name: set(joints_of(bag, peer.name)) for peer in peers}
        chosen: list[str] = []
        for name in sorted(joints, key=lambda name: -len(joints[name])):
            if not any(joints[name] & joints[other] for other in chosen):
                chosen.append(name)
        if topic.name not in chosen:
            return [topic.name]
        driven = [name for name in chosen if any("wheel" in j.lower() for j in joints[name])]
        return sorted(driven or chosen)
    if topic.kind in POSE_TYPES or "Twist" in topic.kind:
        return [topic.name]
    widths = {peer.name: len(numbers(bag.head(peer.name, 1)[0])) for peer in peers}
    alike = [
        name
        for name, width in widths.items()
        if width == widths[topic.name] == 1 or names.family(name) == names.family(topic.name)
    ]
    fits = sum(widths[name] for name in alike) <= _MOST_FIELDS
    return sorted(alike) if fits else [topic.name]

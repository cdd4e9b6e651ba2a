"""Which topics of a bag are its motor input, and which are sensors of the world."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.bags.derived import is_integrated
from sm_bootstrap.logs.bags.storage import Bag, Topic
from sm_bootstrap.logs.options import LogOptions, fits, items, listed, select
from sm_bootstrap.logs.topics.assembler import Assembler
from sm_bootstrap.logs.topics.inputs import Inputs
from sm_bootstrap.logs.topics.messages import frame_of, numbers
from sm_bootstrap.logs.topics.motors import COMMAND_TOPIC, COUNTER_TOPIC, MotorReader
from sm_bootstrap.logs.topics.sensors import sensor_reader

_MOTOR_NAME = re.compile(
    r"odom|wheel|motor|joint|drive|steer|(?<![a-z])vel(?!od)|speed|rpm|pwm|goal|plan"
)
_UNMEASURED_POSE = re.compile(f"odom|goal|{COMMAND_TOPIC.pattern}")
_TRUTH_NAME = re.compile("truth|mocap|vicon|optitrack|vrpn|qualisys|world")
_SEEN_NAME = re.compile(
    "vis|vio|(?<![a-z])[vl]i?o(?![a-z])|cam|zed|t265|lidar|laser|scan|icp|rf2o|slam|gps"
)
_MOTOR_KINDS = re.compile("JointState|Twist|Ackermann|Joy|TF|tf|Trajectory|Controller|Path")
_OTHER_KINDS = re.compile(
    "Log|Event|Diagnostic|Clock|CameraInfo|Grid|Map|map|^Marker|Battery|Status|Statistics|Config"
    "|Feedback|Goal|Polygon|PoseArray|Particle|TimeReference|Compressed|Bool"
)
_ARRAY_KINDS = re.compile(r"(Float|U?Int)\d+(MultiArray)?$")
_FEWEST_MESSAGES = 5


@dataclass
class Choice:
    """The topics to read, as the assembler takes them, and why each other one is left out."""

    inputs: list[str] = field(default_factory=list)
    sensors: list[str] = field(default_factory=list)
    steering: str | None = None
    steering_topic: str | None = None
    input_kind: str | None = None
    #: Further accounts of the motion, each written like ``inputs``.
    others: list[list[str]] = field(default_factory=list)
    unused: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    #: Bytes that one row of samples takes.
    row_size: int = 0

    @property
    def input_topics(self) -> list[str]:
        return list(dict.fromkeys(spec.partition(":")[0] for spec in self.inputs))

    def assembler(self, sensors: list[str], **settings: Any) -> Assembler:
        return Assembler(
            self.inputs,
            sensors,
            steering=self.steering,
            steering_topic=self.steering_topic,
            input_kind=self.input_kind,
            others=[Inputs(specs) for specs in self.others],
            **settings,
        )


def choose(bag: Bag, options: LogOptions) -> Choice:
    choice = Choice(steering=options.steering, input_kind=options.input_kind)
    if options.steering and any(fits(name, options.steering) for name in bag.topics):
        choice.steering, choice.steering_topic = None, _named(bag, options.steering)[0]
    for item in items(options.inputs):
        topics, colon, fields = item.partition(":")
        choice.inputs += [topic + colon + fields for topic in _named(bag, topics)]
    choice.inputs = choice.inputs or _motor_topics(bag, choice)
    choice.inputs = [_wheels_only(bag, spec, choice) for spec in choice.inputs]

    choice.sensors = _named(bag, options.sensors)
    if both := set(choice.sensors) & set(choice.input_topics):
        raise InputError(f"{min(both)} cannot be both the motor input and a sensor")
    for topic in sorted(bag.topics.values(), key=lambda topic: (len(topic.name), topic.name)):
        if topic.name not in (*choice.input_topics, *choice.sensors, choice.steering_topic):
            reason = "not named by --sensors" if options.sensors else _objection(bag, topic, choice)
            if reason:
                choice.unused[topic.name] = reason
            else:
                choice.sensors.append(topic.name)
    if not options.sensors:
        _prefer_scans(bag, choice)
    _order(bag, choice)
    for topic in bag.topics.values():
        is_account = topic.kind in ("JointState", "Odometry", "Twist", "TwistStamped")
        if is_account and topic.name in choice.unused and _moves(bag, topic.name, Choice()):
            choice.others.append([_wheels_only(bag, topic.name, Choice())])
    return choice


def described(topics: list[Topic]) -> str:
    return listed((f"{topic.name} ({topic.kind})" for topic in topics), 30)


def _named(bag: Bag, selection: Any) -> list[str]:
    present = [topic for topic in bag.topics.values() if topic.count]
    try:
        names = select(selection, [topic.name for topic in present], "topic")
    except InputError:
        raise InputError(
            f"no messages on {listed(items(selection))}; the bag has: {described(present)}"
        ) from None
    for name in names:
        if _first(bag, name) is None:
            raise InputError(f"the bag does not define {name}'s type, {bag.topics[name].type}")
    return names


def _messages(bag: Bag, topic: str) -> Iterator[Any]:
    return (message for _, _, message in bag.messages([topic]))


def _first(bag: Bag, topic: str) -> Any:
    return next(_messages(bag, topic), None)


def _motor_topics(bag: Bag, choice: Choice) -> list[str]:
    """Feedback before commands, and the wheels themselves before what is computed from them."""

    def rank(topic: Topic) -> int | None:
        name = topic.name.lower()
        is_command = bool(COMMAND_TOPIC.search(name))
        if topic.kind == "JointState":
            return 6 if is_command else 0
        if topic.kind == "Odometry":
            return (
                None
                if _TRUTH_NAME.search(name)
                else 8
                if _SEEN_NAME.search(name)
                else 2
                if "filter" in name
                else 1
            )
        if topic.kind.startswith("Twist"):
            return 5 if is_command else 4
        if _ARRAY_KINDS.match(topic.kind) and topic.name != choice.steering_topic:
            is_motor = _names_motor(name) and not _is_passive(name)
            return None if not is_motor else 7 if is_command else 3
        return None

    ranked = [(r, t) for t in bag.topics.values() if (r := rank(t)) is not None and t.count > 1]
    ranked.sort(key=lambda pair: (pair[0], len(pair[1].name), pair[1].name))
    for place, topic in ranked:
        if _moves(bag, topic.name, choice):
            peers = [peer for rank, peer in ranked if rank == place and peer.kind == topic.kind]
            return _with_other_wheels(bag, topic, peers)
    return [topic.name for _, topic in ranked[:1]]


def _moves(bag: Bag, topic: str, choice: Choice) -> bool:
    """A joint_state_publisher without a source sends zeros for ever, and is no feedback."""
    reader = None
    for message in _messages(bag, topic):
        reader = reader or MotorReader(topic, message, choice.input_kind)
        steps = reader.read(message, 1.0)
        if any(abs(step) > 0 and not _is_passive(name) for name, step in steps.items()):
            return True
    return False


def _names_motor(topic: str) -> bool:
    return any(words.search(topic) for words in (_MOTOR_NAME, COMMAND_TOPIC, COUNTER_TOPIC))


def _is_passive(joint: str) -> bool:
    return bool(re.search("cast[eo]r|steer|swivel", joint.lower()))


def _joints(bag: Bag, topic: str) -> list[str]:
    names = (name for message in islice(_messages(bag, topic), 200) for name in message.name)
    return list(dict.fromkeys(names))


def _with_other_wheels(bag: Bag, topic: Topic, peers: list[Topic]) -> list[str]:
    """Some drivers give each wheel a topic of its own."""
    if topic.kind == "JointState":
        joints = {peer.name: set(_joints(bag, peer.name)) for peer in peers}
        chosen: list[str] = []
        for name in sorted(joints, key=lambda name: -len(joints[name])):
            if not any(joints[name] & joints[other] for other in chosen):
                chosen.append(name)
        if topic.name not in chosen:
            return [topic.name]
        driven = [name for name in chosen if any("wheel" in j.lower() for j in joints[name])]
        return sorted(driven or chosen)
    if _ARRAY_KINDS.match(topic.kind) and "Array" not in topic.kind:
        return sorted(peer.name for peer in peers)
    return [topic.name]


def _wheels_only(bag: Bag, spec: str, choice: Choice) -> str:
    """Leave out the casters, arms and heads that share a JointState topic with the wheels."""
    if ":" in spec or bag.topics[spec].kind != "JointState":
        return spec
    joints = [j for j in _joints(bag, spec) if not (choice.steering and fits(j, choice.steering))]
    active = [joint for joint in joints if not _is_passive(joint)] or joints
    wheels = [joint for joint in active if "wheel" in joint.lower()] or active
    if others := [joint for joint in joints if joint not in wheels]:
        choice.notes.append(
            f"Joints not taken for wheels: {listed(others)}. Name a steering joint with"
            f" --steering, and other joints with --inputs {spec}:A,B."
        )
        return f"{spec}:{','.join(sorted(wheels))}"
    return spec


def _objection(bag: Bag, topic: Topic, choice: Choice) -> str | None:
    """Why a topic is not taken for a sensor of the world, if it is not."""
    name = topic.name.lower()
    is_truth = bool(_TRUTH_NAME.search(name) or _SEEN_NAME.search(name))
    sees_world = topic.type.startswith("sensor_msgs/") or is_truth
    if topic.is_tf:
        return "frames, read only for a lidar's mount"
    if _MOTOR_KINDS.search(topic.kind) or (topic.kind == "Odometry" and not is_truth):
        return "derived from the motors"
    if topic.count < _FEWEST_MESSAGES:
        return "too few messages"
    if _OTHER_KINDS.search(topic.kind):
        return "not a sensor of the world" if "Compressed" not in topic.kind else "compressed"
    if (message := _first(bag, topic.name)) is None:
        return "the bag does not define its type"
    is_pose = any("_axis." in path or path == ".cos" for path in _paths(topic, message))
    if ("odom" in frame_of(message) and not is_truth) or (
        _names_motor(name)
        and not sees_world
        and not (is_pose and not _UNMEASURED_POSE.search(name))
    ):
        return "derived from the motors"
    try:
        if not _width(bag, topic.name):
            return "no numbers in it"
    except (ValueError, TypeError) as error:
        return str(error)
    is_truth |= bool(_TRUTH_NAME.search(frame_of(message)))
    if is_pose and not is_truth and choice.inputs:
        odometry = [t.name for t in bag.topics.values() if t.kind == "Odometry"]
        sources = [choice, *(Choice([name]) for name in odometry if not _TRUTH_NAME.search(name))]
        pairings = (source.assembler([topic.name], shortest_step=0.09) for source in sources)
        if any(is_integrated(bag, assembler) for assembler in pairings):
            return "only integrated odometry"
    return None


def _paths(topic: Topic, message: Any) -> list[str]:
    has_pose = re.match("Pose|Transform|Odometry", topic.kind)
    return list(numbers(message)) if has_pose else []


def _width(bag: Bag, topic: str) -> int:
    """Channels in the first messages; a detector may well start with nothing in view."""
    reader = None
    for k, message in enumerate(islice(_messages(bag, topic), 500)):
        reader = reader or sensor_reader(topic, message)
        reader.read(message)
        if reader.names and k >= 2:
            break
    return len(reader.names) if reader else 0


def _prefer_scans(bag: Bag, choice: Choice) -> None:
    """Drop the copies of a scan that filters publish, and costly sensors where there is a scan."""
    frames: dict[str, str] = {}
    for name in choice.sensors:
        if bag.topics[name].kind == "LaserScan":
            original = frames.setdefault(frame_of(_first(bag, name)) or name, name)
            if original != name:
                choice.unused[name] = f"the same scanner as {original}"
    for name in choice.sensors:
        if frames and bag.topics[name].kind in ("Image", "PointCloud2"):
            choice.unused[name] = "a scan is used instead"
    choice.sensors = [name for name in choice.sensors if name not in choice.unused]


def _order(bag: Bag, choice: Choice) -> None:
    """Put first the sensor that sets the rows' times: the one that most needs to be on time."""
    widths = {name: _width(bag, name) for name in choice.sensors}

    def merit(name: str) -> tuple[bool, bool, int]:
        topic = bag.topics[name]
        return topic.kind == "LaserScan", topic.kind != "Imu", widths[name] * topic.count

    choice.sensors.sort(key=merit, reverse=True)
    single = ("LaserScan", "Range", "Image", "PointCloud2")
    is_single = all(bag.topics[name].kind in single for name in choice.sensors)
    choice.row_size = sum(widths.values()) * (4 if is_single else 8)

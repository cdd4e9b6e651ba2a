"""Which topics of a bag may be its motor input, and which are sensors of the world."""

import re
from dataclasses import dataclass, field, replace
from itertools import islice

from sm_bootstrap.errors import InputError
from sm_bootstrap.logs import names
from sm_bootstrap.logs.bags.candidates import (
    Candidate,
    Rank,
    candidate_of,
    propose,
    rank_of,
    with_joints,
)
from sm_bootstrap.logs.bags.derived import is_integrated
from sm_bootstrap.logs.bags.storage import Bag, Topic
from sm_bootstrap.logs.options import LogOptions, fits, items, listed, select
from sm_bootstrap.logs.topics.assembler import Assembler
from sm_bootstrap.logs.topics.messages import POSE_TYPES, frame_of
from sm_bootstrap.logs.topics.sensors import sensor_reader
from sm_bootstrap.logs.topics.views import VIEW_TYPES, view_kind

MOTOR_KINDS = re.compile("JointState|Twist|Ackermann|Odometry")
_PLAN_KINDS = re.compile("Joy|Trajectory|Controller|Path")
_OTHER_KINDS = re.compile(
    "Log|Event|Diagnostic|Clock|CameraInfo|Grid|Map|map|^Marker|Battery|Status|Statistics|Config"
    "|Feedback|Goal|Polygon|PoseArray|Particle|TimeReference|Bool|String"
)
_FEWEST_MESSAGES = 5
UNDEFINED = "the bag does not define its type"


@dataclass
class Choice:
    """The topics to read, and why each other one is left out."""

    #: The accounts of the motion, best first. Only the first few may be the input.
    candidates: list[Candidate] = field(default_factory=list)
    contenders: int = 0
    sensors: list[str] = field(default_factory=list)
    unused: dict[str, str] = field(default_factory=dict)
    #: Bytes that one row of samples takes.
    row_size: int = 0


def choose(bag: Bag, options: LogOptions) -> Choice:
    choice = Choice(sensors=_named(bag, options.sensors, _SENSED))
    given = _given(bag, options)
    if both := set(choice.sensors) & set(given.topics if given else ()):
        raise InputError(f"{min(both)} cannot be both the motor input and a sensor")
    steering_topics = [name for name in bag.topics if fits(name, options.steering or "\0")]
    steering_topic = _named(bag, steering_topics[:1], ())[0] if steering_topics else None
    taken = {*choice.sensors, *(given.topics if given else ()), steering_topic}
    wholes = {topic.within[0] for topic in bag.topics.values() if topic.within}
    free = [t for t in bag.topics.values() if t.name not in taken and t.name not in wholes]

    proposed = propose(bag, free, options.input_kind)
    anchor = [*filter(None, [given]), *proposed][:1]
    strangers = _other_robots(bag, anchor[0].topics[0], [*anchor, *proposed]) if anchor else []
    choice.unused = {t.name: "another robot's" for t in free if _is_under(t.name, strangers)}
    proposed = [one for one in proposed if one.topics[0] not in choice.unused]
    likely = [one for one in proposed if one.rank < Rank.OBSERVED_POSES]
    contenders = [given] if given else likely or _last_resorts(bag, proposed)
    if options.input_kind or options.steering:
        # These options would make nonsense of an account whose type says it all.
        open_ = [one for one in contenders if one.is_plain or one.rank == Rank.JOINTS]
        contenders = open_ or contenders[:1]
    choice.contenders = len(contenders)
    choice.candidates = [_with_options(bag, one, options, steering_topic) for one in contenders]
    choice.candidates += [one for one in likely if one not in contenders]

    accounts = {topic for one in choice.candidates for topic in one.topics}
    for topic in sorted(bag.topics.values(), key=lambda topic: (len(topic.name), topic.name)):
        if topic.name in accounts:
            choice.unused[topic.name] = "another candidate for the motor input"
        elif topic.name not in taken and topic.name not in choice.unused:
            reason = "not named by --sensors" if options.sensors else _objection(bag, topic, choice)
            if reason:
                choice.unused[topic.name] = reason
            else:
                choice.sensors.append(topic.name)
    if not options.sensors:
        _drop_copies(bag, choice)
    _order(bag, choice)
    return choice


def described(topics: list[Topic]) -> str:
    return listed((f"{topic.name} ({topic.kind})" for topic in topics), 30)


_DRIVEN = (Rank.ODOMETRY, Rank.FUSED_ODOMETRY, Rank.POSES, Rank.OBSERVED_POSES)
_SENSED = _DRIVEN[::-1]


def _named(bag: Bag, selection: object, ranks: tuple[Rank, ...]) -> list[str]:
    """A topic that holds several poses, such as /tf, stands for the one whose rank comes first."""
    present = [topic for topic in bag.topics.values() if topic.count]
    try:
        chosen = select(items(selection), [topic.name for topic in present], "topic")
    except InputError:
        raise InputError(
            f"no messages on {listed(items(selection))}; the bag has: {described(present)}"
        ) from None
    for k, name in enumerate(chosen):
        if not bag.head(name, 1):
            cause = "cannot be decoded"
            if not bag.defines(name):
                cause = f"has the type {bag.topics[name].type}; give its definition with --msg"
            raise InputError(f"{name} {cause}")
        parts = [t for t in present if t.within and t.within[0] == name]
        ranked = [
            part.name for rank in (*ranks, None) for part in parts if rank_of(bag, part) == rank
        ]
        if bag.topics[name].is_tf and not ranked:
            raise InputError(f"{name} holds no pose of a frame that travels")
        chosen[k] = ranked[0] if ranked else name
    return list(dict.fromkeys(chosen))


def _given(bag: Bag, options: LogOptions) -> Candidate | None:
    specs = []
    for item in items(options.inputs):
        topics, colon, fields = item.partition(":")
        specs += [topic + colon + fields for topic in _named(bag, topics, _DRIVEN)]
    return candidate_of(bag, specs, Rank.JOINTS) if specs else None


def _with_options(
    bag: Bag, one: Candidate, options: LogOptions, steering_topic: str | None
) -> Candidate:
    one = with_joints(bag, one, options.steering.split(",")) if options.steering else one
    asked = None if one.modules or one.knuckles else options.steering
    steering = None if steering_topic else asked or one.steering
    kind = None if options.input_kind == "pose" else options.input_kind or one.kind
    left_out = tuple(name for name in one.left_out if not fits(name, steering or ""))
    return replace(
        one, kind=kind, steering=steering, steering_topic=steering_topic, left_out=left_out
    )


def _last_resorts(bag: Bag, proposed: list[Candidate]) -> list[Candidate]:
    """Topics that are named like no motor's, if something else is certain to be a sensor."""
    has_sensor = any(t.count and _is_sensor_type(t) for t in bag.topics.values())
    numbers = [one for one in proposed if one.rank == Rank.ANY_NUMBERS]
    return (numbers or proposed[:1]) if has_sensor else []


def _is_sensor_type(topic: Topic) -> bool:
    is_other = MOTOR_KINDS.search(topic.kind) or _OTHER_KINDS.search(topic.kind)
    return topic.type.startswith("sensor_msgs/") and not is_other and topic.kind != "Joy"


def _other_robots(bag: Bag, ours: str, candidates: list[Candidate]) -> list[str]:
    """Each robot of a fleet has a namespace with motors, and with sensors under the same names."""
    sensors: dict[str, set[str]] = {}
    for topic in filter(_is_sensor_type, bag.topics.values()):
        namespace, _, rest = topic.name.strip("/").partition("/")
        if rest and any(_is_under(one.topics[0], [namespace]) for one in candidates):
            sensors.setdefault(namespace, set()).add(rest)
    own = next((namespace for namespace in sensors if _is_under(ours, [namespace])), None)
    return [name for name in sensors if own and name != own and sensors[name] & sensors[own]]


def _is_under(topic: str, namespaces: list[str]) -> bool:
    return any(f"/{namespace}/" in f"/{topic}" for namespace in namespaces)


def _objection(bag: Bag, topic: Topic, choice: Choice) -> str | None:
    """Why a topic is not taken for a sensor of the world, if it is not."""
    if topic.is_tf or topic.name.endswith("robot_description"):
        return "frames, read for mounts and poses"
    if any(other.within and other.within[0] == topic.name for other in bag.topics.values()):
        return "shared, and read as one topic for each publisher"
    if topic.count < _FEWEST_MESSAGES:
        return "too few messages"
    if _OTHER_KINDS.search(topic.kind):
        return "not a sensor of the world"
    if not (head := bag.head(topic.name, 1)):
        return "cannot be decoded" if bag.defines(topic.name) else UNDEFINED
    if _is_derived(bag, topic, frame_of(head[0])):
        return "derived from the motors"
    try:
        if not _width(bag, topic.name):
            return "no numbers in it"
    except (ValueError, TypeError) as error:
        return str(error)
    if topic.kind in POSE_TYPES and not names.TRUTH.search(f"{topic.name} {frame_of(head[0])}"):
        sources = (one for one in choice.candidates if one.rank <= Rank.POSES and not one.is_plain)
        pairings = (Assembler(one.inputs(), [topic.name], shortest_step=0.09) for one in sources)
        if any(is_integrated(bag, assembler) for assembler in pairings):
            return "only integrated odometry"
    return None


def _is_derived(bag: Bag, topic: Topic, frame: str) -> bool:
    if topic.kind in POSE_TYPES:
        return rank_of(bag, topic) in _DRIVEN[:-1] or bool(names.PLAN.search(topic.name))
    if MOTOR_KINDS.search(topic.kind) or _PLAN_KINDS.search(topic.kind) or "odom" in frame:
        return True
    sees_world = topic.type.startswith("sensor_msgs/") or names.TRUTH.search(topic.name)
    is_named = names.MOTOR.search(topic.name) or names.PLAN.search(topic.name)
    return not sees_world and bool(is_named)


def _width(bag: Bag, topic: str) -> int:
    """Channels in the first messages; a detector may well start with nothing in view."""
    reader = None
    for k, (_, _, message) in enumerate(islice(bag.messages([topic]), 500)):
        reader = reader or sensor_reader(topic, message)
        reader.read(message)
        if reader.names and k >= 2:
            break
    return len(reader.names) if reader else 0


def _drop_copies(bag: Bag, choice: Choice) -> None:
    """Filters and converters publish a scanner's or a camera's data again, in the same frame."""
    originals: dict[tuple[str, str], str] = {}
    for name in choice.sensors:
        first = bag.head(name, 1)[0]
        kind = "scan" if bag.topics[name].kind == "LaserScan" else view_kind(first)
        if kind:
            device = "scanner" if kind == "scan" else "camera" if kind == "camera" else "sensor"
            original = originals.setdefault((device, frame_of(first) or name), name)
            if original != name:
                choice.unused[name] = f"the same {device} as {original}"
    choice.sensors = [name for name in choice.sensors if name not in choice.unused]


def _order(bag: Bag, choice: Choice) -> None:
    """Put first the sensor that sets the rows' times: the one that most needs to be on time."""
    widths = {name: _width(bag, name) for name in choice.sensors}

    def merit(name: str) -> tuple[bool, bool, int]:
        topic = bag.topics[name]
        return topic.kind == "LaserScan", topic.kind != "Imu", widths[name] * topic.count

    choice.sensors.sort(key=merit, reverse=True)
    single = ("LaserScan", "Range", *VIEW_TYPES)
    is_single = all(bag.topics[name].kind in single for name in choice.sensors)
    choice.row_size = sum(widths.values()) * (4 if is_single else 8)

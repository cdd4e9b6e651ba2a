"""What the reader tells the user about a bag. Every option that it suggests must work."""

from itertools import islice

from sm_bootstrap.bootstrap.swerve import wheels_in
from sm_bootstrap.chain import Chain
from sm_bootstrap.logs import names
from sm_bootstrap.logs.bags.candidates import Candidate, Rank, rank_of
from sm_bootstrap.logs.bags.choice import MOTOR_KINDS, UNDEFINED, Choice, described
from sm_bootstrap.logs.bags.storage import Bag
from sm_bootstrap.logs.options import listed
from sm_bootstrap.logs.topics.views import VIEW_TYPES


def no_input(bag: Bag) -> str:
    topics, cause, advice = bag.topics.values(), "found no motor input", ""
    if empty := [t.name for t in topics if not t.count and MOTOR_KINDS.search(t.kind)]:
        cause += f": the bag declares {listed(empty)}, but holds no message on any"
    if numbers := [t.name for t in topics if t.count and rank_of(bag, t) == Rank.ANY_NUMBERS]:
        advice = f". If {numbers[0]} is one, give --inputs {numbers[0]}"
    return _with_contents(bag, cause, advice)


def no_sensor(bag: Bag, choice: Choice) -> str:
    poses = [one for one in choice.candidates if Rank.ODOMETRY <= one.rank <= Rank.POSES]
    advice = ""
    if poses and (inputs := [one for one in choice.candidates if one is not poses[0]]):
        advice = (
            f". If {poses[0].name} is measured, and not computed from the wheels,"
            f" give --inputs {inputs[0].name} --sensors {poses[0].name}"
        )
    views = (name for name in choice.unused if bag.topics[name].kind in VIEW_TYPES)
    advice += "".join(f". {name} is not used: {choice.unused[name]}" for name in islice(views, 1))
    return _with_contents(bag, "found no sensor of the world", advice)


def _with_contents(bag: Bag, cause: str, advice: str) -> str:
    present = [topic for topic in bag.topics.values() if topic.count]
    if undefined := [topic for topic in present if not bag.defines(topic.name)]:
        first = max(undefined, key=lambda topic: bool(names.MOTOR.search(topic.name)))
        advice += f". To read {first.name}, give --msg {first.kind}.msg"
    return f"{cause}; the bag has: {described(present)}{advice}"


def choices(bag: Bag, choice: Choice, motors: Candidate, chain: Chain) -> list[str]:
    inputs, sensors = ([bag.topics[n] for n in part] for part in (motors.topics, choice.sensors))
    source = {"cumulative": "counts", "rate": "rates"}.get(motors.kind or "")
    source = source or ("commands" if chain.commanded else "feedback")
    fields = listed(chain.input_names)
    fields += f", steered by {chain.steering_name}" if chain.steering_name else ""
    notes = [
        f"Motor input: {source} from {described(inputs)}, as {fields}.",
        f"Sensors: {described(sensors)}.",
    ]
    steering = (chain.steering_name or "").split(",")
    if left_out := [joint for joint in motors.left_out if joint not in steering]:
        joints = ",".join([*wheels_in(chain.input_names), left_out[0]])
        notes.append(
            f"Joints not taken for wheels: {listed(left_out)}."
            f" To add one, give --inputs {motors.name}:{joints}."
        )
    others = [other.name for other in chain.other_motors]
    if others:
        notes.append(f"Other accounts of the motion: {listed(others)}.")
    read = {*motors.topics, motors.steering_topic, *",".join(others).split(",")}
    unused = {name: reason for name, reason in choice.unused.items() if name not in read}
    for reason in dict.fromkeys(unused.values()):
        topics = sorted(name for name, why in unused.items() if why == reason)
        notes.append(f"Not used ({reason}): {listed(topics)}.")
        if reason == UNDEFINED:
            notes[-1] += f" To read {topics[0]}, give --msg {bag.topics[topics[0]].kind}.msg."
    return notes


def losses(bag: Bag, chain: Chain, unplaced: int) -> list[str]:
    notes = [
        f"{n:,} messages on {topic} could not be decoded." for topic, n in bag.undecoded.items()
    ]
    if len(chain.starts) > 1:
        notes.append(
            f"Gaps, resets or clock jumps split the log into {len(chain.starts)} segments."
        )
    if unplaced > 0.02 * len(chain) + 2:
        notes.append(f"{unplaced:,} samples with no known motor input were left out.")
    return notes

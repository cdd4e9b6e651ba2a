"""The wheels and steering joints in a bag's JointState topics."""

from collections.abc import Sequence

import numpy as np

from sm_bootstrap.bootstrap.swerve import Module
from sm_bootstrap.common import Array
from sm_bootstrap.logs import names
from sm_bootstrap.logs.bags.storage import Bag
from sm_bootstrap.logs.options import fits
from sm_bootstrap.logs.steering import Arrangement, arranged, paired_by_motion
from sm_bootstrap.logs.topics.motors import MotorReader

#: So many messages with motion show which wheels have encoders, and which joint turns which.
_ENOUGH = 1500


def joints_of(bag: Bag, topic: str) -> list[str]:
    return list(dict.fromkeys(name for message in bag.head(topic, 200) for name in message.name))


def steered_wheels(bag: Bag, specs: Sequence[str], given: Sequence[str] = ()) -> Arrangement | None:
    """The car or swerve drive that some topics hold, if any. ``given`` are its steering joints."""
    asked = {topic: words.split(",") for topic, _, words in (s.partition(":") for s in specs)}
    held = [(topic, joint) for topic in asked for joint in sorted(joints_of(bag, topic))]
    picked = [
        j for t in asked for word in asked[t] for its, j in held if its == t and fits(j, word)
    ]
    free = [joint for _, joint in held if joint not in picked and not names.CASTER.search(joint)]
    joints = list(given) or [joint for joint in free if names.PIVOT.search(joint)]
    # A name that fits no joint is refused when the topic is read.
    if not joints or len(picked) < sum(bool(word) for words in asked.values() for word in words):
        return None
    steps, levels = _motion(bag, list(asked), joints)
    # A wheel that has no encoder is still published, and stays put while the others roll.
    rolling = [j for j in free if j in steps and not names.PASSIVE.search(j)]
    wheels = picked or [joint for joint in rolling if "wheel" in joint.lower()] or rolling
    wheels = [wheel for wheel in wheels if wheel not in joints]
    found = arranged(wheels, joints)
    if not found.modules and len(wheels) == len(joints) > 2:
        shown = {wheel: steps[wheel] for wheel in wheels if wheel in steps}
        in_order = tuple(map(Module, wheels, given))
        found = found._replace(modules=paired_by_motion(shown, levels) or in_order)
    # One joint that is merely named like a pivot, as a head's is, makes no car.
    is_car = found.knuckles and (given or joints[1:] or names.STEERING.search(joints[0]))
    if not wheels or not (found.modules or is_car):
        return None
    return found._replace(wheels=tuple(wheels)) if picked else found


def _motion(
    bag: Bag, topics: list[str], steering: list[str]
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The steps of the other joints that move and the steering's levels, as the drive begins."""
    readers: dict[str, MotorReader] = {}
    rows: list[dict[str, float]] = []
    for topic, _, message in bag.messages(topics):
        reader = readers.get(topic) or readers.setdefault(topic, MotorReader(topic, message, None))
        steps = reader.read(message, 1.0)
        moved = {
            name: step for name, step in steps.items() if abs(step) > 0 and name not in steering
        }
        if moved:
            rows.append(moved | {n: x for n, x in reader.levels(message).items() if n in steering})
        if len(rows) == _ENOUGH:
            break

    def table(joints: Sequence[str]) -> dict[str, Array]:
        return {name: np.array([row.get(name, 0.0) for row in rows]) for name in joints}

    return table(sorted({name for row in rows for name in row} - set(steering))), table(steering)

"""What the steering joints of a robot are to its wheels: swerve modules, or a car's knuckles."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from sm_bootstrap.bootstrap.swerve import Module
from sm_bootstrap.chain import Chain, Readings, Sensor
from sm_bootstrap.common import Array

_SIDES = {"left", "right"}
_SHORT = {"back": "rear", "l": "left", "r": "right"} | {
    short: f"{end} {side}"
    for letter, end in {"f": "front", "m": "middle", "r": "rear", "b": "rear"}.items()
    for side in _SIDES
    for short in (letter + side[0], side[0] + letter)
}
#: Radians per unit of a steering angle that declares none.
_UNITS = {"radians": 1.0, "degrees": math.pi / 180, "turns": math.tau}
_MOST_PAIRED = 6


class Arrangement(NamedTuple):
    """The wheels to take as inputs, and what the steering joints do."""

    wheels: tuple[str, ...]
    modules: tuple[Module, ...] = ()
    #: The one or two joints of a car or tricycle.
    knuckles: tuple[str, ...] = ()
    #: Whether the knuckles turn those very wheels, which then say nothing without them.
    are_steered: bool = False


def arranged(wheels: Sequence[str], joints: Sequence[str]) -> Arrangement:
    """By the places in their names, as in ``fl_drive`` and ``front_left_steer``."""
    own = dict(zip(joints, _distinctive(joints), strict=True))
    pairs = zip(wheels, _distinctive(wheels), strict=True)
    modules = tuple(
        Module(w, joint) for w, words in pairs for joint in joints if own[joint] == words
    )
    if len(modules) == len(joints) > 1 and not all(words <= _SIDES for words in own.values()):
        return Arrangement(tuple(wheels), modules)
    if len(joints) not in (1, 2):
        return Arrangement(tuple(wheels))
    middle = [wheel for wheel in wheels if not _words(wheel) & _SIDES]
    if len(joints) == len(middle) == 1 and len(wheels) == 3:
        return Arrangement(tuple(middle), (), tuple(joints), True)
    end = "rear" if "rear" in _words(joints[0]) else "front"
    fixed = tuple(wheel for wheel in wheels if end not in _words(wheel))
    return Arrangement(fixed or tuple(wheels), (), tuple(joints), not fixed)


def modules_of(wheels: Sequence[str], joints: Sequence[str]) -> tuple[Module, ...]:
    """Of joints that the user has listed: paired by their names, or else in order."""
    in_order = tuple(map(Module, wheels, joints)) if len(wheels) == len(joints) > 2 else ()
    return arranged(wheels, joints).modules or in_order


def nominal_places(wheels: Sequence[str]) -> list[complex]:
    """On a square as their names say, or else anticlockwise round a circle from the front left."""
    steps = {"front": 1, "rear": -1, "left": 1j, "right": -1j}
    named = [complex(sum(steps.get(word, 0) for word in _words(wheel))) for wheel in wheels]
    ring = np.exp(1j * np.pi * (2 * np.arange(len(wheels)) + 1) / len(wheels))
    return named if len(set(named)) == len(wheels) else list(ring)


def paired_by_motion(steps: Mapping[str, Array], levels: Mapping[str, Array]) -> tuple[Module, ...]:
    """The one pairing of wheels and steering joints under which they move a rigid body, if any."""
    if not 2 < len(steps) == len(levels) <= _MOST_PAIRED:
        return ()
    wheels = np.column_stack(list(steps.values()))

    def strain(joints: Sequence[str]) -> float:
        angles = np.column_stack([levels[joint] for joint in joints])
        return _strain(np.hstack([wheels * np.cos(angles), wheels * np.sin(angles)]))

    best, second = sorted(permutations(levels), key=strain)[:2]
    return tuple(map(Module, steps, best)) if strain(best) < strain(second) / 2 else ()


def expanded(
    steps: Array, wheels: Sequence[str], modules: Sequence[Module], levels: Mapping[str, Array]
) -> tuple[dict[str, Array], str]:
    """The inputs with two columns for each module, and the unit in which those agree best."""

    def columns(unit: float) -> dict[str, Array]:
        found = dict(zip(wheels, steps.T, strict=True))
        for module in modules:
            rolled = found.pop(module.wheel) * np.exp(1j * unit * levels[module.joint])
            found |= zip(module.columns, (rolled.real, rolled.imag), strict=True)
        return found

    def strain(unit: str) -> float:
        return _strain(np.column_stack(list(columns(_UNITS[unit]).values())))

    # Too small a unit hides all steering, and too large a one scrambles it.
    reach = max(np.ptp(levels[module.joint]) for module in modules)
    unit = min(
        (name for name, size in _UNITS.items() if size * reach > 0.3), key=strain, default=""
    )
    unit = unit if unit and strain(unit) < strain("radians") / 2 else "radians"
    return columns(_UNITS[unit]), unit


def knuckle_sensor(name: str, rows: Array, times: Array, levels: Array) -> Sensor:
    return Sensor(name, "steering", (), Readings(rows, times, np.reshape(levels, (-1, 1))))


def with_one_level(chain: Chain) -> Chain:
    """Where a knuckle steers, it is no sensor; and a pair of them act as one wheel between them."""
    knuckles = [sensor for sensor in chain.sensors if sensor.kind == "steering"]
    if chain.steering is None or not knuckles:
        return chain
    chain = replace(chain, sensors=tuple(one for one in chain.sensors if one not in knuckles))
    if len(knuckles) != 2:
        return chain
    rows = np.arange(len(chain))
    one, other = (np.interp(rows, k.readings.rows, k.readings.values[:, 0]) for k in knuckles)
    alike = np.corrcoef(one, other)[0, 1] if np.ptp(one) and np.ptp(other) else 0.0
    if abs(alike) < 0.9:
        return chain
    name = ",".join(knuckle.name for knuckle in knuckles)
    return replace(chain, steering=_between(one, np.sign(alike) * other), steering_name=name)


def _strain(columns: Array) -> float:
    """What a rigid body's three ways to move leave unexplained, in a typical row."""
    columns = np.nan_to_num(columns)
    ways = np.linalg.eigh(columns.T @ columns)[1][:, :-3]
    return float(np.linalg.norm(columns @ ways, axis=1).mean())


def _between(one: Array, other: Array) -> Array:
    """Ackermann's linkage keeps the two cotangents a constant apart, and parallel steering at 0."""
    if max(np.abs(one).max(), np.abs(other).max()) > 1.5:  # These are no radians.
        return (one + other) / 2
    a, b = np.tan(one), np.tan(other)
    terms = np.column_stack([2 * a * b, a + b, np.ones(len(a))])
    half = np.linalg.lstsq(terms, a - b, rcond=None)[0][0]
    return (np.arctan2(a, 1 + half * a) + np.arctan2(b, 1 - half * b)) / 2


def _words(name: str) -> set[str]:
    words: set[str] = set()
    for word in map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)):
        words.update(_SHORT.get(word, word).split())
    return words


def _distinctive(names: Sequence[str]) -> list[set[str]]:
    """The words of each name that not all of them have."""
    words = [*map(_words, names)]
    return [own - set.intersection(*words) for own in words]

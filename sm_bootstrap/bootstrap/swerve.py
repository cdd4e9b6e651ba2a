"""Swerve modules: wheels that each have a steering joint of their own.

A wheel that rolls by ``u`` at the steering angle ``d`` is the two inputs ``u cos d`` and
``u sin d``. As one complex number, they follow the body's twist ``(v, w)`` linearly:

    gain * u * exp(i d) = v + i w place

The size of ``gain`` is the wheel's radius, and its angle is where the wheel points at ``d = 0``.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sm_bootstrap.common import Array

_COSINE = re.compile(r"(.+)\*cos\((.+)\)")
#: Modules that are meant to agree still differ by up to this share, mostly while they swing.
_SCRUB = 0.25


class Module(NamedTuple):
    wheel: str
    joint: str

    @property
    def columns(self) -> tuple[str, str]:
        return f"{self.wheel}*cos({self.joint})", f"{self.wheel}*sin({self.joint})"


class Geometry(NamedTuple):
    """One entry for each module."""

    places: Array
    gains: Array
    #: 1 where the steering joint counts anticlockwise, and -1 where it counts clockwise.
    senses: Array


def modules_in(inputs: Sequence[str]) -> list[Module]:
    """The modules whose two columns are among some inputs."""
    found = (Module(*match.groups()) for name in inputs if (match := _COSINE.fullmatch(name)))
    return [module for module in found if module.columns[1] in inputs]


def wheels_in(inputs: Sequence[str]) -> list[str]:
    """The inputs, with each module's wheel in place of its two columns."""
    wheels = {name: module.wheel for module in modules_in(inputs) for name in module.columns}
    return list(dict.fromkeys(wheels.get(name, name) for name in inputs))


def rolled(inputs: Sequence[str], steps: Array) -> Array:
    """``u exp(i d)`` of each module, from values of the inputs along the last axis."""
    pairs = [[inputs.index(name) for name in module.columns] for module in modules_in(inputs)]
    return steps[..., pairs] @ [1, 1j]


def aimed(rolls: Array) -> tuple[Array, Array]:
    """The inverse of ``rolled``: each wheel's roll, and its angle within a quarter turn of zero."""
    senses = np.where((rolls.real < 0) | ((rolls.real == 0) & (rolls.imag < 0)), -1, 1)
    return senses * np.abs(rolls), np.angle(senses * rolls + 0.0)


def rigid_part(inputs: Sequence[str], driven: Array) -> Array:
    """Of the combinations that were driven, strongest first, those that are more than scrub."""
    sizes = np.linalg.norm(driven, axis=0)
    is_scrub = modules_in(inputs) and sizes[3:].max(initial=0) < _SCRUB * sizes.max(initial=0)
    return driven[:, :3] if is_scrub else driven


def rigid_geometry(rolls: Array, twists: Array) -> Geometry:
    """From some motions in which no wheel slips: ``(motions, modules)`` and ``(motions, 3)``."""
    travel, turn = twists[:, :2] @ [1, 1j], twists[:, 2]

    def fit(roll: Array, sense: int) -> tuple[float, complex, complex, int]:
        design = np.column_stack([-1j * turn, roll.real + 1j * sense * roll.imag])
        place, gain = found = np.linalg.lstsq(design, travel, rcond=None)[0]
        return float(np.linalg.norm(design @ found - travel)), place, gain, sense

    fits = [min(fit(roll, 1), fit(roll, -1), key=lambda each: each[0]) for roll in rolls.T]
    return Geometry(*map(np.array, list(zip(*fits, strict=True))[1:]))


def contested_geometry(effects: Array) -> Geometry:
    """From the twist of each input alone, ``(3, modules)`` as cosine plus ``i`` times sine.

    Where modules work against each other, the body is taken to move so that they slip least.
    """
    turn = effects[2]
    ahead, aside = (
        row - turn * (np.vdot(turn, row) / np.vdot(turn, turn)).real for row in effects[:2]
    )
    senses = np.sign((ahead.conj() * aside).imag)
    ahead, aside, turn = effects.real + 1j * senses * effects.imag
    # The middle of the modules is the one point that a module pushes equally far in any direction.
    middle = np.vdot(turn, 1j * ahead - aside) / np.vdot(turn, turn)
    gains = len(turn) * (ahead - middle.imag * turn).conj()
    arms = -1j * turn / gains.conj()
    return Geometry(middle + arms / np.vdot(arms, arms).real, gains, senses)


def layout_axis(places: Array, near: float) -> float:
    """The direction nearest to ``near`` that the modules stand square to, or else ``near``."""
    ordered = places[np.argsort(np.angle(places - places.mean()))]
    ways = 12 if len(places) == 3 else 4
    squareness = np.exp(1j * ways * (np.angle(ordered - np.roll(ordered, 1)) - near)).mean()
    is_regular = len(places) > 2 and abs(squareness) > 0.9
    return near + float(np.angle(squareness)) / ways * is_regular

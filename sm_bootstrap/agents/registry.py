"""Strategies by name. Each is imported only when it is asked for."""

import math
from importlib import import_module
from inspect import isabstract, signature
from typing import Any

import numpy as np

from sm_bootstrap.agents.strategy import Body, Strategy
from sm_bootstrap.errors import InputError

BUILT_IN = {
    "S": "patterns:Simple",
    "SA": "patterns:SimpleAligned",
    "R": "patterns:Returning",
    "RA": "patterns:ReturningAligned",
    "loops": "loops:Loops",
    "active": "active:Active",
    "tour": "tour:Tour",
    "sox": "sox:Sox",
    "follow": "follow:Follow",
    "places": "places:Places",
    "servo": "servo:Servo",
    "gaits": "gaits:Gaits",
    "amplitudes": "gaits:Amplitudes",
    "markov": "markov:Markov",
    "heading": "heading:Heading",
    "reach": "reach:Reach",
    "gaze": "gaze:Gaze",
}


def strategy_class(name: str | type[Strategy]) -> type[Strategy]:
    """The class of a built-in strategy, or a user's: itself, or as ``package.module:Class``."""
    found = _imported(name) if isinstance(name, str) else name
    if not (isinstance(found, type) and issubclass(found, Strategy)) or isabstract(found):
        raise InputError(f"{name!r} is not a subclass of sm_bootstrap.Strategy with an act method")
    return found


def _imported(name: str) -> Any:
    target = f"{__package__}.{BUILT_IN[name]}" if name in BUILT_IN else name
    module, _, attribute = target.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), attribute)):
        choices = ", ".join(BUILT_IN)
        raise InputError(
            f"unknown strategy {name!r}; give package.module:Class or one of {choices}"
        )
    try:
        found = getattr(import_module(module), attribute, None)
    except ImportError as error:
        unfound = error.name in (module, module.partition(".")[0])
        hint = "; name the module without .py, and put its folder on PYTHONPATH" * unfound
        raise InputError(f"cannot load the strategy {name!r}: {error}{hint}") from error
    if found is None:
        raise InputError(f"cannot load the strategy {name!r}: {module} has no {attribute}")
    return found


def make_strategy(
    name: str | type[Strategy], body: Body, rng: np.random.Generator, **settings: Any
) -> Strategy:
    kind = strategy_class(name)
    if not 0 < body.step < math.inf:
        raise InputError("the step must be a positive number")
    try:
        signature(kind).bind(body, rng, **settings)
    except TypeError as error:
        raise InputError(f"wrong settings for the strategy {name!r}: {error}") from error
    return kind(body, rng, **settings)

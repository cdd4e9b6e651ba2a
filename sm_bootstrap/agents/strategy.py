"""The interface between a behaviour and whatever body runs it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array


@dataclass(frozen=True)
class Body:
    """All that a strategy is told about its robot."""

    inputs: int
    channels: int
    #: The norm of a full-sized control, in the units of the motor input.
    step: float
    #: The channels' names, where they are known. Only strategies built for one body read them.
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Observation:
    """The outcome of the last control."""

    #: The newest value of every channel.
    sample: Array
    #: The input that was really executed; zeros before the first control.
    executed: Array
    #: Whether an obstacle cut the control short.
    blocked: bool = False


class Strategy(ABC):
    """A behaviour. Subclasses take their own settings as keyword arguments with defaults."""

    def __init__(self, body: Body, rng: np.random.Generator) -> None:
        self.body = body
        self.rng = rng

    def advise(self, model: Model, units: Array) -> None:  # noqa: B027
        """Take note of the latest calibration, whose inputs are ``units`` times the controls."""

    @abstractmethod
    def act(self, observation: Observation) -> Array | None:
        """The next control, as an increment of each input, or None when there is no more to do."""

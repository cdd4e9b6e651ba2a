"""What the nodes tell each other.

The gate reports its state once a cycle, and the source that drives answers each report with a
request. A request counts only if it carries the gate's current permit. Every stop by the gate
makes a new permit, so nothing that was driving can go on afterwards without being started again.
"""

import json
from dataclasses import dataclass, field, fields
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.common import Array

_Record = TypeVar("_Record")

#: Stamps are whole nanoseconds but travel as floats; times closer than this are the same instant.
INSTANT = 1e-6


@dataclass(frozen=True)
class GateState:
    simulation: str
    time: float
    #: By ``time.monotonic``. A simulation's nodes share it, and so can tell history from news.
    issued: float
    #: Seconds from one state to the next.
    period: float
    motors: list[str]
    limits: list[float]
    ramp_time: float
    permit: str
    #: Who is driving, if anyone.
    source: str
    #: Why nobody may drive now, if so.
    problem: str
    #: Why the last drive ended.
    stopped: str
    #: The increment of each motor that was commanded since the last state.
    sent: list[float]
    #: The command that holds until the next state.
    velocity: list[float]
    #: Whether the guard ended or refused a motion since the last state.
    blocked: bool
    #: Why the source that drives is held still for now, if so.
    holding: str = ""
    #: Metres: the circle round the robot that the guard keeps free, less its margin; 0 is unknown.
    radius: float = 0.0
    #: The steering joints, the levels that they were last sent, and the limit on those.
    joints: list[str] = field(default_factory=list)
    levels: list[float] = field(default_factory=list)
    max_steering: float = 0.0


@dataclass(frozen=True)
class Request:
    simulation: str
    source: str
    permit: str
    #: The time of the state that this answers.
    time: float
    #: None ends the drive, for the given reason.
    velocity: list[float] | None
    reason: str = ""
    #: From the motors to ``vx vy wz`` in metres, row by row, if the source has a calibration.
    matrix: list[list[float]] | None = None
    #: The lidar's ``x y yaw`` by that calibration, then 1 if it is upright, -1 if not, or else 0.
    lidar: list[float] | None = None
    #: Whether the source follows a route round what it sees, and brakes in time for its end.
    planned: bool = False
    #: The level of each steering joint. Without them a steered robot only stands still.
    steering: list[float] | None = None


@dataclass(frozen=True)
class Sensed:
    """A row of the chain, as the mapper passes it on."""

    #: By the nodes' clock, and as it stands in the log, which is by the driver's.
    time: float
    stamp: float
    starts_segment: bool
    blocked: bool
    #: In the order of the gate's motors.
    executed: Array
    sample: Array

    def as_numbers(self) -> Array:
        head = [self.time, self.stamp, self.starts_segment, self.blocked, len(self.executed)]
        return np.concatenate([head, self.executed, self.sample])

    @classmethod
    def from_numbers(cls, values: ArrayLike) -> "Sensed":
        numbers = np.asarray(values)
        time, stamp, start, blocked, motors = numbers[:5].tolist()
        return cls(time, stamp, bool(start), bool(blocked), *np.split(numbers[5:], [int(motors)]))


def encode(record: Any) -> str:
    """JSON, because a package of pure Python can define no message types."""
    return json.dumps(vars(record))


def decode(kind: type[_Record], text: str) -> _Record:
    """Anyone can publish on these topics, so each field's type is checked."""
    record: Any = kind(**json.loads(text, parse_int=float))
    for entry in fields(record):
        if not _is_a(getattr(record, entry.name), entry.type):
            raise ValueError(f"{entry.name} has the wrong type")
    return record


def _is_a(value: Any, kind: Any) -> bool:
    if isinstance(kind, UnionType):
        return any(_is_a(value, option) for option in get_args(kind))
    if get_origin(kind) is list:
        return isinstance(value, list) and all(_is_a(each, *get_args(kind)) for each in value)
    return isinstance(value, kind)

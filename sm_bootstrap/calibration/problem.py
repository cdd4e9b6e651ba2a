"""The one problem: a vector of parameters, and a sum of terms that score it.

twist = matrix @ steering(actuator(inputs))
loss  = sum of the terms' negative log densities + the parameters' priors
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from sm_bootstrap.bootstrap.actuator import Actuator, Driven, Steering
from sm_bootstrap.calibration.motion import Path
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.chain import Mount
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2, rows_of

#: A parameter's owner, which is a sensor's name or one of those below, and its own name.
Key = tuple[str, str]
BODY, MOTORS, STEERING = "", " motors", " steering"
MATRIX: Key = (BODY, "matrix")
#: How much less the robot turns in a spin than on a wide curve. It is only ever a rival.
SKID: Key = (BODY, "skid")
PLANAR = rows_of(SE2.axes)

#: Derivatives are differences over this share of a parameter's spread.
_NUDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Parameter:
    value: Array
    #: The standard deviation of its prior. With no ``mean`` the prior does not pull: it only
    #: bounds the steps, and the error of a parameter that nothing measures.
    spread: Array | float
    mean: Array | float | None = None
    least: Array | float = -np.inf
    #: Whether the prior has Student-t tails, so that evidence can overrule it by any amount.
    yields: bool = False

    @classmethod
    def near(cls, mean: float, spread: float, size: int = 1, **more: Any) -> "Parameter":
        return cls(np.full(size, float(mean)), spread, mean, **more)

    @classmethod
    def free(cls, value: Any, spread: Array | float, **more: Any) -> "Parameter":
        return cls(np.array(value, float, ndmin=1), spread, **more)


@dataclass(frozen=True, eq=False)
class Tilt:
    #: The unit vector that points up, in a sensor's frame, and its standard error in radians.
    up: Array
    std: float

    @property
    def angles(self) -> tuple[float, float]:
        """The sensor's roll and pitch."""
        x, y, z = self.up
        return float(np.arctan2(y, z)), float(np.arctan2(-x, np.hypot(y, z)))


@dataclass(frozen=True)
class Device:
    """What is known of a sensor before the fit."""

    name: str
    kind: str
    channels: tuple[str, ...]
    sees: Literal["pose", "position", "heading"] = "pose"
    #: The relative standard errors of its turns and of its metres. None: its unit is unknown.
    turn_floor: float = 1e-6
    length_floor: float | None = None
    mount: Mount | None = None
    #: How much its word counts on which way is left; 1 for a sensor whose mount is declared.
    handedness: float = 0.0
    #: Whether its track follows the inputs within a step, and so cannot show how motors differ.
    smoothed: bool = False
    #: Whether its scale is only a gyro's, which evidence can overrule by any amount.
    yields: bool = False
    #: What its front end found, as fields of ``SensorFit``, and as sentences.
    found: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    tilt: Tilt | None = None


@dataclass(frozen=True, eq=False)
class Score:
    """One term's loss, row by row."""

    #: When each row's motion took place, on the timeline's clock.
    times: Array
    losses: Array
    #: ``(rows, parameters)``.
    slopes: Array
    #: ``(rows, errors, parameters)``. The sum of ``root.T @ root`` is the loss' curvature.
    roots: Array
    #: How many independent samples the rows amount to.
    count: float
    #: The term with its own noise fitted a step further.
    retuned: "Term"


@dataclass(frozen=True, eq=False)
class Term(ABC):
    """One sensor's share of the loss. A new kind of measurement is one subclass."""

    device: Device
    #: A first estimate of the sensor's twist in each row, in its own frame, and of its time offset.
    guess: Array
    offset: float
    #: -1 if the sensor sees the mirror image of the frame that the matrix is fitted in.
    hand: int = field(default=1, kw_only=True)
    #: The relative error in turn gains that the model of the sensor itself leaves.
    leeway: float = field(default=0.0, kw_only=True)
    #: The factor by which errors that rest on it exceed their estimate.
    caution: float = field(default=1.0, kw_only=True)

    @abstractmethod
    def parameters(self) -> dict[str, Parameter]:
        """Those that it has beside a time offset, a mount and scales."""

    @abstractmethod
    def score(self, problem: "Problem") -> Score: ...

    @abstractmethod
    def drift(self, problem: "Problem") -> Array:
        """The variance that dead reckoning gains in a step: in place, and in heading."""

    def misfits(self, problem: "Problem") -> "Misfits | None":
        """Where the sensor saw something else than the wheels tell, if it can say."""
        return None

    def without(self, stretches: Array) -> "Term":
        """With no say on the ``(n, 2)`` stretches of time. What is left counts as sound."""
        return self

    def polished(self, problem: "Problem") -> "Problem":
        """The problem at a better minimum of this term than its score can find, if it has one."""
        return problem

    @property
    def objections(self) -> tuple[str, ...]:
        """Why its minimum may be the wrong one."""
        return ()


@dataclass(frozen=True, eq=False)
class Misfits:
    """A sensor's shortest comparisons with the wheels."""

    #: ``(n, 2)``, on the timeline's clock.
    spans: Array
    gross: Array
    #: The size of the motion that it saw, over that which the wheels tell; NaN if it lost track.
    ratios: Array


@dataclass(frozen=True, eq=False)
class Problem:
    timeline: Timeline
    terms: tuple[Term, ...]
    parameters: Mapping[Key, Parameter]
    group: str = "SE2"
    #: The rows of SE(3) that the matrix has.
    axes: Array = field(default_factory=lambda: PLANAR)
    driven: Driven = "fixed axle"

    def own(self, owner: str) -> dict[str, Array]:
        return {name: p.value for (whose, name), p in self.parameters.items() if whose == owner}

    @cached_property
    def columns(self) -> dict[Key, slice]:
        """Where each parameter stands in the vector."""
        ends = np.cumsum([len(each.value) for each in self.parameters.values()]).tolist()
        return dict(zip(self.parameters, map(slice, [0, *ends], ends), strict=False))

    @cached_property
    def spreads(self) -> Array:
        return np.concatenate([p.spread + 0 * p.value for p in self.parameters.values()])

    @cached_property
    def matrix(self) -> Array:
        """With the six rows of SE(3), per step of each input."""
        matrix = np.zeros((6, self.timeline.rank))
        matrix[self.axes] = self.parameters[MATRIX].value.reshape(len(self.axes), -1)
        return matrix

    @property
    def turn_rows(self) -> Array:
        """The entries of ``MATRIX``, with zeros in place of its travel."""
        return (self.matrix * (np.arange(6) >= 3)[:, None])[self.axes].ravel()

    @property
    def logged_matrix(self) -> Array:
        """Per unit of each column as it is logged."""
        return self.matrix @ self.timeline.effort * self.timeline.units(self.steering)

    @property
    def actuator(self) -> Actuator:
        found: dict[str, Any] = {
            name: float(value[0]) if name == "time_constant" else tuple(value.tolist())
            for name, value in self.own(MOTORS).items()
        }
        return Actuator(**found)

    @property
    def steering(self) -> Steering | None:
        if (guess := self.timeline.steering) is None:
            return None
        gain, offset = (float(self.own(STEERING)[name][0]) for name in ("gain", "offset"))
        aside = float(self.own(STEERING).get("aside", [0.0])[0])
        return Steering(guess.input, self.driven, gain, offset, aside=aside)

    @cached_property
    def inputs(self) -> Array:
        """What the matrix multiplies in each row."""
        timeline = self.timeline
        steps = self.actuator.respond(timeline.steps, timeline.durations)
        return timeline.expanded(steps, self.steering) @ timeline.effort.T

    def path(self, turn_scale: float = 1.0) -> Path:
        """As a sensor sees it that overstates all turns by a factor."""
        if turn_scale not in self._paths:
            matrix = self.matrix[PLANAR] * [[1], [1], [turn_scale]]
            twists = self.inputs @ matrix.T
            if SKID in self.parameters:
                twists[:, 2] *= 1 - self.parameters[SKID].value * _spinning(twists)
            self._paths[turn_scale] = Path(self.timeline, twists)
        return self._paths[turn_scale]

    @cached_property
    def _paths(self) -> dict[float, Path]:
        return {}

    def true_times(self, owner: str, stamps: Array) -> Array:
        """A sensor's stamps on the clock of the inputs."""
        own, clock = self.own(owner), self.timeline.clock
        drift = own.get("clock_drift", 0.0) * (stamps - (clock[0] + clock[-1]) / 2)
        return stamps - own.get("time_offset", 0.0) - drift

    def seen_by(self, term: Term) -> tuple[Array, float]:
        """A term's ``guess`` and ``offset`` as this problem has them."""
        own, twists = self.own(term.device.name), self.inputs @ self.matrix[PLANAR].T
        travel = own["length_scale"] * (twists @ [1, 1j, 1j * complex(*own["place"])])
        travel = travel * np.exp(-1j * own.get("yaw", 0))
        guess = np.column_stack([travel.real, term.hand * travel.imag, term.hand * twists[:, 2]])
        return guess, float(own.get("time_offset", [0.0])[0])

    def changed(self, parameters: Mapping[Key, Parameter]) -> "Problem":
        other = replace(self, parameters={**self.parameters, **parameters})
        # Whatever does not depend on the change is handed on, rather than computed again.
        owners = {owner for owner, _ in parameters}
        for name, rests_on in ("inputs", {MOTORS, STEERING}), ("_paths", {MOTORS, STEERING, BODY}):
            if not owners & rests_on:
                vars(other)[name] = getattr(self, name)
        return other

    def moved(self, step: Array) -> "Problem":
        return self.changed(
            {
                key: replace(each, value=np.maximum(each.value + part, each.least))
                for key, each in self.parameters.items()
                if (part := step[self.columns[key]]).any()
            }
        )

    def nudged(
        self, owner: str, names: tuple[str, ...] = ()
    ) -> Iterator[tuple[int, float, "Problem"]]:
        """For differences: each column of an owner's parameters, its step and the moved problem."""
        for key, columns in self.columns.items():
            if key[0] == owner and (not names or key[1] in names):
                for entry, column in enumerate(range(columns.start, columns.stop)):
                    step, each = _NUDGE * self.spreads[column], self.parameters[key]
                    value = each.value + step * (np.arange(len(each.value)) == entry)
                    yield column, step, self.changed({key: replace(each, value=value)})

    @cached_property
    def nudged_motions(self) -> list[tuple[int, float, "Problem"]]:
        """``nudged`` for the parameters that all terms share."""
        return [each for owner in (BODY, MOTORS, STEERING) for each in self.nudged(owner)]

    def without(self, term: Term) -> "Problem":
        kept = {key: each for key, each in self.parameters.items() if key[0] != term.device.name}
        return replace(self, terms=tuple(t for t in self.terms if t is not term), parameters=kept)


def _spinning(twists: Array) -> Array:
    """From -1/2 on a straight to 1/2 in a spin, with turn and travel in units of their means."""
    sizes = np.abs([twists[:, 2], twists[:, :2] @ [1, 1j]])
    turn, travel = sizes / (sizes.mean(axis=1, keepdims=True) + 1e-300)
    return np.asarray(turn / (turn + travel + 1e-300) - 0.5)

"""What a calibration finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from sm_bootstrap.bootstrap.actuator import Actuator, Knuckle, Steering
from sm_bootstrap.chain import Chain, Source
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import Group, group_named

Verdict = Literal["determined", "partial", "undetermined"]

#: What a length unit, a mirror or a front rests on: nothing, the user's word, the meaning of a
#: Twist or Odometry input, the geometry of a laser scan, or another sensor's declaration.
Basis = Literal["assumed", "user", "input", "scan", "sensor"]

#: ``x y z roll pitch yaw`` in the body frame, with None for what motion cannot show.
Placement = tuple[float | None, ...]


@dataclass(frozen=True)
class SensorFit:
    """What was found about one sensor. None is a quantity that it lacks or nothing measured."""

    kind: str
    used: bool
    #: Why it was left out.
    reason: str | None = None
    mount: Placement | None = None
    mount_std: Placement | None = None
    #: Where TF or the robot's description puts it.
    declared_mount: Placement | None = None
    #: Its stamp minus the true time, on the clock of the motor feedback, in seconds.
    time_offset: float | None = None
    time_offset_std: float | None = None
    #: Seconds that the offset gains per second; the offset is that of the middle of the log.
    clock_drift: float | None = None
    clock_drift_std: float | None = None
    #: Logged over true: of its lengths if it has any, and else of its turns.
    scale: float | None = None
    scale_std: float | None = None
    #: What a gyro reads at rest about the vertical, in its own units.
    bias: float | None = None
    bias_std: float | None = None
    #: The turns that it shows when asked alone, over those of the calibration.
    own_turn: float | None = None
    own_turn_std: float | None = None
    #: Seconds from a scan's first beam to its last; negative if the last is measured first.
    sweep: float | None = None
    #: A scan's declared span over its true one, where they differ.
    angle_scale: float | None = None
    #: In pixels, of a camera that has no ``CameraInfo``.
    focal_length: float | None = None
    focal_length_std: float | None = None
    #: ``soft_iron @ (field - hard_iron)`` goes round a circle as the robot turns. Both are in a
    #: magnetometer's axes, and do nothing along the vertical, which turning does not show.
    hard_iron: tuple[float, ...] | None = None
    soft_iron: tuple[tuple[float, ...], ...] | None = None
    #: Radians from the first beam to the last, of columns that were found to be a scan.
    span: float | None = None
    #: Whether it shows turns the other way round than its declaration says.
    mirrored: bool = False


@dataclass(frozen=True)
class Stretch:
    """Time that was left out, in the log's seconds."""

    start: float
    end: float
    reason: str


@dataclass(frozen=True)
class Part:
    """A stretch of the log with gains of its own, as multiples of the matrix' rows."""

    start: float
    end: float
    turn: float
    turn_std: float
    travel: float | None = None
    travel_std: float | None = None
    #: The turn row itself.
    turn_gains: tuple[float, ...] = ()


@dataclass(frozen=True)
class Account:
    """How far off a robot's odometry or commands are: what they state over what it did."""

    name: str
    commanded: bool
    turn: float | None
    travel: float | None


@dataclass(frozen=True)
class Drift:
    """The mean error of dead reckoning. None is what no sensor could tell."""

    #: Metres per 10 m driven.
    position: float | None
    #: Radians per full turn.
    heading: float | None


@dataclass(frozen=True)
class Proof:
    """Dead reckoning on stretches that the fit did not use."""

    #: The sensors that judged it, and the mean length of a stretch.
    sensors: tuple[str, ...]
    seconds: float
    calibrated: Drift
    #: That of the robot's own odometry or commands, if the log has any, and their name.
    present: Drift | None = None
    present_name: str | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """How a robot moves: ``pose' = pose * exp(matrix @ input)``."""

    #: ``"SE2"``, ``"SE3"`` or a subgroup; see ``groups.SUBGROUPS``.
    group: str
    #: The names of the matrix' columns.
    inputs: tuple[str, ...]
    #: One row per axis of ``parent``, per unit of input as logged.
    matrix: Array
    #: The covariance of ``matrix.ravel()``, in the frame that the matrix is stated in.
    covariance: Array
    verdict: Verdict
    #: What is missing, and how to drive to get it.
    reasons: tuple[str, ...] = ()
    #: Rows that span the input combinations whose effect is known; None where all are.
    known: Array | None = None
    scale: Basis = "assumed"
    mirror: Basis = "assumed"
    #: Seconds from an input to the motion that it causes.
    lag: float = 0.0
    steering: Steering | None = None
    #: ``(x, y, yaw)`` in the body frame: of the laser scanner, or else of the 3D lidar.
    lidar_pose: tuple[float, float, float] | None = None
    #: Whether the log, the user or the inputs showed which way up that lidar is.
    mount_known: bool = False
    #: The variance that dead reckoning gains on each axis of the body, per unit of ``effort``.
    drift: Array | None = None
    #: A matrix such that ``|effort @ input|`` is about 1 for the step between two keyframes.
    effort: Array | None = None
    #: Sentences on what was chosen and assumed, the reader's included.
    notes: tuple[str, ...] = ()
    #: The effective settings, as plain values.
    settings: Mapping[str, Any] = field(default_factory=dict)
    sources: tuple[Source, ...] = ()
    #: Which end of the robot the x axis points to.
    front: Basis = "assumed"
    actuator: Actuator = field(default_factory=Actuator)
    #: By topic, or by the names of a sensor's columns.
    sensors: Mapping[str, SensorFit] = field(default_factory=dict)
    excluded: tuple[Stretch, ...] = ()
    #: Empty where one set of gains holds throughout.
    parts: tuple[Part, ...] = ()
    accounts: tuple[Account, ...] = ()
    #: The time offset of the sensor at whose stamps a log's rows stand.
    row_offset: float = 0.0
    knuckles: tuple[Knuckle, ...] = ()
    proof: Proof | None = None

    @property
    def parent(self) -> Group:
        """SE(2) or SE(3), whichever the rows of the matrix belong to."""
        return group_named(self.group)

    @property
    def matrix_std(self) -> Array:
        return np.sqrt(np.diag(self.covariance).clip(0)).reshape(self.matrix.shape)

    def noted(self, *notes: str) -> "Model":
        return replace(self, notes=(*self.notes, *notes))

    def drive(self, chain: Chain) -> Array:
        """What the matrix multiplies in each row of a chain, whose inputs are matched by name."""
        if self.steering and chain.steering is None:
            needed = self.steering.input
            raise InputError(f"the log has no steering input, but the model needs {needed}")
        steps = self._logged(chain)
        if chain.times is not None:
            durations = np.diff(chain.times, prepend=chain.times[0])
            durations[list(chain.starts)] = 0
            steps = self.actuator.respond(steps, durations)
        if self.steering:
            steps = self.steering.expand(steps, np.asarray(chain.steering))
        driven = Chain(steps, steps[:, :0], self.inputs, (), chain.times, starts=chain.starts)
        return driven.delayed(self.lag + self.row_offset).steps

    @property
    def logged_inputs(self) -> tuple[str, ...]:
        """The inputs as a log has them. Steering gives each of them two columns."""
        if self.steering is None:
            return self.inputs
        first = self.inputs[: len(self.inputs) // 2]
        return tuple(name.removesuffix(f"*cos({self.steering.input})") for name in first)

    def _logged(self, chain: Chain) -> Array:
        """A ``u_`` in front does not count, and a Twist leaves out the axes that stayed at zero."""
        bare = (name.removeprefix("u_") for name in chain.input_names)
        given = dict(zip(bare, chain.steps.T, strict=True))
        needed = [name.removeprefix("u_") for name in self.logged_inputs]
        idle = set(self.parent.axes) if chain.input_axes else set()
        if given.keys() - set(needed) or set(needed) - given.keys() - idle:
            raise InputError(
                f"the log has the inputs {', '.join(chain.input_names)}, "
                f"but the model needs {', '.join(self.logged_inputs)}"
            )
        return np.column_stack([given.get(name, np.zeros(len(chain))) for name in needed])

    def trajectory(self, chain: Chain) -> Array:
        """The dead-reckoned pose at every row of a chain."""
        return self.parent.fold(self.drive(chain) @ self.matrix.T, chain.starts)

"""What a calibration finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from sm_bootstrap.chain import Chain, Source
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import Group, group_named

Verdict = Literal["determined", "partial", "undetermined"]

#: What a length unit, a mirror or a front rests on: nothing, the user's word, the meaning of a
#: Twist or Odometry input, or the geometry of a laser scan.
Basis = Literal["assumed", "user", "input", "scan"]

#: The part of a steered robot that its other inputs drive.
Driven = Literal["steered wheel", "fixed axle"]


@dataclass(frozen=True)
class Steering:
    """An input that sets the angle ``gain * level + offset`` of a steered wheel, in radians.

    Each other input ``u`` then drives two columns of the matrix: ``u cos`` and ``u sin`` of the
    angle where the steered wheel is the driven one, ``u`` and ``u tan`` where the fixed axle is.
    """

    input: str
    driven: Driven
    gain: float
    offset: float
    gain_std: float = 0.0
    offset_std: float = 0.0

    def columns(self, inputs: tuple[str, ...]) -> tuple[str, ...]:
        """The names of the columns that ``expand`` returns."""
        pair = ("{0}*cos({1})", "{0}*sin({1})") if self._front else ("{0}", "{0}*tan({1})")
        return tuple(form.format(name, self.input) for form in pair for name in inputs)

    def expand(self, inputs: Array, level: Array) -> Array:
        angle = (self.gain * level + self.offset)[:, None]
        ahead, across = (np.cos(angle), np.sin(angle)) if self._front else (1.0, np.tan(angle))
        return np.hstack([inputs * ahead, inputs * across])

    def drive(self, chain: Chain) -> Array:
        """What the matrix multiplies in each row of a chain."""
        if chain.steering is None:
            raise InputError(f"the log has no steering input, but the model needs {self.input}")
        return self.expand(chain.steps, chain.steering)

    @property
    def _front(self) -> bool:
        return self.driven == "steered wheel"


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
    #: ``(x, y, yaw)`` in the body frame, where a laser scan grounds the result.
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
        """What the matrix multiplies in each row of a chain, after lag and steering.

        Inputs are matched by name. A log that names them otherwise is taken in its own order.
        """
        chain = chain.delayed(self.lag)
        steps, names = chain.steps, chain.input_names
        if self.steering:
            steps, names = self.steering.drive(chain), self.steering.columns(names)
        if len(names) != len(self.inputs):
            raise InputError(
                f"the log has the inputs {', '.join(names)}, "
                f"but the model needs {', '.join(self.inputs)}"
            )
        if names != self.inputs and set(names) == set(self.inputs):
            return steps[:, [names.index(name) for name in self.inputs]]
        return steps

    def trajectory(self, chain: Chain) -> Array:
        """The dead-reckoned pose at every row of a chain."""
        return self.parent.fold(self.drive(chain) @ self.matrix.T, chain.starts)

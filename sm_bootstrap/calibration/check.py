"""Whether a saved calibration still holds: calibrate the new log, and compare within both errors.

The two matrices are compared on the motions that the new log holds, in one frame. What is left
after aligning the frames is one chi-squared test. The length unit, the mirror and each sensor's
mount, clock and scale are tested beside it.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np
from scipy.special import chdtrc, ndtri

from sm_bootstrap.bootstrap.compare import automorphism
from sm_bootstrap.bootstrap.convention import frame_free
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.quantities import Quantity, motion_quantities, quantities
from sm_bootstrap.bootstrap.units import Measurements, is_metric, mirrored, turned_round
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.calibration.thresholds import BEYOND_CHANCE
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.mapping.predictive.driving import driven_combinations

#: No gain counts as known to better than this share: a robot is not that alike from day to day.
_STEADY = 0.001
#: Once the motion has changed, a quantity is named from this many standard errors.
_NAMED = 2.0
#: In radians. Two frames that both claim to be ``base_link`` agree within this.
_ALIGNED = 0.03


@dataclass(frozen=True)
class Change:
    name: str
    before: float
    now: float
    #: Of the difference.
    std: float
    unit: str = ""


@dataclass(frozen=True)
class Check:
    #: ``unknown`` where the log shows too little to tell.
    status: Literal["holds", "changed", "unknown"]
    changes: tuple[Change, ...] = ()
    reasons: tuple[str, ...] = ()
    #: The least relative change of the turn gains that this log would have shown.
    resolution: float | None = None

    @property
    def holds(self) -> bool:
        return self.status == "holds"


@dataclass(frozen=True, eq=False)
class _Gains:
    """A model's twists for some typical seconds of driving, and their covariance."""

    matrix: Array
    covariance: Array

    @classmethod
    def of(cls, model: Model, inputs: Array) -> "_Gains":
        covariance, rows = np.nan_to_num(model.covariance, posinf=1e12), len(model.matrix)
        if steering := model.steering:
            # An offset turns the straight columns into the steered ones.
            across = np.hsplit(model.matrix, 2)[1]
            shift = steering.offset_std * np.hstack([across, 0 * across]).ravel()
            covariance = covariance + np.outer(shift, shift)
        carry = np.kron(np.eye(rows), inputs.T)
        return cls(model.matrix @ inputs, carry @ covariance @ carry.T)

    def moved(self, change: Array) -> "_Gains":
        carry = np.kron(change, np.eye(self.matrix.shape[1]))
        return _Gains(change @ self.matrix, carry @ self.covariance @ carry.T)


def check(log: Chain, calibration: Model) -> Check:
    """Whether a calibration holds on another log of its robot, and what has changed if not."""
    saved = calibration
    if saved.verdict == "undetermined":
        raise InputError("the calibration is undetermined, so there is nothing to check")
    chain = _with_inputs_of(saved, log)
    now = _calibrated_like(saved, chain)
    if now.verdict == "undetermined":
        return Check("unknown", reasons=now.reasons)
    if now.parent is not saved.parent:
        return Check("changed", reasons=(f"The robot moves on {now.group}, not {saved.group}.",))
    ours, theirs = _driven(now, saved, chain)
    if saved.known is not None and _outside(saved.known, theirs):
        return Check(
            "unknown", reasons=("The log has motions that the calibration does not cover.",)
        )
    before = _Gains.of(saved, theirs)
    now, reasons, placed = _faced_like(saved, now, automorphism(now.matrix @ ours, before.matrix))
    sigmas, resolution = _distance(before, _Gains.of(now, ours), saved, now)
    changes = [
        change
        for change, least in _changes(quantities(saved), quantities(now))
        if least is not None and (placed or change.unit not in ("m", "°"))
        if abs(change.now - change.before) > max(BEYOND_CHANCE * change.std, least)
    ]
    if sigmas > BEYOND_CHANCE:
        changes = [*_motion_changes(saved, now), *changes]
        reasons.append(f"The motion differs by {min(sigmas, 37):.0f} standard errors.")
    if changes or reasons:
        return Check("changed", tuple(changes), (*reasons, *_asides(saved, now)), resolution)
    if now.verdict != "determined" and saved.verdict == "determined":
        return Check("unknown", reasons=now.reasons, resolution=resolution)
    return Check("holds", reasons=tuple(_asides(saved, now)), resolution=resolution)


def _with_inputs_of(saved: Model, log: Chain) -> Chain:
    """The reader may have preferred another account of the motors than it did then."""
    wanted = set(saved.logged_inputs)
    if set(log.input_names) != wanted:
        accounts = sorted(log.other_motors, key=lambda motors: motors.commanded)
        if alike := [motors for motors in accounts if set(motors.input_names) == wanted]:
            log = log.driven_by(alike[0])
    saved.drive(log)  # Refuses another robot's inputs, before the time is spent.
    return log


def _calibrated_like(saved: Model, chain: Chain) -> Model:
    settings = saved.settings
    options = {key: settings[key] for key in ("group", "uninterpreted", "trust") if key in settings}
    now = calibrate(chain, **options)
    given = {f.name: settings[f.name] for f in fields(Measurements) if f.name in settings}
    # A robot that no longer fits the user's measurements shows as changed without them.
    with suppress(InputError):
        now = Measurements(**given).apply(now)
    return now


def _driven(now: Model, saved: Model, chain: Chain) -> tuple[Array, Array]:
    """The ways in which the log drives the robot, as each model's inputs."""
    seconds = np.flatnonzero(np.diff(Timeline(chain).travel // 1, prepend=-1))
    ours, theirs = (
        np.add.reduceat(replace(model, lag=0.0, row_offset=0.0).drive(chain), seconds)
        for model in (now, saved)
    )
    basis = driven_combinations(ours)
    return basis, np.linalg.lstsq(ours @ np.linalg.pinv(basis).T, theirs, rcond=None)[0].T


def _outside(known: Array, inputs: Array) -> bool:
    return bool(np.linalg.norm(inputs - known.T @ known @ inputs) > 0.1 * np.linalg.norm(inputs))


def _faced_like(saved: Model, now: Model, change: Array) -> tuple[Model, list[str], bool]:
    """The new model with the saved one's mirror and front, and where those are in conflict.

    Also whether the two frames then agree well enough to compare mounts in.
    """
    if now.group != "SE2" or saved.group != "SE2":
        return now, [], False
    reasons = []
    if change[2, 2] < 0:
        now = mirrored(now)
        if "assumed" not in (saved.mirror, now.mirror):
            reasons.append("Left and right are swapped: in the wheels, or in a sensor.")
    angle = math.atan2(change[1, 0], change[0, 0])
    if abs(angle) > _ALIGNED and "assumed" not in (saved.front, now.front):
        reasons.append(f"The wheels drive {abs(math.degrees(angle)):.1f}° off their old direction.")
    now = turned_round(now) if abs(angle) > math.pi / 2 else now
    return (
        now,
        reasons,
        abs(math.remainder(angle, math.pi)) < _ALIGNED / 10 or now.front != "assumed",
    )


def _distance(
    before: _Gains, after: _Gains, saved: Model, now: Model
) -> tuple[float, float | None]:
    """How many standard errors apart two sets of gains are, and how fine that test is."""
    group, columns = saved.parent, before.matrix.shape[1]
    lengths = np.arange(group.dimension) < group.space
    unit = np.diag(np.where(lengths, 1 / (np.linalg.norm(before.matrix[lengths]) or 1), 1))
    before, after = before.moved(unit), after.moved(unit)
    change = automorphism(after.matrix, before.matrix)
    after, turn = after.moved(change), float(np.linalg.norm(before.matrix[~lengths]))
    floor = np.diag(np.where(lengths, _STEADY, _STEADY * (turn or 1)).repeat(columns) ** 2)
    both = before.covariance + after.covariance
    covariance = frame_free(group, before.matrix, both) + floor
    freedom = np.linalg.matrix_rank(frame_free(group, before.matrix, np.eye(len(both))), 1e-6)
    gap = (after.matrix - before.matrix).ravel()
    chance = chdtrc(max(freedom, 1), gap @ np.linalg.solve(covariance, gap))
    sigmas = float(-ndtri(max(chance, 1e-300) / 2))
    if is_metric(saved) and is_metric(now):
        travel = (before.matrix * lengths[:, None]).ravel()
        scale = np.linalg.norm(change[: group.space, 0])
        sigmas = max(sigmas, abs(scale - 1) / math.sqrt(travel @ (both + floor) @ travel or 1))
    turns = (before.matrix * ~lengths[:, None]).ravel() / (turn**2 or 1)
    return sigmas, BEYOND_CHANCE * math.sqrt(turns @ covariance @ turns) or None


def _changes(before: list[Quantity], now: list[Quantity]) -> Iterator[tuple[Change, float | None]]:
    earlier = {each.name: each for each in before}
    for new in now:
        if (old := earlier.get(new.name)) and old.value is not None and new.value is not None:
            step = new.value - old.value
            value = old.value + (math.remainder(step, 360) if new.unit == "°" else step)
            std = math.hypot(old.std or 0, new.std or 0)
            yield Change(new.name, float(old.value), float(value), std, new.unit), new.least


def _motion_changes(saved: Model, now: Model) -> list[Change]:
    """The quantities that show most of the change."""
    pairs = _changes(motion_quantities(saved), motion_quantities(now))
    found = [change for change, _ in pairs if change.std]

    def sigmas(change: Change) -> float:
        return abs(change.now - change.before) / (change.std + 1e-6 * abs(change.before))

    least = min(_NAMED, max(map(sigmas, found), default=0))
    return [change for change in found if sigmas(change) >= least]


def _asides(saved: Model, now: Model) -> Iterator[str]:
    for name, fit in saved.sensors.items():
        new = now.sensors.get(name)
        if fit.used and fit.kind != "channels" and not (new and new.used):
            yield f"{name} was not checked: {new.reason if new else 'it is not in the log'}."
    if now.parts:
        yield "The gains change in the course of this log; their mean was compared."

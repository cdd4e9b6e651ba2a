"""Measured noise: the odometry's covariance, AMCL's alphas, and each sensor's bias and clock."""

from dataclasses import dataclass

import numpy as np

from sm_bootstrap.bootstrap.calibration_file import as_yaml
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.references import Comparison
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.export.document import Document, heading
from sm_bootstrap.export.parameter_file import rounded
from sm_bootstrap.export.ros2_control import Controller, nested

#: The variance of what a planar odometry does not measure.
_UNKNOWN = 1e6
#: A particle filter that underrates its noise gets lost, so it is given twice the deviation.
_MARGIN = 4.0
#: The motion between two of its updates, by default.
_UPDATE_METRES, _UPDATE_RADIANS = 0.25, 0.2
_FEWEST_WINDOWS = 20
_FIGURES = ("time_offset", "clock_drift", "scale", "bias")


@dataclass(frozen=True)
class Slips:
    """The errors of an odometry over about a second of driving at a time."""

    #: Which odometry, and by which sensor.
    remark: str
    #: ``(windows, 3)``: the squared errors ahead, sideways and in heading.
    squares: Array
    metres: Array
    turns: Array
    seconds: Array
    slides: bool

    @classmethod
    def of(cls, comparison: Comparison | None, corrected: bool) -> "Slips":
        """Of the calibrated odometry if the robot gets a ``corrected`` one, else of its own."""
        judge = comparison and comparison.best("pose")
        if not (comparison and judge and judge.device.length_floor):
            raise InputError("it needs a sensor of the robot's pose in metres, such as a lidar")
        timeline, name = comparison.timeline, comparison.present_name
        commands = [m.name for m in timeline.chain.other_motors if m.commanded]
        commands += [timeline.chain.input_source] * timeline.chain.commanded
        path, whose = comparison.ours, "the calibrated odometry"
        if comparison.present and not corrected and name not in commands:
            path, whose = comparison.present, f"{name} as it is now"
        windows = judge.windows(timeline.travel_at(judge.times), 1.0, judge.sound)
        if len(windows) < _FEWEST_WINDOWS:
            raise InputError("the drive is too short to measure it")
        _, off, turned = judge.misses(path, windows)
        times, steps = judge.times[windows.T], path.totals.steps
        x, y, turns = path.between(*times).T
        return cls(
            f"The noise is that of {whose} against {judge.device.name}, on this floor.",
            np.column_stack([off.real, off.imag, turned]) ** 2,
            *(np.hypot(x, y), np.abs(turns), times[1] - times[0]),
            slides=bool(np.linalg.svd(steps, compute_uv=False)[2] > 0.02 * np.linalg.norm(steps)),
        )


def covariance_file(slips: Slips, controller: Controller, rate: float) -> Document:
    """A filter that sums twists at ``rate`` a second then gains the variance that was measured."""

    def diagonal(variances: Array) -> list[float]:
        x, y, yaw = (rounded(max(value, 1e-9), 3) for value in variances)
        return [x, y, _UNKNOWN, _UNKNOWN, _UNKNOWN, yaw]

    form = "diagonal_covariance.{}" if controller.kind == "omni" else "{}_covariance_diagonal"
    total = slips.squares.sum(axis=0)
    parameters = {
        form.format("pose"): diagonal(total / slips.metres.sum()),
        form.format("twist"): diagonal(total / slips.seconds.sum() * rate),
    }
    lines = heading(
        slips.remark,
        f"Pose: the variance gained in one metre. Twist: that of one message, at {rate:g} Hz.",
    )
    return Document(lines + as_yaml({controller.node: {"ros__parameters": nested(parameters)}}))


def amcl_file(slips: Slips) -> Document:
    """Each alpha alone accounts for the errors where its motion prevails, which errs upward."""
    # Slip's variance grows with the motion, but AMCL's with its square, in each update.
    moves, turns = slips.metres * _UPDATE_METRES, slips.turns * _UPDATE_RADIANS
    turning = turns / turns.mean() / (turns / turns.mean() + moves / moves.mean() + 1e-300)

    def alpha(axis: int, motion: Array) -> float:
        weights = (turning if motion is turns else 1 - turning) ** 2
        return _MARGIN * float(weights @ slips.squares[:, axis] / (weights @ motion))

    alphas = np.array([alpha(2, turns), alpha(2, moves), alpha(0, moves), alpha(0, turns)])
    # The differential model splits a turn in two, and draws the noise of each half.
    alphas = np.r_[alphas, alpha(1, moves)] if slips.slides else alphas * [2, 0.5, 1, 2]
    parameters = {
        "robot_model_type": f"nav2_amcl::{'Omni' if slips.slides else 'Differential'}MotionModel",
        **{f"alpha{k}": rounded(value, 3) for k, value in enumerate(alphas, 1)},
    }
    lines = heading(
        slips.remark,
        f"Each alpha is {_MARGIN:g} times the measured variance, for updates every "
        f"{_UPDATE_METRES} m or {_UPDATE_RADIANS} rad.",
    )
    return Document(lines + as_yaml({"amcl": {"ros__parameters": parameters}}), (slips.remark,))


def sensors_file(model: Model) -> Document:
    if model.verdict == "undetermined":
        raise InputError("the verdict is undetermined")
    figures = {
        name: {
            key + end: rounded(getattr(fit, key + end), digits)
            for key in _FIGURES
            if getattr(fit, key) is not None
            for end, digits in (("", 6), ("_std", 2))
        }
        for name, fit in model.sensors.items()
        if fit.kind != "channels"
    }
    if not any(figures.values()):
        raise InputError("no sensor's clock, scale or bias was measured")
    lines = heading(
        "true time = stamp - time_offset, on the clock of the motor feedback",
        "true value = (reading - bias) / scale",
    )
    return Document(lines + as_yaml({name: found for name, found in figures.items() if found}))

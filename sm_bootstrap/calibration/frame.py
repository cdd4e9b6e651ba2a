"""From the frame of the fit to ``base_link``, as far as the log shows it.

Motion leaves open the origin, the x axis, a mirror and, without a metric sensor, the length unit.
The wheels fix the origin and the axis. Declarations vote on the rest.
"""

from dataclasses import dataclass, replace

import numpy as np

from sm_bootstrap.bootstrap import convention
from sm_bootstrap.bootstrap.compare import automorphism
from sm_bootstrap.bootstrap.drives import Drive, misnamed, recognise, straight_reach
from sm_bootstrap.bootstrap.model import Basis, Model
from sm_bootstrap.calibration.accounts import Claim
from sm_bootstrap.calibration.motion import wrapped
from sm_bootstrap.calibration.problem import PLANAR, Problem, Term
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2, SE3, SUBGROUPS, rows_of

#: An odometry's or a command's word on which way is left counts a little more than a sensor's:
#: a robot that turned against its commands would have been noticed.
_CLAIM = 1.1
#: The least lead of that vote that settles the mirror where some disagree.
_MAJORITY = 0.5
#: In how many directions a drive looks alike, where that is not only forwards and backwards.
_WAYS = {"mecanum": 4, "swerve": 4}


@dataclass(frozen=True, eq=False)
class Frame:
    """The choices that state a problem's matrix. They hold for any problem near that one."""

    group: str
    #: The inputs' own claim to be a twist, as a matrix on the logged columns.
    claim: Array | None
    #: The mean and the second moment of the steps that were driven, and their number.
    moments: tuple[Array, Array, int]
    scale: Basis = "assumed"
    mirror: Basis = "assumed"
    front: Basis = "assumed"
    #: 1 or -1 to keep or to mirror the frame of the fit; 0 leaves that to the convention.
    hand: int = 0
    #: The direction of ``base_link``'s x axis in the frame of the fit, if anything tells it.
    ahead: complex | None = None
    #: The sensor whose declared mount tells it.
    mounted: Term | None = None
    notes: tuple[str, ...] = ()

    @property
    def metric(self) -> bool:
        return self.scale in ("scan", "sensor")

    def stated(self, problem: Problem) -> tuple[Array, Array]:
        """The matrix in this frame, and the change that takes twists there."""
        parent, used = SUBGROUPS[self.group]
        # A line may lie at any angle in the frame of the fit, so travel or turns go as a whole.
        moves = [any(axis[0] == other[0] for other in used) for axis in parent.axes]
        matrix = problem.logged_matrix[rows_of(parent.axes)] * np.array(moves)[:, None]
        stated = convention.stated(parent, matrix, self.moments, self.claim)
        if parent is SE3 or not matrix[:2].any():
            sign = self.hand * np.sign(stated[-1] @ matrix[-1]) or 1
            return stated * sign, np.eye(parent.dimension)
        if not (self.metric or matrix[2].any()):
            return stated, np.eye(3)
        # Without any turn, an automorphism could also shear. A trace of one keeps it rigid.
        trace = [[0], [0], [0 if matrix[2].any() else 1e-6 * np.linalg.norm(stated)]]
        change = automorphism(*(np.hstack([end, trace]) for end in (matrix, stated)))
        if self.hand and self.hand != change[2, 2]:
            change = np.diag([1, -1, -1]) @ change
        if self.claim is None:
            change = self._on_the_wheels(problem, matrix, change)
        if self.metric:
            change[:2] /= np.hypot(*change[0, :2])
        elif self.claim is None:
            change[:2] /= np.linalg.norm(change[:2] @ matrix)
        return change @ matrix, change

    def _on_the_wheels(self, problem: Problem, matrix: Array, change: Array) -> Array:
        """The origin between the wheels, and x along them as near to ``ahead`` as they allow."""
        drive = _drive(problem, change @ matrix)
        if drive and drive.centre:
            change = SE2.adjoint(SE2.exp([*-np.array(drive.centre), 0])) @ change
        along, across = straight_reach(change @ matrix)
        forward, ways = (0.0, 2) if across < along / 4 else (0.0, 0)
        if drive and drive.kind != "omni":
            forward, ways = drive.forward, _WAYS.get(drive.kind, 2)
        ahead = self.ahead
        if self.mounted and self.mounted.device.mount:
            yaw = problem.own(self.mounted.device.name)["yaw"][0]
            ahead = np.exp(1j * (yaw - change[2, 2] * self.mounted.device.mount.yaw))
        if ahead is not None:
            wanted = float(np.angle([1, 1j] @ change[:2, :2] @ [ahead.real, ahead.imag]))
            step = 2 * np.pi / max(ways, 1)
            forward = forward + step * np.round((wanted - forward) / step) if ways else wanted
        elif drive and drive.kind == "omni":
            forward = _wheel_axis(drive)
        return SE2.adjoint(SE2.exp([0, 0, -forward])) @ change


def frame_of(problem: Problem, group: str, claims: list[Claim]) -> Frame:
    timeline, parent = problem.timeline, SUBGROUPS[group][0]
    seconds = np.flatnonzero(np.diff(timeline.travel // 1, prepend=-1))
    steps = np.add.reduceat(problem.inputs, seconds) @ timeline.driven.T
    moments = steps.mean(axis=0), steps.T @ steps / len(steps), len(steps)
    claim = convention.claimed(parent, timeline.names, timeline.chain.input_axes)
    told: Basis = "assumed" if claim is None else "input"
    turns = claim is not None and bool(claim[parent.space :].any())
    frame = Frame(group, claim, moments, told, told if turns else "assumed", told)
    if parent is SE3:
        return frame
    if metric := [term for term in problem.terms if term.device.length_floor]:
        frame = replace(frame, scale=_basis(metric))
    frame = _mirrored(frame, problem, claims)
    return _sided_as_named(frame if claim is not None else _facing(frame, problem, claims), problem)


def mount_in(change: Array, own: dict[str, Array]) -> Array:
    """A sensor's ``x y yaw`` after a change of frame; NaN for what it does not have."""
    x, y = own.get("place", (np.nan, np.nan))
    vx, vy, turn = change @ [y, -x, 1]  # The twist of a turn about that place.
    yaw = own.get("yaw", [np.nan])[0]
    facing = change[:2, :2] @ [np.cos(yaw), np.sin(yaw)]
    return np.array([-vy / turn, vx / turn, np.arctan2(facing[1], facing[0])])


def _basis(terms: list[Term]) -> Basis:
    return "scan" if any(term.device.kind == "scan" for term in terms) else "sensor"


def _mirrored(frame: Frame, problem: Problem, claims: list[Claim]) -> Frame:
    """Left is where most of the declarations have it."""
    turn = problem.matrix[5]
    votes: dict[Term | Claim, float] = {t: t.hand * t.device.handedness for t in problem.terms}
    for claim in claims:
        agreement = (
            claim.matrix[2]
            @ turn
            / (np.linalg.norm(claim.matrix[2]) * np.linalg.norm(turn) + 1e-300)
        )
        votes[claim] = _CLAIM * np.sign(agreement) * (abs(agreement) > 0.5)
    total = sum(votes.values())
    if not total:
        return frame
    hand = int(np.sign(total))
    losers = [voter for voter, vote in votes.items() if vote * hand < 0]
    sensors = [v for v, vote in votes.items() if isinstance(v, Term) and vote * hand > 0]
    mirror = _basis(sensors) if sensors else "input"
    notes = [_contradicted(loser, abs(total) >= _MAJORITY) for loser in losers]
    mirror = mirror if not losers or abs(total) >= _MAJORITY else "assumed"
    return replace(frame, hand=hand, mirror=mirror, notes=(*frame.notes, *notes))


def _contradicted(loser: Term | Claim, settled: bool) -> str:
    if isinstance(loser, Claim):
        return f"The robot turns the other way than {loser.name} says."
    name, open_ = loser.device.name, "" if settled else " Or else the motors' left and right are."
    if loser.device.handedness < 1:
        return f"{name} turns against the rest, so it is taken to be upside down."
    return f"{name} is mirrored: it is upside down, or lists its data the other way round.{open_}"


def _facing(frame: Frame, problem: Problem, claims: list[Claim]) -> Frame:
    """Forward is where an odometry or a command has it, or else where a sensor's mount does."""
    matrix = problem.matrix[PLANAR]
    straight = np.eye(len(matrix[2])) - np.linalg.pinv(matrix[2:]) @ matrix[2:]
    ours = (matrix[0] + 1j * matrix[1]) @ straight
    for claim in claims:
        theirs = (claim.matrix[0] + 1j * (frame.hand or 1) * claim.matrix[1]) @ straight
        if abs(ahead := ours @ theirs.conj()) > 0.5 * np.linalg.norm(ours) * np.linalg.norm(theirs):
            return replace(frame, ahead=complex(ahead), front="input")
    for term in problem.terms:
        if term.device.mount and "yaw" in problem.own(term.device.name):
            facing = replace(frame, mounted=term, front=_basis([term]))
            travel = facing.stated(problem)[0][0]
            mean, moment, count = frame.moments
            if travel @ mean > 0 or convention.back_and_forth(
                travel @ mean, travel @ moment @ travel, count
            ):
                return facing
            note = f"By the mount of {term.device.name} the robot mostly drove backwards."
            return replace(frame, notes=(*frame.notes, f"{note} That is not believed."))
    return frame


def _sided_as_named(frame: Frame, problem: Problem) -> Frame:
    """Where the mirror is open anyway, assume the one that agrees with the inputs' names."""
    if frame.hand or frame.group != "SE2":
        return frame

    def wrong(hand: int) -> int:
        drive = _drive(problem, replace(frame, hand=hand).stated(problem)[0])
        return len(misnamed(drive)) if drive else 0

    return frame if wrong(1) == wrong(-1) else replace(frame, hand=min((1, -1), key=wrong))


def _drive(problem: Problem, matrix: Array) -> Drive | None:
    timeline, exact = problem.timeline, np.zeros((matrix.size, matrix.size))
    known = None if timeline.rank == len(timeline.driven) else np.linalg.qr(timeline.driven)[0].T
    steering = problem.steering
    return recognise(
        Model("SE2", timeline.names, matrix, exact, "determined", known=known, steering=steering)
    )


def _wheel_axis(drive: Drive) -> float:
    """The axis of an omni base's wheels that x is nearly on, if there is one."""
    axes = 2 * len(drive.wheels)
    angle = np.angle(np.sum([np.exp(1j * axes * wheel.bearing) for wheel in drive.wheels])) / axes
    return float(wrapped(angle)) if abs(angle) < np.pi / (2 * axes) else 0.0

"""What each sensor says the body did, in a model's frame, to hold dead reckoning against."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sm_bootstrap.bootstrap.compare import automorphism
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.accounts import claims_of
from sm_bootstrap.calibration.frame import mount_in
from sm_bootstrap.calibration.motion import Path, seen_from, wrapped
from sm_bootstrap.calibration.problem import PLANAR, Device, Problem
from sm_bootstrap.calibration.terms.bearings import Bearings
from sm_bootstrap.calibration.terms.position import Position
from sm_bootstrap.calibration.terms.relative import RelativeMotion
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2

#: The terms that keep their sensor's samples.
Tracked = RelativeMotion | Bearings | Position


@dataclass(frozen=True, eq=False)
class Reference:
    """One sensor's samples, with its clock, scales, bias and mirror taken out."""

    device: Device
    #: When each was taken, on the timeline's clock.
    times: Array
    #: A number that samples share if they can be compared; -1 where the motion is unknown.
    runs: Array
    #: False in the stretches that the fit left out.
    sound: Array
    #: The sensor's place, complex, and the body's heading. It may lack either.
    places: Array | None
    headings: Array | None
    #: Where it is on the body.
    lever: complex = 0j
    #: ``(samples, n)``: what it saw around it, complex, in the body frame.
    points: Array | None = None

    @classmethod
    def of(cls, term: Tracked, problem: Problem, change: Array) -> "Reference":
        own, timeline = problem.own(term.device.name), problem.timeline
        times = problem.true_times(term.device.name, term.stamps)
        x, y, yaw = np.nan_to_num(mount_in(change, own))
        hand = term.hand * np.sign(change[2, 2])

        def metres(places: Array) -> Array:
            places = places * np.hypot(*change[0, :2]) / own["length_scale"]
            return places if hand > 0 else places.conj()

        sound = np.ones(len(times), bool)
        if term.sound is not None:
            for first, *_, last in term.spans.ends[(term.spans.family == 0) & ~term.sound]:
                sound[first : last + 1] = False
        if isinstance(term, Position):
            places = metres(term.unstretched(term.places, own))
            return cls(
                term.device, times, timeline.segment_at(times), sound, places, None, x + 1j * y
            )
        track, lever = term.track, complex(x, y)
        strays = sum(series @ own[name] for name, (series, _) in track.deviations.items())
        return cls(
            *(term.device, times, track.runs(timeline, term.offset), sound),
            None if track.places is None else metres(track.places),
            hand * (track.headings - strays) / own["turn_scale"] - yaw,
            lever,
            None if track.points is None else lever + np.exp(1j * yaw) * metres(track.points),
        )

    @property
    def sees(self) -> str:
        return "heading" if self.places is None else "position" if self.headings is None else "pose"

    def windows(self, travel: Array, length: float, usable: Array | bool = True) -> Array:
        """Pairs of comparable samples, ``length`` of ``travel`` apart or as far as they go."""
        usable = usable & (self.runs >= 0)
        pieces = np.r_[0, (np.diff(self.runs) != 0) | ~usable[1:] | ~usable[:-1]].cumsum()
        first = np.flatnonzero(usable & (np.diff(travel // (length / 20), prepend=-1) > 0))
        last = np.minimum(
            np.searchsorted(travel, travel[first] + length),
            np.searchsorted(pieces, pieces[first], "right") - 1,
        )
        covered = travel[last] - travel[first]
        longest = min(length, covered.max(initial=0))
        return np.column_stack([first, last])[(covered > 0.7 * longest) & (covered > 0)]

    def misses(self, path: Path, windows: Array) -> tuple[Array, Array, Array]:
        """Where the error starts to count, and how far off ``path`` ends: complex, and in heading.

        A sensor without headings spends the first half of a window on showing how the robot faced.
        """
        first, last = windows.T
        places, headings = path.at(self.times)
        if self.headings is not None:
            ours = seen_from(places[first], headings[first], places[last], headings[last])
            turned = ours[:, 2] - (self.headings[last] - self.headings[first])
            if self.places is None:
                return first, np.full(len(first), np.nan + 0j), turned
            body = self.places - self.lever * np.exp(1j * self.headings)
            seen = seen_from(body[first], self.headings[first], body[last], self.headings[last])
            return first, (ours - seen)[:, :2] @ [1, 1j], turned
        assert self.places is not None
        places = places + self.lever * np.exp(1j * headings)
        along = np.abs(np.diff(places, prepend=places[0])).cumsum()
        middle = np.searchsorted(along, (along[first] + along[last]) / 2).clip(first, last)
        (turn, shift), (later, _) = (
            alignments(places, self.places, *ends) for ends in ((first, middle), (middle, last))
        )
        off = places[last] - (self.places[last] - shift) / turn
        return middle, off * np.exp(-1j * headings[middle]), wrapped(np.angle(turn / later))


def alignments(ours: Array, theirs: Array, first: Array, last: Array) -> tuple[Array, Array]:
    """For each range of samples, the rigid ``turn * ours + shift`` that is nearest ``theirs``."""

    def means(values: Array) -> Array:
        sums = np.r_[0, values.cumsum()]
        return (sums[last + 1] - sums[first]) / (last + 1 - first)

    turn = np.exp(1j * np.angle(means(theirs * ours.conj()) - means(theirs) * means(ours).conj()))
    return turn, means(theirs) - turn * means(ours)


@dataclass(frozen=True, eq=False)
class Comparison:
    """A calibration's dead reckoning, the robot's present one, and the sensors that judge both."""

    timeline: Timeline
    references: tuple[Reference, ...]
    ours: Path
    #: The odometry or else the commands as they are logged, and their name.
    present: Path | None
    present_name: str | None

    @classmethod
    def of(
        cls, problem: Problem, change: Array, present: Path | None = None, name: str | None = None
    ) -> "Comparison":
        timeline = problem.timeline
        references = tuple(
            Reference.of(term, problem, change)
            for term in problem.terms
            if isinstance(term, Tracked)
        )
        ours = Path(timeline, problem.inputs @ (change @ problem.matrix[PLANAR]).T)
        return cls(timeline, references, ours, present, name)

    def best(self, *sights: str) -> Reference | None:
        """A sensor of the first of these sights that there is; one in metres, if any is."""
        able = [each for each in self.references if each.sees in sights]
        return min(able, key=lambda each: _rank(each, sights), default=None)


def change_to(model: Model, problem: Problem) -> Array:
    """Takes twists from the frame of the fit to that of a planar model of the same log."""
    return automorphism(problem.logged_matrix[PLANAR], model.matrix)


def _rank(each: Reference, sights: Sequence[str]) -> tuple[int, bool, int]:
    return sights.index(each.sees), not each.device.length_floor, -len(each.device.channels)


def present_odometry(problem: Problem) -> tuple[Path | None, str | None]:
    timeline, chain = problem.timeline, problem.timeline.chain
    claim = min(claims_of(problem), key=lambda claim: claim.commanded, default=None)
    if claim is None:
        return None, None
    twists = timeline.inputs @ claim.matrix.T
    if claim.is_input:
        return Path(timeline, twists), chain.input_source or claim.name
    # As it is logged, since an odometry that draws on a gyro is better than any matrix of it.
    motors = next(motors for motors in chain.other_motors if motors.name == claim.name)
    for name, steps in zip(motors.input_names, motors.inputs.T, strict=True):
        if (axis := motors.input_axes.get(name)) in SE2.axes:
            known = np.isfinite(steps) & (timeline.durations > 0)
            twists[known, SE2.axes.index(axis)] = steps[known]
    return Path(timeline, twists), claim.name

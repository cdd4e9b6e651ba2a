"""Poses, positions and headings among channels that declare nothing.

The data decide what a channel is. Its name only says what they cannot: that an angle is in a
quaternion, that a field is the Earth's, that a rate is a gyro's, or that numbers are degrees.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import combinations

import numpy as np

from sm_bootstrap.calibration.problem import Device, Term
from sm_bootstrap.calibration.sensors.compass import Ellipse
from sm_bootstrap.calibration.sensors.declared import ODOMETRY, compass_term, gyro_term
from sm_bootstrap.calibration.sensors.independence import is_derived
from sm_bootstrap.calibration.sensors.poses import Heading, pose_with
from sm_bootstrap.calibration.sensors.positions import Windows, east_north, position_term
from sm_bootstrap.calibration.sensors.tracks import (
    Unused,
    as_gyro,
    derived,
    first_fit,
    track_term,
    unwrapped,
)
from sm_bootstrap.calibration.terms.relative import Track
from sm_bootstrap.calibration.terms.residuals import FEWEST_SPANS
from sm_bootstrap.calibration.thresholds import (
    FIX_SCALE,
    GEARING,
    HEADING_SCALE,
    RETRACED,
    UNEXPLAINED,
)
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array
from sm_bootstrap.mapping.predictive.readings import fresh, sampled_together

#: More channels than this in one message are an array, and no two of them are a pose.
_MOST_CHANNELS = 40


def _word(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({words})(?![a-z])", re.IGNORECASE)


_LATITUDE, _LONGITUDE = _word("lat|latitude"), _word("lon|lng|long|longitude")
_MAGNETIC = _word("mag[xyz]?|magnet[a-z]*|compass")
_RATE = re.compile(r"(gyr|angular)\D*z$|(yaw|turn|gyro).?rate|gyro$", re.IGNORECASE)
_ANGLE, _QUATERNION = _word("yaw|theta|heading|psi|bearing|azimuth"), _word("q[zw]|quat[a-z]*")


def discovered(
    timeline: Timeline, names: Sequence[str], trusts: Callable[[Sequence[str]], bool]
) -> Iterator[Term | Unused]:
    chain = timeline.chain
    if len(names) > 4 * _MOST_CHANNELS:
        return
    samples = chain.samples[:, chain.columns(names)].astype(float)
    samples[np.abs(samples) > 1e100] = np.inf
    for columns, rows in sampled_together(samples):
        values = samples[np.ix_(rows, columns)]
        live = np.isfinite(values).all(axis=0) & (values != values[:1]).any(axis=0)
        if len(rows) >= 2 * FEWEST_SPANS and 0 < live.sum() <= _MOST_CHANNELS:
            channels = {names[k]: samples[:, k] for k in columns[live]}
            yield from _Message(timeline, rows, channels, trusts).sensors()


@dataclass
class _Message:
    """Channels that are sampled together. Each is taken by the first sensor that it fits."""

    timeline: Timeline
    rows: Array
    channels: dict[str, Array]
    trusts: Callable[[Sequence[str]], bool]

    def sensors(self) -> Iterator[Term | Unused]:
        for step in (self._named, self._headings, self._positions, self._sums):
            for found in step():
                if isinstance(found, Term) or not found.spare:
                    for name in found.device.channels:
                        self.channels.pop(name, None)
                    yield self._unless_odometry(found)

    def _unless_odometry(self, found: Term | Unused) -> Term | Unused:
        device = found.device
        if any(map(ODOMETRY.search, device.channels)) and not self.trusts(device.channels):
            reason = (
                f"it is named as odometry. If it is not the wheels', give --trust {device.name}"
            )
            return Unused(device, reason)
        return found

    def _read(self, *names: str) -> tuple[Array, Array]:
        """The stamps and values of some channels, without the repeats of a slow sensor."""
        values = np.column_stack([self.channels[name] for name in names])
        rows = fresh(values, self.rows)
        return self.timeline.clock[rows], values[rows]

    def _matching(self, pattern: re.Pattern[str]) -> list[str]:
        return [name for name in self.channels if pattern.search(name)]

    def _named(self) -> Iterator[Term | Unused]:
        timeline, trusts = self.timeline, self.trusts
        for pair in zip(self._matching(_LATITUDE), self._matching(_LONGITUDE), strict=False):
            stamps, values = self._read(*pair)
            if (np.abs(values) <= [90, 360]).all():
                places = east_north(*values.T)
                device = replace(_device("position", pair), length_floor=FIX_SCALE, handedness=10)
                values = np.column_stack([places.real, places.imag])
                yield position_term(device, stamps, values, timeline, trusts(pair))
        if 2 <= len(field := self._matching(_MAGNETIC)) <= 3:
            stamps, values = self._read(*field)
            yield compass_term(
                _device("magnetometer", field), stamps, values, timeline, trusts(field)
            )
        for name in self._matching(_RATE):
            stamps, values = self._read(name)
            device = _device("gyro", [name])
            yield gyro_term(device, stamps, values[:, 0], timeline, trusts([name]), HEADING_SCALE)

    def _headings(self) -> Iterator[Term | Unused]:
        """Angles whose changes are linear in the inputs, with any place that moves along one."""
        for heading in self._angles():
            if not self.channels.keys() >= set(heading.channels):
                continue
            track = Track(heading.stamps, heading.angles)
            rough = first_fit(track, self.timeline)
            if rough is None or rough.unexplained > UNEXPLAINED:
                continue
            rows = np.searchsorted(self.timeline.clock, heading.stamps)
            others = {name: self.channels[name][rows] for name in self._next_to(heading.channels)}
            if pose := pose_with(heading, others, self.timeline, rough.offset):
                names, track, floor = pose
                device = replace(_device("pose", names), turn_floor=floor)
            else:
                floor = HEADING_SCALE if len(heading.gears) == 1 else GEARING
                track = Track(heading.stamps, heading.gears[0] * heading.angles)
                device, track = as_gyro(_device("heading", heading.channels), track, floor)
            yield track_term(device, track, self.timeline, self.trusts(device.channels))

    def _next_to(self, own: Sequence[str]) -> list[str]:
        """The other channels, by how alike their names are, and then by their columns."""
        names, before = list(self.channels), list(self.channels).index(own[0]) - 1

        def distance(name: str) -> tuple[int, int]:
            shared = SequenceMatcher(None, name, own[0]).find_longest_match().size
            return -shared, abs(names.index(name) - before)

        return sorted((name for name in names if name not in own), key=distance)

    def _angles(self) -> Iterator[Heading]:
        """Channels that wrap or are named like an angle, and then pairs on an ellipse."""
        for name in list(self.channels):
            if name not in self.channels:
                continue
            stamps, values = self._read(name)
            values, extent = values[:, 0], float(np.ptp(values))
            jumps = np.abs(np.diff(values))
            wraps = (jumps > 0.7 * extent).any() and np.median(jumps) < 0.4 * extent
            circles = [full for full in (2 * np.pi, 360.0) if 0.9 * full < extent < 1.001 * full]
            if wraps and circles:
                angles = unwrapped(self.timeline, stamps, values * 2 * np.pi / circles[0])
                yield Heading((name,), stamps, angles, (1.0,))
            elif _ANGLE.search(name) and not wraps:
                steps = self.timeline.travel[-1]
                in_degrees = "deg" in name.lower() or jumps.sum() > 3 * steps
                yield Heading((name,), stamps, np.radians(values) if in_degrees else values, (1.0,))
        ellipses = []
        for pair in combinations(self.channels, 2):
            stamps, points = self._read(*pair)
            if np.abs(np.hypot(*points.T) - 1).mean() < 0.02:
                ellipses.append((0.0, pair, stamps, points @ [1, 1j]))
            # A short piece of any smooth curve is nearly an ellipse, so it has to fit far better.
            elif (found := Ellipse.through(points)) and found.arc > 1:
                misfit = found.scatter / (0.08 * (found.arc / (2 * np.pi)) ** 4)
                ellipses += [(misfit, pair, stamps, found.circle)] * (misfit < 1)
        for _, pair, stamps, circle in sorted(ellipses, key=lambda ellipse: ellipse[0]):
            # Squaring a quaternion gives the heading, and undoes a change of its sign.
            halved = all(map(_QUATERNION.search, pair))
            angles = unwrapped(self.timeline, stamps, np.angle(circle ** (1 + halved)))
            plain = halved or "cos" in " ".join(pair).lower()
            yield Heading(pair, stamps, angles, (1.0,) if plain else (1.0, 2.0, 0.5))

    def _positions(self) -> Iterator[Term | Unused]:
        timeline = self.timeline
        cells = len(np.unique(np.round(timeline.inputs.cumsum(axis=0)), axis=0))
        # Any smooth channel can fit one curve, and each pass along it would count as more proof.
        retraces = timeline.rank < 2 or cells < RETRACED * timeline.travel[-1]
        while len(names := list(self.channels)) > 1 and not retraces:
            windows = Windows(timeline, *self._read(*names))
            if not windows.usable:
                return
            turn = windows.best_turn()
            shares = windows.explained(turn[None])[0]
            good = [k for k in np.argsort(-shares) if shares[k] > 1 - 2 * UNEXPLAINED**2]
            changes = windows.changes.reshape(-1, len(names)).T
            apart = [k for k in good[1:] if abs(np.corrcoef(changes[[good[0], k]])[0, 1]) < 0.9]
            if not apart:
                return
            pair = [names[k] for k in sorted([good[0], apart[0]])]
            device, trusted = _device("position", pair), self.trusts(pair)
            yield position_term(device, *self._read(*pair), timeline, trusted, turn)
            if pair[0] in self.channels:
                return

    def _sums(self) -> Iterator[Unused]:
        """Counters, and absolute encoders in any unit."""
        for name in list(self.channels):
            stamps, values = self._read(name)
            angles = values[:, 0] * 2 * np.pi / np.ptp(values)
            totals = unwrapped(self.timeline, stamps, angles)
            turns = np.ptp(totals) > 2.1 * np.pi or self.timeline.rank > 1
            if turns and not self.trusts([name]) and is_derived(self.timeline, stamps, totals, 0):
                yield derived(_device("counter", [name]))


def _device(kind: str, channels: Sequence[str]) -> Device:
    sees = {"pose": "pose", "position": "position"}.get(kind, "heading")
    return Device(",".join(channels), kind, tuple(channels), sees)  # type: ignore[arg-type]

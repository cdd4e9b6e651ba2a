"""The term of a laser scanner: a track of matched scans.

Scans are first matched blindly over short moves, which gives a rough motion. That undoes the
sweep and starts matches over wider moves. The span and the sweep that the scanner declares are
checked on the way, by whether two views of one room have the same shape.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from sm_bootstrap.calibration.motion import Path, as_twists
from sm_bootstrap.calibration.problem import Device, Term
from sm_bootstrap.calibration.sensors.clouds import Clouds, Matches
from sm_bootstrap.calibration.sensors.declared import UNMOUNTED
from sm_bootstrap.calibration.sensors.rough import Rough, rough_fit, short_pairs
from sm_bootstrap.calibration.sensors.shape import Shape, checked_shape
from sm_bootstrap.calibration.sensors.tracks import TOO_FEW, Unused, checked
from sm_bootstrap.calibration.terms.relative import RelativeMotion, Track
from sm_bootstrap.calibration.terms.residuals import FEWEST_SPANS
from sm_bootstrap.calibration.thresholds import RANGE_SCALE, UNEXPLAINED
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.chain import Chain, Scan, Sensor
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.rows import in_runs, sampled_rows, thinned
from sm_bootstrap.sensing.scanner import Scanner

#: In radians of view: how far apart matched scans are. Wider pairs measure better, and fail sooner.
_WIDTH = 0.35
#: In steps per second.
_AT_REST = 0.05
_BLIND_PAIRS, _SHAPE_PAIRS, _MOST_PAIRS = 70, 40, 500
#: Columns that may be an undeclared scanner are at least this many, and are scaled to this depth.
_FEWEST_BEAMS, _DEPTH = 45, 2.5
_NO_MATCH = "too few of its scans match each other under the motion that the motors tell"


def declared_scan(scan: Scan, sensor: Sensor | None, timeline: Timeline) -> Term | Unused:
    chain, mount = timeline.chain, sensor.mount if sensor else None
    device = Device(
        sensor.name if sensor else scan.name,
        "scan",
        scan.channels,
        length_floor=RANGE_SCALE,
        mount=mount,
        handedness=UNMOUNTED if scan.upside_down is None else 1.0,
    )
    scanner = Scanner.of(chain, scan, mount)
    if sensor:
        rows, stamps = sensor.readings.rows, timeline.on_clock(*sensor.readings[:2])
    else:
        rows = sampled_rows(chain, scanner.columns)
        stamps = timeline.clock[rows]
    scanner = replace(scanner, sweep=scanner.sweep * timeline.timed)
    return _scan_term(device, scanner, Scans(timeline, rows, stamps))


def undeclared_scans(timeline: Timeline, names: Sequence[str]) -> Iterator[Term | Unused]:
    """Numbered columns whose neighbours are alike may be ranges, in any unit and over any span."""
    chain = timeline.chain
    for stem, run in groupby(names, lambda name: re.sub(r"\d+$", "", name)):
        if len(channels := tuple(run)) < _FEWEST_BEAMS:
            continue
        scanner = Scanner.of(chain, Scan(stem, channels, 0.0, 1.0), None)
        rows = sampled_rows(chain, scanner.columns)
        if guessed := _guessed(chain, scanner, thinned(rows, 200)):
            device = Device(f"{stem}*", "scan", channels)
            yield _scan_term(device, guessed, Scans(timeline, rows, timeline.clock[rows]))


def _guessed(chain: Chain, scanner: Scanner, rows: Array) -> Scanner | None:
    ranges = scanner.ranges(chain, rows)
    if np.isfinite(ranges).mean() < 0.1:
        return None

    def unlike(apart: int) -> Array:
        return np.nan_to_num(np.abs(np.log(ranges / np.roll(ranges, apart, axis=1))), nan=np.inf)

    steps, seen = unlike(1), np.isfinite(ranges)
    if not np.median(steps[seen]) < min(0.3 * np.median(unlike(ranges.shape[1] // 4)[seen]), 0.1):
        return None
    seam = steps[np.isfinite(steps[:, 0]), 0]
    closes = not len(seam) or np.median(seam) < 8 * np.median(steps[seen])
    span = 2 * np.pi * (1 - 1 / ranges.shape[1]) if closes else np.radians(225)
    unit = _DEPTH / float(np.nanmedian(ranges))
    return replace(scanner, middle=0.0, span=span, unit=unit, nearest=0.03 * _DEPTH)


@dataclass(frozen=True, eq=False)
class Scans:
    """The rows that hold a scanner's scans, and their stamps on the timeline's clock."""

    timeline: Timeline
    rows: Array
    stamps: Array

    def with_returns(self, scanner: Scanner) -> "Scans":
        """Without the scans that see next to nothing, however they spell that."""
        some = replace(scanner, columns=scanner.columns[::4])
        parts = np.array_split(self.rows, len(self.rows) // 4096 + 1)
        counts = [np.isfinite(some.ranges(self.timeline.chain, rows)).sum(axis=1) for rows in parts]
        kept = np.concatenate(counts) >= 3
        return Scans(self.timeline, self.rows[kept], self.stamps[kept])

    def matched(
        self, scanner: Scanner, pairs: Array, rough: Rough | None, blur: float = 0.0
    ) -> tuple[Clouds, Matches, Array]:
        """Also how the points would shift under another shape, once there is a rough motion."""
        used, places = np.unique(pairs, return_inverse=True)
        pairs, ranges = places.reshape(-1, 2), scanner.ranges(self.timeline.chain, self.rows[used])
        if rough is None:
            clouds = Clouds(scanner.points(ranges, None, used), scanner.spacing)
            return clouds, clouds.match(pairs, None, blur), np.empty(0)
        path, times = (
            Path(self.timeline, rough.steps(self.timeline)),
            self.stamps[used] - rough.offset,
        )
        points = scanner.points(ranges, path, times)
        clouds = Clouds(points, scanner.spacing)
        matches = clouds.match(pairs, path.between(*times[pairs.T]), blur)
        shifts = scanner.shifts(points, path.totals.rates(times)) if blur else np.empty(0)
        return clouds, matches, shifts

    def fitted(
        self, pairs: Array, clouds: Clouds, matches: Matches, near: float | None
    ) -> Rough | None:
        if (good := matches.good).sum() < max(FEWEST_SPANS, 0.3 * len(pairs)):
            return None
        holds, directions = clouds.holds(matches)
        firm = holds / (holds + 0.01 * holds.max(axis=1, keepdims=True) + 1e-300)
        held = firm[..., None] * directions.swapaxes(1, 2) * [1, 1, clouds.depth]
        twists = as_twists(matches.poses[good])
        return rough_fit(self.timeline, self.stamps[pairs[good]], twists, held[good], near)

    def pairs(self, rough: Rough, depth: float, width: float) -> Array:
        """Successive scans between which the view changes by about ``width``."""
        timeline, times = self.timeline, self.stamps - rough.offset
        steps = rough.steps(timeline) / [depth, depth, 1]
        view, *net = (
            np.interp(times, timeline.clock, each.cumsum())
            for each in (np.linalg.norm(steps, axis=1), *steps.T)
        )
        segments, width = timeline.segment_at(times), min(width, (view[-1] - view[0]) / 40) + 1e-9
        keys = np.flatnonzero(np.diff(view // width + 1e9 * segments, prepend=-np.inf))
        # Where a leg out and a leg back cancel between two keys, the rest between them is one too.
        kept = np.linalg.norm(np.diff(np.array(net)[:, keys]), axis=0)
        cancels = np.r_[kept < np.diff(view[keys]) / 2, False]
        moves = np.diff(timeline.travel_at(times)) > _AT_REST * np.diff(times)
        stops = np.flatnonzero(moves[:-1] & ~moves[1:]) + 1
        keys = np.union1d(keys, stops[cancels[np.searchsorted(keys, stops) - 1]])
        pairs = np.column_stack([keys[:-1], keys[1:]])
        return pairs[(np.diff(segments[keys]) == 0) & (segments[keys[1:]] >= 0)]


def _scan_term(device: Device, scanner: Scanner, scans: Scans) -> Term | Unused:
    timeline, declared = scans.timeline, device.length_floor is not None
    scans = scans.with_returns(scanner)
    pairs = short_pairs(timeline, scans.stamps, min(0.4, timeline.travel[-1] / 40), _BLIND_PAIRS)
    if len(pairs) < FEWEST_SPANS:
        return Unused(device, TOO_FEW)
    some = scanner.ranges(timeline.chain, scans.rows[pairs[:, 0]])
    # Until it is known how the robot turned, only what is very near can be its own body.
    near = scanner.steady_ranges(np.where(some < 0.7, some, np.nan))
    clouds, matches, _ = scans.matched(replace(scanner, fixed=near), pairs, None)
    rough = scans.fitted(pairs, clouds, matches, None)
    if rough is None or rough.unexplained > 3 * UNEXPLAINED:
        return Unused(device, _NO_MATCH, spare=True)
    scanner = replace(scanner, fixed=_own_body(scanner, scans, rough, near))

    wide = scans.pairs(rough, clouds.depth, _WIDTH)
    if len(wide) < FEWEST_SPANS:
        return Unused(device, TOO_FEW)
    # A declared span is only checked. An unknown one is measured, and every turn rests on it.
    trial = thinned(wide, _SHAPE_PAIRS if declared else 3 * _SHAPE_PAIRS)

    def measure(scanner: Scanner, rough: Rough, blur: float) -> tuple[Rough, Array, Array] | None:
        clouds, matches, shifts = scans.matched(scanner, trial, rough, blur)
        better = scans.fitted(trial, clouds, matches, rough.offset)
        return (better, *clouds.distortion(matches, shifts, blur)) if better else None

    period = float(np.median(np.diff(scans.stamps))) * timeline.timed
    shape = checked_shape(scanner, rough, measure, period, declared)
    if shape is None:
        return Unused(device, _NO_MATCH, spare=True)
    pairs = in_runs(scans.pairs(shape.rough, clouds.depth, _WIDTH), _MOST_PAIRS, 25)
    clouds, matches, _ = scans.matched(shape.scanner, pairs, shape.rough)
    rough = scans.fitted(pairs, clouds, matches, shape.rough.offset)
    if rough is None or rough.unexplained > 2 * UNEXPLAINED:
        return Unused(device, _NO_MATCH, spare=True)
    device = _described(device, scanner, shape)
    # The poses are those of the middle of each sweep, and a stamp is meant to be its start.
    half = abs(shape.scanner.sweep) / 2
    track = _track(scans.stamps + half, pairs, clouds, matches)
    guess = rough.steps(timeline)
    return checked(RelativeMotion.of(device, track, timeline, guess, rough.offset + half))


def _own_body(scanner: Scanner, scans: Scans, rough: Rough, near: Array) -> Array:
    """The ranges that hold while the robot turns: its own body, or the floor under a tilt."""
    timeline = scans.timeline
    turned = np.interp(scans.stamps, timeline.clock, np.abs(rough.steps(timeline)[:, 2]).cumsum())
    headings = np.interp(scans.stamps, timeline.clock, rough.steps(timeline)[:, 2].cumsum())
    keys = thinned(np.flatnonzero(np.diff(turned // 0.1, prepend=-1)), 150)
    if len(keys) < 20 or np.std(headings[keys]) < 0.4:
        return near
    # A corridor's walls are steady while it drives, and what it turns next to may be so as well.
    turning, always = (
        scanner.steady_ranges(scanner.ranges(timeline.chain, rows))
        for rows in (scans.rows[keys], thinned(scans.rows, 150))
    )
    return np.where(np.abs(turning - always) < 0.1 * turning, turning, np.nan)


def _described(device: Device, declared: Scanner, shape: Shape) -> Device:
    scanner, notes = shape.scanner, []
    found = {"sweep": scanner.sweep} if scanner.sweep else {}
    if device.length_floor is None:
        found["span"], degrees = float(scanner.span), np.degrees(scanner.span)
        notes.append(f"{device.name} behaves as a range scanner that spans {degrees:.0f}°.")
    elif scanner.span != declared.span:
        found["angle_scale"] = declared.span / scanner.span
        notes.append(
            f"The angles that {device.name} declares are wrong: its beams span "
            f"{abs(np.degrees(scanner.span)):.1f}°, not {abs(np.degrees(declared.span)):.1f}°."
        )
    if scanner.sweep != declared.sweep and device.length_floor:
        way = (
            "from its last beam to its first" if scanner.sweep < 0 else "in the order of its beams"
        )
        notes.append(
            f"The time_increment of {device.name} is wrong: it sweeps {way} in "
            f"{abs(scanner.sweep):.2g} s, not in {declared.sweep:.2g} s."
        )
    if hidden := int(np.isfinite(scanner.fixed).sum()):
        share = hidden / len(scanner.places)
        notes.append(f"{share:.0%} of the beams of {device.name} end on the robot or the floor.")
    return replace(device, turn_floor=shape.floor, found=found, notes=tuple(notes))


def _track(stamps: Array, pairs: Array, clouds: Clouds, matches: Matches) -> Track:
    used = np.unique(pairs)
    ends = np.searchsorted(used, pairs[:, 1])
    links, breaks, doubts = (
        np.zeros((len(used), 3)),
        np.ones(len(used), bool),
        np.zeros((2, len(used), 3, 3)),
    )
    links[ends], breaks[ends] = matches.poses, ~matches.good
    holds, directions = clouds.holds(matches)
    directions = directions / np.array([1, 1, clouds.depth])[:, None]
    # Along a bare corridor the matcher returns its guess, which is as good as no measurement.
    variances = 1 / np.maximum(holds, (5 * clouds.depth) ** -2) * matches.good[:, None]
    for doubt, part in zip(doubts, (holds > 0, holds == 0), strict=True):
        doubt[ends] = directions * (variances * part)[:, None] @ directions.swapaxes(1, 2)
    # That direction is itself a little off, and across it the guess would then look confirmed.
    doubts[1, ends] += 1e-6 * doubts[1, ends].trace(0, 1, 2)[:, None, None] * np.diag([1, 1, 0])
    # A scanner that mostly matches, and here sees enough and does not, was moved unexpectedly.
    seen = clouds.counts[matches.pairs].min(axis=1) > np.median(clouds.counts) / 2
    lost = stamps[pairs[~matches.good & seen & (matches.good.mean() > 0.8)]]
    return Track.chained(
        stamps[used], links, breaks=breaks, doubts=doubts, lost=lost, points=clouds.points
    )

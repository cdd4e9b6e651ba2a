"""The term of a sensor that gives its own pose or heading, once it has been checked."""

from dataclasses import dataclass, replace

import numpy as np

from sm_bootstrap.calibration.motion import as_twists, wrapped
from sm_bootstrap.calibration.problem import Device, Term
from sm_bootstrap.calibration.sensors.independence import DERIVED, is_derived
from sm_bootstrap.calibration.sensors.rough import Rough, rough_fit, short_pairs
from sm_bootstrap.calibration.terms.relative import RelativeMotion, Track
from sm_bootstrap.calibration.terms.residuals import FEWEST_SPANS
from sm_bootstrap.calibration.thresholds import GYRO_BIAS, HEADING_SCALE, TRAVEL_SLIP, UNEXPLAINED
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array

TOO_FEW = "it has too few samples while the robot moves"
UNRELATED = "its changes do not follow the motors"


@dataclass(frozen=True)
class Unused:
    """A sensor that is left out, and why."""

    device: Device
    reason: str
    #: Whether its channels may still tell places apart.
    spare: bool = False


def derived(device: Device) -> Unused:
    return Unused(device, DERIVED.format(name=device.name))


def track_term(device: Device, track: Track, timeline: Timeline, trusted: bool) -> Term | Unused:
    """``trusted`` spares it the test of independence."""
    rough = first_fit(track, timeline)
    if rough is None:
        return Unused(device, TOO_FEW)
    if rough.unexplained > 2 * UNEXPLAINED:
        return Unused(device, UNRELATED, spare=track.places is not None)
    guess = np.pad(rough.steps(timeline), ((0, 0), (3 - len(rough.matrix), 0)))
    if not trusted and is_derived(timeline, track.stamps, track.headings, rough.offset):
        return derived(device)
    if not trusted and track.places is not None:
        distance = _distance(track, guess)
        if is_derived(timeline, track.stamps, distance, rough.offset, TRAVEL_SLIP):
            note = f"The travel of {device.name} is the wheels' own, so only its heading was used."
            device, track = as_gyro(replace(device, notes=(note,)), track)
            guess = guess * [0, 0, 1]
    return checked(RelativeMotion.of(device, track, timeline, guess, rough.offset))


def checked(term: RelativeMotion) -> Term | Unused:
    return term if len(term.measured) >= FEWEST_SPANS else Unused(term.device, TOO_FEW)


def as_gyro(device: Device, track: Track, floor: float = HEADING_SCALE) -> tuple[Device, Track]:
    """As a heading that may be a gyro's sum, with the scale and the bias of one."""
    bias = {"bias": ((track.stamps - track.stamps[0])[:, None], GYRO_BIAS)}
    heading = replace(device, sees="heading", turn_floor=floor, length_floor=None, yields=True)
    return heading, Track(track.stamps, track.headings, deviations=bias)


def first_fit(track: Track, timeline: Timeline) -> Rough | None:
    pairs = short_pairs(timeline, track.stamps, min(1.0, timeline.travel[-1] / 30))
    if len(pairs) < FEWEST_SPANS:
        return None
    stamps, poses = track.stamps[pairs], track.between(*pairs.T)
    if track.places is None:
        return rough_fit(timeline, stamps, poses[:, 2:])
    twists = as_twists(poses)
    length, angle = np.quantile([np.hypot(*twists[:, :2].T), np.abs(twists[:, 2])], 0.7, axis=1)
    units = 1 / np.array([length + 1e-300, length + 1e-300, max(angle, 0.2)])
    return rough_fit(timeline, stamps, twists, np.diag(units) * np.ones((len(pairs), 1, 1)))


def unwrapped(timeline: Timeline, stamps: Array, angles: Array) -> Array:
    """Angles without wraps, even where some steps exceed half a turn: the slow ones show how."""
    turns = wrapped(np.diff(angles))
    if np.quantile(np.abs(turns), 0.98) > 2:
        moves = np.diff(timeline.totals(timeline.regressors).at(stamps), axis=0)
        sizes = np.linalg.norm(moves, axis=1)
        for share in (0.3, 0.6):
            slow = sizes <= np.quantile(sizes[sizes > 0], share)
            expected = moves @ np.linalg.lstsq(moves[slow], turns[slow], rcond=None)[0]
            if np.median(np.abs(misses := wrapped(turns - expected))) < 0.2:
                turns = expected + misses
    return np.r_[angles[0], turns].cumsum()


def _distance(track: Track, guess: Array) -> Array:
    """How far the sensor has travelled along its main direction, step by step."""
    samples = np.arange(len(track.stamps))
    twists = as_twists(track.between(samples[:-1], samples[1:]))
    straight = (
        guess[:, :2] - guess[:, 2:] @ np.linalg.lstsq(guess[:, 2:], guess[:, :2], rcond=None)[0]
    )
    return np.r_[0, (twists[:, :2] @ np.linalg.eigh(straight.T @ straight)[1][:, -1]).cumsum()]

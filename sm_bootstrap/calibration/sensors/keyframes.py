"""What the sensors share whose readings tie each keyframe to the one before."""

from dataclasses import replace

import numpy as np

from sm_bootstrap.calibration.problem import Device, Tilt
from sm_bootstrap.calibration.sensors.declared import UNMOUNTED
from sm_bootstrap.calibration.sensors.rough import Rough, rough_fit
from sm_bootstrap.calibration.sensors.tilt import declared_up
from sm_bootstrap.calibration.terms.relative import Track
from sm_bootstrap.calibration.terms.residuals import FEWEST_SPANS
from sm_bootstrap.calibration.thresholds import UNEXPLAINED
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.chain import Sensor
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.rows import thinned

NO_MATCH = "too few of its views match each other under the motion that the motors tell"
_MOST_LINKS = 200


def link_stamps(sensor: Sensor, timeline: Timeline) -> Array:
    """``(readings, 2)``: when the two keyframes of each were taken."""
    rows, times, values = sensor.readings
    ends = timeline.on_clock(rows, times)
    return np.column_stack([ends - values[:, 0], ends])


def tilted(device: Device, sensor: Sensor, tilt: Tilt | None) -> Device:
    """A sensor that is far from upright, by all that is declared, has no say on the mirror."""
    is_as_declared = tilt is None or float(tilt.up @ declared_up(sensor)) > 0.3
    handedness = (1.0 if sensor.mount else UNMOUNTED) * is_as_declared
    return replace(device, tilt=tilt, handedness=handedness)


def rough_motion(timeline: Timeline, stamps: Array, seen: Array, held: Array) -> Rough | None:
    """As ``rough_fit``, on the links in which the robot moves; None if they do not follow it."""
    moving = np.flatnonzero(np.diff(timeline.travel_at(stamps))[:, 0] > 0.02)
    if len(some := thinned(moving, _MOST_LINKS)) < 2 * FEWEST_SPANS:
        return None
    rough = rough_fit(timeline, stamps[some], seen[some], held[some])
    return rough if rough.unexplained <= 2 * UNEXPLAINED else None


def chained(stamps: Array, links: Array, doubts: Array | None = None) -> tuple[Track, Array]:
    """The track of some ``x y yaw`` links, broken where they do not meet; and each one's end."""
    is_first = np.abs(stamps[:, 0] - np.r_[-np.inf, stamps[:-1, 1]]) > 1e-4
    ends = np.arange(len(stamps)) + is_first.cumsum()
    times, steps = np.zeros(ends[-1] + 1), np.zeros((ends[-1] + 1, 3))
    times[ends - 1] = stamps[:, 0]
    times[ends], steps[ends] = stamps[:, 1], links
    track = Track.chained(times, steps, breaks=~np.isin(np.arange(len(times)), ends))
    if doubts is not None:
        track = replace(track, doubts=np.zeros((2, len(times), 3, 3)))
        np.asarray(track.doubts)[:, ends] = doubts
    return track, ends

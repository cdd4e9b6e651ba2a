"""Dead reckoning in the plane, with places as complex numbers."""

import numpy as np

from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array


class Path:
    """The pose at any time, from one twist ``vx vy wz`` for each row."""

    def __init__(self, timeline: Timeline, twists: Array) -> None:
        self.totals = timeline.totals(twists)
        self._headings = self.totals.sums[:, 2]
        before = self._headings - self.totals.steps[:, 2]
        self._places = chords(self.totals.steps, before).cumsum()

    def at(self, times: Array) -> tuple[Array, Array]:
        """Places, and headings that do not wrap."""
        rows, rest = self.totals.since_row(times)
        headings = self._headings[rows]
        return self._places[rows] + chords(rest, headings), headings + rest[..., 2]

    def between(self, first: Array, second: Array) -> Array:
        """``x y yaw`` at each second time, as seen from the pose at the first."""
        places, headings = self.at(np.array(np.broadcast_arrays(first, second)))
        return seen_from(places[0], headings[0], places[1], headings[1])


def chords(twists: Array, headings: Array | float) -> Array:
    """The translation of ``exp(twist)``: ``v exp(i w / 2) sinc(w / 2)``, turned by a heading."""
    half = twists[..., 2] / 2
    turned = np.exp(1j * (headings + half)) * np.sinc(half / np.pi)
    return (twists[..., 0] + 1j * twists[..., 1]) * turned


def as_twists(poses: Array) -> Array:
    """The inverse of ``chords``, for poses ``x y yaw`` that turn by less than a full circle."""
    half = poses[:, 2] / 2
    travel = (poses[:, 0] + 1j * poses[:, 1]) * np.exp(-1j * half) / np.sinc(half / np.pi).clip(0.2)
    return np.column_stack([travel.real, travel.imag, poses[:, 2]])


def seen_from(place: Array, heading: Array, other_place: Array, other_heading: Array) -> Array:
    shift = (other_place - place) * np.exp(-1j * heading)
    return np.stack([shift.real, shift.imag, other_heading - heading], axis=-1)


def wrapped(angles: Array) -> Array:
    return (angles + np.pi) % (2 * np.pi) - np.pi

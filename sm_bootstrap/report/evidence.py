"""Figures of the evidence: dead reckoning held against each sensor that measures the motion."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.motion import Path
from sm_bootstrap.calibration.references import Comparison, Reference, alignments
from sm_bootstrap.common import Array
from sm_bootstrap.report.plan import add_plan
from sm_bootstrap.report.style import BLUE, FAINT, INK, RED, drawing, label
from sm_bootstrap.report.text import length_unit

_MOST_SCANS, _MOST_POINTS, _MOST_DRAWN = 80, 400, 500
#: In steps. A longer path is drawn in pieces, since slip alone would lead it astray.
_PIECE, _MOST_PIECES = 25.0, 16
#: In steps of about a second. Over a longer drive, slip smears the scans under any calibration.
_OVERLAID = 30.0
#: In steps: the windows whose errors are drawn against time.
_WINDOW = 3.0


def draw_overlay(model: Model, comparison: Comparison, judge: Reference) -> Figure:
    """The same scans, put on one plan by dead reckoning alone."""
    assert judge.points is not None
    timeline = comparison.timeline
    samples = _longest(judge, timeline.segment_at(judge.times), comparison, _OVERLAID)
    samples = samples[:: len(samples) // _MOST_SCANS + 1]
    points = judge.points[samples, :: judge.points.shape[1] // _MOST_POINTS + 1]
    points = np.where(np.abs(points) <= np.nanquantile(np.abs(points), 0.97), points, np.nan)
    paths = {f"Before: by {comparison.present_name}": (comparison.present, RED)}
    if comparison.present is None:
        paths = {}
    panels = {}
    for title, (path, colour) in (paths | {"After: calibrated": (comparison.ours, BLUE)}).items():
        assert path is not None
        x, y, yaw = path.between(judge.times[samples[0]], judge.times[samples]).T
        seen = (x + 1j * y)[:, None] + np.exp(1j * yaw)[:, None] * points
        panels[title] = _xy(seen[np.isfinite(seen)]), np.column_stack([x, y]), colour
    everything = np.vstack([seen for seen, _, _ in panels.values()])
    with drawing(10, 4.8) as figure:
        for place, (title, (seen, way, colour)) in enumerate(
            panels.items(), 101 + 10 * len(panels)
        ):
            axes = add_plan(figure, place, everything, length_unit(model))
            size = np.clip(300 / np.sqrt(len(seen) + 1), 2, 5)
            axes.plot(*seen.T, ".", color=colour, markersize=size, alpha=0.4, markeredgewidth=0)
            axes.plot(*way.T, color=INK, linewidth=0.9)
            axes.set_title(label(title))
    return figure


def draw_paths(model: Model, comparison: Comparison, judge: Reference) -> Figure:
    """Dead reckoning in pieces, each of which is put where the sensor has the robot."""
    assert judge.places is not None
    samples = _longest(judge, judge.runs, comparison, np.inf, sound=judge.headings is not None)
    travel, origin = comparison.timeline.travel_at(judge.times[samples]), judge.places[samples[0]]
    count = int(np.clip(np.ptp(travel) // _PIECE, 1, _MOST_PIECES))
    cuts = np.searchsorted(travel, np.linspace(travel[0], travel[-1], count + 1)[1:-1])
    pieces = [piece for piece in np.split(samples, cuts) if len(piece)]
    seen = judge.places[samples] - origin
    lines = {
        name: (
            _xy(np.concatenate([_laid(path, judge, piece) for piece in pieces]) - origin),
            colour,
        )
        for name, path, colour in _paths(comparison)
    }
    everything = np.vstack([_xy(seen), *(line for line, _ in lines.values())])
    everything = everything[np.isfinite(everything[:, 0])]
    with drawing(9, 5.4) as figure:
        axes = add_plan(figure, 111, everything, length_unit(model))
        axes.plot(
            *_xy(seen).T,
            ".",
            color=INK,
            alpha=0.6,
            markersize=4,
            markeredgewidth=0,
            label=label(judge.device.name),
            zorder=1,
        )
        for name, (line, colour) in lines.items():
            axes.plot(*line.T, color=colour, linewidth=1.4, label=label(name))
        figure.legend(loc="upper center", ncol=3, bbox_to_anchor=(0.5, 1))
        figure.suptitle(" ")
    return figure


def draw_residuals(model: Model, comparison: Comparison) -> Figure:
    timeline = comparison.timeline
    # Segments stand side by side, as their own clocks may overlap or lie days apart.
    seconds = timeline.durations.cumsum()
    place, heading = (
        comparison.best("pose", "position"),
        comparison.best("pose", "heading", "position"),
    )
    panels = [(judge, kind) for judge, kind in ((heading, "heading"), (place, "place")) if judge]
    with drawing(10, 0.6 + 2.1 * len(panels)) as figure:
        rows: Any = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        for axes, (judge, kind) in zip(rows, panels, strict=True):
            length = _WINDOW * (1 if judge.headings is not None else 6)
            windows = judge.windows(timeline.travel_at(judge.times), length)
            at = np.interp(judge.times[windows].mean(axis=1), timeline.clock, seconds)
            for name, path, colour in _paths(comparison):
                _, off, turned = judge.misses(path, windows)
                errors = np.degrees(turned) if kind == "heading" else np.abs(off)
                axes.plot(at, errors, ".", color=colour, markersize=4, label=label(name))
            times = np.interp(judge.times, timeline.clock, seconds)
            shade: dict[str, Any] = {"color": FAINT, "alpha": 0.3, "linewidth": 0}
            if not judge.sound.all():
                axes.fill_between(
                    times,
                    0,
                    1,
                    ~judge.sound,
                    transform=axes.get_xaxis_transform(),
                    label="left out",
                    **shade,
                )
            axes.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
            unit = "°" if kind == "heading" else length_unit(model)
            axes.set(ylabel=f"{kind} error ({unit})", title=label(f"against {judge.device.name}"))
        rows[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncol=3, borderpad=0)
        rows[-1].set_xlabel("seconds of the log")
    return figure


def draw_agreement(model: Model) -> Figure:
    """Each sensor's own turn gains, and the odometry's, against the calibration's."""
    rows = [
        (f"{name} alone", fit.own_turn, 2 * (fit.own_turn_std or 0), BLUE)
        for name, fit in model.sensors.items()
        if fit.own_turn is not None
    ]
    rows += [(f"{each.name} as it is", each.turn, 0.0, RED) for each in model.accounts if each.turn]
    with drawing(9, 1.0 + 0.38 * len(rows)) as figure:
        axes = figure.add_subplot()
        for k, (_, ratio, error, colour) in enumerate(rows):
            bar = 100 * error if error and math.isfinite(error) else None
            axes.errorbar(100 * (ratio - 1), k, xerr=bar, fmt="o", color=colour, capsize=4)
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.set_yticks(range(len(rows)), [label(name) for name, *_ in rows])
        axes.set(
            ylim=(len(rows) - 0.4, -0.6), xlabel="turn gains, in % more than the calibration's"
        )
    return figure


def _paths(comparison: Comparison) -> Iterator[tuple[str, Path, str]]:
    if comparison.present:
        yield f"{comparison.present_name} as it is", comparison.present, RED
    yield "calibrated", comparison.ours, BLUE


def _laid(path: Path, judge: Reference, samples: Array) -> Array:
    """The sensor's way by dead reckoning, laid onto some of its samples. A NaN ends the line."""
    assert judge.places is not None
    times, seen = judge.times[samples], judge.places[samples]
    places, headings = path.at(np.r_[times, np.linspace(times[0], times[-1], _MOST_DRAWN)])
    places = places + judge.lever * np.exp(1j * headings)
    if judge.headings is None:
        turn, shift = alignments(places[: len(seen)], seen, *np.array([[0], [len(seen) - 1]]))
    else:
        turn = np.exp(1j * (judge.headings[samples[0]] - headings[0]))
        shift = seen[0] - turn * places[0]
    return np.r_[turn * places[len(seen) :] + shift, np.nan]


def _longest(
    judge: Reference, runs: Array, comparison: Comparison, most: float, sound: bool = True
) -> Array:
    """The samples of the longest stretch that hangs together, up to ``most`` steps of it."""
    travel = comparison.timeline.travel_at(judge.times)
    usable = (runs >= 0) & (judge.sound | (not sound) | (not judge.sound.any()))
    pieces = np.r_[0, (np.diff(runs) != 0) | (np.diff(usable) != 0)].cumsum()
    within = np.diff(travel, prepend=travel[0]) * (np.diff(pieces, prepend=0) == 0)
    samples = np.flatnonzero(pieces == np.bincount(pieces, usable * (within + 1e-9)).argmax())
    return samples[travel[samples] - travel[samples[0]] <= most]


def _xy(places: Array) -> Array:
    return np.column_stack([places.real, places.imag])

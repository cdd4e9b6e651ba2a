"""Axes that show where a robot went: a floor plan on SE(2), a view into a box on SE(3)."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d.art3d import Line3DCollection

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array

#: More points than this only cover each other.
_MOST_POINTS = 6000


def longest_segment(chain: Chain) -> slice:
    """Segments share no frame, so one picture can show only one of them."""
    return max(chain.segments, key=lambda rows: rows.stop - rows.start)


def segment_remark(chain: Chain) -> str:
    count = len(chain.starts)
    return f" This is the longest of {count} unconnected stretches." if count > 1 else ""


def thinned(rows: Array) -> Array:
    return rows[:: len(rows) // _MOST_POINTS + 1]


def extent(points: Array) -> float:
    """The longest side of the box around some points; 1 if they all coincide."""
    return float(np.ptp(points, axis=0).max()) or 1.0


def add_plan(figure: Figure, place: int, points: Array, unit: str | None) -> Any:
    """Equally scaled axes around ``points``, at a subplot code such as 121. No unit, no ticks."""
    spatial = points.shape[1] == 3
    axes: Any = figure.add_subplot(place, projection="3d" if spatial else None)
    middles = (points.min(axis=0) + points.max(axis=0)) / 2
    sides = np.maximum(np.ptp(points, axis=0), extent(points) * (1 if spatial else 0.4))
    for letter, middle, reach in zip("xyz", middles, 0.53 * sides, strict=False):
        axes.set(**{f"{letter}lim": (middle - reach, middle + reach)})
        if unit:
            axes.set(**{f"{letter}label": f"{letter} ({unit})"})
        else:
            axes.set(**{f"{letter}ticks": []})
    if spatial:
        axes.set_box_aspect((1, 1, 1), zoom=0.9)
        axes.locator_params(nbins=4)
    else:
        axes.set_aspect("equal")
        axes.spines[:].set_visible(bool(unit))
        axes.spines[["top", "right"]].set_visible(False)
    return axes


def add_lines(axes: Any, lines: Array, **style: Any) -> None:
    """Many straight lines, given as ``(lines, 2, coordinates)``."""
    if len(lines):
        kind = Line3DCollection if lines.shape[-1] == 3 else LineCollection
        axes.add_collection(kind(list(lines), **style), autolim=False)

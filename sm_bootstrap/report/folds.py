"""The chain folded before and after calibration, coloured by what one sensor said."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from scipy.spatial import KDTree
from scipy.stats import rankdata

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.files import replacing
from sm_bootstrap.report.plan import add_plan, longest_segment, thinned
from sm_bootstrap.report.style import FAINT, drawing, png

#: Of a wide sensor, only this many channels are tried as the colour.
_CANDIDATES = 48
#: Without its palest yellow, which is lost on white.
COLOURS = ListedColormap(colormaps["plasma"](np.linspace(0, 0.88, 256)))


def write_picture(path: str | Path, model: Model, chain: Chain) -> None:
    """Save the figure of ``draw_folds`` as a PNG file."""
    picture = png(draw_folds(model, chain))
    with replacing(path, "wb") as stream:
        stream.write(picture)


def draw_folds(model: Model, chain: Chain) -> Figure:
    group, rows = model.parent, longest_segment(chain)
    drive = model.drive(chain)[rows]
    before, after = (
        group.position(group.fold(drive @ matrix.T))
        for matrix in (face_value(model, chain), model.matrix)
    )
    samples = chain.samples[rows]
    channel = clearest_channel(samples, after)
    shown, ranks = ranked(samples[:, channel]) if channel is not None else (np.arange(0), [])
    found = "the best guess" if model.verdict == "undetermined" else "the matrix that was found"
    panels = {"Before: inputs taken at face value": before, f"After: folded by {found}": after}
    with drawing(10, 4.7) as figure:
        # Room for titles on the figure, since titles on the axes would sink with a flat fold.
        figure.suptitle(" ", size=16)
        for place, (title, points) in enumerate(panels.items(), 121):
            axes = add_plan(figure, place, points, unit=None)
            figure.text(0.23 + 0.47 * (place - 121), 0.95, title, ha="center", size=12)
            axes.plot(*thinned(points).T, color=FAINT, linewidth=0.5, alpha=0.7, zorder=1)
            size = np.clip(18000 / max(len(shown), 1), 6, 30)
            dots = axes.scatter(*points[shown].T, c=ranks, s=size, cmap=COLOURS, lw=0, zorder=2)
        if channel is not None:
            dots.set_clim(0, 1)
            bar = figure.colorbar(dots, ax=figure.axes, shrink=0.6, aspect=30, pad=0.02)
            bar.set_ticks([0, 1], labels=["low", "high"])
            bar.set_label(chain.channel_names[channel][-40:], labelpad=-14)
    return figure


def face_value(model: Model, chain: Chain) -> Array:
    """Each input as one axis of the body: the axis that it claims to be, or else the next one."""
    axes, count = model.parent.axes, len(model.inputs)
    in_order = ("vx", "wz") if count == 2 else axes
    matrix = np.zeros_like(model.matrix)
    for column, name in enumerate(model.inputs):
        axis = chain.input_axes.get(name, in_order[column % len(in_order)])
        if axis in axes:
            matrix[axes.index(axis), column] = 1
    return matrix


def ranked(values: Array) -> tuple[Array, Array]:
    """Some of the rows that hold a sample, and each one's rank between 0 and 1."""
    rows = thinned(np.flatnonzero(np.isfinite(values)))
    return rows, rankdata(values[rows]) / (len(rows) + 1)


def clearest_channel(samples: Array, positions: Array) -> int | None:
    """The channel that agrees best where the two halves of the path meet, and is seldom blank."""
    scores = {}
    for channel in range(0, samples.shape[1], samples.shape[1] // _CANDIDATES + 1):
        rows, ranks = ranked(samples[:, channel])
        if len(rows) < 4 or np.ptp(ranks) == 0:
            continue
        half = len(rows) // 2
        nearest = KDTree(positions[rows[:half]]).query(positions[rows[half:]])[1]
        agreement = 1 - np.mean((ranks[half:] - ranks[nearest]) ** 2) / (2 * ranks.var())
        scores[channel] = (1 + agreement) * np.isfinite(samples[:, channel]).mean() ** 0.25
    return max(scores, key=scores.__getitem__, default=None)

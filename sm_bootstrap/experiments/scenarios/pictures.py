"""The figures of the scenarios."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sm_bootstrap.common import Array
from sm_bootstrap.report.style import BLUE, RED, drawing

#: A sheet shows this many conditions at most.
PER_SHEET = 20


def comparison(rows: Mapping[str, Sequence[tuple[str, dict[str, Any]]]], measure: str) -> Figure:
    """For each set of hypotheses, our figure and the published one under each condition."""
    tallest = max(map(len, rows.values()))
    with drawing(4.5 + 2.6 * len(rows), min(1.6 + 0.25 * tallest, 60)) as figure:
        panels = figure.subplots(1, len(rows), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (name, labelled) in zip(panels, rows.items(), strict=True):
            keys = measure, "error", "published"
            ours, errors, theirs = ([row.get(k, np.nan) for _, row in labelled] for k in keys)
            places = np.arange(len(labelled))
            label = "ours, with two\nstandard errors"
            axes.errorbar(ours, places, xerr=2 * np.array(errors), fmt="o", color=BLUE, label=label)
            axes.plot(theirs, places, "x", color=RED, label="published", zorder=3)
            axes.set_yticks(places, [label for label, _ in labelled])
            axes.set(title=name, xlabel=measure, ylim=(len(labelled) - 0.5, -0.5))
            if measure == "accuracy":
                axes.set_xlim(-0.05, 1.05)
        panels[-1].legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def matrices(title: str, conditions: Sequence[tuple[str, Array, Array]]) -> Figure:
    """Each condition's confusion and composite conflict matrix, from ``(seeds, true, chosen)``."""
    across = min(len(conditions), 2)
    down = ceil(len(conditions) / across)
    with drawing(7 * across + 1, 2.3 * down + 0.6) as figure:
        ratios = [1, 2.4] * across
        panels = figure.subplots(down, 2 * across, width_ratios=ratios, squeeze=False).reshape(
            -1, 2
        )
        for (left, right), (label, shares, conflicts) in zip(panels, conditions, strict=False):
            count = shares.shape[1]
            extent = (-0.5, count - 0.5, count - 0.5, -0.5)
            style = {"vmin": 0, "vmax": 1, "aspect": "auto", "interpolation": "nearest"}
            confusion = left.imshow(shares.mean(axis=0).T, cmap="Blues", **style)
            columns = conflicts.transpose(2, 1, 0).reshape(count, -1)
            composite = right.imshow(columns, cmap="gray_r", extent=extent, **style)
            left.set(title=label, xlabel="true", ylabel="chosen")
            right.set(xlabel="true, one column per seed")
            for axis in (left.xaxis, left.yaxis, right.xaxis, right.yaxis):
                axis.set_major_locator(MaxNLocator(5, integer=True))
        for axes in panels[len(conditions) :].flat:
            axes.set_axis_off()
        bar: dict[str, Any] = {"ax": panels, "shrink": 1 / down, "aspect": 15, "pad": 0.01}
        figure.colorbar(composite, label="normalised conflict", **bar)
        figure.colorbar(confusion, label="share of runs", **bar)
        figure.suptitle(title)
    return figure


def displacements(sheets: Mapping[str, Mapping[float, Array]]) -> Figure:
    """For each label, the mean and spread of ``(seeds, stages)`` conflicts at each kernel width."""
    with drawing(10, 3 * len(sheets)) as figure:
        panels = figure.subplots(len(sheets), 2, squeeze=False)
        for pair, (label, by_width) in zip(panels, sheets.items(), strict=True):
            widths = sorted(by_width)
            runs = np.array([by_width[width] for width in widths])
            parts = {"mean": runs.mean(axis=1), "standard deviation": runs.std(axis=1)}
            for axes, (name, values) in zip(pair, parts.items(), strict=True):
                extent = (0, 1, -0.5, len(widths) - 0.5)
                figure.colorbar(axes.imshow(values, origin="lower", aspect="auto", extent=extent))
                ticks = range(0, len(widths), ceil(len(widths) / 10))
                axes.set_yticks(ticks, [f"{widths[k]:g}" for k in ticks])
                axes.set(title=f"{label}: {name}", xlabel="displacement / step")
                axes.set_ylabel("kernel width / step")
    return figure

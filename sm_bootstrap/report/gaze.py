"""An analysis of gaze as tables, pictures and plain values."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import binned_statistic

from sm_bootstrap.gaze.analysis import GazeAnalysis
from sm_bootstrap.gaze.estimate import Estimate
from sm_bootstrap.gaze.momentum import Momentum, MomentumFit
from sm_bootstrap.gaze.returns import ReturnRates
from sm_bootstrap.report.page import Picture, Section, Table, write_page
from sm_bootstrap.report.style import BLUE, FAINT, INK, RED, drawing

_STRONGEST = 8


def gaze_record(found: GazeAnalysis) -> dict[str, Any]:
    """Each estimate becomes its ``value`` and ``std``."""

    def opened(value: Any) -> Any:
        value = value._asdict() if hasattr(value, "_asdict") else value
        return {k: opened(v) for k, v in value.items()} if isinstance(value, dict) else value

    return {
        "fixations": sum(len(path.places) for path in found.scanpaths),
        "subjects": len({path.subject for path in found.scanpaths}),
        "returns": [opened(rates) for rates in found.returns],
        "momentum": {k: opened(v) for k, v in vars(found.momentum).items() if k != "data"},
        "priority": opened(found.priority),
        "saliency": found.saliency and opened(vars(found.saliency)),
    }


def gaze_tables(found: GazeAnalysis) -> dict[str, Table]:
    """By title."""
    fit, priority = found.momentum, found.priority
    slopes = [(n, fit.pooled[n], fit.by_subject[n], v) for n, v in Momentum()._asdict().items()]
    figures: list[tuple[str, object, object]] = [
        ("variance of durations that momentum explains", f"{fit.explained:.3f}", 0.1),
        ("that inhibition of return explains", f"{fit.inhibition:.3f}", 0.016),
        ("and of what momentum leaves", f"{fit.inhibition_after:.3f}", 0),
        ("extra ms on the first visit to a revisited place", fit.first_visit, "above 0"),
        ("on the second", fit.second_visit, "above 0"),
        (
            f"log odds of returning by priority, {priority.trials} trials",
            priority.log_ratio,
            "above 0",
        ),
        ("by a flat map", f"{priority.flat_log_ratio:.3f}", "below 0"),
    ]
    tables = {
        "Returns, as shares of the saccades": Table(ReturnRates._fields, found.returns),
        "Saccadic momentum, in ms per degree": Table(
            ("", "pooled", "by subject", "published"), slopes
        ),
    }
    if saliency := found.saliency:
        figures.append(("AUC of saliency at returns", saliency.auc_returns, 0.733))
        figures.append(("at other fixations", saliency.auc_ordinary, 0.67))
        surest = sorted(saliency.weights.items(), key=lambda item: -_sureness(item[1]))
        tables["The surest weights of saliency"] = Table(("feature", "weight"), surest[:_STRONGEST])
    return tables | {"Other figures": Table(("", "here", "published"), figures)}


def draw_gaze(figure: Figure, found: GazeAnalysis) -> None:
    rates, turn, change, scene = figure.subplots(1, 4, width_ratios=[3, 3, 3, 4])
    for k, colour in enumerate([BLUE, FAINT, RED], 1):
        values, errors = np.transpose([each[k] for each in found.returns])
        name = ReturnRates._fields[k]
        rates.bar(np.arange(2) + (k - 2) / 4, values, 0.25, yerr=errors, color=colour, label=name)
    rates.set_xticks(range(2), ["one back", "two back"])
    rates.set(title="returns", ylabel="share of the saccades")
    rates.margins(y=0.35)
    rates.legend()
    _draw_slopes(turn, found.momentum, 0, "turn (degrees)")
    _draw_slopes(change, found.momentum, 1, "gain in length (degrees)")
    places = found.scanpaths[0].places
    if found.saliency and (example := found.example):
        places = (places - example.first * (1 + 1j)) * example.pixels_per_degree
        scene.imshow(example.pixels)
        salient = found.saliency.map(example)
        scene.contour(salient, [np.quantile(salient, 0.85)], colors="white", linewidths=0.8)
    else:
        scene.set_aspect(1)
        scene.invert_yaxis()
    scene.plot(places.real, places.imag, "o-", color=INK, markersize=3, linewidth=0.7)
    scene.set(
        title="a scanpath" + ", and what is most salient" * bool(found.saliency),
        xticks=[],
        yticks=[],
    )


def write_gaze_page(path: str | Path, found: GazeAnalysis) -> None:
    with drawing(14, 3.8) as figure:
        draw_gaze(figure, found)
    picture = Picture(figure, "Returns against their baselines, and durations with the pooled fit.")
    tables = (Section(title, [table]) for title, table in gaze_tables(found).items())
    write_page(path, "Gaze", [Section("At a glance", [picture]), *tables])


def _sureness(weight: Estimate) -> float:
    return abs(weight.value) / (weight.std + 1e-12)


def _draw_slopes(axes: Axes, fit: MomentumFit, column: int, label: str) -> None:
    """The durations against one cause, with the fitted effect of the other taken out."""
    model = Momentum._make(estimate.value for estimate in fit.pooled.values())
    own, causes = np.eye(2)[column], fit.data[:, :2]
    left = fit.data[:, 2] - model.delay(*(causes * (1 - own)).T)
    span = np.quantile(causes[:, column], [0.005, 0.995])
    means, edges, _ = binned_statistic(causes[:, column], left, bins=15, range=span)
    line = np.linspace(span[0], span[1], 200)
    axes.plot((edges[1:] + edges[:-1]) / 2, means, "o", color=FAINT)
    axes.plot(line, model.delay(*np.outer(own, line)), color=BLUE)
    axes.set(xlabel=label, ylabel="added duration (ms)")

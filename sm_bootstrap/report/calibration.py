"""The report of one calibration: what was found, and the evidence for it."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from sm_bootstrap.bootstrap.description import describe
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.landscape import Landscape, landscape
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Progress, silent
from sm_bootstrap.navigation.correction import Correction
from sm_bootstrap.report.folds import draw_folds
from sm_bootstrap.report.graph import draw_graph
from sm_bootstrap.report.page import Block, Bullets, Picture, Section, Table, write_page
from sm_bootstrap.report.plan import segment_remark
from sm_bootstrap.report.style import BLUE, RED, drawing
from sm_bootstrap.report.text import VERDICTS, matrix_caption, matrix_cells
from sm_bootstrap.slam.charting import corrected

_TONES = {"determined": "good", "partial": "warning", "undetermined": "bad"}

_FOLDS = (
    "The same inputs, summed into a path in two ways. Colour is one sensor channel. Under the "
    "right matrix, samples that were taken at one place meet, and the colours fall into order."
)
_GRAPH = (
    "Anchors cover the places that were visited. An edge joins two that the robot drove between."
)
_LANDSCAPE = (
    "How badly earlier samples predict later ones, under matrices around the one that was found. "
    "One deep basin means that the log tells matrices apart; a plain or a long valley, that it "
    "does not."
)
_FLOW = (
    " This result also rests on how the readings shift from one sample to the next, which needs no "
    "revisits and is not drawn here. It need not lie at the lowest point."
)


def write_report(
    path: str | Path,
    model: Model,
    chain: Chain,
    *,
    correction: Correction | None = None,
    extra: Iterable[Section] = (),
    progress: Progress = silent,
) -> None:
    """Write one HTML page. The drift is corrected here unless the caller has already done so."""
    if correction is None:
        correction = corrected(chain, model, progress)
    conflicts = draw_landscape(landscape(chain, model, progress))
    progress("Drawing", 0.9)
    measured = any(fit.used and fit.kind != "channels" for fit in model.sensors.values())
    part, flow = segment_remark(chain), _FLOW if measured else ""
    graph = Picture(draw_graph(model, chain, correction.poses), _GRAPH + part)
    sections = [
        _result(model),
        Section("The fold, before and after", [Picture(draw_folds(model, chain), _FOLDS + part)]),
        Section("Anchor graph", [correction.summary, graph]),
        Section("Conflict landscape", [Picture(conflicts, _LANDSCAPE + flow)]),
        *extra,
        _provenance(model, chain),
    ]
    names = ", ".join(Path(source.path).name for source in chain.sources)
    write_page(path, f"Calibration of {names}" if names else "Calibration", sections)


def draw_landscape(land: Landscape) -> Figure:
    label = "conflict (lower is better)"
    with drawing(9, 5.2 if len(land.y) > 1 else 3.5) as figure:
        axes = figure.add_subplot()
        if len(land.y) > 1:
            conflict = np.ma.masked_invalid(land.conflict)
            mesh = axes.pcolormesh(land.x, land.y, conflict, cmap="viridis", shading="nearest")
            figure.colorbar(mesh, label=label, aspect=30)
            axes.plot(*land.found, "o", color=RED, fillstyle="none", markersize=13, label="found")
            axes.set(xlabel=land.labels[0], ylabel=land.labels[1])
        else:
            axes.plot(land.x, land.conflict[0], color=BLUE)
            axes.axvline(land.found[0], color=RED, linewidth=1, label="found")
            axes.set(xlabel=land.labels[0], ylabel=label)
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)
    return figure


def _result(model: Model) -> Section:
    description = describe(model)
    blocks: list[Block] = [
        Bullets(model.reasons),
        " ".join(description.findings),
        matrix_caption(model),
        Table(*matrix_cells(model)),
        Bullets(description.assumptions),
    ]
    return Section(VERDICTS[model.verdict], blocks, _TONES[model.verdict])


def _provenance(model: Model, chain: Chain) -> Section:
    size = f"{len(chain)} rows, {len(chain.input_names)} inputs and {len(chain.channel_names)}"
    blocks: list[Block] = [f"The log has {size} sensor channels.", Bullets(model.notes)]
    if model.settings:
        rows = [(name, _brief(value)) for name, value in model.settings.items()]
        blocks.append(Table(["setting", "value"], rows))
    if chain.sources:
        blocks.append(Table(["file", "SHA-256"], [(s.path, s.sha256) for s in chain.sources]))
    return Section("How it was made", blocks)


def _brief(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_brief, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)

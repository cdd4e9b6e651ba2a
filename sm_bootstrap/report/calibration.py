"""The report of one calibration: what was found, and the evidence for it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from sm_bootstrap.bootstrap.description import describe
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.evidence import evidence
from sm_bootstrap.calibration.landscape import Landscape, landscape
from sm_bootstrap.calibration.references import Comparison
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Progress, silent
from sm_bootstrap.navigation.correction import Correction
from sm_bootstrap.report import text
from sm_bootstrap.report.evidence import draw_agreement, draw_overlay, draw_paths, draw_residuals
from sm_bootstrap.report.folds import draw_folds
from sm_bootstrap.report.graph import draw_graph
from sm_bootstrap.report.page import Block, Bullets, Picture, Section, Table, write_page
from sm_bootstrap.report.plan import segment_remark
from sm_bootstrap.report.robot import draw_robot, placed_sensors
from sm_bootstrap.report.style import BLUE, RED, drawing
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
_OVERLAY = (
    "{} of {}, placed by dead reckoning alone, with no matching. The better the odometry, the "
    "sharper the walls. The wheels' random slip leaves some blur under any calibration."
)
_SEEN = {"cloud": ("Clouds", "The mean range in each direction of the clouds")}
_PATHS = {
    "pose": "Dead reckoning against {}. Each line starts from the pose that this sensor gives.",
    "position": "Dead reckoning against {}. Each line is turned and shifted onto it as a whole.",
}
_RESIDUALS = (
    "How far dead reckoning strays within a few seconds. Errors that scatter about zero are slip "
    "and the sensor's noise; errors that follow the driving are a wrong calibration."
)
_AGREEMENT = "What each sensor finds when it is asked alone, with two standard errors."
_ROBOT = (
    "Motion shows a sensor's place from the centre of turning, which on a skid steer or a car "
    "need not be base_link. The shading is two standard errors."
)


def write_report(
    path: str | Path,
    model: Model,
    chain: Chain,
    *,
    correction: Correction | None = None,
    comparison: Comparison | None = None,
    extra: Iterable[Section] = (),
    progress: Progress = silent,
) -> None:
    """Write one HTML page. What the caller has not corrected or compared is done here."""
    comparison = comparison or evidence(chain, model)
    revisited = any(fit.used and fit.kind == "channels" for fit in model.sensors.values())
    sections = [*_result(model), *(_measured(model, comparison) if comparison else ())]
    if revisited or not comparison:
        sections += _revisits(model, chain, correction, progress)
    progress("Drawing", 0.9)
    names = ", ".join(Path(source.path).name for source in chain.sources)
    title = f"Calibration of {names}" if names else "Calibration"
    write_page(path, title, [*sections, *extra, _provenance(model, chain)])


def _measured(model: Model, comparison: Comparison) -> Iterator[Section]:
    for judge in comparison.references:
        if judge.points is not None:
            title, what = _SEEN.get(judge.device.kind, ("Scans", "Scans"))
            caption = _OVERLAY.format(what, judge.device.name)
            yield Section(
                f"{title} overlaid", [Picture(draw_overlay(model, comparison, judge), caption)]
            )
    if judge_of_place := comparison.best("position", "pose"):
        device = judge_of_place.device
        figure = draw_paths(model, comparison, judge_of_place)
        yield Section(
            "The path", [Picture(figure, _PATHS[judge_of_place.sees].format(device.name))]
        )
    yield Section("Errors over time", [Picture(draw_residuals(model, comparison), _RESIDUALS)])
    unused = [
        f"{name} was left out: {f.reason}." for name, f in model.sensors.items() if not f.used
    ]
    yield Section(
        "Each sensor alone", [Picture(draw_agreement(model), _AGREEMENT), Bullets(unused)]
    )
    if placed_sensors(model):
        yield Section("Mounts", [Picture(draw_robot(model), _ROBOT)])


def _revisits(
    model: Model, chain: Chain, correction: Correction | None, progress: Progress
) -> Iterator[Section]:
    if correction is None:
        correction = corrected(chain, model, progress)
    part = segment_remark(chain)
    yield Section("The fold, before and after", [Picture(draw_folds(model, chain), _FOLDS + part)])
    graph = Picture(draw_graph(model, chain, correction.poses), _GRAPH + part)
    yield Section("Anchor graph", [correction.summary, graph])
    conflicts = draw_landscape(landscape(chain, model, progress))
    yield Section("Conflict landscape", [Picture(conflicts, _LANDSCAPE)])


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


def _result(model: Model) -> Iterator[Section]:
    description, figures = describe(model, figures=False), text.quantity_cells(model)
    blocks: list[Block] = [
        Bullets(model.reasons),
        *[Table(*figures)] * bool(figures[1]),
        " ".join(description.findings),
        Bullets(description.assumptions),
    ]
    yield Section(text.VERDICTS[model.verdict], blocks, _TONES[model.verdict])
    if (proof := text.proof_cells(model))[1]:
        yield Section("Dead reckoning, held out", [text.proof_caption(model), Table(*proof)])


def _provenance(model: Model, chain: Chain) -> Section:
    size = f"{len(chain)} rows, {len(chain.input_names)} inputs and {len(chain.channel_names)}"
    blocks: list[Block] = [
        text.matrix_caption(model),
        Table(*text.matrix_cells(model)),
        f"The log has {size} sensor channels.",
        Bullets(model.notes),
    ]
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

"""What a recogniser of grounds has learned and found, as a table and as pictures."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from sm_bootstrap.common import Array
from sm_bootstrap.report.page import Picture, Section, Table, write_page
from sm_bootstrap.report.style import FAINT, INK, drawing
from sm_bootstrap.terrain.recogniser import UNKNOWN, Recogniser, Stretch


def ground_table(recogniser: Recogniser) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each ground."""
    header = ["ground", "told apart"]
    hits = recogniser.confusion.diagonal()
    rows = [[name, f"{hit:.0%}"] for name, hit in zip(recogniser.grounds, hits, strict=True)]
    if turning := recogniser.turning:
        header += [*(f"turn per {name}" for name in recogniser.windows.inputs), "drift"]
        for row, gains, drift in zip(rows, turning.gains, turning.drift, strict=True):
            row += [f"{value:.3g}" for value in (*gains, drift)]
    return header, rows


def draw_confusion(axes: Axes, shares: Array, names: Sequence[str], title: str = "") -> None:
    """A row for each true ground. A column beyond those is for unknown."""
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, values in enumerate(shares):
        for column, share in enumerate(values):
            colour = "white" if share > 0.5 else INK
            axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour)
    columns = [*names, UNKNOWN][: shares.shape[1]]
    axes.set_xticks(range(len(columns)), columns, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="taken for (%)", title=title)


def write_terrain_page(
    path: str | Path, recogniser: Recogniser, found: Mapping[str, Sequence[Stretch]]
) -> None:
    with drawing(6, 4.5) as figure:
        draw_confusion(figure.subplots(), recogniser.confusion, recogniser.grounds)
    confusion = Picture(
        figure, "Each quarter of the driving, judged by what the other three teach."
    )
    sections = [Section("The grounds", [Table(*ground_table(recogniser)), confusion])]
    if found:
        sections.append(Section("The logs", [_timelines(recogniser, found)]))
    write_page(path, "Terrain", sections)


def _timelines(recogniser: Recogniser, found: Mapping[str, Sequence[Stretch]]) -> Picture:
    colours = {name: f"C{k}" for k, name in enumerate(recogniser.grounds)} | {UNKNOWN: FAINT}
    with drawing(10, min(1.5 + 0.35 * len(found), 60)) as figure:
        axes = figure.subplots()
        for row, stretches in enumerate(found.values()):
            # A lone window would have no width.
            bars = [(s.start - stretches[0].start, s.end - s.start + 0.1) for s in stretches]
            axes.broken_barh(bars, (row - 0.4, 0.8), color=[colours[s.ground] for s in stretches])
        axes.set_yticks(range(len(found)), ["/".join(Path(log).parts[-2:]) for log in found])
        axes.set(xlabel="seconds from the first window", ylim=(len(found) - 0.5, -0.5))
        patches = [Patch(color=colour) for colour in colours.values()]
        figure.legend(patches, list(colours), loc="outside upper right", ncols=6)
    return Picture(figure, "The ground in the window that ends at each time.")

"""A model as sentences and a small table, for terminals and service replies."""

import math
import textwrap
from collections.abc import Iterable, Sequence

import numpy as np

from sm_bootstrap.bootstrap.description import describe
from sm_bootstrap.bootstrap.model import Model

_WIDTH = 96

VERDICTS = {
    "determined": "Determined: the log shows all that can be learned about this robot's motion.",
    "partial": "Partial: the log shows only some of this robot's motion.",
    "undetermined": "Undetermined: the log does not show how this robot moves.",
}


def summary(model: Model) -> str:
    """The notes, the matrix, and then what they mean, which so stays in view on a terminal."""
    description = describe(model)
    parts = [
        _bullets(model.notes),
        f"{matrix_caption(model)}\n{table(*matrix_cells(model))}",
        _wrapped(" ".join(description.findings)),
        _bullets(description.assumptions),
        "\n".join([_wrapped(VERDICTS[model.verdict]), _bullets(model.reasons)]).rstrip(),
    ]
    return "\n\n".join(filter(None, parts))


def length_unit(model: Model) -> str:
    return "assumed units" if model.scale == "assumed" else "m"


def matrix_caption(model: Model) -> str:
    lead = "Best guess, not to be used" if model.verdict == "undetermined" else "Motion"
    return f"{lead}, per unit of each input (v in {length_unit(model)}, w in rad):"


def matrix_cells(model: Model) -> tuple[list[str], list[list[str]]]:
    """A header, and one row per input: there can be many inputs, but only six axes."""
    matrix, std = model.matrix.copy(), model.matrix_std
    for block in (slice(model.parent.space), slice(model.parent.space, None)):
        # Entries that the frame convention fixes are exact, but for rounding.
        for values in (matrix[block], std[block]):
            values[np.abs(values) < 1e-8 * np.abs(matrix[block]).max()] = 0
    columns = zip(model.inputs, matrix.T, std.T, strict=True)
    rows = [[name, *map(measured, values, errors)] for name, values, errors in columns]
    return ["input", *model.parent.axes], rows


def measured(value: float, error: float) -> str:
    """A value with as many digits as its standard error supports."""
    if not math.isfinite(error):
        return f"{value:.3g} ± ?"
    if error == 0:
        return f"{value + 0.0:.6g}"
    decimals = max(0, 1 - math.floor(math.log10(error)))
    if decimals > 9 and abs(value) < 1e-3:
        return f"{value:.3e} ± {error:.1e}"
    return f"{round(value, decimals) + 0.0:.{decimals}f} ± {error:.{decimals}f}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Plain columns: the first set to the left, the others to the right."""
    cells = [[_printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join(["", name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for name, *rest in cells
    )


def _printable(text: str) -> str:
    """Names come from files, and a terminal would obey the control characters in them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _wrapped(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        _printable(text),
        _WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _bullets(sentences: Iterable[str]) -> str:
    return "\n".join(_wrapped(sentence, "- ") for sentence in sentences)

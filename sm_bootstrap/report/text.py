"""A model as sentences and a small table, for terminals and service replies."""

import math
import textwrap
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from sm_bootstrap.bootstrap.description import describe
from sm_bootstrap.bootstrap.model import Basis, Drift, Model
from sm_bootstrap.bootstrap.quantities import quantities
from sm_bootstrap.bootstrap.units import is_metric

_WIDTH = 96
NOT_MEASURED = "not measured"
#: As a share of the largest entry: an error that no log gives.
_PINNED = 2e-5

#: A table's header and rows.
Cells = tuple[list[str], list[list[str]]]

VERDICTS = {
    "determined": "Determined: the log shows all that can be learned about this robot's motion.",
    "partial": "Partial: the log shows only some of this robot's motion.",
    "undetermined": "Undetermined: the log does not show how this robot moves.",
}


def summary(model: Model, steps: Iterable[str] = (), hidden: Collection[str] = ()) -> str:
    """The verdict, the figures and what to do next; then the matrix, and notes but the hidden."""
    description, notes = describe(model, figures=False), [n for n in model.notes if n not in hidden]
    if more := len(model.notes) - len(notes):
        notes.append(f"-v shows {more} more note{'s' * (more > 1)} on how the log was read.")
    figures, proof = quantity_cells(model), proof_cells(model)
    advice = bullets([*model.reasons, *description.assumptions, *steps])
    parts = [
        VERDICTS[model.verdict],
        figures[1] and table(*figures),
        wrapped(" ".join(description.findings)),
        proof[1] and f"{wrapped(proof_caption(model))}\n{table(*proof)}",
        advice and f"Next:\n{advice}",
        f"{wrapped(matrix_caption(model))}\n{table(*matrix_cells(model))}",
        bullets(notes),
    ]
    return "\n\n".join(part for part in parts if part and isinstance(part, str))


def length_unit(model: Model) -> str:
    return "assumed units" if model.scale == "assumed" else "m"


def quantity_cells(model: Model) -> Cells:
    found, rows = quantities(model), []
    declared = any(each.declared is not None for each in found)
    for each in found:
        value = NOT_MEASURED if each.value is None else f"{each.value:.3g}"
        if each.value is not None and each.std is not None:
            exact = each.std < 1e-6 * abs(each.value)
            value = f"{each.value:.6g} (given)" if exact else measured(each.value, each.std)
        told = "" if each.declared is None else f"{round(each.declared, 4) + 0.0:.4g}"
        name = f"{each.name} ({each.unit})" if each.unit else each.name
        rows.append([name, value, *[told] * declared])
    return ["quantity", "value", *["declared"] * declared], rows


def proof_caption(model: Model) -> str:
    assert model.proof is not None
    return (
        f"Error of dead reckoning against {' and '.join(model.proof.sensors)}, on stretches of "
        f"{model.proof.seconds:.0f} s that the fit did not use:"
    )


def proof_cells(model: Model) -> Cells:
    def row(name: str, drift: Drift) -> list[str]:
        return [
            name,
            NOT_MEASURED if drift.position is None else f"{drift.position:#.2g} m",
            NOT_MEASURED if drift.heading is None else f"{math.degrees(drift.heading):.1f}°",
        ]

    proof, rows = model.proof, []
    if proof and model.verdict != "undetermined":
        rows = [row(f"{proof.present_name} as it is", proof.present)] if proof.present else []
        rows.append(row("calibrated", proof.calibrated))
    return ["odometry", "per 10 m", "per full turn"], rows


def matrix_caption(model: Model) -> str:
    lead = "Best guess, not to be used" if model.verdict == "undetermined" else "Motion"
    unit = "a length unit that is not measured" if model.scale == "assumed" else "m"
    return f"{lead}, per unit of each input (v in {unit}, w in rad):"


def matrix_cells(model: Model) -> Cells:
    """A header, and one row per input: there can be many inputs, but only six axes."""
    space, cells = model.parent.space, []
    for row, (values, errors) in enumerate(zip(model.matrix, model.matrix_std, strict=True)):
        size = np.abs(model.matrix[slice(space) if row < space else slice(space, None)]).max()
        unit = None if row >= space or is_metric(model) else model.scale
        cells.append([_entry(*pair, size, unit) for pair in zip(values, errors, strict=True)])
    rows = [list(row) for row in zip(model.inputs, *cells, strict=True)]
    return ["input", *model.parent.axes], rows


def _entry(value: float, error: float, size: float, unit: Basis | None) -> str:
    """``unit`` is what the length unit rests on, for a length that nothing measured in metres."""
    # The frame's convention pins some entries at zero, and an assumed unit may pin one at its size.
    if max(abs(value), error) <= _PINNED * size:
        return "0"
    if unit and abs(value) > error and (unit == "input" or error < _PINNED * size):
        return f"{value:.3g} ({NOT_MEASURED})"
    return NOT_MEASURED if unit and error > size / 4 else measured(value, error)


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
        "  ".join(["", name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for name, *rest in cells
    )


def _printable(text: str) -> str:
    """Names come from files, and a terminal would obey the control characters in them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def wrapped(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        _printable(text),
        _WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )


def bullets(sentences: Iterable[str]) -> str:
    return "\n".join(wrapped(sentence, "- ") for sentence in sentences)

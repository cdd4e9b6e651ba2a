"""The look of every figure. Nothing here touches pyplot, so no display is ever needed."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.figure import Figure

INK = "#1f2933"
FAINT = "#9aa5b1"
BLUE = "#2563a8"
RED = "#c8452d"

_STYLE: dict[Any, Any] = {
    # Labels hold users' names, in which a dollar sign is only a dollar sign.
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": FAINT,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
}


@contextmanager
def drawing(width: float = 10, height: float = 4.5) -> Iterator[Figure]:
    """A figure of that many inches. Draw inside the block, which is where the style holds."""
    with matplotlib.rc_context(_STYLE):
        yield Figure((width, height), layout="constrained")


def label(text: str) -> str:
    """A user's name as it fits a figure. A legend would drop one that starts with an underscore."""
    return f" {text}" if text.startswith("_") else text if len(text) <= 60 else f"…{text[-59:]}"


def png(figure: Figure) -> bytes:
    buffer = BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(
            buffer, format="png", dpi=130, bbox_inches="tight", metadata={"Software": None}
        )
    return buffer.getvalue()

"""The mapper's markers in a terminal, for a demo that needs no RViz."""

from typing import Any

import numpy as np
from rich.text import Text

#: Later ones are drawn over earlier ones.
_SHOWN = ("samples", "obstructions")


def picture(markers: list[Any], route: list[Any], columns: int, lines: int) -> Text:
    """A view from above, two pixels to a character."""
    dots = [
        (point.x, point.y, *(round(255 * part) for part in (colour.r, colour.g, colour.b)))
        for name in _SHOWN
        for marker in markers
        if marker.ns == name
        for point, colour in zip(
            marker.points, marker.colors or [marker.color] * len(marker.points), strict=True
        )
    ]
    dots += [(at.x, at.y, 255, 255, 255) for at in route]
    robots = [marker.pose.position for marker in markers if marker.ns == "robot"]
    dots += [(at.x, at.y, 60, 255, 110) for at in robots]
    pixels: dict[tuple[int, int], str] = {}
    if dots:
        places, size = np.array(dots)[:, :2] * [1, -1], np.array([columns, 2 * lines]) - 1
        spans = np.ptp(places, axis=0) + 1e-9
        cells = (places - places.min(axis=0) - spans / 2) * (size / spans).min() + size / 2
        for (x, y), dot in zip(cells.round().astype(int).tolist(), dots, strict=True):
            pixels[x, y] = "#{:02x}{:02x}{:02x}".format(*dot[2:])

    text = Text(no_wrap=True)
    for line in range(lines):
        for x in range(columns):
            upper, lower = pixels.get((x, 2 * line)), pixels.get((x, 2 * line + 1))
            if upper:
                text.append("▀", f"{upper} on {lower}" if lower else upper)
            else:
                text.append("▄" if lower else " ", lower)
        text.append("\n")
    return text

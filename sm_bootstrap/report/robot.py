"""The robot from above: its wheels, and each sensor where it was found and where it is declared."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse, Polygon

from sm_bootstrap.bootstrap.drives import recognise
from sm_bootstrap.bootstrap.model import Model, Placement, SensorFit
from sm_bootstrap.bootstrap.units import in_radians
from sm_bootstrap.report.style import BLUE, FAINT, INK, RED, drawing, label


def placed_sensors(model: Model) -> dict[str, SensorFit]:
    return {n: fit for n, fit in model.sensors.items() if fit.mount and None not in fit.mount[:2]}


def draw_robot(model: Model) -> Figure:
    sensors, wheels = placed_sensors(model), list(_wheels(model))
    mounts = [m for fit in sensors.values() for m in (fit.mount, fit.declared_mount) if m]
    size = max(0.1, *(abs(_place(mount)) for mount in mounts), *(abs(at) for at, _ in wheels))
    with drawing(9, 4.6) as figure:
        axes: Any = figure.add_subplot(
            aspect="equal", xlabel="x, forward (m)", ylabel="y, left (m)"
        )
        for at, rim in wheels:
            corners = at + rim * np.array([1 + 0.3j, -1 + 0.3j, -1 - 0.3j, 1 - 0.3j])
            axes.add_patch(Polygon(np.column_stack([corners.real, corners.imag]), color=FAINT))
            axes.plot([0, at.real], [0, at.imag], color=FAINT, linewidth=1)
        axes.plot(0, 0, "+", color=INK, markersize=12, label="centre of turning")
        for k, (name, fit) in enumerate(sensors.items()):
            assert fit.mount is not None
            if fit.declared_mount:
                facing = (*fit.declared_mount[:5], fit.mount[5] and fit.declared_mount[5])
                style = {"color": RED, "markersize": 12, "fillstyle": "none"}
                _mark(axes, facing, size / 3, "declared in base_link", **style)
            _mark(axes, fit.mount, size / 4, "measured", color=BLUE, markersize=5)
            at, (wide, high) = (
                _place(fit.mount),
                (4 * (e or 0) for e in (fit.mount_std or (0, 0))[:2]),
            )
            axes.add_patch(Ellipse((at.real, at.imag), wide, high, color=BLUE, alpha=0.2))
            shift = (0, -20 if k % 2 else 12)
            axes.annotate(
                label(name), (at.real, at.imag), shift, textcoords="offset points", ha="center"
            )
        axes.update_datalim([(-0.6 * size, -0.6 * size), (0.6 * size, 0.6 * size)])
        axes.margins(0.2)
        entries = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
        axes.legend(entries.values(), entries, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def _wheels(model: Model) -> Iterator[tuple[complex, complex]]:
    """Each wheel's place, and its radius along the way that it rolls."""
    drive = recognise(model)
    if drive is None or drive.kind not in ("differential", "omni"):
        return
    for wheel in drive.wheels:
        bearing = {"left": math.pi / 2, "right": -math.pi / 2}.get(wheel.place, wheel.bearing)
        outward = np.exp(1j * (bearing + drive.forward))
        radius = wheel.travel if in_radians(drive) else drive.span / 6
        yield outward * drive.span / 2, 1j * outward * radius


def _mark(axes: Any, mount: Placement, length: float, name: str, **style: Any) -> None:
    at = _place(mount)
    axes.plot(at.real, at.imag, "o", label=name, **style)
    if (yaw := mount[5]) is not None:
        ahead = np.array([at, at + length * np.exp(1j * yaw)])
        axes.plot(ahead.real, ahead.imag, color=style["color"], linewidth=1.2)


def _place(mount: Placement) -> complex:
    return complex(mount[0] or 0, mount[1] or 0)

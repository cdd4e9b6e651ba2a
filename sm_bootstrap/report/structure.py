"""The structure of a robot's sensors as sections of the HTML report."""

import numpy as np
from matplotlib.axes import Axes
from scipy.ndimage import uniform_filter1d

from sm_bootstrap.common import Array
from sm_bootstrap.report.page import Block, Picture, Section, Table
from sm_bootstrap.report.structure_text import (
    Listing,
    flow_listing,
    primitive_listing,
    sensor_listing,
)
from sm_bootstrap.report.style import BLUE, FAINT, RED, drawing
from sm_bootstrap.sensing.information import Information
from sm_bootstrap.sensing.primitives import Primitive
from sm_bootstrap.sensing.sensors import Sensor
from sm_bootstrap.sensing.structure import Structure

_MOST_SENSORS, _MOST_PRIMITIVES, _MOST_ARROWS = 4, 3, 36


def structure_sections(structure: Structure) -> list[Section]:
    found = zip(structure.sensors, structure.primitives, strict=True)
    arrays = [(sensor, actions) for sensor, actions in found if len(sensor.channels) > 2]
    pictures = [_sensor_picture(*array) for array in arrays[:_MOST_SENSORS]]
    sensors = [*blocks(sensor_listing(structure)), *blocks(primitive_listing(structure)), *pictures]
    flows = blocks(flow_listing(structure))
    if (information := structure.information) and information.links:
        flows += [_flow_picture(information), _local_picture(information)]
    return [Section("Sensors", sensors), Section("Information flow", flows)]


def blocks(listing: Listing) -> list[Block]:
    return [listing.caption, *([Table(listing.header, listing.rows)] if listing.rows else [])]


def _sensor_picture(sensor: Sensor, primitives: tuple[Primitive, ...]) -> Picture:
    count, shown = len(sensor.channels), primitives[:_MOST_PRIMITIVES]
    with drawing(10 if shown else 5, 3.4) as figure:
        layout, *fields = figure.subplots(1, 1 + len(shown), squeeze=False)[0]
        if sensor.shape == "line":
            layout.plot(sensor.positions[:, 0], color=BLUE)
            layout.set(xlabel="channel, in the order found", ylabel="position")
        else:
            _plane(layout, sensor.positions, BLUE)
            for k in range(0, count, -(-count // 8)):
                layout.annotate(_short(sensor.channels[k]), sensor.positions[k], fontsize=7)
        layout.set_title(f"{sensor.shape} of {count} channels")
        for axes, primitive in zip(fields, shown, strict=True):
            _field(axes, sensor, primitive.field)
            axes.set_title(f"{primitive.name} ({primitive.share:.1%})")
    caption = f"The layout of the sensor that holds {sensor.channels[0]}"
    return Picture(figure, caption + (", and its motion under each action." if shown else "."))


def _field(axes: Axes, sensor: Sensor, field: Array) -> None:
    if sensor.shape == "line":
        axes.axhline(0, color=FAINT, linewidth=1)
        axes.plot(sensor.positions[:, 0], field[:, 0], color=RED)
        axes.set(xlabel="position", ylabel="motion")
        return
    _plane(axes, sensor.positions, FAINT)
    stride = -(-len(field) // (_MOST_ARROWS * (1 if sensor.shape == "ring" else 6)))
    axes.quiver(*sensor.positions[::stride].T, *field[::stride].T, color=RED, pivot="middle")


def _plane(axes: Axes, points: Array, colour: str) -> None:
    axes.scatter(points[:, 0], points[:, 1], s=min(20, 1000 / len(points)), color=colour)
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.15)
    axes.axis("off")


def _flow_picture(information: Information) -> Picture:
    names = [_short(name) for name in information.names]
    with drawing(10, 5) as figure:
        matrix, chart = figure.subplots(1, 2)
        image = matrix.imshow(information.flow, cmap="Blues", vmin=0, aspect="auto")
        figure.colorbar(image, shrink=0.7, label="normalised transfer entropy")
        matrix.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
        matrix.set_yticks(range(len(names)), names, fontsize=7)
        matrix.set(xlabel="sender", ylabel="receiver", title="Flow that passes the shuffle test")
        _plane(chart, information.sensoritopic, BLUE)
        x, y = information.sensoritopic[: information.motors].T
        chart.scatter(x, y, s=30, color=RED)
        for k in _uncrowded(information.sensoritopic):
            place = information.sensoritopic[k]
            chart.annotate(names[k], place, (3, 3), textcoords="offset points", fontsize=7)
        chart.set_title("Sensoritopic map")
    caption = (
        "On the map, those that send and receive alike lie together. Motors are red. "
        "Where points crowd, only one is named."
    )
    return Picture(figure, caption)


def _uncrowded(points: Array) -> list[int]:
    """The points whose labels, which are wide and low, would cover no earlier one."""
    label = np.ptp(points, axis=0).max() * np.array([0.5, 0.045])
    named: list[int] = []
    for k, point in enumerate(points):
        if not (np.abs(points[named] - point) <= label).all(axis=1).any():
            named.append(k)
    return named


def _local_picture(information: Information) -> Picture:
    links, rows = information.links, information.rows
    local = uniform_filter1d([link.local for link in links], max(len(rows) // 100, 1), axis=1)
    limit = float(np.abs(local).max()) or 1.0
    with drawing(10, 1.2 + 0.22 * len(links)) as figure:
        axes = figure.subplots()
        image = axes.imshow(
            local, "RdBu", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest"
        )
        figure.colorbar(image, label="bits")
        labels = [f"{_short(link.sender)} to {_short(link.receiver)}" for link in links]
        axes.set_yticks(range(len(links)), labels, fontsize=7)
        axes.set_xlabel(f"sample, counted from row {rows[0]}")
    caption = "Local sorting transfer: when each flow is at work. Red is where the sender misleads."
    return Picture(figure, caption)


def _short(name: str) -> str:
    """The end of a name, which is where a bag's channels differ."""
    return name if len(name) <= 26 else "..." + name[-23:]

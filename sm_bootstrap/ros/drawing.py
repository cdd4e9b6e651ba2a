"""A folded chain as RViz markers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from numpy.typing import ArrayLike
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.report.folds import COLOURS, ranked
from sm_bootstrap.report.graph import coarse_map
from sm_bootstrap.report.plan import extent, thinned
from sm_bootstrap.ros import messages

_GREY, _BLUE = (0.6, 0.6, 0.6, 0.3), (0.25, 0.6, 1.0, 0.9)
_STONE, _GREEN, _WHITE = (0.75, 0.75, 0.72, 1.0), (0.2, 0.9, 0.4, 1.0), (1.0, 1.0, 1.0, 1.0)
#: Metres. A map that is known to be smaller is still seen together with its room.
_ROOM = 2.0


class Sketch:
    """Markers whose sizes follow the size of the map, since its unit of length may be anything."""

    def __init__(self, header: Header, model: Model, chain: Chain, poses: Array) -> None:
        self._header, self._model, self._chain, self._poses = header, model, chain, poses
        self._points = self._located(poses)
        self._unit = max(extent(self._points), _ROOM * (model.scale != "assumed")) / 100
        self.markers = MarkerArray(markers=[Marker(header=header, action=Marker.DELETEALL)])

    def add_chain(self, channel: int | None) -> None:
        self._add("chain", Marker.LINE_STRIP, thinned(self._points), 0.12, _GREY)
        if channel is not None:
            rows, ranks = ranked(self._chain.samples[:, channel])
            marker = self._add("samples", Marker.SPHERE_LIST, self._points[rows], 1.3, _WHITE)
            marker.colors = [_colour(rgba) for rgba in COLOURS(ranks)]
        robot = self._add("robot", Marker.ARROW, np.empty((0, 3)), 1, _GREEN)
        robot.pose = messages.pose(self._model.parent.as_spatial(self._poses[-1]))
        robot.scale = messages.vector(self._unit * np.array([7, 1.5, 1.5]))

    def add_anchors(self) -> Array:
        """Gives the row at which each anchor stands."""
        graph = coarse_map(self._model, self._chain, self._poses, slice(None))
        anchors = self._located(graph.anchor_poses)
        self._add("anchors", Marker.CUBE_LIST, anchors, 1.1, _BLUE)
        self._add("edges", Marker.LINE_LIST, anchors[graph.edges().ravel()], 0.2, _BLUE)
        blocked = thinned(self._located(graph.obstructions))
        self._add("obstructions", Marker.CUBE_LIST, blocked, 1.4, _STONE)
        return graph.anchors

    def add_places(self, graph: Mapping[str, Any]) -> None:
        """``graph`` holds the time at which each place was first reached, edges and paths."""
        times = self._chain.times
        if times is None or not graph["times"] or min(graph["times"]) < times[0]:
            return
        places = self._points[np.searchsorted(times, graph["times"], side="right") - 1]
        self._add("places", Marker.SPHERE_LIST, places, 4, _WHITE)
        ends = places[np.array(graph["edges"], int).ravel()]
        self._add("place links", Marker.LINE_LIST, ends, 0.4, _WHITE)
        for number, path in enumerate(graph["paths"]):
            self._add("paths", Marker.LINE_STRIP, places[path], 1, colormaps["tab10"](number % 10))
        for number, place in enumerate(places):
            label = self._add("place names", Marker.TEXT_VIEW_FACING, np.empty((0, 3)), 4, _WHITE)
            label.pose = messages.pose(np.r_[place + 4 * self._unit, 0, 0, 0, 1])
            label.text = str(number)

    def _located(self, poses: Array) -> Array:
        return self._model.parent.as_spatial(poses)[:, :3]

    def _add(self, name: str, kind: int, points: Array, size: float, rgba: ArrayLike) -> Marker:
        marker = Marker(header=self._header, ns=name, id=len(self.markers.markers), type=kind)
        marker.points, marker.color = messages.points(points), _colour(rgba)
        marker.scale = messages.vector(np.full(3, size * self._unit))
        # RViz reports an empty list as an error.
        if len(points) > (kind == Marker.LINE_STRIP) or kind in (
            Marker.ARROW,
            Marker.TEXT_VIEW_FACING,
        ):
            self.markers.markers.append(marker)
        return marker


def _colour(rgba: ArrayLike) -> ColorRGBA:
    r, g, b, a = messages.floats(rgba)
    return ColorRGBA(r=r, g=g, b=b, a=a)

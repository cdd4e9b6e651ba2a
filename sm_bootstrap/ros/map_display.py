"""What the pilot shows of its map: the grid, the anchors and the way ahead."""

from array import array
from typing import TYPE_CHECKING

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import MapMetaData, OccupancyGrid, Path
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker

from sm_bootstrap.common import Array
from sm_bootstrap.ros import messages
from sm_bootstrap.ros.node import LATCHED, BaseNode

if TYPE_CHECKING:
    from sm_bootstrap.navigation.maps import Map
    from sm_bootstrap.navigation.occupancy import Grid


class MapDisplay:
    def __init__(self, node: BaseNode) -> None:
        self._node, self._frame = node, ""
        self._path = node.create_publisher(Path, "~/path", LATCHED)
        self._grid = node.create_publisher(OccupancyGrid, "~/occupancy", LATCHED)
        self._anchors = node.create_publisher(Marker, "~/anchors", LATCHED)

    def show_map(self, chart: "Map", grid: "Grid | None", frame: str, path: str) -> None:
        """The marker's text is the map's file, which tells the mapper whose frame this is."""
        self._frame, places = frame, chart.group.as_spatial(chart.anchors)[:, :3]
        marker = Marker(header=messages.header(0, frame), ns="anchors", type=Marker.SPHERE_LIST)
        marker.points, marker.color = (
            messages.points(places),
            ColorRGBA(r=0.25, g=0.6, b=1.0, a=0.9),
        )
        marker.scale = messages.vector(np.full(3, chart.occupancy.stride / 3))
        marker.text = path
        self._anchors.publish(marker)
        if grid:
            self.show_grid(grid)

    def show_grid(self, grid: "Grid") -> None:
        header, (height, width) = messages.header(self._node.now(), self._frame), grid.cells.shape
        info = MapMetaData(resolution=float(grid.resolution), width=width, height=height)
        info.origin, info.map_load_time = (
            messages.pose(np.r_[grid.origin, 0, 0, 0, 0, 1]),
            header.stamp,
        )
        self._grid.publish(
            OccupancyGrid(header=header, info=info, data=array("b", grid.cells.tobytes()))
        )

    def show_path(self, poses: Array) -> None:
        header = messages.header(self._node.now(), self._frame)
        stamped = [PoseStamped(header=header, pose=messages.pose(pose)) for pose in poses]
        self._path.publish(Path(header=header, poses=stamped))

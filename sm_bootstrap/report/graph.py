"""The anchor graph of a calibrated chain."""

import numpy as np
from matplotlib.figure import Figure

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.mapping.anchors import AnchorMap
from sm_bootstrap.mapping.hypothesis import Hypothesis
from sm_bootstrap.report.plan import add_lines, add_plan, extent, longest_segment, thinned
from sm_bootstrap.report.style import BLUE, FAINT, INK, RED, drawing
from sm_bootstrap.report.text import length_unit

#: Steps across the map, by the number of coordinates: enough for a few hundred anchors.
_STEPS_ACROSS = {2: 36, 3: 14}


def draw_graph(model: Model, chain: Chain, poses: Array) -> Figure:
    """``poses`` holds one pose per row of the chain, as a rule after drift correction."""
    group, rows = model.parent, longest_segment(chain)
    path = group.position(poses[rows])
    anchor_map = coarse_map(model, chain, poses, rows)
    anchors, blocked = map(group.position, (anchor_map.anchor_poses, anchor_map.obstructions))
    with drawing(9, 5.6) as figure:
        axes = add_plan(figure, 111, np.vstack([path, blocked]), length_unit(model))
        axes.plot(*thinned(path).T, color=FAINT, linewidth=0.4, alpha=0.5, label="path")
        add_lines(axes, anchors[anchor_map.edges()], color=BLUE, linewidth=0.7, alpha=0.55)
        axes.plot(*anchors.T, "o", color=BLUE, markersize=3.5, label=f"{len(anchors)} anchors")
        if len(blocked):
            axes.plot(*thinned(blocked).T, "x", color=RED, markersize=4, label="obstructions")
        axes.plot(*path[:1].T, "*", color=INK, markersize=13, label="start")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncol=4)
    return figure


def coarse_map(model: Model, chain: Chain, poses: Array, rows: slice) -> AnchorMap:
    """A map spaced for the eye: by the size of the place, whatever the rate of the log."""
    group = model.parent
    length = extent(group.position(poses[rows])) / _STEPS_ACROSS[group.space]
    # Anchors that differ only in heading would be drawn on top of each other.
    units = np.where(np.arange(group.dimension) < group.space, length, 4 * np.pi)
    to_steps = model.matrix.T / units
    scheduled = blocked = None
    if chain.scheduled is not None and chain.blocked is not None and model.steering is None:
        scheduled, blocked = chain.scheduled[rows] @ to_steps, chain.blocked[rows]
    anchor_map = AnchorMap(Hypothesis(group, np.diag(units)), step=1.0)
    anchor_map.extend(model.drive(chain)[rows] @ to_steps, scheduled, blocked, poses=poses[rows])
    return anchor_map

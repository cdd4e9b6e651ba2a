"""A log's path and floor plan, from the scans of the scanner that its calibration used."""

from dataclasses import dataclass, replace

import numpy as np

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.motion import Path
from sm_bootstrap.calibration.sensors.clouds import Clouds
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array, Progress, silent, small_algebra
from sm_bootstrap.groups import SE2
from sm_bootstrap.navigation.floor import (
    SINK,
    Floor,
    Lidar,
    Tally,
    merged_walls,
    placed_walls,
    sunk,
)
from sm_bootstrap.navigation.occupancy import OCCUPIED
from sm_bootstrap.navigation.odometry import blended, rescaled
from sm_bootstrap.navigation.planar import as_xy, from_xyyaw, heading, place
from sm_bootstrap.slam.graph import Edges, Graph
from sm_bootstrap.slam.keyframes import SPACING, Keyframes
from sm_bootstrap.slam.loops import Loops
from sm_bootstrap.slam.mounting import Mounted, mounted_scanner

_FEWEST_KEYFRAMES = 60
#: The least that wheels are taken to drift between two keyframes, as a share of the way.
_LEAST_DRIFT = 0.02
#: Ranges whose unit is this near to a power of ten of the model's are taken to be exactly that,
#: since a scanner measures lengths better than wheels do.
_SAME_UNIT = 0.12


@dataclass(frozen=True, eq=False)
class Survey:
    """Lengths are in the model's unit."""

    #: For each row: the body's pose, and its frame. Each frame starts at the identity.
    poses: Array
    frames: Array
    loops: int
    #: Whether lengths are metres: by the model, or because wheels and ranges agree on it.
    metric: bool
    lidar: Lidar
    keyframes: Keyframes
    #: The scanner's pose in each keyframe, and the model's lengths in one of the keyframes'.
    views: Array
    unit: float

    def floor(self, frame: int, resolution: float) -> Floor | None:
        """The floor that was seen in one frame, if any was."""
        keys, unit = np.flatnonzero(self.frames[self.keyframes.rows] == frame), self.unit
        if not self.keyframes.clouds.counts[keys].any():
            return None
        elements = [rescaled(SE2, self.keyframes.clouds.elements(k), unit) for k in keys.tolist()]
        scans = zip(unit * self.keyframes.points[keys], elements, strict=True)
        points = np.array([sunk(*scan, resolution) for scan in scans])
        grid = Tally(resolution).add(self.views[keys], points).grid()
        walls = np.vstack(list(map(placed_walls, self.views[keys], elements)))
        walls = merged_walls(walls, resolution)[0]
        behind = place(walls) - SINK * resolution * heading(walls)
        return Floor(self.lidar, grid, walls[grid.cells[grid.index(behind)] == OCCUPIED])


@small_algebra()
def survey(
    chain: Chain, model: Model, progress: Progress = silent, *, close_loops: bool = True
) -> Survey | None:
    """None unless the model rests on a scanner that this log has, and whose scans match here."""
    twists = model.drive(chain) @ model.matrix.T
    twists[list(chain.starts)] = 0
    if not twists.any() or not any(fit.kind == "scan" for fit in model.sensors.values()):
        return None
    progress("matching scans", 0.0)
    timeline = Timeline(chain)
    if (mounted := mounted_scanner(timeline, model, twists)) is None:
        return None
    lidar, twists = mounted.lidar, rescaled(SE2, twists, mounted.scale)
    path = Path(timeline, SE2.transport(SE2.inverse(lidar.mount), twists))
    keys = _keyframes(timeline, mounted, path, twists)
    reckoned = _poses_at(path, keys.times)
    loops = Loops(keys, graph := _chained(keys, reckoned))
    if close_loops:
        loops.close(progress)

    every = _poses_at(path, timeline.clock)
    poses, frames = _filled(
        timeline, keys, SE2.compose(graph.poses, SE2.inverse(reckoned)), every, graph.frames
    )
    poses = SE2.compose(poses, SE2.inverse(lidar.mount))
    _, leaders, frames = np.unique(frames, return_index=True, return_inverse=True)
    origins = poses[leaders][frames]

    decade = 10.0 ** np.round(np.log10(mounted.scale))
    agree = abs(mounted.scale / decade - 1) < _SAME_UNIT
    unit = float(1 / (decade if agree else mounted.scale))
    scanner = lidar.scanner
    scanner = replace(
        scanner,
        unit=unit * scanner.unit,
        nearest=unit * scanner.nearest,
        fixed=unit * scanner.fixed,
    )
    return Survey(
        poses=rescaled(SE2, SE2.between(origins, poses), unit),
        frames=frames,
        loops=loops.closed,
        metric=model.scale != "assumed" or unit == 1,
        lidar=Lidar(scanner, rescaled(SE2, lidar.mount, unit), lidar.delay),
        keyframes=keys,
        views=rescaled(SE2, SE2.between(origins[keys.rows], graph.poses), unit),
        unit=unit,
    )


def _poses_at(path: Path, times: Array) -> Array:
    places, headings = path.at(times)
    return from_xyyaw(np.column_stack([as_xy(places), headings]))


def _keyframes(timeline: Timeline, mounted: Mounted, path: Path, twists: Array) -> Keyframes:
    scanner, segments = mounted.lidar.scanner, timeline.chain.segment_of(mounted.rows)
    motion = np.linalg.norm(twists / SPACING, axis=1).cumsum()
    motion = np.interp(mounted.times, timeline.clock, motion) * max(
        1, _FEWEST_KEYFRAMES / motion[-1]
    )
    keys = np.flatnonzero(np.diff(motion // 1 + 1e9 * segments, prepend=-1))
    rows, times = mounted.rows[keys], mounted.times[keys]
    points = scanner.points(scanner.ranges(timeline.chain, rows), path, times)
    return Keyframes(rows, times, segments[keys], points, Clouds(points, scanner.spacing))


def _chained(keys: Keyframes, reckoned: Array) -> Graph:
    """The graph of the wheels' steps, and of each scan's matches with the three before it."""

    def apart(count: int) -> Array:
        first = np.flatnonzero(keys.segments[:-count] == keys.segments[count:])
        return np.column_stack([first, first + count])

    pairs = apart(1)
    steps = SE2.between(*reckoned[pairs.T])
    matched = keys.matched(pairs, steps, 1.0, 0.7, retry=True)
    sizes = np.sqrt(np.linalg.norm(SE2.log(steps) / SPACING, axis=1) + 0.1)
    spreads = sizes[:, None] * _drift(
        matched, reckoned, sizes[pairs[:, 0].searchsorted(matched.pairs[:, 0])]
    )
    graph = Graph(reckoned, Edges(pairs, steps, np.eye(3) / spreads[..., None]))
    graph.add(matched)
    pairs = np.vstack([apart(2), apart(3)])
    graph.add(keys.matched(pairs, SE2.between(*graph.poses[pairs.T]), 0.3, 0.1))
    return graph


def _drift(matched: Edges, reckoned: Array, sizes: Array) -> Array:
    """How far the wheels are off in one step on each axis, by the matches that hold all three."""
    firm = np.linalg.svd(matched.roots, compute_uv=False)[:, -1] > 0
    if firm.sum() < 10:
        return 5 * _LEAST_DRIFT * SPACING
    errors = SE2.log(SE2.between(SE2.between(*reckoned[matched.pairs.T]), matched.poses))
    # Slip has long tails, so the spread is taken from far out.
    spread = np.quantile(np.abs(errors / sizes[:, None])[firm], 0.9, axis=0) / 1.3
    return np.maximum(spread, _LEAST_DRIFT * SPACING)


def _filled(
    timeline: Timeline, keys: Keyframes, shifts: Array, reckoned: Array, frames: Array
) -> tuple[Array, Array]:
    """Every row's pose and frame. ``shifts`` take dead reckoning to each keyframe's true pose."""
    poses, labels = reckoned.copy(), np.empty(len(reckoned), int)
    for number, rows in enumerate(timeline.segments):
        own = np.flatnonzero(keys.segments == number)
        labels[rows] = frames[own[0]] if len(own) else len(frames) + number
        if len(own):
            between = np.interp(timeline.travel[rows], timeline.travel_at(keys.times[own]), own)
            ends = (shifts[k(between).astype(int)] for k in (np.floor, np.ceil))
            before, after = (SE2.compose(shift, reckoned[rows]) for shift in ends)
            poses[rows] = blended(SE2, before, after, between % 1)
    return poses, labels

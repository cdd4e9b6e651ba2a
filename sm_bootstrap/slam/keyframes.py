"""The scans that a map is made of, and what matching two of them says of their poses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sm_bootstrap.calibration.sensors.clouds import Clouds, Matches
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.navigation.floor import Tally, merged_walls, placed_walls
from sm_bootstrap.navigation.planar import as_xyyaw, from_xyyaw, heading, place
from sm_bootstrap.slam.graph import Edges
from sm_bootstrap.slam.search import COARSE, Likelihood

#: Metres and radians from one keyframe to the next.
SPACING = np.array([0.3, 0.3, 0.35])
#: Metres: no match is better than this, however many beams agree, since their errors are alike.
_FLOOR = 0.012
#: A search looks at what lies within this many times the usual distance to a surface.
_SIGHT = 5.0


@dataclass(frozen=True, eq=False)
class Keyframes:
    #: For each: the row of the chain, its time on the timeline's clock, and the segment.
    rows: Array
    times: Array
    segments: Array
    #: ``(keyframes, beams)``, complex, in the scanner's frame.
    points: Array
    clouds: Clouds

    @cached_property
    def ahead(self) -> float:
        """From the scanner to the middle of a typical view: nought if it sees all round."""
        return float(np.abs(np.nanmean(np.exp(1j * np.angle(self.points))))) * self.clouds.depth

    def matched(
        self, pairs: Array, guesses: Array, reach: float, turn: float, retry: bool = False
    ) -> Edges:
        """The pairs that match within ``reach`` metres and ``turn`` radians of their guesses."""
        matches = self.clouds.match(pairs, as_xyyaw(guesses), retry=retry)
        poses = from_xyyaw(matches.poses)
        near = np.abs(place(poses) - place(guesses)) < reach
        near &= np.abs(np.angle(heading(poses) / heading(guesses))) < turn
        return Edges(pairs, poses, roots_of(self.clouds, matches)).only(matches.good & near)

    def around(self, key: int, count: int) -> Array:
        """The keyframes up to ``count`` before and after one, in its segment."""
        keys = np.arange(max(key - count, 0), min(key + count + 1, len(self.rows)))
        return keys[self.segments[keys] == self.segments[key]]

    def walls(self, poses: Array, keys: Array, origin: int) -> Array:
        """The surfaces in some keyframes, as seen from one."""
        seen = SE2.between(poses[origin], poses[keys])
        parts = map(placed_walls, seen, map(self.clouds.elements, keys))
        walls = merged_walls(np.vstack(list(parts)), COARSE)[0]
        return walls[np.abs(place(walls)) < _SIGHT * self.clouds.depth]

    def likelihood(self, poses: Array, keys: Array) -> Likelihood:
        near = np.abs(self.points[keys]) < _SIGHT * self.clouds.depth
        return Likelihood(
            Tally(COARSE).add(poses[keys], np.where(near, self.points[keys], np.nan)).grid()
        )


def roots_of(clouds: Clouds, matches: Matches) -> Array:
    """Square roots of the matches' information, which is nought along a bare corridor."""
    holds, directions = clouds.holds(matches)
    holds = holds / (1 + holds * _FLOOR**2)
    return np.sqrt(holds)[..., None] * directions.swapaxes(1, 2) * [1, 1, clouds.depth]

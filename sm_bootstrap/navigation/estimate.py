"""A map in the making: poses for some stretches of a chain, with gaps between them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from sm_bootstrap.common import Array
from sm_bootstrap.navigation.odometry import Odometry
from sm_bootstrap.navigation.readings import Readings

#: Segments that cannot be placed on the map wait this far from it and from each other.
APART = 1e4
#: The nodes over which shifts and turns add up, and the standard deviations in a strain of one.
_SHIFT, _TURN = (80, 1.9), (24, 3.9)


@dataclass(frozen=True, eq=False)
class Estimate:
    """Poses for the nodes that are ``known``, and what has been learned along with them."""

    poses: Array
    known: Array
    odometry: Odometry
    readings: Readings

    @cached_property
    def mapped(self) -> Readings:
        return self.readings.only(self.known)

    @cached_property
    def linked(self) -> Array:
        """Whether each node is known, and follows on from one that is."""
        return self.known & np.roll(self.known, 1) & self.odometry.joined

    def blur(self, multiple: float) -> float:
        """A multiple of the drift over one unit of motion."""
        return multiple * min(float(np.sqrt(self.odometry.drift.max())), 0.07)

    @cached_property
    def strains(self) -> Array:
        """For each node, how far the steps around it are bent in all, against what drift explains.

        Drift cancels out along the way, so a right map stays under one. A stretch that is held in
        the wrong place does not.
        """
        odometry, group = self.odometry, self.odometry.group
        expected = group.compose(np.roll(self.poses, 1, axis=0), odometry.steps)
        # Each step's error on the world's axes, but about the body's origin.
        headings = self.poses * (np.arange(group.width) >= group.space)
        errors = group.transport(headings, group.log(group.between(expected, self.poses)))
        errors, variances = errors * self.linked[:, None], np.square(odometry.spreads)
        strains = []
        for axes, span, limit in (np.s_[: group.space], *_SHIFT), (np.s_[group.space :], *_TURN):
            mean = np.linalg.norm(
                uniform_filter1d(errors[:, axes], span, 0, mode="constant"), axis=1
            )
            variance = uniform_filter1d(variances[:, axes].sum(axis=1), span) / span
            strains.append(mean / np.sqrt(variance) / limit)
        return np.max(strains, axis=0)

    def placed(self, nodes: Array, poses: Array) -> "Estimate":
        """With these nodes known to be at these poses."""
        all_poses, known = self.poses.copy(), self.known.copy()
        all_poses[nodes], known[nodes] = poses, True
        return replace(self, poses=all_poses, known=known)

    def gaps(self) -> list[range]:
        """The runs of nodes that are not known, each within one segment."""
        edges = np.flatnonzero((self.known != np.roll(self.known, 1)) | ~self.odometry.joined)
        ends = np.r_[edges[1:], len(self.known)]
        return [range(a, b) for a, b in zip(edges, ends, strict=True) if not self.known[a]]

    def ways_into(self, gap: range) -> Iterator[tuple[int, Array]]:
        """Each known node that borders on a gap, with the gap's nodes in order from there."""
        joined, nodes = self.odometry.joined, np.array(gap)
        if joined[gap.start]:
            yield gap.start - 1, nodes
        if gap.stop < len(joined) and joined[gap.stop]:
            yield gap.stop, nodes[::-1]

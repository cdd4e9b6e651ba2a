"""The sensorimotor map: a chain folded by one hypothesis and covered by neighbourhoods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.mapping import nearby
from sm_bootstrap.mapping.hypothesis import Hypothesis

#: The radius of a neighbourhood, in steps.
RADIUS = 1.5
MOST_MEMBERSHIPS = 20_000_000


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """Anchor ``k`` holds the data points ``members[offsets[k]:offsets[k + 1]]``."""

    #: The pose at every row of the chain, and after those every obstruction.
    points: Array
    #: The row that each point comes from.
    rows: Array
    offsets: Array
    members: Array


class AnchorMap:
    """In chain order, a pose farther than 1.5 steps from every anchor becomes an anchor.

    ``graph`` makes every pose one. Adding a row takes constant time, and a chain gives the same map
    whether it is added row by row or all at once. Each segment starts at the identity and shares no
    anchor with another.
    """

    def __init__(self, hypothesis: Hypothesis, step: float, graph: bool = False) -> None:
        if not 0 < step < math.inf:
            raise InputError("the step must be a positive number")
        self.hypothesis, self.group = hypothesis, hypothesis.group
        self.step, self.radius, self.graph = step, RADIUS * step, graph
        width = self.group.width
        self._poses, self._obstructions = _Rows(float, width), _Rows(float, width)
        self._segments, self._homes, self._blocked_rows = _Rows(int), _Rows(int), _Rows(int)
        self._count = 0
        self._index = self._empty_index(0)

    @classmethod
    def from_chain(
        cls,
        chain: Chain,
        hypothesis: Hypothesis,
        step: float | None = None,
        graph: bool = False,
        poses: Array | None = None,
    ) -> "AnchorMap":
        """The map of a whole chain, on dead reckoning or on the given ``poses``."""
        anchor_map = cls(hypothesis, typical_step(chain) if step is None else step, graph)
        anchor_map.follow(chain, poses)
        return anchor_map

    def __len__(self) -> int:
        """The number of rows."""
        return len(self.poses)

    @property
    def poses(self) -> Array:
        """The pose at each row."""
        return self._poses.filled

    @property
    def homes(self) -> Array:
        """For each row, the anchor that was nearest when the robot was there."""
        if self.graph:
            return self.anchors
        first, segments, identity = (
            len(self._homes.filled),
            self._segments.filled,
            self.group.identity,
        )
        new = np.empty(len(self) - first, int)
        nearby.find_homes(self._index, self.poses, segments, first, new, self._found, identity)
        self._homes.extend(new)
        return self._homes.filled

    @property
    def anchors(self) -> Array:
        """The rows that are anchors."""
        return self._index.rows[: self._count]

    @property
    def anchor_poses(self) -> Array:
        return self._index.poses[: self._count]

    @property
    def obstructions(self) -> Array:
        """Where each blocked step would have ended."""
        return self._obstructions.filled

    def add(
        self,
        executed: ArrayLike,
        scheduled: ArrayLike | None = None,
        blocked: bool = False,
        start: bool = False,
    ) -> None:
        """Add one row. The input of a row that starts a segment, as the first does, is ignored."""
        wanted = None if scheduled is None else np.array([scheduled], float)
        self.extend(np.array([executed], float), wanted, np.array([blocked]), [0] if start else [])

    def follow(self, chain: Chain, poses: Array | None = None) -> None:
        """Add the rows of a growing chain that the map does not have yet."""
        first = len(self)
        if first < len(chain):
            new = chain.between(first, len(chain)) if first else chain
            starts = [start - first for start in chain.starts if start >= first]
            self.extend(new.inputs, new.scheduled, new.blocked, starts, poses)

    def extend(
        self,
        inputs: Array,
        scheduled: Array | None = None,
        blocked: Array | None = None,
        starts: Sequence[int] = (),
        poses: Array | None = None,
    ) -> None:
        """Add rows. ``starts`` are those among them that start a segment."""
        group, matrix, first = self.group, self.hypothesis.matrix, len(self)
        if inputs.shape[1:] != matrix.shape[1:]:
            raise InputError(f"the hypothesis needs {matrix.shape[1]} inputs a row")
        starts = [*starts] if first else [0, *starts]
        last = self.poses[-1] if first else np.array(group.identity)
        if poses is None:
            # An extra first row stands for the last pose, from which the fold goes on.
            twists = np.vstack([np.zeros(group.dimension), inputs @ matrix.T])
            poses = group.fold(twists, [0, *(start + 1 for start in starts)])[1:]
            if going_on := min(starts, default=len(inputs)):
                poses[:going_on] = group.compose(last, poses[:going_on])
        if poses.shape != (len(inputs), group.width) or not np.isfinite(poses).all():
            raise InputError(f"the map needs one finite pose of {group.name} for each row")
        fresh = np.zeros(len(inputs), bool)
        fresh[starts] = True
        if scheduled is not None and blocked is not None and blocked.any():
            rows = np.flatnonzero(blocked.astype(bool) & ~fresh)
            before = np.vstack([last, poses])[rows]
            self._obstructions.extend(group.compose(before, group.exp(scheduled[rows] @ matrix.T)))
            self._blocked_rows.extend(first + rows)
        self._segments.extend(fresh.cumsum() + (self._segments.filled[-1] if first else 0))
        self._poses.extend(poses)
        self._place(first)

    def edges(self, shortcuts: bool = False) -> Array:
        """Pairs of anchors, lower first, between which the robot has passed directly.

        With ``shortcuts``, also every pair of which one's neighbourhood holds a pose that is at
        home in the other.
        """
        homes = self.homes
        passed = np.flatnonzero((np.diff(homes) != 0) & (np.diff(self._segments.filled) == 0))
        pairs = np.column_stack([homes[passed], homes[passed + 1]])
        if shortcuts:
            anchors, rows = self._memberships(self.poses, self._segments.filled).T
            pairs = np.vstack([pairs, np.column_stack([anchors, homes[rows]])])
        low, high = pairs.min(axis=1), pairs.max(axis=1)
        codes = np.unique((low * self._count + high)[low < high])
        return np.column_stack(np.divmod(codes, self._count))

    def controls(self, edges: Array) -> Array:
        """The control along each edge. Entries beyond the motors are motion that none can drive."""
        start, end = self.anchor_poses[edges.T]
        return self.group.log(self.group.between(start, end)) @ self.hypothesis.inverse.T

    def neighbourhoods(self) -> Neighbourhoods:
        """Every data point within the radius of each anchor, earlier or later."""
        points = np.vstack([self.poses, self.obstructions])
        rows = np.concatenate([np.arange(len(self)), self._blocked_rows.filled])
        pairs = self._memberships(points, self._segments.filled[rows])
        offsets, members = np.zeros(self._count + 1, int), np.empty(len(pairs), int)
        nearby.by_anchor(pairs, offsets, members)
        return Neighbourhoods(points, rows, offsets, members)

    def _memberships(self, points: Array, segments: Array) -> Array:
        size = 8 * len(points)
        while True:
            pairs = np.empty((size, 2), int)
            identity = self.group.identity
            count = nearby.memberships(self._index, points, segments, pairs, self._found, identity)
            if count >= 0:
                return pairs[:count]
            if size >= MOST_MEMBERSHIPS:
                raise InputError(f"the neighbourhoods hold over {size} points; use a smaller step")
            size = min(4 * size, MOST_MEMBERSHIPS)

    def _place(self, first: int) -> None:
        added, old = len(self) - first, self._index
        if self._count + added > len(old.rows):
            self._index = self._empty_index(2 * self._count + added)
            for name in ("poses", "rows", "keys"):
                getattr(self._index, name)[: self._count] = getattr(old, name)[: self._count]
            nearby.link(self._index, 0, self._count)
        rows = self.poses, self._segments.filled, first
        self._count = nearby.place(
            self._index, self._count, *rows, self.graph, self._found, self.group.identity
        )

    def _empty_index(self, size: int) -> nearby.Index:
        self._found = np.empty(size, int)
        poses, heads = np.empty((size, self.group.width)), np.full(4 << size.bit_length(), -1)
        rows, keys, following = np.empty((3, size), int)
        # The margin keeps rounding from hiding an anchor on the rim.
        reach = self.radius * self.hypothesis.speed * (1 + 1e-9)
        inverse = self.hypothesis.inverse
        return nearby.Index(poses, rows, keys, following, heads, inverse, self.radius, reach)


def typical_step(chain: Chain) -> float:
    """The median norm of the scheduled controls, leaving out rows in which nothing moves."""
    controls = chain.inputs if chain.scheduled is None else chain.scheduled
    norms = np.delete(np.linalg.norm(controls, axis=1), chain.starts)
    return float(np.median(norms[norms > 0])) if norms.any() else 1.0


class _Rows:
    """An array that grows at its end in amortised constant time."""

    def __init__(self, dtype: type, *shape: int) -> None:
        self._store: Array = np.empty((0, *shape), dtype)
        self.filled = self._store

    def extend(self, rows: Array) -> None:
        first, stop = len(self.filled), len(self.filled) + len(rows)
        if stop > len(self._store):
            self._store = np.empty((first + stop, *rows.shape[1:]), self._store.dtype)
            self._store[:first] = self.filled
        self._store[first:stop] = rows
        self.filled = self._store[:stop]

"""Closing loops, the surest first, and joining the segments that recognise each other.

A place is sought only as far off as the graph allows it to be, and must fit in just one way there.
Each round's closures narrow the windows of the next, which keeps look-alike places apart.
"""

import numpy as np
from scipy.spatial import KDTree

from sm_bootstrap.common import Array, Progress
from sm_bootstrap.groups import SE2
from sm_bootstrap.navigation.planar import as_xy, carried, heading, place
from sm_bootstrap.sensing.rows import thinned
from sm_bootstrap.slam.graph import Edges, Graph
from sm_bootstrap.slam.keyframes import Keyframes
from sm_bootstrap.slam.search import Likelihood

#: In keyframes to either side: a place that is sought, and the stretch that it is sought on.
_PLACE, _STRETCH = 5, 16
#: A window spans this many standard deviations, which allows for errors that do not average out.
_SIGMAS = 5.0
#: Metres: within the first window two scans match unaided. The rest are searched in turn.
_TIGHT, _WINDOWS = 0.4, (1.5, 4.0, 12.0)
_MOST_ROUNDS, _NEIGHBOURS = 16, 48
#: A segment is sought at this many places. Its walls must agree this well with the map that it
#: joins, although neither is free of drift.
_PROBES, _AGREEMENT = 6, 0.75


class Loops:
    def __init__(self, keyframes: Keyframes, graph: Graph) -> None:
        self.keys, self.graph = keyframes, graph
        #: The places that were recognised from further off than two scans could have shown.
        self.closed = 0
        self._rng = np.random.default_rng(0)
        #: For each place and stretch, the window in which it was last sought.
        self._sought: dict[tuple[int, int], float] = {}

    def close(self, progress: Progress) -> None:
        self._search(progress)
        if self._join():
            self._search(progress)
        self._tie()

    def _search(self, progress: Progress) -> None:
        for done in range(_MOST_ROUNDS):
            progress("closing loops", 0.3 + 0.5 * done / _MOST_ROUNDS)
            pairs, reaches, turns = self._candidates()
            if not any(self._round(pairs, reaches, turns, window) for window in _WINDOWS):
                return

    def _candidates(self) -> tuple[Array, Array, Array]:
        """Stretches and later places that may overlap, with their windows, the narrowest first."""
        centres, places = np.arange(0, len(self.graph.poses), _PLACE), place(self.graph.poses)
        pairs = centres[
            _neighbours(as_xy(places[centres]), self.graph.frames[centres], _NEIGHBOURS)
        ]
        pairs = pairs[self._are_apart(pairs, _PLACE + _STRETCH)]
        reaches, turns = self._windows(pairs)
        gaps = np.abs(np.diff(places[pairs]))[:, 0]
        open_ = (gaps < reaches + self.keys.clouds.depth) & (reaches > _TIGHT)
        order = np.flatnonzero(open_)[np.argsort((reaches + gaps)[open_])]
        return pairs[order], reaches[order], turns[order]

    def _round(self, pairs: Array, reaches: Array, turns: Array, window: float) -> bool:
        """Seek each place on one stretch that is new to it. Returns whether any loop closed."""
        poses, keys, done, found = self.graph.poses, self.keys, set(), []
        for (old, new), reach, turn in zip(pairs.tolist(), reaches, turns, strict=True):
            trial = old // _STRETCH, new
            if reach > window or new in done or reach > self._sought.get(trial, np.inf) / 2:
                continue
            done.add(new)
            self._sought[trial], stretch = reach, keys.around(old, _STRETCH)
            walls = keys.walls(poses, keys.around(new, _PLACE), new)
            pose = keys.likelihood(poses, stretch).find(
                walls, keys.points[new], poses[new], reach + _TIGHT, turn + 0.05
            )
            if pose is not None:
                found.append(self._closure(stretch, new, pose))
        return self._add(found)

    def _closure(self, stretch: Array, key: int, pose: Array) -> Edges:
        """Edges from a place that was found at ``pose`` to the scans that share its view."""
        poses, own = self.graph.poses, self.keys.around(key, _PLACE // 2)
        moved = SE2.compose(pose, SE2.between(poses[key], poses[own]))
        partners = stretch[KDTree(self._views(poses[stretch])).query(self._views(moved))[1]]
        guesses = SE2.between(poses[partners], moved)
        return self.keys.matched(np.column_stack([partners, own]), guesses, _TIGHT, 0.1)

    def _add(self, closures: list[Edges]) -> bool:
        sizes = [len(closure.pairs) for closure in closures]
        if not any(sizes):
            return False
        kept = self.graph.add(Edges(*map(np.concatenate, zip(*closures, strict=True))))
        self.closed += len(np.unique(np.repeat(np.arange(len(sizes)), sizes)[kept]))
        return bool(kept.any())

    def _tie(self) -> None:
        """Match each scan with two of other visits, where the graph already has them in place."""
        poses = self.graph.poses
        pairs = _neighbours(self._views(poses), self.graph.frames, _NEIGHBOURS // 3)
        gaps = np.linalg.norm(np.subtract(*self._views(poses)[pairs.T]), axis=1)
        pairs = pairs[self._are_apart(pairs, 3) & (gaps < self.keys.clouds.depth)]
        pairs = pairs[self._windows(pairs)[0] < _TIGHT]
        by_age = np.argsort(pairs[:, 0], kind="stable")
        nearest, oldest = (np.unique(p[:, 1], return_index=True)[1] for p in (pairs, pairs[by_age]))
        pairs = pairs[np.union1d(nearest, by_age[oldest])]
        if len(pairs):
            self.graph.add(self.keys.matched(pairs, SE2.between(*poses[pairs.T]), _TIGHT / 2, 0.06))

    def _join(self) -> bool:
        """Put each frame on the largest one that it is recognised on. Returns whether any was."""
        refused: set[tuple[int, ...]] = set()
        for joined in range(len(self.graph.poses)):
            frames = self.graph.frames
            parts = [np.flatnonzero(frames == f) for f in np.argsort(-np.bincount(frames))]
            if not any(
                self._join_one(parts[k], parts[k + 1 :], refused) for k in range(len(parts) - 1)
            ):
                return joined > 0
        return True

    def _join_one(self, host: Array, guests: list[Array], refused: set[tuple[int, ...]]) -> bool:
        likelihood, joined = self.keys.likelihood(self.graph.poses, host), False
        for guest in guests:
            if (trial := (host[0], len(host), guest[0], len(guest))) not in refused:
                refused.add(trial)
                joined |= self._place(likelihood, host, guest)
        return joined

    def _place(self, likelihood: Likelihood, host: Array, guest: Array) -> bool:
        poses, keys = self.graph.poses, self.keys
        points = carried(poses[guest], keys.points[guest])
        points = thinned(points[np.isfinite(points)], 5000)
        for key in thinned(guest[min(_PLACE, len(guest) // 2) :: _PLACE], _PROBES):
            walls = keys.walls(poses, keys.around(key, _PLACE), key)
            if (pose := likelihood.find(walls, keys.points[key], poses[host[0]])) is None:
                continue
            shift, closure = (
                SE2.compose(pose, SE2.inverse(poses[key])),
                self._closure(host, key, pose),
            )
            if len(closure.pairs) and likelihood.agreement(carried(shift, points)) > _AGREEMENT:
                poses[guest] = SE2.compose(shift, poses[guest])
                return self._add([closure])
        return False

    def _windows(self, pairs: Array) -> tuple[Array, Array]:
        """How far the second of each pair may be off as seen from the first: metres and radians."""
        arms = np.diff(place(self.graph.poses)[pairs])[:, 0]
        shifts, turns = [], []
        for errors in self.graph.samples(self._rng):
            first, second = errors[pairs.T]
            shifts.append(np.abs(place(second) - place(first) - 1j * first[:, 2] * arms) ** 2)
            turns.append((second[:, 2] - first[:, 2]) ** 2)
        return _SIGMAS * np.sqrt(np.mean(shifts, axis=0)), _SIGMAS * np.sqrt(np.mean(turns, axis=0))

    def _are_apart(self, pairs: Array, keyframes: int) -> Array:
        first, second = self.keys.segments[pairs.T]
        return (pairs[:, 1] - pairs[:, 0] > keyframes) | (first != second)

    def _views(self, poses: Array) -> Array:
        """Coordinates in which scans that share much of their view are near each other."""
        ahead = self.keys.ahead * heading(poses)
        return np.hstack([poses[:, :2], as_xy(ahead)])


def _neighbours(points: Array, frames: Array, count: int) -> Array:
    """Each point as the second of a pair with its nearest earlier ones in its frame, in order."""
    spaced = np.column_stack([points, 1e6 * frames])
    near = KDTree(spaced).query(spaced, range(1, min(count, len(points)) + 1))[1]
    pairs = np.column_stack([near.ravel(), np.arange(len(points)).repeat(near.shape[1])])
    return pairs[(pairs[:, 0] < pairs[:, 1]) & (np.diff(frames[pairs])[:, 0] == 0)]

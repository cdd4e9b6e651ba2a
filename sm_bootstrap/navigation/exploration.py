"""Frontier exploration: go to the nearest place from which unknown floor can be seen."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from sm_bootstrap.common import Array
from sm_bootstrap.navigation.planar import as_xy
from sm_bootstrap.navigation.routes import MARGIN, Ground

#: Metres: the shortest frontier that is worth a visit, and the farthest that one is looked at from.
_SHORTEST, _SIGHT = 0.2, 1.5
#: A look that left a frontier as it was rules out what lies within this many metres of it.
_TRIED = 0.4


@dataclass(frozen=True)
class Lookout:
    """Where to stand, and the spot on a frontier to look at."""

    place: complex
    spot: complex


class Frontiers:
    """A frontier is where free floor borders on the unknown."""

    def __init__(self) -> None:
        self._tried: list[complex] = []

    def give_up(self, lookout: Lookout) -> None:
        self._tried.append(lookout.spot)

    def is_open(self, ground: Ground, lookout: Lookout) -> bool:
        return bool((np.abs(self._spots(ground) - lookout.spot) < _SHORTEST).any())

    def nearest(self, ground: Ground, start: complex) -> Lookout | None:
        """None once no frontier is left that the robot can get a look at."""
        spots, ways = self._spots(ground), ground.ways(start)
        roomy = np.isfinite(ways.costs) & (ground.gap(ways.places) >= 2 * MARGIN)
        if not len(spots) or not roomy.any():
            return None
        distances, nearest = KDTree(as_xy(ways.places[roomy])).query(as_xy(spots))
        places, costs = ways.places[roomy][nearest], ways.costs[roomy][nearest]
        lines = places[:, None] + (spots - places)[:, None] * np.linspace(0, 1, 60)
        seen = (distances < _SIGHT) & ground.free[ground.grid.index(lines)].all(axis=1)
        best = np.where(seen, costs + distances, np.inf).argmin()
        return Lookout(complex(places[best]), complex(spots[best])) if seen.any() else None

    def _spots(self, ground: Ground) -> Array:
        border = ground.free & ndimage.binary_dilation(ground.unknown)
        labels = ndimage.label(border, np.ones((3, 3)))[0]
        long = np.bincount(labels.ravel()) * ground.grid.resolution >= _SHORTEST
        spots = ground.grid.centres(*np.nonzero(border & long[labels]))
        return spots[(np.abs(spots[:, None] - np.array(self._tried)) > _TRIED).all(axis=1)]

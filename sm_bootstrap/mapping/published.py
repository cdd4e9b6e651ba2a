"""The published conflicts: how badly the data points near each anchor predict one another.

From Rachuy's thesis on sensorimotor maps, section 6.2.2.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.mapping import regression
from sm_bootstrap.mapping.anchors import AnchorMap, Neighbourhoods
from sm_bootstrap.mapping.hypothesis import Hypothesis
from sm_bootstrap.mapping.kernel import kernel_metric

#: Each conflict's loop, and the published width of its kernel in steps.
METHODS = {"nw": (regression.nadaraya_watson, 0.3), "rbfn": (regression.radial_basis, 1.0)}
#: The most points of one neighbourhood. Its kernel matrix then takes 200 MB.
MOST_POINTS = 5000


@dataclass(frozen=True)
class Conflict:
    """The mean squared cross-validation error of the samples, plus that of occupancy."""

    method: str = "nw"
    #: The kernel's width in steps, if not the published one.
    width: float | None = None
    #: So many repeats, each on that random share of every neighbourhood.
    subsets: tuple[int, float] = (1, 1.0)
    occupancy: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(
                f"unknown conflict {self.method!r}; the published ones are nw and rbfn"
            )
        if self.width is not None and not 0 < self.width < math.inf:
            raise InputError("the kernel's width must be a positive number")
        if not (1 <= self.subsets[0] <= 1000 and 0 < self.subsets[1] <= 1):
            raise InputError("subsets are 1 to 1000 repeats and a share above 0 and at most 1")

    def __call__(self, anchor_map: AnchorMap, samples: Array) -> float:
        return float(self.by_row(anchor_map, samples).mean())

    def by_row(self, anchor_map: AnchorMap, samples: Array) -> Array:
        """One term per row. Their mean is the conflict, and their spread shows how sure it is.

        All are infinite if no point has a neighbour, since a fold that tests nothing must not win.
        """
        rows = len(anchor_map)
        if len(samples) != rows:
            raise InputError(f"the map has {rows} rows, but there are {len(samples)} samples")
        hoods = anchor_map.neighbourhoods()
        # Occupancy is one more channel, and the only one that an obstruction has.
        values = np.full((len(hoods.points), samples.shape[1] + self.occupancy), np.nan)
        values[:rows, : samples.shape[1]] = samples
        if self.occupancy:
            values[:rows, -1], values[rows:, -1] = 1, 0
        errors, counts = self.errors(hoods, values, anchor_map.hypothesis, anchor_map.step)
        ones = np.ones(len(values))
        tested = ones @ counts
        if not tested.any():
            return np.full(rows, np.inf)
        weights = 1 / np.maximum(tested, 1)
        means = ones @ errors * weights
        # The first-order effect of each point on these ratios.
        influence = errors @ weights - counts @ (means * weights)
        return means.sum() + rows * np.bincount(hoods.rows, influence, rows)

    def errors(
        self, hoods: Neighbourhoods, values: Array, hypothesis: Hypothesis, step: float
    ) -> tuple[Array, Array]:
        """For each of ``values``, the sum of its squared errors and how often it was tested."""
        loop, width = METHODS[self.method]
        metric = kernel_metric(hypothesis, step * (self.width or width))
        errors, counts = np.zeros((2, *values.shape))
        points = hypothesis.group.as_spatial(hoods.points)
        for part in self.parts(hoods):
            largest = np.diff(part.offsets).max()
            if largest > MOST_POINTS:
                raise InputError(
                    f"a neighbourhood holds {largest} points, more than {self.method} can take; "
                    "use a smaller step, subsets or the predictive conflict"
                )
            loop(points, values, part.offsets, part.members, metric, errors, counts)
        return errors, counts

    def parts(self, hoods: Neighbourhoods) -> list[Neighbourhoods]:
        """For each repeat, a share of every neighbourhood in random order."""
        repeats, share = self.subsets
        if self.method == "nw" and share == 1:
            return [hoods]
        rng = np.random.default_rng(self.seed)
        sizes = np.diff(hoods.offsets)
        anchors = np.repeat(np.arange(len(sizes)), sizes)
        kept = np.ceil(share * sizes - 1e-9).astype(int)
        chosen = np.arange(len(anchors)) < (hoods.offsets[:-1] + kept)[anchors]
        orders = (np.argsort(anchors + rng.random(len(anchors)) / 2) for _ in range(repeats))
        offsets = np.r_[0, kept.cumsum()]
        return [replace(hoods, offsets=offsets, members=hoods.members[o[chosen]]) for o in orders]

"""A heading read from two channels that go round an ellipse, as a compass' or a tracker's do."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.mapping.predictive.keyframes import Keyframes

#: How far off the ellipse the samples of a full turn may lie, as a share of its radius.
_TOLERANCE = 0.05
_SHORTEST_ARC = 1.0
#: Headings are compared this many samples apart, which dwarfs the jitter between the two clocks.
_SPAN = 16
#: The most of a heading's changes that the inputs may leave unexplained.
_UNEXPLAINED = 0.05


@dataclass(frozen=True, eq=False)
class Dial:
    #: Rows of the course, and the unwrapped heading at each, up to its sign.
    rows: Array
    heading: Array
    #: The two channels that show it.
    pair: tuple[int, int]
    #: How many times the robot turns while the dial goes round once.
    ratio: float = 1.0

    def changes(self, keyframes: Keyframes) -> tuple[Array, Array]:
        """The summed inputs and the change of heading, over every run of ``_SPAN`` samples."""
        totals = keyframes.totals[self.rows]
        heading = self.ratio * self.heading
        return totals[_SPAN:] - totals[:-_SPAN], heading[_SPAN:] - heading[:-_SPAN]


def find_dial(keyframes: Keyframes, rows: Array, channels: Array) -> Dial | None:
    """The best ellipse among ``channels``, if the inputs explain the angle on it."""
    best, least = None, 1.0
    for pair in combinations(range(len(channels)), 2):
        circle = _as_circle(channels[list(pair)].T)
        if circle is None:
            continue
        angle = np.unwrap(np.angle(circle))
        arc = np.ptp(angle)
        # A short piece of any smooth curve is nearly an ellipse, so it has to fit far better.
        misfit = np.std(np.abs(circle)) / (_TOLERANCE * min(arc / (2 * np.pi), 1) ** 4 + 1e-300)
        if arc > _SHORTEST_ARC and misfit < least:
            dial = Dial(rows, angle, pair)
            inputs, seen = dial.changes(keyframes)
            turn, weights = turn_row([dial], keyframes)
            errors, seen = (seen - inputs @ turn) * weights, seen * weights
            if errors @ errors < _UNEXPLAINED * seen @ seen:
                best, least = dial, misfit
    return best


def turn_row(dials: list[Dial], keyframes: Keyframes) -> tuple[Array, Array]:
    """The turn row that explains the dials best, and the weight that each change had in it."""
    parts = [dial.changes(keyframes) for dial in dials]
    inputs = np.vstack([part[0] for part in parts])
    guide = np.linalg.lstsq(*parts[0], rcond=None)[0]
    seen = np.concatenate([seen * np.copysign(1, seen @ own @ guide) for own, seen in parts])
    weights = np.ones(len(seen))
    for _ in range(4):
        turn = np.linalg.lstsq(inputs * weights[:, None], seen * weights, rcond=None)[0]
        weights = tolerant(seen - inputs @ turn)
    return turn, weights


def agree(dials: list[Dial], keyframes: Keyframes) -> bool:
    """Whether one turn row serves them all, as it does not for logs of different robots."""
    for dial in dials:
        inputs = dial.changes(keyframes)[0]
        own, joint = (inputs @ turn_row(some, keyframes)[0] for some in ([dial], dials))
        if min(np.linalg.norm(own - sign * joint) for sign in (1, -1)) > 0.05 * np.linalg.norm(own):
            return False
    return True


def tolerant(errors: Array) -> Array:
    """Weights under which a few gross errors do little harm: trackers drop out and angles wrap."""
    return 1 / np.sqrt(1 + errors**2 / (50 * np.median(errors**2) + 1e-12))


def _as_circle(points: Array) -> Array | None:
    """The points as complex numbers, mapped so that their conic is the unit circle."""
    standard = (points - points.mean(axis=0)) / points.std(axis=0)
    points, spread, _ = np.linalg.svd(standard, full_matrices=False)
    if spread[1] < 0.02 * spread[0]:
        return None
    x, y = points.T * np.sqrt(len(points))
    terms = np.column_stack([x * x, 2 * x * y, y * y, x, y])
    a, b, c, d, e = np.linalg.lstsq(terms, np.ones(len(x)), rcond=None)[0]
    if a <= 0 or a * c - b * b <= 1e-6:
        return None
    shape = np.array([[a, b], [b, c]])
    centre = -np.linalg.solve(shape, [d, e]) / 2
    mapped = (np.column_stack([x, y]) - centre) @ np.linalg.cholesky(shape)
    return mapped @ [1, 1j] / np.sqrt(1 + centre @ shape @ centre)

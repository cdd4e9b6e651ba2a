"""A scanner's span and sweep: as declared, unless the shapes of its scans say otherwise."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sm_bootstrap.calibration.sensors.rough import Rough
from sm_bootstrap.calibration.thresholds import (
    BEYOND_CHANCE,
    FULL_CIRCLE,
    MOST_WARP,
    OPEN_ARC,
    WRONG_SPAN,
    WRONG_SWEEP,
)
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.scanner import Scanner

#: Matches the scans under a scanner, a motion and a blur. It gives a better motion, and the steps
#: that ``Clouds.distortion`` asks of the span, the sweep and a warp, with their standard errors.
Measure = Callable[[Scanner, Rough, float], tuple[Rough, Array, Array] | None]

#: In metres: how far out of shape scans may be while they are matched.
_BLUR = 0.02
_ROUNDS = 9


@dataclass(frozen=True, eq=False)
class Shape:
    scanner: Scanner
    rough: Rough
    #: The relative standard error that the span leaves in every turn.
    floor: float


def checked_shape(
    scanner: Scanner, rough: Rough, measure: Measure, period: float, declared: bool
) -> Shape | None:
    """``period`` is the time between scans, or zero where a sweep cannot be told."""
    if (measured := measure(scanner, rough, _BLUR)) is None:
        return None
    first, step, errors = measured
    best, rough, last = scanner, first, np.zeros(2)
    scales = np.array([WRONG_SPAN, WRONG_SWEEP * period or np.inf])
    for _ in range(_ROUNDS):
        enough = np.maximum(errors[:2], scales / (6 if best is scanner else 20))
        # After a long step the scans were matched blurred, which is too coarse to end on.
        if (np.abs(step[:2]) < enough).all() and abs(last[0]) < WRONG_SPAN:
            break
        # Points that are far out of place find no partner, so a step falls short of the way.
        last = step[:2] * np.where(step[:2] * last > 0, 1.5, 1.0)
        factor = float(np.exp(last[0].clip(-0.2, 0.2)))
        sweep = float(np.clip(best.sweep + last[1], -1.2 * period, 1.2 * period))
        best = replace(best, span=best.span * factor, sweep=sweep)
        rough = replace(rough, matrix=rough.matrix * [[1], [1], [factor]])
        if (measured := measure(best, rough, _BLUR * (1 + 30 * min(abs(last[0]), 0.1)))) is None:
            return None
        rough, step, errors = measured

    off = np.array([np.log(best.span / scanner.span), best.sweep - scanner.sweep]) + step[:2]
    wrong_span, wrong_sweep = np.abs(off) > np.maximum(scales, BEYOND_CHANCE * errors[:2])
    span, floor = scanner.span, math.hypot(OPEN_ARC, off[0] / 2, min(errors[0], 2 * OPEN_ARC))
    if scanner.closes and (
        abs(off[0]) < 2 * max(OPEN_ARC, errors[0]) or (declared and not wrong_span)
    ):
        floor = FULL_CIRCLE if declared else np.hypot(OPEN_ARC, errors[0])
    elif wrong_span or not declared:
        span, floor = span * np.exp(off[0]), math.hypot(OPEN_ARC, 2 * errors[0], step[0])
    if not declared:
        if abs(step[2]) > MOST_WARP or floor > WRONG_SPAN:
            return None
        floor = np.hypot(floor, step[2] / 2)
    final = replace(scanner, span=span, sweep=scanner.sweep + off[1] * wrong_sweep)
    return Shape(final, rough if wrong_span or wrong_sweep or not declared else first, float(floor))

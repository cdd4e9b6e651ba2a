"""What stands between the logged inputs and the motion: a lag, and a steered wheel."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sm_bootstrap.bootstrap.model import Driven, Steering
from sm_bootstrap.bootstrap.search.descent import Conflict, Fit, descend, lead
from sm_bootstrap.bootstrap.search.finding import Finding
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array, in_parallel

_LAGS = np.array([-0.3, -0.1, 0.0, 0.1, 0.25, 0.5, 0.9])
#: Rows this many seconds apart are whole steps, within which a lag cannot be told.
_WHOLE_STEPS = 0.75
#: The largest steering angles in a log that are tried first, in radians.
_REACHES: dict[Driven, tuple[float, ...]] = {
    "steered wheel": (0.3, 0.6, 0.9, 1.2, 1.5, 1.9),
    "fixed axle": (0.2, 0.4, 0.6, 0.8, 1.1),
}
#: The multiples of that gain that are tried next. The outer ones show how far off it may be.
_NEARBY = np.array([0.5, 0.65, 0.8, 0.92, 1.0, 1.08, 1.2, 1.5])
_MOST_OFFSET = 0.4
#: The standard errors by which one value must beat another.
_CLEAR = 2.5


def fit_lag(finding: Finding, chain: Chain, steering: Steering | None) -> tuple[Finding, float]:
    """The finding with the lag taken out, and the lag; zero unless it clearly helps."""
    if chain.times is None or np.median(np.diff(chain.times)) > _WHOLE_STEPS:
        return finding, 0.0

    def steps(lag: float) -> Array:
        late = chain.delayed(lag)
        return steering.drive(late) if steering else late.steps

    lag, _, tried = _line_search(finding, steps, _LAGS, 3)
    if lead(tried[lag], tried[0.0]) < _CLEAR:
        return finding, 0.0
    return _driven_by(finding, steps(lag), tried[lag]), lag


def steering_guesses(chain: Chain) -> list[Steering]:
    """Steerings of which one is near enough for the search to find the basin."""
    reach, name = _reach(chain), str(chain.steering_name)
    return [Steering(name, "steered wheel", angle / reach, 0.0) for angle in (0.8, 1.4, 0.3)]


def fit_steering(finding: Finding, chain: Chain) -> tuple[Finding, Steering]:
    """The kind of steering, its gain, and the offset at which the robot goes straight."""
    guess, options = steering_guesses(chain)[0], []
    for driven, reaches in _REACHES.items():
        steering, gains = replace(guess, driven=driven), np.array(reaches) / _reach(chain)
        rough, steering = _fit_gain(finding, chain, steering, gains)
        options.append(_fit_gain(rough, chain, steering, steering.gain * _NEARBY))
    return min(options, key=lambda option: option[0].fit.loss)


def _fit_gain(
    finding: Finding, chain: Chain, steering: Steering, gains: Array
) -> tuple[Finding, Steering]:
    def steps(gain: float) -> Array:
        return replace(steering, gain=gain).drive(chain)

    gain, std, tried = _line_search(finding, steps, gains, 8)
    finding = _driven_by(finding, steps(gain), tried[gain])
    # The turn that is left with the wheel at zero is what the offset still lacks.
    straight, steered = (finding.fit.matrix[5] @ finding.conflict.keyframes.effort).reshape(2, -1)
    lacking = np.arctan(straight @ steered / (steered @ steered + 1e-300))
    offset = float(np.clip(steering.offset + lacking, -_MOST_OFFSET, _MOST_OFFSET))
    found = replace(steering, gain=gain, gain_std=std, offset=offset)
    conflict, fit = _carried(finding.conflict, finding.fit, found.drive(chain))
    return replace(finding, conflict=conflict, fit=fit), found


def _reach(chain: Chain) -> float:
    return float(np.abs(np.asarray(chain.steering)).max()) or 1.0


def _line_search(
    finding: Finding, steps: Callable[[float], Array], grid: Array, descents: int
) -> tuple[float, float, dict[float, Fit]]:
    """The best value of one number, its standard error, and the fit at every value tried."""
    quick, tried = finding.quick, dict[float, Fit]()

    def attempt(value: float) -> Fit:
        return descend(*_carried(quick, finding.fit, steps(value)), descents)

    values, std = grid.tolist(), float(np.ptp(grid))
    for _ in range(3):
        tried.update(zip(values, in_parallel(attempt, values), strict=True))
        known = sorted(tried)
        middle = int(np.clip(np.argmin([tried[value].loss for value in known]), 1, len(known) - 2))
        low, best, high = around = known[middle - 1 : middle + 2]
        bend = np.polyfit(np.subtract(around, best), [tried[value].loss for value in around], 2)[0]
        std = min(std, float(np.sqrt(2 / bend))) if bend > 0 else std
        values = [(low + best) / 2, (best + high) / 2]
    best = min(tried, key=lambda value: tried[value].loss)
    # The bend takes every sample for a witness of its own, so values that hardly lose count too.
    close = [value for value, fit in tried.items() if lead(tried[best], fit) < _CLEAR]
    return best, max(std, float(np.abs(np.subtract(close, best)).max()) / 2), tried


def _carried(conflict: Conflict, fit: Fit, steps: Array) -> tuple[Conflict, Fit]:
    """The conflict under other inputs, and the matrix that moves most like ``fit`` under them."""
    before, after = conflict.keyframes, conflict.keyframes.with_steps(steps)
    moved, inputs = (frames.totals[12:] - frames.totals[:-12] for frames in (before, after))
    matrix = np.linalg.lstsq(inputs, moved @ fit.matrix.T, rcond=None)[0].T
    return replace(conflict, keyframes=after), replace(fit, matrix=np.ascontiguousarray(matrix))


def _driven_by(finding: Finding, steps: Array, fit: Fit) -> Finding:
    keyframes = finding.conflict.keyframes.with_steps(steps)
    return replace(finding, conflict=replace(finding.conflict, keyframes=keyframes), fit=fit)

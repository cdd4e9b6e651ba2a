"""One problem out of the sensors' own first estimates, each of which is in a frame of its own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sm_bootstrap.bootstrap.actuator import Driven, Steering
from sm_bootstrap.calibration.comparison import lead
from sm_bootstrap.calibration.problem import MATRIX, PLANAR, STEERING, Parameter, Problem, Term
from sm_bootstrap.calibration.solver import Fit, solve
from sm_bootstrap.calibration.thresholds import CLEAR
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SUBGROUPS

_SIGHT = {"pose": 0, "position": 1, "heading": 2}
#: In radians per step, and in seconds: the spread of a turn gain and of a time offset.
_TURN, _OFFSET = 1.0, 0.5


def first_solution(timeline: Timeline, terms: Sequence[Term], group: str = "SE2") -> Fit:
    """A steered robot is fitted as a car and as a tricycle. The rarer one has to win clearly."""
    fit = solve(problem_of(timeline, terms, group))
    if not timeline.steering:
        return fit
    other = next(each.driven for each in timeline.steerings if each.driven != fit.problem.driven)
    # A term weighs its rows when it is first scored, and losses compare only under equal weights.
    rival = replace(problem_of(timeline, terms, group, other), terms=fit.problem.terms)
    fits = fit, solve(rival)
    car, tricycle = sorted(fits, key=lambda each: each.problem.driven != "fixed axle")
    return tricycle if lead(car.block_losses - tricycle.block_losses) > CLEAR else car


def problem_of(
    timeline: Timeline, terms: Sequence[Term], group: str = "SE2", driven: Driven | None = None
) -> Problem:
    """In the frame of the sensor that sees most, and in metres if any sensor has them."""
    # Revisits lead where they are used, since their basin is the narrowest.
    terms = sorted(terms, key=lambda t: (t.device.kind != "channels", _SIGHT[t.device.sees]))
    steering, inputs = _steering(timeline, terms[0].guess, driven)
    matrices = [np.linalg.lstsq(inputs, term.guess, rcond=None)[0].T for term in terms]
    matrix, space = matrices[0].copy(), len(matrices[0]) // 2 + len(matrices[0]) % 2
    if terms[0].device.sees == "heading":
        straight = np.linalg.svd(matrix[2:])[2][1:3]
        matrix[: len(straight)] = straight
    metric = [m for m, term in zip(matrices, terms, strict=True) if term.device.length_floor]
    if metric:
        matrix[:2] *= abs(_placed(metric[0], matrix)[1]) or 1

    length = float(np.linalg.norm(matrix[:space])) or 1.0
    # A measured travel that nothing showed, as along a corridor, may be many times its guess.
    reach = length * (1 if terms[0].device.kind == "channels" else 10)
    spreads = np.where(np.arange(len(matrix)) < space, reach, _TURN).repeat(timeline.rank)
    parameters = {MATRIX: Parameter(matrix.ravel(), spreads)}
    if steering:
        gain = Parameter.near(steering.gain, steering.gain, least=steering.gain / 20)
        parameters |= {(STEERING, "gain"): gain, (STEERING, "offset"): Parameter.free(0, 0.3)}
    for k, (term, own) in enumerate(zip(terms, matrices, strict=True)):
        found = {"time_offset": Parameter.free(term.offset, _OFFSET)} if timeline.timed else {}
        if space == 2:
            hand, mount = _mount(term, own, matrix, length)
            terms[k], found = replace(term, hand=hand), found | mount
        found |= term.parameters()
        parameters |= {(term.device.name, name): each for name, each in found.items()}
    axes = PLANAR if SUBGROUPS[group][0].space == space == 2 else np.arange(6)
    driven = steering.driven if steering else "fixed axle"
    return Problem(timeline, tuple(terms), parameters, group, axes, driven)


def _steering(
    timeline: Timeline, twists: Array, driven: Driven | None
) -> tuple[Steering | None, Array]:
    """The guess at the steering that comes nearest to these twists, and the inputs under it."""
    if timeline.steering is None:
        return None, timeline.inputs
    twists = twists / np.linalg.norm(twists, axis=0).max(initial=1e-300) if twists.any() else twists
    options = [
        (guess, timeline.expanded(timeline.steps, guess) @ timeline.effort.T)
        for guess in timeline.steerings
        if driven in (None, guess.driven)
    ]

    def misfit(inputs: Array) -> float:
        return float(
            np.linalg.norm(twists - inputs @ np.linalg.lstsq(inputs, twists, rcond=None)[0])
        )

    return min(options, key=lambda option: misfit(option[1]))


def _mount(
    term: Term, own: Array, matrix: Array, length: float
) -> tuple[int, dict[str, Parameter]]:
    """The hand, the place and the scales under which ``matrix`` looks like the sensor's ``own``."""
    device = term.device
    hand, gain, place = _placed(own, matrix)
    found = {}
    if device.sees != "position" and device.kind != "channels":
        loose = device.yields
        ratio = abs(own[2] @ matrix[2]) / (matrix[2] @ matrix[2] + 1e-300) if loose else 1.0
        found["turn_scale"] = Parameter(np.array([ratio]), device.turn_floor, 1.0, yields=loose)
    if device.sees != "heading":
        lever = length / max(float(np.linalg.norm(matrix[2])), 0.1)
        found["place"] = Parameter.free([place.real, place.imag], lever)
        floor, unit = device.length_floor, abs(gain) or 1.0
        found["length_scale"] = Parameter.near(1, floor) if floor else Parameter.free(unit, unit)
    if device.sees == "pose":
        found["yaw"] = Parameter.free(-np.angle(gain), 1.0)
    return hand, found


def _placed(own: Array, matrix: Array) -> tuple[int, complex, complex]:
    """``own = gain * (travel + i * turn * place)``, once ``own`` has the hand of ``matrix``."""
    hand = -1 if own[2] @ matrix[2] < 0 else 1
    travel = matrix[0] + 1j * matrix[1]
    size = float(np.linalg.norm(travel)) or 1.0
    design = np.column_stack([travel / size, 1j * matrix[2]])
    # The ridge leaves alone what a drive without turns, or without travel, does not show.
    normal = design.conj().T @ design + np.diag([1e-12, 1e-4])
    gain, shift = np.linalg.solve(normal, design.conj().T @ (own[0] + 1j * hand * own[1]))
    return hand, gain / size, shift * size / (gain or 1)

"""What the primitive actions do to a local state variable, in each context."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from sm_bootstrap.agents.hierarchy.variables import Ring, Tracker, Variable, wrapped
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.sensing.primitives import find_primitives
from sm_bootstrap.sensing.sensors import find_sensors

CONTEXTS = 24
_WIDTH = 2 * np.pi / CONTEXTS
_FEWEST_CHANGES = 10
_LONG_SPAN = 9


@dataclass(frozen=True, eq=False)
class ActionModels:
    """An action is ``(turn, travel)``, in units that the ring itself supplies.

    A turn of one moves every variable back by a radian of the ring and changes no value. Travel of
    one lowers a variable at bearing zero by one of the sensor's units.
    """

    ring: Ring
    #: The motor input of a unit of each action: ``(2, inputs)``.
    motors: Array
    #: For each context, its bearing, the change of value per unit of travel, and the correlation
    #: between the two.
    contexts: Array
    gains: Array
    correlations: Array
    #: A comfortable value for the lowest variable, between the extremes met while babbling.
    clearance: float

    def gain(self, bearings: ArrayLike) -> Array:
        return self._at(bearings, self.gains)

    def reliability(self, bearings: ArrayLike) -> Array:
        return np.abs(self._at(bearings, self.correlations))

    def steering(self, bearings: Array) -> Array:
        """The dynamic model: how a unit of turn changes the gain."""
        return (self.gain(bearings - _WIDTH) - self.gain(bearings + _WIDTH)) / (2 * _WIDTH)

    def neutral_bearings(self) -> Array:
        """The context on each side in which travel leaves a variable as it is."""
        sides = np.linspace(0, np.pi, 360) * [[1], [-1]]
        return sides[[0, 1], np.abs(self.gain(sides)).argmin(axis=1)]

    def action_of(self, executed: Array) -> Array:
        return np.linalg.lstsq(self.motors.T, executed, rcond=None)[0]

    def _at(self, bearings: ArrayLike, table: Array) -> Array:
        return np.interp(np.asarray(bearings, float), self.contexts, table, period=2 * np.pi)


def learn_action_models(chain: Chain) -> ActionModels:
    """From babbling with finite samples, each segment of which goes on from the one before."""
    ring, primitives = _ring_and_primitives(chain)
    tracker, images = Tracker(), ring.image(chain.samples)
    states = [tracker.update(ring.minima(image)) for image in images]
    values, fits = _effects_by_context(*_changes(states, chain.steps, 1))
    # Over several steps a corner's bearing moves far more than noise, and is left out as wild.
    _, inputs, changes = _changes(states, chain.steps, _LONG_SPAN)
    shift, _ = _fit(inputs, changes[:, 1])

    # Primitives from flow are a little mixed. A pure turn changes no value, and pure travel leaves
    # the bearing of a wall as it is.
    turn, others = primitives[0], primitives[1:]
    turn = turn - np.linalg.lstsq(values @ others.T, values @ turn, rcond=0.1)[0] @ others
    turn = turn / -(shift @ turn)
    travel = others[0] + (shift @ others[0]) * turn

    contexts = _WIDTH * np.arange(CONTEXTS)
    harmonic = -2 * np.mean(values @ travel * np.exp(1j * contexts))
    ahead, pace = np.angle(harmonic), np.abs(harmonic)
    contact, roomy = np.quantile(images.min(axis=1), [0.005, 0.95])
    models = ActionModels(
        ring=replace(ring, angles=wrapped(ring.angles - ahead)),
        motors=np.array([turn, travel / pace]),
        contexts=wrapped(contexts - ahead),
        gains=values @ travel / pace,
        correlations=np.sign(values @ travel) * fits,
        clearance=float(min(contact + 0.4 * (roomy - contact), 3 * contact)),
    )
    if not (contact > 0 and models.reliability([0, np.pi]).min() > 0.6):
        raise InputError("the ring's minima do not follow the motors as those of ranges would")
    return models


def _ring_and_primitives(chain: Chain) -> tuple[Ring, Array]:
    """The widest ring, and the motor vectors of its turn and of its one or two travels."""
    for sensor in find_sensors(chain):
        primitives = find_primitives(chain, sensor) if sensor.shape == "ring" else []
        turns = [p for p in primitives if p.name == "turn"]
        if turns and len(primitives) > 1:
            ordered = [turns[0], *(p for p in primitives if p is not turns[0])][:3]
            ring = Ring.of(chain.columns(sensor.channels), sensor.positions)
            return ring, np.array([primitive.motor for primitive in ordered])
    raise InputError("the babbling shows no full ring of channels that the motors turn and move")


def _changes(
    states: list[dict[int, Variable]], steps: Array, span: int
) -> tuple[Array, Array, Array]:
    """For each variable that lasts a span of steps: its bearing, the input, and how it changed."""
    lasting = [
        (row, number)
        for row in range(span, len(states))
        for number in sorted(states[row].keys() & states[row - span].keys())
    ]
    if len(lasting) < CONTEXTS * _FEWEST_CHANGES:
        raise InputError("the ring has no minima that can be tracked")
    tracks = np.array([[state[k] for state in states[row - span : row + 1]] for row, k in lasting])
    tracks[..., 1] = np.unwrap(tracks[..., 1])  # a span may turn by more than half a circle
    first, last = tracks[:, 0], tracks[:, -1]
    totals, ends = steps.cumsum(axis=0), np.array(lasting)[:, 0]
    return (first + last)[:, 1] / 2, totals[ends] - totals[ends - span], last - first


def _effects_by_context(bearings: Array, inputs: Array, changes: Array) -> tuple[Array, Array]:
    """What a unit of each input does to a value, ``(contexts, inputs)``, and how surely."""
    members = np.round(bearings / _WIDTH) % CONTEXTS == np.arange(CONTEXTS)[:, None]
    if members.sum(axis=1).min() < _FEWEST_CHANGES:
        raise InputError("the babbling did not turn the robot right round")
    slopes, fits = zip(*(_fit(inputs[rows], changes[rows, 0]) for rows in members), strict=True)
    return np.array(slopes), np.array(fits)


def _fit(inputs: Array, changes: Array) -> tuple[Array, float]:
    """A robust slope for each input, and the correlation of the prediction with the changes.

    A minimum at the edge of an object jumps as beams cross that edge, hence the reweighting.
    """
    weights = np.ones(len(inputs))
    for _ in range(10):
        slopes = np.linalg.lstsq(weights[:, None] * inputs, weights * changes, rcond=0.02)[0]
        errors = np.abs(changes - inputs @ slopes)
        weights = np.hypot(1, errors / (1.5 * np.median(errors) + 1e-300)) ** -2
    predicted, seen = (np.linalg.norm(weights * part) for part in (inputs @ slopes, changes))
    return slopes, float(predicted / (seen + 1e-300))

"""Primitive actions: the motor vectors behind the main patterns of motion across a sensor.

After Pierce and Kuipers (1997). They average the motion vector field for each of many motor
vectors. The field is linear in the motor vector, so one regression gives all those averages, for
any number of inputs.
"""

from dataclasses import dataclass

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.rows import inputs_between
from sm_bootstrap.sensing.sensors import Sensor
from sm_bootstrap.sensing.similarity import nearest


@dataclass(frozen=True, eq=False)
class Primitive:
    """One principal component of the average motion vector fields."""

    #: ``turn``, ``travel`` or ``zoom``, by the pattern of the field; otherwise ``other``.
    name: str
    #: A unit vector of motor inputs that produces the field. Its sign is arbitrary.
    motor: Array
    #: The motion at each channel, shaped like the sensor's positions, with unit mean square.
    field: Array
    #: The component's part of the variance of all fields.
    share: float


def find_primitives(chain: Chain, sensor: Sensor) -> list[Primitive]:
    """The primitive actions that a line, ring or sheet shows, strongest first."""
    if sensor.shape not in ("line", "ring", "sheet") or len(sensor.channels) < 3:
        return []
    pairs, before, after = sensor.changes(chain, most=4000)
    moves = inputs_between(chain, pairs)
    if not moves.any():
        return []
    units = np.sqrt(np.mean(moves**2, axis=0)) + 1e-300
    before, after = np.nan_to_num(before), np.nan_to_num(after)
    fields = _motion_fields(sensor, before, after).reshape(len(pairs), -1)
    # A field's noise grows with the field, and that of quick turns would drown the travel.
    noise = np.linalg.norm(fields, axis=1, keepdims=True)
    noise += noise.mean() + 1e-300
    averages, _, rank, _ = np.linalg.lstsq(moves / units / noise, fields / noise, 0.02)
    motors, sizes, components = np.linalg.svd(averages, full_matrices=False)

    changes = np.linalg.lstsq(moves / units, after - before, 0.02)[0] / units[:, None]

    primitives = []
    for motor, size, component in zip(motors.T[:rank], sizes[sizes > 0], components, strict=False):
        motor = motor * units / np.linalg.norm(motor * units)
        sign = np.sign(motor[np.abs(motor).argmax()])
        field = sign * component.reshape(sensor.positions.shape) * np.sqrt(len(sensor.channels))
        share = float(size**2 / (sizes @ sizes))
        primitives.append(
            Primitive(_name(sensor, field, motor @ changes), sign * motor, field, share)
        )
    return primitives


def _motion_fields(sensor: Sensor, before: Array, after: Array) -> Array:
    """Minus the change in time, times the gradient: ``(pairs, channels, dimensions)``."""
    positions, count = sensor.positions, len(sensor.channels)
    spans = positions - positions[:, None]
    # On a dense array one step moves the image by many channels, so the gradient must be broad.
    neighbours = max(4 if sensor.shape == "sheet" else 2, count // 12)
    near = np.zeros((count, count, 1))
    np.put_along_axis(near, nearest(np.linalg.norm(spans, axis=2), neighbours)[..., None], 1, 1)
    if sensor.shape == "ring":
        tangents = _quarter_turn(positions)[:, None]
        spans = tangents * np.sum(spans * tangents, axis=2, keepdims=True)
    spans *= near
    weights = spans @ np.linalg.pinv(spans.swapaxes(1, 2) @ spans, 1e-6)
    weights[np.arange(count), np.arange(count)] = -weights.sum(axis=1)
    gradients = np.tensordot((before + after) / 2, weights, (1, 1))
    contrast = np.mean(np.square(gradients).sum(axis=2), axis=0)
    contrast += 0.1 * np.median(contrast) + 1e-300
    fields = ((before - after) / contrast)[..., None] * gradients
    pooling = near[..., 0] + np.eye(count)
    return np.tensordot(fields, pooling / (neighbours + 1), (1, 1)).swapaxes(1, 2)


def _name(sensor: Sensor, field: Array, change: Array) -> str:
    """The family of patterns that explains most of a field, if one explains enough.

    ``change`` is what the action adds to each channel on average.
    """
    places = sensor.positions - sensor.positions.mean(axis=0)
    shifts = [np.broadcast_to(axis, places.shape) for axis in np.eye(places.shape[1])]
    if sensor.shape == "line":
        families = {"turn": shifts, "travel": [places, places**3]}
    elif sensor.shape == "ring":
        tangents = _quarter_turn(sensor.positions)
        families = {"turn": [tangents], "travel": [tangents * tangents[:, [k]] for k in (0, 1)]}
    else:
        families = {"turn": [_quarter_turn(places)], "travel": shifts, "zoom": [places]}

    best = max(families, key=lambda name: _explained(field, families[name]))
    if _explained(field, families[best]) > 0.4:
        return best
    # The flow of travel is faint beside that of long turns, but ranges also shrink on one side.
    if sensor.shape != "ring":
        return "other"
    signs = _explained(field, families["travel"]) + _explained(change, list(sensor.positions.T))
    return "travel" if signs > 0.4 else "other"


def _explained(values: Array, patterns: list[Array]) -> float:
    basis = np.linalg.qr(np.column_stack([pattern.ravel() for pattern in patterns]))[0]
    return float(np.square(values.ravel() @ basis).sum() / (np.square(values).sum() + 1e-300))


def _quarter_turn(vectors: Array) -> Array:
    return vectors[:, ::-1] * [-1, 1]

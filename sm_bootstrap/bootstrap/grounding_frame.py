"""From motion in a sensor's frame to a model of the body."""

import numpy as np

from sm_bootstrap.bootstrap import convention
from sm_bootstrap.bootstrap.compare import automorphism
from sm_bootstrap.bootstrap.drives import recognise
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.sensing.regression import Flow, typical_moves

#: An input combination of less than this share of the largest may be nothing but encoder noise.
_FAINT = 0.05


def driven_inputs(flow: Flow) -> Array:
    """Columns that span the input combinations which were really driven, at their typical size."""
    steps = typical_moves(flow.moves)
    seen = np.array([[1 / flow.depth], [1 / flow.depth], [1]])
    steps = steps @ np.linalg.svd(seen * flow.matrix @ steps)[2].T
    effects = np.linalg.norm(seen * flow.matrix @ steps, axis=0)
    errors = np.array([spread(flow.covariance, np.kron(np.diagflat(seen), s)) for s in steps.T])
    sizes = np.linalg.norm(steps, axis=0)
    moved = (effects > 8 * errors) & (effects > 0.01 * effects.max())
    driven = steps[:, moved | (sizes >= _FAINT * sizes.max())]
    used = np.square(driven).sum(axis=1) > 0.1 * np.square(steps).sum(axis=1)
    return driven * used[:, None]


def spread(covariance: Array, measure: Array) -> float:
    """The root mean square error of the vector ``measure @ entries``."""
    return float(np.sqrt(max(np.trace(measure @ covariance @ measure.T), 0)))


def in_body_frame(
    flow: Flow, inputs: tuple[str, ...], claim: Array | None, may_mirror: bool
) -> tuple[Array, Array, Array, bool]:
    """A scanner's flow in the convention's frame, but in metres and the right way round.

    Returns the matrix, the scanner's ``(x, y, yaw)``, the covariance of both in that order, and
    whether the claim of the inputs made it take the scanner to be upside down.
    """
    exact = np.zeros_like(flow.covariance)

    def change(matrix: Array) -> Array:
        ends = matrix, convention.restate(SE2, matrix, exact, flow.moves, claim)[0]
        # Without any turn, an automorphism could also shear. A trace of one keeps it rigid.
        trace = [[0], [0], [0 if matrix[2].any() else 1e-6 * np.linalg.norm(ends[1])]]
        return automorphism(*(np.hstack([end, trace]) for end in ends))

    mirrored = may_mirror and change(flow.matrix)[2, 2] < 0

    def stated(matrix: Array) -> Array:
        full = change(matrix)
        scale, hand = np.hypot(*full[0, :2]) or 1, 1 if mirrored else full[2, 2]
        rigid = np.array([[1 / scale], [hand / scale], [hand]]) * full
        if claim is None:
            angle = -_wheel_axis(Model("SE2", inputs, rigid @ matrix, exact, "determined"))
            rigid = SE2.adjoint(SE2.exp([0, 0, angle])) @ rigid
        # The last column of the adjoint of a pose is (y, -x, 1).
        x, y = rigid[2, 2] * np.array([-rigid[1, 2], rigid[0, 2]])
        return np.r_[(rigid @ matrix).ravel(), x, y, np.arctan2(rigid[1, 0], rigid[0, 0])]

    values = stated(flow.matrix)
    nudges = 1e-3 * np.sqrt(np.diag(flow.covariance).clip(0))
    jacobian = np.zeros((len(values), len(nudges)))
    for k in np.flatnonzero(nudges):
        moved = stated(flow.matrix + np.diag(nudges)[k].reshape(flow.matrix.shape)) - values
        moved[-1] = np.sin(moved[-1])  # The yaw may have wrapped.
        jacobian[:, k] = moved / nudges[k]
    covariance = jacobian @ flow.covariance @ jacobian.T
    return values[:-3].reshape(flow.matrix.shape), values[-3:], covariance, mirrored


def _wheel_axis(model: Model) -> float:
    """Forward by the wheels, for a base whose main direction of travel may be any other."""
    drive = recognise(model)
    if drive is None or drive.kind not in ("mecanum", "omni"):
        return 0.0
    if drive.kind == "mecanum":
        return drive.forward
    axes = 2 * len(drive.wheels)
    angle = np.angle(np.sum([np.exp(1j * axes * wheel.bearing) for wheel in drive.wheels])) / axes
    return float(angle) if abs(angle) < np.pi / (2 * axes) else 0.0

"""One Gauss-Newton step that bends the chain towards the revisits that its samples confirm.

The odometry resists, by how far it is known to drift.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve_banded, cholesky_banded

from sm_bootstrap.common import Array
from sm_bootstrap.navigation.estimate import Estimate
from sm_bootstrap.navigation.patches import embed
from sm_bootstrap.navigation.revisits import Revisits, places_of

#: The most values in a patch of the whole map, and in one about a few nodes.
_PATCH, _LOCAL = 80, 96
#: Holds still whatever nothing else determines, such as the chain as a whole.
_DAMPING = 1e-3
#: The drift so far counts as much as this many measurements of it.
_INERTIA = 8.0
#: Blur hides some of the drift, and to assume too little is worse than to assume too much.
_CAUTION = 1.25
_LEAST_DRIFT, _MOST_DRIFT = 1e-8, 0.04


def adjust_all(
    estimate: Estimate, blur: float, weight: float, rng: np.random.Generator
) -> Estimate:
    """Better poses, matrix and drift, allowing for poses that are ``blur`` off.

    ``weight`` scales the pull of the samples. Only at full weight do they measure the drift.
    """
    odometry, poses, group = estimate.odometry, estimate.poses, estimate.odometry.group
    readings, points = estimate.mapped.blurred(blur), embed(group, poses)
    features, free = range(len(readings.kernels)), np.flatnonzero(estimate.known)
    cells = [(f, rows) for f in features for rows in readings.cells(f, points, _PATCH, rng)]
    revisits = Revisits(readings, poses, cells, free, weight)
    springs, errors, nodes = _springs(estimate, free)

    # The matrix' entries are further unknowns, of which each has a standard normal prior.
    border = -odometry.weights[nodes, :, None] * odometry.effects(nodes)
    border = border.reshape(errors.size, len(odometry.change))

    # The second row asks how much of a made-up drift the samples would recover.
    probe = rng.choice([-1.0, 1.0], errors.shape)
    loads = np.array([-errors.ravel(), probe.ravel()])
    forces = np.hstack([loads @ springs, loads @ border])
    forces[0] += np.r_[revisits.force, -odometry.change]
    twists, change = np.hsplit(_solve(springs, border, revisits, forces), [springs.shape[1]])

    # MacKay's update: the squared errors should add up to the number that the samples determine.
    mended, absorbed = (springs @ twists.T + border @ change.T).T.reshape(2, *errors.shape)
    determined = (probe * (probe - absorbed)).sum(axis=0).clip(0)
    ratio = (_CAUTION * np.square(errors + mended).sum(axis=0) + _INERTIA) / (determined + _INERTIA)
    drift = (odometry.drift * ratio.clip(0.5, 2)).clip(_LEAST_DRIFT, _MOST_DRIFT)
    drift = drift if weight == 1 else odometry.drift
    odometry = replace(odometry, change=odometry.change + change[0], drift=drift)
    return replace(_moved(estimate, free, twists[0], revisits), odometry=odometry)


def adjust_some(estimate: Estimate, free: Array, blur: float, weight: float) -> Estimate:
    """Better poses for a few nodes, at a cost that the rest of the chain hardly adds to."""
    poses, group = estimate.poses, estimate.odometry.group
    readings, points = estimate.mapped.blurred(blur), embed(group, poses)
    cells = []
    for feature in range(len(readings.kernels)):
        if len(own := free[~np.isnan(readings.values[free, feature])]):
            rows = readings.rows(feature)
            cells.append((feature, readings.around(feature, points, rows, points[own], _LOCAL)))
    revisits = Revisits(readings, poses, cells, free, weight)
    springs, errors, _ = _springs(estimate, free)
    dense, unit = springs.toarray(), np.eye(springs.shape[1])
    normal = dense.T @ dense + revisits.times(unit) + _DAMPING * unit
    twists = np.linalg.solve(normal, revisits.force - dense.T @ errors.ravel())
    return _moved(estimate, free, twists, revisits)


def _moved(estimate: Estimate, free: Array, twists: Array, revisits: Revisits) -> Estimate:
    group = estimate.odometry.group
    poses = group.compose(estimate.poses[free], group.exp(twists.reshape(len(free), -1)))
    readings = replace(estimate.readings, excess=revisits.excess)
    return replace(estimate.placed(free, poses), readings=readings)


def _springs(estimate: Estimate, free: Array) -> tuple[sparse.bsr_array, Array, Array]:
    """The Jacobian, whitened errors and end nodes of the steps that the free nodes span."""
    odometry, poses, group = estimate.odometry, estimate.poses, estimate.odometry.group
    nodes, axes = np.flatnonzero(estimate.linked), group.dimension
    nodes = nodes[nodes.searchsorted(free[0]) : nodes.searchsorted(free[-1] + 2)]
    steps = group.between(poses[nodes - 1], poses[nodes])
    errors = odometry.weights[nodes] * group.log(group.between(odometry.steps[nodes], steps))
    places = places_of(free, nodes[:, None] + [-1, 0])
    blocks = np.tile(np.eye(axes), (len(nodes), 2, 1, 1))
    blocks[:, 0] = -group.adjoint(group.inverse(steps))
    blocks *= odometry.weights[nodes, None, :, None] * (places >= 0)[..., None, None]
    parts = blocks.reshape(-1, axes, axes), places.clip(0).ravel(), 2 * np.arange(len(nodes) + 1)
    return sparse.bsr_array(parts, (errors.size, len(free) * axes)), errors, nodes


def _solve(springs: sparse.bsr_array, border: Array, revisits: Revisits, forces: Array) -> Array:
    """Conjugate gradients for each row of forces, preconditioned by the chain, which is banded."""
    size, axes = springs.shape[1], springs.blocksize[0]
    # A share of the diagonal stands in for the revisits, which leave slow bends almost free.
    blocks = 0.3 * revisits.diagonal()
    stand_in = sparse.bsr_array((blocks, np.arange(len(blocks)), np.arange(len(blocks) + 1)))
    chain, bands = springs.T @ springs + stand_in, np.zeros((2 * axes, size))
    for k, band in enumerate(bands[:size]):
        band[: size - k] = chain.diagonal(k) + _DAMPING * (k == 0)
    factor = cholesky_banded(bands, lower=True, check_finite=False), True
    coupling = springs.T @ border
    yielding = cho_solve_banded(factor, coupling, check_finite=False)
    corner = np.linalg.inv(border.T @ border + np.eye(border.shape[1]) - coupling.T @ yielding)

    def guessed(residual: Array) -> Array:
        change = (residual[:, size:] - residual[:, :size] @ yielding) @ corner
        twists = cho_solve_banded(factor, residual[:, :size].T, check_finite=False).T
        return np.hstack([twists - change @ yielding.T, change])

    # ``strain`` is the preconditioner's matrix times ``direction``.
    solution, residual, strain, direction = (
        np.zeros_like(forces),
        forces.copy(),
        forces,
        guessed(forces),
    )
    energy = start = np.einsum("ij,ij->i", residual, direction)[:, None]
    for _ in range(60):
        if (energy <= 1e-4 * start).all():
            break
        image, twists = strain.copy(), np.ascontiguousarray(direction[:, :size])
        image[:, :size] += revisits.times(twists) - [stand_in @ row for row in twists]
        length = energy / np.einsum("ij,ij->i", direction, image)[:, None].clip(1e-300)
        solution += length * direction
        residual -= length * image
        guess = guessed(residual)
        energy, before = np.einsum("ij,ij->i", residual, guess)[:, None], energy
        kept = energy / before.clip(1e-300)
        direction, strain = guess + kept * direction, residual + kept * strain
    return solution

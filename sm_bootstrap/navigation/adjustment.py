"""One Gauss-Newton step that bends the chain towards the revisits that its samples confirm.

A pose that is off by the twist ``d`` changes a feature by ``slope @ d``. Nearby values must fit one
smooth function, so each patch of them constrains the differences between its poses, with the
function itself integrated out. The odometry resists, by how far it is known to drift.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from sm_bootstrap.common import Array
from sm_bootstrap.groups import Group
from sm_bootstrap.navigation.field import Readings
from sm_bootstrap.navigation.odometry import Odometry
from sm_bootstrap.navigation.patches import embed

_PATCH = 128
#: Beyond this many standard deviations, a value's pull falls off as in a Cauchy loss.
_OUTLIER = 2.5
#: Holds still whatever nothing else determines, such as the chain as a whole.
_DAMPING = 1e-3
#: The drift so far counts as much as this many measurements of it.
_INERTIA = 8.0
#: Blur hides some of the drift, and to assume too little is worse than to assume too much.
_CAUTION = 1.25
_LEAST_DRIFT, _MOST_DRIFT = 1e-8, 0.04


@dataclass(frozen=True, eq=False)
class Estimate:
    """Poses for the first nodes of a chain, and what has been learned along with them."""

    poses: Array
    odometry: Odometry
    readings: Readings

    def reckoned_on(self, count: int) -> "Estimate":
        """With ``count`` more nodes by dead reckoning, or as many as the segment has left."""
        done = len(self.poses)
        nodes = slice(done, min(done + count, self.odometry.segment_end(done)))
        more = self.odometry.carry(self.poses[-1], done - 1, nodes)
        return replace(self, poses=np.vstack([self.poses, more]))


def adjust_all(estimate: Estimate, blur: float, rng: np.random.Generator) -> Estimate:
    """Better poses, matrix and drift, allowing for poses that are ``blur`` off."""
    odometry, poses, group = estimate.odometry, estimate.poses, estimate.odometry.group
    readings, points = estimate.readings.blurred(blur), embed(group, poses)
    features = range(len(readings.kernels))
    cells = [(f, rows) for f in features for rows in readings.cells(f, points, _PATCH, rng)]
    revisits = _Revisits(readings, poses, cells, 0)
    springs, errors = step_springs(estimate, 0)

    # The matrix' entries are further unknowns, of which each has a standard normal prior.
    border = -odometry.weights[: len(poses), :, None] * odometry.effects()[: len(poses)]
    springs = sparse.hstack([springs, sparse.csr_array(border.reshape(errors.size, -1))], "csr")

    # The second column asks how much of a made-up drift the samples would recover.
    probe = rng.choice([-1.0, 1.0], errors.shape) * odometry.joined[: len(poses), None]
    forces = springs.T @ np.column_stack([-errors.ravel(), probe.ravel()])
    forces[:, 0] += np.r_[revisits.force, -odometry.change]
    solution = _solve(springs, revisits, forces)
    twists, change = np.split(solution[:, 0], [errors.size])

    # MacKay's update: the squared errors should add up to the number that the samples determine.
    mended, absorbed = (springs @ solution).T.reshape(2, *errors.shape)
    determined = (probe * (probe - absorbed)).sum(axis=0).clip(0)
    ratio = (_CAUTION * np.square(errors + mended).sum(axis=0) + _INERTIA) / (determined + _INERTIA)
    drift = (odometry.drift * ratio.clip(0.5, 2)).clip(_LEAST_DRIFT, _MOST_DRIFT)
    return Estimate(
        group.compose(poses, group.exp(twists.reshape(errors.shape))),
        replace(odometry, change=odometry.change + change, drift=drift),
        replace(estimate.readings, excess=revisits.excess),
    )


def adjust_end(estimate: Estimate, first: int, blur: float) -> Estimate:
    """Better poses from node ``first`` on, at a cost that the rest of the chain hardly adds to."""
    poses, group = estimate.poses, estimate.odometry.group
    readings, points = estimate.readings.blurred(blur), embed(group, poses)
    cells = []
    for feature in range(len(readings.kernels)):
        rows = readings.rows(feature, len(poses))
        if len(own := rows[rows >= first]):
            cells.append((feature, readings.around(feature, points, rows, points[own], _PATCH)))
    revisits = _Revisits(readings, poses, cells, first)
    springs, errors = step_springs(estimate, first)
    dense = springs.toarray()
    normal = dense.T @ dense + revisits.dense() + _DAMPING * np.eye(errors.size)
    twists = np.linalg.solve(normal, revisits.force - dense.T @ errors.ravel())
    moved = group.compose(poses[first:], group.exp(twists.reshape(errors.shape)))
    readings = replace(estimate.readings, excess=revisits.excess)
    return replace(estimate, poses=np.vstack([poses[:first], moved]), readings=readings)


class _Revisits:
    """The normal equations of some patches, over the twists of the poses from ``first`` on."""

    def __init__(
        self, readings: Readings, poses: Array, cells: list[tuple[int, Array]], first: int
    ) -> None:
        group, points = readings.group, embed(readings.group, poses)
        cells = [(feature, rows) for feature, rows in cells if len(rows) > group.dimension]
        size = max((len(rows) for _, rows in cells), default=1)
        members, pulls = np.zeros((len(cells), size), int), np.zeros((len(cells), size))
        for padded, (_, rows) in zip(members, cells, strict=True):
            padded[: len(rows)] = rows
        involved, index = np.unique(members, return_inverse=True)
        tangents, rigid = (
            _tangents(group, poses[involved]),
            group.adjoint(group.inverse(poses[involved])),
        )

        self.excess = readings.excess.copy()
        self._precisions = np.zeros((len(cells), size, size), np.float32)
        slopes = np.zeros((len(cells), size, group.dimension))
        for k, (feature, rows) in enumerate(cells):
            patch, count = readings.patch(feature, points, rows), len(rows)
            own = index.reshape(members.shape)[k, :count]
            residual, variance = patch.left_out()
            self.excess[rows, feature] = (np.square(residual / _OUTLIER) - variance).clip(0)
            trust = 1 / patch.local_misfit()
            slopes[k, :count] = np.einsum("iae,ie,i->ia", tangents[own], patch.slopes(), trust)
            # Moving a whole patch changes nothing, as its function moves along.
            whole = np.linalg.qr(np.einsum("ia,iab->ib", slopes[k, :count], rigid[own]))[0]
            resisting = patch.precision @ whole
            release = np.linalg.solve(whole.T @ resisting, resisting.T)
            self._precisions[k, :count, :count] = patch.precision - resisting @ release
            pull = trust * patch.weights
            pulls[k, :count] = pull - pull @ whole @ release

        slopes[members < first] = 0
        columns = (members - first).clip(0).reshape(-1, 1) * group.dimension + np.arange(
            group.dimension
        )
        self._slopes = sparse.csr_array(
            (slopes.ravel(), columns.ravel(), np.arange(members.size + 1) * group.dimension),
            shape=(members.size, (len(poses) - first) * group.dimension),
        )
        self._back = self._slopes.T
        self.force = self._back @ pulls.ravel()

    def diagonal(self) -> sparse.csr_array:
        alone = np.einsum("kii->ki", self._precisions).reshape(-1, 1)
        return self._back @ self._slopes.multiply(alone)

    def dense(self) -> Array:
        return self.times(np.eye(len(self.force)))

    def times(self, twists: Array) -> Array:
        changes = (self._slopes @ twists).astype(np.float32)
        pulls = self._precisions @ changes.reshape(*self._precisions.shape[:2], twists.shape[1])
        return self._back @ pulls.reshape(changes.shape)


def _tangents(group: Group, poses: Array) -> Array:
    """``(poses, axes, coordinates)``: how the embedding changes along each axis of the body."""
    nudged = group.compose(poses[:, None], group.exp(1e-6 * np.eye(group.dimension)))
    return (embed(group, nudged) - embed(group, poses)[:, None]) / 1e-6


def step_springs(estimate: Estimate, first: int) -> tuple[sparse.csr_array, Array]:
    """The whitened error of each step from node ``first`` on, and before it its Jacobian."""
    odometry, poses, group = estimate.odometry, estimate.poses, estimate.odometry.group
    nodes, axes = np.arange(first, len(poses)), group.dimension
    steps = group.between(poses[nodes - 1], poses[nodes])
    errors = odometry.weights[nodes] * group.log(group.between(odometry.steps[nodes], steps))
    blocks = np.tile(np.eye(axes), (len(nodes), 2, 1, 1))
    blocks[:, 0] = -group.adjoint(group.inverse(steps)) * (nodes > first)[:, None, None]
    blocks *= odometry.weights[nodes, None, :, None]
    columns = (nodes[:, None] - first + [-1, 0]).clip(0).ravel()
    parts = blocks.reshape(-1, axes, axes), columns, 2 * np.arange(len(nodes) + 1)
    return sparse.bsr_array(parts).tocsr(), errors


def _solve(springs: sparse.csr_array, revisits: _Revisits, forces: Array) -> Array:
    """Conjugate gradients, preconditioned by the chain on its own, which factors without fill."""
    size, twists = len(forces), springs.shape[0]
    chain = springs.T @ springs + sparse.diags(np.where(np.arange(size) < twists, _DAMPING, 1.0))
    # A share of the diagonal stands in for the revisits, which leave slow bends almost free.
    stand_in = 0.3 * revisits.diagonal()
    stand_in.resize(size, size)
    factor = splu((chain + stand_in).tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)
    solution, residual = np.zeros_like(forces), forces.copy()
    direction = factor.solve(residual)
    energy = start = np.einsum("ij,ij->j", residual, direction)
    for _ in range(60):
        if (energy <= 1e-4 * start).all():
            break
        image = chain @ direction
        image[:twists] += revisits.times(direction[:twists])
        length = energy / np.einsum("ij,ij->j", direction, image).clip(1e-300)
        solution += length * direction
        residual -= length * image
        guess = factor.solve(residual)
        energy, before = np.einsum("ij,ij->j", residual, guess), energy
        direction = guess + energy / before.clip(1e-300) * direction
    return solution

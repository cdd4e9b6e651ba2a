"""Drift correction without a sensor model: learn the samples as functions of pose along the way."""

from dataclasses import dataclass, replace

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array, Progress, silent, small_algebra
from sm_bootstrap.errors import InputError
from sm_bootstrap.groups import Group
from sm_bootstrap.navigation.estimate import APART, Estimate
from sm_bootstrap.navigation.features import Features
from sm_bootstrap.navigation.growth import grow, polished, settling
from sm_bootstrap.navigation.odometry import Odometry, choose_nodes, natural_length, rescaled
from sm_bootstrap.navigation.patches import FIRST_KERNEL
from sm_bootstrap.navigation.readings import Readings
from sm_bootstrap.navigation.validation import held_out_gain, mismatch

_HELD_OUT, _FEWEST_NODES = 0.1, 40
#: How far a matrix is expected to be off: one to map with, and one that is to be refined.
_DOUBT, _WIDE_DOUBT = 0.02, 0.06
#: The passes that refine a matrix. The first two only let it move, and the rest are averaged.
_REFINE = [(blur, 1) for blur in (8, 8, 5, 5, 3, 3, 0, 0)]
#: A correction must gain this many nats per held-out value, and this many standard errors. A
#: smaller gain can come from one part of a map of which the rest has been made worse.
_LEAST_GAIN, _SIGNIFICANCE = 0.2, 2.0
#: Below this gain, look-alike places may have misled the map. It is then grown again from
#: elsewhere, and may differ by up to this share of what the correction changes.
_BEYOND_DOUBT, _AGREEMENT = 0.8, 0.4
#: Above this gain, it is enough that one of two such maps agrees.
_ONE_WITNESS = 0.6


@dataclass(frozen=True, eq=False)
class Correction:
    """The outcome of ``correct``."""

    #: One pose per row of the chain. Exactly dead reckoning unless ``accepted``.
    poses: Array
    accepted: bool
    #: Nats per held-out value by which revisits fit better than under dead reckoning.
    gain: float
    #: The matrix, refined along with the poses if ``accepted``.
    matrix: Array
    #: For each row, the frame of its pose. Segments that recognised each other share one.
    frames: Array
    #: What a ``Map`` is built from: the fit behind the poses, in units of ``length``.
    estimate: Estimate
    features: Features
    length: float
    #: The loops that matched scans closed, if the poses come from those; ``gain`` is then zero.
    loops: int | None = None

    @property
    def summary(self) -> str:
        if self.loops is not None:
            return f"Drift is corrected by matching scans, which closed {self.loops} loops."
        if not self.accepted:
            return (
                "The path is left as dead reckoned: no correction fitted revisits clearly better."
            )
        return f"Drift is corrected: held-out samples fit better by {self.gain:.2f} nats each."


@small_algebra()
def correct(
    chain: Chain,
    group: Group,
    matrix: Array,
    drive: Array | None = None,
    progress: Progress = silent,
    *,
    cross_check: bool = True,
) -> Correction:
    """Bend the chain to fit its revisits, unless held-out samples say that this does not help.

    ``drive`` is what the matrix multiplies in each row, by default the chain's inputs. Without
    ``cross_check``, a map that is right locally is accepted even if it may be wrong as a whole.
    """
    matrix, drive = _checked(chain, group, matrix, drive)
    rng = np.random.default_rng(0)
    length = natural_length(group, drive @ matrix.T)
    features = Features.fit(chain.samples)
    plain = _reckon(chain, group, rescaled(group, matrix.T, 1 / length).T, drive, features, rng)

    held = rng.random(len(plain.poses)) < _HELD_OUT
    values = plain.readings.values
    best, gain, error = plain, 0.0, np.inf
    if values.size and len(held) >= _FEWEST_NODES:
        best = grow(replace(plain, readings=plain.readings.only(~held)), 0, rng, progress)
        best = replace(best, readings=replace(best.readings, values=values))
        gain, error = held_out_gain(best.readings, held, best.poses, plain.poses, rng)
    accepted = gain > max(_LEAST_GAIN, _SIGNIFICANCE * error)
    if accepted and cross_check and gain < _BEYOND_DOUBT:
        accepted = _found_again(
            chain, plain, best, gain, rng, lambda stage, _: progress(stage, 0.9)
        )
    progress("correcting drift", 0.95)
    best = polished(best, rng) if accepted else plain

    poses, frames = _framed(best)
    odometry = best.odometry
    refined = rescaled(group, odometry.refined.T, length).T
    poses = (
        rescaled(group, poses, length) if accepted else group.fold(drive @ matrix.T, chain.starts)
    )
    progress("correcting drift", 1.0)
    return Correction(poses, accepted, gain, refined, frames, best, features, length)


@small_algebra()
def adopt(
    chain: Chain, group: Group, matrix: Array, drive: Array, poses: Array, frames: Array, loops: int
) -> Correction:
    """A correction whose poses were found by matching scans, for the other samples to share."""
    matrix, drive = _checked(chain, group, matrix, drive)
    length, features = natural_length(group, drive @ matrix.T), Features.fit(chain.samples)
    natural, rng = rescaled(group, matrix.T, 1 / length).T, np.random.default_rng(0)
    plain = _reckon(chain, group, natural, drive, features, rng, tunings=0)
    estimate = replace(plain, poses=rescaled(group, poses[plain.odometry.nodes], 1 / length))
    return Correction(poses, True, 0.0, matrix, frames, estimate, features, length, loops)


@small_algebra()
def refine_matrix(
    chain: Chain,
    group: Group,
    matrix: Array,
    drive: Array | None = None,
    progress: Progress = silent,
) -> Array | None:
    """The matrix that fits best together with corrected poses, in the frame and unit given.

    None where the correction is refused.
    """
    correction = correct(chain, group, matrix, drive, progress, cross_check=False)
    if not correction.accepted:
        return None
    estimate, ratio = correction.estimate, _DOUBT / _WIDE_DOUBT
    odometry = replace(
        estimate.odometry, doubt=_WIDE_DOUBT, change=ratio * estimate.odometry.change
    )
    passes = settling(replace(estimate, odometry=odometry), _REFINE, np.random.default_rng(1))
    mean = np.mean([each.odometry.refined for each in passes[2:]], axis=0)
    return rescaled(group, mean.T, correction.length).T


def _checked(chain: Chain, group: Group, matrix: Array, drive: Array | None) -> tuple[Array, Array]:
    if not isinstance(group, Group):
        raise InputError(f"expected a group such as model.parent, not {group!r}")
    matrix, drive = (
        np.array(matrix, float),
        np.array(chain.steps if drive is None else drive, float),
    )
    if drive.ndim != 2 or len(drive) != len(chain):
        raise InputError(f"the drive needs one row for each of the chain's {len(chain)}")
    if matrix.shape != (shape := (group.dimension, drive.shape[1])):
        raise InputError(f"the matrix must have shape {shape} here, not {matrix.shape}")
    drive[list(chain.starts)] = 0
    if not (abs(drive @ matrix.T) < 1e100).all():
        raise InputError("the motion must be finite")
    return matrix, drive


def _reckon(
    chain: Chain,
    group: Group,
    matrix: Array,
    drive: Array,
    features: Features,
    rng: np.random.Generator,
    tunings: int = 6,
) -> Estimate:
    """Dead reckoning, with kernels tuned on stretches too short to have drifted much."""
    values, starts = features.encode(chain.samples), np.array(chain.starts)
    nodes, used = choose_nodes(drive @ matrix.T, starts, ~np.isnan(values))
    drift = np.where(np.arange(group.dimension) < group.space, 0.03, 0.05) ** 2
    odometry = Odometry(group, matrix, drive, starts, nodes, drift, _DOUBT, np.zeros(matrix.size))
    poses = odometry.reckoned[nodes]
    poses[:, 0] += APART * (np.cumsum(~odometry.joined) - 1)
    kernels = np.tile(FIRST_KERNEL, (values.shape[1], 1))
    readings = Readings(group, np.where(used, values[nodes], np.nan), np.zeros(used.shape), kernels)
    for _ in range(tunings):
        readings = readings.tuned(poses, rng, window=32)
    return Estimate(poses, np.ones(len(poses), bool), odometry, readings)


def _found_again(
    chain: Chain,
    plain: Estimate,
    best: Estimate,
    gain: float,
    rng: np.random.Generator,
    progress: Progress,
) -> bool:
    """Whether maps grown from the end and the middle agree; the less the gain, the more closely."""
    group, ours, last = plain.odometry.group, best.odometry.fill(best.poses), len(plain.poses) - 1
    share = _AGREEMENT * (gain - _LEAST_GAIN) / (_BEYOND_DOUBT - _LEAST_GAIN)
    allowed = share * mismatch(group, ours, plain.odometry.reckoned, chain.segments)
    others = (grow(plain, first, rng, progress) for first in (last, last // 2))
    paths = (other.odometry.fill(other.poses) for other in others)
    votes = (mismatch(group, ours, path, chain.segments) < allowed for path in paths)
    return any(votes) if gain > _ONE_WITNESS else all(votes)


def _framed(estimate: Estimate) -> tuple[Array, Array]:
    """Every row's pose, as seen from the first row in the same frame, and that frame's number."""
    odometry = estimate.odometry
    poses = odometry.fill(estimate.poses)
    slots = np.round(poses[odometry.starts, 0] / APART)
    _, leaders, frames = np.unique(slots, return_index=True, return_inverse=True)
    frames = np.repeat(frames, np.diff([*odometry.starts, len(poses)]))
    return odometry.group.between(poses[odometry.starts[leaders]][frames], poses), frames

"""Whether corrected poses explain revisits better than dead reckoning, on values never fitted."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial import KDTree

from sm_bootstrap.common import Array
from sm_bootstrap.groups import Group
from sm_bootstrap.navigation.estimate import Estimate
from sm_bootstrap.navigation.field import COARSE, Field
from sm_bootstrap.navigation.patches import density, embed
from sm_bootstrap.navigation.readings import Readings

_MOST_VALUES, _NEIGHBOURS = 400, 24
#: Dead reckoning competes at each of these blurs, the last of which predicts nothing.
_RIVAL_BLURS = (0.0, 0.4, 1.5, 1e3)
#: The nodes of one visit, and the share of the median gain that bears a stretch out.
_VISIT, _BORNE_OUT = 150, 0.7


def held_out_gain(
    readings: Readings, held: Array, corrected: Array, reckoned: Array, rng: np.random.Generator
) -> tuple[float, float]:
    """The nats per held-out value that the correction gains, and their standard error.

    Each value is predicted from other visits only. Its neighbours along the chain would reward any
    smoothing of the path, whether or not the map is better for it.
    """
    cases = np.argwhere(~np.isnan(readings.values) & held[:, None])
    cases = cases[rng.permutation(len(cases))[:_MOST_VALUES]]
    nodes, visit = np.unique(cases[:, 0], return_inverse=True)
    if len(nodes) < 8:
        return 0.0, np.inf
    readings = replace(readings, excess=readings.excess * ~held[:, None])
    ours = _surprises(readings, held, corrected, cases, (0.0, 0.15))
    theirs = _surprises(readings, held, reckoned, cases, _RIVAL_BLURS)
    gains = np.bincount(visit, theirs - ours)
    return float(gains.sum() / len(cases)), float(gains.std() * np.sqrt(len(nodes)) / len(cases))


def borne_out(estimate: Estimate) -> Array:
    """Whether the samples around each node fit those of other times about as well as most do."""
    readings, gains = estimate.readings.blurred(estimate.blur(5)), np.zeros(len(estimate.poses))
    odd = np.arange(len(gains)) // _VISIT % 2 == 1
    for half in odd, ~odd:
        field = Field(readings.only(~half), estimate.poses, COARSE)
        gains[half] = np.nansum(field.gains(estimate.poses[half], readings.values[half]), axis=1)
    gains = uniform_filter1d(gains, _VISIT // 3)
    return gains > _BORNE_OUT * np.median(gains)


def mismatch(group: Group, poses: Array, others: Array, segments: list[slice]) -> float:
    """The root mean square distance between two paths, with each segment aligned rigidly."""
    total = 0.0
    for rows in segments:
        ours, theirs = (group.position(p[rows] - p[rows].mean(axis=0)) for p in (poses, others))
        overlap = np.linalg.norm(ours.T @ theirs, "nuc")
        total += np.square(ours).sum() + np.square(theirs).sum() - 2 * overlap
    return float(np.sqrt(max(total, 0) / len(poses)))


def _surprises(
    readings: Readings, held: Array, poses: Array, cases: Array, blurs: tuple[float, ...]
) -> Array:
    """The surprise of each ``(node, feature)``, at whichever blur does best on them all."""
    points, gap = embed(readings.group, poses), np.clip(len(poses) // 16, 10, 60)
    rivals = [readings.blurred(blur) for blur in blurs]
    surprises, fitted = np.zeros((len(blurs), len(cases))), readings.only(~held)
    for feature in np.unique(cases[:, 1]):
        own, rows = np.flatnonzero(cases[:, 1] == feature), fitted.rows(feature)
        nodes, scaled = cases[own, 0], readings.scaled(feature, points)
        # Enough candidates that some are left without those of the node's own visit.
        distances, nearest = KDTree(scaled[rows]).query(scaled[nodes], _NEIGHBOURS + 2 * gap)
        for k, node, found, exists in zip(own, nodes, nearest, distances < np.inf, strict=True):
            others = rows[found[exists]]
            members = np.append(others[abs(others - node) > gap][:_NEIGHBOURS], node)
            for rival, out in zip(rivals, surprises, strict=True):
                patch = rival.patch(feature, points, members)
                spread = 1 / patch.root[-1, -1]
                out[k] = -np.log(density(patch.whitened[-1] * spread, spread**2))
    return surprises[surprises.sum(axis=1).argmin()]

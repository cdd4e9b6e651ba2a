"""The search for how a chain folds, and for the smallest group on which it does."""

from dataclasses import replace

import numpy as np

from sm_bootstrap.calibration.search.descent import lead
from sm_bootstrap.calibration.search.explore import is_babbling
from sm_bootstrap.calibration.search.finding import (
    Finding,
    in_plane,
    in_space,
    on_subgroup,
    rises,
    without_turning,
)
from sm_bootstrap.calibration.search.rivals import Case, examine
from sm_bootstrap.calibration.thresholds import BEYOND_DOUBT, CLEAR, NO_TURN
from sm_bootstrap.common import Array, Progress
from sm_bootstrap.groups import SUBGROUPS
from sm_bootstrap.mapping.predictive.keyframes import Keyframes

#: Space has many false minima, so a search of it that does not convince is repeated.
_ATTEMPTS = 3


def search(variants: list[Keyframes], hints: Array, group: str, progress: Progress) -> Case:
    """The best fold of any variant of the keyframes. ``hints`` are turn rows to try as well."""
    rng = np.random.default_rng(0)
    progress("searching the plane", 0.2)
    case = examine(_best([in_plane(frames, hints, rng) for frames in variants]))
    if group == "auto":
        case = _simplest(case)
    if case.finding.group == "SE2" and not case.in_its_basin:
        hints = np.vstack([hints, case.finding.fit.matrix[5]])
        again = in_plane(case.finding.conflict.keyframes, hints, rng, thorough=True)
        case = examine(again) if lead(again.fit, case.finding.fit) > 1 else case
    if group == "auto":
        case = _translation_if_disguised(case, rng)
    if group == "SE3" or (group == "auto" and _may_be_spatial(case, rng)):
        progress("searching space", 0.4)
        case = _spatial_if_better(case, group, rng)
    return case


def _best(findings: list[Finding]) -> Finding:
    return min(findings, key=lambda finding: finding.fit.loss)


def _simplest(case: Case) -> Case:
    """The case on a subgroup, if one fits as well and the log can show that it is the right one."""
    if finding := on_subgroup(case.finding):
        smaller = examine(finding)
        # A fold that has collapsed finds a clock's recent samples again, which are no revisits.
        smaller = replace(smaller, revisits=min(smaller.revisits, case.revisits))
        if smaller.likely or finding.conflict.keyframes.rank == 1:
            return smaller
    return case


def _translation_if_disguised(case: Case, rng: np.random.Generator) -> Case:
    """A very slow turn can pass for one more axis of travel, and even fit a little better."""
    finding = case.finding
    if not finding.barely_turns or finding.conflict.keyframes.rank < 2:
        return case
    if np.linalg.norm(finding.fit.matrix[3:]) > NO_TURN and case.strength >= BEYOND_DOUBT:
        return case
    plain = examine(without_turning(finding, rng))
    return plain if plain.revisits >= CLEAR else case


def _spatial_if_better(flat: Case, group: str, rng: np.random.Generator) -> Case:
    findings: list[Finding] = []
    case = flat
    for _ in range(_ATTEMPTS):
        findings.append(in_space(findings[-1] if findings else flat.finding, rng))
        spatial = _best(findings)
        if group == "SE3":
            case = examine(spatial)
        elif lead(spatial.fit, flat.finding.fit) > CLEAR and spatial.leaves_the_plane:
            case = _simplest(examine(spatial))
            case = _translation_if_disguised(case, rng)
            if case.finding.group == "SO3" and not case.finding.tilts:
                case = flat  # Rolling over a very large sphere is driving on a floor.
        if case.convincing or (case is flat and flat.revisits > CLEAR):
            break
    return case


def _may_be_spatial(case: Case, rng: np.random.Generator) -> bool:
    finding, keyframes = case.finding, case.finding.conflict.keyframes
    # Ordinary driving with few inputs is taken to be planar: a search of space could not tell.
    if keyframes.rank <= 3 and not (keyframes.rank > 1 and is_babbling(keyframes)):
        return False
    # With more inputs than the subgroup has axes, the spare ones may do something after all.
    if finding.group != "SE2" and keyframes.rank > len(SUBGROUPS[finding.group][1]):
        return True
    if finding.barely_turns and case.likely:
        return False
    # A robot with a lift folds well in the plane too, but better just outside it.
    return case.revisits < BEYOND_DOUBT or case.margin < 1 or rises(finding, rng)

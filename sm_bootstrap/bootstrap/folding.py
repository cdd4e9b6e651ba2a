"""The search for how a chain folds, with no knowledge of what its sensors are."""

from dataclasses import replace

import numpy as np

from sm_bootstrap.bootstrap.conclusion import conclude, nothing_known
from sm_bootstrap.bootstrap.evidence import CONVINCING, Case, examine
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.search import nuisance
from sm_bootstrap.bootstrap.search.descent import lead
from sm_bootstrap.bootstrap.search.explore import is_babbling
from sm_bootstrap.bootstrap.search.finding import (
    CLEARLY,
    Finding,
    by_trend,
    in_plane,
    in_space,
    on_subgroup,
    rises,
    without_turning,
)
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Progress
from sm_bootstrap.groups import SUBGROUPS
from sm_bootstrap.mapping.predictive.keyframes import Keyframes, select_keyframes

_FEWEST_SAMPLES = 30
#: Evidence this strong leaves no room for a very different answer.
_BEYOND_DOUBT = 7.0
#: Space has many false minima, so a search of it that does not convince is repeated.
_ATTEMPTS = 3
#: In radians per keyframe. A smaller turn has no rivals to speak of, so its evidence is empty.
_NO_TURN = 0.02


def fold_model(chain: Chain, group: str, progress: Progress) -> tuple[Model, Case | None]:
    """The model, and the case for it if the log holds enough to search."""
    progress("choosing keyframes", 0.0)
    variants = _keyframes(chain)
    if not variants[0].rank or sum(len(s.rows) for s in variants[0].streams) < _FEWEST_SAMPLES:
        return nothing_known(chain, variants[0], group), None
    rng = np.random.default_rng(0)

    progress("looking for channels that follow the pose", 0.05)
    trends = [found for frames in variants if group != "SE3" and (found := by_trend(frames, rng))]
    trend = examine(_best(trends), chain) if trends else None
    if trend and trend.kind == "dial" and trend.convincing and not trend.heading_only:
        return conclude(trend, chain), trend

    progress("searching the plane", 0.15)
    hints = [trend.finding.fit] if trend else []
    case = examine(_best([in_plane(frames, hints, rng) for frames in variants]), chain)
    if group == "auto":
        case = _simplest(case, chain)
    if case.finding.group == "SE2" and not (case.in_its_basin or chain.scans):
        # A scan's geometry would need no revisits; without one, a second search is worth its time.
        again = in_plane(case.finding.conflict.keyframes, [case.finding.fit], rng, thorough=True)
        case = examine(again, chain, case) if lead(again.fit, case.finding.fit) > 1 else case
    if group == "auto":
        case = _translation_if_disguised(case, chain, rng)
    if group == "SE3" or (group == "auto" and _may_be_spatial(case, rng)):
        progress("searching space", 0.4)
        case = _spatial_if_better(case, chain, group, rng)

    progress("refining", 0.65)
    # Revisits assume the least about the sensors, so they have the last word if they convince.
    case = trend if trend and not case.convincing else case
    return conclude(case, chain), case


def _keyframes(chain: Chain) -> list[Keyframes]:
    """The keyframes; for a steered robot, under each of a few guesses at its steering."""
    if chain.steering is None:
        return [select_keyframes(chain)]
    guesses = nuisance.steering_guesses(chain)
    drives, names = [guess.drive(chain) for guess in guesses], guesses[0].columns(chain.input_names)
    keyframes = select_keyframes(
        replace(chain, inputs=drives[0], input_names=names, scheduled=None)
    )
    return [keyframes.with_steps(drive) for drive in drives]


def _best(findings: list[Finding]) -> Finding:
    return min(findings, key=lambda finding: finding.fit.loss)


def _simplest(case: Case, chain: Chain) -> Case:
    """The case on a subgroup, if one fits as well and the log can show that it is the right one."""
    if chain.steering is None and (finding := on_subgroup(case.finding)):
        smaller = examine(finding, chain, case)
        # A fold that has collapsed finds a clock's recent samples again, which are no revisits.
        smaller = replace(smaller, revisits=min(smaller.revisits, case.revisits))
        if smaller.likely or finding.conflict.keyframes.rank == 1:
            return smaller
    return case


def _translation_if_disguised(case: Case, chain: Chain, rng: np.random.Generator) -> Case:
    """A very slow turn can pass for one more axis of travel, and even fit a little better."""
    finding = case.finding
    if not finding.barely_turns or finding.conflict.keyframes.rank < 2 or case.steering:
        return case
    if np.linalg.norm(finding.fit.matrix[3:]) > _NO_TURN and case.strength >= _BEYOND_DOUBT:
        return case
    plain = examine(without_turning(finding, rng), chain, case)
    return plain if plain.revisits >= CONVINCING else case


def _spatial_if_better(flat: Case, chain: Chain, group: str, rng: np.random.Generator) -> Case:
    findings: list[Finding] = []
    case = flat
    for _ in range(_ATTEMPTS):
        findings.append(in_space(findings[-1] if findings else flat.finding, rng))
        spatial = _best(findings)
        if group == "SE3":
            case = examine(spatial, chain, flat)
        elif lead(spatial.fit, flat.finding.fit) > CLEARLY and spatial.leaves_the_plane:
            case = _simplest(examine(spatial, chain, flat), chain)
            case = _translation_if_disguised(case, chain, rng)
            if case.finding.group == "SO3" and not case.finding.tilts:
                case = flat  # Rolling over a very large sphere is driving on a floor.
        if case.convincing or (case is flat and flat.revisits > CONVINCING):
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
    return case.revisits < _BEYOND_DOUBT or case.margin < 1 or rises(finding, rng)

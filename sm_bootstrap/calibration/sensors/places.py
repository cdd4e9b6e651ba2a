"""The term of channels that declare nothing and follow no pose: all that is left is revisits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sm_bootstrap.calibration.problem import PLANAR, Device, Term
from sm_bootstrap.calibration.search.explore import is_babbling
from sm_bootstrap.calibration.search.groups import search
from sm_bootstrap.calibration.search.rivals import Case
from sm_bootstrap.calibration.sensors.activity import activity_offset, carried
from sm_bootstrap.calibration.sensors.tracks import Unused
from sm_bootstrap.calibration.terms.revisits import Revisits, slip_of
from sm_bootstrap.calibration.thresholds import (
    ALIAS_SHARE,
    CLEAR,
    FEW_KEYFRAMES,
    KEYFRAME_MODEL,
    SEARCH_CAUTION,
    SUPPORT,
)
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.common import Array, Progress
from sm_bootstrap.groups import SUBGROUPS
from sm_bootstrap.mapping.predictive.keyframes import select_keyframes

_FEWEST_SAMPLES = 30
#: A segment with this share of the drive has to bear the gains out by itself.
_LARGE = 0.25
_HALVED = (
    "Half the turn gains explain most of the revisits too, as in a corridor that looks the same "
    "both ways. Record where the surroundings differ from side to side."
)
NO_REVISITS = (
    "The log shows no revisits: the robot never came back to a place that it had seen, or its "
    "sensors do not tell places apart."
)
_RIVALS = (
    "Other turn gains fit the revisits about as well. That happens when the log is short, when the "
    "robot only retraces its path or laps one loop, and when a room looks alike from two sides."
)


def revisit_term(
    timeline: Timeline, names: Sequence[str], hints: Array, group: str, progress: Progress
) -> tuple[Term | Unused, str]:
    """The term, and the group that it finds. ``hints`` are turn rows that other sensors suggest."""
    device = Device(
        ",".join(names) if len(names) <= 6 else "other channels", "channels", tuple(names)
    )
    offset = activity_offset(timeline, names)

    def late(inputs: Array) -> Array:
        totals = timeline.totals(inputs).at(timeline.clock - offset)
        return np.diff(totals, axis=0, prepend=totals[:1]) * (timeline.durations > 0)[:, None]

    guesses = timeline.steerings if timeline.steering else [None]
    drives = [timeline.expanded(timeline.steps, guess) @ timeline.effort.T for guess in guesses]
    chain, lost = timeline.as_chain(late(drives[0]), list(names)), carried(timeline, names, offset)
    starts = np.union1d(chain.starts, np.searchsorted(timeline.clock, lost[:, 1]))
    keyframes = select_keyframes(replace(chain, starts=tuple(starts.tolist())))
    if not keyframes.streams and keyframes.travel[-1] > 100:
        return Unused(device, "no channel of it changes with the place"), group
    if not keyframes.rank or sum(len(s.rows) for s in keyframes.streams) < _FEWEST_SAMPLES:
        return Unused(device, "it has too few samples while the robot moves"), group
    variants = [keyframes, *(keyframes.with_steps(late(drive)) for drive in drives[1:])]
    group = "SE2" if group == "auto" and timeline.steering else group
    case = search(variants, hints @ keyframes.driven, group, progress)

    finding = case.finding
    drive = drives[[each is finding.conflict.keyframes for each in variants].index(True)]
    twists = drive @ (finding.fit.matrix @ keyframes.effort).T
    planar = SUBGROUPS[finding.group][0].space == 2 and len(finding.fit.axes) <= 3
    fit, guess = finding.fit, twists[:, PLANAR] if planar else twists
    term = Revisits(device, guess, offset, keyframes, fit.tuning, fit.axes, slip_of(fit.tuning))
    doubts = _doubts(case, timeline)
    floor = 0.0 if is_babbling(keyframes) else KEYFRAME_MODEL
    leeway = max(case.leeway, 0.5 * (doubts == (_HALVED,))) if doubts else floor
    caution = SEARCH_CAUTION * float(np.sqrt(1 + FEW_KEYFRAMES / keyframes.travel[-1]))
    return replace(term, doubts=doubts, leeway=leeway, caution=caution, lost=lost), finding.group


def _doubts(case: Case, timeline: Timeline) -> tuple[str, ...]:
    if not case.convincing:
        return (NO_REVISITS if case.revisits < CLEAR else _RIVALS,)
    finding, gained = case.finding, case.gains.sum()
    # A world that looks the same after half a turn has more revisits at twice the true gains.
    if (
        finding.group == "SE2"
        and case.halved
        and case.halved.loss - finding.fit.loss < ALIAS_SHARE * gained
    ):
        return (_HALVED,)
    keyframes, chain = finding.quick.keyframes, timeline.chain
    segments = chain.segment_of(keyframes.chain_rows)
    shares = np.bincount(segments, np.diff(keyframes.travel, prepend=0)) / keyframes.travel[-1]
    silent = (shares > _LARGE) & (np.bincount(segments, case.gains) < SUPPORT * shares * gained)
    spans = (timeline.times[chain.segments[k]][[0, -1]] for k in np.flatnonzero(silent))
    return tuple(
        f"The revisits from {start:.0f} to {end:.0f} s do not bear out the gains of the rest, as "
        "another robot's would not: calibrate each log alone."
        for start, end in spans
    )

"""Choosing the motor input among a bag's candidates, by what the sensors saw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sm_bootstrap.chain import Chain, Motors
from sm_bootstrap.common import Array
from sm_bootstrap.logs import names
from sm_bootstrap.logs.bags.candidates import Candidate, Rank
from sm_bootstrap.logs.evidence import WEAK, Evidence, robust_fit
from sm_bootstrap.logs.fields import features, find_drive
from sm_bootstrap.logs.topics.inputs import Inputs, is_field

#: An input gives way only to one that explains twice as much, and at least this share.
_CONVINCING = 0.25
#: Two accounts are of the same wheels if one explains this share of some part of the other.
_SAME_WHEELS = 0.6


@dataclass(frozen=True, eq=False)
class Entry:
    """A candidate with nothing left open, its steps on the rows, and the share that it explains."""

    candidate: Candidate
    motors: Motors
    share: float


def probes(candidates: Sequence[Candidate]) -> list[Inputs]:
    """The accounts to read beside the input, so that ``decide`` can try every reading."""
    accounts = []
    for one in candidates:
        accounts += [
            Inputs(one.specs, kind, label=f"{one.name} {kind}", modules=one.modules)
            for kind in _kinds(one)
        ]
        # As a rate, a level is held from message to message; as a joint, its steps add up to it.
        fields = [one.steering] if one.steering else _steering_joints(one)
        if fields or _is_free(one):
            specs = [f"{topic}:{','.join(fields)}" for topic in one.topics]
            kind = "rate" if one.is_plain or one.kind else None
            accounts.append(Inputs(specs, kind, label=f"{one.name} levels"))
    return accounts


def is_open(candidates: Sequence[Candidate]) -> bool:
    return len(candidates) > 1 or any(c.is_plain or _steering_joints(c) for c in candidates)


def decide(
    chain: Chain, candidates: Sequence[Candidate], contenders: int
) -> tuple[list[Entry], list[str]]:
    """The chosen candidate, if any, then the other accounts; and why any was passed over."""
    evidence, accounts = Evidence(chain), {motors.name: motors for motors in chain.other_motors}
    found = [_entry(one, accounts, evidence) for one in candidates]
    entries, rivals = list(filter(None, found)), list(filter(None, found[:contenders]))
    if not rivals:
        return [], []
    best = max(rivals, key=lambda entry: entry.share)

    def place(entry: Entry) -> float:
        # Wheel numbers say more than the odometry that was computed from them.
        are_wheels = entry.candidate.rank == Rank.WHEEL_NUMBERS and not entry.candidate.steering
        is_sound = entry.share > max(2 * _CONVINCING, best.share - 0.05)
        return Rank.JOINTS + 0.5 if are_wheels and is_sound else entry.candidate.rank

    rivals.sort(key=place)
    notes: list[str] = []
    for entry in rivals:
        entries.remove(entry)
        if not (fault := next(_faults(entry, best, rivals, evidence), None)):
            return [entry, *filter(_is_account, entries)], notes
        notes.append(f"{entry.candidate.name} is not the motor input, because {fault}.")
    return [], notes


def _is_account(entry: Entry) -> bool:
    """Whether its steps alone describe the motion."""
    one = entry.candidate
    is_proven = one.kind is None or entry.share > WEAK
    return is_proven and not (one.steering or one.steering_topic)


def _is_free(one: Candidate) -> bool:
    """Whether neither its type nor the user says which fields drive."""
    return one.is_plain and not any(":" in spec for spec in one.specs)


def _kinds(candidate: Candidate) -> list[str | None]:
    return ["cumulative", "rate"] if candidate.is_plain and not candidate.kind else [candidate.kind]


def _steering_joints(candidate: Candidate) -> list[str]:
    is_given = candidate.steering or candidate.steering_topic
    named = [name for name in candidate.left_out if names.STEERING.search(name)]
    return [] if is_given or candidate.modules else list(candidate.knuckles or named)


def _columns(motors: Motors | None, but: str | None = None) -> dict[str, Array]:
    pairs = zip(motors.input_names, motors.inputs.T, strict=True) if motors else ()
    return {name: steps for name, steps in pairs if not (but and is_field(name, but))}


def _entry(one: Candidate, accounts: dict[str, Motors], evidence: Evidence) -> Entry | None:
    found = {
        kind: accounts[key] for kind in _kinds(one) if (key := f"{one.name} {kind}") in accounts
    }
    if not found:
        return None
    steps = {str(kind): _columns(motors, but=one.steering) for kind, motors in found.items()}
    if not all(steps.values()):
        return None
    if one.is_plain and not _is_named_as_counts(one, found):
        steps = dict(reversed(steps.items()))
    levels = _levels(one, accounts.get(f"{one.name} levels"), evidence)
    is_free = _is_free(one)
    drive = find_drive(evidence, steps, levels, choose_fields=is_free)
    motors = next(motors for kind, motors in found.items() if str(kind) == drive.kind)
    inputs = features(steps[drive.kind], drive.fields, None)
    motors = replace(motors, name=one.name, input_names=drive.fields, inputs=inputs)
    steering = one.steering or drive.steering
    if one.is_plain:
        one = replace(one, kind=drive.kind, is_plain=False)
    if is_free:
        fields = {topic: [f for f in drive.fields if _is_of(f, topic)] for topic in one.topics}
        specs = tuple(f"{topic}:{','.join(own)}" for topic, own in fields.items() if own)
        if steering and not any(own and _is_of(steering, t) for t, own in fields.items()):
            topic = next((topic for topic in fields if _is_of(steering, topic)), None)
            one, steering = replace(one, steering_topic=topic), None if topic else steering
        one = replace(one, specs=specs)
    return Entry(replace(one, steering=steering), motors, drive.share)


def _is_of(field: str, topic: str) -> bool:
    return f"{field}.".startswith(topic.strip("/") + ".")


def _is_named_as_counts(one: Candidate, found: dict[str | None, Motors]) -> bool:
    fields = [name for motors in found.values() for name in motors.input_names]
    return bool(names.COUNTER.search(" ".join([one.name, *fields])))


def _levels(one: Candidate, motors: Motors | None, evidence: Evidence) -> dict[str, Array]:
    """On each row, the level of every field that may steer."""
    columns = {} if one.steering_topic else _columns(motors)
    if one.is_plain or one.kind:
        return {name: x / evidence.durations.clip(1e-9) for name, x in columns.items()}
    return {name: np.nan_to_num(x).cumsum() for name, x in columns.items()}


def _faults(
    entry: Entry, best: Entry, entries: Sequence[Entry], evidence: Evidence
) -> Iterator[str]:
    one = entry.candidate
    is_whole = len(entry.motors.input_names) > 1 or one.steering or one.steering_topic
    if one.rank == Rank.ANY_NUMBERS and not (is_whole and entry.share > _CONVINCING):
        yield "neither its name nor the sensors show that it drives the robot"
    covered, most = (np.isfinite(one.motors.inputs.sum(axis=1)).mean() for one in (entry, best))
    if covered < most / 2:
        yield f"it covers only {covered:.0%} of the log"
    # Odometry that takes its heading from a gyro explains more than the wheels that it rests on,
    # above all while the robot is carried. That is no fault of the wheels.
    if (
        best.share > max(_CONVINCING, 2 * entry.share)
        and evidence.agreement(entry.motors.inputs, best.motors.inputs) < _SAME_WHEELS
    ):
        yield (
            f"it explains {entry.share:.0%} of what the sensors saw, "
            f"and {best.candidate.name} {best.share:.0%}"
        )
    for other in entries:
        if other is not entry and _has_no_direction(entry.motors, other.motors):
            yield f"a wheel counts up even where {other.candidate.name} reverses it"


def _has_no_direction(wheels: Motors, other: Motors) -> bool:
    """Whether some wheel goes one way only, and fits the size of what another account implies."""
    known = np.isfinite(wheels.inputs.sum(axis=1) + other.inputs.sum(axis=1))
    if wheels.input_axes or known.sum() < 20:
        return False
    for steps in wheels.inputs[known].T:
        steps = steps * np.sign(steps.sum())
        if steps.min() >= 0 and steps.any():
            sources = other.inputs[known]
            implied = robust_fit(sources, steps)
            for _ in range(5):
                implied = robust_fit(sources, np.copysign(steps, implied))
            back = implied < -0.2 * steps.mean()
            if back.mean() > 0.02 and np.median(np.abs(steps[back] / implied[back] + 1)) < 0.3:
                return True
    return False

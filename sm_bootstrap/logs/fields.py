"""Which of some plain numbers drive the robot, which one steers, and whether they are counts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.logs import names
from sm_bootstrap.logs.evidence import WEAK, Evidence, is_clearly_more, steered

#: An input must add this much to the share explained.
_GAIN = 0.03
_MOST_DRIVES = 6
#: A battery or a clock may change what the motors do as well, but does not swing to and fro.
_FEWEST_SWINGS = 4


class Drive(NamedTuple):
    kind: str
    fields: tuple[str, ...]
    steering: str | None
    share: float


def find_drive(
    evidence: Evidence,
    steps: Mapping[str, Mapping[str, Array]],
    levels: Mapping[str, Array],
    choose_fields: bool = True,
) -> Drive:
    """``steps`` has each field's increments under each kind, the likeliest kind first.

    ``levels`` are the fields that may steer. Where the sensors cannot tell, the names decide.
    """
    drives = []
    for kind, columns in steps.items():
        live = {name: x for name, x in columns.items() if np.nan_to_num(x).any()}
        every = tuple(live if choose_fields and live else columns)
        drive = _with_steering(evidence, kind, columns, every, levels)
        if choose_fields and len(live) > 1:
            fewer = _with_steering(evidence, kind, columns, _needed(evidence, live), levels)
            is_enough = fewer.share > WEAK and not is_clearly_more(drive.share, fewer.share)
            drive = fewer if is_enough else drive
        drives.append(drive)
    best = drives[0]
    for drive in drives[1:]:
        best = drive if drive.share > WEAK and is_clearly_more(drive.share, best.share) else best
    return best


def features(columns: Mapping[str, Array], fields: Sequence[str], level: Array | None) -> Array:
    steps = np.column_stack([columns[name] for name in fields])
    return steps if level is None else steered(steps, level)


def _with_steering(
    evidence: Evidence,
    kind: str,
    columns: Mapping[str, Array],
    fields: tuple[str, ...],
    levels: Mapping[str, Array],
) -> Drive:
    plain = Drive(kind, fields, None, evidence.explained(features(columns, fields, None)))
    options = [plain]
    for name, level in levels.items():
        rest = tuple(field for field in fields if field != name)
        is_named = bool(names.STEERING.search(name.rpartition(".")[2]))
        if rest and _swings(level) >= (1 if is_named else _FEWEST_SWINGS):
            share = evidence.explained(features(columns, rest, level))
            # A single motor cannot turn a robot to either side, unless "steer" is a turn rate.
            is_needed = is_named and len(rest) == 1 and not is_clearly_more(plain.share, share)
            # At a steady speed a level and a turn rate explain alike, so a hint may tip the scale.
            is_hinted = len(rest) == 1 and (
                names.STEERING.search(name) or _holds_at_rest(level, columns[rest[0]])
            )
            is_better = share > plain.share if is_hinted else is_clearly_more(share, plain.share)
            if is_needed or (share > WEAK and is_better):
                options.append(Drive(kind, rest, name, share))
    return max(options[1:] or options, key=lambda drive: drive.share)


def _holds_at_rest(level: Array, steps: Array) -> bool:
    """A steering angle stays as it was while the motor rests, but another motor's rate does not."""
    resting = level[steps == 0]
    return bool(np.count_nonzero(np.nan_to_num(resting)) > 0.9 * len(resting))


def _swings(level: Array) -> int:
    """How often a level goes from well above its mean to well below, or back."""
    known = level[np.isfinite(level)]
    if not len(known):
        return 0
    offsets = known - known.mean()
    return int(np.count_nonzero(np.diff(np.sign(offsets[np.abs(offsets) > offsets.std() / 10]))))


def _needed(evidence: Evidence, columns: Mapping[str, Array]) -> tuple[str, ...]:
    """The fields that add to what is explained, and the same fields of other wheels."""
    chosen: list[str] = []
    share = -1.0
    while len(chosen) < min(len(columns), _MOST_DRIVES):
        rest = [name for name in columns if name not in chosen]
        shares = [evidence.explained(features(columns, [*chosen, name], None)) for name in rest]
        # A base needs two inputs. Beyond those, a motor's current or duty cycle adds a little
        # too, as any curved function of the speeds would.
        is_spare = len(chosen) >= 2 and not is_clearly_more(max(shares), share)
        if is_spare or max(shares) < share + _GAIN:
            break
        chosen.append(rest[int(np.argmax(shares))])
        share = max(shares)
    return tuple(
        name for name in columns if any(_are_alike(name, other, columns) for other in chosen)
    )


def _are_alike(name: str, other: str, columns: Mapping[str, Array]) -> bool:
    """Named alike, of a like size, and moving at the same times."""
    sizes = np.abs(np.nan_to_num([columns[name], columns[other]]))
    one, two = sizes.mean(axis=1)
    alike = names.family(name) == names.family(other) and one < 2 * two < 4 * one
    return name == other or bool(
        alike and sizes.std(axis=1).all() and np.corrcoef(sizes)[0, 1] > 0.3
    )

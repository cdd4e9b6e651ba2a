"""Learning grounds from labelled logs, and naming them in others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array, Progress, silent
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.options import Selection, listed, select
from sm_bootstrap.terrain.discriminant import Discriminant, learn
from sm_bootstrap.terrain.turning import Turning, declared_yaw_rate, learn_turning
from sm_bootstrap.terrain.windows import Windows, times_of

UNKNOWN = "unknown"
#: Windows that are learned from overlap so many times, or less where that would be too many.
_OVERLAP, _MOST_WINDOWS = 6, 20_000
#: The length of driving on a ground, in windows, that leaves some to learn from and to hold out.
_LEAST_DRIVING = 6
#: Rows that are judged at once, which bounds the memory.
_ROWS = 20_000


class Stretch(NamedTuple):
    """The times of the first and the last window in a row that got one name."""

    start: float
    end: float
    ground: str
    windows: int


@dataclass(frozen=True, eq=False)
class Recogniser:
    """What ``learn_terrain`` gives."""

    grounds: tuple[str, ...]
    windows: Windows
    discriminant: Discriminant
    #: For each ground, the share of its held-out windows that was taken for each.
    confusion: Array
    #: None where no yaw rate was known.
    turning: Turning | None = None

    def recognise(self, log: Chain, rows: Array | None = None) -> list[str | None]:
        """For each row, or each of some rising rows, the ground in the window that ends there.

        That is ``"unknown"`` if it is unlike all that were learned. It is None where no window
        ends: early in the log, after a gap, and while a channel is silent.
        """
        return self.names(self.probabilities(log, rows))

    def probabilities(self, log: Chain, rows: Array | None = None) -> Array:
        """``(rows, grounds)``: zeros for an unknown ground, and NaN where no window ends."""
        self.windows.check(log)
        rows = np.arange(len(log)) if rows is None else np.asarray(rows)
        chances = np.full((len(rows), len(self.grounds)), np.nan)
        for first in range(0, len(rows), _ROWS):
            whole, features = self.windows.features(log, rows[first : first + _ROWS])
            odds, distances = self.discriminant.judge(features)
            known = (distances <= 1) & ~self.discriminant.unheard_of(features)
            chances[first : first + _ROWS][whole] = np.exp(odds) * known[:, None]
        return chances

    def names(self, probabilities: Array) -> list[str | None]:
        totals = probabilities.sum(axis=1)
        names = np.array([*self.grounds, UNKNOWN, None], object)
        choice = np.select([totals > 0, totals == 0], [probabilities.argmax(axis=1), -2], -1)
        return list(names[choice])

    def stretches(self, log: Chain, hop: float = 0.1) -> list[Stretch]:
        """A log in brief, from a window every ``hop`` seconds."""
        self.windows.check(log)
        rows = self.windows.every(log, hop)
        found: list[Stretch] = []
        before = None
        for row, segment, name in zip(
            rows, log.segment_of(rows), self.recognise(log, rows), strict=True
        ):
            time = float(times_of(log)[row])
            if name is not None:
                last = found.pop() if before == (segment, name) else Stretch(time, time, name, 0)
                found.append(last._replace(end=time, windows=last.windows + 1))
            before = segment, name
        return found

    def turn_gains(self, probabilities: Array) -> tuple[Array, Array]:
        """The expected gains and drift. Where the ground is not known, any may be the one.

        The drift includes what doubt about the ground would cost in a window of usual driving.
        """
        if (turning := self.turning) is None:
            raise InputError("these grounds have no turn gains: learn them with a yaw rate")
        known = probabilities.sum(axis=1, keepdims=True) > 0
        chances = np.where(known, probabilities, 1 / len(self.grounds))
        gains = np.where(known, chances @ turning.gains, turning.common)
        apart = np.mean((gains[:, None] - turning.gains) ** 2, axis=2)
        effort = self.windows.seconds * np.linalg.norm(self.windows.scales[: gains.shape[1]])
        return gains, np.sum(chances * (turning.drift + apart * effort), axis=1)


def learn_terrain(
    logs: Mapping[str, Chain | Sequence[Chain]],
    window: float = 1.7,
    *,
    channels: Selection = None,
    yaw_rate: str | None = None,
    progress: Progress = silent,
) -> Recogniser:
    """Learn to tell grounds apart by ``window`` seconds, from some logs on each.

    ``channels`` are those to go by; by default, all that do not sense place. ``yaw_rate`` names a
    channel in radians a second, from which each ground's turn gains are learned. By default it is
    that of a level IMU in a bag.
    """
    grounds = _checked(logs)
    every = [log for own in grounds.values() for log in own]
    windows = Windows.suiting(every, window, channels)
    seen = survey(every, windows, progress)
    numbers = np.repeat(np.arange(len(grounds)), [len(own) for own in grounds.values()])
    turning = None
    if yaw_rate := yaw_rate or declared_yaw_rate(every[0]):
        channel, *others = select(yaw_rate, every[0].channel_names, "channel")
        if others:
            raise InputError(f"the yaw rate must be one channel, not {listed([channel, *others])}")
        turning = learn_turning(list(grounds.values()), windows, channel)
    progress("telling the grounds apart", 0.6)
    return replace(seen.recogniser(tuple(grounds), numbers[seen.logs]), turning=turning)


@dataclass(frozen=True, eq=False)
class Survey:
    """Overlapping windows of some logs, in order of time."""

    windows: Windows
    features: Array
    #: The number of the log that each window is from.
    logs: Array
    #: The number of windows that a sample is in.
    overlap: float

    def recogniser(self, names: tuple[str, ...], grounds: Array) -> Recogniser:
        """Given the number of each window's ground."""
        for name, count in zip(names, np.bincount(grounds, minlength=len(names)), strict=True):
            if count < (_LEAST_DRIVING - 1) * self.overlap:
                needed = _LEAST_DRIVING * self.windows.seconds
                raise InputError(f"there is too little driving on {name}: it takes {needed:.3g} s")
        found = learn(self.features, self.windows.kinds, grounds, self.logs, self.overlap)
        return Recogniser(names, self.windows, *found)


def survey(logs: Sequence[Chain], windows: Windows, progress: Progress) -> Survey:
    seconds = sum(np.ptp(times_of(log)[rows]) for log in logs for rows in log.segments)
    hop = max(windows.seconds / _OVERLAP, float(seconds) / _MOST_WINDOWS)
    parts = []
    for done, log in enumerate(logs):
        progress("describing windows", 0.6 * done / len(logs))
        windows.check(log)
        parts.append(windows.features(log, windows.every(log, hop))[1])
    origins = np.repeat(np.arange(len(logs)), [len(part) for part in parts])
    return Survey(windows, np.vstack(parts), origins, max(windows.seconds / hop, 1))


def as_logs(logs: object, what: str) -> list[Chain]:
    found: list[Any] = list(logs) if isinstance(logs, Sequence) else [logs]
    if not found or not all(isinstance(log, Chain) for log in found):
        raise InputError(f"{what} needs a log or a list of logs, as load_log gives them")
    return found


def _checked(logs: object) -> dict[str, list[Chain]]:
    if not isinstance(logs, Mapping):
        raise InputError("expected the logs of each ground by its name: {'snow': [log, ...], ...}")
    for name in logs:
        if not isinstance(name, str) or not name.strip() or name == UNKNOWN:
            raise InputError(f"a ground cannot be called {name!r}")
    if len(logs) < 2:
        raise InputError(f"it takes two grounds or more to tell them apart, not {listed(logs)}")
    return {name: as_logs(own, name) for name, own in logs.items()}

"""A bag, streamed through the assembler that live topics use.

It is read a second time if the first shows that another input is the right one, or teaches
something about the clocks or publishers that holds from the start.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sm_bootstrap.chain import Chain
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.bags import contest, wording
from sm_bootstrap.logs.bags.candidates import Candidate, Rank
from sm_bootstrap.logs.bags.choice import Choice, choose
from sm_bootstrap.logs.bags.poses import read_frames
from sm_bootstrap.logs.bags.storage import Bag
from sm_bootstrap.logs.csv_scans import with_declared_scan
from sm_bootstrap.logs.options import LogOptions, items, listed
from sm_bootstrap.logs.tidy import with_scan_sensors
from sm_bootstrap.logs.topics.assembler import Assembler
from sm_bootstrap.logs.topics.clocks import BELIEVED
from sm_bootstrap.logs.topics.inputs import Inputs
from sm_bootstrap.logs.topics.lessons import Lessons
from sm_bootstrap.logs.topics.messages import frame_of

#: A longer recording is thinned to this many rows, or bytes of samples.
MOST_ROWS = 100_000
MOST_SAMPLE_BYTES = 160_000_000


@dataclass
class Pass:
    """One reading of the bag. It has no chain if the input and the sensors share no time."""

    candidate: Candidate
    assembler: Assembler
    chain: Chain | None

    @property
    def rows(self) -> int:
        return len(self.chain) if self.chain else 0


class BagReader:
    def __init__(self, bag: Bag, options: LogOptions) -> None:
        if options.time not in (None, "header", "receive"):
            raise InputError(f"for a bag, --time is 'header' or 'receive', not {options.time!r}")
        self.bag, self.options = bag, options
        self._frames = read_frames(bag)
        self.choice = choose(bag, options)
        #: The motor input: the likeliest until ``read`` has weighed the evidence.
        self.input = self.choice.candidates[0] if self.choice.contenders else None

    def read(self) -> Chain:
        bag, choice = self.bag, self.choice
        if self.input is None:
            raise InputError(wording.no_input(bag))
        if not choice.sensors:
            raise InputError(wording.no_sensor(bag, choice))
        is_open = contest.is_open(choice.candidates)
        reading = self._first_pass(is_open)
        chain, self.input, notes = self._checked(reading), reading.candidate, list[str]()
        others: list[contest.Entry] = []
        if is_open:
            entries, notes = contest.decide(chain, choice.candidates, choice.contenders)
            if not entries and self.input.rank == Rank.ANY_NUMBERS:
                self.input = None
                raise InputError(wording.no_input(bag))
            self.input, others = entries[0].candidate if entries else self.input, entries[1:]
            chain = replace(chain, other_motors=tuple(entry.motors for entry in others))
        lessons = reading.assembler.lessons()
        if lessons != Lessons() or self.input != reading.candidate:
            reading = self._pass(self.input, [e.candidate.inputs() for e in others], lessons)
            chain = self._checked(reading)
        chain = self._with_scan_options(chain)
        notes = [
            *wording.choices(bag, choice, self.input, chain),
            *notes,
            *bag.notes,
            *chain.notes,
            *wording.losses(bag, chain, reading.assembler.unplaced),
        ]
        if (stride := _strides(bag, choice)[choice.sensors[0]]) > 1:
            notes.append(
                f"To bound memory, one message in {stride} of {choice.sensors[0]} makes a row;"
                " all motor input was kept."
            )
        return replace(chain, notes=tuple(dict.fromkeys(notes)))

    def _first_pass(self, is_open: bool) -> Pass:
        """With the first candidate that covers most of the samples, so that all can be judged."""
        passes = []
        for candidate in self.choice.candidates[: self.choice.contenders]:
            probes = contest.probes(self.choice.candidates) if is_open else []
            passes.append(self._pass(candidate, probes, Lessons()))
            if passes[-1].rows > passes[-1].assembler.unplaced:
                break
        return max(passes, key=lambda reading: reading.rows)

    def _pass(self, candidate: Candidate, others: Sequence[Inputs], lessons: Lessons) -> Pass:
        bag, sensors = self.bag, self.choice.sensors
        strides = _strides(bag, self.choice)
        interval = bag.duration / max(bag.topics[sensors[0]].count, 1)
        # Skipping would lose part of a gyro's turn, or one of the devices that share a topic.
        skips = {n: k for n, k in strides.items() if not _needs_every(bag, n)}
        assembler = Assembler(
            candidate.inputs(),
            sensors,
            others=others,
            vouched=sensors if self.options.sensors else (),
            frames=self._frames,
            lessons=lessons,
            shortest_step=0.0
            if sensors[0] in skips
            else max(strides[sensors[0]] - 1.5, 0) * interval,
            shortest_reading=_shortest_reading(bag, sensors),
            patience=BELIEVED + 1,
            time=self.options.time,
        )
        clocks = [topic.name for topic in bag.topics.values() if topic.kind == "Clock"]
        topics = [*assembler.waiting_for(), *(t for other in others for t in other.topics), *clocks]
        for name, about in bag.topics.items():
            for info in bag.head(name, 1) if about.kind == "CameraInfo" else ():
                assembler.add(name, info, 0.0)
        bag.undecoded.clear()
        rows = []
        for topic, received, message in bag.messages(topics, _every(skips)):
            rows += assembler.add(topic, message, received)
        rows += assembler.flush()
        is_usable = rows and assembler.inputs.names
        return Pass(candidate, assembler, assembler.chain(rows) if is_usable else None)

    def _checked(self, reading: Pass) -> Chain:
        inputs, topics = reading.assembler.inputs, reading.candidate.topics
        for name in filter(None, [*inputs.named, reading.candidate.steering]):
            if not inputs.has(name):
                raise InputError(
                    f"there is no joint or field {name!r}; there are: {listed(inputs.fields)}"
                )
        if not inputs.names:
            raise InputError(f"{listed(topics)} gives no input; it has: {listed(inputs.fields)}")
        if reading.chain is None:
            advice = " by their stamps; try --time receive" if self.options.time == "header" else ""
            raise InputError(f"{listed(topics)} and {self.choice.sensors[0]} share no time{advice}")
        return reading.chain

    def _with_scan_options(self, chain: Chain) -> Chain:
        """A scan may be declared on any topic's channels; by default, on the widest."""
        options = self.options
        if options.scan_mount:
            scans = tuple(replace(scan, upside_down=options.upside_down) for scan in chain.scans)
            chain = replace(chain, scans=scans)
        if options.scan_angles is None:
            options = replace(options, scan_mount=None)
        if options.scan is None and (options.scan_angles is not None or options.no_return):
            widest = max(chain.sensors, key=lambda sensor: len(sensor.channels), default=None)
            options = replace(options, scan=widest.channels if widest else None)
        elif named := [s for s in chain.sensors if [s.name] == items(options.scan)]:
            options = replace(options, scan=named[0].channels)
        return with_scan_sensors(with_declared_scan(chain, options))


def _strides(bag: Bag, choice: Choice) -> dict[str, int]:
    """Of each sensor, one message in how many is kept. Every motor message is."""
    counts = [bag.topics[name].count for name in choice.sensors]
    most = min(MOST_ROWS, MOST_SAMPLE_BYTES / max(choice.row_size, 1))
    strides = {choice.sensors[0]: math.ceil(counts[0] / most)}
    if strides[choice.sensors[0]] > 1:
        # The others keep several messages to a row, so that one of them is near it in time.
        for name, count in zip(choice.sensors[1:], counts[1:], strict=True):
            strides[name] = int(count / most / 4) or 1
    return strides


def _needs_every(bag: Bag, topic: str) -> bool:
    about = bag.topics[topic]
    frames = {frame_of(message) for message in bag.head(topic, 10)}
    return about.kind in ("Imu", "Range") or bool(about.within) or len(frames) > 1


def _shortest_reading(bag: Bag, sensors: list[str]) -> float:
    is_long = any(bag.topics[name].count > 2 * MOST_ROWS for name in sensors)
    return bag.duration / MOST_ROWS / 2 if is_long else 0.0


def _every(strides: dict[str, int]) -> Callable[[str], bool]:
    seen: Counter[str] = Counter()

    def keep(topic: str) -> bool:
        seen[topic] += 1
        return (seen[topic] - 1) % strides.get(topic, 1) == 0

    return keep

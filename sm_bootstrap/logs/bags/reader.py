"""A bag, streamed through the assembler that live topics use."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from sm_bootstrap.chain import Chain
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.bags.choice import Choice, choose, described
from sm_bootstrap.logs.bags.storage import Bag
from sm_bootstrap.logs.options import LogOptions, flag, listed
from sm_bootstrap.logs.topics.assembler import Assembler

#: A longer recording is thinned to this many rows, or bytes of samples.
MOST_ROWS = 100_000
MOST_SAMPLE_BYTES = 160_000_000
#: A sensor's mount is published at once, so the start of TF is enough.
_TF_MESSAGES = 500


def read_bag(bag: Bag, options: LogOptions) -> Chain:
    _check_options(options)
    choice = choose(bag, options)
    if not choice.inputs or not choice.sensors:
        what, option = (
            ("sensor of the world", "sensors") if choice.inputs else ("motor input", "inputs")
        )
        present = described([topic for topic in bag.topics.values() if topic.count])
        raise InputError(f"found no {what}; name one with --{option} from among: {present}")

    strides = _strides(bag, choice)
    assembler = choice.assembler(
        choice.sensors,
        use_stamps=options.time != "receive",
        vouched=choice.sensors if options.sensors else (),
        patience=3.0,
    )
    for topic in [t.name for t in bag.topics.values() if t.is_tf]:
        for _, received, message in islice(bag.messages([topic]), _TF_MESSAGES):
            assembler.add(topic, message, received)
    rows = []
    topics = [*choice.input_topics, *choice.sensors, *filter(None, [choice.steering_topic])]
    topics += [spec.partition(":")[0] for specs in choice.others for spec in specs]
    bag.undecoded.clear()
    for topic, received, message in bag.messages(topics, _every(strides)):
        rows += assembler.add(topic, message, received)
    rows += assembler.flush()
    _check_result(assembler, choice, len(rows))

    chain = assembler.chain(rows)
    if options.scan_mount:
        scans = tuple(replace(scan, upside_down=options.upside_down) for scan in chain.scans)
        chain = replace(chain, scans=scans)
    notes = [*_choices(bag, choice, chain, strides), *bag.notes, *chain.notes]
    notes += [
        f"{n:,} messages on {topic} could not be decoded." for topic, n in bag.undecoded.items()
    ]
    if len(chain.starts) > 1:
        notes.append(
            f"Gaps, resets or clock jumps split the log into {len(chain.starts)} segments."
        )
    if assembler.unplaced > 0.02 * len(rows) + 2:
        notes.append(f"{assembler.unplaced:,} samples with no known motor input were left out.")
    return replace(chain, notes=tuple(dict.fromkeys(notes)))


def _check_options(options: LogOptions) -> None:
    if options.time not in (None, "header", "receive"):
        raise InputError(f"for a bag, --time is 'header' or 'receive', not {options.time!r}")
    for name in ("scan", "scan_angles", "scan_unit", "no_return"):
        if getattr(options, name) is not None:
            raise InputError(f"{flag(name)} is for CSV files; a LaserScan describes itself")


def _check_result(assembler: Assembler, choice: Choice, rows: int) -> None:
    inputs = assembler.inputs
    for name in filter(None, [*inputs.named, choice.steering]):
        if not inputs.has(name):
            raise InputError(
                f"there is no joint or field {name!r}; there are: {listed(inputs.fields)}"
            )
    if not inputs.names:
        raise InputError(f"{listed(choice.inputs)} gives no input; it has: {listed(inputs.fields)}")
    if not rows:
        raise InputError(f"{listed(choice.input_topics)} and {choice.sensors[0]} share no time")


def _strides(bag: Bag, choice: Choice) -> dict[str, int]:
    """Of each sensor, one message in how many is read. Every motor message is."""
    counts = [bag.topics[name].count for name in choice.sensors]
    most = min(MOST_ROWS, MOST_SAMPLE_BYTES / max(choice.row_size, 1))
    strides = {choice.sensors[0]: math.ceil(counts[0] / most)}
    if strides[choice.sensors[0]] > 1:
        # The others keep several messages to a row, so that one of them is near it in time.
        for name, count in zip(choice.sensors[1:], counts[1:], strict=True):
            strides[name] = int(count / most / 4) or 1
    # Sonars take turns on one topic, so a stride could leave one of them out altogether.
    return {name: 1 if bag.topics[name].kind == "Range" else n for name, n in strides.items()}


def _every(strides: dict[str, int]) -> Callable[[str], bool]:
    seen: Counter[str] = Counter()

    def keep(topic: str) -> bool:
        seen[topic] += 1
        return (seen[topic] - 1) % strides.get(topic, 1) == 0

    return keep


def _choices(bag: Bag, choice: Choice, chain: Chain, strides: dict[str, int]) -> list[str]:
    inputs, sensors = (
        [bag.topics[n] for n in names] for names in (choice.input_topics, choice.sensors)
    )
    source = "commands" if chain.commanded else "feedback"
    notes = [
        f"Motor input: {source} from {described(inputs)}, as {listed(chain.input_names)}.",
        f"Sensors: {described(sensors)}.",
        *choice.notes,
    ]
    for reason in dict.fromkeys(choice.unused.values()):
        names = sorted(name for name, why in choice.unused.items() if why == reason)
        notes.append(f"Not used ({reason}): {listed(names)}.")
    if (stride := strides[choice.sensors[0]]) > 1:
        notes.append(
            f"To bound memory, one message in {stride} of {choice.sensors[0]} was kept;"
            " all motor input was."
        )
    return notes

"""A ROS 1 or ROS 2 bag as topics and a stream of messages, even when parts of it are missing.

rosbags and the codecs beneath it raise all manner of exceptions on damaged bytes, so the calls
that touch a file's contents catch any.
"""

import mmap
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
import zstandard
from mcap.stream_reader import StreamReader
from rosbags import rosbag1, rosbag2

from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.bags import salvage
from sm_bootstrap.logs.bags.message_types import Decoder, decoders, read_definitions
from sm_bootstrap.logs.options import natural_order

#: A message's topic, its receive time in nanoseconds, and its bytes.
Raw = Iterator[tuple[str, int, bytes]]
#: Gives the part of a message that belongs to a topic within its topic, or None.
Extract = Callable[[Any], Any]

_MCAP = b"\x89MCAP0\r"


@dataclass
class Topic:
    name: str
    type: str
    definition: str
    count: int = 0
    #: For a part of another topic, such as one link of TF: that topic, and how to take it out.
    within: tuple[str, Callable[[], Extract]] | None = None

    @property
    def kind(self) -> str:
        """The type without its package."""
        return self.type.rpartition("/")[2]

    @property
    def is_tf(self) -> bool:
        return self.kind.lower() == "tfmessage"


class Bag:
    """An open bag: a folder, or one ``.bag``, ``.db3`` or ``.mcap`` file. Use it in ``with``."""

    def __init__(self, path: str | Path, definitions: Iterable[str] = ()) -> None:
        self._given = read_definitions(definitions)
        self.topics: dict[str, Topic] = {}
        self.notes: list[str] = []
        #: Messages that could not be decoded, by topic.
        self.undecoded: Counter[str] = Counter()
        self._parts: list[Callable[[Collection[str]], Raw]] = []
        self._decoders: dict[str, list[Decoder]] = {}
        self._span: list[int] = []
        self._is_ros1 = False
        with ExitStack() as self._stack:
            self.files = self._open(Path(path))
            self._stack = self._stack.pop_all()

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def duration(self) -> float:
        return 1e-9 * (max(self._span) - min(self._span)) if self._span else 0.0

    def defines(self, topic: str) -> bool:
        """Whether the topic's type is well known, or defined by the bag or the user."""
        about = self.topics[topic]
        if topic not in self._decoders and not about.within:
            self._decoders[topic] = decoders(
                about.type, about.definition, self._is_ros1, self._given
            )
        return bool(about.within or self._decoders[topic])

    def messages(
        self, topics: Collection[str], keep: Callable[[str], bool] = bool
    ) -> Iterator[tuple[str, float, Any]]:
        """Topic, receive time and message, in order. ``keep`` can skip one before it is decoded."""
        wanted: dict[str, list[tuple[str, Extract | None]]] = {}
        for name in dict.fromkeys(topics):
            if name in self.topics and self.defines(name):
                source, make = self.topics[name].within or (name, None)
                wanted.setdefault(source, []).append((name, make() if make else None))
        for part in self._parts:
            for source, time, data in part(wanted):
                if keep(source) and (whole := self._decode(source, data)) is not None:
                    for name, extract in wanted[source]:
                        if (message := extract(whole) if extract else whole) is not None:
                            yield name, time // 10**9 + 1e-9 * (time % 10**9), message

    def head(self, topic: str, count: int) -> list[Any]:
        """A topic's first messages."""
        return [message for _, _, message in islice(self.messages([topic]), count)]

    def _decode(self, topic: str, data: bytes) -> Any:
        is_packed = data[:4] == zstandard.FRAME_HEADER and not self._is_ros1
        # rclpy may leave four bytes of padding, which is one more than rosbags allows.
        for end in (None, -4):
            for decode in self._decoders[topic]:
                try:
                    plain = salvage.unpacked(b"zstd", data) if is_packed else data
                    return decode(plain[:end], self.topics[topic].type)
                except Exception:
                    continue
        self.undecoded[topic] += 1
        return None

    def _open(self, path: Path) -> list[Path]:
        if path.name == "metadata.yaml":
            path = path.parent
        files, listed = [path], None
        if path.is_dir():
            found = (f for f in path.iterdir() if f.suffix in (".db3", ".mcap", ".zstd"))
            files = sorted(filter(Path.is_file, found), key=lambda f: natural_order(f.name))
            # A recorder that died while compressing a file leaves both forms of it.
            files = [f for f in files if f.suffix != ".zstd" or f.with_suffix("") not in files]
            if not files:
                raise InputError("the folder is not a ROS 2 bag: it has no .db3 or .mcap file")
            try:
                about = yaml.safe_load((path / "metadata.yaml").read_bytes())
                listed = int(about["rosbag2_bagfile_information"]["message_count"])
            except Exception:
                self.notes.append("metadata.yaml is missing or damaged; the files were read as is.")
        for part in files:
            self._open_part(self._unpacked(part) if part.suffix == ".zstd" else part)
        count = sum(topic.count for topic in self.topics.values())
        if not count:
            raise InputError("the bag has no whole message in it")
        if self.notes or (listed or 0) > count:
            share = f" of the {listed:,} that it lists" if listed else ""
            self.notes.append(
                f"The bag gave {count:,} messages{share}, over {self.duration:.1f} s."
            )
        return files

    def _unpacked(self, path: Path) -> Path:
        """A temporary copy of a compressed file, up to any damage in it."""
        copy = Path(self._stack.enter_context(TemporaryDirectory())) / path.stem
        with path.open("rb") as packed, copy.open("wb") as plain, suppress(zstandard.ZstdError):
            zstandard.ZstdDecompressor().copy_stream(packed, plain)
        return copy

    def _open_part(self, path: Path) -> None:
        with path.open("rb") as stream:
            magic = stream.read(7)
        self._is_ros1 = magic == b"#ROSBAG"
        try:
            # The absolute path, because SQLite takes it for a URI.
            reader = (rosbag1.Reader if self._is_ros1 else rosbag2.Reader)(path.absolute())
            self._stack.enter_context(reader)
        except Exception as error:
            walk = _WALKS.get(magic)
            if walk:
                return self._salvage(path, walk)
            if not self._parts:
                raise InputError(f"{path.name} is not a bag that can be read ({error})") from error
            return self.notes.append(f"{path.name} cannot be read and was left out.")
        if magic == _MCAP and not getattr(reader.storage, "chunks", None):  # type: ignore[union-attr]
            return self._salvage(path, salvage.mcap_records)
        for one in reader.connections:
            self._topic(one.topic, one.msgtype, one.msgdef.data).count += one.msgcount
        if reader.message_count:
            self._span += reader.start_time, reader.end_time
        journal = path.with_name(path.name + "-wal")
        if journal.is_file() and journal.stat().st_size:
            self.notes.append(
                f"The recorder did not finish; messages in {journal.name} are unread."
            )

        def part(topics: Collection[str]) -> Raw:
            chosen = [one for one in reader.connections if self._is(one.topic, one.msgtype, topics)]
            try:
                for one, time, data in reader.messages(chosen) if chosen else ():
                    yield one.topic, time, data
            except Exception:
                self.notes.append(f"{path.name} is damaged, and was read up to the damage.")

        return self._parts.append(part)

    def _salvage(self, path: Path, walk: Callable[[mmap.mmap], salvage.Records]) -> None:
        with path.open("rb") as stream:
            data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        self._stack.enter_context(closing(data))
        if not _is_sound_mcap(data):
            self.notes.append(f"{path.name} is cut short or damaged; what is whole in it was read.")

        def part(topics: Collection[str] | None) -> Raw:
            names = {}
            with suppress(Exception):
                for record in walk(data):
                    if isinstance(record, salvage.Channel):
                        self._topic(*record[1:])
                        if self._is(record.topic, record.type, topics):
                            names[record.id] = record.topic
                    elif record[0] in names:
                        yield names[record[0]], record[1], record[2]

        for topic, time, _ in part(None):
            self.topics[topic].count += 1
            self._span = [min([time, *self._span]), max([time, *self._span])]
        self._parts.append(part)

    def _topic(self, name: str, type_name: str, definition: str) -> Topic:
        return self.topics.setdefault(name, Topic(name, type_name, definition))

    def _is(self, topic: str, type_name: str, among: Collection[str] | None) -> bool:
        """Where publishers disagree on a topic's type, the first one counts."""
        return (among is None or topic in among) and type_name == self.topics[topic].type


_WALKS: dict[bytes, Callable[[mmap.mmap], salvage.Records]] = {
    b"#ROSBAG": salvage.ros1_records,
    _MCAP: salvage.mcap_records,
    b"SQLite ": salvage.sqlite_records,
}


def _is_sound_mcap(mcap: Any) -> bool:
    """Whether an MCAP file can be read to its end."""
    try:
        deque(StreamReader(mcap).records, maxlen=0)
    except Exception:
        return False
    return True

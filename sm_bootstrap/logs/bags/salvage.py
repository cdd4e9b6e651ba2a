"""What is whole in a bag file that was cut short. rosbags needs the index at the file's end.

Each function walks one format from the front, yielding its topics and its messages. It simply
stops, or raises, where the damage begins.
"""

import bz2
import heapq
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from mmap import mmap
from typing import Any, NamedTuple

import lz4.frame
import zstandard
from mcap import records as mcap
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.stream_reader import StreamReader

Bytes = bytes | mmap


class Channel(NamedTuple):
    id: int
    topic: str
    type: str
    definition: str


#: A channel, or a message as its channel's id, receive time in nanoseconds, and bytes.
Records = Iterator[Channel | tuple[int, int, bytes]]

# Unlike the one-shot functions, these give what they can of a stream that ends early.
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"bz2": bz2.BZ2Decompressor,
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"zstd": lambda: zstandard.ZstdDecompressor().decompressobj(),
}
_LARGEST_CHUNK = 1 << 28
#: Nanoseconds by which a recorder may write messages out of order.
_DISORDER = 10**9


def unpacked(method: bytes, packed: bytes) -> bytes:
    return bytes(_DECOMPRESSORS[method]().decompress(packed))


def _sized(data: Bytes, at: int, count: int) -> list[bytes]:
    """Consecutive fields that each start with a 32-bit length; fewer if the data end first."""
    fields: list[bytes] = []
    while len(fields) < count and at + 4 <= len(data):
        (size,) = struct.unpack_from("<I", data, at)
        at += 4 + size
        fields.append(data[at - size : at])
    return fields


def mcap_records(data: mmap) -> Records:
    """Also for a whole file without an index, whose messages may be a little out of order."""
    schemas = {0: ("", "")}
    waiting: list[tuple[int, int, int, bytes]] = []
    for number, record in enumerate(_mcap_stream(data)):
        if isinstance(record, mcap.Message):
            heapq.heappush(waiting, (record.log_time, number, record.channel_id, record.data))
            while waiting[0][0] < record.log_time - _DISORDER:
                time, _, key, payload = heapq.heappop(waiting)
                yield key, time, payload
        elif isinstance(record, mcap.Schema):
            schemas[record.id] = record.name, record.data.decode(errors="replace")
        elif isinstance(record, mcap.Channel):
            yield Channel(record.id, record.topic, *schemas.get(record.schema_id, schemas[0]))
    yield from ((key, time, payload) for time, _, key, payload in sorted(waiting))


def _mcap_stream(data: mmap) -> Iterator[mcap.McapRecord]:
    stream: Any = _Cursor(data)
    whole = 0
    with suppress(Exception):
        for record in StreamReader(stream).records:
            whole = stream.at
            yield record
    # The library gives up on a chunk that is cut short, which may be all of a small file.
    with suppress(Exception):
        if data[whole] == Opcode.CHUNK:
            stream.at = whole + 9
            chunk = mcap.Chunk.read(ReadDataStream(stream))
            method = chunk.compression.encode()
            inside = BytesIO(unpacked(method, chunk.data) if method else chunk.data)
            yield from StreamReader(inside, skip_magic=True).records


@dataclass
class _Cursor:
    """A place of its own in a mapped file, so that two readers do not disturb each other."""

    data: mmap
    at: int = 0

    def read(self, size: int) -> bytes:
        self.at += size
        return self.data[self.at - size : self.at]


def ros1_records(data: Bytes, at: int = len("#ROSBAG V2.0\n")) -> Records:
    def fields(block: bytes) -> dict[bytes, bytes]:
        return dict(field.partition(b"=")[::2] for field in _sized(block, 0, 64))

    while head := _sized(data, at, 1):
        header, body = fields(head[0]), at + 8 + len(head[0])
        at = body + int.from_bytes(data[body - 4 : body], "little")
        kind, key = header[b"op"][0], int.from_bytes(header.get(b"conn", b""), "little")
        if kind == 5 and header[b"compression"] == b"none":
            at = body
        elif kind == 5:
            # The chunk that was being written still has a length of zero.
            packed = data[body : at if at > body else body + _LARGEST_CHUNK]
            yield from ros1_records(unpacked(header[b"compression"], packed), 0)
        elif at > len(data):
            return
        elif kind == 7:
            about = fields(data[body:at])
            name = about[b"type"].decode().replace("/", "/msg/")
            yield Channel(
                key, header[b"topic"].decode(), name, about[b"message_definition"].decode()
            )
        elif kind == 2:
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            yield key, seconds * 10**9 + nanoseconds, data[body:at]


def sqlite_records(data: Bytes) -> Records:
    """Reads the leaf pages themselves, since the pages that point to them may be past the cut."""
    size = int.from_bytes(data[16:18], "big")
    size = 65536 if size == 1 else size
    topics, definitions, messages = {}, {}, {}
    for page in range(size, len(data) - size + 1, size):
        cells = int.from_bytes(data[page + 3 : page + 5], "big") if data[page] == 13 else 0
        for cell in struct.unpack_from(f">{cells}H", data, page + 8):
            key, row = _sqlite_row(data, page + cell, size)
            shape = [type(value) for value in row[1:4]]
            if shape == [int, int, bytes]:
                messages[key] = row[2], page + cell
            elif shape == [str, str, str] and row[3] == "cdr":
                topics[key] = row[1:3]
            elif shape == [str, str, str]:
                definitions[row[1]] = row[3]
    for key, (topic, kind) in topics.items():
        yield Channel(key, topic, kind, definitions.get(kind, ""))
    for time, at in sorted(messages.values()):
        _, row = _sqlite_row(data, at, size)
        yield row[1], time, row[3]


def _sqlite_row(data: Bytes, at: int, page_size: int) -> tuple[int, list[Any]]:
    """A leaf cell's row id and values, after the SQLite file format; none if it is not whole."""
    size, at = _varint(data, at)
    key, at = _varint(data, at)
    most, least = page_size - 35, (page_size - 12) * 32 // 255 - 23
    local = size if size <= most else least + (size - least) % (page_size - 4)
    local = local if local <= most else least
    payload, link = bytearray(data[at : at + local]), at + local
    while len(payload) < size:
        link = (int.from_bytes(data[link : link + 4], "big") - 1) * page_size
        if not 0 < link <= len(data) - page_size or size > len(data):
            return key, []
        payload += data[link + 4 : link + page_size]

    record, values = bytes(payload), list[Any]()
    end, at = _varint(record, 0)
    start = end
    while at < end:
        code, at = _varint(record, at)
        width = (code - 12) // 2 if code >= 12 else (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)[code]
        raw, start = record[start : start + width], start + width
        if code >= 12:
            values.append(raw.decode() if code % 2 else raw)
        else:
            values.append(code - 8 if code >= 8 else int.from_bytes(raw, "big", signed=True))
    return key, values


def _varint(data: Bytes, at: int) -> tuple[int, int]:
    value = 0
    for k, byte in enumerate(data[at : at + 8]):
        value = value << 7 | byte & 127
        if byte < 128:
            return value, at + k + 1
    return value << 8 | data[at + 8], at + 9

"""A chain as a CSV log that ``load_log`` reads back whole."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.files import replacing
from sm_bootstrap.logs import details
from sm_bootstrap.logs.stored_sensors import stored_columns
from sm_bootstrap.logs.timing import discontinuities

_ROWS_AT_ONCE = 1000


def write_log(chain: Chain, path: str | Path) -> None:
    """Write a chain in place of ``path``, with no column that the chain does not need."""
    cell = details.encode_details(chain)
    looks_broken = chain.times is not None and np.any(discontinuities(chain.times))
    segment = None
    if len(chain.starts) > 1 or looks_broken:
        segment = chain.segment_of(np.arange(len(chain)))
    blocks = columns(chain, segment)
    with replacing(path) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header(blocks, bool(cell)))
        writer.writerows(text_rows(blocks, cell or None))


def columns(chain: Chain, segment: Array | None) -> list[tuple[list[str], Array]]:
    """The file's columns in order, as blocks of names and values."""
    inputs, channels = details.column_stems(chain)
    blocks = [
        (["t"], chain.times),
        ([f"u_{stem}" for stem in inputs], chain.inputs),
        ([f"c_{stem}" for stem in inputs], chain.scheduled),
        ([details.STEERING_COLUMN], chain.steering),
        ([f"s_{stem}" for stem in channels], chain.samples),
        *stored_columns(chain),
        (["blocked"], None if chain.blocked is None else chain.blocked.astype(int)),
        (["segment"], segment),
    ]
    return [
        (names, values.reshape(len(chain), len(names)))
        for names, values in blocks
        if values is not None and names
    ]


def header(blocks: list[tuple[list[str], Array]], with_details: bool) -> list[str]:
    return [name for names, _ in blocks for name in names] + [details.COLUMN] * with_details


def text_rows(blocks: list[tuple[list[str], Array]], cell: str | None) -> Iterator[list[str]]:
    """Rows of text that lose no digit. ``cell`` fills a last column in the first row only."""
    last = [] if cell is None else [cell]
    for first in range(0, len(blocks[0][1]), _ROWS_AT_ONCE):
        parts = [_texts(values[first : first + _ROWS_AT_ONCE]) for _, values in blocks]
        for pieces in zip(*parts, strict=True):
            yield [text for piece in pieces for text in piece] + last
            last = [""] * len(last)


def _texts(values: Array) -> list[list[str]]:
    if values.dtype == object:
        return list(values.tolist())
    # Nine digits give a float32 back exactly.
    spell = "{:.9g}".format if values.dtype == np.float32 else repr
    return [[spell(x) if x == x else "" for x in row] for row in values.tolist()]

"""Which channels came from one device, going by their names and by when they were sampled."""

from collections.abc import Iterable, Sequence

import numpy as np

from sm_bootstrap.chain import Chain


def topic_of(channel: str) -> str:
    """The channels of a message are named ``topic.field``. Any other is a topic of its own."""
    return channel.partition(".")[0]


def source_names(channels: Iterable[str]) -> str:
    names = list(dict.fromkeys(map(topic_of, channels)))
    return ", ".join(names[:12]) + ", ..." * (len(names) > 12)


def by_source(chain: Chain, channels: Sequence[str]) -> list[list[str]]:
    """The channels of each topic or scan, and the other columns by the rows that they fill."""
    scans = {name: scan.name for scan in chain.scans for name in scan.channels}
    sources: dict[str | bytes, list[str]] = {}
    for name, column in zip(channels, chain.columns(channels), strict=True):
        key: str | bytes = scans.get(name) or topic_of(name)
        if key == name:
            key = np.packbits(np.isnan(chain.samples[:, column])).tobytes()
        sources.setdefault(key, []).append(name)
    return list(sources.values())

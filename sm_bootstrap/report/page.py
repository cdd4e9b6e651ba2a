"""One self-contained HTML page, made of sections. All text is escaped here and nowhere else."""

import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from pathlib import Path

from matplotlib.figure import Figure

from sm_bootstrap import __version__
from sm_bootstrap.files import replacing
from sm_bootstrap.report.style import png


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Picture:
    figure: Figure
    caption: str


#: A plain string is a paragraph.
Block = str | Bullets | Table | Picture


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    #: ``"good"``, ``"warning"`` or ``"bad"`` colours the section's edge.
    tone: str = "plain"


def write_page(path: str | Path, title: str, sections: Iterable[Section]) -> None:
    """Write a page that needs no other file, no network and no scripts."""
    style = (files("sm_bootstrap.report") / "page.css").read_text(encoding="utf-8")
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"{_tag('title', title)}\n<style>\n{style}</style>\n</head>\n<body>\n<main>",
        _tag("h1", title),
        *map(_section, sections),
        _tag("footer", f"Made by sm_bootstrap {__version__}"),
        "</main>\n</body>\n</html>\n",
    ]
    with replacing(path, "wb") as stream:
        # A file name need not be valid UTF-8.
        stream.write("\n".join(lines).encode(errors="backslashreplace"))


def _section(section: Section) -> str:
    parts = "\n".join([_tag("h2", section.title), *map(_block, section.blocks)])
    return f'<section class="{escape(section.tone)}">\n{parts}\n</section>'


def _block(block: Block) -> str:
    if isinstance(block, Bullets):
        return f"<ul>{_tags('li', block.items)}</ul>" if block.items else ""
    if isinstance(block, Table):
        rows = "\n".join(f"<tr>{_tags('td', row)}</tr>" for row in block.rows)
        return f"<table>\n<tr>{_tags('th', block.header)}</tr>\n{rows}\n</table>"
    if isinstance(block, Picture):
        source = "data:image/png;base64," + b64encode(png(block.figure)).decode()
        image = f'<img alt="{escape(block.caption)}" src="{source}">'
        return f"<figure>{image}{_tag('figcaption', block.caption)}</figure>"
    return _tag("p", block)


def _tag(name: str, text: object) -> str:
    content = escape(str(text))
    if name in ("p", "li"):
        # Sentences put the names of inputs in backticks.
        content = re.sub("`([^`]+)`", r"<code>\1</code>", content)
    return f"<{name}>{content}</{name}>"


def _tags(name: str, texts: Iterable[object]) -> str:
    return "".join(_tag(name, text) for text in texts)

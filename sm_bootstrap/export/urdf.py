"""A copy of a URDF in which only the origins of the corrected joints differ."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.parsers import expat

from sm_bootstrap.errors import InputError
from sm_bootstrap.export.document import Document
from sm_bootstrap.export.mounts import Correction, numbers
from sm_bootstrap.export.parameter_file import Edit, edited, read_text
from sm_bootstrap.logs.topics.frames import Frames

_START_TAG = re.compile(r"""<(?:[^>"']|"[^"]*"|'[^']*')*?(/?)>""")


def read_urdf(path: Path) -> str:
    text = read_text(path)
    try:
        if re.search(r"<xacro:|\$\{", re.sub(r"(?s)<!--.*?-->", "", text)):
            raise InputError("it is a xacro file; give the URDF that xacro makes of it")
        described_frames(text)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    return text


def described_frames(urdf: str) -> Frames:
    frames = Frames()
    frames.add_description(urdf)
    return frames


def urdf_file(urdf: str, found: list[Correction], remarks: list[str]) -> Document:
    joints = dict(_joints(urdf))
    if not any(each.child in joints for each in found):
        raise InputError(f"the URDF has no joint for {' or '.join(c.child for c in found)}")
    edits: list[Edit] = []
    for each in found:
        if each.child not in joints or not each.declared or each.declared == each.corrected:
            continue
        old, new = (
            f'xyz="{numbers(mount[:3])}" rpy="{numbers(mount[3:])}"'
            for mount in (each.declared, each.corrected)
        )
        note, tags = f"<!-- declared: {old} -->", joints[each.child]
        tag = _START_TAG.match(urdf, tags.get("origin", tags["child"]))
        assert tag is not None
        if "origin" in tags:
            edits.append((*tag.span(), f"<origin {new}{tag[1]}> {note}"))
        else:
            edits.append((tag.start(), tag.start(), f"<origin {new}/> {note} "))
    return Document(edited(urdf, edits), tuple(remarks))


def _joints(urdf: str) -> Iterator[tuple[str, dict[str, int]]]:
    """Each joint's child link, and where in the text each of its elements starts."""
    parser, content = expat.ParserCreate("utf-8"), urdf.encode()
    path: list[str] = []
    joints: list[tuple[dict[str, int], dict[str, str]]] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        path.append(name)
        if path[1:] == ["joint"]:
            joints.append(({}, {}))
        elif path[1:-1] == ["joint"]:
            joints[-1][0][name] = len(content[: parser.CurrentByteIndex].decode())
            joints[-1][1][name] = attributes.get("link", "")

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: path.pop()
    parser.Parse(content, True)
    return ((links["child"], tags) for tags, links in joints if "child" in tags)

"""How to decode a topic: by the bag's own definition, the user's, or a well-known one."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)

from sm_bootstrap.errors import InputError

Decoder = Callable[[bytes, str], Any]

_IDL = "=" * 80 + "\nIDL: "
#: The fields of types that are common on mobile bases, but no part of ROS itself.
_COMMON = {
    "ackermann_msgs/msg/AckermannDrive": (
        "float32 steering_angle\nfloat32 steering_angle_velocity\n"
        "float32 speed\nfloat32 acceleration\nfloat32 jerk"
    ),
    "ackermann_msgs/msg/AckermannDriveStamped": "std_msgs/Header header\nAckermannDrive drive",
}


def read_definitions(paths: Iterable[str]) -> dict[str, str]:
    """The text of ``.msg`` files, and of those under folders, by the name of the type."""
    definitions = {}
    for path in map(Path, paths):
        files = sorted(path.rglob("*.msg")) if path.is_dir() else [path]
        if not files or not files[0].is_file():
            raise InputError(f"--msg: there is no .msg file at {path}")
        for file in files:
            definitions[file.stem] = text = file.read_text("utf-8-sig", "replace")
            try:
                get_types_from_msg(text, f"user/msg/{file.stem}")
            except TypesysError as error:
                raise InputError(f"--msg: {file} is not a message definition") from error
    return definitions


def decoders(kind: str, definition: str, is_ros1: bool, given: dict[str, str]) -> list[Decoder]:
    """One for each release in which the type may differ; none if it is not defined."""
    stores = []
    with suppress(Exception):
        store = get_typestore(Stores.EMPTY)
        if definition.startswith(_IDL):
            for text in definition.split(_IDL)[1:]:
                store.register(get_types_from_idl(text.partition("\n")[2]))
        elif definition.strip():
            store.register(get_types_from_msg(definition, kind))
        store.get_msgdef(kind)  # fails if a type within it is undefined
        stores = [store]
    if not stores:
        releases = [Stores.ROS1_NOETIC] if is_ros1 else [Stores.LATEST, Stores.ROS2_HUMBLE]
        stores = [store for store in map(_standard, releases) if kind in store.types]
        if not stores and (kind in _COMMON or kind.rpartition("/")[2] in given):
            stores = [get_typestore(releases[0])]
            _register(stores[0], kind, given)
    return [store.deserialize_ros1 if is_ros1 else store.deserialize_cdr for store in stores]


def _register(store: Any, kind: str, given: dict[str, str]) -> None:
    """Define a type and the types within it."""
    name = kind.rpartition("/")[2]
    if (text := given.get(name, _COMMON.get(kind))) is None:
        raise InputError(f"--msg: {name}.msg is needed too")
    types = get_types_from_msg(text, kind)
    store.register(types)
    for _, (_, inner) in types[kind][1]:
        part: Any = inner
        while isinstance(part, tuple) and isinstance(part[0], tuple):  # an array's element
            part = part[0][1]
        if isinstance(part, str) and "/" in part and part not in store.types:
            _register(store, part, given)


_standard = cache(get_typestore)

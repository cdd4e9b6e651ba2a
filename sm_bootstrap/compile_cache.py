"""Compiled code on disk that is never stale, and whose loss costs only time.

Numba's own cache watches the file that a function is in. But the machine code also holds every
function and constant that it uses, from whichever file, so here the key covers those instead.
"""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from sm_bootstrap.errors import InputError
from sm_bootstrap.files import replacing


def keep_on_disk(dispatcher: Any) -> None:
    """Cache a jitted function. Where no folder is writable, each process compiles it anew."""
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(dispatcher)


class _Cache(FunctionCache):
    """Numba picks the folder and serialises the code. The key and the files are ours."""

    def __init__(self, dispatcher: Any) -> None:
        super().__init__(dispatcher.py_func)
        self._dispatcher, self._cache_file = dispatcher, _Files()

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Path, bytes]:
        function = self._dispatcher.py_func
        variant = [sys.implementation.cache_tag, codegen.magic_tuple(), signature]
        name = f"{function.__module__}.{function.__name__}.{_digest(variant).hex()[:16]}.nbc"
        package = function.__module__.partition(".")[0]
        sources = _ingredients((self._dispatcher, *signature), package, set())
        return Path(self.cache_path, name), _digest([numba.__version__, np.__version__, *sources])


class _Files:
    """One file for each signature, led by a checksum of its key and its content together."""

    def load(self, key: tuple[Path, bytes]) -> Any:
        path, sources = key
        with suppress(OSError):
            checksum, _, content = path.read_bytes().partition(b"\n")
            if checksum == _checksum(sources + content):
                return pickle.loads(content)
        return None

    def save(self, key: tuple[Path, bytes], code: Any) -> None:
        (path, sources), content = key, dumps(code)
        with suppress(InputError), replacing(path, "wb") as stream:
            stream.write(_checksum(sources + content) + b"\n" + content)


def _checksum(content: bytes) -> bytes:
    return sha256(content).hexdigest().encode()


def _digest(values: list[Any]) -> bytes:
    return sha256(repr(values).encode()).digest()


def _ingredients(value: Any, package: str, seen: set[Callable[..., Any]]) -> Iterator[Any]:
    """All that the compiler reads of a value, in terms that are the same in every process."""
    parts: Any = ()
    if hasattr(value, "py_func"):
        parts = sorted(value.targetoptions.items()), value.py_func
    elif isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__
        if value not in seen and value.__module__.partition(".")[0] == package:
            seen.add(value)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            parts = value.__code__, value.__defaults__, cells, _globals_used(value, package)
    elif isinstance(value, CodeType):
        parts = value.co_code, value.co_names, value.co_varnames, value.co_consts
    elif isinstance(value, np.ndarray):
        parts = value.dtype.str, value.shape, value.tobytes()
    elif isinstance(value, numba.types.BaseTuple):
        parts = getattr(value, "fields", ()), list(cast(Any, value))
    elif isinstance(value, tuple | list | set | frozenset):
        yield len(value), getattr(value, "_fields", ())
        parts = value if isinstance(value, tuple | list) else sorted(value, key=repr)
    elif isinstance(value, ModuleType) or callable(value):
        yield getattr(value, "__name__", ""), getattr(value, "_fields", ())
    else:
        yield value
    for part in parts:
        yield from _ingredients(part, package, seen)


def _globals_used(function: FunctionType, package: str) -> list[Any]:
    """What its names stand for, in its own module and in those of the package that it names."""
    names, spaces, used = list(_names(function.__code__)), [function.__globals__], []
    for space in spaces:
        for value in (space[name] for name in names if name in space):
            used.append(value)
            ours = isinstance(value, ModuleType) and value.__name__.partition(".")[0] == package
            if ours and all(vars(value) is not known for known in spaces):
                spaces.append(vars(value))
    return used


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)

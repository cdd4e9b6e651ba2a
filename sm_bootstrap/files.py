"""Writing a file so that a failure leaves the earlier one whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

from sm_bootstrap.errors import InputError


@contextmanager
def replacing(path: str | Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file (``"w"`` or ``"wb"``) that takes the place of ``path`` once it is complete.

    It inherits the mode of the file that it replaces, and its owner as far as that is allowed.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    draft = target.with_name(f".{uuid4().hex}.part")
    encoding, newline = (None, None) if "b" in mode else ("utf-8", "")
    try:
        stream = draft.open(mode, encoding=encoding, newline=newline)
        try:
            with stream:
                if target.exists():
                    # Some file systems have neither owners nor modes.
                    with suppress(PermissionError):
                        shutil.copymode(target, draft)
                        os.chown(draft, target.stat().st_uid, target.stat().st_gid)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error

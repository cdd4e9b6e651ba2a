"""An e-stop that outlasts the process, the run and the computer's uptime."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


class Latch:
    """Pressed while any of ``files`` exists. The first that can be written gets the time."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._files = files
        self._since = max(filter(None, map(_read, files)), default=None)

    @property
    def pressed(self) -> bool:
        return self._since is not None

    def hear(self, pressed: bool, sent: float, may_be_old: bool) -> None:
        """A latched publisher repeats its last word to each new gate, however old that is."""
        if pressed and not self.pressed:
            self._since = sent
        elif not pressed and not (may_be_old and sent < (self._since or 0)):
            self._since = None

    def store(self) -> bool:
        """Bring the files up to date, and say whether a restart would now find the same state."""
        for file in self._files:
            with suppress(OSError):
                if self._since is None:
                    file.unlink(missing_ok=True)
                elif not any(map(_read, self._files)):
                    file.parent.mkdir(parents=True, exist_ok=True)
                    # Written in place, since even an empty file must count.
                    with file.open("w") as stream:
                        print(repr(self._since), file=stream, flush=True)
                        os.fsync(stream.fileno())
        return any(map(_read, self._files)) == self.pressed


def _read(file: Path) -> float | None:
    """The time of the press. A file that cannot be understood counts as one of unknown age."""
    with suppress(OSError):
        text = file.read_bytes()
        with suppress(ValueError):
            return float(text) or math.inf
        return math.inf
    return None

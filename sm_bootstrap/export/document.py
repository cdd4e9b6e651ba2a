"""What every export gives: the text of a file, and what its user has to know."""

from dataclasses import dataclass
from pathlib import Path

from sm_bootstrap import __version__
from sm_bootstrap.files import replacing


@dataclass(frozen=True)
class Document:
    text: str
    remarks: tuple[str, ...] = ()

    def save(self, path: str | Path) -> None:
        with replacing(path) as stream:
            stream.write(self.text)


def comment(*lines: str) -> str:
    """YAML comments, which no name in them can break out of."""
    return "".join(f"# {''.join(c if c.isprintable() else ' ' for c in line)}\n" for line in lines)


def heading(*lines: str) -> str:
    """The first lines of a YAML file of our own, by which a later run knows it."""
    return comment(
        f"Written by sm_bootstrap {__version__}. Units are metres, radians and seconds.", *lines
    )

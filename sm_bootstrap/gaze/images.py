"""The images that were looked at, from a folder."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError

#: The most pixels per degree that features are computed at, and the degrees that a side may span.
_FINEST, _NARROWEST, _WIDEST = 8.0, 4.0, 360.0


@dataclass(frozen=True, eq=False)
class Stimulus:
    #: ``(rows, columns, 3)``, from 0 to 1.
    pixels: Array
    pixels_per_degree: float
    #: Where the centre of the top left pixel lies, in degrees along each axis.
    first: float = 0.0

    def cells(self, places: Array) -> tuple[Array, Array]:
        """Which places are on the image, and the flat index of the pixel at each of those."""
        rows, columns = (
            np.round((v - self.first) * self.pixels_per_degree) for v in (places.imag, places.real)
        )
        height, width = self.pixels.shape[:2]
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return inside, (rows * width + columns)[inside].astype(int)


def find_images(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """Each name is that of a file in the folder, with or without its suffix."""
    try:
        files = [f for f in folder.iterdir() if f.suffix.lower() in Image.registered_extensions()]
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    found = {}
    for name in names:
        matches = [file for file in files if name in (file.name, file.stem)]
        if len(matches) != 1:
            raise InputError(f"{folder} holds {len(matches) or 'no'} images called {name!r}")
        found[name] = matches[0]
    return found


def load_stimulus(path: Path, pixels_per_degree: float) -> Stimulus:
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
            assert image is not None
            if image.mode.startswith("I"):
                image = Image.fromarray((np.asarray(image) // 257).astype(np.uint8))
            image = image.convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {path}: {error}") from error
    spans = np.divide(image.size, pixels_per_degree)
    if spans.min() < _NARROWEST or spans.max() > _WIDEST or min(image.size) < 8:
        raise InputError(
            f"{path} would span {spans[0]:.3g} by {spans[1]:.3g} degrees, and a side may span "
            f"from {_NARROWEST:g} to {_WIDEST:g}; check the pixels per degree"
        )
    factor = int(np.ceil(pixels_per_degree / _FINEST))
    pixels = np.asarray(image.reduce(factor)) / 255
    return Stimulus(pixels, pixels_per_degree / factor, (factor - 1) / 2 / pixels_per_degree)

"""The published feature maps of an image, which may draw the eyes.

The paper also lists differences of these. They add nothing to a linear model, and are left out.
"""

from collections.abc import Iterator

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter, zoom

from sm_bootstrap.common import Array

#: Degrees: the widths of blur and contrast, of texture, and of the structure tensors.
LOCAL, _TEXTURE, _TENSORS = 1.1, 5.5, (0.12, 0.52, 1.0)
_SCALES = 3
#: The wavelengths in degrees, and the number of directions, of the log-Gabor filters.
_WAVELENGTHS, _DIRECTIONS = (0.4, 0.84, 1.76, 3.7), 6


def feature_maps(image: Array, pixels_per_degree: float) -> dict[str, Array]:
    """By name, each with a mean of 0 and a spread of 1, from RGB values between 0 and 1."""
    image = image.astype(np.float32)
    red, green, blue = np.moveaxis(image, 2, 0)
    luminance = 0.299 * red + 0.587 * green + 0.114 * blue
    channels = {
        "luminance": luminance,
        "saturation": np.ptp(image, axis=2) / image.max(axis=2).clip(0.01),
        "red_green": red - green,
        "blue_yellow": blue - (red + green) / 2,
    }
    maps = {
        f"{channel}_{name}": found
        for channel, values in channels.items()
        for name, found in _pyramid(values, pixels_per_degree)
    }
    for width in _TENSORS:
        for k, found in enumerate(_dimensionality(luminance, width * pixels_per_degree)):
            maps[f"dimension_{k}_{width:g}"] = found
    maps["phase_congruency"], maps["phase_symmetry"] = _phases(luminance, pixels_per_degree)
    return {name: standardised(found) for name, found in maps.items()}


def standardised(values: Array) -> Array:
    """A map that is flat but for rounding stays flat."""
    return (values - values.mean()) / max(float(values.std()), 1e-4)


def contrast(values: Array, width: float) -> Array:
    """The standard deviation under a Gaussian of so many pixels."""
    values = values - values.mean()
    return np.sqrt(
        (gaussian_filter(values**2, width) - gaussian_filter(values, width) ** 2).clip(0)
    )


def _pyramid(values: Array, pixels_per_degree: float) -> Iterator[tuple[str, Array]]:
    """The same filters at each scale, so that each scale sees twice as far as the last."""
    shape = values.shape
    for scale in range(1, _SCALES + 1):
        local = contrast(values, LOCAL * pixels_per_degree)
        found = {
            "blur": gaussian_filter(values, LOCAL * pixels_per_degree),
            "contrast": local,
            "texture": contrast(local, _TEXTURE * pixels_per_degree),
        }
        for name, small in found.items():
            factors = np.divide(shape, small.shape)
            yield f"{name}_{scale}", zoom(small, factors, order=1, mode="nearest", grid_mode=True)
        values = gaussian_filter(values, 1)[::2, ::2]


def _dimensionality(values: Array, width: float) -> tuple[Array, Array, Array]:
    """How flat, how like an edge and how like a corner each place is. The three sum to one."""
    down, across = np.gradient(values)
    energy = gaussian_filter(down**2 + across**2, width)
    oriented = np.abs(gaussian_filter((across + 1j * down) ** 2, width)) / (energy + 1e-12)
    structured = energy / (energy + energy.mean() + 1e-12)
    return 1 - structured, structured * oriented, structured * (1 - oriented)


def _phases(values: Array, pixels_per_degree: float) -> tuple[Array, Array]:
    """Kovesi's phase congruency and phase symmetry."""
    # Mirrored edges keep the two sides of the image from meeting in a step.
    margin = round(2 * pixels_per_degree)
    spectrum = fft.fft2(np.pad(values, margin, "symmetric"))
    rows, columns = (fft.fftfreq(size).astype(np.float32) for size in spectrum.shape)
    frequency = columns + 1j * rows[:, None]
    ratios = (
        np.abs(frequency).clip(1e-9)
        * pixels_per_degree
        * np.array(_WAVELENGTHS, "f4")[:, None, None]
    )
    bands = spectrum * np.exp(-(np.log(ratios) ** 2) / 0.7)
    congruent, symmetric, total = np.zeros((3, *spectrum.shape))
    for turn in np.exp(1j * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS).tolist():
        responses = fft.ifft2(bands * np.exp(-(np.angle(frequency / turn) ** 2) / 0.38))
        # The finest filter's median response stands for the noise.
        noise = 2 * np.median(np.abs(responses[0]))
        congruent += (np.abs(responses.sum(axis=0)) - noise).clip(0)
        symmetric += ((np.abs(responses.real) - np.abs(responses.imag)).sum(axis=0) - noise).clip(0)
        total += np.abs(responses).sum(axis=0)
    inside = tuple(slice(margin, margin + size) for size in values.shape)
    return (congruent / (total + 1e-4))[inside], (symmetric / (total + 1e-4))[inside]

"""The pixels of an ``Image`` or a ``CompressedImage``."""

import re
import struct
from typing import Any

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError

#: In these encodings a pixel is a depth, and none if it is zero or not finite (REP 118).
_DEPTHS = ("16UC1", "32FC1", "64FC1")
_PIXEL_TYPES = {"32F": "f4", "64F": "f8", "16S": "i2", "16": "u2", "8": "u1"}
#: Where the brightness stands in a pixel of two bytes.
_LUMA = {"yuv422": 1, "uyvy": 1, "yuv422_yuy2": 0, "yuyv": 0}
#: What compressed_depth_image_transport puts before its PNG: a format, and two coefficients.
_DEPTH_HEADER = struct.Struct("<iff")
_PNG = b"\x89PNG"


def opencv() -> Any:
    try:
        import cv2
    except ImportError as error:
        raise InputError("it needs OpenCV: pip install opencv-python-headless") from error
    return cv2


def is_depth(message: Any) -> bool:
    if hasattr(message, "encoding"):
        return message.encoding in _DEPTHS
    return bool(re.search("|".join([*_DEPTHS, "compressedDepth"]), message.format))


def pixels_of(message: Any) -> Array:
    """``(height, width, colours)``, in the message's own numbers. Empty if it is damaged."""
    if not hasattr(message, "encoding"):
        return _decompressed(message)[..., None]
    encoding, height, width = message.encoding, message.height, message.width
    if encoding in _LUMA or encoding.startswith("nv"):
        strides = message.step, 2 if encoding in _LUMA else 1, 1
        return np.ndarray((height, width, 1), "u1", message.data, _LUMA.get(encoding, 0), strides)
    code = next((code for mark, code in _PIXEL_TYPES.items() if mark in encoding), None)
    if code is None or encoding.startswith("yuv") or not height * width:
        raise InputError(f"an image in the encoding {encoding!r} cannot be read")
    colours = 4 if encoding[3:4] == "a" else 3 if encoding[:3] in ("rgb", "bgr") else 1
    colours = int(encoding[-1]) if encoding[-2:-1] == "C" else colours
    pixel = np.dtype((">" if message.is_bigendian else "<") + code)
    strides = (message.step, colours * pixel.itemsize, pixel.itemsize)
    return np.ndarray((height, width, colours), pixel, message.data, strides=strides)


def depths_of(message: Any) -> Array:
    """In metres. Integers count millimetres."""
    pixels = pixels_of(message)[..., 0]
    return pixels if pixels.dtype.kind == "f" else pixels * np.float32(0.001)


def _decompressed(message: Any) -> Array:
    cv2, data = opencv(), np.frombuffer(message.data, np.uint8)
    if re.search("rvl|h26|hevc|av1|vp[89]", message.format.lower()):
        raise InputError(f"an image in the format {message.format!r} cannot be read")
    start = _DEPTH_HEADER.size if bytes(data[_DEPTH_HEADER.size :][:4]) == _PNG else 0
    image = cv2.imdecode(data[start:], cv2.IMREAD_ANYDEPTH) if len(data) else None
    if image is None:
        return np.empty((0, 0), np.uint8)
    if start and message.format.startswith("32FC1"):  # Inverse depths, as integers.
        _, numerator, offset = _DEPTH_HEADER.unpack(bytes(data[:start]))
        return (numerator / np.where(image > 0, image - offset, np.inf)).astype(np.float32)
    return image

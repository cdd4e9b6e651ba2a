"""From pixels to directions, by what a ``CameraInfo`` says."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.views.images import opencv

_FISHEYES = ("equidistant", "fisheye")


@dataclass(frozen=True, eq=False)
class Lens:
    #: The camera matrix and the distortion, for an image of ``size``: width, height.
    matrix: Array
    distortion: Array
    size: tuple[int, int]
    is_fisheye: bool = False

    @classmethod
    def of(cls, info: Any, rectified: bool) -> "Lens | None":
        """None for a camera that was never calibrated. ROS 1 names the fields in capitals."""
        raw, distortion, projection = (
            np.array(getattr(info, name if hasattr(info, name) else name.upper()), float)
            for name in "kdp"
        )
        matrix = projection.reshape(3, 4)[:, :3] if rectified and projection[0] else raw
        matrix, roi = matrix.reshape(3, 3).copy(), info.roi
        if not (np.isfinite([*matrix.flat, *distortion]).all() and matrix.diagonal()[:2].min() > 0):
            return None
        matrix[:2, 2] -= roi.x_offset, roi.y_offset
        size = roi.width or info.width, roi.height or info.height
        if rectified:
            return cls(matrix, np.zeros(0), size)
        is_fisheye = info.distortion_model in _FISHEYES
        if distortion.any() and len(distortion) not in (
            (4, 5) if is_fisheye else (4, 5, 8, 12, 14)
        ):
            raise InputError(f"its lens model {info.distortion_model!r} is not known")
        return cls(matrix, distortion, size, is_fisheye)

    def rays(self, pixels: Array, shape: tuple[int, ...]) -> Array:
        """``x / z`` and ``y / z`` of some pixels of an image, which may have been scaled down."""
        scales = np.divide(self.size, shape[1::-1]) if all(self.size) else np.ones(2)
        if abs(scales[0] / scales[1] - 1) > 0.01:
            raise InputError(
                "its CameraInfo is for {} by {} pixels, ".format(*self.size)
                + "and its images have {1} by {0}".format(*shape)
            )
        pixels = (pixels + 0.5) * scales - 0.5
        if self.is_fisheye:
            bends = np.r_[self.distortion, np.zeros(4)][:4]
            return opencv().fisheye.undistortPoints(pixels[:, None], self.matrix, bends)[:, 0]
        rays = (pixels - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        if not self.distortion.any():
            return rays
        # OpenCV's own inverse stops after five rounds, which is pixels short in a wide lens.
        ideal, still = np.column_stack([rays, np.ones(len(rays))]), np.zeros(3)
        for _ in range(8):
            seen, slopes = opencv().projectPoints(ideal, still, still, np.eye(3), self.distortion)
            slopes = slopes[:, 3:5].reshape(-1, 2, 2) + 1e-9 * np.eye(2)
            ideal[:, :2] += np.linalg.solve(slopes, (rays - seen[:, 0])[..., None])[..., 0]
            if np.abs(rays - seen[:, 0]).max() < 1e-4:
                break
        return ideal[:, :2]

"""How a camera turned between two views, and which way it went, from the corners that they share.

Directions ``a`` and ``b`` of one corner, the turn ``R`` and the unit shift ``t`` are coplanar:
``t . (a x R b) = 0``. Its miss is scaled to an angle as by Sampson. All is in a level frame, in
which the robot's rocking is small, and all pairs of views are solved at once.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from sm_bootstrap.common import Array

#: In radians: the spreads of a link's roll and pitch, and of its climb.
_ROCKING, _CLIMB = 0.02, 0.05
_PRIOR = np.array([_ROCKING**-2, _ROCKING**-2, 0, 0, _CLIMB**-2])
#: The least noise of a corner, and the noise that is assumed at first.
_SHARPEST, _BLUR = 1e-4, 4e-3
#: Losses that differ by less than this are equally good.
_AS_WELL = 10.0
_FEWEST = 12
_STARTS = np.arange(4) * np.pi / 4


@dataclass(frozen=True, eq=False)
class ViewPairs:
    #: ``(2, pairs, corners, 3)``: unit directions, with zeros where a pair has fewer corners.
    rays: Array
    #: For each pair: a rotation vector, and the bearing and the climb of the shift.
    motions: Array
    #: Of a corner, in radians.
    noise: float = _BLUR
    #: The true turns over those of ``motions``, where full turns show that.
    scale: float = 1.0

    @classmethod
    def solved(cls, rays: Array) -> "ViewPairs":
        """The best of several starts, each with the turn that moves most corners into place."""
        flat = rays[..., 0] + 1j * rays[..., 1]
        pans = np.where(rays[0].any(axis=2), np.angle(flat[0] * flat[1].conj()), np.nan)
        starts = np.zeros((len(_STARTS), rays.shape[1], 5))
        starts[..., 2], starts[..., 3] = np.nanmedian(pans, axis=1), _STARTS[:, None]
        fits = [cls(rays, start).refined(5) for start in starts]
        noise = min(fit.noise for fit in fits)
        best = np.argmin([replace(fit, noise=noise).losses for fit in fits], axis=0)
        motions = np.array([fit.motions for fit in fits])[best, np.arange(len(best))]
        return cls(rays, motions, noise).refined(4)

    @cached_property
    def ambiguities(self) -> Array:
        """How far off each turn and bearing are, if another motion that fits as well is true.

        Two motions fit the corners of one wall, and in a narrow view a shift looks like a turn.
        """
        gaps = np.zeros((len(self.motions), 2))
        for swing in _STARTS[1:]:
            start = self.motions + np.eye(5)[3] * swing
            other = replace(ViewPairs(self.rays, start).refined(7), noise=self.noise)
            apart = np.abs(np.sin(other.motions[:, 2:4] - self.motions[:, 2:4]))
            gaps = np.maximum(gaps, apart * (other.losses < self.losses + _AS_WELL)[:, None])
        return gaps

    def refined(self, steps: int) -> "ViewPairs":
        """By Gauss-Newton steps under Cauchy's loss, with the noise fitted on the way."""
        fit = self
        for _ in range(steps):
            step = np.linalg.solve(fit.curvature, fit.gradient[..., None])[..., 0]
            step /= np.maximum(np.abs(step[:, 3:]).max(axis=1, keepdims=True) / 0.4, 1)
            turns = Rotation.from_rotvec(-step[:, :3]) * Rotation.from_rotvec(fit.motions[:, :3])
            motions = np.column_stack([turns.as_rotvec(), fit.motions[:, 3:] - step[:, 3:]])
            noise = 1.5 * float(np.median(np.abs(fit.misses[fit.present])))
            fit = ViewPairs(fit.rays, motions, max(noise, fit.noise / 2, _SHARPEST))
        return fit

    @cached_property
    def present(self) -> Array:
        return self.rays[0].any(axis=2)

    @cached_property
    def turned(self) -> Array:
        """``R b``."""
        return self.rays[1] @ Rotation.from_rotvec(self.motions[:, :3]).as_matrix().swapaxes(1, 2)

    @property
    def misses(self) -> Array:
        return self._linearised[0]

    @property
    def slopes(self) -> Array:
        """Of each miss, by its pair's motion."""
        return self._linearised[1]

    @cached_property
    def weights(self) -> Array:
        return self.present / (self.noise**2 + self.misses**2 / 4)

    @property
    def losses(self) -> Array:
        """A corner that would lie behind the camera misses by its parallax as well."""
        parallax = self._parallax[0]
        squares = self.misses**2 + np.array([parallax.clip(0), parallax.clip(max=0)]) ** 2 / 2
        corners = 2 * np.log1p(squares / self.noise**2 / 4).sum(axis=2).min(axis=0)
        return corners + self.motions**2 @ _PRIOR / 2

    @property
    def gradient(self) -> Array:
        return ((self.weights * self.misses)[:, None] @ self.slopes)[:, 0] + self.motions * _PRIOR

    @cached_property
    def curvature(self) -> Array:
        weighted = self.slopes * self.weights[..., None]
        return weighted.swapaxes(1, 2) @ self.slopes + np.diag(_PRIOR + 1)

    @property
    def turns(self) -> Array:
        return self.scale * self.motions[:, 2]

    @property
    def variances(self) -> Array:
        return np.einsum("pii->pi", np.linalg.inv(self.curvature))

    @property
    def is_sound(self) -> Array:
        """Whether most corners of each pair fit its motion."""
        fitting = ((np.abs(self.misses) < 3 * self.noise) & self.present).sum(axis=1)
        return fitting > np.maximum(0.6 * self.present.sum(axis=1), _FEWEST)

    @property
    def shifts(self) -> Array:
        """As complex numbers, in units of the usual distance of each pair's corners."""
        usual = np.nanmedian(np.where(self.present, self.nearness, np.nan), axis=1)
        return usual * np.exp(1j * self.motions[:, 3])

    @cached_property
    def nearness(self) -> Array:
        """The shift's length over each corner's distance; negative if it went the other way."""
        return np.divide(*self._parallax)

    @cached_property
    def _parallax(self) -> tuple[Array, Array]:
        """The angle by which each corner moved away from ``t``, and the sine of that from ``t``."""
        across = np.cross(self._frames[:, None, 0], self.turned)
        sines = np.linalg.norm(across, axis=2) + 1e-6
        return (np.cross(self.rays[0], self.turned) * across).sum(axis=2) / sines, sines

    @cached_property
    def _frames(self) -> Array:
        """``t``, and its changes with bearing and climb, as rows."""
        angles = self.motions[:, 3:] * [1, -1]
        return Rotation.from_euler("ZY", angles).as_matrix().swapaxes(1, 2)

    @cached_property
    def _linearised(self) -> tuple[Array, Array]:
        axes = self._frames.swapaxes(1, 2)
        # In these axes, t is (1, 0, 0).
        (ax, ay, az), (bx, by, bz) = (
            np.moveaxis(v @ axes, 2, 0) for v in (self.rays[0], self.turned)
        )
        size = np.sqrt(ay**2 + az**2 + by**2 + bz**2 + 1e-4)
        misses = (ay * bz - az * by) / size
        shrink = misses / size
        by_turn = np.stack([ay * by + az * bz, -ay * bx, -az * bx], axis=2)
        by_turn += shrink[..., None] * np.stack([0 * bx, bx * bz, -bx * by], axis=2)
        by_bearing = az * bx - ax * bz + shrink * (ax * ay + bx * by)
        by_climb = ax * by - ay * bx + shrink * (ax * az + bx * bz)
        return misses, np.dstack([by_turn @ self._frames, by_bearing, by_climb]) / size[..., None]


def pure_turns(rays: Array) -> Array:
    """The rotation matrix that best takes each pair's second view to its first, as by Kabsch."""
    left, _, right = np.linalg.svd(rays[0].swapaxes(1, 2) @ rays[1])
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    return left @ right

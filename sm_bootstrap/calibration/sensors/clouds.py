"""Laser scans as clouds of surface elements: the motion between two, and what their shapes show."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from sm_bootstrap.calibration.sensors import icp
from sm_bootstrap.common import Array

FEWEST_ELEMENTS = 12
#: A direction held by less than this share of the surfaces counts as not held at all.
_LEAST_HOLD = 0.004
#: A match must explain this share of its scan. Below the second, other starts are tried too.
_LEAST_OVERLAP, _GOOD_OVERLAP = 0.25, 0.6
_BINS = 72
_NORMAL, _VARIANCE, _BEARING, _BEAM = slice(2, 4), 4, 5, 6


@dataclass(frozen=True, eq=False)
class Matches:
    """Where the scanner stood in the second scan of each pair, as seen from the first."""

    pairs: Array
    #: ``x y yaw``.
    poses: Array
    #: The share of the second scan that fits; zero where the match failed.
    overlaps: Array
    information: Array
    #: For each element of the second scan, the one of the first that it met, or -1.
    partners: Array

    @property
    def good(self) -> Array:
        return self.overlaps > 0


class Clouds:
    """``points`` is ``(scans, beams)``, complex, with NaN where there is no return."""

    def __init__(self, points: Array, spacing: float) -> None:
        self.points = points
        elements = np.full((*points.shape, 7), np.nan)
        icp.fit_surfaces(np.stack([points.real, points.imag], -1), spacing, elements)
        order = np.argsort(elements[..., _BEARING], axis=1)
        self._elements = np.take_along_axis(elements, order[..., None], axis=1)
        real = np.isfinite(self._elements[..., _BEARING])
        self.counts, some = real.sum(axis=1), self._elements[real][::7]
        #: The typical distance to a surface, at which a turn and a shift look equally large.
        self.depth = float(np.median(np.hypot(some[:, 0], some[:, 1]))) if len(some) else 1.0
        self.noise = 1e-5 + (float(np.median(some[:, _VARIANCE])) if len(some) else 0.0)

    def elements(self, scan: int) -> Array:
        return self._elements[scan, : self.counts[scan]]

    def match(
        self, pairs: Array, guesses: Array | None = None, blur: float = 0.0, retry: bool = True
    ) -> Matches:
        """Match each pair of scans, from a guessed pose or from nothing.

        ``blur`` is how far, in metres, the scans may be out of shape. With ``retry``, a pair that
        fits poorly from its guess is matched from nothing too.
        """
        poses = np.zeros((len(pairs), 3)) if guesses is None else guesses.copy()
        information, overlaps = np.zeros((len(pairs), 3, 3)), np.zeros(len(pairs))
        partners = np.full((len(pairs), self._elements.shape[1]), -1)
        for k, scans in enumerate(pairs.tolist()):
            if self.counts[scans].min() < FEWEST_ELEMENTS:
                continue
            clouds = [self.elements(scan) for scan in scans]
            settings, found = (
                (1, self.noise + blur**2, 0.2),
                (poses[k], information[k], partners[k]),
            )
            if guesses is None:
                poses[k] = self._search(*clouds)
            overlaps[k] = icp.align(clouds[0], clouds[1], *settings, *found)
        usual = min(_GOOD_OVERLAP, 0.7 * np.median(overlaps)) if len(pairs) else 0.0
        if retry and guesses is not None and (poor := overlaps < max(usual, _LEAST_OVERLAP)).any():
            poor &= poor.cumsum() <= 60
            blind = self.match(pairs[poor], None, blur)
            better = blind.overlaps > 1.2 * overlaps[poor]
            tables = (
                (poses, overlaps, information, partners),
                (blind.poses, blind.overlaps, blind.information, blind.partners),
            )
            for ours, theirs in zip(*tables, strict=True):
                ours[np.flatnonzero(poor)[better]] = theirs[better]
        failed = (overlaps < _LEAST_OVERLAP) | ~np.isfinite(poses).all(axis=1)
        poses[failed] = overlaps[failed] = information[failed] = 0
        return Matches(pairs, poses, overlaps, information, partners)

    def holds(self, matches: Matches) -> tuple[Array, Array]:
        """How firmly each match holds three directions of its pose, and those directions.

        They are the columns of each matrix, in which a turn counts as the shift at ``depth``.
        """
        units, information = np.array([1, 1, self.depth]), matches.information
        scaled = (information + information.swapaxes(1, 2)) / (2 * np.outer(units, units))
        values, vectors = np.linalg.eigh(scaled)
        floor = _LEAST_HOLD * np.abs(scaled[:, 0, 0] + scaled[:, 1, 1])
        return (values - floor[:, None]).clip(0), vectors

    def distortion(self, matches: Matches, shifts: Array, blur: float) -> tuple[Array, Array]:
        """The multiples of some ``(n, scans, beams)`` shifts that make matched scans one shape.

        A Gauss-Newton step on the distances ``normal . (R source + t - target)``, with each pair's
        pose free. Returns them with their standard errors, from how well the pairs agree.
        """
        pairs, poses = matches.pairs[matches.good], matches.poses[matches.good]
        partners = matches.partners[matches.good]
        target = np.nan_to_num(self._elements[pairs[:, :1], partners])
        source = np.nan_to_num(self._elements[pairs[:, 1]])
        turn = np.exp(1j * poses[:, 2:])
        points, normals = (
            turn * (source[..., :2] @ [1, 1j]),
            turn * (source[..., _NORMAL] @ [1, 1j]),
        )
        across = (normals + target[..., _NORMAL] @ [1, 1j]).conj() / 2
        apart = points + poses[:, :2] @ [[1], [1j]] - target[..., :2] @ [1, 1j]
        shifted = [
            np.nan_to_num(shifts[:, pairs[:, [k]], cloud[..., _BEAM].astype(int)])
            for k, cloud in enumerate((target, source))
        ]
        moves = [1 + 0 * points, 1j + 0 * points, 1j * points, *(turn * shifted[1] - shifted[0])]
        design = np.stack([(move * across).real for move in (*moves, apart)], axis=-1)
        variance = self.noise + blur**2 + source[..., _VARIANCE] + target[..., _VARIANCE]
        weights = (partners >= 0) / variance / (1 + design[..., -1] ** 2 / (9 * variance)) ** 2
        normal = (design * weights[..., None]).swapaxes(1, 2) @ design
        free = normal[:, :3, :3] + 1e-3 * normal[:, :2, :2].trace(0, 1, 2)[:, None, None] * np.eye(
            3
        )
        left = normal[:, 3:, 3:] - normal[:, 3:, :3] @ np.linalg.solve(free, normal[:, :3, 3:])
        inverse = np.linalg.inv(left[:, :-1, :-1].sum(axis=0) + np.eye(len(shifts)))
        step = -inverse @ left[:, :-1, -1].sum(axis=0)
        scatter = (left[:, :-1] @ np.r_[step, 1]) @ inverse
        return step, np.sqrt(2 * np.square(scatter).sum(axis=0) + inverse.diagonal())

    def _search(self, target: Array, source: Array) -> Array:
        """The best of many rough matches, from the turns that line the two scans' walls up."""
        spectra = [np.fft.rfft(_directions(cloud)) for cloud in (target, source)]
        fit = np.fft.irfft(spectra[0] * spectra[1].conj())
        peaks = np.flatnonzero((fit >= np.roll(fit, 1)) & (fit > np.roll(fit, -1)))
        turns = [0, *np.angle(np.exp(2j * np.pi / _BINS * peaks[np.argsort(-fit[peaks])[:4]]))]
        shifts = self.depth / 3 * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
        settings = len(source) // 40 + 1, self.noise, self.depth / 4
        unused = np.empty((3, 3)), np.empty(len(source), int)
        best, found = 0.0, np.zeros(3)
        for shift, turn in product(shifts, turns):
            pose = np.array([*shift, turn])
            overlap = icp.align(target, source, *settings, pose, *unused)
            # In a symmetric room several starts fit alike; the first has the least motion.
            if overlap > 1.1 * best + 0.03:
                best, found = overlap, pose
            if best > 0.7:
                break
        return found


def _directions(cloud: Array) -> Array:
    """How many of a cloud's elements face each way."""
    bins = np.round(np.arctan2(cloud[:, 3], cloud[:, 2]) * _BINS / (2 * np.pi)).astype(int)
    return np.sqrt(np.bincount(bins % _BINS, minlength=_BINS))

"""Laser scans as clouds of surface elements, and the motion between two of them."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from sm_bootstrap.chain import Chain, Scan
from sm_bootstrap.common import Array
from sm_bootstrap.groups import SE2
from sm_bootstrap.sensing import icp

#: More beams than this add time, but little that the wheels' own errors would not swamp.
_MOST_BEAMS = 540
_FEWEST_ELEMENTS = 12
#: A direction held by less than this share of the surfaces counts as not held at all.
_LEAST_HOLD = 0.004
#: A match must explain this share of its scan.
_LEAST_OVERLAP = 0.25
_BINS = 72


@dataclass(frozen=True, eq=False)
class Matches:
    """Where the scanner stood in the second row of each pair, as seen from the first."""

    pairs: Array
    poses: Array
    #: ``(pairs, 3, 3)``: takes an error of the pose, in the frame of the first row, to independent
    #: errors of about unit size. A row is zero for a direction that the scans leave open.
    whitening: Array

    def errors(self, predicted: Array) -> Array:
        turns = SE2.between(predicted, self.poses)
        offsets = self.poses[:, :2] - predicted[:, :2]
        return np.column_stack([offsets, np.arctan2(turns[:, 3], turns[:, 2])])


class Clouds:
    """The scans in some rows of a chain, in the frame of an upright scanner.

    ``swept`` holds, for each row, the scanner's twist from its first beam to its last.
    """

    def __init__(self, chain: Chain, scan: Scan, rows: Array, swept: Array | None = None) -> None:
        beams, ranges = _ranges(chain, scan, rows)
        angles = (scan.angle_min + scan.angle_increment * beams) * (-1 if scan.upside_down else 1)
        moved = np.zeros((1, 1, 3)) if swept is None else swept[:, None]
        moved = moved * (beams / len(scan.channels))[:, None]
        angles = angles + moved[..., 2]
        points = np.stack([ranges * np.cos(angles), ranges * np.sin(angles)], -1) + moved[..., :2]

        elements = np.full((*ranges.shape, 6), np.nan)
        icp.fit_surfaces(points, abs(scan.angle_increment) * _stride(scan), elements)
        real = elements[np.isfinite(elements[..., 5])]
        #: The typical distance to a surface, at which a turn and a shift look equally large.
        self.depth = float(np.median(np.hypot(real[:, 0], real[:, 1]))) if len(real) else 1.0
        self._noise = 1e-5 + (float(np.median(real[:, 4])) if len(real) else 0.0)
        self._clouds = {
            row: cloud[np.argsort(cloud[:, 5])[: np.isfinite(cloud[:, 5]).sum()]]
            for row, cloud in zip(rows.tolist(), elements, strict=True)
        }

    def match(self, pairs: Array, guesses: Array | None = None) -> Matches:
        """Match each pair of rows, from a guessed pose or from nothing. Failures are left out."""
        poses, information = np.zeros((len(pairs), 3)), np.zeros((len(pairs), 3, 3))
        overlap = np.zeros(len(pairs))
        for k, (first, second) in enumerate(pairs.tolist()):
            target, source = self._clouds[first], self._clouds[second]
            if min(len(target), len(source)) < _FEWEST_ELEMENTS:
                continue
            if guesses is None:
                poses[k] = self._search(target, source)
            else:
                poses[k] = *guesses[k, :2], np.arctan2(guesses[k, 3], guesses[k, 2])
            overlap[k] = icp.align(target, source, 1, self._noise, 0.2, poses[k], information[k])
        good = (overlap > _LEAST_OVERLAP) & np.isfinite(poses).all(axis=1)
        x, y, yaw = poses[good].T
        found = np.column_stack([x, y, np.cos(yaw), np.sin(yaw)])
        return Matches(pairs[good], found, self._whitening(information[good]))

    def _search(self, target: Array, source: Array) -> Array:
        """The best of many rough matches, from the turns that line the two scans' walls up."""
        spectra = [np.fft.rfft(_directions(cloud)) for cloud in (target, source)]
        fit = np.fft.irfft(spectra[0] * spectra[1].conj())
        peaks = np.flatnonzero((fit >= np.roll(fit, 1)) & (fit > np.roll(fit, -1)))
        turns = [0, *(2 * np.pi / _BINS * peaks[np.argsort(-fit[peaks])[:4]])]
        shifts = self.depth / 3 * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
        stride, unused = len(source) // 40 + 1, np.empty((3, 3))
        best, found = 0.0, np.zeros(3)
        for shift, turn in product(shifts, turns):
            pose = np.array([*shift, turn])
            overlap = icp.align(target, source, stride, self._noise, self.depth / 4, pose, unused)
            # In a symmetric room several starts fit alike; the first has the least motion.
            if overlap > best + 0.03:
                best, found = overlap, pose
            if best > 0.8:
                break
        return found

    def _whitening(self, information: Array) -> Array:
        units = np.array([1, 1, self.depth])
        scaled = (information + information.swapaxes(1, 2)) / (2 * np.outer(units, units))
        values, vectors = np.linalg.eigh(scaled)
        floor = _LEAST_HOLD * np.abs(scaled[:, 0, 0] + scaled[:, 1, 1])
        return (
            np.sqrt((values - floor[:, None]).clip(0))[..., None] * vectors.swapaxes(1, 2) * units
        )


def rows_with_returns(chain: Chain, scan: Scan) -> Array:
    """The rows whose scan sees enough to be matched."""
    blocks = np.array_split(np.arange(len(chain)), len(chain) // 4096 + 1)
    counts = [np.isfinite(_ranges(chain, scan, rows)[1]).sum(axis=1) for rows in blocks]
    return np.flatnonzero(np.concatenate(counts) >= _FEWEST_ELEMENTS)


def _ranges(chain: Chain, scan: Scan, rows: Array) -> tuple[Array, Array]:
    """The beams that are used, and their ranges with NaN for every spelling of "no return"."""
    beams = np.arange(0, len(scan.channels), _stride(scan))
    ranges = chain.samples[np.ix_(rows, chain.columns(scan.channels)[beams])].astype(float)
    ranges[~np.isfinite(ranges) | (ranges <= 0)] = np.nan
    # Many drivers send their greatest range, which would look like a round wall.
    ranges[ranges == np.nanmax(ranges, initial=0)] = np.nan
    return beams, ranges


def _stride(scan: Scan) -> int:
    return -(-len(scan.channels) // _MOST_BEAMS)


def _directions(cloud: Array) -> Array:
    """How many of a cloud's elements face each way."""
    bins = np.round(np.arctan2(cloud[:, 3], cloud[:, 2]) * _BINS / (2 * np.pi)).astype(int)
    return np.sqrt(np.bincount(bins % _BINS, minlength=_BINS))

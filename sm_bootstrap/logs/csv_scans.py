"""The options that declare channels to be the beams of a range scanner."""

import math
from dataclasses import replace

import numpy as np

from sm_bootstrap.chain import Chain, Scan
from sm_bootstrap.common import Array
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.options import METRES_PER_UNIT, LogOptions, items, select

#: In metres. A scanner on a ground robot sees things nearer than this in many of its beams.
_FAR = 30


def with_declared_scan(chain: Chain, options: LogOptions) -> Chain:
    """The chain with no-return readings as infinity and, given its angles, a scan in metres."""
    if options.scan_angles is None:
        if options.scan_unit or options.scan_mount or (options.scan and not options.no_return):
            raise InputError("a scan needs --scan-angles FIRST LAST, in degrees")
        if not items(options.no_return):
            return chain
    beams = select(options.scan, chain.channel_names, "sensor column") or chain.channel_names
    columns = chain.columns(beams)
    ranges = chain.samples[:, columns]
    for item in items(options.no_return):
        for rule in item.split(","):
            ranges[_matching(ranges, rule.strip())] = np.inf

    scans = chain.scans
    if options.scan_angles is not None:
        first, last = _radians(options.scan_angles)
        if len(beams) < 2:
            raise InputError("a scan needs at least two beams")
        # As in a LaserScan, neither of these is a distance.
        ranges[np.isnan(ranges) & ~np.isnan(ranges).all(axis=1, keepdims=True)] = np.inf
        ranges[np.isfinite(ranges) & (ranges <= 0)] = np.inf
        if options.scan_unit is None:
            _check_metres(ranges)
        ranges *= METRES_PER_UNIT[options.scan_unit or "m"]
        step = (last - first) / (len(beams) - 1)
        scan = Scan("scan", tuple(beams), first, step, upside_down=options.upside_down)
        if old := next((one for one in scans if one.channels == scan.channels), None):
            flipped = old.upside_down if scan.upside_down is None else scan.upside_down
            scan = replace(old, angle_min=first, angle_increment=step, upside_down=flipped)
        scans = (*(one for one in scans if not set(one.channels) & set(beams)), scan)
    samples = chain.samples.copy()
    samples[:, columns] = ranges
    return replace(chain, samples=samples, scans=scans)


def _check_metres(ranges: Array) -> None:
    """Millimetres taken for metres fit just as well, but give a giant of a robot."""
    seen = ranges[np.isfinite(ranges)]
    if len(seen) and np.mean(seen < _FAR) < 0.1:
        raise InputError(
            f"the scan's ranges are around {np.median(seen):.4g}, which is far for metres; "
            "give --scan-unit mm, cm, in or m"
        )


def _radians(angles: object) -> tuple[float, float]:
    try:
        first, last = (math.radians(float(a)) for item in items(angles) for a in item.split(","))
    except ValueError:
        first = last = math.nan
    if not 0 < abs(last - first) <= 1.01 * math.tau:
        raise InputError("--scan-angles takes two different angles, at most 360 degrees apart")
    return first, last


def _matching(ranges: Array, rule: str) -> Array:
    compare = {"<": np.less, ">": np.greater}.get(rule[:1])
    try:
        value = float(rule[1:] if compare else rule)
    except ValueError:
        raise InputError(f"--no-return takes a number, <NUMBER or >NUMBER, not {rule!r}") from None
    return compare(ranges, value) if compare else np.isclose(ranges, value, 1e-6, 0, equal_nan=True)

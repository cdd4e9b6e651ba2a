"""The scanner that a calibration used, and how it sits on the robot."""

import re
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from sm_bootstrap.bootstrap.model import Model, SensorFit
from sm_bootstrap.calibration.motion import Path
from sm_bootstrap.calibration.sensors.clouds import Clouds
from sm_bootstrap.calibration.sensors.rough import short_pairs
from sm_bootstrap.calibration.timeline import Timeline
from sm_bootstrap.chain import Chain, Scan
from sm_bootstrap.common import Array
from sm_bootstrap.navigation.floor import Lidar
from sm_bootstrap.navigation.planar import as_xy, from_xyyaw, place
from sm_bootstrap.sensing.rows import sampled_rows, thinned
from sm_bootstrap.sensing.scanner import Scanner

#: Metres. Undeclared ranges are taken in the power of ten that brings their median nearest to this.
_DEPTH = 2.5
_PAIRS, _FEWEST_PAIRS = 80, 5


@dataclass(frozen=True, eq=False)
class Mounted:
    lidar: Lidar
    #: The rows of its scans, and the middles of their sweeps on the timeline's clock.
    rows: Array
    times: Array
    #: The scanner's metres in one unit of the model's lengths.
    scale: float


def mounted_scanner(timeline: Timeline, model: Model, twists: Array) -> Mounted | None:
    """Of the scanners that the model rests on, the one that sees widest."""
    chain, fits = timeline.chain, model.sensors.items()
    found = [
        (scanner, name, fit)
        for name, fit in fits
        if fit.kind == "scan" and fit.used and (scanner := _scanner(chain, name, fit))
    ]
    if not found or model.parent.space != 2:
        return None
    scanner, name, fit = max(found, key=lambda each: abs(each[0].span))
    if sensor := next((one for one in chain.sensors if one.name == name), None):
        rows, stamps = sensor.readings.rows, timeline.on_clock(*sensor.readings[:2])
    else:
        rows = sampled_rows(chain, scanner.columns)
        stamps = timeline.clock[rows]
    delay = abs(scanner.sweep) / 2 - (fit.time_offset or 0.0)
    times, path = stamps + delay + model.row_offset, Path(timeline, twists)
    scanner = _without_body(scanner, chain, rows, path.at(times)[1])

    pairs = short_pairs(timeline, times, min(1.0, timeline.travel[-1] / 40), _PAIRS)
    if len(pairs) < _FEWEST_PAIRS:
        return None
    ranges = scanner.ranges(chain, rows[pairs.ravel()])
    clouds = Clouds(scanner.points(ranges, None, times), scanner.spacing)
    matches = clouds.match(np.arange(pairs.size).reshape(-1, 2))
    if (good := matches.good).sum() < _FEWEST_PAIRS:
        return None
    moves, seen = path.between(*times[pairs[good].T]), matches.poses[good]
    holds, directions = (part[good] for part in clouds.holds(matches))
    held = (holds > 0)[..., None] * directions.swapaxes(1, 2)[..., :2]
    if np.tanh(100 * moves[:, 2] * seen[:, 2]).sum() < -1:
        scanner = replace(scanner, level=np.diag([1, -1]) @ scanner.level)
        seen, held = seen * [1, -1, -1], held * [1, -1]
    scale, mount = _hand_eye(moves, seen, held)
    for axis, stated in enumerate((fit.mount[0], fit.mount[1], fit.mount[5]) if fit.mount else ()):
        mount[axis] = mount[axis] if stated is None else stated
    return Mounted(Lidar(scanner, from_xyyaw(mount), delay - model.lag), rows, times, scale)


def _scanner(chain: Chain, name: str, fit: SensorFit) -> Scanner | None:
    """As the calibration found it to be, whatever it declares."""
    sensor = next((one for one in chain.sensors if one.name == name), None)
    for scan in chain.scans:
        if scan.name == name or (sensor and scan.channels == sensor.channels):
            scanner = Scanner.of(chain, scan, sensor.mount if sensor else None)
            return replace(
                scanner, span=scanner.span / (fit.angle_scale or 1), sweep=fit.sweep or 0.0
            )
    channels = tuple(one for one in chain.channel_names if re.sub(r"\d+$", "*", one) == name)
    if fit.span is None or len(channels) < 2:
        return None
    scanner = Scanner.of(chain, Scan(name, channels, 0.0, 1.0), None)
    depth = np.nanmedian(scanner.ranges(chain, thinned(sampled_rows(chain, scanner.columns), 200)))
    unit = 10.0 ** np.round(np.log10(_DEPTH / depth))
    sweep, nearest = fit.sweep or 0.0, 0.03 * unit * depth
    return replace(scanner, middle=0.0, span=fit.span, sweep=sweep, unit=unit, nearest=nearest)


def _without_body(scanner: Scanner, chain: Chain, rows: Array, headings: Array) -> Scanner:
    turned = np.abs(np.diff(headings, prepend=headings[0])).cumsum()
    keys = thinned(np.flatnonzero(np.diff(turned // 0.1, prepend=-1)), 150)
    if len(keys) < 20 or headings[keys].std() < 0.4:
        return scanner
    return replace(scanner, fixed=scanner.steady_ranges(scanner.ranges(chain, rows[keys])))


def _hand_eye(moves: Array, seen: Array, held: Array) -> tuple[float, Array]:
    """The scale and the mount ``x y yaw`` under which the body's moves are those that were seen.

    A shift ``b`` with a turn ``a`` shifts the scanner by ``c b + (exp(i a) - 1) q``, which is
    linear in the complex ``c`` and ``q``. ``held`` keeps the directions that each match measured.
    """
    shifts, swings = place(moves), np.exp(1j * moves[:, 2]) - 1
    size = np.abs(shifts).mean() or 1.0
    columns = [as_xy(k * part) for part in (shifts / size, swings) for k in (1, 1j)]
    design = (held @ np.stack(columns, axis=-1)).reshape(-1, 4)
    target = (held @ seen[:, :2, None]).ravel()
    fit = least_squares(lambda x: design @ x - target, np.zeros(4), loss="soft_l1", f_scale=0.01)
    c, q = place(fit.x.reshape(2, 2)) / [size, 1]
    offset = q * np.exp(-1j * np.angle(c))
    return float(abs(c)) or 1.0, np.array([offset.real, offset.imag, -np.angle(c)])

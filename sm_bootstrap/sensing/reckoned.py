"""Which channels may only be adding the motion up, as a gyro's yaw or a firmware's odometry does.

Such a channel confirms whatever gains its maker assumed. A compass or a tracker looks just the
same, so this only names suspects, for the other channels to bear out or contradict.
"""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.sensing.rows import inputs_between, thinned
from sm_bootstrap.sensing.sources import topic_of

#: Changes are taken over this many seconds, in which noise is small and a turn is under a radian.
_SPAN = 0.3
#: What the inputs may leave of a typical change of heading, and of position.
_HEADING, _POSITION = 0.2, 0.05
#: Radians to a unit of heading: as logged, as half the angle in a quaternion, and in degrees.
_UNITS = (1, 2, np.pi / 180)
_FEWEST_PAIRS, _MOST_PAIRS, _MOST_CHANNELS, _MOST_HEADINGS = 40, 600, 64, 6


def reckoned_channels(chain: Chain) -> tuple[str, ...]:
    """Headings whose changes are linear in the inputs, and positions that advance along them."""
    beams = {name for scan in chain.scans for name in scan.channels}
    names = [name for name in chain.channel_names if name not in beams]
    if len(names) > _MOST_CHANNELS:
        return ()
    samples = chain.samples[:, chain.columns(names)].astype(float)
    columns = dict(zip(names, np.where(np.abs(samples) < 1e100, samples, np.nan).T, strict=True))
    headings = []
    for sources, angle in _angles(columns):
        pairs = _pairs(chain, np.isfinite(angle))
        if _is_linear(inputs_between(chain, pairs), np.diff(angle[pairs])[:, 0], _HEADING):
            headings.append((sources, pairs, angle[pairs]))
    found = {name for sources, _, _ in headings for name in sources}
    for (_, pairs, ends), unit in product(headings[:_MOST_HEADINGS], _UNITS):
        before, after = np.exp(1j * unit * ends.T)[..., None]
        turn = np.angle(after / before)
        # The chord of an arc, for each unit of its length.
        facing = before * np.exp(0.5j * turn) * np.sinc(turn / (2 * np.pi))
        inputs = inputs_between(chain, pairs)
        along = np.hstack([inputs * facing.real, inputs * facing.imag])
        changes = {name: np.diff(columns[name][pairs])[:, 0] for name in set(names) - found}
        found.update(name for name in changes if _is_linear(along, changes[name], _POSITION))
    # The rest of the same message, such as its tilt, is no independent witness.
    topics = set(map(topic_of, found))
    return tuple(name for name in names if topic_of(name) in topics)


def _angles(columns: dict[str, Array]) -> Iterator[tuple[tuple[str, ...], Array]]:
    """Each channel, and the angle of any two that lie on the unit circle."""
    yield from (((name,), values) for name, values in columns.items())
    bounded = {
        name: thinned(np.flatnonzero(values == values), _MOST_PAIRS)
        for name, values in columns.items()
        if not (np.abs(values) > 1.1).any()
    }
    for a, b in combinations(bounded, 2):
        radii = np.hypot(columns[a][bounded[a]], columns[b][bounded[a]])
        if np.sum(np.abs(radii - 1) < 0.05) > 0.9 * len(radii):
            yield (a, b), np.arctan2(columns[b], columns[a])


def _pairs(chain: Chain, taken: Array) -> Array:
    """Some pairs of rows with a sample, between which the robot moved."""
    rows, apart = np.flatnonzero(taken), 1
    if chain.times is not None and len(rows) > 1:
        apart = int(np.clip(_SPAN / (np.median(np.diff(chain.times[rows])) or _SPAN), 1, len(rows)))
    pairs = np.column_stack([rows[:-apart], rows[apart:]])
    together = np.diff(chain.segment_of(pairs))[:, 0] == 0
    return thinned(pairs[together & inputs_between(chain, pairs).any(axis=1)], _MOST_PAIRS)


def _is_linear(design: Array, changes: Array, tolerance: float) -> bool:
    """For most of the changes, that is: an angle jumps where it wraps."""
    design, changes = design[np.isfinite(changes)], changes[np.isfinite(changes)]
    if len(changes) < _FEWEST_PAIRS:
        return False
    errors = np.abs(changes)
    typical = np.mean(errors.clip(max=np.quantile(errors, 0.8)))
    for _ in range(3):
        best = errors <= np.quantile(errors, 0.8)
        errors = np.abs(
            design @ np.linalg.lstsq(design[best], changes[best], rcond=None)[0] - changes
        )
    return bool(np.quantile(errors, 0.6) < tolerance * typical)

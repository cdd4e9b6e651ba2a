"""Body motion per unit of input, in metres and radians, from a laser scanner's geometry."""

import numpy as np

from sm_bootstrap.chain import Chain, Scan
from sm_bootstrap.common import Progress, silent
from sm_bootstrap.sensing.clouds import Clouds, rows_with_returns
from sm_bootstrap.sensing.pairs import FEWEST_PAIRS, short_pairs, wide_pairs
from sm_bootstrap.sensing.regression import Flow
from sm_bootstrap.sensing.scan_fit import fine_fit, rough_fit
from sm_bootstrap.sensing.timeline import Timeline

#: How far the view changes between matched scans, in radians; the most pairs; and the steps of the
#: fit. Wide pairs measure best, but only a good guess can match them.
_STAGES = ((0.15, 100, 3), (0.4, 150, 3), (0.6, 300, 14))


def scan_flow(chain: Chain, scan: Scan, progress: Progress = silent) -> Flow | None:
    """The motion of an upright scanner, or None where too few of its scans match."""
    timeline = Timeline(chain)
    rows = rows_with_returns(chain, scan)
    pairs = short_pairs(chain, timeline, rows)
    if len(pairs) < FEWEST_PAIRS:
        return None
    clouds = Clouds(chain, scan, np.unique(pairs))
    matches = clouds.match(pairs)
    if len(matches.pairs) < FEWEST_PAIRS:
        return None
    flow = rough_fit(matches, timeline, clouds.depth)

    sweep = scan.time_increment * len(scan.channels) * timeline.dense
    for stage, (width, most, steps) in enumerate(_STAGES):
        progress("matching scans", stage / len(_STAGES))
        pairs = wide_pairs(chain, timeline, rows, flow, width, most)
        if len(pairs) < FEWEST_PAIRS:
            return None
        used = np.unique(pairs)
        during = timeline.total(used, flow.lag - sweep) - timeline.total(used, flow.lag)
        clouds = Clouds(chain, scan, used, during @ flow.matrix.T)
        matches = clouds.match(pairs, timeline.motions(pairs, flow.matrix[None], flow.lag)[0])
        if len(matches.pairs) < FEWEST_PAIRS:
            return None
        flow = fine_fit(matches, timeline, flow, steps)

    # A match that starts from a guess tends to stay near it, so a few agree with any matrix.
    errors = matches.errors(timeline.motions(matches.pairs, flow.matrix[None], flow.lag)[0])
    near = np.hypot(errors[:, 2], np.hypot(*errors[:, :2].T) / clouds.depth) < width / 4
    return flow if near.sum() > 0.3 * len(pairs) and near.mean() > 0.6 else None

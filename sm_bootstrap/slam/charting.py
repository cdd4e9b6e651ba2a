"""From a log and its calibration to a corrected path and a map, by the best means that it has."""

from dataclasses import replace

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Progress, silent
from sm_bootstrap.navigation.correction import Correction, adopt, correct
from sm_bootstrap.navigation.floor import RESOLUTION
from sm_bootstrap.navigation.maps import Map, build_map, mapped_frames
from sm_bootstrap.slam.survey import Survey, survey


def corrected(chain: Chain, model: Model, progress: Progress = silent) -> Correction:
    """By matching scans where the model rests on a scanner, and else from samples of any kind."""
    return _correction(chain, model, survey(chain, model, progress), progress)


def map_log(
    chain: Chain, model: Model, resolution: float = RESOLUTION, progress: Progress = silent
) -> tuple[Map, Correction]:
    """The map of a log, and the path on it. With a scanner and metres, the map has a ``floor``."""
    found = survey(chain, model, progress)
    correction = _correction(chain, model, found, progress)
    progress("mapping", 0.9)
    chart = build_map(_driven(chain, model), model.parent, model.matrix, correction)
    metric = found.metric if found else model.scale != "assumed"
    first, *others = (
        replace(
            part, metric=metric, floor=found.floor(frame, resolution) if found and metric else None
        )
        for part, frame in zip((chart, *chart.others), mapped_frames(correction), strict=True)
    )
    return replace(first, others=tuple(others)), correction


def _correction(chain: Chain, model: Model, found: Survey | None, progress: Progress) -> Correction:
    given = chain, model.parent, model.matrix, model.drive(chain)
    return (
        adopt(*given, found.poses, found.frames, found.loops)
        if found
        else correct(*given, progress)
    )


def _driven(chain: Chain, model: Model) -> Chain:
    """The log with the matrix' own columns as inputs, of which steering makes twice as many."""
    scheduled = chain.scheduled if chain.input_names == model.inputs else None
    return replace(
        chain,
        inputs=model.drive(chain),
        input_names=model.inputs,
        scheduled=scheduled,
        steering=None,
        steering_name=None,
    )

"""The last stage for a noisy log: the matrix is fitted together with every pose and the map."""

from dataclasses import replace

from sm_bootstrap.bootstrap import convention
from sm_bootstrap.bootstrap.conclusion import restated
from sm_bootstrap.bootstrap.evidence import Case
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Progress
from sm_bootstrap.navigation.correction import refine_matrix


def worth_sharpening(case: Case, model: Model, chain: Chain) -> bool:
    """It is slow, so only where the answer is in its basin but not sharp, and no flow helps."""
    basin = case.in_its_basin and case.kind == "predictive"
    blurred = model.verdict != "determined" and case.finding.conflict.keyframes.rank > 1
    flows = chain.scans or "flow" in model.settings
    return basin and blurred and model.group == "SE2" and not flows


def sharpened(model: Model, case: Case, chain: Chain, progress: Progress) -> Model:
    """With the matrix that fits best together with the map.

    The error bars stay as they were, which errs on the safe side.
    """
    parent, keyframes = model.parent, case.finding.conflict.keyframes
    refined = refine_matrix(
        chain,
        parent,
        model.matrix,
        model.drive(chain),
        lambda stage, done: progress(stage, 0.75 + done / 4),
    )
    if refined is None:
        return model
    claim = convention.claimed(parent, model.inputs, chain.input_axes)
    matrix, covariance = restated(
        parent, keyframes, refined @ keyframes.driven, model.covariance, claim
    )
    return replace(model, matrix=matrix, covariance=covariance)

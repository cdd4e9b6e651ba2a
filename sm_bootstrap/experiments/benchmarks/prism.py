"""An arm adapting to prisms: errors under exposure, aftereffects, and their transfer."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sm_bootstrap.common import Array
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.prisms import EXPOSURES, FEEDBACKS, POSE_SCALES, TESTED, experiment
from sm_bootstrap.gaze.estimate import mean_of
from sm_bootstrap.report.style import BLUE, INK, RED, drawing

PUBLISHED = {"terminal_first_error": 11.0, "terminal_eighth_error": 0.0}
_AHEAD = TESTED.index(0)


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds = evaluation.seeds(full=20, quick=3)
    trials = evaluation.map(experiment, [(seed,) for seed in seeds])
    found = {
        feedback: {key: np.array([t[feedback][key] for t in trials]) for key in trials[0][feedback]}
        for feedback in FEEDBACKS
    }
    transfer = np.mean([own["transfer"] for own in found.values()], axis=(0, 1))
    with drawing(14, 3.8) as figure:
        _draw(figure, found, transfer)
        evaluation.write_figure("prism", figure)
    rows = [{"feedback": feedback, **_summary(own)} for feedback, own in found.items()]
    evaluation.write_table("feedback", rows)
    return {
        "degrees": rows,
        "transfer": [
            {"pose_scale": scale, "aftereffect": curve.mean(), "range": np.ptp(curve)}
            for scale, curve in zip(POSE_SCALES, transfer, strict=True)
        ],
        "published": PUBLISHED,
        "seeds": len(seeds),
    }


def _summary(own: dict[str, Array]) -> dict[str, float]:
    slope = mean_of(np.polyfit(TESTED, own["total"].T, 1)[0])
    return {
        "first_error": own["errors"][:, 0].mean(),
        "eighth_error": own["errors"][:, 7].mean(),
        "last_error": own["errors"][:, -1].mean(),
        "visual": own["visual"].mean(),
        "proprioceptive": own["proprioceptive"].mean(),
        "total": own["total"][:, _AHEAD].mean(),
        "slope": slope.value,
        "slope_std": slope.std,
        "trained_start": own["recalibration"][:, _AHEAD].mean(),
        "peak_at": TESTED[own["recalibration"].mean(axis=0).argmax()],
    }


def _draw(figure: Figure, found: dict[str, dict[str, Array]], transfer: Array) -> None:
    """Bars are two standard errors."""
    exposure, shifts, targets, poses = figure.subplots(1, 4)

    def spread(values: Array) -> dict[str, Any]:
        means, errors = np.transpose([mean_of(column) for column in values.T])
        return {"y": means, "yerr": 2 * errors}

    for side, (feedback, own), colour in zip((-0.2, 0.2), found.items(), (BLUE, RED), strict=True):
        exposure.errorbar(
            range(1, EXPOSURES + 1), **spread(own["errors"]), color=colour, label=feedback
        )
        bars = spread(
            np.column_stack([own["visual"], own["proprioceptive"], own["total"][:, _AHEAD]])
        )
        shifts.bar(np.arange(3) + side, bars["y"], 0.4, yerr=bars["yerr"], color=colour)
        targets.errorbar(TESTED, **spread(own["total"]), color=colour)
    trained = np.mean([own["recalibration"] for own in found.values()], axis=(0, 1))
    poses.plot(TESTED, trained, color=INK, label="trained start")
    for k, (scale, curve) in enumerate(zip(POSE_SCALES, transfer, strict=True)):
        poses.plot(TESTED, curve, color=BLUE, alpha=1 - 0.22 * k, label=f"pose scale {scale:g}")
    exposure.set(title="under the prism", xlabel="reach", ylabel="error (degrees)")
    exposure.legend()
    shifts.set(title="aftereffects", ylabel="degrees")
    shifts.set_xticks(range(3), ["visual", "proprioceptive", "total"])
    targets.set(title="total aftereffect", xlabel="target (degrees)", ylim=(0, None))
    poses.set(title="transfer", xlabel="target (degrees)", ylim=(0, None))
    poses.legend(ncols=2, loc="lower center", fontsize=8)

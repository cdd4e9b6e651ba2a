"""Recovering planted momentum and saliency from made-up viewers, and a camera that looks around."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sm_bootstrap.agents.gaze import Gaze
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.experiments.viewers import PIXELS_PER_DEGREE, WEIGHTS, write_study
from sm_bootstrap.gaze.analysis import GazeAnalysis, analyse_gaze
from sm_bootstrap.gaze.fixations import turns
from sm_bootstrap.gaze.maps import LOCAL, contrast, standardised
from sm_bootstrap.gaze.momentum import Momentum, fit_momentum
from sm_bootstrap.report.gaze import draw_gaze, gaze_record
from sm_bootstrap.report.style import drawing
from sm_bootstrap.sim.mounted import PanTilt
from sm_bootstrap.sim.simulate import simulate

SUBJECTS, IMAGES, RETURNING = 24, 40, 0.03
CONTROLS = 10_000
#: From people, whose data are not to be had. No made-up viewer can reproduce them.
PUBLISHED = {
    "two_back": 0.0108,
    "two_back_generated": 0.004,
    "auc_returns": 0.733,
    "auc_ordinary": 0.67,
}


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds = evaluation.seeds(full=20, quick=2)
    trials = evaluation.map(_recovered, [(seed,) for seed in seeds])
    rows = []
    for name, planted in (Momentum()._asdict() | WEIGHTS).items():
        values, errors = np.transpose([trial[name] for trial in trials])
        row = {
            "name": name,
            "planted": planted,
            "found": values.mean(),
            "stated_error": errors.mean(),
        }
        row["error"] = np.sqrt(np.mean((values - planted) ** 2))
        if name in Momentum._fields:
            published = np.array([trial[f"{name} by subject"] for trial in trials])
            row["error_as_published"] = np.sqrt(np.mean((published - planted) ** 2))
        rows.append(row | {"within_2_errors": np.mean(np.abs(values - planted) < 2 * errors)})
    evaluation.write_table("planted", rows)
    returning = _study(seeds[0], RETURNING, None)
    with drawing(14, 3.8) as figure:
        draw_gaze(figure, returning)
        evaluation.write_figure("gaze", figure)
    record = gaze_record(returning)
    camera = evaluation.map(_camera, [(seed,) for seed in seeds[:5]])
    return {
        "planted": rows,
        "with_planted_returns": {
            "two_back": {k: v["value"] for k, v in record["returns"][1].items() if k != "back"},
            "auc_returns": record["saliency"]["auc_returns"],
            "auc_ordinary": record["saliency"]["auc_ordinary"],
            "priority": record["priority"],
        },
        "published_for_people": PUBLISHED,
        "camera": {key: np.mean([each[key] for each in camera]) for key in camera[0]},
        "seeds": len(seeds),
    }


def _study(seed: int, returning: float, features: list[str] | None) -> GazeAnalysis:
    with TemporaryDirectory() as folder:
        fixations = write_study(Path(folder), SUBJECTS, IMAGES, seed, returning)
        return analyse_gaze(fixations, PIXELS_PER_DEGREE, folder, features)


def _recovered(seed: int) -> dict[str, Any]:
    found = _study(seed, 0.0, list(WEIGHTS))
    assert found.saliency is not None
    published = {
        f"{name} by subject": each.value for name, each in found.momentum.by_subject.items()
    }
    return found.momentum.pooled | found.saliency.weights | published


def _camera(seed: int) -> dict[str, float]:
    """The contrast at the fixations is in standard deviations of the scene's."""
    looked = simulate("pan_tilt", "gaze", CONTROLS, sensor_noise=0.01, seed=seed)
    assert isinstance(looked.strategy, Gaze) and isinstance(looked.simulator, PanTilt)
    path, scene = looked.strategy.scanpath, standardised(contrast(looked.simulator.scene, LOCAL))
    rows, columns = (
        np.round([path.places.imag, path.places.real]).astype(int) + np.c_[[*scene.shape]] // 2
    )
    return {
        "contrast_at_fixations": scene[rows, columns].mean(),
        "onward_share": np.mean(turns(path.places)[0] < 90),
        "turn_below": fit_momentum([path]).pooled["turn_below"].value,
    }

"""Every analysis of a file of fixations, in one call."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sm_bootstrap.common import Progress, silent
from sm_bootstrap.errors import InputError
from sm_bootstrap.gaze.fixations import Scanpath, load_fixations
from sm_bootstrap.gaze.images import Stimulus, find_images, load_stimulus
from sm_bootstrap.gaze.momentum import MomentumFit, fit_momentum
from sm_bootstrap.gaze.priority import Priority, compare_priorities
from sm_bootstrap.gaze.returns import ReturnRates, return_rates
from sm_bootstrap.gaze.saliency import Saliency, fit_saliency
from sm_bootstrap.logs.options import Selection


@dataclass(frozen=True, eq=False)
class GazeAnalysis:
    scanpaths: list[Scanpath]
    returns: list[ReturnRates]
    momentum: MomentumFit
    priority: Priority
    #: Where there are images: the model, and the image of the first scanpath.
    saliency: Saliency | None = None
    example: Stimulus | None = None


def analyse_gaze(
    fixations: str | Path,
    pixels_per_degree: float,
    images: str | Path | None = None,
    features: Selection = None,
    progress: Progress = silent,
) -> GazeAnalysis:
    """``fixations`` is a CSV file and ``images`` a folder. ``features`` are maps for saliency."""
    if features and images is None:
        raise InputError("features are those of images, so they need a folder of images")
    paths, rng = load_fixations(fixations, pixels_per_degree), np.random.default_rng(0)
    files = images and find_images(Path(images), dict.fromkeys(path.image for path in paths))
    progress("measuring saccades", 0.0)
    momentum = fit_momentum(paths)
    found = paths, return_rates(paths, rng), momentum, compare_priorities(paths)
    if not files:
        return GazeAnalysis(*found)

    def stimulus(name: str) -> Stimulus:
        return load_stimulus(files[name], pixels_per_degree)

    saliency = fit_saliency(paths, stimulus, rng, features, progress)
    return GazeAnalysis(*found, saliency, stimulus(paths[0].image))

"""Made-up viewers of made-up images, whose slopes, weights and returns are planted."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.special import softmax

from sm_bootstrap.gaze.fixations import COLUMNS, turns
from sm_bootstrap.gaze.images import load_stimulus
from sm_bootstrap.gaze.maps import feature_maps
from sm_bootstrap.gaze.momentum import Momentum
from sm_bootstrap.sim.mounted import blobs

WEIGHTS = {"luminance_contrast_1": 0.5, "red_green_blur_1": 0.3, "saturation_blur_2": -0.2}
PIXELS_PER_DEGREE, HEIGHT, WIDTH = 4.0, 72, 96
FIXATIONS = 16
#: Milliseconds. With this, momentum explains a tenth of the variance, as it does for people.
_SCATTER = 48.0


def write_study(
    folder: Path, subjects: int, images: int, seed: int, returning: float = 0.0
) -> Path:
    """Fill a folder with images, and return the file of fixations that it also gets.

    Places are drawn by ``WEIGHTS`` and a liking for the middle. With ``returning``, a viewer
    sometimes goes two back instead, that often times the place's priority over the usual one.
    """
    rng = np.random.default_rng([seed, 5])
    rows, columns = np.indices((HEIGHT, WIDTH)).reshape(2, -1)
    middle = -((rows / HEIGHT - 0.5) ** 2 + (columns / WIDTH - 0.5) ** 2) / (2 * 0.3**2)
    usual, table = rng.normal(260, 30, subjects), []
    for image in range(images):
        path = folder / f"scene_{image}.png"
        Image.fromarray(np.uint8(255 * blobs(rng, HEIGHT, WIDTH, 25))).save(path)
        maps = feature_maps(load_stimulus(path, PIXELS_PER_DEGREE).pixels, PIXELS_PER_DEGREE)
        priority = softmax(middle + sum(w * maps[name].ravel() for name, w in WEIGHTS.items()))
        for subject, cells in enumerate(rng.choice(len(rows), (subjects, FIXATIONS), p=priority)):
            urges = rng.random(FIXATIONS) * (priority @ priority)
            for k in range(3, FIXATIONS):
                if urges[k] < returning * priority[cells[k - 3]]:
                    cells[k] = cells[k - 3]
            x, y = (own[cells] + rng.uniform(-0.5, 0.5, FIXATIONS) for own in (columns, rows))
            durations = usual[subject] + rng.gamma(9, _SCATTER / 3, FIXATIONS) - 3 * _SCATTER
            durations[1:-1] += Momentum().delay(*turns((x + 1j * y) / PIXELS_PER_DEGREE))
            numbers = np.column_stack([x, y, durations.clip(1)]).round(3).tolist()
            table += [(subject, path.stem, *each) for each in numbers]
    with (folder / "fixations.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([COLUMNS, *table])
    return folder / "fixations.csv"

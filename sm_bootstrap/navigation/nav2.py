"""A grid as Nav2's map server reads it: a YAML file, and a greyscale picture beside it."""

from pathlib import Path

import numpy as np
import yaml

from sm_bootstrap.files import replacing
from sm_bootstrap.navigation.occupancy import Grid

#: Chances of an obstruction. The grey of unknown cells, 205, stands for 0.1961: just not free.
_OCCUPIED, _FREE = 0.65, 0.196
_SIGNATURE = "# A map by sm_bootstrap\n"


def save_nav2_map(grid: Grid, path: str | Path) -> None:
    """Write ``NAME.yaml`` and ``NAME.pgm``."""
    picture, chances = Path(path).with_suffix(".pgm"), grid.cells[::-1] / 100
    greys = np.select([chances > _OCCUPIED, (chances >= 0) & (chances < _FREE)], [0, 254], 205)
    description = {
        "image": picture.name,
        "mode": "trinary",
        "resolution": float(grid.resolution),
        "origin": [round(float(value), 6) for value in (*grid.origin, 0)],
        "negate": 0,
        "occupied_thresh": _OCCUPIED,
        "free_thresh": _FREE,
    }
    with replacing(path) as text, replacing(picture, "wb") as image:
        image.write(f"P5\n{_SIGNATURE}{greys.shape[1]} {len(greys)}\n255\n".encode())
        image.write(greys.astype(np.uint8).tobytes())
        text.write(_SIGNATURE)
        yaml.safe_dump(
            description, text, sort_keys=False, default_flow_style=None, allow_unicode=True
        )

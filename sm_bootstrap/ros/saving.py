"""From the mapper's log to a map on disk."""

from pathlib import Path
from typing import Any

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.chain import Chain
from sm_bootstrap.errors import InputError
from sm_bootstrap.logs.load import load_log
from sm_bootstrap.navigation.correction import correct
from sm_bootstrap.navigation.map_file import save_map
from sm_bootstrap.navigation.maps import build_map


def write_map(log: Path, model: Model, path: Path) -> dict[str, Any]:
    """Save the map of the last segment. Gives its path, and the robot's last pose and its time."""
    chain = last_segment(log)[1].delayed(model.lag)
    if chain.input_names != model.inputs or chain.times is None:
        raise InputError("the model is of another robot than the log")
    correction = correct(chain, model.parent, model.matrix)
    save_map(build_map(chain, model.parent, model.matrix, correction), path)
    return {"path": str(path), "pose": correction.poses[-1].tolist(), "time": chain.times[-1]}


def last_segment(log: Path) -> tuple[int, Chain]:
    """The segment that the robot is in, and the row at which it starts."""
    whole = load_log(log)
    return whole.starts[-1], whole.between(whole.starts[-1], len(whole))

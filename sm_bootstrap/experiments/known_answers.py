"""Public recordings whose answers are known, and how a calibration is scored against them."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np

from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Array
from sm_bootstrap.logs.load import load_log

#: Each recording's allowed turn-gain error. None: within its error bars, or not determined.
TARGETS: dict[str, float | None] = {
    "logs/woods.csv": 0.005,
    "logs/plaza1.csv": 0.005,
    "logs/mocap_diff.csv": 0.005,
    "logs/intel.csv": 0.01,
    "logs/mocap_omni3.csv": 0.02,
    "bags/mecanum.bag": 0.02,
    "logs/mocap_tricycle.csv": 0.05,
    "logs/plaza2.csv": None,
    "logs/mines1.csv": None,
    "logs/starry_night.csv": None,
    "bags/neato_drive_square": None,
    "bags/neato_person_follower": None,
    "bags/neato_teleop": None,
}
#: Fitted to the bag's own motion capture, in radians per tick.
_MECANUM = (-1.54e-3, 1.57e-3, -1.58e-3, 1.57e-3)
_WINDOW_SECONDS = 10.0


def score_recording(path: Path) -> dict[str, Any]:
    """Calibrate with no options, and compare with what is known."""
    start = time.perf_counter()
    chain = load_log(path)
    model = calibrate(chain)
    seconds = time.perf_counter() - start
    turning = slice(model.parent.space, None)
    size = np.linalg.norm(model.matrix[turning]) or np.nan
    return {
        "recording": path.stem,
        "group": model.group,
        "verdict": model.verdict,
        "error": _error(path, chain, model),
        "stated_error": float(np.linalg.norm(model.matrix_std[turning]) / size),
        "seconds": seconds,
    }


def _error(path: Path, chain: Chain, model: Model) -> float | None:
    if model.steering:
        return _heading_error(path.with_suffix(".truth.csv"), chain, model)
    expected = json.loads((path.parents[1] / "expected.json").read_text())
    if path.stem in expected:
        truth = np.array([expected[path.stem][name] for name in model.inputs])
    elif path.stem == "mecanum":
        truth = np.array(_MECANUM)
    elif chain.input_axes:  # Odometry claims a gain of 1, which is nominal rather than measured.
        truth = np.array([float(chain.input_axes[name] == "wz") for name in model.inputs])
    else:
        return None
    return _either_sign(model.matrix[-1], truth)


def _heading_error(truth_file: Path, chain: Chain, model: Model) -> float:
    """Of the change of heading over windows, since a steered robot has no one turn row."""
    times, _, _, heading = np.loadtxt(truth_file, delimiter=",", skiprows=1, unpack=True)
    found = (model.drive(chain) @ model.matrix[-1]).cumsum()
    rows = np.searchsorted(times, times[0] + _WINDOW_SECONDS)
    return _either_sign(*(angle[rows:] - angle[:-rows] for angle in (found, np.unwrap(heading))))


def _either_sign(found: Array, truth: Array) -> float:
    miss = min(float(np.linalg.norm(found - sign * truth)) for sign in (1, -1))
    return miss / float(np.linalg.norm(truth))

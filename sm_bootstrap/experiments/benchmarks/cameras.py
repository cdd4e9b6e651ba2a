"""Calibration from a 3D lidar, a depth camera or one camera, on simulated bags (OpenCV)."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.experiments.bag_trials import misses
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.logs.load import load_log
from sm_bootstrap.sim.bags.devices import Camera, DepthCamera, Device, Imu, Lidar
from sm_bootstrap.sim.bags.recording import Recording

#: Each is calibrated alone, and then with a gyro beside it.
SENSORS: dict[str, Device] = {"cloud": Lidar(), "depth": DepthCamera(), "camera": Camera()}
#: These may be refused, but must not be wrong. They get a tenth of the seeds.
HARD: dict[str, Device] = {
    "camera without CameraInfo": Camera(has_info=False),
    "camera, blank walls": Camera(contrast=0.0),
    "camera, darkness": Camera(light=6.0),
    "camera, three quarters robot": Camera(hidden=0.75),
    "depth, three quarters robot": DepthCamera(hidden=0.75),
}
_FIGURES = "turn", "travel", "place", "angles", "time_offset", "gyro_scale", "imu_tilt"


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds = evaluation.seeds(full=10, quick=1)
    jobs = [(case, seed) for case in SENSORS for seed in seeds]
    jobs += [(case, seed) for case in HARD for seed in seeds[: len(seeds) // 10]]
    rows = evaluation.map(_trial, jobs)
    evaluation.write_table("seeds", rows)
    cases = dict.fromkeys(row["case"] for row in rows)
    return {"cases": [_summary([row for row in rows if row["case"] == case]) for case in cases]}


def _summary(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """The medians and the worst error, in standard errors, of the runs that give an answer."""
    answers = [row for row in rows if row["verdict"] != "undetermined"]
    figures = {name: [row[name] for row in answers if name in row] for name in _FIGURES}
    return {
        "case": rows[0]["case"],
        "runs": len(rows),
        "determined": sum(row["verdict"] == "determined" for row in rows),
        **{name: np.median(errors) if errors else None for name, errors in figures.items()},
        "worst_sigmas": max((row["sigmas"] for row in answers), default=None),
    }


def _trial(case: str, seed: int) -> dict[str, Any]:
    device = (SENSORS | HARD)[case]
    recording = Recording.of([device, Imu()], seed)
    with TemporaryDirectory() as folder:
        recording.write(Path(folder, "bag"))
        log = load_log(Path(folder, "bag"))
    own = [name for name in log.channel_names if name.startswith(device.topic.strip("/"))]
    row = misses(calibrate(log.with_channels(own)), recording)
    if case in SENSORS:
        both = misses(calibrate(log), recording)
        row |= {name: both[name] for name in ("gyro_scale", "imu_tilt") if name in both}
        row["sigmas"] = max(row["sigmas"], both["sigmas"])
    return {"case": case, "seed": seed} | row

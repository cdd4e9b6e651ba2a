"""The CPU time of calibrating from clouds, against KISS-ICP, and of a long bag (kiss-icp)."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.chain import Chain, Readings
from sm_bootstrap.errors import InputError
from sm_bootstrap.experiments.bag_trials import misses
from sm_bootstrap.experiments.harness import Evaluation
from sm_bootstrap.logs.bags.storage import Bag
from sm_bootstrap.logs.load import load_log
from sm_bootstrap.logs.topics.messages import header_stamp
from sm_bootstrap.logs.views.odometry import CloudOdometry
from sm_bootstrap.logs.views.points import cloud_points
from sm_bootstrap.sim.bags.devices import Lidar
from sm_bootstrap.sim.bags.recording import Recording

#: In metres. The first is KISS-ICP's default.
VOXELS = 1.0, 0.5, 0.25
_CHILD = """
import json, sys, time
from sm_bootstrap import calibrate, load_log
model = calibrate(load_log(sys.argv[1]))
peak = next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]
print(json.dumps([time.process_time(), int(peak) / 1024, model.verdict, model.matrix.tolist()]))
"""


def run(evaluation: Evaluation) -> dict[str, Any]:
    seeds = evaluation.seeds(full=1, quick=1)
    rows = [row for seed in seeds for row in _race(seed, VOXELS[: 2 if evaluation.quick else None])]
    evaluation.write_table("seeds", rows)
    methods = []
    for method in dict.fromkeys(row["method"] for row in rows):
        own = [row for row in rows if row["method"] == method]
        names = "seconds", "turn", "travel", "place", "time_offset"
        medians = {name: np.median([row.get(name, np.inf) for row in own]) for name in names}
        methods.append({"method": method, **medians})
    return {"methods": methods, "long_bag": _long_bag(6.0 if evaluation.quick else 600.0)}


def _race(seed: int, voxels: tuple[float, ...]) -> Iterator[dict[str, Any]]:
    """Each front end's time on the same clouds, and the calibration that its poses give."""
    recording = Recording.of([Lidar()], seed)
    with TemporaryDirectory() as folder:
        recording.write(Path(folder, "bag"))
        log = load_log(Path(folder, "bag"))
        with Bag(Path(folder, "bag")) as bag:
            clouds = bag.head(Lidar.topic, sys.maxsize)
    start, odometry = time.process_time(), CloudOdometry()
    for cloud in clouds:
        odometry.add(header_stamp(cloud) or 0.0, cloud_points(cloud))
    model = calibrate(log)
    seconds = time.process_time() - start
    yield {"method": "ours", "seed": seed, "seconds": seconds} | misses(model, recording)
    for voxel in voxels:
        seconds, tracked = _kiss_icp(log, clouds, voxel)
        row = {"method": f"KISS-ICP, {voxel} m", "seed": seed, "seconds": seconds}
        yield row | misses(calibrate(tracked), recording)


def _kiss_icp(log: Chain, clouds: list[Any], voxel: float) -> tuple[float, Chain]:
    """Its time, and the log with its poses in place of our registration."""
    try:
        from kiss_icp.config import KISSConfig
        from kiss_icp.kiss_icp import KissICP
    except ImportError as error:
        raise InputError("this benchmark needs KISS-ICP: pip install kiss-icp") from error
    config = KISSConfig()
    config.mapping.voxel_size, config.registration.max_num_threads = voxel, 1
    start, odometry, poses = time.process_time(), KissICP(config), []
    for cloud in clouds:
        points = cloud.data.view(np.float32).reshape(-1, 4).astype(float)
        odometry.register_frame(points[:, :3].copy(), points[:, 3] * Lidar.rate)
        poses.append(odometry.last_pose)
    seconds, matrices = time.process_time() - start, np.array(poses)
    # It gives the pose at the end of each sweep.
    stamps = np.array([header_stamp(cloud) for cloud in clouds]) + 1 / Lidar.rate
    rows = np.searchsorted(np.asarray(log.times), stamps).clip(max=len(log) - 1)
    values = np.hstack([matrices[:, :3, 3], Rotation.from_matrix(matrices[:, :3, :3]).as_quat()])
    poser = replace(log.sensors[0], kind="pose", readings=Readings(rows, stamps, values))
    return seconds, replace(log, sensors=(poser,))


def _long_bag(seconds: float) -> dict[str, Any]:
    """In a process of its own, from the start of Python. Ten minutes take 6.3 GB of disk."""
    recording = Recording.of([Lidar(rings=64, columns=1024, opening=0.39)], 1000, seconds)
    with TemporaryDirectory() as folder:
        recording.write(Path(folder, "bag"))
        command = [sys.executable, "-c", _CHILD, str(Path(folder, "bag"))]
        cpu, megabytes, verdict, matrix = json.loads(subprocess.check_output(command))
    true = recording.robot.matrix[2]
    turn = np.linalg.norm(matrix[2] - true) / np.linalg.norm(true)
    return {
        "drive": seconds,
        "seconds": cpu,
        "megabytes": megabytes,
        "verdict": verdict,
        "turn": turn,
    }
